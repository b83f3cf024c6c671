"""The nearest mean of each new point, by one step of k-means' own kernels."""

from functools import partial

import numpy as np

from distal import tuning
from distal.cluster.kmeans.moving_centres import MovingCentres
from distal.cluster.kmeans.point_blocks import Frame, PointBlock, floors_pay
from distal.cluster.preconditions import unit_of
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run, spans

#: The frame leaves room for points so many times the size of the means; and float32 holds squared lengths up to this.
_HEADROOM, _MOST_SQUARE = 2.0**20, 2.0**120


def nearest_means(points: Floats, means: Floats, options: Options, squared: bool) -> tuple[Positions, Floats] | None:
    """Return the nearest means and the distances; or None if the means are few, or a point is too large beside them."""
    if means.size < tuning.ASSIGNED_MEANS_VALUES or not len(points):
        return None
    if not 2.0**-100 < (unit := unit_of(means)) < 2.0**100:
        return None
    frame = Frame.of(means.astype(points.dtype), unit * _HEADROOM)
    floored = floors_pay(len(points), points.shape[1], len(means)) and len(means) >= tuning.ASSIGNED_FLOORED_MEANS
    step = partial(_nearest, MovingCentres(frame.placed(means)), frame, floored)
    parts = spans(len(points), max(tuning.ASSIGNED_BLOCK_VALUES // points.shape[1], 1))
    found = run([partial(step, points[part.start : part.stop]) for part in parts], options)
    if not all(found):
        return None
    nearest, squares = map(np.concatenate, zip(*found, strict=True))
    return nearest, squares / frame.scale**2 if squared else np.sqrt(squares) / frame.scale


def _nearest(centres: MovingCentres, frame: Frame, floored: bool, points: Floats) -> tuple[Positions, Floats] | None:
    with np.errstate(over="ignore", invalid="ignore"):
        block = PointBlock(np.ascontiguousarray(points), frame, floored=floored)
    return (block.closest(centres)[0], block.exact_squares(centres)) if block.total_square < _MOST_SQUARE else None
