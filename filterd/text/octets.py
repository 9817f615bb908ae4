"""Several bytes of text in one step, so that no word needs a loop whose end the processor must guess."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from filterd.core.intrinsics import address

WIDTH = 64
"""The most bytes that are read at once. A buffer must have so many to spare at its end."""


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    first = address(context, builder, signature.args[0], *arguments[:2])
    return builder.load(builder.bitcast(first, kind.as_pointer()), align=1)


@intrinsic  # type: ignore[untyped-decorator]
def load_eight(_: Any, buffer: Any, at: Any) -> Any:
    """Return `buffer[at:at+8]` as a uint64, with the first byte lowest: every target of numba is little-endian."""
    return types.uint64(buffer, types.int64), lambda *call: _load(*call, ir.IntType(64))  # type: ignore[call-arg]


@intrinsic  # type: ignore[untyped-decorator]
def in_range(_: Any, buffer: Any, at: Any, low: Any, high: Any) -> Any:
    """Return a uint64 whose bit `i` says that `low <= buffer[at+i] <= high`. The limits must be constants."""
    if not isinstance(low, types.IntegerLiteral) or not isinstance(high, types.IntegerLiteral):
        return None
    vector = ir.VectorType(ir.IntType(8), WIDTH)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.sub(_load(context, builder, signature, arguments, vector), vector([low.literal_value] * WIDTH))
        inside = builder.icmp_unsigned("<=", above, vector([high.literal_value - low.literal_value] * WIDTH))
        return builder.bitcast(inside, ir.IntType(WIDTH))

    return types.uint64(buffer, types.int64, low, high), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64."""
    return types.int64(types.uint64), lambda _, builder, __, given: builder.cttz(given[0], ir.IntType(1)(0))


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_: Any, bits: Any) -> Any:
    """Return the number of bits that are set."""
    return types.int64(types.uint64), lambda _, builder, __, given: builder.ctpop(given[0])
