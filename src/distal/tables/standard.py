"""Scaled data, handed back in the kind of object that it came in."""

from typing import Any

import numpy as np

from distal.errors import DistalError
from distal.tables.recipe import Recipe, learn
from distal.tables.scale_option import Scale
from distal.tables.schema import Schema
from distal.tables.summaries import Held
from distal.tables.table import Table, float_type, is_sparse


def scaled_matrix(original: Any, table: Table, steps: Scale, notes: list[str], **options: Any) -> Any:
    """Scale an array, a masked array or a sparse matrix."""
    recipe = Recipe(None, table.cells.shape[1], float_type(table.cells))
    values = learn(recipe, Held(table), steps, notes, **options)[1].table.cells
    if is_sparse(original):
        return type(original)(values)
    if isinstance(original, np.ma.MaskedArray):
        return np.ma.masked_array(values, np.ma.getmaskarray(original).reshape(values.shape).copy())
    return values


def scaled_frame(
    original: Any, table: Table, steps: Scale, notes: list[str], id: Any, keep: Any, has_header: bool, **options: Any
) -> Any:
    """Scale a frame's columns of numbers, other than its labels and those to keep.

    A file comes back as a frame whose `attrs["scaled"]` names the columns that were scaled.
    """
    import pandas as pd

    from distal.tables.columns import frame_type
    from distal.tables.frames import with_columns
    from distal.tables.inference import lay_out
    from distal.tables.transcript import released

    layout = lay_out(table, None, notes, id=id, keep=keep, has_header=has_header, finds_codes=False)
    dtypes = layout.table.dtypes
    columns = [c for c in layout.schema.columns if c.reading == "number" and dtypes[c.name].kind in "biuf"]
    if not columns:
        raise DistalError("the table has no column of numbers to scale.")
    schema = Schema(tuple(columns))
    recipe = Recipe(schema, len(columns), frame_type(layout.table, schema.names))
    values = learn(recipe, Held(layout.table), steps, notes, **options)[1].table.cells
    if is_sparse(values):
        by_column = enumerate(schema.names)
        values = {name: pd.arrays.SparseArray(values[:, [at]].toarray()[:, 0], fill_value=0) for at, name in by_column}
    scaled = pd.DataFrame(values, columns=schema.names, copy=False)
    if type(original).__module__.partition(".")[0] in ("polars", "pyarrow"):
        return with_columns(original, scaled)
    if len(columns) == table.cells.shape[1]:
        result = scaled.set_axis(table.index())
    else:
        rest = released(table, schema.names).cells.drop(columns=schema.names)
        result = pd.concat([rest, scaled], axis=1)[table.cells.columns]
        result = Table(result, table.labels).frame()
    if isinstance(original, np.ndarray | list | tuple) and result.columns[0] == "0":
        return result.to_numpy()
    if isinstance(original, pd.Series):
        return pd.Series(result.iloc[:, 0].array, original.index, name=original.name)
    if isinstance(original, pd.DataFrame):
        return result.set_axis(original.index).set_axis(original.columns, axis=1)
    result.attrs["scaled"] = schema.names
    return result
