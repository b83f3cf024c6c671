"""The cluster of a new row, and how far a row may lie before it is far from all."""

from functools import partial
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.discriminant import place
from distal.cluster.kmeans.kmeans import coordinates
from distal.cluster.kmeans.nearest_means import nearest_means
from distal.cluster.partition import Partition, members
from distal.engine.local import euclidean_rows
from distal.engine.options import Options
from distal.engine.source import MAX_MISSING_FOR_CENTRE, MAX_MISSING_FOR_NEIGHBOUR, Floats, Positions, Source
from distal.engine.sweep import spans
from distal.formulas.sphere import arcs_to


def to_rows(fitted: Source, new: Source, partition: Partition) -> tuple[Positions, Floats]:
    """Return the cluster of each new row's nearest medoid, or else nearest row in a cluster; and the distance."""
    if partition.medoids is not None:
        nearest, distances = new.closest(fitted.take(medoids := np.sort(partition.medoids)))  # Ties fall as in the fit.
        return partition.labels[medoids[nearest]], distances
    candidates = _neighbours(fitted, partition.labels)
    nearest, distances = (fitted if len(candidates) == len(fitted) else fitted.take(candidates)).nearest(1, new)
    return partition.labels[candidates[nearest[:, 0]]], distances[:, 0]


def _neighbours(fitted: Source, labels: Positions) -> Positions:
    """Return the rows that are in a cluster and may be another's neighbour."""
    candidates = fitted.candidates(MAX_MISSING_FOR_NEIGHBOUR)
    return clustered if len(clustered := candidates[labels[candidates] >= 0]) else np.flatnonzero(labels >= 0)


def to_own_centres(source: Source, partition: Partition) -> Floats | None:
    """Return each row's distance to its cluster's centre, or NaN if it is in none. A tree's cut has no centres."""
    if (rule := partition.rule) is not None:
        distances = place(source, rule)[1]
    elif partition.means is not None:
        distances = to_means(source, partition.means)[1]
    elif partition.distances is not None:
        distances = partition.distances
    else:
        return None
    return np.where(partition.labels >= 0, distances, np.nan)


def rounding_allowance(source: Source) -> float:
    """Return the factor by which a fitted row's distances may round higher when it comes as a new row."""
    return 1 + 16 * float(np.finfo(source.dtype).eps)


def near_all_members(fitted: Source, labels: Positions, new: Source, assigned: Positions, cutoff: float) -> Any:
    """Tell which new rows are within `cutoff` of every fitted row of the cluster that they are assigned to."""
    if len(candidates := _neighbours(fitted, labels)) < len(fitted):
        fitted, labels = fitted.take(candidates), labels[candidates]
    radius, counts = cutoff * rounding_allowance(fitted), np.zeros(len(new), np.intp)
    for block in spans(len(new), max(1, tuning.DISTANCES_PER_BLOCK // len(fitted))):
        rows, neighbours, _ = fitted.within(radius, new.take(np.array(block)))
        counts[block] = np.bincount(rows[labels[neighbours] == assigned[block][rows]], minlength=len(block))
    return counts == np.bincount(labels)[assigned]


def to_means(rows: Source, means: Floats) -> tuple[Positions, Floats]:
    """Return each complete row's nearest mean, and the distance under the measure."""
    nearest, distances = zip(*rows.each(partial(_to_means, means)), strict=True)
    return np.concatenate(nearest), np.concatenate(distances)


def _to_means(means: Floats, rows: Source) -> tuple[Positions, Floats]:
    options = Options(threads=rows.options.threads, progress=rows.options.progress)
    squared = rows.measure.geometry == "E2"
    points, is_flat = coordinates(rows), rows.measure.geometry != "arc"
    if is_flat and (found := nearest_means(points, means, options, squared)):
        return found
    # The measure is fitted to the means, so the rounding of a row's distance does not depend on the other rows.
    centres = euclidean_rows(means, options, squared=squared)
    nearest, distances = centres.adopt(points).closest(centres)
    # A mean of places lies inside the sphere, so the distance is to the place above it.
    return nearest, arcs_to(points, means[nearest]) if rows.measure.geometry == "arc" else distances


def means_of(values: Any, labels: Positions) -> Floats:
    """Return the mean row of each cluster."""
    return np.vstack([np.asarray(values[rows].mean(axis=0, dtype=np.float64)) for rows in members(labels)])


def medoids_of(source: Source, labels: Positions) -> Positions:
    """Return the row of each cluster whose distances to the others sum to least."""
    barred, medoids = np.full(len(source), np.inf), []
    barred[source.candidates(MAX_MISSING_FOR_CENTRE)] = 0
    for rows in members(labels):
        sums = source.take(rows).sums(0 * rows, lambda _, sums: sums[:, 0]) if len(rows) > 2 else np.zeros(len(rows))
        medoids.append(rows[np.lexsort((sums, barred[rows]))[0]])
    return np.array(medoids, np.intp)


def largest_nearest_distance(source: Source, order: Positions) -> float:
    """Return the largest distance from a row to its nearest neighbour, among the rows that may be centres.

    A row's neighbours in the tree's `order` give an upper bound, which rules out nearly all rows without a search.
    """
    if len(candidates := source.candidates(MAX_MISSING_FOR_CENTRE)) < len(source):
        source, order = source.take(candidates), np.searchsorted(candidates, order[np.isin(order, candidates)])
    beside = np.r_[np.inf, source.paired(order[:-1], order[1:]), np.inf]
    bounds, widest, count = np.minimum(beside[:-1], beside[1:]), 0.0, tuning.ISOLATED_ROWS
    while len(order) > 1 and len(places := np.flatnonzero(bounds > widest)):
        places = places[np.argsort(bounds[places])[-count:]]
        rows, bounds[places], count = order[places], 0, 4 * count
        widest = max(widest, float(source.nearest(1, source.take(rows), (rows, np.arange(len(source))))[1].max()))
    return widest
