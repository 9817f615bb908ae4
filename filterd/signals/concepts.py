"""Concepts: how well a document covers each of the things that a profile asks for together.

A sum of term weights cannot say "both": enough about oil makes up for no word of Norway. So a concept's mentions are
counted in all its wordings, and the count saturates, as in BM25. An inverted index takes a document's wordings to their
concepts. All sums are of whole numbers, so they depend on no order, and thus on no other profile.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from filterd.core.columns import numbered
from filterd.core.kernel import Array, kernel, lean_kernel, subroutine
from filterd.core.packing import bounds_of
from filterd.model.schema import Concepts
from filterd.rules.terms import Alphabet, alphabet_for
from filterd.signals.mentions import LEAD_TOKENS, FormTable, form_table, next_mention
from filterd.signals.terms.vectors import TITLE_COUNT
from filterd.text.tokens import Tokens

# Stored weights depend on these, so they are part of the model format.
FULL_STRENGTH = 255
NAMELESS_MARGIN = 24.0  # taken off a document that has none of the required names

LEAST_COUNT = 0.3
"""With less than this share of one mention, a document lacks the concept."""

_MOST_REMEMBERED = 1 << 14  # characters of wordings
_STEP = 2.0**-12  # of a margin
_MOST_MENTIONS = 1000  # of one wording; far past saturation, and it keeps the sums from overflowing

_CONCEPT = np.dtype([("count", "i4"), ("profile", "i4"), ("steps", "f4"), ("is_required", "i4")])
"""`count` is that of the document at hand, in strengths, and `steps` the concept's weight."""


class WordingCounts(NamedTuple):
    """Document `d` has the wordings `bounds[d]:bounds[d+1]`. A mention in the title or the lead counts as several."""

    bounds: Array
    wordings: Array  # int32
    counts: Array  # int32
    tokens: Array  # by document: its length


class Coverage(NamedTuple):
    """What `cover` reads, and its room. It leaves what the concepts add to each profile's margin in `lifts`."""

    found: WordingCounts
    starts: Array  # by wording, among the postings
    postings: Array  # int32: a concept's number, above a byte for the strength
    concepts: Array  # _CONCEPT
    halves: Array  # float32, by profile: its half count, and what each token adds to that; both in strengths
    nameless: Array  # float32, by profile: its lift for a document with none of its concepts
    touched: Array  # int32: the concepts that the document at hand has
    sums: Array  # int32, by profile: in steps, doubled; the lowest bit tells that a required name is there
    lifts: Array  # float32, by profile


