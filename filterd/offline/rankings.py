"""TREC routing: each profile's best documents of a whole input, whatever its threshold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.engine.engine import Engine

DEPTH = 1000


def rankings(
    engine: Engine, batches: Iterable[Sequence[Document]], depth: int = DEPTH
) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    """Yield each profile's name with its documents' ids and scores, best first. Of equal scores the earlier wins."""
    names = list(engine.catalogue.deliveries)
    best: list[dict[str, float]] = [{} for _ in names]
    lowest_scores: Array = np.zeros(len(names))
    for batch in batches:
        ids = [document.id for document in batch]
        steps = (
            zip(*(column.tolist() for column in hits[:3]), strict=True)
            for hits in engine.rank_in_steps(batch, lowest_scores)
        )
        for position, place, score in chain.from_iterable(steps):
            heap, doc_id = best[place], ids[position]
            if score > heap.get(doc_id, -1.0):  # an id is listed once, as evaluation tools insist
                heap.pop(doc_id, None)
                heap[doc_id] = score
            if len(heap) >= 2 * depth:
                best[place] = dict(_top(heap, depth))
                lowest_scores[place] = min(best[place].values()) * (1 - 1e-9)
    for name, heap in zip(names, best, strict=True):
        yield name, _top(heap, depth)


def _top(scores: dict[str, float], depth: int) -> list[tuple[str, float]]:
    return sorted(scores.items(), key=lambda entry: -entry[1])[:depth]
