"""Gower's distance, for columns of different types.

Rows are recoded so that one term serves every type. Ordered columns are mapped onto 0..1, and the codes of the others
are at least 1 apart, so a column's term is min(abs(x - y), 1).
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, named, option, unknown
from distal.formulas.expression import Expr
from distal.formulas.measure import METRIC, SEMIMETRIC, Columns, Measure, Recode
from distal.formulas.operations import maximum, minimum

TYPES = ("numeric", "nominal", "ordinal", "binary", "asymmetric")

#: The code for 0 in an asymmetric column. No other value is as low, so the formula can leave out two of them.
_ABSENT = -(2.0**60)


def _difference(x: Expr, y: Expr) -> Any:
    return minimum(abs(x - y), 1)


def _with_types(measure: Measure, types: Any = None, ranges: Any = None) -> Measure:
    for name in () if types is None else types:
        if name not in TYPES:
            raise unknown("column type", name, TYPES)
    if types is None or "asymmetric" not in types:
        return measure
    return replace(measure, term=lambda x, y: (_difference(x, y), maximum(x, y) > _ABSENT), axioms=SEMIMETRIC)


def _learn_ranges(measure: Measure, columns: Columns) -> tuple[Measure, Recode]:
    n_columns, types, ranges = len(columns.used), measure.params.get("types"), measure.params.get("ranges")
    if ranges is None:
        ranges = np.zeros((n_columns, 2))
        ends = [np.fmin.reduce(columns.values, axis=0), np.fmax.reduce(columns.values, axis=0)]
        ranges[columns.used] = np.nan_to_num(np.stack(ends, axis=1))
    types, ranges = np.array(["numeric"] * n_columns if types is None else types), np.array(ranges, float)
    if types.shape != (n_columns,) or ranges.shape != (n_columns, 2):
        raise DistalError(
            f"{option('types')} or {option('ranges')} does not fit the {n_columns} columns. "
            "Give one type, and one pair of lowest and highest value, for each."
        )
    ordered, asymmetric = np.isin(types, ("numeric", "ordinal"))[columns.used], (types == "asymmetric")[columns.used]
    # Halves, so that the span of a column cannot overflow.
    low, high = np.where(ordered, ranges[columns.used].T / 2, 0)
    span = np.where(high > low, high - low, 0.5)

    def recode(rows: NDArray[np.float64]) -> NDArray[np.float64]:
        if (bad := np.flatnonzero(asymmetric & (np.abs(rows - 0.5) > 0.5).any(axis=0))).size:
            raise DistalError(f"asymmetric {named('column', bad, columns.names)} must hold only 0 and 1. Recode it.")
        with np.errstate(over="ignore"):
            coded = np.clip((rows / 2 - low) / span, _ABSENT / 2, -_ABSENT)
        return np.where(asymmetric & (rows == 0), _ABSENT, coded)

    return replace(measure, params={**measure.params, "ranges": ranges}), recode


gower = Measure(
    "gower",
    lambda x, y: (_difference(x, y), 1),
    finish=lambda differences, compared: differences / compared,
    numerator=_difference,
    degenerate="every column that they share is asymmetric and 0 in both",
    axioms=METRIC,
    family="mixed",
    text="the mean over columns of abs(x - y) / range, or of x != y for categories",
    range="0 to 1",
    complement=True,
    own_options=("types", "ranges"),
    configure=_with_types,
    extensive=False,
    learn=_learn_ranges,
)

MEASURES = (gower,)
