"""Verdicts as a look-up: each decides its document and the copies of it outright, whatever the profile's weights say.

Where several verdicts of one profile reach a document, the first of these differences settles it: a copy comes before
a near copy, a judgement before a counterexample, the document's own id before another, a newer document before an
older, and "not relevant" before "relevant". So the outcome depends on the set of verdicts alone.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from filterd.core.kernel import Array
from filterd.core.records import Document, Judgement
from filterd.engine.copies import CopyIndex, Signatures
from filterd.engine.steps import BATCH_CHARACTERS, BATCH_DOCUMENTS, BATCH_PAIRS
from filterd.model.judgements import essentials
from filterd.signals.batch import TokenisedBatch
from filterd.text.characters import Folding
from filterd.text.tokens import tokenise

_Key = str | int
"""The id of a judgement's document, or the number of a counterexample."""


class DecidingVerdict(Struct, gc=False):
    """The verdict that decides a document. It was given on `doc_id`."""

    doc_id: str
    relevant: bool
    counterexample: bool
    near_copy: bool


class Decisions(NamedTuple):
    """Pairs of a document and a profile that a verdict decides, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    relevant: Array

    def take(self, kept: Array) -> "Decisions":
        return Decisions(self.documents[kept], self.profiles[kept], self.relevant[kept])


class _IndexedVerdict(Struct, gc=False, eq=False):
    """All that is kept of one."""

    profile: str
    doc_id: str
    relevant: bool
    counterexample: bool
    seconds: float  # its document's time, or -inf
    slot: int | None = None  # of its text, once that is indexed


class _TextKey(NamedTuple):
    digest: int
    sketch_digest: int  # copies may differ in case, and so in their sketches


class VerdictTable:
    """The verdicts of all profiles. A text is indexed once, however many profiles have judged it."""

    def __init__(self, folding: Folding) -> None:
        self._folding = folding
        self._by_profile: dict[str, dict[_Key, _IndexedVerdict]] = defaultdict(dict)
        self._index: CopyIndex | None = None  # so that its kernels are loaded only if there are verdicts
        self._slots: dict[_TextKey, int] = {}
        self._by_slot: dict[int, tuple[_TextKey, list[_IndexedVerdict]]] = {}
        self._unindexed: dict[_IndexedVerdict, Document] = {}  # these are sketched together
        self._unindexed_characters = 0

    def __bool__(self) -> bool:
        return bool(self._slots or self._unindexed)

    def put(self, profile: str, doc_id: str, judgement: Judgement | None) -> None:
        """Replace any verdict on this id. None withdraws it."""
        self._remove(profile, doc_id)
        if judgement:
            time = judgement.document.timestamp
            verdict = _IndexedVerdict(profile, doc_id, judgement.relevant, False, time.timestamp() if time else -inf)
            self._add(doc_id, verdict, judgement.document)

    def put_counterexamples(self, profile: str, documents: Sequence[Document]) -> None:
        """Replace all of the profile's. They do not fade."""
        earlier = 0
        while self._remove(profile, earlier):
            earlier += 1
        for number, document in enumerate(documents):
            self._add(number, _IndexedVerdict(profile, document.id, False, True, -inf), document)

    def look_up(
        self, batch: TokenisedBatch, faded_until: Callable[[str], float | None]
    ) -> tuple[int, dict[tuple[int, str], DecidingVerdict]]:
        """Return how many of the batch's documents were looked up, and what decides each of them for a profile.

        `faded_until` gives the time up to which a profile's judgements have faded, or None to leave the profile out.
        """
        self._index_waiting()
        if self._index is None or not self._slots or not len(positions := self._index.screen(batch.tokens)):
            return len(batch.documents), {}
        signatures = Signatures(batch.tokens, positions, self._folding)
        done, rows = self._index.find(signatures.sketches, BATCH_PAIRS)
        ends = [*positions.tolist(), len(batch.documents)]
        best: dict[tuple[int, str], tuple[bool, bool, bool, float, bool, str]] = {}
        limits: dict[str, float | None] = {}
        last_place = digest = -1
        for place, slot in rows.tolist():
            doc_id = batch.documents[ends[place]].id
            if place != last_place:
                if len(best) >= BATCH_PAIRS:
                    done = place
                    break
                last_place, digest = place, signatures.digest(place)
            text, verdicts = self._by_slot[slot]
            for one in verdicts:
                if one.profile not in limits:
                    limits[one.profile] = faded_until(one.profile)
                if (limit := limits[one.profile]) is not None and not -inf < one.seconds <= limit:
                    is_near, is_other = text.digest != digest, one.doc_id != doc_id
                    rank = (is_near, one.counterexample, is_other, -one.seconds, one.relevant, one.doc_id)
                    best[place, one.profile] = min(rank, best.get((place, one.profile), rank))
        return ends[done], {
            (ends[place], profile): DecidingVerdict(doc_id, relevant, counterexample, is_near)
            for (place, profile), (is_near, counterexample, _, _, relevant, doc_id) in best.items()
        }

    def _add(self, key: _Key, verdict: _IndexedVerdict, document: Document) -> None:
        self._by_profile[verdict.profile][key] = verdict
        self._unindexed[verdict] = document = essentials(document)
        self._unindexed_characters += len(document.title) + len(document.text)
        if self._unindexed_characters > BATCH_CHARACTERS or len(self._unindexed) >= BATCH_DOCUMENTS:
            self._index_waiting()

    def _remove(self, profile: str, key: _Key) -> bool:
        if profile not in self._by_profile or (verdict := self._by_profile[profile].pop(key, None)) is None:
            return False
        if not self._by_profile[profile]:
            del self._by_profile[profile]
        if verdict.slot is None or self._index is None:
            del self._unindexed[verdict]
            return True
        text, verdicts = self._by_slot[verdict.slot]
        verdicts.remove(verdict)
        if not verdicts:
            self._index.remove(verdict.slot)
            del self._slots[text], self._by_slot[verdict.slot]
        return True

    def _index_waiting(self) -> None:
        if not self._unindexed:
            return
        self._index = self._index or CopyIndex()
        tokens = tokenise(list(self._unindexed.values()), folding=self._folding)
        signatures = Signatures(tokens, np.arange(len(self._unindexed)), self._folding)
        for place, (verdict, sketch) in enumerate(
            zip(list(self._unindexed), signatures.sketches.tolist(), strict=True)
        ):
            text = _TextKey(signatures.digest(place), xxh3_64_intdigest(sketch))
            if text not in self._slots:
                self._slots[text] = self._index.add(sketch)
                self._by_slot[self._slots[text]] = text, []
            verdict.slot = self._slots[text]
            self._by_slot[verdict.slot][1].append(verdict)
            del self._unindexed[verdict]
        self._unindexed_characters = 0


def decisions_of(verdicts: dict[tuple[int, str], DecidingVerdict], places: dict[str, int]) -> Decisions | None:
    """Number the profiles by their places."""
    if not verdicts:
        return None
    rows = np.array(sorted((at, places[name], one.relevant) for (at, name), one in verdicts.items()), np.int64)
    return Decisions(rows[:, 0].copy(), rows[:, 1].copy(), rows[:, 2] != 0)
