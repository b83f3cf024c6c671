"""Tables as JSON values and arrays, in a form that does not depend on the version of pandas."""

from typing import Any

import numpy as np
import pandas as pd

from distal.tables.bits import Bits
from distal.tables.table import Table, is_sparse


def store_table(table: Table) -> dict[str, Any]:
    """Return a table's labels and cells."""
    labels = None
    if table.labels is not None:
        index = table.index()
        labels = [_store_column(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    return {"labels": labels, **_store_cells(table.cells)}


def restore_table(stored: dict[str, Any]) -> Table:
    """Undo `store_table`."""
    labels: Any = stored["labels"]
    if labels is not None:
        levels = [pd.Index(_restore_column(level), name=level["name"], tupleize_cols=False) for level in labels]
        labels = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    table = Table(_restore_cells(stored), labels)
    if labels is not None and len(labels) != len(table):
        raise ValueError("the labels do not fit the rows")
    return table


def _store_cells(cells: Any) -> dict[str, Any]:
    if isinstance(cells, pd.DataFrame):
        return {"kind": "frame", "columns": [_store_column(name, column) for name, column in cells.items()]}
    if isinstance(cells, Bits):
        return {"kind": "bits", "packed": cells.packed, "n_bits": cells.n_bits}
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
        return pd.DataFrame({column["name"]: _restore_column(column) for column in stored["columns"]})
    if stored["kind"] == "bits":
        return Bits.from_packed(stored["packed"], stored["n_bits"])
    if stored["kind"] == "csr":
        from scipy.sparse import csr_array

        matrix = csr_array((stored["data"], stored["indices"], stored["indptr"]), tuple(stored["shape"]))
        matrix.check_format()  # kernels trust the indices
        return matrix
    return stored["values"]


def _store_column(name: Any, cells: Any) -> dict[str, Any]:
    dtype, gaps = cells.dtype, np.asarray(cells.isna())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = _store_column(None, dtype.categories)
        stored = {"kind": "category", "values": cells.array.codes, "levels": levels, "ordered": dtype.ordered}
    elif isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0:
        positions = np.flatnonzero(dense := cells.to_numpy(dtype.subtype))
        stored = {"kind": "sparse", "values": dense[positions], "positions": positions, "length": len(dense)}
    elif dtype.kind == "M":
        moments = pd.DatetimeIndex(cells)
        zone = (
            None if moments.tz is None else str(getattr(moments.tz, "key", getattr(moments.tz, "zone", None)) or "UTC")
        )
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
    return {"name": name, **stored}


def _restore_column(stored: dict[str, Any]) -> Any:
    kind, values = stored["kind"], stored["values"]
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
