"""Rows as series: of any length, with one value at each step or one for each of several channels."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, Picked, named, option
from distal.formulas.sequences import Sequences
from distal.tables.ragged import Ragged
from distal.tables.table import InputRows, Table, float_type, is_sparse, listed

#: The longest series. Without a window, two of them take several minutes.
MAX_STEPS = 1_000_000
#: What the one column of such rows is called.
_NAMES = ("series",)
#: The scalings that learn nothing from a column.
_SCALES = ("row_zscore", "log1p", "signed_log", "presence", "proportion", "none")


def is_series(values: Any) -> bool:
    """Tell whether these rows hold a series each."""
    return isinstance(values, Ragged) and 0 in values.sequences and values.sequences[0].items.dtype.kind == "f"


def series_table(data: Any) -> Table | None:
    """Copy data that is no plain table: a list or column of series, or an array of rows by steps by channels.

    Any other data gives None.
    """
    if isinstance(data, np.ndarray) and data.ndim == 3:
        n, steps, channels = data.shape
        series = Sequences.cut(np.array(_floats(data.reshape(n * steps, channels), "the array")), np.full(n, steps))
        return Table(series_rows(series), None, _NAMES, given=InputRows(n, is_array=True))
    is_list = isinstance(data, list | tuple)
    if not (is_list or (len(getattr(data, "shape", ())) == 1 and not is_sparse(data))) or not len(data):
        return None
    if not all(isinstance(row, Sized) and not isinstance(row, str | bytes | Mapping) for row in data):
        return None
    if is_list and len(set(map(len, data))) == 1 and not _has_channels(data[0]):
        return None
    index = data.index.copy() if hasattr(data, "iloc") else None
    data = data.to_list() if hasattr(data, "to_list") else data  # NumPy does not see into polars' nested lists.
    rows = [_floats(row, named("row", [at], index)) for at, row in enumerate(data)]
    rows = [row[:, None] if row.ndim == 1 else row for row in rows]
    channels = next((row.shape[-1] for row in rows if len(row)), 1)
    for at, row in enumerate(rows):
        if len(row) and row.shape[1:] != (channels,):
            raise DistalError(
                f"{named('row', [at], index)} has shape {row.shape}, and should be steps by {_channels(channels)}. "
                "Give every series the same channels, on its last axis."
            )
    items = np.concatenate([row.reshape(len(row), channels) for row in rows])
    given = InputRows(len(rows), index=index, is_array=index is None)
    return Table(series_rows(Sequences.cut(items, list(map(len, rows)))), index, _NAMES, given=given)


def _has_channels(row: Any) -> bool:
    return len(getattr(row, "shape", ())) > 1 or isinstance(next(iter(row), 0), list | tuple | np.ndarray)


def _floats(values: Any, what: str) -> NDArray[Any]:
    """Return numbers as floats, with NaN for those that are None or masked."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "biufO":
            return np.asarray(np.ma.filled(array.astype(float_type(array), copy=False), np.nan))
    except (TypeError, ValueError):
        pass
    raise DistalError(f"{what} is not a series of real numbers. Give one number a step, or one for each channel.")


def series_rows(series: Sequences) -> Ragged:
    """Return rows that are one series each, and whose type is that of the values."""
    return Ragged(series.lengths.astype(series.items.dtype)[:, None], {0: series})


def _channels(count: int) -> str:
    return f"{count:,} channel{'s' * (count != 1)}"


def check_series_options(name: str, scale: Any, weights: Any, absent: Any, missing: Any) -> None:
    """Refuse the options of `fit` that take a column to hold the same thing in every row."""
    steps = [scale] if isinstance(scale, str | Mapping) else scale or []
    if any(str(step).lower() not in _SCALES for step in steps):
        raise DistalError(
            f"{name} matches steps from different columns, so it cannot take {option('scale', scale)}. To compare "
            f"shapes whatever their level and size, use {option('scale', 'row_zscore')}. It also takes "
            f"{', '.join(_SCALES[1:])}."
        )
    if weights is not None:
        raise DistalError(f"{name} matches steps from different columns, so it has no use for weights. Leave them out.")
    if absent is not None:
        raise DistalError(f"{name} has no use for {option('absent')}: new series may be longer or shorter as they are.")
    if missing == "drop":
        raise gap_rule_refused(name, option("missing", "drop"))


