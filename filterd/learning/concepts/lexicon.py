"""What dictionaries and the background know of words: which are names, and in which other wordings each may appear."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from filterd.core.kernel import Array
from filterd.learning import tuned
from filterd.learning.background import Background
from filterd.learning.concepts.reading import Language, WordOrName
from filterd.learning.meaning.parameters import MOST_WORDS
from filterd.learning.meaning.term_vectors import unit
from filterd.model.schema import Concept, Concepts, TermVectors
from filterd.signals.concepts import FULL_STRENGTH, ConceptIndex
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, vectorise
from filterd.text.inflections import inflections, is_listed_name, is_ordinary_word
from filterd.text.languages import ENGLISH, function_words
from filterd.text.name_forms import is_place, name_forms
from filterd.text.stopwords import STOP_WORDS
from filterd.text.tokens import STEM_LENGTH, UNSPACED, tokenise_texts

Wordings = dict[str, float]
"""What a mention of each counts for, from 0 to 1. One with a capital must be written so."""

MOST_RELATED = 24  # words that one word takes from the background
MOST_WORDINGS = 2000  # of a concept

_HALF = 0.5  # the strength of a part of a word, and of a word that only begins alike
_SPELLINGS_READ = 100
_STOP_WORDS = frozenset(" ".join(STOP_WORDS.values()).split())


class Lexicon:
    def __init__(self, background: Background, stored: TermVectors) -> None:
        self._background, self._stored = background, stored
        self._mean = stored.word_mean

    def language(self, code: str | None) -> Language:
        """Return what reading a line in this language needs."""
        functions = _STOP_WORDS | set(function_words(code or ENGLISH))
        return Language(functions.__contains__, lambda word: self._is_name(word, code), self._split, code == "de")

    def wordings(
        self, terms: Sequence[WordOrName], language: str | None, encoded: Mapping[str, Array]
    ) -> list[Wordings]:
        """`encoded` may have the encoder's vectors of words that the background lacks."""
        forms = inflections([word.lower() for term in terms for word in term.text.split()[-1:]], language)
        return [
            self._of_name(term.text, language, forms)
            if term.is_name
            else self._of_word(term.text, forms[term.text], encoded.get(term.text))
            for term in terms
        ]

    def centred(self, encoded: Array) -> Array:
        """Return an encoder's vector as a direction from the usual word's."""
        return unit(encoded - self._mean) if len(self._mean) else unit(encoded)

    def _of_word(self, word: str, forms: list[str], encoded: Array | None) -> Wordings:
        related = dict.fromkeys(self._by_stem.get(word[:STEM_LENGTH], [])[:MOST_RELATED], _HALF)
        if len(word) > 2 and tokenise_texts([word]).flags[0] & UNSPACED:
            related = {word[at : at + 2]: _HALF for at in range(len(word) - 1)}
        vector = self._vectors[self._numbers[word]] if word in self._numbers else None
        if len(self._mean) and (vector is not None or encoded is not None):
            cosines = self._vectors @ (self.centred(encoded) if vector is None and encoded is not None else vector)
            place = max(len(cosines) - MOST_RELATED, 0)
            near = np.flatnonzero(cosines >= np.partition(cosines, place)[place : place + 1])  # spares sorting them all
            nearest = near[np.argsort(-cosines[near], kind="stable")[:MOST_RELATED]]
            related = {self._words[at]: max(float(cosines[at]), 0) ** tuned.LIKENESS_POWER for at in nearest.tolist()}
        return related | dict.fromkeys(forms, 1.0)

    def _of_name(self, name: str, language: str | None, inflected: Mapping[str, list[str]]) -> Wordings:
        """A part of a name, or its initials, counts as far as the background uses it for that name and no other."""
        *firsts, last = name.replace("-", " ").split() if name.replace("-", "").isalpha() else name.split()
        singular = [name[:-1]] if name.endswith("s") and len(name) > STEM_LENGTH and not is_place(name) else []
        whole = _in_any_case([*name_forms(name), *singular], language)
        if language not in (None, ENGLISH):  # there, names are inflected, and their adjectives begin alike
            whole |= dict.fromkeys(self._by_stem.get(name.lower()[:STEM_LENGTH], [])[:MOST_RELATED], _HALF)
            whole |= {" ".join([*firsts, form]).lower(): 1.0 for form in inflected.get(last.lower(), [])}
        if not firsts:
            return whole
        parts = [name_forms(last), ["".join(word[0] for word in (*firsts, last)).upper()]]
        parts += [name_forms(word) for word in firsts if not is_ordinary_word(word, language)]
        candidates = [whole, *(_in_any_case(forms, language) for forms in parts)]
        with_whole, *others = (counts_in(self._background, candidates) > 0).sum(axis=0).tolist()
        for part, documents in zip(candidates[1:], others, strict=True):
            share = min((with_whole + 1) / (documents + 1), 1)
            whole = {text: strength * share for text, strength in part.items()} | whole
        return whole

    def _is_name(self, word: str, language: str | None) -> bool:
        if language == "de":
            return False
        written = self._background.spellings_within_sentences(word, _SPELLINGS_READ)
        lower, capitalised = (
            sum(map(str.islower, written)),
            sum(one[0].isupper() and one[1:].islower() for one in written),
        )
        is_ordinary = is_ordinary_word(word, language)
        if lower + capitalised >= 3:
            return capitalised > lower * (9 if is_ordinary or word.islower() else 1)
        return not is_ordinary and (word[0].isupper() or is_listed_name(word.title()))

    def _split(self, run: str) -> list[str]:
        """Part a run without spaces where the background least often joins its characters."""
        if len(run) <= 3 or run[0] < "\u3040":  # Thai and its neighbours are alphabets, with long words
            return [run]
        pairs = vectorise(tokenise_texts([run[at : at + 2] for at in range(1, len(run) - 2)]))
        frequencies = self._background.frequencies(pairs.terms)
        is_pair, owners = pairs.terms & KIND_MASK == PAIR_TERM, np.arange(len(run) - 3).repeat(np.diff(pairs.bounds))
        bonds = np.bincount(owners, np.log(frequencies + 1) * np.where(is_pair, 1, -0.5), len(run) - 3)
        cut = 2 + int(np.argmin(bonds))
        return self._split(run[:cut]) + self._split(run[cut:])

    @cached_property
    def _words(self) -> list[str]:
        return self._stored.words.splitlines() or self._background.recurring_words(MOST_WORDS)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self._stored.words.splitlines())}

    @cached_property
    def _vectors(self) -> Array:
        return unit(self._stored.word_vectors.reshape(-1, len(self._mean)).astype(np.float32))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem = defaultdict(list)
        for word in self._words:
            if len(word) >= STEM_LENGTH:
                by_stem[word[:STEM_LENGTH]].append(word)
        return by_stem


