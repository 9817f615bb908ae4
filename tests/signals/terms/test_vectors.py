import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.core.records import Document
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, STEM_TERM, WORD_TERM, vectorise, word_counts
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import SENTENCE_START, WORD, tokenise

PIECES = ["wheat", "Wheats", "exports", "exporter", "the", "of", ".", ",", "Rice", "7", "地", "铁", "\n\n", "café"]
texts = st.lists(st.sampled_from(PIECES), max_size=130).map(" ".join)
documents = st.lists(st.builds(Document, st.just("1"), st.just("") | texts, texts), max_size=4)


def plain_counts(tokens, document):
    title, text, end = tokens.bounds[2 * document : 2 * document + 3]
    if title == text:
        text = next((at for at in range(title + 1, end) if tokens.flags[at] & SENTENCE_START), title)
        text = text if text - title <= 100 else title
    counts, before = Counter(), None
    for at in range(title, end):
        code, stem, count = tokens.codes[at], tokens.stems[at], 3 if at < text else 1
        content = tokens.flags[at] & WORD and code not in stop_codes()
        if content:
            counts[STEM_TERM, stem] += count
            if code != stem:
                counts[WORD_TERM, code] += count
            if before is not None and not tokens.flags[at] & SENTENCE_START:
                counts[PAIR_TERM, before, stem] += count
        before = stem if content else None
    return counts


def key_of(tokens, term, token):
    kind = int(term & KIND_MASK)
    return (kind, *(tokens.codes if kind == WORD_TERM else tokens.stems)[token : token + 1 + (kind == PAIR_TERM)])


@given(documents)
def test_vectors_equal_a_plain_count(batch):
    tokens = tokenise(batch)
    vectors = vectorise(tokens)
    for document in range(len(batch)):
        own = slice(*vectors.bounds[document : document + 2])
        keys = [key_of(tokens, *pair) for pair in zip(vectors.terms[own], vectors.tokens[own], strict=True)]
        expected = {key: 1 + math.log(count) for key, count in plain_counts(tokens, document).items()}
        assert keys == list(expected)
        assert vectors.values[own] == pytest.approx(list(expected.values()))
        squared_norm = sum(value**2 for key, value in expected.items() if key[0] != PAIR_TERM)
        assert vectors.squared_norms[document] == pytest.approx(squared_norm, rel=1e-5)


@given(documents)
def test_word_counts_keep_every_whole_word(batch):
    tokens = tokenise(batch)
    counts = word_counts(tokens)
    for document in range(len(batch)):
        own, span = slice(*counts.bounds[document : document + 2]), slice(*tokens.bounds[2 * document :: 2][:2])
        expected = Counter(tokens.codes[span][tokens.flags[span] & WORD != 0])
        assert dict(zip(tokens.codes[counts.tokens[own]], counts.values[own], strict=True)) == expected


def test_a_document_of_many_distinct_words_keeps_them_all():
    vectors = vectorise(tokenise([Document("1", "x", " ".join(f"w{number:04x}" for number in range(30_000)))]))
    assert len(np.unique(vectors.terms)) == len(vectors.terms) == 1 + 30_000 + 29_999
