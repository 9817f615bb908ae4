"""What a profile's author asks for in their own words, as the learners need it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.learning.concepts.reading import without_preamble
from filterd.learning.query import query_vector
from filterd.model.schema import Keyword
from filterd.profiles.negation import split_description
from filterd.profiles.profile import Settings
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, STEM_TERM, Vectors, vectorise
from filterd.text.inflections import is_english_word
from filterd.text.languages import ENGLISH, language_of
from filterd.text.syllables import tones_of
from filterd.text.tokens import UNSPACED, tokenise, tokenise_texts

LANGUAGE_EXAMPLES = 20  # the first so many tell a profile's language


class Intent(NamedTuple):
    settings: Settings  # with only the description's wanted part, and the keywords that are ordinary words
    ruled_out: str  # by the description
    keywords: tuple[Keyword, ...]
    query: Vectors  # one vector, which may be empty
    barred: Array  # terms that may not count in favour

    @property
    def text(self) -> str:
        return ". ".join(filter(None, [", ".join(self.settings.keywords), self.settings.description]))


def intent_of(settings: Settings, keywords: tuple[Keyword, ...], has_examples: bool = False) -> Intent:
    description = split_description(settings.description)
    negated = [keyword for keyword in keywords if keyword.negated]
    words = tuple(keyword.text for keyword in keywords if keyword.kind == "word" and not keyword.negated)
    wanted = replace(settings, description=without_preamble(description.wanted), keywords=words)
    unwanted = "\n\n".join(filter(None, [description.unwanted, *(keyword.text for keyword in negated)]))

    # A keyword is found in all its forms, so it needs no prefix, which other words share: elect(ricity), elect(ion).
    words_alone = [word for word in words if len(word.split()) == 1]
    prefixes = np.setdiff1d(_prefixes_of(words_alone), _terms_of([wanted.description, *{*words} - {*words_alone}]))
    query = query_vector(wanted)
    kept = ~np.isin(query.terms, prefixes)
    query = Vectors(
        np.array([0, kept.sum()]), query.terms[kept], query.values[kept], query.tokens[kept], query.squared_norms
    )
    # "Oils, but not palm oil" has nothing against oil.
    wanted_words = re.findall(r"\w+", " ".join([wanted.description, *words]))
    spared = np.r_[
        query.terms, _terms_of([form for word in wanted_words for form in (f"{word}s", word.removesuffix("s"))])
    ]
    ruled_out = _terms_of([unwanted, description.ignored, *(form for keyword in negated for form in keyword.forms)])
    barred = np.union1d(np.setdiff1d(ruled_out, spared), prefixes)
    if words and not has_examples:
        barred = np.union1d(barred, np.setdiff1d(_misleading_terms(words), _terms_of([wanted.description])))
    return Intent(wanted, without_preamble(description.unwanted), keywords, query, barred)


def language_of_profile(settings: Settings, examples: Sequence[Document], of_stream: str | None) -> str | None:
    """Tell it by the examples and the description. A line such as "car sales" must not pass for French."""
    texts = [Document("", text=settings.description), *examples[:LANGUAGE_EXAMPLES]]
    language = language_of(tokenise(texts), of_stream)
    if language in (None, ENGLISH) or examples:
        return language
    words = settings.description.lower().split()
    return ENGLISH if sum(is_english_word(word.strip(".,;:()")) for word in words) > len(words) * 2 / 3 else language


def _terms_of(texts: Sequence[str]) -> Array:
    return vectorise(tokenise_texts(texts)).terms


def _misleading_terms(keywords: Sequence[str]) -> Array:
    """Return the terms that would deliver other words than their keywords. Those are found as keywords instead.

    They are start of start-up, the pairs of 인공지능, and bão, which has the term of báo.
    """
    tokens = tokenise_texts(keywords)
    vectors, sizes = vectorise(tokens), np.diff(tokens.bounds[::2])
    owners = np.arange(len(keywords)).repeat(np.diff(vectors.bounds))
    pairs = np.bincount(owners, vectors.terms & KIND_MASK == PAIR_TERM, len(keywords))
    has_tones = np.bincount(owners, tones_of(tokens)[vectors.tokens], len(keywords)) > 0
    is_unspaced = tokens.flags[vectors.tokens] & UNSPACED > 0
    is_part = ((sizes > 1) & (pairs == 0))[owners] | (is_unspaced & (pairs > 1)[owners])
    misleads = is_part | has_tones[owners]
    return np.setdiff1d(vectors.terms[misleads], vectors.terms[~misleads])


def _prefixes_of(keywords: Sequence[str]) -> Array:
    """Return the terms that are only the first letters of a longer word."""
    tokens = tokenise_texts(keywords)
    vectors = vectorise(tokens)
    prefixes: Array = vectors.terms[
        (vectors.terms & KIND_MASK == STEM_TERM) & (tokens.stems != tokens.codes)[vectors.tokens]
    ]
    return prefixes
