"""The tile of dynamic time warping (Sakoe and Chiba, 1978).

For series x and y, the least cost of a path that ends by matching step i with step j is

    D[i, j] = |x[i] - y[j]|^2 + min(D[i - 1, j], D[i, j - 1], D[i - 1, j - 1]),

from D[-1, -1] = 0. Each cell waits for its neighbours, so one pair cannot fill a vector. Each lane therefore holds
another pair: one series x is broadcast against a panel of series y, which are of about one length. A pass along the
panel works out a few rows of D in registers, and only the last of them goes to memory. A lane whose series is shorter
than the panel runs on past its end, which changes no cell before that.

All sums are in float64, since a long path would round float32 past the promised error. Swapping x and y changes no
bit, so either side may be the one in the lanes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.compiler.jit import aligned
from distal.compiler.kernel import Constant, Doubles, Flags, Floats, Ints, kernel
from distal.compiler.vectors import Vector, fused, greater, lesser, load, register_lanes, store
from distal.formulas.sequences import Sequences

#: A sum of squares below this may have lost digits to underflow, which takes values below the second number.
_LEAST_SUM, _TINY_VALUE = 2.0**-900, 2.0**-390
#: Differences times this, or divided by it, bring any sum that has underflowed or overflowed into range.
_RESCALING = 2.0**600


class SeriesBatch(NamedTuple):
    """Some series: all their steps by channels, where each starts, and the positions of those to measure."""

    steps: Floats
    starts: Ints
    order: Ints

    def length(self, series: int) -> int:
        """Return the number of steps in a series."""
        return int(self.starts[series + 1] - self.starts[series])


class Variant(NamedTuple):
    """What the kernel is compiled for."""

    lanes: int
    #: The rows of D in one pass.
    rows: int
    windowed: bool
    multichannel: bool
    #: Multiplies each difference.
    scale: float


class WarpingMemory(NamedTuple):
    """The kernel's memory. The first four arrays have a vector for each entry."""

    #: The series in the lanes, by step and then channel.
    panel: Doubles
    #: The last row of D, from column -1 on.
    row: Doubles
    #: For each diagonal j - i of D: 0 inside the lane's band, and infinity outside it.
    barriers: Doubles
    #: The length of each lane's series; 0 where that pair is not wanted.
    lengths: Doubles
    #: The steps of x in this pass, by channels.
    current: Doubles
    #: Where the next call goes on: the places in the orders of y and of x, and the rows of D that are done.
    place: Ints
    #: Subtracting by a multiply-add gives the same bits, and leaves the adders of AMD's cores to the minima. LLVM would
    #: turn it back if it knew this factor.
    minus_one: float = -1.0


def _pack(y: SeriesBatch, first: int, panel: Doubles, lanes: int) -> None:
    """Interleave the series from `y.order[first]` on, of which that is the longest. Unused places get 0."""
    channels, longest = y.steps.shape[1], y.length(y.order[first])
    for entry in range(longest * channels):
        store(panel, entry * lanes, np.full(lanes, 0.0, np.float64))
    for lane in range(min(lanes, len(y.order) - first)):
        series = y.order[first + lane]
        for step in range(y.length(series)):
            for channel in range(channels):
                panel[(step * channels + channel) * lanes + lane] = y.steps[y.starts[series] + step, channel]


class _Bands(NamedTuple):
    """The diagonals j - i that the lanes' bands reach: those of any lane, and those of every lane."""

    lowest: int
    highest: int
    shared_lowest: int
    shared_highest: int


def _bands(n: int, shortest: int, longest: int, window: int) -> _Bands:
    """Return the bands of n steps against these lengths. Each widens by the difference, on the longer side."""
    lowest, highest = min(0, shortest - n) - window, max(0, longest - n) + window
    return _Bands(max(lowest, -n), min(highest, longest), min(0, longest - n) - window, max(0, shortest - n) + window)


def _raise_barriers(work: WarpingMemory, n: int, window: int, bands: _Bands, variant: Variant) -> None:
    """Fill in the barriers of each diagonal that a pass can touch."""
    lanes, first = variant.lanes, bands.lowest - variant.rows
    surplus, infinity = load(work.lengths, 0, lanes) - n, np.full(lanes, math.inf, np.float64)
    low, high = lesser(surplus, 0.0) - window, greater(surplus, 0.0) + window
    for diagonal in range(first, bands.highest + variant.rows):
        store(
            work.barriers, (diagonal - first) * lanes, np.where((low <= diagonal) & (high >= diagonal), 0.0, infinity)
        )


def _take_steps(x: SeriesBatch, series: int, top: int, current: Doubles, variant: Variant) -> None:
    """Copy the steps of a pass. The first pass is filled up with infinite ones, which no path goes through."""
    first = x.starts[series] + top
    for channel in range(current.shape[1] if variant.multichannel else 1):
        for r in list(range(variant.rows)):
            current[r, channel] = x.steps[first + r, channel] if top + r >= 0 else math.inf


