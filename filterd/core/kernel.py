"""How kernels are compiled: cached on disk, and without fastmath, because replicas must agree to the last bit."""

import logging
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

from numba.core import codegen, compiler, event
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral
from numpy.typing import NDArray

from filterd.core.interrupts import deliver_interrupts, interrupts_held
from filterd.core.kernel_cache import KernelCache
from filterd.core.memory import collection_paused

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the long pause of a first run. Loading a kernel from the cache raises no event."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and str(started.data["dispatcher"].py_func.__module__).startswith("filterd."):
            self.given = True
            logging.getLogger("filterd").warning(
                "compiling the kernels that this job needs: half a minute, the first time only"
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


_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, _: Any) -> None:
        """numba optimises each function, and then the whole module again. The first adds only compile time."""


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Library(self.state.targetctx.codegen(), "filterd")
        self.state.library.enable_object_caching()


class _Subroutine(CPUDispatcher):  # type: ignore[misc]
    """It has no wrapper for Python, which can take longer to compile than the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(
            function, targetoptions=_OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}, pipeline_class=_Compiler
        )

    def compile(self, signature: Any) -> Any:
        """numba would compile it again for each constant that it is given."""
        return super().compile(tuple(map(unliteral, signature)))

    def __call__(self, *_: Any) -> NoReturn:
        raise TypeError(f"only a kernel can call {self.py_func.__name__}")


class _LeanKernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, targetoptions=_OPTIONS | {"nogil": True, **options}, pipeline_class=_Compiler)
        self._cache = KernelCache(function)

    def compile(self, signature: Any) -> Any:
        """Compile or load. LLVM calls back into Python, where a KeyboardInterrupt would be printed and lost."""
        with interrupts_held(), collection_paused():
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
    """Copy a step of a kernel into each place that calls it. That compiles soonest where there are few such places."""
    return cast(_Function, CPUDispatcher(function, targetoptions=_OPTIONS | {"inline": "always"}))


def subroutine(function: _Function) -> _Function:
    """Compile once a function that kernels call from several places. Like a lean kernel, it allocates no arrays."""
    return cast(_Function, _Subroutine(function))
