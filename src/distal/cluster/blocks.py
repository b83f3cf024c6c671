"""The points of k-means, in blocks that each keep their own labels, bounds and sums."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from distal.cluster.rows import unit_of
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import CALL, INLINE, checkpoint, run, run_calls, spans
from distal.kernels import lloyd
from distal.kernels.cpu import host
from distal.kernels.jit import Kernel, addresses

T = TypeVar("T")

#: The least values in a block, whatever the threads; and the terms between two chances for Ctrl-C.
_BLOCK, _PAUSE = 1 << 17, 1 << 30
#: In the frame, the largest value is about this: float32 then holds the squares of all that float64 can tell apart.
_TOP = 2.0**40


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
    count = n // max(_BLOCK // columns, 16 * most_centres) // 2 * 2 or 1 + (2 * n * (columns + 25) > _BLOCK and n > 1)
    return [range(n * number // count, n * (number + 1) // count) for number in range(count)]


class Centres:
    """Centres in the frame, laid out for the kernels."""

    def __init__(self, values: Floats) -> None:
        (k, columns), cpu = values.shape, host()
        self.k, (panels, self.vectors) = k, lloyd.panel_shape(cpu, k)
        padded, self._error = panels * self.vectors * cpu.vector_bytes // 4, lloyd.dot_error(columns)
        self._padded, self._lengths = np.zeros((padded, columns)), np.full(padded, np.inf, np.float32)
        self.values, self._panels = self._padded[:k], np.empty((panels, columns, padded // panels), np.float32)
        #: For each cluster, the most by which the last move can have cut a point's margin.
        self.loosening, self._numbers = np.zeros(k + 1), np.arange(padded, dtype=np.int32)
        self.arguments = {"k": k, "error": self._error, "places": (1 << padded.bit_length()) - 1}
        self.arguments |= addresses(centres=self.values, panels=self._panels, centre_lengths=self._lengths)
        self.arguments |= addresses(loosening=self.loosening, numbers=self._numbers)
        self.move(values)

    def move(self, values: Floats) -> float:
        """Take new places, and return the sum of the squared shifts."""
        steps, self.values[:] = self.values - values, values
        shifts = np.sqrt(np.vecdot(steps, steps))
        np.add(shifts, shifts.max(), out=self.loosening[:-1])
        np.multiply(np.vecdot(values, values), 1 - self._error, out=self._lengths[: self.k])
        np.multiply(self._padded.reshape(len(self._panels), -1, values.shape[1]).mT, -2, out=self._panels)
        return float(shifts @ shifts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Centres, (self.values,), self.loosening

    def __setstate__(self, loosening: Floats) -> None:
        self.loosening[:] = loosening


class Block:
    """Some contiguous points, and how they stand to the latest centres."""

    def __init__(self, points: Floats, frame: Frame) -> None:
        (n, self._columns), self._size, self._scale = points.shape, points.itemsize, frame.scale
        rough, lengths = np.empty(points.shape, np.float32), np.empty(n)
        self._fixed = {"points": points, "origin": frame.origin, "rough": rough, "lengths": lengths}
        #: By at least how much each point is nearer its centre than any other (after Hamerly, 2010); and its squared
        #: distance to that centre.
        self._margins, self._away = np.empty((2, n))
        self.labels, self._sums, self._counts = np.empty(n, np.intp), np.empty(0), np.empty(0, np.intp)
        self._locate()
        self._call(lloyd.rough_kernel(host(), self._size), {}, 1)
        self.total_square = float(lengths.sum())

    def _locate(self) -> None:
        state = {"labels": self.labels, "margins": self._margins, "away": self._away}
        self.arguments = addresses(**self._fixed, **state, sums=self._sums, counts=self._counts)
        self.arguments |= {"columns": self._columns, "scale": self._scale, "start": 0, "stop": len(self.labels)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy shares the points, and has its own standing to the centres."""
        vars(self).update(
            {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in state.items()}
        )
        self._locate()

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in (*self._fixed.values(), self.labels, self._margins, self._away))

    def _call(self, kernel: Kernel, arguments: dict[str, float], centres: int) -> None:
        for span in spans(len(self.labels), 1 + _PAUSE // (centres * self._columns)):
            checkpoint()
            kernel({**self.arguments, **arguments, "start": span.start, "stop": span.stop})

    def forget(self, k: int) -> None:
        """Take every point out of its cluster, before a start with k centres."""
        self.labels[:], self._margins[:] = k, 0
        self._sums, self._counts = np.zeros((k, self._columns)), np.zeros(k, np.intp)
        self.arguments |= addresses(sums=self._sums, counts=self._counts)

    def assign(self, centres: Centres) -> tuple[Floats, Positions]:
        """Give each point to its nearest centre, and return each cluster's sum and count."""
        self._step(centres, tally=1)
        return self.tallies()

    def tallies(self) -> tuple[Floats, Positions]:
        """Return each cluster's sum and count."""
        return self._sums, self._counts

    def _step(self, centres: Centres, **arguments: float) -> None:
        self._call(lloyd.step_kernel(host(), self._size, centres.vectors), centres.arguments | arguments, centres.k)

    def closest(self, centres: Centres) -> tuple[Positions, Floats]:
        """Return each point's nearest centre, and roughly the squared distance: 0 only if it is. Forgets clusters."""
        self.labels[:], self._margins[:] = centres.k, 0
        self._step(centres, tally=0, sums=0, counts=0)
        return self.labels, self._away

    def cost(self, means: Centres) -> float:
        """Return the sum of the squared distances to the means of the points' clusters."""
        self._call(lloyd.squares_kernel(host(), self._size), means.arguments, 1)
        return float(self._away.sum())


class Points(Protocol):
    """All the points, here or on a cluster. This is what the algorithm knows of them."""

    shape: tuple[int, ...]
    frame: Frame

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        """Return `step(block, *arguments)` for each block. The work is that of so many `centres` for every point."""

    def assign(self, centres: Centres) -> list[tuple[Floats, Positions]]:
        """Return `Block.assign` for each block."""
        return self.each(Block.assign, centres, centres=centres.k)

    def at(self, positions: Positions) -> Floats:
        """Return some points in the frame."""


class Blocks(Points):
    """Points in this process."""

    def __init__(self, points: Floats, most_centres: int, options: Options) -> None:
        self._points, self._options = np.ascontiguousarray(points), options
        n, columns = self.shape = points.shape
        self.frame = Frame.of(points[sampled(n)], unit_of(points))
        parts = [
            partial(Block, self._points[run.start : run.stop], self.frame) for run in cut(n, columns, most_centres)
        ]
        self._blocks = self._run(parts, n * columns)

    def _run(self, tasks: list[partial[T]], nanoseconds: float) -> list[T]:
        return run(tasks, self._options) if nanoseconds > INLINE else [task() for task in tasks]

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        return self._run([partial(step, block, *arguments) for block in self._blocks], self._nanoseconds(centres))

    def _nanoseconds(self, centres: int) -> float:
        return self.shape[0] * (4 + self.shape[1] * max(centres, 16) / 100) if centres else 0

    def assign(self, centres: Centres) -> list[tuple[Floats, Positions]]:
        if (nanoseconds := self._nanoseconds(centres.k)) > CALL:
            return super().assign(centres)
        calls = [{**block.arguments, **centres.arguments, "tally": 1} for block in self._blocks]
        run_calls(lloyd.step_kernel(host(), self._points.itemsize, centres.vectors), calls, nanoseconds, self._options)
        return list(map(Block.tallies, self._blocks))

    def at(self, positions: Positions) -> Floats:
        return self.frame.placed(self._points[positions])
