"""Shortcuts for a plain `pdist` or `cdist` whose set-up, or whose checks, would take as long as the distances.

They run the engine's own kernels. On anything unusual they return None, and the call takes the ordinary route.
"""

from functools import lru_cache
from math import nan
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.jit import address
from distal.engine.formula_tiles import blocking, prepare
from distal.engine.local import Rows
from distal.engine.matrices import STORES
from distal.engine.options import Options
from distal.engine.rows.admission import repays_a_trial
from distal.engine.rows.checks import FLOAT32, FLOAT64, UNSEEN, as_floats, is_held, scan
from distal.engine.rows.fitted import Fitted
from distal.engine.source import Floats
from distal.engine.sweep import thread_count
from distal.engine.tiles import Arguments, placed, shrinking_bands
from distal.formulas.measure import Domain, Measure
from distal.pairwise.epilogue import Counters, Pairs
from distal.pairwise.plan import Kind, dense_plan
from distal.tables.table import Table, float_type

_OPTIONS = Options()


class _Setup:
    """Everything about a call that follows from its measure and shapes."""

    def __init__(
        self, measure: Measure, dtype: np.dtype[Any], n_x: int, n_y: int, n_columns: int, pairs: Pairs
    ) -> None:
        self._fitted, self._plan = Fitted(measure, dtype, n_columns), dense_plan(measure, Kind(dtype.itemsize))
        self.blocking = blocking(self._plan, n_x, n_y, n_columns)
        self._shape = (n_x, n_y) if pairs is Pairs.ALL else (n_x * (n_x - 1) // 2,)
        self._size, self._pairs, self._places = (n_x, n_y), pairs, dict[int, list[Arguments]]()
        self.nanoseconds = n_x * n_y * self.blocking.cost
        store = {"stride": n_y, "shrink": pairs is Pairs.UPPER, "fill": nan}
        self._arguments = {**self._fitted.constants(), **self.blocking.arguments, **store}

    def _cut(self) -> list[Arguments]:
        threads = thread_count(_OPTIONS) if self.nanoseconds > tuning.KERNEL_THREAD_NS else 1
        if threads not in self._places:
            (n_x, n_y), pairs = self._size, self._pairs
            bands = shrinking_bands(max(n_x, n_y), 2 * self.nanoseconds / tuning.KERNEL_THREAD_NS, threads, pairs)
            blocks = [
                (band, range(band.start * (pairs is Pairs.UPPER), n_y)) if n_x >= n_y else (range(n_x), band)
                for band in bands
            ]
            self._places[threads] = [placed(*block, pairs) for block in blocks]
        return self._places[threads]

    def __call__(self, x: Floats, y: Floats) -> Floats | None:
        fitted, plan, arguments = self._fitted, self._plan, self._arguments.copy()
        first = prepare(x, plan, arguments, _OPTIONS)
        second = first if y is x else prepare(y, plan, arguments, _OPTIONS)
        facts = scan(x, _OPTIONS) if y is x else scan(x, _OPTIONS).joined(scan(y, _OPTIONS))
        signed = facts.low < 0 and fitted.measure.domain is not Domain.ANY
        if facts.gaps or signed or not facts.finite or fitted.range(facts, plan.size)[0] != "safe":
            return None
        out = np.empty(self._shape, fitted.dtype)
        arguments.update(first.arguments("x"), **second.arguments("y"), out=address(out))
        all_counters = self.blocking.call(STORES[plan.size], arguments, self._cut(), _OPTIONS)
        return None if any(all_counters[Counters.UNDEFINED :: len(Counters)]) else out


@lru_cache(256)
def _setup(
    measure: Measure, dtype: np.dtype[Any], x: tuple[int, ...], y: tuple[int, ...], pairs: Pairs
) -> _Setup | None:
    if not measure.has_formula or measure.learn or measure.sees != "values" or measure.counts_matches:
        return None
    if len(x) != 2 or x[1:] != y[1:] or 0 in x + y or measure.domain not in (Domain.ANY, Domain.NON_NEGATIVE):
        return None
    # The engine warns of a square table that looks like distances, and expands the sums of a large one.
    if x[0] == x[1] or y[0] == y[1] or repays_a_trial(measure, *y) or x[0] * y[0] * x[1] > tuning.SMALL_CALL_TERMS:
        return None
    call = _Setup(measure, dtype, x[0], y[0], x[1], pairs)
    return call if call.nanoseconds < tuning.SMALL_CALL_NS and call.blocking.takes(x[0]) else None


def _unscanned(measure: Measure, x: Floats, y: Floats) -> Floats | None:
    """Measure a row or two against very many in one pass over them. A gap or an infinity shows in the result."""
    if not (
        x.ndim == y.ndim == 2
        and x.shape[1] == y.shape[1]
        and 0 < min(len(x), len(y)) <= 2
        and x.size + y.size > tuning.UNSCANNED_VALUES
    ):
        return None
    gaps_show = measure.is_correlation or (measure.is_norm and measure.combine == "sum")
    if not gaps_show or measure.learn or measure.sees != "values":
        return None
    fitted, options = Fitted(measure, x.dtype, x.shape[1]), Options(undefined=nan)
    out = Rows(y, UNSEEN, fitted, options).matrix(Rows(x, UNSEEN, fitted, options))
    return out if np.isfinite(out.max()) else None


def small_call(measure: Measure, x: Any, y: Any = ...) -> Floats | None:
    """Return the distances within x, or from x to y; or None if this is a job for the engine."""
    pairs, y = (Pairs.UPPER, x) if y is ... else (Pairs.ALL, y)
    if type(x) is not np.ndarray or type(y) is not np.ndarray or x.dtype != y.dtype or x.dtype.kind not in "iuf":
        return None
    dtype = x.dtype if x.dtype in (FLOAT64, FLOAT32) else float_type(x)
    if call := _setup(measure, dtype, x.shape, y.shape, pairs):
        first = _as_held(x, dtype)
        return call(first, first if y is x else _as_held(y, dtype))
    return _unscanned(measure, x, y) if pairs is Pairs.ALL and is_held(x, dtype) and is_held(y, dtype) else None


def _as_held(values: Any, dtype: np.dtype[Any]) -> Floats:
    return values if is_held(values, dtype) else as_floats(Table(values), dtype, _OPTIONS)  # type: ignore[no-any-return]
