"""A profile's keywords and description, as one short relevant document."""

import numpy as np

from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.solvers import matrix
from filterd.profiles.profile import Settings
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, STEM_TERM, Vectors, vectorise
from filterd.text.characters import FOLDING, Folding
from filterd.text.tokens import UNSPACED, tokenise, tokenise_texts


def query_of(settings: Settings) -> Document:
    return Document("", "\n\n".join(settings.keywords), settings.description)


def query_vector(settings: Settings, folding: Folding = FOLDING) -> Vectors:
    """Return one vector, which may be empty."""
    description = vectorise(tokenise([Document("", text=settings.description)], folding=folding))
    if not settings.keywords:
        return description
    tokens = tokenise_texts(settings.keywords, folding)
    keywords = vectorise(tokens)
    owners = np.repeat(np.arange(len(settings.keywords)), np.diff(keywords.bounds))
    kinds = keywords.terms & KIND_MASK
    pairs = np.bincount(owners, kinds == PAIR_TERM, len(settings.keywords))[owners]
    words = np.bincount(owners, kinds == STEM_TERM, len(settings.keywords))[owners]

    part_shares = np.where(tokens.flags[keywords.tokens] & UNSPACED, parameters.CHARACTER_SHARE, parameters.WORD_SHARE)
    values = np.where(pairs > 0, part_shares, 1 / np.maximum(words, 1))  # stop words can leave a keyphrase no pair
    values *= np.where((kinds == STEM_TERM) & (tokens.stems != tokens.codes)[keywords.tokens], parameters.STEM_SHARE, 1)
    values = np.where(kinds == PAIR_TERM, parameters.PAIRS_SHARE / np.maximum(pairs, 1), values)
    described = parameters.DESCRIPTION_SHARE * description.values / description.values.max(initial=1)

    terms = np.concatenate((keywords.terms, description.terms))
    vocabulary = matrix.vocabulary_of(terms)
    merged = np.zeros(len(vocabulary.terms), np.float32)
    np.maximum.at(merged, matrix.numbers_in(vocabulary, terms), np.r_[values, described])
    size = len(merged)
    return Vectors(
        np.array([0, size]), vocabulary.terms, merged, np.zeros(size, np.uint32), np.array([np.sum(merged**2)])
    )
