"""Nearest rows under Euclidean distance on wide rows, screened in 8-bit integers. The answers do not change.

Rows x and y are rounded to bytes, with errors of lengths e and f. If the rounded rows are b apart, then
|x - y| >= b - e - f. For any m between 0 and 1 it follows that

    |x - y|^2 >= (1 - m) (b^2 - 2 e^2 / m - 2 f^2 / m),

which loses least where m is (e + f) / b. That is a product of bytes and a total for each row, at a third of the cost of
a distance or less. A sweep keeps the rows with the lowest bounds, and those are measured exactly. A query is settled
once its k-th exact distance is under the last bound kept, since no row left out can then be as near. The others get a
longer list, and at last the full sweep.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.cpu import host
from distal.engine.formula_tiles import FormulaTiles, Operand, Side
from distal.engine.rows import routes
from distal.engine.rows.held import ALL, HeldRows
from distal.engine.search import nearest
from distal.engine.search.byte_rows import ByteRows, in_bytes
from distal.engine.search.nearest import Groups, Neighbours
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_spans
from distal.formulas.expression import X, Y, apply, node
from distal.pairwise.epilogue import Pairs
from distal.pairwise.plan import Plan
from distal.pairwise.tile import PANEL_LIMIT
from distal.tables.table import row_blocks


@cache
def _bound(narrow: bool) -> Plan:
    """Return the bracket of the bound, from each row's step times sqrt(2), its own total, and its 128s."""
    (step, own, offset), (other_step, other, _) = ([node(f"{side}_stats", tag=i) for i in range(3)] for side in "xy")
    products = apply("sum", apply("narrow_byte_products" if narrow else "byte_products", X, Y))
    return Plan(4, (own + other) - step * other_step * (products if narrow else products - offset))


