"""Values that a user gives one to a row, such as cluster labels or a target, put in the order of the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import DistalError, named, option, unknown
from distal.tables.roles import find_columns
from distal.tables.table import Table

_BY_POSITION = "To take the values in the order of the rows, pass series.to_numpy()."


def per_row(table: Table, values: Any, what: str, noun: str = "value") -> "pd.Series[Any]":
    """Return one value for each row of the table, in its order, with the positions as index.

    Parameters
    ----------
    table : Table
    values : column name, array, Series or mapping
        An array is taken in order. So is a Series that has the input's index; any other, or a mapping, is matched by
        label. Values may be given for the rows that were dropped from the input too.
    what, noun : str
        What messages call the values, such as "the target", and each one of them.

    Examples
    --------
    >>> table = Table(np.zeros((3, 1)), pd.Index(["a", "b", "c"]))
    >>> per_row(table, pd.Series({"c": 30, "a": 10, "b": 20}), "the target").tolist()
    [10, 20, 30]
    """
    if np.isscalar(values):
        return _column(table, values, what)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series | Mapping):
        series = pd.Series(values)
        return series.iloc[_matched(table, series.index, what)].reset_index(drop=True)
    series = pd.Series(_flat(values, what))
    if len(series) == len(table):
        return series
    if len(series) == table.input.count:
        return series.iloc[table.input.taken].reset_index(drop=True)
    raise DistalError(
        f"there are {len(series):,} values in {what}, and {len(table):,} rows. Give one {noun} a row, or the name of "
        "a column."
    )


def _column(table: Table, name: Any, what: str) -> "pd.Series[Any]":
    columns = [] if table.named_columns is None else list(table.named_columns)
    levels = {str(level): at for at, level in enumerate(table.index().names) if level is not None}
    if (found := find_columns([name], [*columns, *levels]).get(str(name))) in columns:
        return pd.Series(table.named_columns[found].array, name=found)
    if found is not None:
        return pd.Series(table.index().get_level_values(levels[found]))
    if not columns and not levels:
        raise DistalError(f"the data has no named columns, so {name!r} cannot be {what}. Give one value a row.")
    raise unknown(f"column for {what}:", name, [*columns, *levels])


def _flat(values: Any, what: str) -> Any:
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return values
    if isinstance(values, list | tuple) and np.ndim(values[:1]) == 1:
        return values  # NumPy would turn a list of text and gaps into text alone.
    array = np.asanyarray(values)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise DistalError(f"the shape of {what} is {array.shape}. Give one value a row, or the name of a column.")
    return array.ravel()


def _matched(table: Table, index: "pd.Index[Any]", what: str) -> NDArray[np.intp]:
    """Return the position in a Series' index of each row of the table."""
    given, labels = table.input, table.index()
    own = pd.Index(given.taken) if given.index is None else given.index
    # A Series may be indexed by the input's index or by the labels. If it has the name of one, only that is tried.
    keys = [key for key in (own, labels) if any(key.names) and key.names == index.names] or [own, labels]
    if keys[0] is own and len(index) == given.count and index[given.taken].equals(own):
        return given.taken
    if any(index.equals(key) for key in keys):
        return np.arange(len(table))
    if given.is_array and labels.name is None and labels.equals(own):
        raise DistalError(
            f"the index of {what} is not 0, 1, 2, ..., and the rows of the data have no labels to match it to. "
            f"{_BY_POSITION}"
        )
    found = [_positions(index, key, what) for key in ([labels] if given.is_array else keys)]
    complete = [positions for positions in found if (positions >= 0).all()]
    if not complete:
        lacking = min((np.flatnonzero(positions < 0) for positions in reversed(found)), key=len)
        raise DistalError(
            f"the index of {what} lacks {named('row', lacking, labels)}. Index the Series by the rows' labels. "
            f"{_BY_POSITION}"
        )
    if not np.array_equal(complete[0], complete[-1]):
        raise DistalError(
            f"the index of {what} could stand for the input's index or for the labels in {labels.name!r}, which "
            f"differ. For the labels, pass series.rename_axis({labels.name!r}). {_BY_POSITION}"
        )
    return complete[0]


def _positions(index: "pd.Index[Any]", key: "pd.Index[Any]", what: str) -> NDArray[np.intp]:
    """Return where each of `key` stands in `index`, or -1."""
    if index.nlevels == key.nlevels > 1 and all(key.names) and set(index.names) == set(key.names):
        index = index.reorder_levels(key.names)  # type: ignore[attr-defined]
    index, key = index.to_flat_index(), key.to_flat_index()
    if {index.inferred_type, key.inferred_type} == {"integer", "string"}:  # A file's labels may be read as either.
        index, key = index.astype(str), key.astype(str)
    elif index.dtype != key.dtype:
        index, key = index.astype(object), key.astype(object)
    wanted = np.flatnonzero(index.isin(key))
    if (repeated := np.flatnonzero(index[wanted].duplicated())).size:
        raise DistalError(
            f"the index of {what} is not the input's, and it repeats {named('label', wanted[repeated[:1]], index)}, so "
            f"it cannot be matched to the rows. Give each label one value. {_BY_POSITION}"
        )
    return np.append(wanted, -1)[index[wanted].get_indexer(key)]


def row_weights(table: Table, values: Any) -> NDArray[np.float64]:
    """Return `sample_weight` as a number from 0 up for each row."""
    given = per_row(table, values, option("sample_weight"), "weight")
    weights = pd.to_numeric(given, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))).size:
        where = named("row", bad, table.labels)
        raise DistalError(f"{option('sample_weight')} is {given[bad[0]]} for {where}. Give numbers from 0 up.")
    if not weights.any():
        raise DistalError(f"{option('sample_weight')} is 0 for every row. Give some row a weight above 0.")
    return weights
