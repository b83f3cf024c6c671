"""Rows in balls round pivots, and lower bounds on the distance from a query to the rows of each.

Each row y belongs to its nearest pivot p, as in the random ball cover (Cayton, 2012), and a large ball is cut into
leaves. For a query x whose own nearest pivot is h, the triangle inequality gives

    d(x, y) >= |d(x, p) - d(y, p)|    and    d(x, y) >= (d(x, p) - d(x, h)) / 2.

Under a Euclidean measure the second becomes x's distance from the plane halfway between h and p, which is larger. A
measure that is the square of a Euclidean one is bounded through its root. `Measure.size_bound` gives a third bound,
which needs no pivots.
"""

import math
from typing import NamedTuple

import numpy as np

from distal.compiler.kernel import Constant, Floats, Ints, kernel
from distal.compiler.vectors import greater, load, store
from distal.engine.rows.held import ALL, HeldRows
from distal.engine.search.reordered import MIXED
from distal.engine.source import Positions
from distal.formulas.measure import Measure
from distal.tables.table import is_sparse

#: Queries are bounded so many at a time.
LANES = 8
#: By the bytes in a value: a share of a distance, and of a typical one, that is well over what rounding can change.
_RELATIVE, _ABSOLUTE = {4: 5e-4, 8: 1e-8}, {4: 1e-3, 8: 1e-6}
#: Between these, the square of a distance is far inside the range of float32.
_SMALLEST, _LARGEST = 1e-12, 1e15


class UnboundedError(Exception):
    """Some distance to a pivot is undefined, or too large or small for the bounds."""


class BallLeaves(NamedTuple):
    """Each leaf's pivot, its least and largest distance from that, its least and largest size, and its group."""

    pivots: Ints
    inner: Floats
    outer: Floats
    smallest: Floats
    largest: Floats
    groups: Ints


class Queries(NamedTuple):
    """Some queries, along the last axis: their distances to each pivot and to the nearest, and as in `BallLeaves`."""

    to_pivots: Floats
    to_nearest: Floats
    #: From each pivot to the query's nearest.
    spacing: Floats
    sizes: Floats
    groups: Ints


class Bounding(NamedTuple):
    """Which bounds hold, and the rounding that they allow for."""

    metric: Constant[bool]
    euclidean: Constant[bool]
    size_bound: Constant[str | None]
    relative: float
    absolute: float


@kernel
def bound_leaves(rules: Bounding, leaves: BallLeaves, queries: Queries, bounds: Floats, best: Floats) -> None:
    """Write the bounds, leaves by queries. A leaf of the query's own group gets infinity.

    `best` keeps, for each query, the least that a bound and the distance to the pivot add up to, and then that leaf.
    """
    down, up = 1 - rules.relative, 1 + rules.relative
    for leaf in range(len(bounds)):
        pivot, inner, outer = leaves.pivots[leaf], leaves.inner[leaf], leaves.outer[leaf]
        smallest, largest, group = leaves.smallest[leaf], leaves.largest[leaf], leaves.groups[leaf]
        # Rounding may have given a row to this pivot although another is a little nearer.
        play = rules.relative * outer + 2 * rules.absolute
        to_pivot, spacing, out = queries.to_pivots[pivot], queries.spacing[pivot], bounds[leaf]
        for at in range(0, len(out), LANES):
            distance = load(to_pivot, at, LANES)
            bound = distance * 0
            if rules.metric:
                least, most = greater(distance * down - rules.absolute, 0.0), distance * up + rules.absolute
                home = load(queries.to_nearest, at, LANES)
                if rules.euclidean:
                    across = (least * least - home * home - 2 * play * outer) / load(spacing, at, LANES)
                else:
                    across = least - home - play
                bound = greater(greater(least - outer, inner - most), greater(across * 0.5, 0.0))
            if rules.size_bound is not None:
                size = load(queries.sizes, at, LANES)
                gap = greater(size - largest, smallest - size)
                if rules.size_bound == "ratio":
                    gap = gap / greater(size, max(smallest, 1.0))
                bound = greater(bound, gap)
            bound = np.where(load(queries.groups, at, LANES) == group, math.inf, bound)
            store(out, at, bound)
            score, before = bound + distance, load(best[0], at, LANES)
            store(best[1], at, np.where(score < before, float(leaf), load(best[1], at, LANES)))
            store(best[0], at, np.where(score < before, score, before))


