"""What all of a document's matches say of it."""

from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from filterd.core.columns import as_rows, objects
from filterd.core.kernel import Array
from filterd.core.records import Source
from filterd.core.splicing import Encoded, Texts


class Origin(Struct, gc=False, array_like=True):
    doc_id: str
    timestamp: datetime | None
    title: str
    source: Source
    meta: dict[str, Any]
    document: dict[str, Any] | None = None


FIELDS = len(Origin.__struct_fields__)

_decode_lines = msgspec.json.Decoder().decode_lines


class Origins:
    """Those of some documents, as objects or as JSON. Each form is made of the other only if it is asked for."""

    def __init__(self, doc_ids: Array, objects: list[Origin] | None = None, texts: Texts | None = None) -> None:
        self.doc_ids, self._objects, self._texts = doc_ids, objects, texts

    @classmethod
    def of(cls, origins: list[Origin]) -> "Origins":
        return cls(objects([origin.doc_id for origin in origins]), origins)

    @classmethod
    def of_lines(cls, lines: bytes) -> "Origins":
        """Read the text of `packed`, or raise ValueError."""
        texts = Texts.of_lines(lines)
        doc_ids = texts.take(slice(0, None, FIELDS)).decoded(str)
        if texts.size != FIELDS * len(doc_ids):
            raise ValueError("a field is missing")
        return cls(objects(doc_ids), texts=texts)

    def __len__(self) -> int:
        return len(self.doc_ids)

    def texts(self) -> Texts:
        """Return FIELDS values for each document, which stand on consecutive lines."""
        if self._texts is None:
            self._texts = Texts.of(chain.from_iterable(map(astuple, self.objects())))
        return self._texts

    def objects(self) -> list[Origin]:
        if self._objects is None:
            values = self.texts().decoded()
            self._objects = msgspec.convert(
                [values[at : at + FIELDS] for at in range(0, len(values), FIELDS)], list[Origin]
            )
        return self._objects

    def fields(self, places: Array) -> dict[str, Encoded]:
        """Return these documents' values, by the name of their field."""
        texts, firsts = self.texts(), as_rows(places * FIELDS)
        fields = {name: Encoded(texts, firsts + np.int32(at)) for at, name in enumerate(Origin.__struct_fields__)}
        rows = fields.pop("document").rows
        if (is_included := texts.text[texts.starts[FIELDS - 1 :: FIELDS]] == ord("{")).any():
            fields["document"] = Encoded(texts, np.where(is_included[places, None], rows, np.int32(-1)))
        return fields

    def shown(self, at: int) -> list[Any]:
        """Return one document's title, source and metadata."""
        if self._objects is not None:
            return [self._objects[at].title, self._objects[at].source, self._objects[at].meta]
        text, starts, ends = self._shown_spans
        return _decode_lines(text[starts[at] : ends[at]])

    @cached_property
    def _shown_spans(self) -> tuple[memoryview, list[int], list[int]]:
        text, starts, _ = self.texts()
        return text.data, starts[2::FIELDS].tolist(), starts[5::FIELDS].tolist()

    def sizes(self) -> Array:
        """Return each document's bytes of JSON."""
        _, starts, ends = self.texts()
        return ends[FIELDS - 1 :: FIELDS] - starts[::FIELDS]

    def packed(self) -> bytes:
        text, starts, ends = self.texts()
        return Texts(text, starts[::FIELDS].copy(), ends[FIELDS - 1 :: FIELDS].copy()).packed().text.tobytes()

    def take(self, places: Array) -> "Origins":
        objects = None if self._objects is None else list(map(self._objects.__getitem__, places.tolist()))
        texts = (
            None if self._texts is None else self._texts.take((FIELDS * places[:, None] + np.arange(FIELDS)).ravel())
        )
        return Origins(self.doc_ids[places], objects, texts)
