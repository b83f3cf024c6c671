"""Nearest rows under Euclidean distance on wide rows, screened in 8-bit integers. The answers do not change.

A row x is rounded to s q, with q in bytes and an error e = |x - s q|. For r = |x| + e, Cauchy and Schwarz give
|x.y - s s' q.q'| <= e r' + r e', and so a lower bound on each distance at a quarter of the cost. A sweep keeps the rows
with the lowest bounds, and those are measured exactly. A query is settled once its k-th exact distance is under the
last bound kept, since no row left out can then be as near. The others get a longer list, and at last the full sweep.
"""

import numpy as np

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address
from distal.engine.formula_tiles import FormulaTiles, Operand, Side
from distal.engine.rows import routes
from distal.engine.rows.held import ALL, HeldRows
from distal.engine.search import nearest
from distal.engine.search.nearest import Neighbours
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_kernel
from distal.formulas.expression import Expr, X, Y, apply, node
from distal.formulas.operations import largest, maximum, sqrt, total
from distal.pairwise.along import row_kernel
from distal.pairwise.epilogue import Pairs
from distal.pairwise.plan import CENTRE, Plan
from distal.pairwise.tile import PANEL_LIMIT
from distal.pairwise.variants import TOLERANCE, weigh


def _rounding() -> tuple[Expr, tuple[Expr, ...]]:
    """Return a row's bytes, and its stats: s, e, r, a little under |x|^2, and 128 times the sum of the bytes."""
    x, whole = X - CENTRE, 1.5 * 2.0**52
    step = maximum(largest(abs(x)), 1e-30) / 127
    levels, squares = x * (1 / step) + whole - whole, total(x * x)
    error = sqrt(total((x - step * levels) ** 2))
    stats = step, error, sqrt(squares) + error, squares * (1 - TOLERANCE), 128 * total(levels)
    return weigh(levels, False), tuple(weigh(stat, False) for stat in stats)


def _bound() -> Plan:
    """Return the lower bound on the squared distance. Y's bytes have 128 added, as the instruction takes them."""
    (s, e, r, n, offset), (t, f, q, m, _) = ([node(f"{side}_stats", tag=i) for i in range(5)] for side in "xy")
    products = apply("sum", apply("byte_products", X, Y)) - offset
    return Plan(4, (n + m) - 2 * (s * t * products + (e * q + r * f)))


_ROUNDING, _BOUND = _rounding(), _bound()


