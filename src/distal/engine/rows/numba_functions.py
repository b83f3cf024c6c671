"""A user's function that Numba compiled, called from a loop that Numba compiles too, and so without the GIL.

Numba is no dependency. This module is imported only for a function that came from it.
"""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError

from distal import tuning
from distal.engine.rows.fitted import Fitted
from distal.engine.source import Floats
from distal.formulas.measure import OwnTile

_NUMBERS = numba.types.Boolean, numba.types.Integer, numba.types.Float


class CompiledFunction(NamedTuple):
    """The tile of a function, and whether it must be called from one thread at a time."""

    tile: OwnTile
    serial: bool


def compiled_function(fitted: Fitted, x: Any, y: Any, gaps: bool) -> CompiledFunction | None:
    """Compile the loop for rows like x and y.

    None for a function in object mode, one that does not take these arguments, or one that may return something other
    than a number. Calling it from Python then gives its answers, or the right error.
    """
    function: Any = fitted.measure.function
    keywords = {**fitted.measure.params, **({} if fitted.weights is None else {"w": fitted.weights})}
    if isinstance(function, partial):
        if function.args:
            return None
        function, keywords = function.func, function.keywords | keywords
    try:
        before, weights, after = _arguments(function, keywords, fitted.weights)
        if gaps:
            loop = _loop_over_shared(_jitted(function), bool(weights))
            weight = weights[0] if weights else np.empty(0)
            arguments: tuple[Any, ...] = (before, after, weight, fitted.min_overlap)
        else:
            loop, arguments = _loop(_jitted(function)), (before + weights + after,)
        loop(np.array(x, order="C"), np.array(y, order="C"), np.empty((0, 0), fitted.dtype), 0, 0, *arguments)
    except (NumbaError, TypeError, ValueError):
        return None
    if not all(isinstance(each.return_type, _NUMBERS) for each in _jitted(function).nopython_signatures):
        return None
    tile = OwnTile(partial(_fill, loop, arguments), _nanoseconds)
    return CompiledFunction(tile, _starts_threads(loop, loop.signatures[-1]))


def _arguments(function: Any, keywords: Mapping[str, Any], weights: Floats | None) -> tuple[tuple[Any, ...], ...]:
    """Return the arguments that follow the two rows, by position: those before any weights, those, and the rest."""
    bound = inspect.signature(function.__wrapped__).bind(None, None, **keywords)
    bound.apply_defaults()
    rest = (*bound.args[2:], *bound.kwargs.values())
    at = next((at for at, value in enumerate(rest) if value is weights and weights is not None), len(rest))
    return rest[:at], rest[at : at + 1], rest[at + 1 :]


@lru_cache(32)
def _jitted(function: Any) -> Any:
    """Return a `cfunc` compiled anew, since as it is it prints an exception and returns 0; any other as it is."""
    return function if numba.extending.is_jitted(function) else numba.njit(function.__wrapped__)


@lru_cache(32)
def _loop(function: Any) -> Any:
    """Return the loop that fills in the NaNs among the cells of `out` from `start` to `stop`."""

    def loop(x: Any, y: Any, out: Any, start: int, stop: int, rest: Any) -> None:
        while start < stop:
            i, first = divmod(start, len(y))
            last, end = first, min(len(y), first + stop - start)
            while last < end and np.isnan(out[i, last]):
                last += 1
            # Only in a loop without a branch does Numba stop counting references to the rows, which takes 17 ns.
            for j in range(first, last):
                out[i, j] = function(x[i], y[j], *rest)
            start += max(1, last - first)

    return numba.njit(loop, nogil=True)


@lru_cache(32)
def _loop_over_shared(function: Any, weighted: bool) -> Any:
    """Like `_loop`, on the columns that both rows have. A pair with too few of them stays NaN."""
    weights_of = numba.njit((lambda weights: (weights,)) if weighted else (lambda weights: ()))

    def loop(x: Any, y: Any, out: Any, start: int, stop: int, before: Any, after: Any, w: Any, least: int) -> None:
        u, v, shared_w = np.empty(x.shape[1], x.dtype), np.empty(x.shape[1], y.dtype), np.empty(x.shape[1])
        for cell in range(start, stop):
            i, j = divmod(cell, len(y))
            count = 0
            for column in range(x.shape[1] if np.isnan(out[i, j]) else 0):
                u[count], v[count] = x[i, column], y[j, column]
                if weighted:
                    shared_w[count] = w[column]
                count += not (np.isnan(x[i, column]) or np.isnan(y[j, column]))
            if count >= least:
                rest = before + weights_of(shared_w[:count]) + after
                out[i, j] = function(u[:count], v[:count], *rest)

    return numba.njit(loop, nogil=True)


@lru_cache(32)
def _starts_threads(loop: Any, signature: Any) -> bool:
    """Tell whether any code in the loop has `parallel=True`. Numba's own pool may abort if two threads enter it."""
    return "numba_parallel_for" in loop.inspect_llvm(signature)


def _nanoseconds(columns: float, /, **_: Any) -> float:
    """Guess high, so that a dear function gets all threads on a few rows too."""
    return 200 + 2 * columns


def _fill(
    loop: Callable[..., None], arguments: tuple[Any, ...], x: Any, y: Any, out: Any, /, **_: Any
) -> Iterator[None]:
    """Run the loop over ever more cells while a call stays short, since a function may take any time."""
    # These are copies, so the function cannot change the caller's rows.
    x, y, start, count = np.array(x, order="C"), np.array(y, order="C"), 0, 1
    while start < out.size:
        began, stop = time.perf_counter_ns(), min(out.size, start + count)
        loop(x, y, out, start, stop, *arguments)
        start, count = stop, max(1, int(count * min(16, tuning.CALL_NS / (1 + time.perf_counter_ns() - began))))
        yield