def _plus_square(total: Vector, difference: Vector, scale: float) -> Vector:
    scaled = difference if scale == 1 else difference * scale
    return fused(scaled, scaled, total)


def _next_cells(
    work: WarpingMemory, column: int, xs: list[Vector], left: list[Vector], barrier: int | None, variant: Variant
) -> list[Vector]:
    """Return a column of a pass from the one to its `left`. Both start with the row above the pass.

    `barrier` is the place of the first row's barrier, or None if all these cells are inside the bands.
    """
    lanes, scale, offsets = variant.lanes, variant.scale, list(range(variant.rows))
    channels = work.current.shape[1] if variant.multichannel else 1
    costs = [np.full(lanes, 0.0, np.float64) for _ in offsets]
    if variant.multichannel:
        for channel in range(channels):
            y = load(work.panel, (column * channels + channel) * lanes, lanes)
            costs = [_plus_square(costs[r], y - work.current[r, channel], scale) for r in offsets]
    cells, y = [load(work.row, (column + 1) * lanes, lanes) for _ in left], load(work.panel, column * lanes, lanes)
    for r in offsets:
        best = lesser(lesser(left[r], left[r + 1]), cells[r])
        if barrier is not None:
            best = best + load(work.barriers, (barrier - r) * lanes, lanes)
        cell = best + costs[r] if variant.multichannel else _plus_square(best, fused(y, work.minus_one, xs[r]), scale)
        cells = [cell if place == r + 1 else old for place, old in enumerate(cells)]
    store(work.row, (column + 1) * lanes, cells[variant.rows])
    return cells


def _advance(work: WarpingMemory, top: int, longest: int, bands: _Bands, variant: Variant) -> int:
    """Work out the rows of D from `top` on, and return how many columns that took."""
    lanes, rows = variant.lanes, variant.rows
    zero, infinity = np.full(lanes, 0.0, np.float64), np.full(lanes, math.inf, np.float64)
    start, stop = max(0, top + bands.lowest), min(longest, top + rows + bands.highest)
    xs = [np.full(lanes, work.current[r, 0], np.float64) for r in range(rows)]
    corner = load(work.row, start * lanes, lanes) if start > 0 else zero if top == 0 else infinity
    cells = [corner if r == 0 else zero if top + r == 0 else infinity for r in range(rows + 1)]
    inner_start, inner_stop, first_barrier = start, stop, top + bands.lowest - rows
    if variant.windowed:
        inner_start = min(stop, max(start, top + rows - 1 + bands.shared_lowest))
        inner_stop = max(inner_start, min(stop, top + 1 + bands.shared_highest))
        for column in range(start, inner_start):
            cells = _next_cells(work, column, xs, cells, column - first_barrier, variant)
    for column in range(inner_start, inner_stop):
        cells = _next_cells(work, column, xs, cells, None, variant)
    if variant.windowed:
        for column in range(inner_stop, stop):
            cells = _next_cells(work, column, xs, cells, column - first_barrier, variant)
    return stop - start


def _choose_lanes(y: SeriesBatch, first: int, wanted: Flags, lengths: Doubles) -> tuple[int, int]:
    """Note the lengths of the panel's wanted series, and return the shortest and the longest; both 0 for none."""
    shortest, longest = 0, 0
    for lane in range(len(lengths)):
        lengths[lane] = 0.0
        if first + lane < len(y.order) and wanted[y.order[first + lane]]:
            shortest = y.length(y.order[first + lane])
            lengths[lane], longest = shortest, max(longest, shortest)
    return shortest, longest


@kernel
def warp(
    x: SeriesBatch,
    y: SeriesBatch,
    wanted: Flags,
    sums: Doubles,
    window: int,
    work: WarpingMemory,
    budget: int,
    variant: Constant[Variant],
) -> bool:
    """Write the wanted pairs' least sums, and return True; or return False once about `budget` columns are passed.

    `y.order` starts with the longest series. The next call goes on where this one has stopped.
    """
    lanes, rows = variant.lanes, variant.rows
    first, position, done = work.place[0], work.place[1], work.place[2]
    while first < len(y.order):
        if position == 0 and done == 0:
            _pack(y, first, work.panel, lanes)
        while position < len(x.order):
            series = x.order[position]
            shortest, longest = _choose_lanes(y, first, wanted[series], work.lengths)
            n = x.length(series) if longest > 0 else 0
            bands = _bands(n, shortest, longest, window)
            if done == 0 and n > 0:
                for column in range(longest + 1):
                    store(work.row, column * lanes, np.full(lanes, math.inf, np.float64))
                if variant.windowed:
                    _raise_barriers(work, n, window, bands, variant)
            for top in range(done if done > 0 else -(-n % rows), n, rows):
                _take_steps(x, series, top, work.current, variant)
                budget -= _advance(work, top, longest, bands, variant)
                if budget < 0:
                    work.place[0], work.place[1], work.place[2] = first, position, top + rows
                    return False
            for lane in range(lanes):
                if work.lengths[lane] > 0:
                    sums[series, y.order[first + lane]] = work.row[int(work.lengths[lane]) * lanes + lane]
            position, done = position + 1, 0
        first, position = first + lanes, 0
    return True


