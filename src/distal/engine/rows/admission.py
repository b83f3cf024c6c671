"""Fitting a measure to values, and bringing values into the form that the engine holds."""

from dataclasses import replace
from math import nan
from typing import Any

import numpy as np

from distal import tuning
from distal.engine.options import Options
from distal.engine.rows.checks import BIT_FACTS, Facts, as_floats, checked_facts
from distal.engine.rows.codes import admitted_sequences, refuse_rounded_codes
from distal.engine.rows.fitted import Fitted
from distal.engine.source import Positions
from distal.errors import DistalError, Picked, option
from distal.formulas.measure import Measure
from distal.pairwise.plan import forms
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bit_planes import BitPlanes
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged, numbers_of
from distal.tables.series import check_channels, checked_series, gap_rule_refused
from distal.tables.summaries import Held, fitted_columns
from distal.tables.table import Table, canonical, float_type, is_sparse, some_columns
from distal.tables.weights import checked_weights


def repays_a_trial(measure: Measure, n_rows: int, n_columns: int) -> bool:
    """Tell whether a cheaper form of the sums would save more than it takes to choose and prepare."""
    least = tuning.OWN_EXPANSION_TERMS if measure.expanded else tuning.EXPANSION_TERMS
    return n_columns >= tuning.EXPANSION_COLUMNS and n_rows >= tuning.EXPANSION_ROWS and n_rows**2 * n_columns >= least


def unlearned(values: Any, measure: Measure, options: Options, weights: Any, columns: Any) -> Fitted:
    """Return a fit that has its measured columns, weights and float type, but has learned nothing from the rows."""
    n_columns, used = 1 if measure.takes_series else values.shape[1], None
    if weights is not None and measure.tile:
        raise DistalError(f"{measure.name} is not a sum over columns, so it has no use for weights. Leave them out.")
    if weights is not None:
        weights = checked_weights(weights, n_columns, columns)
    if weights is not None and not measure.takes_weights and not np.isin(weights, (0, 1)).all():
        raise DistalError(
            f"{measure.name} is not a sum of one term for each column, so weights have no meaning for it. Leave them "
            "out, or give only 1 and 0, which removes a column."
        )
    if weights is not None and measure.has_formula:
        if not weights.all():
            used = weights > 0
            weights, columns, n_columns = weights[used], Picked(columns, np.flatnonzero(used)), int(used.sum())
        if (weights == 1).all() or (measure.combine == "max" and not measure.normalises):
            weights = None
    # Complete rows are never refused by default, so that two columns have a cosine as they do in SciPy.
    least = options.min_overlap or (min(3, n_columns) if measure.is_correlation else 1)
    return Fitted(measure, options.dtype or float_type(values), n_columns, used, columns, weights, int(least))


def narrowed(old: Fitted, keep: Positions) -> Fitted:
    """Return a fit on some of the measured columns, which must `learn` again."""
    places = keep if old.used is None else np.flatnonzero(old.used)[keep]
    used = np.isin(np.arange(old.n_columns if old.used is None else len(old.used)), places)
    weights, least = None if old.weights is None else old.weights[keep], min(old.min_overlap, len(keep))
    return Fitted(old.measure, old.dtype, len(keep), used, Picked(old.columns, keep), weights, least, old.unit_weight)


def admitted(values: Any, fitted: Fitted, options: Options, labels: Any) -> tuple[Any, Facts]:
    """Return the measured columns as contiguous floats, `Bits`, `Ragged` or sorted sparse rows, and their facts."""
    measure, kind = fitted.measure, values.dtype.kind if isinstance(values, np.ndarray) else ""
    if measure.takes_series:
        values = _as_series(values, fitted, options, labels)
    if is_sparse(values):
        values = canonical(values)
        values.eliminate_zeros()
    if fitted.used is not None:
        values = some_columns(values, np.flatnonzero(fitted.used))
    if isinstance(values, AlignedSequences | BitPlanes) or isinstance(fitted.origin, BitPlanes):
        return admitted_sequences(values, fitted, options, labels)
    if isinstance(values, Ragged):
        values = replace(values, numbers=as_floats(Table(values.numbers), float_type(values), options))
        return values, checked_facts(values, measure, options, labels, fitted.columns)
    if measure.takes_text or (measure.text_term and "text" in np.ravel(measure.params.get("types", [])).tolist()):
        raise DistalError(
            f"{measure.name} is to compare text, and these rows are not a table with a column of text. Give distal.fit "
            f"strings or a data frame, and name any columns of text as in {option('types', {'name': 'text'})}."
        )
    if measure.function and kind not in "iuf":
        return values, BIT_FACTS  # as in SciPy, a function gets bools, text and objects as they are
    if kind == "b" and not measure.learn:
        values = Bits.from_dense(values)
    elif isinstance(values, Bits) and measure.learn:
        values = values.unpacked()
    if not isinstance(values, Bits):
        # Values that will be ranked or recoded keep their precision until then.
        dtype = float_type(values) if measure.sees != "values" or measure.learn else fitted.dtype
        if measure.compares_codes and dtype == np.float32 and float_type(values) != dtype:
            refuse_rounded_codes(Table(values, labels, fitted.columns), measure)
        values = as_floats(Table(values, labels, fitted.columns), dtype, options)
    return values, checked_facts(values, measure, options, labels, fitted.columns)


def _as_series(values: Any, fitted: Fitted, options: Options, labels: Any) -> Ragged:
    name = fitted.measure.name
    if is_sparse(values) or isinstance(values, Bits):
        raise DistalError(f"{name} takes series, and neither sparse rows nor bits. Give an array or a list of series.")
    if options.min_overlap:
        raise gap_rule_refused(name, option("min_overlap"))
    # New series may have more columns than the fitted ones, which then have no names.
    names = fitted.columns if fitted.columns is not None and len(fitted.columns) >= values.shape[1] else None
    if not isinstance(values, Ragged):
        values = as_floats(Table(values, labels, names), fitted.dtype, options)
    series = checked_series(Table(values, labels, names), fitted.dtype)
    if fitted.origin is not None:
        check_channels(fitted.origin, series)
    return series


def learn(fitted: Fitted, values: Any) -> None:
    """Let the measure learn from admitted values, or sample them for the trial of a cheaper form of its sums."""
    measure, n_rows = fitted.measure, values.shape[0]
    fitted.origin = values[np.arange(min(1, n_rows))]
    plain = fitted.weights is None and measure.has_formula and measure.sees != "signs"
    if measure.learn:
        used = np.ones(fitted.n_columns, bool) if fitted.used is None else fitted.used
        rows = numbers_of(values) if n_rows else np.full((1, fitted.n_columns), nan)
        rows = rows if is_sparse(rows) else np.asarray(rows, float)
        names = range(fitted.n_columns) if fitted.columns is None else fitted.columns
        columns = fitted_columns(Held(Table(rows)), rows, used, fitted.weights, names)
        fitted.learned = measure.learn(measure.params, columns)
        fitted.measure = replace(measure, params=fitted.learned.params)
        plain = plain and fitted.rounds_rows and measure.sees == "values" and not fitted.learned.recode_differences
    if plain and repays_a_trial(measure, n_rows, fitted.n_columns) and len(forms(measure.unlearned)) > 1:
        # Multiples of the golden ratio spread evenly, and cannot coincide with a period in the rows.
        places = np.arange(min(tuning.EXPANSION_TRIAL_ROWS, n_rows // 12)) * 0.6180339887498949 % 1
        fitted.sample = values[(places * n_rows).astype(np.intp)]
