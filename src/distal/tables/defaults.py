"""The measure and the scaling that a table gets when none is named."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distal.errors import option
from distal.tables.bits import Bits
from distal.tables.recipe import Recipe
from distal.tables.table import Table, is_sparse, row_blocks, some_columns


def is_binary(matrix: Any) -> bool:
    """Tell whether every present value of a matrix is 0 or 1."""
    if isinstance(matrix, Bits) or matrix.dtype == bool:
        return True
    cells = matrix.data[:, None] if is_sparse(matrix) else matrix
    blocks = (cells[rows] for rows in row_blocks(cells.shape))
    return all(((block == 0) | (block == 1) | np.isnan(block)).all() for block in blocks)


def _content(table: Table, recipe: Recipe, types: Mapping[str, Any]) -> str:
    """Tell what the measured columns hold: "flags", "numbers" or a "mixture". `types` are those that the user gave."""
    schema, used = recipe.schema, recipe.used
    if schema is None:
        return "flags" if is_binary(table.cells if used is None else some_columns(table.cells, used)) else "numbers"
    if schema.is_fingerprint:
        return "flags"
    if any(column.reading != "number" for column in schema.columns):
        return "mixture"
    numeric = [column.name for column in schema.columns if column.type == "numeric"]
    if all(types.get(name, "asymmetric") == "asymmetric" for name in schema.names):
        frame = table.part(numeric)
        parts = (frame.iloc[rows] for rows in row_blocks(frame.shape, 256))
        numbers = all(table.dtypes[name].kind in "biuf" for name in numeric)
        if numbers and all(is_binary(part.to_numpy(np.float64, na_value=np.nan)) for part in parts):
            return "flags"
    return "numbers" if len(numeric) == len(schema.columns) else "mixture"


def default_measure(table: Table, recipe: Recipe, types: Mapping[str, Any], scale: Any) -> tuple[str, Any, str]:
    """Return the measure and the scaling steps for a table, and a note of them. `scale` is None unless it was given."""
    held = _content(table, recipe, types)
    if held == "mixture":
        return "gower", scale or (), f"The columns are not all numbers, so the measure is {option('metric', 'gower')}."
    if scale[-1] == "presence" if scale else held == "flags":
        return "jaccard", scale or (), f"Each value is 0 or 1, so the measure is {option('metric', 'jaccard')}."
    if scale is not None:
        return "euclidean", scale, f"The columns are numbers, so the measure is {option('metric', 'euclidean')}."
    chosen = f"z-scores ({option('scale', 'zscore')}) and Euclidean distance ({option('metric', 'euclidean')})"
    return "euclidean", ("zscore",), f"The columns are numbers, so they get {chosen}."