def is_metric(measure: Measure) -> bool:
    """Tell whether a symmetric measure, or its root, obeys the triangle inequality on complete rows."""
    return "triangle" in measure.axioms or measure.geometry == "E2"


def row_sizes(rows: HeldRows) -> Floats:
    """Return what `Measure.size_bound` reads: each row's length, or its weighted count of bits."""

    def measured() -> Floats:
        if rows.measure.takes_text:
            return rows.dense(ALL)[:, 0]
        if (bits := rows.as_bits) is not None:
            return np.asarray(np.bitwise_count(bits.packed).sum(axis=1))
        weights = np.ones(rows.fitted.n_columns) if rows.fitted.weights is None else rows.fitted.weights
        return np.asarray(rows.values @ weights) if is_sparse(rows.values) else rows.dense(ALL) @ weights

    if rows.measure.size_bound is None:
        return np.zeros(len(rows), rows.dtype)
    return rows.remembered("sizes", lambda: measured().astype(rows.dtype))


def picked_rows(rows: HeldRows, positions: Positions) -> HeldRows:
    """Return some of the rows. If the measure recodes rows, these are not recoded again."""
    some = rows.take(positions)
    if rows.remembers("seen"):
        some.remembered("seen", lambda: rows.seen(positions))
        some.remembered("facts", lambda: rows.seen_facts)
    return some


def _chained(between: Floats) -> Positions:
    """Order pivots by going on to the nearest that is left, so that rows near in the order are near in space."""
    order, taken = np.zeros(len(between), np.intp), np.zeros(len(between), between.dtype)
    for place in range(1, len(order)):
        taken[order[place - 1]] = np.inf
        order[place] = np.argmin(between[order[place - 1]] + taken)
    return order


class Pivots:
    """So many rows, drawn at random, as centres of balls. With none, rows are ordered and bounded by size alone."""

    def __init__(self, rows: HeldRows, count: int) -> None:
        measure, size = rows.measure, rows.dtype.itemsize
        self.count, self._squared = count, measure.geometry == "E2"
        self.rules = Bounding(
            count > 0, count > 0 and measure.geometry in ("E", "E2"), measure.size_bound, _RELATIVE[size], 0.0
        )
        if not count:
            return
        drawn = rows.take(np.random.default_rng(0).choice(len(rows), count, replace=False)).with_undefined(math.nan)
        between = self.rooted(_checked(drawn.matrix()))
        if (typical := float(np.median(between.max(axis=1)))) < _SMALLEST:
            raise UnboundedError
        # A sum of differences is exact to a share of itself. A transform, or a user's formula, may cancel.
        exact = measure.builtin and not (measure.normalises or measure.transform or rows.fitted.rounds_rows)
        self.rules = self.rules._replace(absolute=typical * (1e-6 if exact else 1) * _ABSOLUTE[size])
        order = _chained(between)
        self._rows, self._between = drawn.take(order), self.widened(between[np.ix_(order, order)])

    def rooted(self, distances: Floats) -> Floats:
        """Return distances as the bounds have them."""
        return np.sqrt(np.maximum(distances, 0)) if self._squared else distances

    def widened(self, distances: Floats) -> Floats:
        """Return the most that rooted distances can be, but for rounding."""
        return distances * (1 + self.rules.relative) + self.rules.absolute

    def reach(self, limits: Floats) -> Floats:
        """Return the largest bound of a row that may be within each limit. It is finite."""
        return self.widened(np.fmin(self.rooted(limits), 2 * _LARGEST))

    def arrange(self, rows: HeldRows) -> tuple[Positions, Positions, Floats]:
        """Return an order for rows; and in that order, their nearest pivots and rooted distances from those."""
        homes, distances = np.zeros(len(rows), np.intp), np.zeros(len(rows), rows.dtype)
        if self.count:
            lenient, each = rows.with_undefined(math.nan), np.arange(len(rows))
            # Two rows that a user's formula cannot measure, such as those of zeros, may both be at home with a pivot.
            if not rows.measure.builtin:
                _checked(lenient.paired(each, each))
            homes, distances = lenient.closest(self._rows)
            distances = self.rooted(_checked(distances))
        order = np.argsort(distances if self.rules.size_bound is None else row_sizes(rows), kind="stable")
        order = order[np.argsort(homes[order].astype(np.uint16), kind="stable")]
        return order, homes[order], distances[order]

    def queries(self, rows: HeldRows, homes: Positions, sizes: Floats, groups: Positions) -> Queries:
        """Measure rows against the pivots."""
        if not self.count:
            zeros = np.zeros((1, len(rows)), rows.dtype)
            return Queries(zeros, zeros[0], zeros, sizes, groups)
        to_pivots = rows.with_undefined(math.nan).matrix(self._rows)
        if not to_pivots.max() < _LARGEST:
            raise UnboundedError
        to_pivots = np.sqrt(to_pivots, out=to_pivots) if self._squared else to_pivots
        spacing = self._between.take(homes, axis=1) if self.rules.euclidean else to_pivots
        to_nearest = self.widened(to_pivots[homes, np.arange(len(rows))])
        return Queries(to_pivots, to_nearest, spacing, sizes, groups)


