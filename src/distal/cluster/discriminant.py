"""The linear rule by which refined Ward puts a row in a cluster, whether the row is fitted or new."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.preconditions import unit_of
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import checkpoint, spans

#: Clusters' scores are set this far apart, as a share of the largest offset. It is well above the rounding of a
#: matrix product, so a row that ties falls the same way in any block of rows and on any number of threads.
_TIE_BREAK = 1e-12


def has_coordinates(source: Source) -> bool:
    """Tell whether every row is a point of Euclidean space, known in the columns that the row has."""
    if source.measure.geometry != "E" or source.take(np.arange(1)).gapped_points() is None:
        return False
    # Where a row is divided by its own size, one gap leaves every coordinate unknown, and so does a size of 0.
    return not source.measure.has_undefined_rows or (source.options.undefined == "raise" and not source.lacking().any())


def coordinate_count(source: Source) -> int:
    """Return the number of coordinates of a source that has them. A category has one for each level."""
    return int(np.shape(source.take(np.arange(1)).gapped_points())[1])  # type: ignore[arg-type]


def coordinate_blocks(source: Source) -> Iterator[Floats]:
    """Yield the rows' coordinates, with NaN for gaps, a bounded block at a time."""
    size = max(1, tuning.COORDINATES_PER_BLOCK // coordinate_count(source))
    for block in spans(len(source), size):
        rows = source if len(block) == len(source) else source.take(np.arange(block.start, block.stop))
        yield np.asarray(rows.gapped_points())


def _products(points: Floats, others: Floats) -> Floats:
    """Return `points @ others.T`, as a stack of small products."""
    size = max(16, tuning.SERIAL_PRODUCT_TERMS // others.size)
    if len(points) <= size:
        return points @ others.T
    whole = len(points) // size * size
    stacked = points[:whole].reshape(-1, size, points.shape[1]) @ others.T
    return np.concatenate([stacked.reshape(whole, -1), points[whole:] @ others.T])


class Discriminant(NamedTuple):
    """Sends a point x to the cluster with the least `offsets - slopes @ (x - origin)`; the origin is the means' mean.

    A point with gaps goes to the mean that is nearest in the coordinates that it has.
    """

    means: Floats
    slopes: Floats
    offsets: Floats

    def labels(self, points: Floats) -> Positions:
        """Return the cluster of each point."""
        origin, size = self.means.mean(axis=0), max(1, tuning.COORDINATES_PER_BLOCK // len(self.means))
        # Ranking by the means, and not by number, keeps the ties as they were when the clusters are renumbered.
        nudges = _TIE_BREAK * np.lexsort(self.means.T).argsort()
        blocks = (points[start : start + size] - origin for start in range(0, len(points), size))
        return np.concatenate([self._least(block, self.means - origin, nudges) for block in blocks])

    def _least(self, points: Floats, means: Floats, nudges: Floats) -> Positions:
        checkpoint()
        scores = _products(points, self.slopes)
        np.subtract(self.offsets + nudges * np.abs(self.offsets).max(), scores, out=scores)
        if (gapped := np.flatnonzero(np.isnan(scores[:, 0]))).size:
            known, means = points[gapped] / (unit := unit_of(means)), means / unit
            present = ~np.isnan(known)
            lengths = _products(present.astype(float), np.square(means))
            scores[gapped] = lengths / 2 - _products(np.where(present, known, 0), means) + nudges
        return np.asarray(scores.argmin(axis=1))

    def widened(self, point: Floats) -> "Discriminant":
        """Return the rule for points with more coordinates at their end, in which all fitted rows equal `point`."""
        added = np.tile(point[self.means.shape[1] :], (len(self.means), 1))
        return Discriminant(np.hstack([self.means, added]), np.hstack([self.slopes, 0 * added]), self.offsets)


def classify(source: Source, rules: Sequence[Discriminant]) -> Positions:
    """Return each row's cluster under each rule, rules by rows. Rows on Dask workers stay there."""
    return np.hstack(source.each(partial(_classify, rules)))


def _classify(rules: Sequence[Discriminant], rows: Source) -> Positions:
    return np.hstack([[rule.labels(points) for rule in rules] for points in coordinate_blocks(rows)])


def place(source: Source, rule: Discriminant) -> tuple[Positions, Floats]:
    """Return each row's cluster, and its distance to that cluster's mean, scaled up for any columns that it lacks."""
    labels, distances = map(np.concatenate, zip(*source.each(partial(_place, rule)), strict=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        return labels, np.where((present := 1 - source.lacking()) > 0, distances / np.sqrt(present), np.inf)


def _place(rule: Discriminant, rows: Source) -> tuple[Positions, Floats]:
    labels, distances, unit = [], [], unit_of(rule.means)
    for points in coordinate_blocks(rows):
        labels.append(rule.labels(points))
        with np.errstate(over="ignore"):
            distances.append(unit * np.sqrt(np.nansum(np.square((points - rule.means[labels[-1]]) / unit), axis=1)))
    return np.concatenate(labels), np.concatenate(distances)
