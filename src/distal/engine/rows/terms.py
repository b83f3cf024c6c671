"""A formula worked out column by column with NumPy, to see what it is made of."""

from typing import Any

import numpy as np

from distal.engine.rows.branch_sums import branch_parts
from distal.engine.rows.great_circle import arc_parts
from distal.engine.rows.held import HeldRows
from distal.engine.rows.mixed_text import text_terms
from distal.engine.rows.ranking import ranks
from distal.engine.source import Floats, Positions
from distal.formulas.expression import FACTOR, Expr, X, Y, as_expr, evaluate
from distal.formulas.measure import Measure
from distal.pairwise.emit import reductions
from distal.pairwise.variants import on_transformed


def worked_out(formula: Expr, measure: Measure, x: Floats, y: Floats, weights: Any = 1, factors: Any = 1) -> Floats:
    """Return a formula of transformed rows for each pair, over the columns that both have."""
    present = ~np.isnan(x + y)

    def reduce(op: str, values: Any) -> Any:
        if op == "largest":
            return np.where(present, values, -np.inf).max(axis=1, keepdims=True)
        return np.where(present, values * weights, 0).sum(axis=1, keepdims=True)

    with np.errstate(all="ignore"):
        return np.asarray(
            evaluate(on_transformed(formula, measure.traced.transform), {X: x, Y: y, FACTOR: factors}, reduce)
        )


def is_symmetric(measure: Measure) -> bool:
    """Tell whether a user's formula gives the same both ways round, on rows of several sizes and signs."""
    if not measure.has_formula:
        return False
    x, y = np.random.default_rng(0).lognormal(0, 2, (2, 64, 5)) * np.resize([1, 1, -1], (64, 1))
    x[::4], y[::4] = x[::4] > 1, y[::4] > 1
    x[1::8] *= -1
    distance = measure.finished(measure.traced.sums)
    there, back = (worked_out(distance, measure, *pair) for pair in ((x, y), (y, x)))
    return bool(np.allclose(there, back, rtol=1e-9, atol=0, equal_nan=True))


def terms(rows: HeldRows, first: Positions, second: Positions) -> Floats | None:
    """Split each pair's distance, or the power of it that is a sum, among the columns."""
    measure = rows.measure
    if not measure.has_formula or measure.sees == "signs" or measure.combine != "sum":
        return None
    used = reductions(measure.finished(measure.traced.sums))
    if len(used) != 1 and not measure.numerator:
        return None
    if not len(first):
        return np.empty((0, rows.fitted.n_columns))
    with np.errstate(all="ignore"):
        by_branch = rows.fitted.learned is not None and rows.fitted.learned.branches is not None
        parts = (branch_parts if by_branch else arc_parts if measure.geometry == "arc" else _parts)(rows, first, second)
        distances = np.abs(rows.with_undefined(0).paired(first, second), dtype=float)
        power = measure.p / (measure.degree or 1) if measure.p else 2 if measure.traced.finish.op == "sqrt" else 1
        scale = (distances / distances.max(initial=0)) ** power / parts.sum(axis=1)
        return np.asarray(np.nan_to_num(parts * scale[:, None], posinf=0))


def _parts(rows: HeldRows, first: Positions, second: Positions) -> Floats:
    """Return each column's weighted term, up to a factor for each pair."""
    measure, weights, learned = rows.measure, rows.fitted.weights, rows.fitted.learned
    x, y = (rows.seen(positions).astype(float) for positions in (first, second))
    if measure.sees == "ranks" and rows.facts.gaps:
        x, y = (ranks(np.where(np.isnan(x + y), np.nan, side), weights, rows.options) for side in (x, y))
    if measure.p is not None:
        x, y = (x - y) / np.fmax.reduce(np.abs(x - y), axis=1, keepdims=True), 0 * y
    used, weight = reductions(measure.finished(measure.traced.sums)), 1 if weights is None else weights
    term = as_expr(measure.numerator(X, Y)) if measure.numerator else used[0].args[0]
    parts = worked_out(term, measure, x, y, weight, learned and learned.factors) * weight
    for column, found in text_terms(rows, first, second).items():
        parts[:, column] = found * (1 if weights is None else weights[column])
    return np.where(np.isnan(x + y), 0, parts)
