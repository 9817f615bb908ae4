"""The metadata that rules name, as tokens and as measures."""

import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.rules.conditions import measured
from filterd.rules.lexemes import fold_key
from filterd.rules.tree import Measure
from filterd.text.tokens import Tokens, tokenise_texts

_REMEMBERED_VALUES = 1 << 16


class Values(NamedTuple):
    """A batch's metadata values. Each element of a list is a value of its own, so no phrase runs between them."""

    tokens: Tokens  # each value is the text of one document
    fields: Array  # int64: of each value
    measures: Array  # float64: of each value; NaN for one that is matched as text
    bounds: Array  # int64: document `d` has the values `bounds[d]:bounds[d+1]`


Field = tuple[str, Measure | None]
"""A name such as "meta.author.name", and how a condition measures its values. None matches them as text."""


class Metadata:
    """Picks the values of some fields out of documents."""

    def __init__(self, fields: Mapping[Field, int]) -> None:
        self._fields = fields
        self._measures: dict[str, list[Measure | None]] = {}
        for name, measure in fields:
            if measure or name.startswith("meta."):
                self._measures.setdefault(name, []).append(measure)
        self._parents = {name[:at] for name in self._measures for at, letter in enumerate(name) if letter == "."}
        self._built_in_fields = [name for name in self._measures if not name.startswith("meta.")]
        self._no_tokens = tokenise_texts([])
        self.is_wanted = bool(self._measures)

    def values(self, documents: Sequence[Document]) -> Values:
        bounds = np.zeros(len(documents) + 1, np.int64)
        if not self.is_wanted:
            return Values(self._no_tokens, bounds[:0], np.zeros(0), bounds)
        fields, measures = array("q"), array("d")

        def every_text() -> Iterator[str]:
            for position, document in enumerate(documents):
                for field, value in self.of(document):
                    fields.append(self._fields[field])
                    measures.append(math.nan if isinstance(value, str) else value)
                    yield value if isinstance(value, str) else ""
                bounds[position + 1] = len(fields)

        tokens = tokenise_texts(every_text())
        return Values(tokens, np.frombuffer(fields, np.int64), np.frombuffer(measures), bounds)

    def of(self, document: Document) -> Iterator[tuple[Field, str | float]]:
        """Yield each wanted value, as text or as its measure. Repeats tell nothing, and most are left out."""
        recent: set[tuple[Field, str | float]] = set()
        for name, value in self._items(document):
            for measure in self._measures.get(name, ()):
                if measure is not None:
                    if math.isnan(number := measured(value, measure)):
                        continue
                elif isinstance(value, dict):
                    continue
                if (found := ((name, measure), _as_text(value) if measure is None else number)) not in recent:
                    if len(recent) == _REMEMBERED_VALUES:
                        recent.clear()
                    recent.add(found)
                    yield found

    def _items(self, document: Document) -> Iterator[tuple[str, Any]]:
        """Yield the names and values on the way to the wanted ones. A list gives its items under its own name."""
        built_in = [(name, getattr(document, name)) for name in self._built_in_fields]
        pending: list[Iterator[tuple[str, Any]]] = [chain(built_in, self._wanted("meta", document.meta))]  # by depth
        while pending:
            for name, value in pending[-1]:
                if isinstance(value, list | tuple):
                    pending.append(zip(repeat(name), value))
                    break
                if value is not None:
                    yield name, value
                if isinstance(value, dict):
                    pending.append(self._wanted(name, value))
                    break
            else:
                pending.pop()

    def _wanted(self, name: str, values: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in values.items():
            path = _path(name, key)
            if path in self._measures or path in self._parents:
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