def refuse_column_roles(id: Any, keep: Any, types: Any) -> None:
    """Refuse the options of `fit` that name a column, for series that came in no table."""
    if id is not None or listed(keep) or types:
        raise DistalError(
            f"these series have no columns for {option('id')}, {option('keep')} or {option('types')} to name. To "
            "label them, give a pandas Series of them, whose index has the labels."
        )


def gap_rule_refused(name: str, rule: str) -> DistalError:
    """Return the error for an option that says what to do about gaps."""
    return DistalError(f"{name} has no use for {rule}: trailing gaps end a series, and no others are allowed.")


def checked_series(table: Table, dtype: np.dtype[Any]) -> Ragged:
    """Return series or a matrix of floats as the series to measure, which end where their trailing gaps begin."""
    cells = table.cells
    if isinstance(cells, Ragged):
        given = cells.sequences[0]
    else:
        given = Sequences.cut(cells.reshape(-1, 1), np.full(len(cells), cells.shape[1]))
    with np.errstate(over="ignore"):
        items = np.ascontiguousarray(given.items, dtype)

    def refuse(steps: NDArray[np.bool_], complaint: str) -> None:
        if steps.any():
            row = int(np.searchsorted(given.starts, first := steps.argmax(), "right")) - 1
            noun, names = ("step", None) if isinstance(cells, Ragged) else ("column", table.names)
            place = named(noun, [int(first - given.starts[row])], names)
            raise DistalError(f"the value in {table.place(row)}, {place} {complaint}")

    lengths = given.lengths * bool(items.shape[1])
    if lengths.all() and not np.isfinite(items).all():
        refuse(np.isinf(items).any(axis=1), f"is infinite in {dtype}. Give it a finite value.")
        gaps = np.isnan(items)
        present = ~gaps.all(axis=1)
        followed = np.append(present[1:], False)
        followed[given.starts[1:] - 1] = False
        refuse(
            gaps.any(axis=1) & (present | followed),
            "is missing, inside its series. Only trailing gaps, which end a series, are allowed. Fill it, as by "
            "interpolation, or take that step out.",
        )
        items, lengths = items[present], np.add.reduceat(present, given.starts[:-1], dtype=np.int64)
    if not lengths.all():
        rows = named("row", np.flatnonzero(lengths == 0), table.labels)
        raise DistalError(f"the series is empty in {rows}. Give every series at least one value, or remove such rows.")
    if lengths.max(initial=0) > MAX_STEPS:
        raise DistalError(
            f"the series in {table.place(int(lengths.argmax()))} has {lengths.max():,} steps, and the limit is "
            f"{MAX_STEPS:,}. Average runs of its steps, or cut it into parts."
        )
    return series_rows(Sequences.cut(items, lengths))


def check_channels(fitted: Ragged, new: Ragged) -> None:
    """Refuse series that have other channels than those that they are to be measured against."""
    ours, theirs = (rows.sequences[0].items.shape[1] for rows in (fitted, new))
    if ours != theirs:
        raise DistalError(
            f"one table's series have {_channels(theirs)}, and the other's {_channels(ours)}. Give both the same "
            "channels, as rows by steps by channels; a single series goes in a list of one."
        )


def scaled_series(table: Table, dtype: np.dtype[Any], scale: Callable[[Table], Table]) -> Table:
    """Scale each channel of each series as a row of its own. Series of one length go together, so none is padded."""
    series = table.cells.sequences[0]
    lengths, channels, items = series.lengths, series.items.shape[1], np.empty(series.items.shape, dtype)
    order = np.argsort(lengths, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        places = series.starts[rows, None] + np.arange(lengths[rows[0]] if len(rows) else 0)
        for channel in range(channels if places.size else 0):
            items[places, channel] = scale(Table(series.items[places, channel], Picked(table.labels, rows))).cells
    return replace(table, cells=series_rows(replace(series, items=items)))


def at_steps(series: Sequences, steps: NDArray[np.intp]) -> NDArray[Any]:
    """Return the series at these steps, by rows, channels and steps. NaN stands past the end of one."""
    inside = steps < series.lengths[:, None]
    values = series.items[series.starts[:-1, None] + np.where(inside, steps, 0)]
    return np.where(inside[:, None], values.swapaxes(1, 2), np.nan)
