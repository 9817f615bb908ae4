"""Single machine operations that numba has no way to write. None checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    """Return a pointer to an element of a contiguous array, counted as if it were flat."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line of an element, without waiting for it. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = builder.bitcast(address(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [line.type, *[cgutils.int32_t] * 3])
        call = builder.module.declare_intrinsic("llvm.prefetch", [line.type], kind)
        builder.call(call, [line, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into every cache level, as data

    return types.void(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, end: Any) -> Any:
    """Copy `source[start:end]` into `target` at `at`, and return the position after it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, origin = (
            address(context, builder, target, *arguments[:2]),
            address(context, builder, source, *arguments[2:4]),
        )
        size = builder.sub(arguments[4], arguments[3])
        cgutils.raw_memcpy(builder, to, origin, size, 1)
        return builder.add(arguments[1], size)

    return types.int64(target, types.int64, source, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, total: Any, one: Any, other: Any) -> Any:
    """Return `total + one * other` in 32 bits. numba would widen them to 64, and halve a vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.mul(*arguments[1:]))

    return types.int32(types.int32, types.int32, types.int32), generate