def _in_bytes(points: Floats, centre: Floats, rows: HeldRows) -> Operand:
    (n_rows, n_columns), words = points.shape, -(-points.shape[1] // 4)
    levels, stats = np.zeros((n_rows, 4 * words), np.int8), np.zeros((5, n_rows + PANEL_LIMIT), np.float32)
    kernel = row_kernel(host(), *_ROUNDING, (points.itemsize, 8, 4), as_bytes=True)
    places = {"values": points, "out": levels, "stats": stats, "exact_centre": centre}
    # This covers float32's rounding in the bound, most of all that of the products with their offset of 128.
    tolerance = 2.0**-22 * (8 + np.sqrt(n_columns) * (2 + words // 128))
    arguments = {name: address(array) for name, array in places.items()}
    arguments |= {"columns": n_columns, "out_stride": 4 * words, "stats_stride": stats.shape[1], "tolerance": tolerance}
    run_kernel(kernel.over(arguments), n_rows, n_columns, rows.options)
    return Operand(levels.view(np.uint32), stats)


class _Screen:
    def __init__(self, x: HeldRows | None, y: HeldRows, exact: FormulaTiles, k: int) -> None:
        self._own, self._queries, self._y, self._exact, self._k = x is None, y if x is None else x, y, exact, k
        x_points, y_points = (side.rows(ALL).prepared for side in (exact.x, exact.y))

        def rounded() -> tuple[Floats, Operand, Operand]:
            centre = np.nan_to_num(y_points[:: len(y_points) // 256 + 1].mean(axis=0, dtype=float))
            signed = _in_bytes(y_points, centre, y)
            return centre, signed, Operand(signed.prepared ^ np.uint32(0x80808080), signed.stats)

        centre, signed, self._y_bytes = y.remembered("bytes", rounded)
        self._x_bytes = signed if x is None else _in_bytes(x_points, centre, y)

    def _lowest(self, queries: Positions | None, count: int) -> Neighbours:
        """Return the rows with the lowest bounds for some queries or all, and the bounds as distances."""
        x, measure = self._x_bytes if queries is None else self._x_bytes.take(queries), self._y.measure
        sides = Side(len(x.prepared), x), Side(len(self._y), self._y_bytes)
        tiles = FormulaTiles(_BOUND, *sides, x.prepared.shape[1], {}, self._y.options)
        if self._own and queries is None:
            rows, squares = nearest.among(tiles, count, None)
        else:
            rows, squares = nearest.across(tiles, count, self._selves(queries), Pairs.ALL)
        # An exact distance may itself be off by as much as is promised.
        roots = np.maximum(np.sqrt(np.maximum(squares, 0, dtype=float)) * (1 - 2e-4) - 2e-6 * measure.normalises, 0)
        return rows, measure.finished_values(*[roots**2] * len(measure.traced.slots))

    def _selves(self, queries: Positions | None) -> nearest.Groups:
        return (queries, np.arange(len(self._y))) if self._own and queries is not None else None

    def attempt(self, queries: Positions | None, count: int) -> tuple[Positions, Floats, Positions]:
        """Return the nearest among `count` candidates, and which of the queries that leaves unsettled."""
        (rows, bounds), k = self._lowest(queries, count), self._k
        firsts = np.broadcast_to((np.arange(len(rows)) if queries is None else queries)[:, None], rows.shape)
        distances = np.full(rows.shape, np.inf, self._y.dtype)
        # The first k give a distance to beat, which spares most of the others.
        distances[:, :k] = self._exact.paired(firsts[:, :k].ravel(), rows[:, :k].ravel()).reshape(-1, k)
        open_ = bounds <= distances[:, :k].max(axis=1, keepdims=True)
        open_[:, :k] = False
        distances[open_] = self._exact.paired(firsts[open_], rows[open_])
        used = k + int(open_.sum(axis=1).max())
        rows, distances = nearest.merged(self._exact, [(rows[:, :used], distances[:, :used])], k)
        return rows, distances, np.flatnonzero(~(distances[:, -1] < bounds[:, -1]))

    def search(self) -> Neighbours | None:
        """Return the nearest rows, or None if the bounds are too loose on these rows to save time."""
        k, n_x = self._k, len(self._queries)
        trial = np.arange(tuning.SCREEN_TRIAL_QUERIES) * n_x // tuning.SCREEN_TRIAL_QUERIES
        counts = (count for count in (2 * k + 6, 5 * k + 10, 12 * k + 24) if 30 * count < len(self._y))
        count = next(
            (
                count
                for count in counts
                if len(self.attempt(trial, count)[2]) <= tuning.SCREEN_TRIAL_QUERIES * (1 - tuning.SCREEN_SETTLED_SHARE)
            ),
            0,
        )
        if not count:
            return None
        rows, distances, left = self.attempt(None, count)
        if len(left):
            rows[left], distances[left], still = self.attempt(left, 4 * count)
            left = left[still]
        if len(left):
            tiles = routes.tiles_for(self._queries.take(left), self._y)
            rows[left], distances[left] = nearest.across(tiles, k, self._selves(left), Pairs.ALL)
        return rows, distances


def screened(x: HeldRows | None, y: HeldRows, k: int) -> Neighbours | None:
    """Return the k nearest rows of y, if the screen is valid and saves time. None for x stands for y's own rows."""
    queries, measure, fitted = y if x is None else x, y.measure, y.fitted
    wide = fitted.n_columns * fitted.dtype.itemsize >= tuning.SCREEN_ROW_BYTES and fitted.n_columns <= 30_000
    least = (
        tuning.SCREEN_ROWS_PER_NEIGHBOUR * (k + 3) * (2.5 if x is None else 1)
    )  # Among the rows themselves, the sweep is half as long.
    if not (wide and host().byte_products and len(queries) >= tuning.INDEXED_QUERIES and len(y) >= least):
        return None
    if (
        not (measure.geometry and measure.has_formula)
        or fitted.weights is not None
        or fitted.learned
        or y.sizes is not None
    ):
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
    if any(np.isnan(side.rows(ALL).prepared[:, 0]).any() for side in (exact.x, exact.y)):
        return None
    return _Screen(x, y, exact, k).search()
