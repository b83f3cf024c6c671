"""The centres of k-means, laid out for the kernels of this processor."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.cluster.kmeans.elkan import PANEL_VECTORS, ROUNDED_DOWN, SUMMED_VECTORS, ByteCentres
from distal.cluster.kmeans.lloyd import CentreArrays
from distal.compiler.cpu import host
from distal.compiler.jit import aligned
from distal.engine.options import Options
from distal.engine.search.byte_rows import in_bytes
from distal.engine.source import Floats


def _by_column(rows: NDArray[Any], n_panels: int) -> NDArray[Any]:
    return rows.reshape(n_panels, -1, rows.shape[1]).mT


class MovingCentres:
    """Centres in the frame. They move in place, and so do the layouts that have been asked for."""

    def __init__(self, values: Floats) -> None:
        self.k, self.values = len(values), np.array(values, np.float64, order="C")
        self._shifts, self._drift = np.zeros(self.k + 1), np.zeros(self.k, np.float32)
        self._floats: CentreArrays | None = None
        self._bytes: dict[bool, ByteCentres] = {}
        # Blocks on several threads ask for a layout at once. A second copy of it would never be moved.
        self._lock = threading.Lock()

    def move(self, values: Floats) -> float:
        """Take new places, and return the sum of the squared shifts."""
        steps, self.values[:] = self.values - values, values
        shifts = np.sqrt(np.vecdot(steps, steps), out=self._shifts[:-1])
        self._drift = np.nextafter((self._drift + shifts).astype(np.float32), np.float32(np.inf))
        if self._floats:
            self._fill_floats(self._floats)
        for narrow, arrays in self._bytes.items():
            self._fill_bytes(arrays, narrow)
        return float(shifts @ shifts)

    def as_floats(self) -> CentreArrays:
        """Return what `assign_points` reads."""
        with self._lock:
            return self._as_floats()

    def _as_floats(self) -> CentreArrays:
        if self._floats is None:
            columns, cpu = self.values.shape[1], host()
            # The centres are cut into even panels, each as wide as leaves registers for about four rows.
            needed = -(-self.k // (lanes := cpu.vector_bytes // 4))
            n_panels = -(-needed // (cpu.accumulators // 6 + cpu.accumulators % 6 // 2))
            vectors = -(-needed // n_panels)
            padded = n_panels * vectors * lanes
            arrays = CentreArrays(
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
            self._fill_floats(arrays)
            self._floats = arrays
        return self._floats

    def _fill_floats(self, arrays: CentreArrays) -> None:
        np.add(self._shifts[:-1], self._shifts.max(), out=arrays.loosening[:-1])
        np.multiply(np.vecdot(self.values, self.values), 1 - arrays.error, out=arrays.lengths[: self.k])
        padded = np.zeros((len(arrays.lengths), self.values.shape[1]), np.float32)
        padded[: self.k] = self.values
        by_column = _by_column(padded, len(arrays.panels))
        np.multiply(by_column, -2, out=arrays.panels.reshape(by_column.shape))

    def as_bytes(self, narrow: bool, words: int) -> ByteCentres:
        """Return what `assign_wide_points` reads, for points that were rounded to so many words."""
        with self._lock:
            return self._as_bytes(narrow, words)

    def _as_bytes(self, narrow: bool, words: int) -> ByteCentres:
        if narrow not in self._bytes:
            lanes = host().vector_bytes // 4
            width, summed = PANEL_VECTORS * lanes, SUMMED_VECTORS * lanes
            n_panels = -(-self.k // width)
            steps, squares, errors, drift = np.zeros((4, n_panels * width), np.float32)
            squares[self.k :] = np.inf
            rough = (
                aligned(4 * self.k * -(-self.values.shape[1] // summed) * summed).view(np.float32).reshape(self.k, -1)
            )
            rough[:] = 0
            panels = aligned(4 * n_panels * words * width).view(np.int32).reshape(n_panels, -1)
            rows = host().accumulators // (PANEL_VECTORS + 1)
            arrays = ByteCentres(rows, self.values, rough, panels, steps, squares, errors, self._shifts, drift)
            self._fill_bytes(arrays, narrow)
            self._bytes[narrow] = arrays
        return self._bytes[narrow]

    def _fill_bytes(self, arrays: ByteCentres, narrow: bool) -> None:
        k, columns = self.values.shape
        rounded = in_bytes(self.values, np.zeros(columns), Options(threads=1), narrow)
        words = np.zeros((len(arrays.steps), rounded.levels.shape[1] // 4), np.int32)
        words[:k] = rounded.words("y").view(np.int32)
        by_column = _by_column(words, len(arrays.panels))
        arrays.panels.reshape(by_column.shape)[:] = by_column
        arrays.rough[:, :columns], arrays.drift[:k], arrays.steps[:k] = self.values, self._drift, -2 * rounded.steps
        arrays.squares[:k], arrays.errors[:k] = rounded.squares * ROUNDED_DOWN, np.sqrt(rounded.errors) / ROUNDED_DOWN

    def __reduce__(self) -> tuple[Any, ...]:
        return MovingCentres, (self.values,), {"_shifts": self._shifts, "_drift": self._drift}
