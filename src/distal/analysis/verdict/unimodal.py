"""One column's distribution, smoothed until it has one mode."""

from typing import NamedTuple

import numpy as np

from distal.engine.source import Floats, Positions

#: Values that differ by less than this share of the interquartile range differ only by rounding.
_ROUNDING = 1e-6
#: A valley holds less than this share of the values that are due there. Its ends are sought among so many cells.
_VALLEY_DEPTH, _VALLEY_CELLS = 0.5, 24


class Valley(NamedTuple):
    """The stretch of a column that has the fewest values, for what one mode would put there."""

    start: float
    stop: float
    #: The log of the likelihood ratio between a valley there and none. Chance seldom gives more than 5.
    evidence: float


class UnimodalMargin(NamedTuple):
    """Grenander's (1956) estimate of a unimodal density, which fills the valleys and keeps the skew and the tails.

    The axis is cut into cells: one round each distinct value, and one for the empty stretch between two values. A draw
    that falls in a value's cell becomes that value, so counts and ratings stay as discrete as they were.
    """

    values: Floats
    #: The two ends of each value's cell, in order, and the smoothed distribution function there.
    edges: Floats
    cumulative: Floats
    #: The number of values below each edge, and the edges between which the smoothed density is constant.
    below: Floats
    corners: Positions

    @classmethod
    def of(cls, column: Floats) -> "UnimodalMargin":
        """Fit a column that has no gaps."""
        ordered = np.sort(column)
        rounding = _ROUNDING * (ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4])
        firsts = np.flatnonzero(np.r_[True, np.diff(ordered) > rounding])
        values = ordered[firsts]
        steps = np.diff(values) if len(values) > 1 else np.ones(1)
        # A cell reaches half way to the next value, but no further than the step on its other side.
        up, down = np.minimum(steps / 2, np.r_[np.inf, steps[:-1]]), np.minimum(steps / 2, np.r_[steps[1:], np.inf])
        ends = np.column_stack(
            [values - np.r_[up[0], down][: len(values)], values + np.r_[up, down[-1]][: len(values)]]
        )
        edges = np.maximum.accumulate(ends.ravel())
        below = np.r_[np.repeat(firsts, 2)[1:], len(column)].astype(float)
        peak = 2 * int(np.searchsorted(values, _mode(ordered), "right") - 1)
        rising, falling = np.split(np.arange(len(edges)), [peak + 1])
        # The distribution function is convex below the mode and concave above it.
        corners = np.r_[_hull(edges, below, rising, 1), _hull(edges, below, falling, -1)]
        return cls(values, edges, np.interp(edges, edges[corners], below[corners]) / len(column), below, corners)

    def quantiles(self, levels: Floats) -> Floats:
        """Return the values at these levels of the distribution function."""
        cells = np.searchsorted(self.cumulative[1:-1], levels, "right")
        return np.where(cells % 2, np.interp(levels, self.cumulative, self.edges), self.values[cells // 2])

    def valley(self) -> Valley:
        """Return the deepest valley that the smoothing filled."""
        expected = self.cumulative * self.below[-1]
        shortfalls = np.diff(expected - self.below)
        emptiest = np.sort(np.argsort(-shortfalls, kind="stable")[:_VALLEY_CELLS])
        # A valley runs from one of the emptiest cells to another, within one stretch of constant smoothed density.
        stretch = np.searchsorted(self.corners, emptiest, "right").clip(1, len(self.corners) - 1)
        first, last = np.nonzero(np.triu(stretch == stretch[:, None]))
        starts, stops = emptiest[first], emptiest[last] + 1
        found, due = self.below[stops] - self.below[starts], expected[stops] - expected[starts]
        total = np.diff(self.below[self.corners])[stretch[first] - 1]
        with np.errstate(all="ignore"):
            inside = np.where(found > 0, found * np.log(found / due), 0)
            evidence = inside + (total - found) * np.log((total - found) / (total - due))
        evidence = np.where((found < _VALLEY_DEPTH * due) & np.isfinite(evidence), evidence, 0)
        best = evidence.argmax()
        return Valley(self.edges[starts[best]], self.edges[stops[best]], float(evidence[best]))


def split_evidence(column: Floats, least: int) -> float:
    """Return the evidence that a column falls into two parts that are well apart, with at least so many values each.

    Values heaped on the ends of the scale do not count, since a limit makes such heaps. Nor do the narrow valleys
    between round numbers.
    """
    column = column[~np.isnan(column)]
    for end in (column.min(), column.max()) if len(column) else ():
        column = column[column != end] if np.count_nonzero(column == end) > 2 else column
    if len(distinct := np.unique(column)) < 3:
        return 0
    start, stop, evidence = UnimodalMargin.of(column).valley()
    parts = column[column <= start], column[column >= stop]
    if min(map(len, parts)) < least:
        return 0
    spread = min(np.abs(part - np.median(part)).mean() for part in parts)
    return evidence if stop - start > 2 * max(spread, np.median(np.diff(distinct))) else 0


def _mode(ordered: Floats) -> float:
    """Return the half-sample mode (Bickel and Frühwirth, 2006): the shortest half of the shortest half, and so on."""
    while len(ordered) > 2:
        half = len(ordered) // 2
        start = int(np.argmin(ordered[half:] - ordered[:-half]))
        ordered = ordered[start : start + half + 1]
    return float(ordered[0])


def _hull(x: Floats, y: Floats, points: Positions, sign: int) -> Positions:
    """Return the corners of the lower convex hull of these points or, with a sign of -1, of the upper one."""
    points = points[np.r_[True, np.diff(x[points]) > 0]]
    while len(points) > 2:
        run, rise = np.diff(x[points]), np.diff(y[points])
        if (bends := sign * (rise[1:] * run[:-1] - rise[:-1] * run[1:]) > 0).all():
            break
        points = points[np.r_[True, bends, True]]
    return points
