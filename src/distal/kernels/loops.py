"""Irregular loops: the one module that talks to Numba.

Importing Numba takes half a second, and a first compile several times that. So a loop runs as plain Python until the
work asked of such loops in this process would have paid for that, and is compiled from then on.

A loop must give the same bits either way. Where float32 meets a Python number, NumPy stays in float32 and Numba
widens, so cast with `float()` first. A loop may call plain functions of its own file, and no others: Numba's cache
watches that file alone.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

#: Steps that the interpreter takes in about the time of Numba's import; and of loading one more cached loop.
_IMPORT_STEPS, _LOAD_STEPS = 1_500_000, 30_000


class Loop(Generic[P, R]):
    """Decorate a module-level function of arrays and numbers, which is compiled once that pays.

    >>> @Loop
    ... def total(values):
    ...     result = 0.0
    ...     for value in values:
    ...         result += float(value)
    ...     return result
    >>> total.sized(3)(np.arange(3.0))
    3.0
    """

    _interpreted_steps: ClassVar[float] = 0
    _registered: ClassVar[set[FunctionType]] = set()
    _lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._compiled: Callable[P, R] | None = None
        self.__doc__ = function.__doc__

    def sized(self, steps: float) -> Callable[P, R]:
        """Return the function to call for a job that passes about this many times through the innermost loop."""
        if self._compiled is None:
            if Loop._interpreted_steps + steps <= (_LOAD_STEPS if "numba" in sys.modules else _IMPORT_STEPS):
                Loop._interpreted_steps += steps
                return self.interpreted
            return self.compiled
        return self._compiled

    def interpreted(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run as plain Python, as silent about overflow and 0/0 as the machine code is."""
        with np.errstate(all="ignore"):
            return self._function(*args, **kwargs)

    @property
    def compiled(self) -> Callable[P, R]:
        """The function as machine code that releases the GIL, cached on disk if there is anywhere to write."""
        if self._compiled is None:
            import numba

            with Loop._lock:
                _register_callees(cast(FunctionType, self._function))
                dispatcher: Any = numba.njit(self._function, nogil=True, error_model="numpy")
                with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
                    dispatcher.enable_caching()
                self._compiled = dispatcher
        return cast(Callable[P, R], self._compiled)


def _register_callees(function: FunctionType) -> None:
    from numba.extending import register_jitable

    for name in function.__code__.co_names:
        callee: Any = function.__globals__.get(name)
        own = isinstance(callee, FunctionType) and callee.__module__ == function.__module__
        if own and callee not in Loop._registered:
            Loop._registered.add(callee)
            register_jitable(error_model="numpy", forceinline=True)(callee)
            _register_callees(callee)
