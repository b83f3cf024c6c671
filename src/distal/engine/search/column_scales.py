"""Points in which a step along any column counts about as much as the measure makes of it.

A tree of boxes splits the widest column. With weights, ranges or categories, that is not the one whose values differ
most. The points only order the rows, so they change no distance.
"""

import math

import numpy as np

from distal.engine.rows.held import HeldRows
from distal.engine.source import Floats
from distal.formulas.expression import FACTOR, X, Y, evaluate

#: A level with fewer rows fills too few leaves to be worth parting from the others first.
_ROWS_PER_LEVEL = 64


def evenly_scaled(points: Floats, rows: HeldRows, like: Floats) -> Floats:
    """Rescale prepared points as the prepared `rows`, which are `like`, would be."""
    fitted, measure = rows.fitted, rows.measure
    factors = fitted.learned and fitted.learned.factors
    if factors is None and fitted.weights is None:
        return points
    low, high = like.min(axis=0).astype(float), like.max(axis=0).astype(float)
    power = measure.p or (2 if measure.geometry else 1)
    term, weights = measure.traced.sums[0].args[0], 1 if fitted.weights is None else fitted.weights
    with np.errstate(all="ignore"):
        whole, half = (evaluate(term, {X: low, Y: end, FACTOR: factors}) for end in (high, low / 2 + high / 2))
        widths = (whole * weights) ** (1 if power == math.inf else 1 / power)
        scaled = (points - low) * (widths / (high - low))
    for column in np.flatnonzero((half == whole) & (high > low)):
        # A category. Each level is as far from the next as from any, which parts them first, unless they are small.
        levels = np.unique(like[:, column])
        steps = len(levels) if len(like) < _ROWS_PER_LEVEL * len(levels) else 1
        scaled[:, column] = levels.searchsorted(points[:, column]) * (widths[column] / steps)
    return np.asarray(np.nan_to_num(scaled, copy=False, posinf=0, neginf=0))