def _checked(distances: Floats) -> Floats:
    if not 0 <= distances.min() <= distances.max() < _LARGEST:
        raise UnboundedError
    return distances


class BallCover:
    """Rows in the order of their pivots, cut into leaves of at most `leaf_rows`. Leaf i starts at `edges[i]`."""

    def __init__(self, rows: HeldRows, pivots: Pivots, leaf_rows: int) -> None:
        self.pivots = pivots
        self.order, self.homes, distances = pivots.arrange(rows)
        self.rows, sizes = picked_rows(rows, self.order), row_sizes(rows)[self.order]
        counts = np.bincount(self.homes)
        pieces = -(-counts // leaf_rows)
        ball = np.arange(len(counts)).repeat(pieces)
        piece = np.arange(len(ball)) - (pieces.cumsum() - pieces)[ball]
        starts = (counts.cumsum() - counts)[ball] + piece * counts[ball] // pieces[ball]
        self.edges, rules = np.append(starts, len(rows)), pivots.rules
        self.leaves = BallLeaves(
            ball,
            np.minimum.reduceat(distances, starts) * (1 - rules.relative) - rules.absolute,
            pivots.widened(np.maximum.reduceat(distances, starts)),
            np.minimum.reduceat(sizes, starts) * (1 - rules.relative),
            np.maximum.reduceat(sizes, starts) * (1 + rules.relative),
            np.full(len(ball), MIXED),
        )

    def with_groups(self, groups: Positions) -> BallLeaves:
        """Return the leaves, given the group of each row in the new order."""
        low, high = (ends.reduceat(groups, self.edges[:-1]) for ends in (np.minimum, np.maximum))
        return self.leaves._replace(groups=np.where(low == high, low, MIXED))

    def bounds(
        self, leaves: BallLeaves, x: HeldRows, some: Positions, homes: Positions, groups: Positions | None
    ) -> tuple[Floats, Positions]:
        """Return the bounds, leaves by `some` of the rows x; and for each of those, the leaf most likely to be near.

        `homes` has the nearest pivot of each row of x.
        """
        padded = np.resize(some, len(some) + -len(some) % LANES)
        own_groups = np.full(len(padded), MIXED + 1) if groups is None else groups[padded]
        bounds, best = np.empty((len(leaves.pivots), len(padded)), x.dtype), np.zeros((2, len(padded)), x.dtype)
        best[0] = np.inf
        queries = self.pivots.queries(picked_rows(x, padded), homes[padded], row_sizes(x)[padded], own_groups)
        bound_leaves(self.pivots.rules, leaves, queries, bounds, best)
        return bounds[:, : len(some)], best[1, : len(some)].astype(np.intp)
