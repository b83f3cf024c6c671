"""The points of k-means, in blocks that each keep their own labels, bounds and sums."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from distal import tuning
from distal.cluster.kmeans.lloyd import CentreArrays, PointArrays, assign_points, round_points, square_distances
from distal.cluster.preconditions import unit_of
from distal.compiler.cpu import host
from distal.compiler.jit import Call
from distal.compiler.kernel import Doubles
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, run, run_calls, spans

T = TypeVar("T")

#: In the frame, the largest value is about this: float32 then holds the squares of all that float64 can tell apart.
_TOP = 2.0**40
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
    count = n // max(least // columns, 16 * most_centres) // 2 * 2 or 1 + (2 * n * (columns + 25) > least and n > 1)
    return [range(n * number // count, n * (number + 1) // count) for number in range(count)]


class Centres:
    """Centres in the frame, laid out for this processor."""

    def __init__(self, values: Floats) -> None:
        (self.k, columns), cpu = values.shape, host()
        # The centres are cut into even panels, each as wide as leaves registers for about four rows.
        needed = -(-self.k // (lanes := cpu.vector_bytes // 4))
        n_panels = -(-needed // (cpu.accumulators // 6 + cpu.accumulators % 6 // 2))
        vectors = -(-needed // n_panels)
        self._padded = np.zeros((padded := n_panels * vectors * lanes, columns))
        self.values = self._padded[: self.k]
        self.arrays = CentreArrays(
            vectors,
            min(tuning.KMEANS_TILE_ROWS, cpu.accumulators // vectors),
            self.values,
            panels=np.empty((n_panels, columns * vectors * lanes), np.float32),
            lengths=np.full(padded, np.inf, np.float32),
            numbers=np.arange(padded, dtype=np.int32),
            number_mask=(1 << padded.bit_length()) - 1,
            error=(columns + 12) * 2.0**-23,
            loosening=np.zeros(self.k + 1),
        )
        self.move(values)

    def move(self, values: Floats) -> float:
        """Take new places, and return the sum of the squared shifts."""
        steps, self.values[:], arrays = self.values - values, values, self.arrays
        shifts = np.sqrt(np.vecdot(steps, steps))
        np.add(shifts, shifts.max(), out=arrays.loosening[:-1])
        np.multiply(np.vecdot(values, values), 1 - arrays.error, out=arrays.lengths[: self.k])
        by_column = self._padded.reshape(len(arrays.panels), -1, values.shape[1]).mT
        np.multiply(by_column, -2, out=arrays.panels.reshape(by_column.shape))
        return float(shifts @ shifts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Centres, (self.values,), self.arrays.loosening

    def __setstate__(self, loosening: Floats) -> None:
        self.arrays.loosening[:] = loosening


class PointBlock:
    """Some contiguous points, with their labels and their part of the clusters' sums and counts."""

    def __init__(self, points: Floats, frame: Frame, weights: Doubles = _ALIKE) -> None:
        rough, labels = np.empty(points.shape, np.float32), np.empty(len(points), np.intp)
        lengths, margins, squares = np.empty((3, len(points)))
        self._arrays = PointArrays(
            points, weights, np.asarray(frame.origin, float), frame.scale, rough, lengths, labels, margins, squares
        )
        self.forget(0)
        _make(self._calls(partial(round_points.bind, self._arrays), 1))
        self.total_square = self._total(lengths)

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
        return vars(self) | {"_arrays": arrays, "_tallies": tallies, "_step": None}

    def __sizeof__(self) -> int:
        return sum(getattr(array, "nbytes", 0) for array in self._arrays)

    def _calls(self, bind: Callable[[range], Call], centres: int) -> list[Call]:
        n, columns = self._arrays.given.shape
        return list(map(bind, spans(n, 1 + tuning.KMEANS_TERMS_PER_CALL // (centres * columns))))

    def _unassign(self, k: int) -> None:
        self._arrays.labels[:], self._arrays.margins[:] = k, 0

    def forget(self, k: int) -> None:
        """Take every point out of its cluster, before a start with k centres."""
        self._unassign(k)
        self._tallies = np.zeros((k, len(self._arrays.origin))), np.zeros(k, np.intp)
        self._step: tuple[Centres, list[Call]] | None = None

    def step(self, centres: Centres) -> list[Call]:
        """Return the calls that `assign` makes. Centres move in place, so the same calls serve every step."""
        if self._step is None or self._step[0] is not centres:
            bind = partial(assign_points.bind, self._arrays, centres.arrays, *self._tallies)
            self._step = centres, self._calls(bind, centres.k)
        return self._step[1]

    def assign(self, centres: Centres) -> tuple[Floats, Positions]:
        """Give each point to its nearest centre, and return each cluster's sum and count."""
        _make(self.step(centres))
        return self._tallies

    def tallies(self) -> tuple[Floats, Positions]:
        """Return each cluster's sum and count."""
        return self._tallies

    def closest(self, centres: Centres) -> tuple[Positions, Floats]:
        """Return each point's nearest centre, and roughly the squared distance: 0 only if it is. Forgets clusters."""
        self._unassign(centres.k)
        sums, counts = self._tallies
        _make(self._calls(partial(assign_points.bind, self._arrays, centres.arrays, sums[:0], counts[:0]), centres.k))
        return self.labels, self._arrays.squares

    def cost(self, means: Centres) -> float:
        """Return the sum of the squared distances to the means of the points' clusters."""
        _make(self._calls(partial(square_distances.bind, self._arrays, means.values), 1))
        return self._total(self._arrays.squares)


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

    def assign(self, centres: Centres) -> list[tuple[Floats, Positions]]:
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
        self._blocks = self._run(
            [partial(PointBlock, self._points[run], self.frame, each[run]) for run in runs], n * columns
        )

    def _run(self, tasks: list[partial[T]], nanoseconds: float) -> list[T]:
        return run(tasks, self._options) if nanoseconds > tuning.THREAD_NS else [task() for task in tasks]

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        return self._run([partial(step, block, *arguments) for block in self._blocks], self._nanoseconds(centres))

    def _nanoseconds(self, centres: int) -> float:
        return self.shape[0] * (4 + self.shape[1] * max(centres, 16) / 100) if centres else 0

    def assign(self, centres: Centres) -> list[tuple[Floats, Positions]]:
        if (nanoseconds := self._nanoseconds(centres.k)) > tuning.CALL_NS:
            return super().assign(centres)
        run_calls([call for block in self._blocks for call in block.step(centres)], nanoseconds, self._options)
        return list(map(PointBlock.tallies, self._blocks))

    def at(self, positions: Positions) -> Floats:
        return self.frame.placed(self._points[positions])
