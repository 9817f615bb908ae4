"""How kernels are compiled: cached on disk, and without fastmath, because replicas must agree to the last bit."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic
from numpy.typing import NDArray

from filterd.core.interrupts import deliver_interrupts, interrupts_held
from filterd.core.kernel_cache import KernelCache

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the long pause of a first run. Loading a kernel from the cache raises no event."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("filterd."):
            self.given = True
            logging.getLogger("filterd").warning(
                "compiling the kernels that this job needs: up to a minute, the first time only"
            )

    def on_end(self, ended: Any) -> None:
        pass


class _InterruptBetweenPasses(event.Listener):  # type: ignore[misc]
    """Lets Ctrl-C end a long compilation, at the points where that is safe."""

    def on_start(self, started: Any) -> None:
        deliver_interrupts()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
event.register("numba:run_pass", _InterruptBetweenPasses())


class _LeanKernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, targetoptions={"nopython": True, "nogil": True, "error_model": "numpy", **options})
        self._cache = KernelCache(function)

    def compile(self, signature: Any) -> Any:
        """Compile or load. LLVM calls back into Python, where a KeyboardInterrupt would be printed and lost."""
        with interrupts_held():
            return super().compile(signature)


class _Kernel(_LeanKernel):
    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """numba runs Python code to return an array or a named tuple, and crashes if that code is interrupted."""
        with interrupts_held():
            return super().__call__(*arguments, **named)


def kernel(function: _Function) -> _Function:
    """Compile a function over flat arrays."""
    return cast(_Function, _Kernel(function))


def lean_kernel(function: _Function) -> _Function:
    """Compile a function that allocates no arrays, and returns only numbers or a plain tuple of them.

    It counts no references, which otherwise costs two atomic operations per array on every inner call.
    """
    return cast(_Function, _LeanKernel(function, _nrt=False))


def inlined(function: _Function) -> _Function:
    """Compile a small step of an inner loop into the kernels that call it."""
    return cast(_Function, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line of a flat array's element, without waiting for it. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into every cache level, as data

    return numba.types.void(array, numba.types.int64), generate
