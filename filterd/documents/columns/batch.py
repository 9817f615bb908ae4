"""A batch of documents, read a column at a time."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, overload

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document, Source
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

    def ids(self, positions: Array) -> list[str]:
        return self._column("id", positions)

    def titles(self, positions: Array) -> list[str]:
        return self._column("title", positions)

    def timestamps(self, positions: Array) -> list[datetime | None]:
        return self._column("timestamp", positions)

    def sources(self, positions: Array) -> list[Source]:
        return self._column("source", positions)

    def metas(self, positions: Array, paths: Sequence[str]) -> list[dict[str, Any]] | None:
        """Return metadata that has at least what the paths lead to, or perhaps None if that is nothing."""
        return self._column("meta", positions)

    def every_timestamp(self) -> list[datetime | None]:
        return self.timestamps(np.arange(len(self)))

    def every_id(self) -> list[str]:
        return self.ids(np.arange(len(self)))

    def _document(self, place: int) -> Document:
        return self._documents[place]

    def _run(self, places: slice) -> "Documents":
        return Documents(self._documents[places])

    def _column(self, field: str, positions: Array) -> list[Any]:
        return list(map(attrgetter(field), map(self._documents.__getitem__, positions.tolist())))
