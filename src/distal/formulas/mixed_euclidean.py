"""Euclidean distance for columns of different types: squared differences of numbers, and 1 for each other mismatch.

This is the heterogeneous Euclidean-overlap metric (Wilson and Martinez, 1997), with the scaling of the numbers left to
`fit`. A category's levels are the corners of a regular simplex with sides of 1, so the rows have coordinates.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.formulas.expression import FACTOR, Expr
from distal.formulas.measure import Coordinates, FittedColumns, Learned, Measure
from distal.formulas.mixed import check_types
from distal.formulas.norms import euclidean
from distal.formulas.operations import where

Floats = NDArray[np.float64]
#: The types whose values are numbers or ranks. Those of the others are only equal or not.
ORDERED = ("numeric", "ordinal")
#: The types that it measures as they are meant. It takes an asymmetric column for a binary one.
MIXED_TYPES = (*ORDERED, "nominal", "binary")
#: Beside a mismatch, which counts as 1, numbers cannot be rescaled to keep their squares from overflowing.
_LARGEST = 1e150


def _square_or_mismatch(x: Expr, y: Expr) -> Any:
    """`FACTOR` is 1 for an ordered column, and 0 for a category."""
    return where(FACTOR > 0, (x - y) ** 2, where(x == y, 0, 1))


def _with_types(measure: Measure, types: Any = None, levels: Any = None) -> Measure:
    check_types(types)
    if types is not None and "text" in types:
        raise DistalError(f"mixed cannot compare text by its spelling. Use {option('metric', 'gower')}, which can.")
    if types is None or set(types) <= set(ORDERED):
        return measure
    return replace(measure, term=_square_or_mismatch, p=None, degree=None, learn=_learn_levels)


def _learn_levels(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    types, counts = np.asarray(params["types"]), params.get("levels")
    if types.shape != columns.used.shape:
        raise DistalError(f"{option('types')} does not fit the {len(columns.used)} columns. Give one type for each.")
    ordered = np.isin(types[columns.used], ORDERED)
    sizes = np.fmax.reduce(np.abs(columns.rows), axis=0)
    if (huge := np.flatnonzero(ordered & (sizes > _LARGEST))).size:
        raise DistalError(
            f"the values in {named('column', huge, columns.names)} are too large for mixed to square. "
            f"Scale them: {option('scale', 'auto')}."
        )
    levels: dict[int, Floats] = {}
    if counts is None:
        for at in np.flatnonzero(~ordered).tolist():
            levels[at] = np.unique(columns.rows[:, at][~np.isnan(columns.rows[:, at])])
    else:
        counts = np.asarray(counts)
        if counts.shape != types.shape or counts.dtype.kind not in "iu" or not ((counts >= 0) & (counts < 1e8)).all():
            raise DistalError(f"{option('levels')} does not fit the columns. Give each one's number of levels.")
        levels = {at: np.arange(float(counts[columns.used][at])) for at in np.flatnonzero(~ordered).tolist()}
    width = int(ordered.sum()) + sum(map(len, levels.values()))
    coordinates = Coordinates(width, partial(_coordinates, ordered, levels, columns.weights))
    return Learned(params, np.asarray, ordered.astype(np.float64), coordinates=coordinates)


def _coordinates(ordered: NDArray[np.bool_], levels: Mapping[int, Floats], weights: Floats | None, rows: Any) -> Floats:
    """Return the ordered columns, and then one column for each level of each category."""
    roots = np.ones(len(ordered)) if weights is None else np.sqrt(weights)
    start = int(ordered.sum())
    points = np.zeros((len(rows), start + sum(map(len, levels.values()))))
    points[:, :start] = rows[:, ordered] * roots[ordered]
    for at, known in levels.items():
        if not (count := len(known)):
            continue
        places, side = np.minimum(known.searchsorted(rows[:, at]), count - 1), roots[at] * 0.5**0.5
        points[np.arange(len(rows)), start + places] = side
        # A new level is the corner that completes the simplex, and so is as far from each level as they are apart.
        points[known[places] != rows[:, at], start : start + count] = side * (1 - (1 + count) ** 0.5) / count
        points[np.isnan(rows[:, at]), start : start + count] = np.nan
        start += count
    return points


mixed = replace(
    euclidean,
    name="mixed",
    aliases=(),
    family="mixed",
    text="sqrt(sum of (x - y)^2, or of x != y for categories)",
    own_options=("types", "levels"),
    configure=_with_types,
    takes_categories=True,
    takes_types=True,
    learned_option="levels",
)

MEASURES = (mixed,)
