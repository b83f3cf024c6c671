"""Fitting a measure to values, and bringing values into the form that the engine holds."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from distal import tuning
from distal.engine.options import Options
from distal.engine.rows.checks import BIT_FACTS, Facts, as_floats, checked_facts
from distal.engine.rows.fitted import Fitted
from distal.engine.source import Floats, Positions
from distal.engine.sweep import spans
from distal.errors import DistalError, Picked, option
from distal.formulas.measure import Columns, Measure
from distal.pairwise.plan import forms
from distal.tables.bits import Bits
from distal.tables.summaries import Moments
from distal.tables.table import Table, canonical, float_type, is_sparse, some_columns
from distal.tables.weights import checked_weights


def repays_a_trial(measure: Measure, n_rows: int, n_columns: int) -> bool:
    """Tell whether a cheaper form of the sums would save more than it takes to choose and prepare."""
    least = tuning.OWN_EXPANSION_TERMS if measure.expanded else tuning.EXPANSION_TERMS
    return n_columns >= tuning.EXPANSION_COLUMNS and n_rows >= tuning.EXPANSION_ROWS and n_rows**2 * n_columns >= least


def unlearned(values: Any, measure: Measure, options: Options, weights: Any, columns: Any) -> Fitted:
    """Settle the columns that count, their weights and the type."""
    n_columns, used = values.shape[1], None
    if weights is not None:
        weights = checked_weights(weights, n_columns, columns)
    if weights is not None and measure.tile:
        raise DistalError(f"{measure.name} is no sum over columns, so it has no use for weights. Leave them out.")
    if weights is not None and measure.has_formula:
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


def _summarised(measure: Measure, rows: Any, used: Any) -> tuple[Mapping[str, Any], Floats]:
    """Return a measure's options with its variances, and each column's extremes: all it learns from sparse rows."""
    extremes = np.vstack([rows.nanmin(axis=0).toarray(), rows.nanmax(axis=0).toarray()]).astype(float)
    name = next((name for name in ("V", "VI") if name in measure.options and measure.params.get(name) is None), None)
    if name is None:
        return measure.params, extremes
    n_rows, mean = rows.shape[0], rows.astype(float).mean(axis=0)
    learned = np.ones(len(used)) if name == "V" else np.eye(len(used)) if len(used) <= 10_000 else None
    if learned is None or np.isnan(mean).any() or np.abs(extremes).max() > 1e140:
        raise DistalError(
            f"{measure.name} cannot learn {option(name)} from sparse rows so wide, large or gapped. "
            "Give it, or make the rows dense."
        )
    size = max(1, (1 << 21) // rows.shape[1])
    centred = (rows[span.start : span.stop].toarray() - mean for span in spans(n_rows, size))
    if name == "V":
        variances = sum((block * block).sum(axis=0) for block in centred) / max(n_rows - 1, 1)
        learned[used] = np.where(extremes[0] < extremes[1], variances, np.inf)
    else:
        learned[np.ix_(used, used)] = np.linalg.pinv(
            sum(block.T @ block for block in centred) / max(n_rows - 1, 1), hermitian=True
        )
    return {name: learned}, extremes


def learn(fitted: Fitted, values: Any) -> None:
    """Let the measure learn from admitted values, and set a sample of them aside."""
    measure, n_rows = fitted.measure, values.shape[0]
    fitted.origin = values[np.arange(min(1, n_rows))]
    plain = fitted.weights is None and measure.has_formula and measure.sees != "signs"
    if measure.learn:
        used, params = np.ones(fitted.n_columns, bool) if fitted.used is None else fitted.used, measure.params
        if is_sparse(values):
            params, values = _summarised(measure, values, used)
        rows = np.asarray(values, float) if n_rows else np.full((1, fitted.n_columns), nan)
        names = range(fitted.n_columns) if fitted.columns is None else fitted.columns
        fitted.learned = measure.learn(params, Columns(rows, used, fitted.weights, names, partial(_spread, rows)))
        fitted.measure = replace(measure, params=fitted.learned.params)
    elif plain and repays_a_trial(measure, n_rows, fitted.n_columns) and len(forms(measure)) > 1:
        # Steps of the golden ratio fall evenly, and in step with no period that the rows may have.
        places = np.arange(min(tuning.EXPANSION_TRIAL_ROWS, n_rows // 12)) * 0.6180339887498949 % 1
        fitted.sample = values[(places * n_rows).astype(np.intp)]
