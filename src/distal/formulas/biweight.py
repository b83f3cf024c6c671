"""The biweight midcorrelation (Wilcox; Langfelder and Horvath, 2012): the cosine of rows whose outliers count less."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distal.compiler.kernel import Doubles
from distal.formulas.correlation import cosine
from distal.formulas.measure import FittedColumns, Learned

#: A value this many median absolute deviations from its row's median, or more, counts for nothing.
_REACH = 9


def _middle_values(rows: Doubles, weights: Doubles | None) -> tuple[Doubles, Doubles]:
    """Return the two values of each row whose mean is its median, as columns. Gaps are left out."""
    if weights is None:
        ordered, present = np.sort(rows, axis=1), np.count_nonzero(rows == rows, axis=1, keepdims=True)
        lower, upper = (present - 1) // 2, present // 2
    else:
        order = np.argsort(rows, axis=1)
        ordered = np.take_along_axis(rows, order, axis=1)
        held = np.where(ordered == ordered, weights[order], 0)
        # The weight on either side of each cut. Adding from both ends finds an even split of equal weights exactly.
        below, above = np.cumsum(held, axis=1)[:, :-1], np.cumsum(held[:, ::-1], axis=1)[:, -2::-1]
        lower, upper = (np.count_nonzero(light, axis=1, keepdims=True) for light in (below < above, below <= above))
    return np.take_along_axis(ordered, lower, axis=1), np.take_along_axis(ordered, upper, axis=1)


def _biweighted(weights: Doubles | None, rows: Doubles) -> Doubles:
    """Return u (1 - u^2)^2, for each value's deviation u from its row's median. A row with no spread becomes NaN."""
    lower, upper = _middle_values(rows := rows * 0.5, weights)
    # The median itself would be rounded. Taking off one of the row's own values removes a large offset exactly.
    deviations = (rows - lower) - (upper - lower) * 0.5
    lower, upper = _middle_values(np.abs(deviations), weights)
    spread = np.where(upper > 0, lower * 0.5 + upper * 0.5, np.nan)
    with np.errstate(all="ignore"):
        u = np.clip(deviations / spread / _REACH, -1, 1)
    return np.asarray(u * np.square(1 - u * u))


def _learn_weights(params: Mapping[str, Any], columns: FittedColumns) -> Learned:
    return Learned(params, partial(_biweighted, columns.weights))


bicor = replace(
    cosine,
    name="bicor",
    aliases=(),
    text="1 - the biweight midcorrelation",
    learn=_learn_weights,
    degenerate="over half of its values are equal, so their median absolute deviation is 0",
)

MEASURES = (bicor,)
