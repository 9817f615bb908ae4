import gzip
import json
import subprocess
import sys
import unicodedata
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.core.records import Document
from filterd.text import characters
from filterd.text.tokens import SENTENCE_START, WORD, _survey, spelling, tokenise, tokenise_texts
from tests.text import reference
from tests.text.reference import assert_equals_reference

PIECES = [
    *[
        "a",
        "I",
        "Mr",
        "the",
        "Wheat",
        "1987",
        "3rd",
        "sixteenletterlong",
        "seventeenletters1",
        "pneumonoultramicroscopic",
    ],
    *[
        "é",
        "É",
        "ß",
        "İ",
        "ﬁ",
        "Ж",
        "й",
        "да",
        "Σ",
        "ς",
        "中",
        "国",
        "が",
        "ｶﾞ",
        "한",
        "ᅡ",
        "ก",
        "ำ",
        "कि",
        "ب",
        "שׁ",
        "５",
        "²",
        "𝐀",
        "😀",
        "≠",
    ],
    *".,!?…。！\"')”-&`@[{~",
    *" \n\t\r\0\x7f\xa0\u3000\xad\u200b\u200d\ufe0f\u0301\u0323\u0308\u3099",
    *[". ", "\n\n", " " * 70, "plain words that fill most of a window, and so reach its edge "],
]
# Each page that a character comes from must be described first, so the planes are limited to keep this quick.
ANY_CHARACTER = st.characters(max_codepoint=0x33FF, codec="utf-8")
TEXTS = st.lists(st.sampled_from(PIECES) | st.sampled_from(PIECES[:9]) | ANY_CHARACTER, max_size=40).map("".join)


def codes(text):
    return tokenise_texts([text]).codes.tolist()


def words(text):
    tokens = tokenise_texts([text])
    return [spelling(tokens, at) for at in np.flatnonzero(tokens.flags & WORD)]


@settings(max_examples=500)
@given(st.lists(st.tuples(TEXTS, TEXTS), max_size=3), st.sampled_from([2.0, 1.7]))
def test_equals_the_reference(fields, base):
    assert_equals_reference([Document("", title, text) for title, text in fields], base)


def test_a_word_is_the_same_at_every_place_in_a_window():
    ends = ["", " ", "é", "\u0301", "\xadx", "中", ". A"]
    texts = [
        f"{'.' * shift} {'W' * size}{end}" for shift in range(40, 68) for size in (1, 8, 9, 16, 17) for end in ends
    ]
    assert_equals_reference([Document("", text, text) for text in texts])


@pytest.mark.parametrize("corpus", ["reuters", "sogou-zh"])
def test_equals_the_reference_on_real_text(corpora, corpus):
    with gzip.open(corpora / corpus / "test.jsonl.gz") as lines:
        assert_equals_reference([Document("", row["title"], row["text"]) for row in map(json.loads, islice(lines, 25))])


