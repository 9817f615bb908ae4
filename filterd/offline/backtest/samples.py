"""Keeping the few documents worth showing, out of a stream of any length."""

import heapq
import math

from filterd.core.records import Document, Why
from filterd.documents.links import link_of
from filterd.offline.backtest.results import Sample

_EXCERPT_LENGTH = 240
_LONGEST_TITLE = 200


class Shortlist:
    """The `size` documents with the greatest keys. Of equals, the earlier stays."""

    __slots__ = ("_heap", "_offers", "_size", "key_to_beat")

    def __init__(self, size: int) -> None:
        self.key_to_beat = -math.inf
        self._size = size
        self._offers = 0
        self._heap: list[tuple[float, int, Sample]] = []

    def offer(self, key: float, document: Document, score: float, why: Why | None = None) -> None:
        if key <= self.key_to_beat or any(
            kept.doc_id == document.id and kept.score == score for *_, kept in self._heap
        ):
            return
        self._offers += 1
        heapq.heappush(self._heap, (key, -self._offers, _sample(document, score, why)))
        if len(self._heap) > self._size:
            heapq.heappop(self._heap)
        if len(self._heap) == self._size:
            self.key_to_beat = self._heap[0][0]

    def ranked(self) -> list[Sample]:
        return [sample for *_, sample in sorted(self._heap, reverse=True)]


def shorten(text: str, length: int) -> str:
    """Put the start of a text on one line."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length and len(text) <= 4 * length else line[: length - 1].rstrip() + "…"


def _sample(document: Document, score: float, why: Why | None) -> Sample:
    evidence = [] if why is None else [why.rule] if why.rule else list(dict.fromkeys(why.phrases + why.terms))
    title, excerpt = shorten(document.title, _LONGEST_TITLE), shorten(document.text, _EXCERPT_LENGTH)
    return Sample(
        document.id, score, title, excerpt, document.timestamp, document.source, evidence, link_of(document.meta)
    )
