"""The measure and the scaling that a table gets when none is named."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distal.errors import option
from distal.formulas.mixed import gower
from distal.formulas.mixed_euclidean import MIXED_TYPES
from distal.formulas.sphere import coordinate_named
from distal.tables.auto_scaling import Survey
from distal.tables.bits import Bits
from distal.tables.recipe import Recipe
from distal.tables.scale_option import OTHERS, Scale
from distal.tables.scaling import AUTO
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


def _are_places(recipe: Recipe, survey: Survey) -> bool:
    """Tell whether the columns are a latitude and a longitude, by their names and ranges.

    The ranges may fit either way round, so that swapped columns get the measure's error and not another measure.
    """
    if len(recipe.names) != 2 or set(map(coordinate_named, recipe.names)) != {0, 1}:
        return False
    reach = np.maximum(survey.moments.high, -survey.moments.low)
    return bool(reach.min() <= 90 and reach.max() <= 360)


def default_measure(
    table: Table,
    recipe: Recipe,
    types: Mapping[str, Any],
    scale: Scale | None,
    params: Mapping[str, Any],
    survey: Survey,
    weighted: bool,
) -> tuple[str, Scale, str]:
    """Return the measure and the scaling for a table, and a note of why. `scale` is None unless it was given.

    `params` are the options that the user gave for the measure, and `weighted` says whether they gave weights.
    """
    held = _content(table, recipe, types)
    scaling = {OTHERS: (AUTO,), **scale} if isinstance(scale, dict) else (AUTO,) if scale is None else scale
    if held == "mixture" and not set(recipe.types or ()) <= set(MIXED_TYPES):
        name, scaling, reason = "gower", scale or (), "Only Gower's distance has a rule for each type of these columns"
    elif held == "mixture" and params.keys() & set(gower.options):
        name, scaling, reason = "gower", scale or (), "The columns are not all numbers, and the options are Gower's"
    elif held == "mixture":
        name, reason = "mixed", "The columns are not all numbers"
    elif scale is None and not weighted and _are_places(recipe, survey):
        name, scaling, reason = "haversine", (), "The columns are a latitude and a longitude"
    elif (isinstance(scale, tuple) and scale[-1:] == ("presence",)) or (held == "flags" and not scale):
        name, scaling, reason = "jaccard", scale or (), "Each value is 0 or 1"
    elif scale is None and survey.are_sparse_counts:
        name, scaling, reason = "braycurtis", (), "The columns are counts, and mostly zeros"
    else:
        name, reason = "euclidean", "The columns are numbers"
    in_km = name == "haversine" and "sphere_radius" not in params
    return name, scaling, f"{reason}, so the measure is {option('metric', name)}{', in kilometres' * in_km}."