class ConceptIndex:
    """Profiles are numbered by their place, and some may have no concepts. Concepts are numbered through them all."""

    def __init__(self, profiles: Sequence[Concepts | None]) -> None:
        listed = [
            (place, concepts, one) for place, concepts in enumerate(profiles) if concepts for one in concepts.listed
        ]
        lines, strengths = "\n".join([one.wordings for _, _, one in listed]), [one.strengths for _, _, one in listed]
        self._table, self._starts, order = (_recent_wordings if len(lines) < _MOST_REMEMBERED else _indexed)(lines)
        owners = np.arange(len(listed)).repeat([*map(len, strengths)])
        self._postings = (owners << 8 | np.frombuffer(b"".join(strengths), np.uint8)).astype(np.int32)[
            order[: len(owners)]
        ]
        self._concepts = np.array(
            [
                (0, place, one.weight / _STEP, concepts.requires_name and one.kind == "name")
                for place, concepts, one in listed
            ],
            _CONCEPT,
        )
        halves = [(concepts.half_count, concepts.half_per_token) if concepts else (1, 0) for concepts in profiles]
        self._halves = FULL_STRENGTH * np.array(halves, np.float32).reshape(-1, 2)
        self._nameless = np.array(
            [-NAMELESS_MARGIN * bool(concepts and concepts.requires_name) for concepts in profiles], np.float32
        )

    def coverage(self, tokens: Tokens, documents: int) -> Coverage:
        """Find the wordings in a batch's first documents."""
        return Coverage(
            self._found(tokens, documents),
            self._starts,
            self._postings,
            self._concepts.copy(),
            self._halves,
            self._nameless,
            np.empty(len(self._concepts) + 1, np.int32),
            np.zeros(len(self._nameless), np.int32),
            self._nameless.copy(),
        )

    def counts(self, tokens: Tokens) -> Array:
        """Return each document's count of each concept, in mentions."""
        counts = np.zeros((len(tokens.bounds) // 2, len(self._concepts)))
        _count_concepts(self.coverage(tokens, len(counts)), counts)
        return counts

    def _found(self, tokens: Tokens, documents: int) -> WordingCounts:
        lengths = np.diff(tokens.bounds[: 2 * documents + 1 : 2])
        bounds, none = np.zeros(documents + 1, np.int64), np.empty(0, np.int32)
        if not len(self._concepts):
            return WordingCounts(bounds, none, none, lengths)
        wordings, counts = _count_wordings(self._table, tokens, alphabet_for(tokens), len(self._starts) - 1, bounds)
        return WordingCounts(bounds, wordings, counts, lengths)


def presences(concepts: Concepts, counts: Array, tokens: Array) -> Array:
    """Saturate documents' counts, as `cover` does. `tokens` has their lengths."""
    saturated: Array = counts / (counts + concepts.half_count + concepts.half_per_token * tokens[:, None])
    return saturated


def _indexed(lines: str) -> tuple[FormTable, Array, Array]:
    """Return the table of the distinct wordings, where each one's postings start, and the order of the postings."""
    distinct, wordings = numbered(lines.split("\n"))
    table = form_table([(text, 0, number) for number, text in enumerate(distinct)])
    return table, bounds_of(np.bincount(wordings)), np.argsort(wordings, kind="stable")


_recent_wordings = lru_cache(maxsize=128)(_indexed)
"""Each judgement gives a profile new weights, and so a new index, but the same wordings."""


@kernel
def _count_wordings(
    table: FormTable, tokens: Tokens, alphabet: Alphabet, distinct: int, bounds: Array
) -> tuple[Array, Array]:
    wordings, counts = np.empty(distinct + 1024, np.int32), np.empty(distinct + 1024, np.int32)
    place_of, document = np.full(distinct, -1), 0
    while True:
        document = _count_while_room(table, tokens, alphabet, document, place_of, bounds, wordings, counts)
        if document == len(bounds) - 1:
            return wordings, counts
        wordings, counts = np.concatenate((wordings, wordings)), np.concatenate((counts, counts))


@subroutine
def _count_while_room(
    table: FormTable,
    tokens: Tokens,
    alphabet: Alphabet,
    first: int,
    place_of: Array,
    bounds: Array,
    wordings: Array,
    counts: Array,
) -> int:
    """Go on from the document `first`, and return the next."""
    for document in range(first, len(bounds) - 1):
        size = bounds[document]
        if size + len(place_of) > len(wordings):
            return document
        lead_end = tokens.bounds[2 * document + 1] + LEAD_TOKENS
        for segment in range(2 * document, 2 * document + 2):
            token, form, _ = next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
            while form >= 0:
                wording = table.forms[form].tag
                if place_of[wording] < bounds[document]:
                    place_of[wording], wordings[size], counts[size] = size, wording, 0
                    size += 1
                place = place_of[wording]
                counts[place] = min(counts[place] + (TITLE_COUNT if token < lead_end else 1), _MOST_MENTIONS)
                token, form, _ = next_mention(table, tokens, alphabet, segment, token, form)
        bounds[document + 1] = size
    return len(bounds) - 1


@subroutine
def _tally(coverage: Coverage, document: int) -> int:
    """Add the document's mentions to their concepts' counts. Return how many concepts that lists in `touched`."""
    found, size = coverage.found, np.uint64(0)
    for at in range(found.bounds[document], found.bounds[document + 1]):
        wording, mentions = found.wordings[at], found.counts[at]
        for posting in range(np.uint64(coverage.starts[wording]), np.uint64(coverage.starts[wording + 1])):
            number, strength = np.uint64(coverage.postings[posting] >> 8), coverage.postings[posting] & 0xFF
            concept = coverage.concepts[number]
            coverage.touched[size] = number
            size += np.uint64((concept.count == 0) & (strength > 0))
            concept.count += mentions * strength
    return np.int64(size)  # type: ignore[return-value]


@subroutine
def cover(coverage: Coverage, document: int) -> None:
    if not len(coverage.concepts):
        return
    sums, tokens = coverage.sums, np.float32(coverage.found.tokens[document])
    for at in range(_tally(coverage, document)):
        concept = coverage.concepts[np.uint64(coverage.touched[at])]
        profile, count = np.uint64(concept.profile), np.float32(concept.count)
        half = coverage.halves[profile, 0] + coverage.halves[profile, 1] * tokens
        sums[profile] = sums[profile] + 2 * np.int32(concept.steps * count / (count + half)) | concept.is_required
        concept.count = 0
    for place in range(len(sums)):
        gain = np.float32(sums[place] >> 1) * np.float32(_STEP)
        coverage.lifts[place] = gain + coverage.nameless[place] * np.float32(1 - (sums[place] & 1))
        sums[place] = 0


@lean_kernel
def _count_concepts(coverage: Coverage, counts: Array) -> None:
    for document in range(len(counts)):
        for at in range(_tally(coverage, document)):
            concept = coverage.concepts[coverage.touched[at]]
            counts[document, coverage.touched[at]] = concept.count / FULL_STRENGTH
            concept.count = 0
