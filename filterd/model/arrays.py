"""The layouts of the signals' stored data. They are part of the model's format."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

CELL = np.dtype([("bin", "<u2"), ("count", "<u2")])
"""A bin of a word histogram that is not empty."""

TERM_CELL = np.dtype([("hash", "<u2"), ("weight", "<u2")])
"""A term of a prototype: its top 16 bits, and what it adds to the likeness, in steps of `2 ** -12`."""

KEY_PAIR = np.dtype([("first", "<u8"), ("second", "<u8"), ("weight", "<f8")])
"""Two word codes of a phrase, and what they are worth."""

SLANT_SIZE = 32
"""The float32 coefficients of a Slant vector."""

_Positive = Annotated[float, Meta(gt=0, lt=1e30)]


class Weibull(Struct, frozen=True):
    """The share of words with a code above y is `1 - exp(-a · (-2.6 · log10(y / largest))^b)`."""

    a: _Positive
    b: _Positive
    largest: _Positive
