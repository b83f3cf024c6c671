"""Gower's distance, for columns of different types.

One term serves every type: min(abs(x - y) * factor, 1). The factor is 1 / range for an ordered column, and so large for
a category that any difference counts in full. A negative factor marks an asymmetric column. Only text has
another term, the normalised Levenshtein distance, which `engine/rows/mixed_text.py` puts in its place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from distal.errors import DistalError, named, option, unknown
from distal.formulas.expression import FACTOR, Expr
from distal.formulas.measure import METRIC, SEMIMETRIC, FittedColumns, Learned, Measure
from distal.formulas.operations import maximum, minimum
from distal.formulas.text.levenshtein import NORMALIZED_EDITS

TYPES = ("numeric", "nominal", "ordinal", "binary", "asymmetric", "text")

#: About the largest factor that float32 holds.
_ANY_DIFFERENCE = 2.0**120


def _difference(x: Expr, y: Expr) -> Any:
    return minimum(abs((x - y) * FACTOR), 1)


def _unless_both_absent(x: Expr, y: Expr) -> Any:
    return _difference(x, y), maximum(maximum(x, FACTOR), y) > 0


def check_types(types: Any) -> None:
    """Check the option `types` of a measure, if it is given."""
    if types is not None and (isinstance(types, str) or not isinstance(types, Sequence | np.ndarray)):
        raise DistalError(f"{option('types', types)} is not a list. Give one type for each column.")
    for name in () if types is None else types:
        if name not in TYPES:
            raise unknown("column type", name, TYPES)


def _with_types(measure: Measure, types: Any = None, ranges: Any = None) -> Measure:
    check_types(types)
    if types is not None and "text" in types:
        measure = replace(measure, axioms=SEMIMETRIC)
    if types is None or "asymmetric" not in types:
        return measure
    return replace(measure, term=_unless_both_absent, axioms=SEMIMETRIC)


def _learn_ranges(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    n_columns, types, ranges = len(columns.used), params.get("types"), params.get("ranges")
    if ranges is None:
        ranges = np.zeros((n_columns, 2))
        ends = [np.fmin.reduce(columns.rows, axis=0), np.fmax.reduce(columns.rows, axis=0)]
        ranges[columns.used] = np.nan_to_num(np.stack(ends, axis=1))
    types, ranges = np.array(["numeric"] * n_columns if types is None else types), np.asarray(ranges)
    if types.shape != (n_columns,) or ranges.shape != (n_columns, 2) or ranges.dtype.kind not in "iuf":
        raise DistalError(
            f"{option('types')} or {option('ranges')} does not fit the {n_columns} columns. "
            "Give one type, and one pair of lowest and highest value, for each."
        )
    kinds, (low, high) = types[columns.used], ranges[columns.used].T.astype(float)
    ordered, asymmetric = np.isin(kinds, ("numeric", "ordinal")), kinds == "asymmetric"
    flags = columns.rows[:, asymmetric]
    if (bad := np.flatnonzero(asymmetric)[((flags != 0) & (flags != 1) & (flags == flags)).any(axis=0)]).size:
        raise DistalError(f"asymmetric {named('column', bad, columns.names)} must hold only 0 and 1. Recode it.")
    with np.errstate(over="ignore"):
        span = np.where(ordered & (high > low), high - low, 1)
    # Where the range overflows, divide by half of it and then halve the factor.
    learned = Learned.dividing({**params, "ranges": ranges}, np.where(span == np.inf, high / 2 - low / 2, span))
    rest = np.select([asymmetric, ~ordered, span == np.inf], [-1, _ANY_DIFFERENCE, 0.5], 1)
    return learned._replace(factors=rest * learned.factors)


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
    highest=1,
    complement=True,
    own_options=("types", "ranges"),
    configure=_with_types,
    extensive=False,
    takes_categories=True,
    takes_types=True,
    divides_by_range=True,
    text_term=NORMALIZED_EDITS,
    learned_option="ranges",
    learn=_learn_ranges,
)

MEASURES = (gower,)
