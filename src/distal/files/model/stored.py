"""Tables as JSON values and arrays, in a form that does not depend on the version of pandas."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from distal.formulas.sequences import Sequences
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged
from distal.tables.series import series_rows
from distal.tables.table import InputRows, Table, is_sparse


def store_table(table: Table) -> dict[str, Any]:
    """Return a table's labels and cells, and where its rows stood in the input. Of other rows it has only a count."""
    given, kept = table.input, table.annotations
    return {
        "labels": None if table.labels is None else _store_index(table.index()),
        **_store_cells(table.cells),
        "names": None if table.names is None else list(map(str, table.names)),
        "annotations": None if kept is None or not kept.shape[1] else _store_cells(kept),
        "spellings": None if table.spellings is None else _store_cells(table.spellings),
        "input": {
            "count": given.count,
            "positions": given.positions,
            "index": None if given.index is None else _store_index(given.index),
            "columns": given.columns,
            "is_array": given.is_array,
        },
    }


def restore_table(stored: dict[str, Any]) -> Table:
    """Undo `store_table`. Early files have only the labels and the cells."""
    if given := stored.get("input"):
        index = _restore_index(given["index"])
        given = InputRows(given["count"], given["positions"], index, list(given["columns"]), given["is_array"])
    frames = {name: _restore_cells(stored[name]) for name in ("annotations", "spellings") if stored.get(name)}
    labels = _restore_index(stored["labels"])
    return Table(_restore_cells(stored), labels, stored.get("names"), given=given, **frames)


def _store_index(index: "pd.Index[Any]") -> list[dict[str, Any]]:
    return [_store_column(name, index.get_level_values(level)) for level, name in enumerate(index.names)]


def _restore_index(stored: list[dict[str, Any]] | None) -> "pd.Index[Any] | None":
    if stored is None:
        return None
    levels = [pd.Index(_restore_column(level), name=level["name"], tupleize_cols=False) for level in stored]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _store_cells(cells: Any) -> dict[str, Any]:
    if isinstance(cells, pd.DataFrame):
        return {"kind": "frame", "columns": [_store_column(name, column) for name, column in cells.items()]}
    if isinstance(cells, AlignedSequences):
        return {"kind": "alignment", "letters": cells.packed, "alphabet": cells.alphabet}
    if isinstance(cells, Bits):
        return {"kind": "bits", "packed": cells.packed, "n_bits": cells.n_bits}
    if isinstance(cells, Ragged):
        return {"kind": "series", "steps": cells.sequences[0].items, "starts": cells.sequences[0].starts}
    if is_sparse(cells):
        return {
            "kind": "csr",
            "shape": cells.shape,
            "data": cells.data,
            "indices": cells.indices,
            "indptr": cells.indptr,
        }
    return {"kind": "array", "values": cells}


def _restore_cells(stored: dict[str, Any]) -> Any:
    if stored["kind"] == "frame":
        columns = {column["name"]: _restore_column(column) for column in stored["columns"]}
        if len(set(map(len, columns.values()))) > 1:  # pandas would fill some kinds up with gaps
            raise ValueError("the columns differ in length")
        return pd.DataFrame(columns)
    if stored["kind"] == "alignment":
        return AlignedSequences(stored["letters"], stored["alphabet"])
    if stored["kind"] == "bits":
        return Bits.from_packed(stored["packed"], stored["n_bits"])
    if stored["kind"] == "series":
        return series_rows(Sequences(stored["steps"], stored["starts"]))
    if stored["kind"] == "csr":
        from scipy.sparse import csr_array

        return csr_array((stored["data"], stored["indices"], stored["indptr"]), tuple(stored["shape"]))
    return stored["values"]


def _store_column(name: Any, cells: Any) -> dict[str, Any]:
    dtype, gaps = cells.dtype, np.asarray(cells.isna())
    if isinstance(dtype, pd.CategoricalDtype):
        used = cells.array.remove_unused_categories()  # The others may name rows that the user filtered out.
        levels = _store_column(None, used.categories)
        stored = {"kind": "category", "values": used.codes, "levels": levels, "ordered": dtype.ordered}
    elif isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0:
        positions = np.flatnonzero(dense := cells.to_numpy(dtype.subtype))
        stored = {"kind": "sparse", "values": dense[positions], "positions": positions, "length": len(dense)}
    elif dtype.kind == "M":
        moments = pd.DatetimeIndex(cells)
        zone = moments.tz and str(getattr(moments.tz, "key", getattr(moments.tz, "zone", None)) or "UTC")
        stored = {"kind": "date", "values": (moments.tz_convert(None) if zone else moments).to_numpy(), "zone": zone}
    elif isinstance(dtype, np.dtype) and dtype.kind in "biufcm":
        stored = {"kind": "plain", "values": cells.to_numpy()}
    elif dtype.kind in "biufm" and hasattr(dtype, "numpy_dtype"):
        values = np.zeros(len(cells), dtype.numpy_dtype)
        values[~gaps] = cells.dropna().to_numpy(dtype.numpy_dtype)
        stored = {"kind": "nullable", "values": values, "gaps": gaps}
    else:
        scalars = (
            cell if isinstance(cell, str | int | float | np.bool_ | np.number) else str(cell) for cell in cells.tolist()
        )
        stored = {"kind": "list", "values": [None if gap else cell for cell, gap in zip(scalars, gaps, strict=True)]}
        stored["exact"] = _store_exactly(cells)
    return {"name": name, **stored}


def _store_exactly(cells: Any) -> dict[str, Any] | None:
    """Return periods, intervals and days in a form that restores them. As text, an index of them would not align."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return {"kind": "period", "values": cells.array.asi8, "dtype": cells.dtype.name}
    if isinstance(cells.dtype, pd.IntervalDtype):
        ends = [_store_column(None, end) for end in (cells.array.left, cells.array.right)]
        return {"kind": "interval", "values": ends, "closed": cells.array.closed}
    if cells.dtype == object and {type(cell) for cell in cells.tolist()} == {date}:
        return {"kind": "day", "values": np.array(cells, "datetime64[D]")}
    return None


def _restore_column(stored: dict[str, Any]) -> Any:
    stored = stored.get("exact") or stored
    kind, values = stored["kind"], stored["values"]
    if kind == "period":
        return pd.arrays.PeriodArray(values, dtype=stored["dtype"])
    if kind == "interval":
        left, right = map(_restore_column, values)
        return pd.arrays.IntervalArray.from_arrays(left, right, stored["closed"])
    if kind == "day":
        return values.astype(object)
    if kind == "category":
        return pd.Categorical.from_codes(values, _restore_column(stored["levels"]), stored["ordered"])
    if kind == "sparse":
        dense = np.zeros(stored["length"], values.dtype)
        dense[stored["positions"]] = values
        return pd.arrays.SparseArray(dense, fill_value=values.dtype.type(0).item())
    if kind == "date" and stored["zone"]:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(stored["zone"]).array
    if kind == "nullable":
        return pd.Series(pd.array(values)).mask(stored["gaps"])
    if kind == "list":
        return pd.Series(values, dtype=None if all(isinstance(cell, str | None) for cell in values) else object)
    return values
