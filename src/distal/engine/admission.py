"""Fitting a measure to values, and bringing values into the form that the engine holds."""

from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from distal.engine.checks import BIT_FACTS, Facts, as_floats, checked_facts
from distal.engine.fitted import Fitted
from distal.engine.options import Options
from distal.engine.source import Positions
from distal.errors import Picked
from distal.formulas.measure import Columns, Measure
from distal.kernels.cpu import host
from distal.kernels.plan import forms
from distal.tables.bits import Bits
from distal.tables.summaries import Moments
from distal.tables.table import Table, canonical, float_type, is_sparse, some_columns
from distal.tables.weights import checked_weights

#: The most rows on which the forms of the sums are tried. A form that fails is slow, so a short table gives fewer.
_SAMPLE = 64
#: The terms that repay that. A measure's own form saves much; the usual ones save an instruction a term, which is
#: worth little where the adders are apart.
_REPAYING = {"own": 1e7, "usual": 6e7, "apart": 4e8}


def repays_a_trial(measure: Measure, n_rows: int, n_columns: int) -> bool:
    """Tell whether a cheaper form of the sums would save more than it takes to choose and prepare."""
    least = _REPAYING["own" if measure.expanded else "apart" if host().adders_apart else "usual"]
    return n_columns >= 12 and n_rows >= 256 and n_rows * n_rows * n_columns >= least


def unlearned(values: Any, measure: Measure, options: Options, weights: Any, columns: Any) -> Fitted:
    """Settle the columns that count, their weights and the type."""
    n_columns, used = values.shape[1], None
    if weights is not None:
        weights = checked_weights(weights, n_columns, columns)
    if weights is not None and not measure.function:
        if not weights.all():
            used = weights > 0
            weights, columns, n_columns = weights[used], Picked(columns, np.flatnonzero(used)), int(used.sum())
        if (weights == 1).all() or (measure.combine == "max" and not measure.normalises):
            weights = None
    # Complete rows are never refused by default, so that two columns have a cosine as they do in SciPy.
    least = options.min_overlap or (min(3, n_columns) if measure.family == "correlation" else 1)
    return Fitted(measure, options.dtype or float_type(values), n_columns, used, columns, weights, int(least))


def narrowed(old: Fitted, keep: Positions) -> Fitted:
    """Return the same on some of the measured columns, yet to learn."""
    places = keep if old.used is None else np.flatnonzero(old.used)[keep]
    used = np.isin(np.arange(old.n_columns if old.used is None else len(old.used)), places)
    weights, least = None if old.weights is None else old.weights[keep], min(old.min_overlap, len(keep))
    return Fitted(old.measure, old.dtype, len(keep), used, Picked(old.columns, keep), weights, least, old.unit_weight)


def admitted(values: Any, fitted: Fitted, options: Options, labels: Any) -> tuple[Any, Facts]:
    """Return the measured columns as contiguous floats, `Bits` or sorted sparse rows, and their facts."""
    measure, kind = fitted.measure, values.dtype.kind if isinstance(values, np.ndarray) else ""
    if is_sparse(values):
        values = canonical(values)
        values.eliminate_zeros()
    if fitted.used is not None:
        values = some_columns(values, np.flatnonzero(fitted.used))
    if measure.function and kind not in "iuf":
        return values, BIT_FACTS  # as in SciPy, a function gets bools, text and objects as they are
    if kind == "b" and not measure.learn:
        values = Bits.from_dense(values)
    elif isinstance(values, Bits) and measure.learn:
        values = values.unpacked()
    if not isinstance(values, Bits):
        # What is ranked or recoded first must not be rounded before.
        dtype = float_type(values) if measure.sees != "values" or measure.learn else fitted.dtype
        values = as_floats(Table(values, labels, fitted.columns), dtype, options)
    return values, checked_facts(values, measure, options, labels, fitted.columns)


def _spread(rows: Any) -> Any:
    moments = Moments.of(Table(rows))
    with np.errstate(over="ignore"):
        return moments.deviation(1) / moments.factor


def learn(fitted: Fitted, values: Any) -> None:
    """Let the measure learn from admitted values, and set a sample of them aside."""
    measure, n_rows = fitted.measure, values.shape[0]
    fitted.origin = values[np.arange(min(1, n_rows))]
    plain = fitted.weights is None and not measure.function and measure.sees != "signs"
    if measure.learn:
        used, params = np.ones(fitted.n_columns, bool) if fitted.used is None else fitted.used, measure.params
        if is_sparse(values):
            from distal.engine.sparse import summarised

            params, values = summarised(measure, values, used)
        rows = np.asarray(values, float) if n_rows else np.full((1, fitted.n_columns), nan)
        names = range(fitted.n_columns) if fitted.columns is None else fitted.columns
        fitted.learned = measure.learn(params, Columns(rows, used, fitted.weights, names, partial(_spread, rows)))
        fitted.measure = replace(measure, params=fitted.learned.params)
    elif plain and repays_a_trial(measure, n_rows, fitted.n_columns) and len(forms(measure)) > 1:
        # Steps of the golden ratio fall evenly, and in step with no period that the rows may have.
        places = np.arange(min(_SAMPLE, n_rows // 12)) * 0.6180339887498949 % 1
        fitted.sample = values[(places * n_rows).astype(np.intp)]
