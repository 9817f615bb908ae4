"""Where documents mention a concept, which only explanations need: scoring just counts (signals/concepts.py)."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, kernel
from filterd.model.schema import Concept, Concepts
from filterd.rules.terms import Alphabet, alphabet_for
from filterd.signals.concepts import FULL_STRENGTH, LEAST_COUNT
from filterd.signals.mentions import FormTable, form_table, next_mention
from filterd.signals.protocol import Pairs
from filterd.signals.terms.vectors import vectorise
from filterd.text.places import as_written
from filterd.text.tokens import Tokens, tokenise_texts

_MENTIONS_COMPARED = 20  # in a document, to choose the one that `why` quotes


class ConceptMentions(NamedTuple):
    """Ordered by document, and there the strongest first."""

    documents: Array
    stretches: Array  # the first and last token


def mentions_of(concept: Concept, tokens: Tokens, documents: Array, most: int) -> ConceptMentions:
    """Look at up to `most` mentions in each document. Faint ones are left out where there is a stronger one."""
    rows = _list_mentions(_table_of(concept.wordings), tokens, alphabet_for(tokens), documents, most)
    strengths = np.frombuffer(concept.strengths, np.uint8)[rows[:, 3]] / FULL_STRENGTH
    order = np.lexsort((-strengths, rows[:, 0]))
    rows, strengths = rows[order], strengths[order]
    strongest = strengths[rows[:, 0].searchsorted(rows[:, 0])]
    rows = rows[strengths >= np.minimum(strongest, LEAST_COUNT)]
    return ConceptMentions(rows[:, 0], rows[:, 1:3])


class UnspokenConcepts:
    """The concepts that a match's terms do not speak for: one that has no terms, like AT&T, or all if no term gains.

    Profiles are numbered by their place. Any other match costs nothing here.
    """

    def __init__(self, profiles: Sequence[Concepts | None]) -> None:
        self._profiles = profiles

    def quoted(self, tokens: Tokens, pairs: Pairs, has_terms: Array) -> dict[int, list[str]]:
        """Return such concepts as the documents write them, in lower case, by the place of the pair."""
        termless, has_termless = self._termless
        places_by_concept: dict[Concept, list[int]] = defaultdict(list)
        for place in np.flatnonzero(has_termless[pairs[1]] | ~has_terms).tolist():
            for concept in self._wanted(pairs[1][place]):
                if concept.text in termless or not has_terms[place]:
                    # Profiles that differ only in its weight share one search.
                    places_by_concept[Concept("", "word", 0, concept.wordings, concept.strengths)].append(place)
        quoted: dict[int, list[str]] = defaultdict(list)
        for concept, places in places_by_concept.items():
            found = mentions_of(concept, tokens, np.unique(pairs[0][places]), _MENTIONS_COMPARED)
            documents, firsts = np.unique(found.documents, return_index=True)
            written, numbers = as_written(tokens, found.stretches[firsts])
            by_document = dict(zip(documents.tolist(), numbers.tolist(), strict=True))
            for place, document in zip(places, pairs[0][places].tolist(), strict=True):
                if document in by_document:
                    quoted[place].append(written[by_document[document]].lower())
        # The order of the searches depends on the other pairs, and a match's `why` must not.
        return {place: sorted(texts) for place, texts in quoted.items()}

    def _wanted(self, profile: int) -> list[Concept]:
        concepts = self._profiles[profile]
        return [concept for concept in concepts.listed if concept.kind != "unwanted"] if concepts else []

    @cached_property
    def _termless(self) -> tuple[set[str], Array]:
        """The texts of the concepts with an alternative that has no terms, and which profiles have such a concept."""
        by_profile = [[concept.text for concept in self._wanted(place)] for place in range(len(self._profiles))]
        alternatives = [(text, one) for text in set().union(*by_profile) for one in text.split(" or ")]
        sizes = np.diff(vectorise(tokenise_texts([one for _, one in alternatives])).bounds).tolist()
        termless = {text for (text, _), size in zip(alternatives, sizes, strict=True) if not size}
        return termless, np.array([not termless.isdisjoint(texts) for texts in by_profile], np.bool_)


@lru_cache(maxsize=1024)
def _table_of(wordings: str) -> FormTable:
    return form_table([(wording, 0, number) for number, wording in enumerate(wordings.split("\n"))])


@kernel
def _list_mentions(table: FormTable, tokens: Tokens, alphabet: Alphabet, documents: Array, most: int) -> Array:
    """Return a row for each mention: its document, its first and last token, and its wording's number."""
    found, size = np.empty((64, 4), np.int64), 0
    for document in documents:
        end = size + most
        for segment in range(2 * document, 2 * document + 2):
            token, form, after = next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
            while form >= 0 and size < end:
                if size == len(found):
                    found = np.concatenate((found, found))
                found[size, 0], found[size, 1], found[size, 2] = document, token, after - 1
                found[size, 3] = table.forms[form].tag
                size += 1
                token, form, after = next_mention(table, tokens, alphabet, segment, token, form)
    return found[:size]