def _in_any_case(forms: Sequence[str], language: str | None) -> Wordings:
    """Where only capitals tell a name from a word, as with US and Apple, they decide or at least count."""
    wordings: Wordings = {}
    for form in forms:
        is_word = is_ordinary_word(form, language)
        if form.isupper() and form.isalpha() and (is_word or len(form) < 3):
            wordings[form] = 1
        elif is_word and not is_place(form):
            wordings |= {form.lower(): _HALF, form.title(): _HALF, form.upper(): _HALF}  # the mentions add up
        else:
            wordings[form.lower()] = 1
    return wordings


def as_concept(text: str, kind: str, wordings: Wordings, weight: float = 0.0) -> Concept:
    strongest = sorted(wordings.items(), key=lambda item: (-item[1], item[0]))[:MOST_WORDINGS]
    kept = {" ".join(form.split()): steps for form, strength in strongest if (steps := round(FULL_STRENGTH * strength))}
    return Concept(text, kind, weight, "\n".join(kept), bytes(kept.values()) or b"\0")  # type: ignore[arg-type]


def counts_in(background: Background, concepts: Sequence[Wordings]) -> Array:
    """Return each document's count of each concept."""
    listed = tuple(as_concept("", "word", wordings) for wordings in concepts)
    return ConceptIndex([Concepts(listed, 1, 0)]).counts(background.batch.tokens)
