"""A profile's concepts: those that its description asks for, or those that its examples share."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.learning import parameters, tuned
from filterd.learning.background import Background
from filterd.learning.common_words import is_common
from filterd.learning.concepts.lexicon import Lexicon, Wordings, as_concept
from filterd.learning.concepts.reading import WordOrName, alternatives_in
from filterd.learning.meaning.source import EncodedQuery
from filterd.learning.solvers import matrix
from filterd.model.schema import Concept, Concepts
from filterd.signals.concepts import LEAST_COUNT, ConceptIndex, presences
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, STEM_TERM, Vectors
from filterd.text.name_forms import is_place
from filterd.text.places import as_written
from filterd.text.tokens import NUMBER, UNSPACED, Tokens

MOST_DESCRIBED = 16  # the weightiest concepts of a description
MOST_SHARED = 4

_CANDIDATES_A_CONCEPT = 4
_ABSENT = 0.02  # the presence that stands in for none, in a geometric mean


class FoundConcepts(NamedTuple):
    """Concepts whose weights are still their shares of the coverage.

    Their squares add up to 1, so that the coverage varies as much for a long request as for a short one.
    """

    concepts: Concepts
    is_name: Array
    in_background: Array  # the presences, by document and concept

    @property
    def shares(self) -> Array:
        return np.array([concept.weight for concept in self.concepts.listed])

    @property
    def name_shares(self) -> Array:
        """Each of two names counts in full. More share as much, as few documents have them all."""
        shares: Array = self.is_name * min(1, 2 / max(self.is_name.sum(), 1))
        return shares


def described(
    asked: Sequence[tuple[WordOrName, ...]],
    barred: frozenset[str],
    language: str | None,
    encoded: EncodedQuery | None,
    lexicon: Lexicon,
    background: Background,
) -> FoundConcepts:
    """A concept weighs by its IDF, by how often it is asked for, and by how near it is to the whole text's meaning."""
    repeats = Counter(asked)
    terms = list(dict.fromkeys(term for alternatives in repeats for term in alternatives))
    of_term = dict(zip(terms, lexicon.wordings(terms, language, encoded.words if encoded else {}), strict=True))
    listed, centralities = [], []
    for alternatives in repeats:
        wordings: Wordings = {}
        for term in alternatives:
            wordings |= {text: strength for text, strength in of_term[term].items() if strength > wordings.get(text, 0)}
        kept = {text: strength for text, strength in wordings.items() if text not in barred or strength == 1}
        listed.append(as_concept(_text_of(alternatives), "name" if alternatives[0].is_name else "word", kept))
        centralities.append(max(_centrality(term, encoded, lexicon) for term in alternatives))
    in_background = presences_in(background.batch.tokens, unweighted(listed, background))
    weights = _idfs(in_background, listed, background) * np.sqrt(centralities) * list(repeats.values())
    is_name = np.array([concept.kind == "name" for concept in listed], np.bool_)
    chosen = np.sort(np.lexsort((-weights, ~is_name))[:MOST_DESCRIBED])
    return _found(listed, weights, is_name, in_background, chosen, background)


def shared(
    tokens: Tokens, vectors: Vectors, language: str | None, lexicon: Lexicon, background: Background
) -> FoundConcepts:
    """Take the rare words that all the examples have in some wording. A place among them counts as a name."""
    words = _recurring_words(tokens, vectors, background, MOST_SHARED * _CANDIDATES_A_CONCEPT)
    terms = [WordOrName(word.title(), True) if is_place(word) else WordOrName(word, False) for word in words]
    wordings = lexicon.wordings(terms, language, {})
    listed = [as_concept(term.text, "shared", forms) for term, forms in zip(terms, wordings, strict=True)]
    concepts = unweighted(listed, background)
    in_examples, in_background = presences_in(tokens, concepts), presences_in(background.batch.tokens, concepts)
    sharing = np.exp(np.log(in_examples + _ABSENT).mean(axis=0)) - _ABSENT
    weights = (np.maximum(sharing, 0) * _idfs(in_background, listed, background)) ** tuned.SHARING_POWER
    chosen: list[int] = []
    for at in np.argsort(-weights, kind="stable").tolist():
        is_new = all(wordings[other].get(words[at], 0) < LEAST_COUNT for other in chosen)
        if is_new and weights[at] > 0 and len(chosen) < MOST_SHARED:
            chosen.append(at)
    is_name = np.zeros(len(terms), np.bool_)
    is_name[[at for at in chosen if terms[at].is_name and in_examples[:, at].all()][:1]] = len(in_examples) > 1
    return _found(listed, weights, is_name, in_background, np.array(chosen, np.int64), background)


