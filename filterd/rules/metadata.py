"""The metadata that rules name, as tokens."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from filterd.kernel import Array
from filterd.records import Document
from filterd.rules.lexemes import fold_key
from filterd.text.tokens import Tokens, tokenise_texts


class Values(NamedTuple):
    """A batch's metadata values. Each element of a list is a value of its own, so no phrase runs between them."""

    tokens: Tokens  # each value is the text of one document
    fields: Array  # int64: of each value
    bounds: Array  # int64: document `d` has the values `bounds[d]:bounds[d+1]`


class Metadata:
    """Picks the values of some fields, named like "meta.author.name", out of documents."""

    def __init__(self, fields: Mapping[str, int]) -> None:
        self._fields = {name: number for name, number in fields.items() if name.startswith("meta.")}
        self._parents = {name[:at] for name in self._fields for at, letter in enumerate(name) if letter == "."}
        self._no_tokens = tokenise_texts([])

    def values(self, documents: Sequence[Document]) -> Values:
        bounds = np.zeros(len(documents) + 1, np.int64)
        if not self._fields:
            return Values(self._no_tokens, bounds[:0], bounds)
        found: list[tuple[str, str]] = []
        for position, document in enumerate(documents):
            found += self.texts(document)
            bounds[position + 1] = len(found)
        fields = np.array([self._fields[name] for name, _ in found], np.int64)
        return Values(tokenise_texts([text for _, text in found]), fields, bounds)

    def texts(self, document: Document) -> Iterator[tuple[str, str]]:
        """Yield the name and text of each wanted value."""
        pending: list[tuple[str, Any]] = [("meta", document.meta)]
        for name, value in pending:
            if isinstance(value, dict):
                for key, inner in value.items():
                    path = _path(name, key)
                    if path in self._fields or path in self._parents:
                        pending.append((path, inner))
            elif isinstance(value, list | tuple):
                pending += [(name, element) for element in value]
            elif value is not None and name in self._fields:
                yield name, _as_text(value)


@lru_cache(maxsize=1024)
def _path(parent: str, key: object) -> str:
    return f"{parent}.{fold_key(str(key))}"


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
