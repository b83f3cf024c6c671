"""A user's formula evaluated on fixed rows, which identifies it however it is written."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.formulas.expression import X, Y, evaluate, walk
from distal.formulas.measure import Measure

#: A pair of rows, which has each sign of a value and of a difference, a tie, and zeros on one side and on both.
_PAIR = np.array([[0.3, 1, 0, 0, 2.9, -0.7, 1], [1.1, 0, 1, 0, 1.3, 0.4, 1]])
_MAGNITUDES = 10.0 ** np.arange(-15, 16)


def probe_pairs(measure: Measure) -> NDArray[np.float64]:
    """Return pairs of rows of many magnitudes, and scaled to each constant of the formula, where it may branch."""
    traced = measure.traced
    constants = [expr.tag for expr in walk(traced.transform, *traced.sums, traced.finish) if expr.op == "constant"]
    scales = np.r_[_MAGNITUDES, [constant for constant in constants if 0 < abs(constant) < 1e100]]
    # A formula may give NaN for negative values or zeros, which would hide all else in those rows.
    shapes = np.array([_PAIR, abs(_PAIR), abs(_PAIR) + 0.5, _PAIR == 1])
    return np.concatenate([scale * order for scale in scales for order in (shapes, shapes[:, ::-1])])


def formula_values(measure: Measure, pairs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the distance of each pair of rows, worked out with NumPy."""

    def reduce(op: str, terms: Any) -> Any:
        terms = np.broadcast_to(terms, pairs[:, 0].shape)
        return (terms.sum if op == "total" else terms.max)(axis=1, keepdims=True)

    with np.errstate(all="ignore"):
        x, y = (evaluate(measure.traced.transform, {X: pairs[:, side]}, reduce) for side in (0, 1))
        sums = [evaluate(total, {X: x, Y: y}, reduce) for total in measure.traced.sums]
    return np.broadcast_to(measure.finished_values(*sums), (len(pairs), 1))[:, 0].astype(np.float64)
