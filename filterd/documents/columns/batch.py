"""A batch of documents, read a column at a time."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, overload

import numpy as np

from filterd.core.kernel import Array
from filterd.core.origins import Origin, Origins
from filterd.core.records import Document
from filterd.text.tokens import flatten


class Documents(Sequence[Document]):
    """These columns come from objects. Those of scanned.py need none, and make a Document only when asked for one."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents

    @staticmethod
    def of(documents: Sequence[Document]) -> "Documents":
        return documents if isinstance(documents, Documents) else Documents(documents)

    def __len__(self) -> int:
        return len(self._documents)

    def __iter__(self) -> Iterator[Document]:
        return iter(self._documents)

    @overload
    def __getitem__(self, place: int) -> Document: ...

    @overload
    def __getitem__(self, place: slice) -> "Documents": ...

    def __getitem__(self, place: int | slice) -> "Document | Documents":
        return self._run(place) if isinstance(place, slice) else self._document(place)

    def flattened(self) -> tuple[Array, Array]:
        """Return the titles and texts as the tokeniser reads them."""
        return flatten(self._documents)

    def lengths(self) -> Array:
        """Return about how many characters each document's title and text have."""
        return np.array([len(document.title) + len(document.text) for document in self._documents], np.int64)

    def repeated(self, positions: Array) -> Array:
        """Return about how many characters each document's id and title have, which all its matches repeat."""
        documents = map(self._documents.__getitem__, positions.tolist())
        return np.array([len(document.id) + len(document.title) for document in documents], np.int64)

    def ids(self, positions: Array) -> list[str]:
        return self._column("id", positions)

    def seconds(self) -> Array:
        """Return every document's time in epoch seconds, or NaN."""
        return seconds_of(document.timestamp for document in self._documents)

    def origins(self, positions: Array, passed: list[dict[str, Any]] | None) -> Origins:
        """`passed` has the metadata that each passes on, if any does."""
        documents = map(self._documents.__getitem__, positions.tolist())
        return Origins.of(
            [
                Origin(document.id, document.timestamp, document.title, document.source, passed[at] if passed else {})
                for at, document in enumerate(documents)
            ]
        )

    def metas(self, positions: Array, paths: Sequence[str]) -> list[dict[str, Any]] | None:
        """Return metadata that has at least what the paths lead to, or perhaps None if that is nothing."""
        return self._column("meta", positions)

    def every_id(self) -> list[str]:
        return self.ids(np.arange(len(self)))

    def _document(self, place: int) -> Document:
        return self._documents[place]

    def _run(self, places: slice) -> "Documents":
        return Documents(self._documents[places])

    def _column(self, field: str, positions: Array) -> list[Any]:
        return list(map(attrgetter(field), map(self._documents.__getitem__, positions.tolist())))


def seconds_of(timestamps: Iterable[datetime | None]) -> Array:
    return np.array([np.nan if timestamp is None else timestamp.timestamp() for timestamp in timestamps], np.float64)
