from itertools import pairwise

import pytest

from filterd.core.records import Document
from filterd.phrases.sentences import read_sentences
from tests.phrases.reference import sentences_of


def written(sentences):
    words = [sentences.spellings[word] for word in sentences.words]
    return [" ".join(words[start:end]) for start, end in pairwise(sentences.bounds)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Wheat, they say, rose." Corn fell!', ["wheat they say rose", "corn fell"]),
        ("Café prices; CAFE prices", ["café prices café prices"]),
        ("It cost 1,234.5 dlrs, not 1.234,5, in 1987, 12 times", ["it cost 1,234.5 dlrs not 1.234,5 in 1987 12 times"]),
        ("Wheat in Los\nAngeles rose", ["wheat in los angeles rose"]),
        ("Shr up\n    Net down\r\n\tRevs flat", ["shr up", "net down", "revs flat"]),
        ("  Цены на\n  пшеницу and\n  corn rose\n  ", ["цены на пшеницу and corn rose"]),
        ("Prices\nMay 1 2 3\nJuly 4 5 6\nwere firm", ["prices", "may 1 2 3", "july 4 5 6", "were firm"]),
        ("It rose in\n1985, 1986 and 1987 by a lot\nagain", ["it rose in 1985 1986 and 1987 by a lot again"]),
        ("油价，上涨。下跌", ["油 价 上 涨", "下 跌"]),
        ("... !", []),
        ("", []),
    ],
)
def test_sentences_and_words(text, expected):
    assert written(sentences_of(text)) == expected


def test_batches_change_nothing():
    documents = [Document("1", "Oil up", "Oil rose. Gas fell"), Document("2"), Document("3", text="gas and oil")]
    together, apart = read_sentences([documents]), read_sentences([[], *([document] for document in documents)])
    assert written(together) == written(apart) == ["oil up", "oil rose", "gas fell", "gas and oil"]
    assert together.documents.tolist() == apart.documents.tolist() == [0, 0, 0, 2]
    assert dict(zip(apart.spellings, apart.frequencies, strict=True))["oil"] == 3
