"""The model's arrays, and the layouts of the signals' packed data. Both are part of the model's format.

An array is stored as its little-endian bytes, and its field's annotation says how they are read.
"""

from functools import cache
from typing import Annotated, Any, TypeVar, get_args

import numpy as np
from msgspec import Meta, Struct, msgpack

from filterd.core.kernel import Array

UInt64s = np.ndarray[Any, np.dtype[np.uint64]]
Float32s = np.ndarray[Any, np.dtype[np.float32]]
Float16s = np.ndarray[Any, np.dtype[np.float16]]
Int8s = np.ndarray[Any, np.dtype[np.int8]]

CELL = np.dtype([("bin", "<u2"), ("count", "<u2")])
"""A bin of a word histogram that is not empty."""

TERM_CELL = np.dtype([("hash", "<u2"), ("weight", "<u2")])
"""A term of a prototype: its top 16 bits, and what it adds to the likeness, in steps of `2 ** -12`."""

KEY_PAIR = np.dtype([("first", "<u8"), ("second", "<u8"), ("weight", "<f8")])
"""Two word codes of a phrase, and what they are worth."""

SLANT_SIZE = 32
"""The float32 coefficients of a Slant vector."""

_Kind = TypeVar("_Kind")
_Positive = Annotated[float, Meta(gt=0, lt=1e30)]


class Weibull(Struct, frozen=True):
    """The share of words with a code above y is `1 - exp(-a · (-2.6 · log10(y / largest))^b)`."""

    a: _Positive
    b: _Positive
    largest: _Positive


class WithArrays(Struct, eq=False):
    """`==` on arrays gives an array, so two of these are equal if they are stored alike."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and encode(self) == encode(other)


def encode(value: object) -> bytes:
    """Return the msgpack of anything that may hold parts of a model."""
    return msgpack.encode(value, enc_hook=np.ndarray.tobytes)


def decoder_of(kind: type[_Kind]) -> "msgpack.Decoder[_Kind]":
    """Return what reads the result of `encode`. Its arrays are read-only."""
    return msgpack.Decoder(kind, dec_hook=_decoded)


@cache
def empty(annotation: Any) -> Array:
    """All the empty arrays of a type are this one, as most profiles have several."""
    return np.frombuffer(b"", get_args(get_args(annotation)[1])[0])


def _decoded(annotation: Any, stored: bytes) -> Array:
    """msgspec takes numpy's errors, of another type or a length that does not fit, for the data's."""
    none = empty(annotation)
    return none if stored == b"" else np.frombuffer(stored, none.dtype)
