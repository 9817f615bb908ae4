"""The metadata that rules name, as tokens."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.rules.lexemes import fold_key
from filterd.text.tokens import Tokens, tokenise_texts

_REMEMBERED_VALUES = 1 << 16
_CONTAINERS = (dict, list, tuple)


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
        self.is_wanted = bool(self._fields)

    def values(self, documents: Sequence[Document]) -> Values:
        bounds = np.zeros(len(documents) + 1, np.int64)
        if not self._fields:
            return Values(self._no_tokens, bounds[:0], bounds)
        fields = array("q")

        def every_text() -> Iterator[str]:
            for position, document in enumerate(documents):
                for name, text in self.texts(document):
                    fields.append(self._fields[name])
                    yield text
                bounds[position + 1] = len(fields)

        tokens = tokenise_texts(every_text())
        return Values(tokens, np.frombuffer(fields, np.int64), bounds)

    def texts(self, document: Document) -> Iterator[tuple[str, str]]:
        """Yield the name and text of each wanted value. Repeats tell nothing, and most are left out."""
        recent: set[tuple[str, str]] = set()
        pending = [self._wanted("meta", document.meta)]  # an iterator for each level of nesting
        while pending:
            for name, value in pending[-1]:
                if isinstance(value, _CONTAINERS):
                    pending.append(self._wanted(name, value) if isinstance(value, dict) else zip(repeat(name), value))
                    break
                if value is not None and name in self._fields and (found := (name, _as_text(value))) not in recent:
                    if len(recent) == _REMEMBERED_VALUES:
                        recent.clear()
                    recent.add(found)
                    yield found
            else:
                pending.pop()

    def _wanted(self, name: str, values: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in values.items():
            path = _path(name, key)
            if path in self._fields or path in self._parents:
                yield path, value


@lru_cache(maxsize=1024)
def _path(parent: str, key: object) -> str:
    return f"{parent}.{fold_key(str(key))}"


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