def _stats(rows: ByteRows, share: float) -> Floats:
    """Return what `_bound` reads of the rows, where m is `share`."""
    stats, words = np.zeros((3, len(rows.steps) + PANEL_LIMIT), np.float32), rows.levels.shape[1] // 4
    # This covers float32's rounding in the bound, most of all that of the products with their offset of 128.
    tolerance = 2.0**-22 * (8 + np.sqrt(4 * words) * (2 + words // 128))
    own = rows.squares * (1 - tolerance) - rows.errors * (2 / share * (1 + tolerance))
    stats[:, :-PANEL_LIMIT] = rows.steps * np.sqrt(2), own, 128 * rows.totals
    return stats


class Screen:
    """A search of the rows y for those of x, or for each other, that has been tried on a few queries."""

    def __init__(self, x: HeldRows | None, y: HeldRows, exact: FormulaTiles, k: int, groups: Groups) -> None:
        self._own, self._queries, self._y, self._exact = x is None, y if x is None else x, y, exact
        self._k, self._groups = k, groups
        x_points, y_points = (side.rows(ALL).prepared for side in (exact.x, exact.y))

        def rounded() -> tuple[NDArray[np.float64], ByteRows, NDArray[np.uint32]]:
            centre = np.nan_to_num(y_points[:: len(y_points) // 256 + 1].mean(axis=0, dtype=float))
            rows = in_bytes(y_points, centre, y.options, not host().byte_products)
            return centre, rows, rows.words("y")

        centre, y_bytes, y_words = y.remembered("bytes", rounded)
        x_bytes = y_bytes if x is None else in_bytes(x_points, centre, y.options, y_bytes.narrow)
        trial = np.arange(tuning.SCREEN_TRIAL_QUERIES) * len(x_points) // tuning.SCREEN_TRIAL_QUERIES
        near, distances = self._swept(trial)
        kth, limits = near[:, -1], distances[:, -1]
        apart = np.linalg.norm(x_points[trial] - y_points[kth], axis=1)
        with np.errstate(all="ignore"):
            ratios = np.sqrt(x_bytes.errors[trial] * 2 + y_bytes.errors[kth] * 2) / apart
        self._share = float(np.clip(np.median(np.nan_to_num(ratios)), 0.004, 0.5))
        self._plan, y_stats = _bound(y_bytes.narrow), _stats(y_bytes, self._share)
        self._x_bytes = Operand(x_bytes.words("x"), y_stats if x is None else _stats(x_bytes, self._share))
        self._y_bytes = Operand(y_words, y_stats)
        #: How many candidates each query gets, and about how long the search then takes on one thread.
        self._count, self.nanoseconds = self._best_count(trial, limits)

    def _best_count(self, trial: Positions, limits: Floats) -> tuple[int, float]:
        """Weigh longer lists against the queries that shorter ones leave to be searched again."""
        k, n_x, n_y, exact_cost = self._k, self._exact.n_x, self._exact.n_y, self._exact.cost
        most = min(n_y // 4, tuning.SCREEN_LONGER_LISTS * (10 * k + 20))
        needs = np.count_nonzero(~(self._lowest(trial, most)[1] > limits[:, None]), axis=1)
        counts = np.arange(k + 2, max(k + 3, most // tuning.SCREEN_LONGER_LISTS + 1))
        sweep = n_y * self._tiles(self._x_bytes, self._y_bytes).cost * tuning.SCREEN_WORD_COST

        def listing(count: Positions, among: Positions | int) -> Floats:
            """Return the time to keep the lowest `count` of so many bounds, and to measure those that matter."""
            kept = count * (1 + np.log(among / count)) * tuning.SCREEN_OFFER_NS
            return np.asarray(kept + np.minimum(needs.mean(), count) * tuning.SCREEN_PAIRED_COST * exact_cost)

        longer = tuning.SCREEN_LONGER_LISTS * counts
        again, in_full = ((needs[:, None] >= each).mean(axis=0) for each in (counts, longer))
        costs = sweep / (1 + self._own) + listing(counts, tuning.SCREEN_SAMPLE_RANK * counts)
        costs += again * (sweep + listing(longer, n_y)) + in_full * n_y * exact_cost
        return int(counts[costs.argmin()]), float(n_x * costs.min())

    def _skipped(self, queries: Positions) -> Groups:
        """Return the groups under which some of the queries skip what they must."""
        if self._groups is not None:
            return np.asarray(self._groups[0])[queries], self._groups[1]
        return (queries, np.arange(len(self._y))) if self._own else None

    def _swept(self, queries: Positions) -> Neighbours:
        return nearest.across(self._exact.picked(queries), self._k, self._skipped(queries), Pairs.ALL)

    def _tiles(self, x: Operand, y: Operand) -> FormulaTiles:
        sides = Side(len(x.prepared), x), Side(len(y.prepared), y)
        return FormulaTiles(self._plan, *sides, x.prepared.shape[1], {}, self._y.options)

    def _ceilings(self, count: int) -> Floats:
        """Return for each query a bound that a few times `count` rows are likely to be under, from a sample of them.

        Starting from that, a list takes in a quarter as many rows as it would from nothing.
        """
        n_x, n_y = self._exact.n_x, self._exact.n_y
        size = min(max(n_y // count, 2 * tuning.SCREEN_SAMPLE_RANK), tuning.SCREEN_SAMPLE_ROWS, n_y)
        sample = np.random.default_rng(0).choice(n_y, size, replace=False)
        tiles, groups = self._tiles(self._x_bytes, self._y_bytes.take(sample)), self._skipped(np.arange(n_x))
        groups = groups and (groups[0], np.asarray(groups[1])[sample])
        return np.fmin(nearest.across(tiles, tuning.SCREEN_SAMPLE_RANK, groups, Pairs.ALL)[1][:, -1], np.inf)

    def _lowest(self, queries: Positions | None, count: int) -> Neighbours:
        """Return the rows with the lowest bounds for some queries or all, and the bounds as distances.

        A list may end early, in -1. In any case, no row that is left out has a lower bound than the last.
        """
        measure, ceilings = self._y.measure, self._ceilings(count) if queries is None else None
        tiles = self._tiles(self._x_bytes if queries is None else self._x_bytes.take(queries), self._y_bytes)
        if queries is None and self._own:
            rows, bounds = nearest.among(tiles, count, self._groups, ceilings)
        else:
            groups = self._groups if queries is None else self._skipped(queries)
            rows, bounds = nearest.across(tiles, count, groups, Pairs.ALL, ceilings)
        for block in row_blocks(bounds.shape):
            squares = np.fmin(bounds[block], np.inf if ceilings is None else ceilings[block, None], dtype=float)
            # An exact distance may itself be off by as much as is promised, and a tiny bound by an underflow.
            roots = np.sqrt(np.maximum(squares, 0) * (1 - self._share)) * (1 - 2e-4)
            roots = np.maximum(roots - (2e-6 if measure.normalises else 1e-17), 0)
            bounds[block] = measure.finished_values(*[roots**2] * len(measure.traced.slots))
        return rows, bounds

    def _attempt(self, queries: Positions | None, count: int) -> tuple[Positions, Floats, Positions]:
        """Return the nearest among `count` candidates, and which of the queries that leaves unsettled."""
        (rows, bounds), k = self._lowest(queries, count), self._k
        firsts = np.arange(len(rows)) if queries is None else queries
        found, distances = np.empty((len(rows), k), np.int64), np.empty((len(rows), k), self._y.dtype)

        def measure(span: range) -> None:
            part = slice(span.start, span.stop)
            listed, first = rows[part], np.broadcast_to(firsts[part, None], (len(span), count))
            exact, wanted = np.full(listed.shape, np.inf, self._y.dtype), listed >= 0
            # The first k give a distance to beat, which spares many of the others.
            wanted[:, k:] = False
            exact[wanted] = self._exact.paired(first[wanted], listed[wanted])
            wanted = ~wanted & (listed >= 0) & (bounds[part] <= exact[:, :k].max(axis=1, keepdims=True))
            exact[wanted] = self._exact.paired(first[wanted], listed[wanted])
            found[part], distances[part] = nearest.merged(self._exact, [(listed, exact)], k)

        run_spans(measure, len(rows), count * tuning.SCREEN_PAIRED_COST * self._exact.cost, self._y.options)
        return found, distances, np.flatnonzero(~(distances[:, -1] < bounds[:, -1]))

    def nearest(self) -> Neighbours:
        """Answer as `Source.nearest` does."""
        rows, distances, left = self._attempt(None, self._count)
        if len(left):
            rows[left], distances[left], still = self._attempt(left, tuning.SCREEN_LONGER_LISTS * self._count)
            left = left[still]
        if len(left):
            rows[left], distances[left] = self._swept(left)
        return rows, distances


def _exact_tiles(x: HeldRows | None, y: HeldRows, k: int, groups: Groups) -> FormulaTiles | None:
    """Return the tiles that the screen would stand before, if it is valid and worth a trial."""
    queries, measure, fitted = y if x is None else x, y.measure, y.fitted
    row_bytes = fitted.n_columns * fitted.dtype.itemsize
    wide = row_bytes >= tuning.SCREEN_ROW_BYTES and fitted.n_columns <= 30_000
    # Among the rows themselves, the sweep is half as long.
    least = tuning.SCREEN_ROWS_PER_NEIGHBOUR * (k + 3) * (2.5 if x is None else 1)
    if not (wide and host().multiplies_bytes and len(queries) >= tuning.INDEXED_QUERIES and len(y) >= least):
        return None
    if x is None and groups is not None and not np.array_equal(*groups):
        return None
    plain = fitted.weights is None and not fitted.learned and y.sizes is None
    if not (plain and measure.geometry in ("E", "E2") and measure.has_formula):
        return None
    if measure.extensive and measure.transform:  # its prepared rows are rounded too coarsely for the bound
        return None
    facts = queries.facts.joined(y.facts)
    largest_value = max(facts.high, -facts.low)
    if facts.gaps or not (measure.normalises or 1e-9 < largest_value < 1e12):
        return None
    if not all(isinstance(rows.values, np.ndarray) for rows in (queries, y)):
        return None
    exact = routes.tiles_for(queries, y)
    if not isinstance(exact, FormulaTiles):
        return None
    if row_bytes < tuning.SCREEN_WIDE_ROW_BYTES and exact.sweep_nanoseconds(x is None) < tuning.SCREEN_TRIAL_NS:
        return None
    return None if any(np.isnan(side.rows(ALL).prepared[:, 0]).any() for side in (exact.x, exact.y)) else exact


def screen(x: HeldRows | None, y: HeldRows, k: int, groups: Groups = None, share: float = 1) -> Screen | None:
    """Return the screened search, if it is valid and takes under a `share` of the sweep's time.

    None for x stands for y's own rows.
    """
    if (exact := _exact_tiles(x, y, k, groups)) is None:
        return None
    tried = Screen(x, y, exact, k, groups)
    return tried if tried.nanoseconds < share * exact.sweep_nanoseconds(x is None) else None
