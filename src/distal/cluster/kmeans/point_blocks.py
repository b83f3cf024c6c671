"""The points of k-means, in blocks that each keep their own labels, bounds and sums."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from distal import tuning
from distal.cluster.kmeans.elkan import BytePoints, assign_wide_points
from distal.cluster.kmeans.lloyd import PointArrays, assign_points, round_points, square_distances
from distal.cluster.kmeans.moving_centres import MovingCentres
from distal.cluster.preconditions import unit_of
from distal.compiler.cpu import host
from distal.compiler.jit import Call
from distal.compiler.kernel import Doubles
from distal.engine.options import Options
from distal.engine.search.byte_rows import in_bytes
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, run, run_calls, spans

T = TypeVar("T")

#: In the frame, the largest value is about this: float32 then holds the squares of all that float64 can tell apart.
_TOP = 2.0**40
#: The most columns whose products in bytes fit 32 bits.
_MOST_BYTES = 30_000
#: The weights of points that all count alike.
_ALIKE = np.empty(0)


class Frame(NamedTuple):
    """Where k-means works: at (point - origin) * scale. The scale is a power of two."""

    origin: Floats
    scale: float

    @classmethod
    def of(cls, sample: Floats, unit: float) -> "Frame":
        """Return the frame of points with this `unit_of`, given those at `sampled` positions."""
        return cls(np.sort(sample.astype(np.float64), axis=0)[len(sample) // 2].copy(), min(_TOP / unit, 2.0**1000))

    def placed(self, points: Floats) -> Floats:
        """Return points in the frame."""
        return (points - self.origin) * self.scale


def sampled(n: int) -> Positions:
    """Return the positions of the points from which the origin is taken."""
    return np.arange(0, n, 1 + n // 64)


def cut(n: int, columns: int, most_centres: int) -> list[range]:
    """Return the points of each block. Sums round by block, so this depends on neither threads nor workers."""
    # A block's sums stay small beside its points, and an even number of blocks keeps two threads busy to the end.
    least = tuning.KMEANS_BLOCK_VALUES
    count = n // max(least // columns, 16 * most_centres)
    count = min(count, max(tuning.KMEANS_BLOCKS, count // 8)) // 2 * 2 or 1 + (2 * n * (columns + 25) > least and n > 1)
    return [range(n * number // count, n * (number + 1) // count) for number in range(count)]


def floors_pay(n: int, columns: int, most_centres: int) -> bool:
    """Tell whether the steps of `elkan` are quicker than those of `lloyd`."""
    if not tuning.KMEANS_FLOORED_COLUMNS <= columns <= _MOST_BYTES or most_centres < tuning.KMEANS_FLOORED_CENTRES:
        return False
    values = columns * most_centres
    return values >= tuning.KMEANS_FLOORED_VALUES and n * values >= tuning.KMEANS_FLOORED_TERMS


class PointBlock:
    """Some contiguous points, with their labels and their part of the clusters' sums and counts."""

    def __init__(self, points: Floats, frame: Frame, weights: Doubles = _ALIKE, floored: bool = False) -> None:
        # Points that keep floors are put in the frame in their own type, whose range must hold the scale.
        floored = floored and host().multiplies_bytes and 2.0**-60 < frame.scale < 2.0**80
        rough = np.empty((0 if floored else len(points), points.shape[1]), np.float32)
        labels = np.empty(len(points), np.intp)
        lengths, margins, squares = np.empty((3, len(points)))
        self._arrays = PointArrays(
            points, weights, np.asarray(frame.origin, float), frame.scale, rough, lengths, labels, margins, squares
        )
        self.forget(0)
        origin, narrow = self._arrays.origin, not host().byte_products
        self._rounded = in_bytes(points, origin, Options(threads=1), narrow) if floored else None
        if rounded := self._rounded:
            lengths[:] = np.square((np.sqrt(rounded.squares) + np.sqrt(rounded.errors)) * frame.scale)
        else:
            _make(self._calls(partial(round_points.bind, self._arrays), 1))
        self.total_square = self._total(rounded.squares * frame.scale**2 if rounded else lengths)

    def _total(self, values: Doubles) -> float:
        return float(values @ self._arrays.weights if len(self._arrays.weights) else values.sum())

    @property
    def labels(self) -> Positions:
        """Each point's cluster."""
        return self._arrays.labels

    def __getstate__(self) -> dict[str, Any]:
        """A copy shares the points, and has its own labels, margins and sums."""
        own = {name: getattr(self._arrays, name).copy() for name in ("labels", "margins", "squares")}
        arrays, tallies = self._arrays._replace(**own), tuple(array.copy() for array in self._tallies)
        return vars(self) | {"_arrays": arrays, "_tallies": tallies, "_floors": self._floors.copy(), "_step": None}

    def __sizeof__(self) -> int:
        return sum(getattr(array, "nbytes", 0) for array in (*self._arrays, *(self._rounded or ()), self._floors))

    def _calls(self, bind: Callable[[range], Call], centres: int) -> list[Call]:
        n, columns = self._arrays.given.shape
        return list(map(bind, spans(n, 1 + tuning.KMEANS_TERMS_PER_CALL // (centres * columns))))

    def _unassign(self, k: int) -> None:
        self._arrays.labels[:], self._arrays.margins[:] = k, 0

    def forget(self, k: int) -> None:
        """Take every point out of its cluster, before a start with k centres."""
        self._unassign(k)
        self._tallies = np.zeros((k, len(self._arrays.origin))), np.zeros(k, np.intp)
        self._floors = np.empty((0, 0), np.float32)
        self._step: tuple[MovingCentres, list[Call]] | None = None

    def step(self, centres: MovingCentres) -> list[Call]:
        """Return the calls that `assign` makes. Centres move in place, so the same calls serve every step."""
        if self._step is None or self._step[0] is not centres:
            self._step = centres, self._assigning(centres, *self._tallies)
        return self._step[1]

    def _assigning(self, centres: MovingCentres, sums: Doubles, counts: Positions) -> list[Call]:
        points, (n, columns) = self._arrays, self._arrays.given.shape
        if (rounded := self._rounded) is None:
            return self._calls(partial(assign_points.bind, points, centres.as_floats(), sums, counts), centres.k)
        arrays = centres.as_bytes(rounded.narrow, rounded.levels.shape[1] // 4)
        if not (lasting := 0 < len(counts) <= tuning.KMEANS_LASTING_FLOORS * columns):
            floors = np.empty((min(n, tuning.KMEANS_FLOORED_CHUNK), len(arrays.drift)), np.float32)
        elif (floors := self._floors).shape != (n, len(arrays.drift)):
            self._floors = floors = np.empty((n, len(arrays.drift)), np.float32)
        room = np.zeros(arrays.rough.shape[1], np.float32), np.empty(centres.k, np.intp)
        held = BytePoints(rounded, points.origin.astype(points.given.dtype), lasting, floors, *room)
        return self._calls(partial(assign_wide_points.bind, points, held, arrays, sums, counts), centres.k)

    def assign(self, centres: MovingCentres) -> tuple[Floats, Positions]:
        """Give each point to its nearest centre, and return each cluster's sum and count."""
        _make(self.step(centres))
        return self._tallies

    def tallies(self) -> tuple[Floats, Positions]:
        """Return each cluster's sum and count."""
        return self._tallies

    def closest(self, centres: MovingCentres) -> tuple[Positions, Floats]:
        """Return each point's nearest centre, and roughly the squared distance: 0 only if it is. Forgets clusters."""
        self._unassign(centres.k)
        sums, counts = self._tallies
        _make(self._assigning(centres, sums[:0], counts[:0]))
        return self.labels, self._arrays.squares

    def cost(self, means: MovingCentres) -> float:
        """Return the sum of the squared distances to the means of the points' clusters."""
        return self._total(self.exact_squares(means))

    def exact_squares(self, centres: MovingCentres) -> Doubles:
        """Return each point's squared distance to the centre of its cluster."""
        _make(self._calls(partial(square_distances.bind, self._arrays, centres.values), 1))
        return self._arrays.squares


def _make(calls: list[Call]) -> None:
    for call in calls:
        checkpoint()
        call()


class Points(Protocol):
    """All the points, here or on a cluster. This is what the algorithm knows of them."""

    shape: tuple[int, ...]
    frame: Frame
    #: How much each point counts, all above 0; or None for alike.
    weights: Doubles | None = None

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        """Return `step(block, *arguments)` for each block. The work is that of so many `centres` for every point."""

    def assign(self, centres: MovingCentres) -> list[tuple[Floats, Positions]]:
        """Return `PointBlock.assign` for each block."""
        return self.each(PointBlock.assign, centres, centres=centres.k)

    def at(self, positions: Positions) -> Floats:
        """Return some points in the frame."""


class LocalPoints(Points):
    """Points in this process."""

    def __init__(self, points: Floats, most_centres: int, options: Options, weights: Doubles | None = None) -> None:
        self._points, self._options, self.weights = np.ascontiguousarray(points), options, weights
        n, columns = self.shape = points.shape
        self.frame = Frame.of(points[sampled(n)], unit_of(points))
        each = _ALIKE if weights is None else weights
        runs = [slice(run.start, run.stop) for run in cut(n, columns, most_centres)]
        block = partial(PointBlock, floored=floors_pay(n, columns, most_centres))
        self._blocks = self._run(
            [partial(block, self._points[run], self.frame, each[run]) for run in runs], n * columns
        )

    def _run(self, tasks: list[partial[T]], nanoseconds: float) -> list[T]:
        return run(tasks, self._options) if nanoseconds > tuning.THREAD_NS else [task() for task in tasks]

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        return self._run([partial(step, block, *arguments) for block in self._blocks], self._nanoseconds(centres))

    def _nanoseconds(self, centres: int) -> float:
        return self.shape[0] * (4 + self.shape[1] * max(centres, 16) / 100) if centres else 0

    def assign(self, centres: MovingCentres) -> list[tuple[Floats, Positions]]:
        if (nanoseconds := self._nanoseconds(centres.k)) > tuning.CALL_NS:
            return super().assign(centres)
        run_calls([call for block in self._blocks for call in block.step(centres)], nanoseconds, self._options)
        return list(map(PointBlock.tallies, self._blocks))

    def at(self, positions: Positions) -> Floats:
        return self.frame.placed(self._points[positions])
