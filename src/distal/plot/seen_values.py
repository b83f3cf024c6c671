"""A table's values as its measure sees them: under Pearson, for one, each row is centred and scaled. No matplotlib."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from distal.analysis.row_values import some_rows
from distal.engine.rows.ranking import ranks
from distal.engine.source import Floats, Positions
from distal.errors import DistalError
from distal.formulas.correlation import unit
from distal.formulas.expression import X, evaluate
from distal.formulas.measure import Domain, Measure
from distal.formulas.sequences import Sequences
from distal.measured import MeasuredTable
from distal.plot.summary import scaling
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.series import at_steps, is_series

#: Whole rows are transformed this many cells at a time, which bounds the memory that a wide, sparse table takes.
_CELLS_PER_BLOCK = 250_000


class SeenValues(NamedTuple):
    """Some rows by some columns, with NaN for gaps."""

    values: Floats
    names: list[Any]
    #: Where each column stands among the space's; None for the steps of series.
    columns: Positions | None
    #: What the values are, as the title of their colour bar.
    quantity: str
    #: Which columns these are, in words; empty if they are all that can be drawn.
    selection: str = ""


def seen_values(space: MeasuredTable, rows: Positions, most_columns: int, apart: Collection[Any] = ()) -> SeenValues:
    """Return these rows in the columns that count, less those shown `apart`: all, or else those that vary most."""
    if space.values is None:
        raise DistalError("a precomputed matrix has no data to draw. Plot 'heatmap', which shows the distances.")
    if is_series(space.values):
        return _steps(space.values.sequences[0][rows], most_columns, scaling(space) or "value")
    if isinstance(space.values, AlignedSequences):
        varying = (planes := space.values[rows].planes()).varying()
        sites = varying[:: max(1, -(-len(varying) // most_columns))]
        letters, names = planes.columns_at(sites).unpacked().astype(np.float64), [space.columns[at] for at in sites]
        return SeenValues(letters, names, sites, "letter", f"{len(sites):,} of the sites that vary")
    used = np.arange(len(space.columns)) if space.weights is None else np.flatnonzero(space.weights > 0)
    given, names = some_rows(space.values, rows)[:, used], [space.columns[at] for at in used]
    chosen, selection = np.flatnonzero([name not in apart and space.types[name] != "text" for name in names]), ""
    if not len(chosen):
        raise DistalError("text has no values to draw. Plot 'heatmap', which shows the distances.")
    if len(chosen) > most_columns:
        selection = f"the {most_columns:,} most varied of {len(chosen):,} columns"
        chosen = np.sort(chosen[np.argsort(-_variation(given)[chosen], kind="stable")[:most_columns]])
    values, quantity = _transformed(space, given, used, chosen)
    return SeenValues(values, [names[at] for at in chosen], used[chosen], quantity, selection)


def _transformed(space: MeasuredTable, given: Any, used: Positions, chosen: Positions) -> tuple[Floats, str]:
    """Return the chosen columns after what the measure does to each row or column, and a name for the result."""
    measure = space.measure
    if measure.has_formula and (measure.transform or measure.sees != "values" or _takes_shares(measure)):
        step, weights = max(1, _CELLS_PER_BLOCK // len(used)), None if space.weights is None else space.weights[used]
        blocks = (_dense(given[start : start + step]) for start in range(0, given.shape[0], step))
        return np.concatenate([_by_row(space, block, weights)[:, chosen] for block in blocks]), _row_quantity(space)
    values = _dense(given[:, chosen])
    if measure.divides_by_range:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        return (values - low) / np.where(high > low, high - low, 1), "place in range"
    if measure.standardizes or measure.mixes_columns:
        known = np.ma.masked_invalid(values)
        spread = known.std(axis=0, ddof=1).filled(0)
        return (values - known.mean(axis=0).filled(0)) / np.where(spread > 0, spread, 1), "column z-score"
    return values, scaling(space) or "value"


def _by_row(space: MeasuredTable, rows: Floats, weights: Floats | None) -> Floats:
    """Transform whole rows, each on the columns that it has. A row that the measure cannot take becomes NaN."""
    measure, present = space.measure, ~np.isnan(rows)
    counted = present * (1.0 if weights is None else weights / weights.mean())

    def reduce(op: str, values: Any) -> Any:
        if op == "largest":
            return np.where(present, values, -np.inf).max(axis=1, keepdims=True)
        return (np.where(present, values, 0) * counted).sum(axis=1, keepdims=True)

    with np.errstate(all="ignore"):
        if measure.sees == "branch presence":
            return (rows > 0).astype(np.float64)
        if _takes_shares(measure):
            return np.asarray(rows / reduce("total", rows))
        if measure.sees in ("ranks", "signs"):
            rows = ranks(rows, weights, space.source.options)
            rows -= reduce("total", rows) / reduce("total", 1.0)
        elif measure.is_correlation and measure.learn:
            rows = space.source.fetch(np.arange(1)).fitted.learned.recode(rows)  # type: ignore[attr-defined]
        if not measure.is_correlation:
            return np.asarray(evaluate(measure.traced.transform, {X: rows}, reduce))
        # Rows of length 1 would have smaller values the more columns there are. These have the size of z-scores.
        rows = evaluate(measure.traced.transform, {X: rows}, reduce)
        freedom = present.sum(axis=1, keepdims=True) - (measure.transform is not unit)
        return np.asarray(rows * np.sqrt(freedom / reduce("total", rows * rows)))


def _takes_shares(measure: Measure) -> bool:
    """Tell whether a measure starts by dividing each row by its total, as it recodes the row."""
    return measure.learn is not None and measure.domain is Domain.NON_NEGATIVE


def _row_quantity(space: MeasuredTable) -> str:
    measure = space.measure
    if measure.sees == "branch presence":
        return "presence"
    if not measure.is_correlation:
        return "share of row" if _takes_shares(measure) else f"{measure.name} transform"
    if measure.sees != "values":
        return "row z-score of rank"
    return "row biweight score" if measure.learn else "value / row RMS" if measure.transform is unit else "row z-score"


def _dense(values: Any) -> Floats:
    return np.ascontiguousarray(values if isinstance(values, np.ndarray) else values.toarray(), np.float64)


def _steps(series: Sequences, most: int, quantity: str) -> SeenValues:
    """Return evenly spaced steps of some series, one channel after the other."""
    longest, channels = int(series.lengths.max()), series.items.shape[1]
    steps = np.arange(0, longest, -(-longest // max(1, most // channels)))
    names = [f"{step}" if channels == 1 else f"{step}, channel {at}" for at in range(channels) for step in steps]
    values = at_steps(series, steps).reshape(len(series), -1).astype(np.float64)
    return SeenValues(values, names, None, quantity, f"up to {longest:,} step{'s' * (longest > 1)}")


def _variation(values: Any) -> Floats:
    """Return each column's mean step between rows that are far apart in the order, for dense and sparse rows alike."""
    half = values.shape[0] // 2
    steps = abs(values[:half].astype(np.float32) - values[half : 2 * half].astype(np.float32))
    return np.asarray(np.nansum(steps, axis=0) if isinstance(steps, np.ndarray) else steps.sum(axis=0)).ravel()
