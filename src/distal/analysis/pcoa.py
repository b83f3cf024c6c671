"""Principal coordinates (Gower, 1966): the eigenvectors of B = -J D^2 J / 2, where J centres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import fsum
from typing import Any

import numpy as np
import pandas as pd

from distal import tuning
from distal.analysis.row_map import RowMap, axes_frame, checked_axes, signed
from distal.analysis.wording import aligned
from distal.cluster.preconditions import defined
from distal.engine.machine import fits
from distal.engine.serial_blas import serial_blas
from distal.engine.source import Floats, Source
from distal.engine.sweep import checkpoint, progress, run, spans
from distal.errors import DistalError, named, option

#: Strips are summed in this many lanes, however many threads there are, so that the result is the same to the bit.
_LANES = 16
#: Residuals at which iteration stops, as shares of the top eigenvalue. An eigenvalue's error is about their square.
_TOLERANCE, _TOLERANCE_LOWEST = 1e-8, 1e-3

#: The k leading eigenvalues, their unit eigenvectors, the lowest eigenvalue and the trace.
_Spectrum = tuple[Floats, Floats, float, float]


@dataclass(frozen=True, eq=False)
class Ordination(RowMap):
    """The result of `Space.pcoa`.

    Attributes
    ----------
    coordinates : pandas.DataFrame
        The axes, each signed so that its largest entry is positive, and after them the id and the kept columns.
    points : numpy.ndarray
        The axes alone.
    eigenvalues : numpy.ndarray
        One for each axis, largest first: uncorrected, and not divided by the number of rows, as in R's `cmdscale`.
    explained : numpy.ndarray
        Each eigenvalue over the sum of all of them, negative ones included.
    most_negative : float
        The lowest eigenvalue if it is negative, else 0. Then no points in any dimension have exactly these distances.
    notes : list of str
        The convention of `explained`, and what the negative eigenvalues mean here.
    """

    eigenvalues: Floats
    explained: Floats
    most_negative: float

    def __repr__(self) -> str:
        names = self.coordinates.columns[: len(self.eigenvalues)]
        axes = pd.DataFrame({"eigenvalue": self.eigenvalues, "explained": self.explained}, names)
        return "\n".join([f"Principal coordinates of {len(self.coordinates):,} rows", aligned(axes), *self.notes])


def pcoa(source: Source, k: int = 2, labels: Any = None) -> Ordination:
    """Return the first k principal coordinates. An axis whose eigenvalue is not positive is all 0."""
    k = checked_axes(k, len(source))
    points = source.points() if source.measure.geometry == "E" else None
    values, vectors, lowest, trace = _of_distances(source, k) if points is None else _of_points(points, k)
    noise = (1e-12 if source.dtype == np.float64 else 1e-6) * abs(values[0])
    values = np.where(abs(values) > noise, values, 0.0)
    coordinates = signed(vectors * np.sqrt(np.maximum(values, 0)))
    negative = lowest if lowest < -noise else 0.0
    notes = ["The share explained is an eigenvalue over the sum of all eigenvalues, negative ones included."]
    if negative:
        notes.append(
            f"Some eigenvalues are negative, down to {negative:.4g} ({-negative / values[0]:.1%} of the first): "
            "no points have exactly these distances, and the shares overstate the fit."
        )
    frame = axes_frame(coordinates, "PCo", labels)
    return Ordination(frame, coordinates, notes, values, values / trace if trace else values, negative)


class Projection:
    """Places more rows on the axes of some fitted rows, by Gower's (1968) formula, which moves no fitted row.

    A row with the squared distances s lies at (mean of D^2's columns - s) X / 2, over each axis's eigenvalue.
    """

    def __init__(self, source: Source, found: Ordination) -> None:
        self.source = source
        self.weights = found.points / np.where(found.eigenvalues > 0, found.eigenvalues, np.inf)

    @cached_property
    def _mean_squares(self) -> Floats:
        n = len(self.source)
        with serial_blas():
            return _SquaredDistances(self.source, keeps=False).times(np.full((n, 1), 1 / n))[:, 0]

    def of_distances(self, distances: Floats) -> Floats:
        """Return the points of rows, given their distances to each fitted row."""
        return np.asarray((self._mean_squares - np.square(distances, dtype=float)) @ self.weights / 2)

    def of_rows(self, new: Source, fitted: Source) -> Floats:
        """Return the points of new rows. `fitted` is the fitted rows in their columns."""
        is_flat = fitted.measure.geometry == "E" and len(new)
        if is_flat and (old := fitted.points()) is not None and (own := new.points()) is not None:
            centre = old.mean(axis=0)
            return np.asarray((own - centre) @ ((old - centre).T @ self.weights))
        points, fitted = np.empty((len(new), self.weights.shape[1])), defined(fitted)
        with progress(fitted.options, "Placing rows", len(new)) as advance:
            for rows in spans(len(new), 1 + tuning.DISTANCES_PER_BLOCK // len(fitted)):
                points[rows.start : rows.stop] = self.of_distances(fitted.matrix(new.take(np.array(rows))))
                advance(len(rows))
        return points


def _of_points(points: Floats, k: int) -> _Spectrum:
    """Decompose B = X X' through the centred points X, without any distance."""
    centred = points - points.mean(axis=0)
    n, width = centred.shape
    trace = _finite(float(np.vdot(centred, centred)))
    if width > min(n, tuning.PCOA_DENSE_ROWS) and n <= tuning.PCOA_DENSE_ROWS:
        values, vectors, _ = _dense_eigenpairs(centred @ centred.T, k)
        return values, vectors, 0.0, trace
    rank = min(k, width)
    if width <= min(n, 5 * tuning.PCOA_DENSE_ROWS):
        values, axes, _ = _dense_eigenpairs(centred.T @ centred, rank)
        vectors = centred @ axes / np.sqrt(np.where(values > 0, values, 1))
    else:
        values, vectors, _ = _lanczos_eigenpairs(lambda block: centred @ (centred.T @ block), n, rank, positive=True)
    return np.pad(values, (0, k - len(values))), np.pad(vectors, ((0, 0), (0, k - len(values)))), 0.0, trace


def _of_distances(source: Source, k: int) -> _Spectrum:
    n = len(source)
    squares = _SquaredDistances(source)

    def times(block: Floats) -> Floats:
        product = squares.times(block - block.mean(axis=0))
        return np.asarray(-0.5 * (product - product.mean(axis=0)))

    with serial_blas():
        dense = n <= max(tuning.PCOA_DENSE_ROWS, 10 * k)
        found = _dense_eigenpairs(times(np.eye(n)), k) if dense else _lanczos_eigenpairs(times, n, k, positive=False)
    return *found, fsum(squares.sums.values()) / (2 * n)


class _SquaredDistances:
    """The squared distances as an operator: strips of the upper triangle, the last of them kept if memory allows."""

    def __init__(self, source: Source, keeps: bool = True) -> None:
        n = len(source)
        self.source, self.starts = source, range(0, n, max(64, min(n // _LANES, tuning.PCOA_STRIP_DISTANCES // n)))
        has_room = keeps and fits(1.5 * min(tuning.PCOA_KEPT_BYTES, 4 * n * n))
        self.first_kept = n - (tuning.PCOA_KEPT_BYTES / 4) ** 0.5 if has_room else n
        #: By each strip's first row: its squares if they are kept, and their sum over both triangles.
        self.kept, self.sums = dict[int, Floats](), dict[int, float]()

    def times(self, block: Floats) -> Floats:
        n, options = len(block), self.source.options
        with progress(options, "Principal coordinates", n * n // 2) as advance:
            lanes = [partial(self._lane, self.starts[lane::_LANES], block, advance) for lane in range(_LANES)]
            return reduce(np.add, run(lanes[: len(self.starts)], options))

    def _lane(self, starts: range, block: Floats, advance: Callable[[float], None]) -> Floats:
        product = np.zeros_like(block)
        for start in starts:
            checkpoint()
            strip = self.kept[start] if start in self.kept else self._strip(start)
            stop = start + len(strip)
            product[start:stop] += strip @ block[start:]
            product[stop:] += (block[start:stop].T @ strip[:, stop - start :]).T
            advance(strip.size)
        return product

    def _strip(self, start: int) -> Floats:
        source, later = self.source, np.arange(start, len(self.source))
        strip = source.take(later).matrix(source.take(later[: self.starts.step])).astype(np.float64, copy=False)
        np.fill_diagonal(strip, 0)
        if fresh := start not in self.sums:
            self._check(strip, start)
        strip *= strip
        if fresh:
            self.sums[start] = float(2 * strip.sum() - strip[:, : len(strip)].sum())
        if start >= self.first_kept:
            self.kept[start] = strip
        return strip

    def _check(self, strip: Floats, start: int) -> None:
        if not np.isfinite(largest := float(strip.max())):
            rows = named("row", (start + np.argwhere(~np.isfinite(strip))[0]).tolist(), self.source.labels)
            raise DistalError(
                f"principal coordinates need every distance, and that of {rows} is undefined. "
                f"Remove one of them, or give such pairs a distance, as with {option('undefined', 1)}."
            )
        _finite(largest * largest * len(self.source) ** 2)


def _finite(squares: float) -> float:
    if not np.isfinite(squares):
        raise DistalError(
            f"the eigenvalues, like the squared distances, are too large for a float. Use {option('scale', 'zscore')}."
        )
    return squares


def _dense_eigenpairs(matrix: Floats, k: int) -> tuple[Floats, Floats, float]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], vectors[:, ::-1][:, :k], float(values[0])


def _lanczos_eigenpairs(
    times: Callable[[Floats], Floats], n: int, k: int, *, positive: bool
) -> tuple[Floats, Floats, float]:
    """Return the k leading eigenpairs and the lowest eigenvalue, by block Lanczos with full reorthogonalisation.

    A pass over the matrix costs about the same for a block of vectors as for one. ARPACK takes one at a time, and so
    needs several times the passes, and as many again for the lowest eigenvalue.
    """
    block: Floats = np.random.default_rng(0).standard_normal((n, min(n, k + 6)))
    basis, images, projected = np.empty((n, 0)), np.empty((n, 0)), np.empty((0, 0))
    while True:
        block = block[:, : n - basis.shape[1]]
        for _ in range(3):
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis, block = np.hstack([basis, block]), times(block)
        images = np.hstack([images, block])
        projected = np.vstack([np.pad(projected, ((0, 0), (0, block.shape[1]))), block.T @ basis])
        values, mixes = np.linalg.eigh(projected, UPLO="L")
        wanted = [*range(-1, -k - 1, -1), 0]
        vectors = basis @ mixes[:, wanted]
        size = abs(values).max() or 1.0
        residuals = np.linalg.norm((images @ mixes[:, wanted] - vectors * values[wanted]) / size, axis=0)
        if basis.shape[1] == n or (
            residuals[:k].max() <= _TOLERANCE and (positive or residuals[k] <= _TOLERANCE_LOWEST)
        ):
            return values[wanted[:k]], vectors[:, :k], float(values[0])
