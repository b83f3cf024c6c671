"""Irregular loops: the one module that talks to Numba.

Importing Numba takes half a second, and a first compile several times that. So a loop runs as plain Python until the
work asked of such loops in this process would have paid for that, and is compiled from then on.

A loop must give the same bits either way. Where float32 meets a Python number, NumPy stays in float32 and Numba
widens, so cast with `float()` first. A loop may call, by their bare names, plain functions of its own package,
which must neither make nor return an array.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast
from zlib import crc32

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

#: Steps that the interpreter takes in about the time of Numba's import; and of loading one more cached loop.
_IMPORT_STEPS, _LOAD_STEPS = 1_500_000, 30_000

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[FunctionType] = set()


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
    _allocates = True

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
            self._compiled = _compile(cast(FunctionType, self._function), self._allocates)
        return self._compiled


class LeanLoop(Loop[P, R]):
    """A loop that makes no array. Numba then counts no references, which for tuples of arrays is most of its work."""

    _allocates = False


def _callees(function: FunctionType) -> set[FunctionType]:
    package = function.__module__.partition(".")[0]
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    direct = {f for f in named if isinstance(f, FunctionType) and f.__module__.partition(".")[0] == package}
    return direct.union(*map(_callees, direct))


def _compile(function: FunctionType, allocates: bool) -> Any:
    import numba
    from numba.extending import register_jitable

    callees = _callees(function)
    for callee in callees - _registered:
        register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(callee)
        _registered.add(callee)
    # Numba's cache watches the loop's own file alone, so the name that it is cached under covers the other files.
    files = sorted({callee.__code__.co_filename for callee in callees})
    function.__qualname__ = f"{function.__name__}_{crc32(b''.join(Path(file).read_bytes() for file in files)):x}"
    options: dict[str, Any] = {**_OPTIONS, "nogil": True, "_nrt": allocates}
    dispatcher: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        dispatcher.enable_caching()
    return dispatcher
