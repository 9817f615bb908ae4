"""Visa's quantiser: equally probable bins of a Weibull distribution over the logarithms of word codes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, lean_kernel
from filterd.model.arrays import Weibull

BINS = 2080

_DROPPED_BITS = 14  # the rest of a float32 is a coarse logarithm, which finds the bin to within a step or two


class Quantiser(NamedTuple):
    edges: Array  # float32, falling: a magnitude is in the first bin whose edge it reaches
    guesses: Array  # uint16: for a magnitude's leading bits, the first bin it can be in


@lru_cache(maxsize=4)
def quantiser_of(weibull: Weibull) -> Quantiser:
    shares = np.arange(1, BINS) / BINS
    depths = (-np.log1p(-shares) / weibull.a) ** (1 / weibull.b)
    edges = np.r_[weibull.largest * 10 ** (-depths / 2.6), -np.inf].astype(np.float32)
    leading = np.arange(1 << 31 - _DROPPED_BITS, dtype=np.uint32)
    highest = np.minimum(leading + 1 << _DROPPED_BITS, np.float32(np.inf).view(np.uint32)).view(np.float32)
    return Quantiser(edges, np.searchsorted(-edges, -highest).astype(np.uint16))


def quantise(quantiser: Quantiser, magnitudes: Array) -> Array:
    """Return each word's bin. Bin 0 has the largest codes, and a code outside the fitted range gets an end bin."""
    bins = np.empty(len(magnitudes), np.uint16)
    _quantise(quantiser, magnitudes, magnitudes.view(np.uint32), bins)
    return bins


@lean_kernel
def _quantise(quantiser: Quantiser, magnitudes: Array, bits: Array, bins: Array) -> None:
    for at, magnitude in enumerate(magnitudes):
        found = np.uint64(quantiser.guesses[bits[at] >> np.uint32(_DROPPED_BITS)])
        found += np.uint64(magnitude < quantiser.edges[found])
        while magnitude < quantiser.edges[found]:
            found += np.uint64(1)
        bins[at] = found
