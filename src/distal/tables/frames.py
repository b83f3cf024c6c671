"""Data frames of every kind, to pandas and back."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import DistalError

_ARROW_INDEX = "__index_level_0__"


def as_frame(data: Any, one_row: bool = False) -> pd.DataFrame:
    """Return a pandas copy of a pandas, polars or Arrow table, a mapping of columns, or a sequence of rows."""
    if isinstance(data, pd.DataFrame):
        return data.copy()
    if isinstance(data, pd.Series):
        by_name = one_row and data.index.inferred_type == "string"
        return pd.DataFrame([data.to_dict()], index=[data.name or 0]) if by_name else data.to_frame().copy()
    if isinstance(data, Mapping):
        data = [data] if one_row and not any(map(pd.api.types.is_list_like, data.values())) else dict(data)
    elif not isinstance(data, list | tuple | np.ndarray) and (foreign := _foreign(data)) is not None:
        frame = pd.DataFrame({column.name: _from_foreign(column) for column in foreign.iter_columns()}, copy=True)
        # Arrow holds a pandas index that has no name as a column, which must not be measured.
        return frame.set_index(_ARROW_INDEX).rename_axis(None) if _ARROW_INDEX in frame else frame
    elif hasattr(data, "read"):
        raise DistalError("an open file is not a table. Give its path, or read it into a data frame first.")
    try:
        return _with_exact_integers(pd.DataFrame(data, copy=True).infer_objects(), data)
    except (TypeError, ValueError) as error:
        raise DistalError(
            f"this {type(data).__name__} is not a table ({error}). Give a file path, an array, a pandas, polars or "
            "Arrow table, a sparse matrix or distal.Bits."
        ) from None


def _with_exact_integers(frame: pd.DataFrame, data: Any) -> pd.DataFrame:
    """Undo pandas' rounding of long integers to floats, in the columns where they stand beside None."""
    floats = np.flatnonzero([dtype == np.float64 for dtype in frame.dtypes])
    rounded = floats[(np.abs(frame.iloc[:, floats].to_numpy()) >= 2**53).any(axis=0)]
    given = pd.DataFrame(data, dtype=object) if len(rounded) else frame
    for position in rounded.tolist():
        if pd.api.types.infer_dtype(cells := given.iloc[:, position]) in ("integer", "integer-na"):
            frame.isetitem(position, _integers([None if pd.isna(cell) else cell for cell in cells]))
    return frame


def _integers(cells: list[int | None]) -> Any:
    """Return integers and nulls in the first type that holds them exactly."""
    for dtype in ("Int64", "UInt64"):
        with suppress(OverflowError, TypeError):
            return pd.array(cells, dtype)
    return pd.array(cells, object)


def from_arrow(table: Any) -> pd.DataFrame:
    """Return an Arrow table, such as a Parquet file's, with the index that pandas may have saved in it.

    DATE gives dates, DECIMAL keeps its digits until it is measured, and integers beside nulls stay integers.
    """
    from pyarrow import types

    frame: pd.DataFrame = table.to_pandas(date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if types.is_integer(column.type) and column.null_count:
            exact = pd.arrays.IntegerArray(column.fill_null(0).to_numpy().copy(), column.is_null().to_numpy().copy())
            if name in frame:
                frame[name] = exact
            elif name == frame.index.name:
                frame.index = pd.Index(exact, name=name)
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def with_columns(original: Any, columns: pd.DataFrame) -> Any:
    """Return a polars or Arrow table with some of its columns replaced by these numbers. NaN becomes null."""
    import narwhals as nw

    table = _foreign(original)
    backend = nw.get_native_namespace(table)
    fresh = [nw.new_series(str(name), new.to_numpy(), backend=backend).fill_nan(None) for name, new in columns.items()]
    result = table.with_columns(*fresh)
    if not hasattr(type(original), "columns"):
        return result[:, 0].to_native()
    return (result.lazy() if hasattr(original, "collect") else result).to_native()


def _foreign(data: Any) -> Any:
    """Return a narwhals frame, or None if narwhals does not know the data."""
    import narwhals as nw

    if (type(data).__module__, type(data).__name__) == ("pyarrow.lib", "RecordBatch"):
        data = sys.modules["pyarrow"].table(data)
    table = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(table, nw.Series):
        return table.to_frame()
    if isinstance(table, nw.LazyFrame):
        return table.collect()
    return table if isinstance(table, nw.DataFrame) else None


def _from_foreign(column: Any) -> Any:
    """Convert through NumPy and lists, since polars needs pyarrow for its own `to_pandas`."""
    import narwhals as nw

    dtype = column.dtype
    if dtype == nw.Enum or (column.implementation.is_pyarrow() and nw.is_ordered_categorical(column)):
        levels = dtype.categories if dtype == nw.Enum else column.cat.get_categories().to_list()
        return pd.Categorical(column.to_list(), levels, ordered=True)
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    if dtype.is_integer() and column.null_count():
        return _integers(column.to_list())
    if dtype == nw.Boolean:
        return pd.array(column.to_list(), "boolean") if column.null_count() else column.to_numpy()
    if dtype == nw.Datetime and dtype.time_zone:
        instants = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.DatetimeIndex(instants, tz="UTC").tz_convert(dtype.time_zone).array
    if dtype.is_integer() or dtype.is_float() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        return column.to_numpy()
    return pd.Series(column.to_list())