def _vectors(count: int, lanes: int) -> Doubles:
    """Return room for so many vectors, none of which lies across two cache lines."""
    return aligned(8 * count * lanes).view(np.float64)


def _least_sums(
    x: SeriesBatch, y: SeriesBatch, wanted: Flags, sums: Doubles, window: int | None, scale: float
) -> Iterator[None]:
    """Run the kernel with y in the lanes, and yield between its calls."""
    if not len(x.order) or not len(y.order):
        return
    n, m, channels = int(np.diff(x.starts)[x.order].max()), y.length(y.order[0]), x.steps.shape[1]
    narrow = len(y.order) <= register_lanes(8) and n * m > tuning.NARROW_WARPING_CELLS
    vectors, rows = tuning.NARROW_WARPING_TILE if narrow else tuning.WARPING_TILE
    lanes = vectors * register_lanes(8)
    variant = Variant(lanes, rows, window is not None, channels > 1, scale)
    counts = m * channels, m + 1, n + m + 2 * rows + 1 if variant.windowed else 0, 1
    panel, row, barriers, lengths = (_vectors(count, lanes) for count in counts)
    work = WarpingMemory(panel, row, barriers, lengths, np.empty((rows, channels)), np.zeros(3, np.int64))
    budget = int(tuning.CALL_NS / tuning.WARPING_CELL_NS / (lanes * rows * channels))
    go_on = warp.bind(x, y, wanted, sums, n + m if window is None else min(int(window), n + m), work, budget, variant)
    while not go_on():
        yield


def _outliers(x_lengths: Ints, y_lengths: Ints) -> int:
    """Return how many of the longest y are better broadcast, since in a panel most lanes beside them would be idle.

    Both lists start with the longest. A panel costs the length of its first series, for each step that is broadcast.
    """
    lanes, x_steps = tuning.WARPING_TILE[0] * register_lanes(8), int(x_lengths.sum())
    x_panels, ys = int(x_lengths[::lanes].sum()), y_lengths.tolist()
    costs = [sum(ys[:count]) * x_panels + x_steps * sum(ys[count::lanes]) for count in range(min(lanes, len(ys) + 1))]
    return costs.index(min(costs))


def _both_ways(
    x: SeriesBatch, y: SeriesBatch, wanted: Flags, sums: Doubles, window: int | None, scale: float
) -> Iterator[None]:
    """Write the wanted pairs' least sums, with whichever side in the lanes keeps more of them busy."""
    count = _outliers(np.diff(x.starts)[x.order], np.diff(y.starts)[y.order])
    yield from _least_sums(x, y._replace(order=y.order[count:]), wanted, sums, window, scale)
    if count:
        longest, turned = y.order[:count], np.ascontiguousarray(sums.T)
        yield from _least_sums(y._replace(order=longest), x, np.ascontiguousarray(wanted.T), turned, window, scale)
        sums[:, longest] = turned[longest].T


def _has_tiny_values(series: Sequences) -> bool:
    sizes = np.abs(series.items, dtype=np.float64)
    return bool(((sizes > 0) & (sizes < _TINY_VALUE)).any())


def _long_and_equal(x: Sequences, y: Sequences) -> Iterator[tuple[int, int]]:
    """Yield the pairs of long series that are equal. A medoid meets itself, and that pair could outlast all others."""
    for i in np.flatnonzero(x.lengths >= tuning.COMPARED_STEPS).tolist():
        steps = x.items[x.starts[i] : x.starts[i + 1]]
        alike = (y.lengths == len(steps)) & (y.items[y.starts[:-1], 0] == steps[0, 0])
        for j in np.flatnonzero(alike).tolist():
            if np.array_equal(steps, y.items[y.starts[j] : y.starts[j + 1]]):
                yield i, j


def fill_warped(x: Sequences, y: Sequences, out: Floats, window: int | None = None) -> Iterator[None]:
    """Write the distances that `out` asks for with a NaN, and yield between the kernel's calls."""
    first, second = (SeriesBatch(each.items, each.starts, np.argsort(-each.lengths, kind="stable")) for each in (x, y))
    for pair in _long_and_equal(x, y):
        out[pair] = 0
    wanted, sums = np.isnan(out), np.ones(out.shape)
    yield from _both_ways(first, second, wanted, sums, window, 1.0)
    distances, overflowed, small = np.sqrt(sums), sums == math.inf, sums < _LEAST_SUM
    underflowed = small & (small.any() and (_has_tiny_values(x) or _has_tiny_values(y)))
    for lost, scale in ((overflowed, 1 / _RESCALING), (underflowed, _RESCALING)):
        if lost.any():
            yield from _both_ways(first, second, lost, sums, window, scale)
            with np.errstate(over="ignore"):
                distances[lost] = np.sqrt(sums[lost]) / scale
    with np.errstate(over="ignore"):
        np.copyto(out, distances, where=wanted)