def test_every_composed_character_equals_its_decomposition():
    letters = [chr(point) for point in range(sys.maxunicode + 1) if not unicodedata.is_normalized("NFD", chr(point))]
    texts = [f"{character}. Aa{character}a ж{character}. {character}" for character in letters]
    composed, decomposed = tokenise_texts(texts), tokenise_texts([unicodedata.normalize("NFD", t) for t in texts])
    differing = np.flatnonzero(np.diff(composed.bounds) != np.diff(decomposed.bounds))
    assert [letters[field // 2] for field in differing] == []
    for column in ("codes", "stems", "magnitudes", "flags"):
        differing = np.flatnonzero(getattr(composed, column) != getattr(decomposed, column))
        assert (column, [spelling(composed, token) for token in differing]) == (column, [])


@given(TEXTS)
def test_normal_forms_agree(text):
    composed, decomposed = (tokenise_texts([unicodedata.normalize(form, text)]) for form in ("NFC", "NFD"))
    assert composed.codes.tolist() == decomposed.codes.tolist()
    assert composed.flags.tolist() == decomposed.flags.tolist()


def test_every_letter_equals_its_capital():
    letters = [chr(point) for point in range(0x20000) if unicodedata.category(chr(point)) == "Ll"]
    # A Greek iota below is shed like an accent, though capitals write it as a letter.
    letters = [letter for letter in letters if "\u0345" not in unicodedata.normalize("NFD", letter)]
    letters = [letter for letter in letters if letter not in "ŉẚ"]  # their capitals are a letter and an apostrophe
    assert [letter for letter in letters if codes(f"x{letter}x") != codes(f"X{letter.upper()}X")] == []


@pytest.mark.parametrize(
    "pair",
    [
        "café=CAFE",
        "Fußweg=FUSSWEG",
        "İzmir=ızmir",
        "λιμάνι=ΛΙΜΑΝΙ",
        "οδός=ΟΔΟΣ",
        "Łódź=lodz",
        "Søren=soren",
        "œuvre=oeuvre",
        "Việt=viet",
        "ﬁsh=fish",
        "ＡＢＣ=abc",
        "ｶﾞ=ガ",
        "５=5",
        "٣=3",
        "CO₂=co2",
        "⼈=人",
        "ti\xaddal=tidal",
        "葛󠄀=葛",
        "كتـاب=كتاب",
        "ﻛﺘﺎﺏ=كتاب",
        "’='",
    ],
)
def test_folds_together(pair):
    one, other = pair.split("=")
    assert codes(one) == codes(other)


@pytest.mark.parametrize("pair", ["мой=мои", "か=が", "は=ぱ", "कल=काल", "कि=की", "ज=ज़", "ป่า=ป้า", "하=한", "ן=נ"])
def test_keeps_marks_that_make_another_letter(pair):
    one, other = pair.split("=")
    assert codes(one) != codes(other)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("baker’s e-mail", "baker s e mail"),
        ("新地铁3号线", "新 地 铁 3 号 线"),
        ("iPhoneが", "iPhone が"),
        ("서울에서ㅠㅠ", "서 울 에 서 ㅠ ㅠ"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("น้ำดี", "น้ำ ดี"),
        ("Acme™ power¹ ①First", "Acme power First"),
        ("ሰላም፡ዓለም", "ሰላም ዓለም"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "|It rose 3.5 pct. |Mr. J. Smith of the U.S. Treasury left.",
        '|"Stop!" |He did. |(See fig. three.) |Why? |no idea',
        "|one line\nthe same\r\n\r\n|another",
        "|他说：“好。”|然后走了！|真的？",
        "|यह घर है। |वह गया।",
        "|Пришёл А. С. Пушкин. |Все ушли.",
    ],
)
def test_sentences_start_at_the_bars(text):
    plain = text.replace("|", "")
    tokens = tokenise_texts([plain])
    cuts = (tokens.starts[tokens.flags & SENTENCE_START > 0] - tokens.offsets[1]).tolist()
    assert [plain.encode()[a:b].decode() for a, b in zip(cuts, [*cuts[1:], None], strict=True)] == text.split("|")[1:]


def test_half_a_surrogate_pair_is_a_mark():
    assert words("one\ud83dtwo") == ["one", "two"]


def test_an_empty_batch_has_no_tokens():
    assert len(tokenise([]).codes) == 0
    assert tokenise([Document("")]).bounds.tolist() == [0, 0, 0]


def test_the_densest_texts_fit_their_arrays():
    for text, count in [("." * 999, 999), ("a." * 999, 1998), ("ﬃ" * 999, 1), ("ж" + "\u0301\u0323" * 999, 1)]:
        assert len(codes(text)) == count


def test_a_late_mark_after_a_letter_of_a_new_page():
    """In a process of its own, where the mark's page is loaded and the letter's is not."""
    script = """if True:
        from filterd.text.tokens import tokenise_texts
        tokenise_texts(["cafe\\u0301"])
        print(tokenise_texts(["ferry [\\u025b\\u0303] [\\u1e01\\u0303]"]).codes.tolist())
    """
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, timeout=300).stdout
    assert json.loads(printed) == [reference.code(word) for word in ("ferry", "[", "\u025b", "]", "[", "a", "]")]


def test_the_ideographs_are_loaded_as_they_are_described():
    assert_equals_reference([Document("", text="".join(map(chr, characters.IDEOGRAPHS)))])
    assert all(unicodedata.is_normalized("NFKD", chr(point)) for point in characters.IDEOGRAPHS)
    assert characters.SPELLINGS[characters.IDEOGRAPHS].tolist() == [[point, 0, 0, 0] for point in characters.IDEOGRAPHS]


def test_every_page_is_asked_for_or_loaded_from_the_start():
    from_the_start = {*characters.COMMON_PAGES, *(point >> 8 for point in characters.IDEOGRAPHS)}
    for page in set(range(len(characters.LOADED))) - from_the_start - set(range(0xD8, 0xE0)):
        for point, shift in [(page << 8, 0), (page << 8 | 255, 63)]:
            text = (" " * shift + chr(point) + "\n").encode()
            asked = np.zeros_like(characters.LOADED)
            _survey(np.frombuffer(text + bytes(64), np.uint8)[: len(text)], asked)
            assert asked[page], hex(point)