def ruled_out(unwanted: str, wanted: str, language: str | None, lexicon: Lexicon) -> list[Concept]:
    """One thing that a description rules out outweighs all that it asks for. Related words do not count here.

    A longer clause describes a case, whose words the right documents may have too. So it counts for less.
    """
    rejected, spared = (alternatives_in(text, lexicon.language(language)) for text in (unwanted, wanted))
    kept = []
    for alternatives in list(dict.fromkeys(rejected))[:MOST_DESCRIBED]:
        forms = [text for one in lexicon.wordings(alternatives, language, {}) for text in one if one[text] == 1]
        # "Oils, but not palm oil" has nothing against oil.
        if not {term.text.lower() for concept in spared for term in concept} & {*forms}:
            kept.append((_text_of(alternatives), dict.fromkeys(forms, 1.0)))
    return [as_concept(text, "unwanted", forms, -2 * tuned.NARROW_COVERAGE[0] / len(kept) ** 2) for text, forms in kept]


def unweighted(listed: Sequence[Concept], background: Background) -> Concepts:
    tokens = len(background.batch.tokens.codes) / len(background) if len(background) else parameters.USUAL_TOKENS
    half, share = tuned.HALF_PRESENCE, tuned.LENGTH_SHARE
    return Concepts(tuple(listed), half * (1 - share), half * share / max(tokens, 1))


def presences_in(tokens: Tokens, concepts: Concepts) -> Array:
    return presences(concepts, ConceptIndex([concepts]).counts(tokens), np.diff(tokens.bounds[::2]))


def _text_of(alternatives: tuple[WordOrName, ...]) -> str:
    return " or ".join(term.text for term in alternatives)


def _found(
    listed: list[Concept], weights: Array, is_name: Array, in_background: Array, chosen: Array, background: Background
) -> FoundConcepts:
    weighted = [
        replace(listed[at], weight=float(weights[at] / np.linalg.norm(weights[chosen]))) for at in chosen.tolist()
    ]
    return FoundConcepts(unweighted(weighted, background), is_name[chosen], in_background[:, chosen])


def _idfs(in_background: Array, listed: Sequence[Concept], background: Background) -> Array:
    """Imagined documents stand in for a small background, as they do for terms."""
    imagined = parameters.IDF_PRIOR_DOCUMENTS
    common = imagined * parameters.COMMON_WORD_SHARE * np.array([is_common(one.text) for one in listed])
    idfs: Array = np.log((len(background) + imagined + 1) / (in_background.sum(axis=0) + common + 1))
    return idfs


def _centrality(term: WordOrName, encoded: EncodedQuery | None, lexicon: Lexicon) -> float:
    if encoded is None or term.text not in encoded.words:
        return 1.0
    return max(float(lexicon.centred(encoded.words[term.text]) @ lexicon.centred(encoded.text)), 0.05)


def _recurring_words(tokens: Tokens, vectors: Vectors, background: Background, most: int) -> list[str]:
    """Return the words that are likeliest to be shared. Where there are no spaces, a word is two characters."""
    kinds, flags = vectors.terms & KIND_MASK, tokens.flags[vectors.tokens]
    is_whole = np.where(kinds == STEM_TERM, (tokens.stems == tokens.codes)[vectors.tokens], kinds != PAIR_TERM)
    is_word = np.where(flags & UNSPACED, kinds == PAIR_TERM, is_whole & (flags & NUMBER == 0)) & (vectors.values > 0)
    places = np.flatnonzero(is_word)
    vocabulary, numbers = matrix.numbered(vectors.terms[places])
    merits = vocabulary.counts**2 * np.bincount(numbers, vectors.values[places], len(vocabulary.terms))
    best = np.argsort(-merits * background.idfs(vocabulary.terms), kind="stable")[:most]
    firsts = places[np.unique(numbers, return_index=True)[1][best]]
    starts = vectors.tokens[firsts].astype(np.int64)
    written, order = as_written(tokens, np.column_stack((starts, starts + (kinds[firsts] == PAIR_TERM))))
    return list(dict.fromkeys(written[at].lower() for at in order.tolist() if " " not in written[at]))
