"""The documents that all of a model's profiles learn from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import xxhash
from msgspec.structs import replace

from filterd.core.progress import Progress
from filterd.core.records import Document
from filterd.documents.checks import checked_document
from filterd.model.arrays import encode
from filterd.model.judgements import essentials
from filterd.signals.protocol import sample

BACKGROUND_DOCUMENTS = 4000
BACKGROUND_BYTES = 8_000_000


class Sources(NamedTuple):
    labelled: list[Document]
    examples: dict[str, list[Document]]  # by topic
    background: list[Document]  # a sample
    digest: str  # of what every profile depends on: the labelled documents and the background


def gather(
    labelled: Iterable[Document], examples: Iterable[Document], background: Iterable[Document], progress: Progress
) -> Sources:
    judged = _distinct(_read(labelled, "reading labelled documents", progress))
    by_topic: dict[str, list[Document]] = {}
    for document in _distinct(_read(examples, "reading examples", progress)):
        for topic in document.topics:
            by_topic.setdefault(topic, []).append(essentials(document))
    unlabelled = sample_background(background, progress) or _sample(judged)
    return Sources(judged, by_topic, unlabelled, digest_of((judged, texts_digest(unlabelled))))


def sample_background(documents: Iterable[Document], progress: Progress) -> list[Document]:
    """Return the sample that training takes. A sample of that is the same again."""
    return _sample(_read(documents, "reading the background", progress))


def digest_of(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(encode(value))


def texts_digest(documents: Sequence[Document]) -> str:
    """Ids are left out: those that name a file and a line change with the path, and nothing is learned from them."""
    return digest_of([(document.title, document.text) for document in documents])


def bounded(documents: Sequence[Document], most: int) -> list[Document]:
    """Return the documents as a model keeps them, or a sample of them if there are too many."""
    return [essentials(document) for document in sample(documents, most)]


def _read(documents: Iterable[Document], step: str, progress: Progress) -> Iterable[Document]:
    for done, document in enumerate(documents):
        if done % 1000 == 0:
            progress(step, done, None)
        yield checked_document(document)


def _distinct(documents: Iterable[Document]) -> list[Document]:
    """Merge copies of a text. One filed under two topics is relevant to both, not a counterexample of each."""
    merged: dict[tuple[str, str], Document] = {}
    for document in documents:
        first = merged.get((document.title, document.text), replace(essentials(document), topics=()))
        merged[document.title, document.text] = replace(first, topics=tuple(sorted({*first.topics, *document.topics})))
    return list(merged.values())


def _sample(documents: Iterable[Document]) -> list[Document]:
    """Keep the texts with the smallest hashes: a uniform sample, in bounded memory, whatever the input's order."""
    kept: dict[int, Document] = {}
    for document in documents:
        if document.title or document.text:
            bare = essentials(document)
            key = xxhash.xxh3_64_intdigest(f"{bare.title}\n{bare.text}".encode())
            if key not in kept or bare.id < kept[key].id:
                kept[key] = bare
        if len(kept) == 2 * BACKGROUND_DOCUMENTS:
            kept = dict(sorted(kept.items())[:BACKGROUND_DOCUMENTS])
    chosen = [Document(kept[key].id, kept[key].title, kept[key].text) for key in sorted(kept)[:BACKGROUND_DOCUMENTS]]
    sizes = np.cumsum([len(document.title.encode()) + len(document.text.encode()) for document in chosen])
    return chosen[: np.searchsorted(sizes, BACKGROUND_BYTES, side="right")]
