"""The points of k-means, in blocks that each keep their own labels, bounds and sums."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from distal.cluster.rows import unit_of
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import INLINE, checkpoint, run, spans
from distal.kernels import lloyd
from distal.kernels.cpu import host
from distal.kernels.jit import Kernel, address

T = TypeVar("T")

#: The least values in a block, whatever the threads; and the terms between two chances for Ctrl-C.
_BLOCK, _PAUSE = 1 << 17, 1 << 30
#: In the frame, the largest value is about this: float32 then holds the squares of all that float64 can tell apart.
_TOP = 2.0**40


class Frame(NamedTuple):
    """Where k-means works: at (point - origin) * scale. The scale is a power of two."""

    origin: Floats
    scale: float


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
        self.arguments |= _addresses(centres=self.values, panels=self._panels, centre_lengths=self._lengths)
        self.arguments |= _addresses(loosening=self.loosening, numbers=self._numbers)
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


def _addresses(**arrays: Any) -> dict[str, float]:
    return {name: address(array) for name, array in arrays.items()}


class Block:
    """Some contiguous points, and how they stand to the latest centres."""

    def __init__(self, points: Floats, frame: Frame) -> None:
        n, self._columns = points.shape
        self._size, self.labels = points.itemsize, np.empty(n, np.intp)
        #: The squared lengths; by at least how much each point is nearer its centre than any other (after Hamerly,
        #: 2010); and its squared distance to that centre.
        self._lengths, self._margins, self._away = np.empty((3, n))
        self._arrays = {"points": points, "origin": frame.origin, "rough": np.empty(points.shape, np.float32)}
        state = {"labels": self.labels, "lengths": self._lengths, "margins": self._margins, "away": self._away}
        self._arguments = _addresses(**self._arrays, **state) | {"columns": self._columns, "scale": frame.scale}
        self._call(lloyd.rough_kernel(host(), self._size), {}, 1)
        self.total_square = float(self._lengths.sum())

    def _call(self, kernel: Kernel, arguments: dict[str, float], centres: int) -> None:
        for span in spans(len(self.labels), 1 + _PAUSE // (centres * self._columns)):
            checkpoint()
            kernel({**self._arguments, **arguments, "start": span.start, "stop": span.stop})

    def forget(self, k: int) -> None:
        """Take every point out of its cluster, before a start with k centres."""
        self.labels[:], self._margins[:] = k, 0
        self._sums, self._counts = np.zeros((k, self._columns)), np.zeros(k, np.intp)
        self._arguments |= _addresses(sums=self._sums, counts=self._counts)

    def assign(self, centres: Centres) -> tuple[Floats, Positions]:
        """Give each point to its nearest centre, and return each cluster's sum and count."""
        self._step(centres, tally=1)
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


class Blocks:
    """All the points. This is what the algorithm knows of them."""

    def __init__(self, points: Floats, most_centres: int, options: Options) -> None:
        self._points, self._options = np.ascontiguousarray(points), options
        n, columns = self.shape = points.shape
        sample = points[:: 1 + n // 64].astype(np.float64)
        self.frame = Frame(np.sort(sample, axis=0)[len(sample) // 2].copy(), min(_TOP / unit_of(points), 2.0**1000))
        # A block's sums stay small beside its points, and an even number of blocks keeps two threads busy to the end.
        count = n // max(_BLOCK // columns, 16 * most_centres) // 2 * 2 or 1
        parts = [partial(Block, part, self.frame) for part in np.array_split(self._points, count)]
        self._blocks = self._run(parts, n * columns)

    def _run(self, tasks: list[partial[T]], nanoseconds: float) -> list[T]:
        return run(tasks, self._options) if nanoseconds > INLINE else [task() for task in tasks]

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        """Return `step(block, *arguments)` for each block. The work is that of so many `centres` for every point."""
        nanoseconds = self.shape[0] * (4 + self.shape[1] * max(centres, 16) / 100) if centres else 0
        return self._run([partial(step, block, *arguments) for block in self._blocks], nanoseconds)

    def at(self, positions: Positions) -> Floats:
        """Return some points in the frame."""
        return (self._points[positions] - self.frame.origin) * self.frame.scale
