"""k-medoids: rows whose summed distance to the others is least, under any measure."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distal.cluster import swaps
from distal.cluster.kcenter import farthest_first
from distal.cluster.partition import Partition
from distal.cluster.rows import too_few
from distal.cluster.swaps import Medoids
from distal.engine.machine import fits
from distal.engine.source import CENTRE, Floats, Positions, Source
from distal.engine.sweep import run

#: Up to this many rows one start is classic PAM's, so that the result is never worse than its.
_CLASSIC = 600
#: Candidates that are swapped among between two passes over all; and those in a task of such a pass.
_SHORTLIST, _TASK = 256, 256
#: Where the matrix does not fit: the rows in a sample, and the number of samples.
_SAMPLE, _SAMPLES = 6_000, 5


@dataclass(frozen=True)
class _Distances:
    """All rows by the candidates for a medoid."""

    matrix: Floats
    candidates: Positions

    @classmethod
    def of(cls, source: Source) -> "_Distances":
        matrix, candidates = source.matrix(), source.candidates(CENTRE)
        np.fill_diagonal(matrix, 0)
        return cls(matrix, candidates)

    def to(self, rows: Positions) -> Floats:
        """Return all rows by these."""
        return self.matrix if len(rows) == len(self.matrix) else np.ascontiguousarray(self.matrix[rows].T)


def kmedoids(source: Source, ks: list[int], seed: int, restarts: int | None) -> list[Partition]:
    """Return, for each k, medoids that no single swap improves: of the rows, or of a sample if they are too many."""
    n, candidates = len(source), source.candidates(CENTRE)
    if max(ks) > len(candidates):
        raise too_few("k", max(ks), len(candidates))
    if n <= _SAMPLE or (source.local and fits(1.2 * n * n * source.dtype.itemsize)):
        return [_partition(source, medoids) for medoids in _best(source, ks, seed, restarts)]
    # CLARA (Kaufman and Rousseeuw, 1990): each sample's medoids are judged on all rows.
    size, count = min(max(_SAMPLE, 4 * max(ks)), len(candidates)), restarts or _SAMPLES
    best, rng = dict[int, Partition](), np.random.default_rng(seed)
    for _ in range(count):
        sample = np.sort(rng.choice(candidates, size, replace=False))
        for k, medoids in zip(ks, _best(source.take(sample), ks, seed, 1), strict=True):
            found = _partition(source, sample[medoids])
            best[k] = min(best.get(k, found), found, key=lambda partition: partition.cost)
    note = (
        f"The matrix of {n:,} rows does not fit in memory, so k-medoids was sampled: the medoids are the best of "
        f"{count} seeded sample{'s' * (count > 1)} of {size:,} rows. Every row is assigned and counts in the cost."
    )
    return [replace(partition, notes=(note,)) for partition in best.values()]


def _partition(source: Source, medoids: Positions) -> Partition:
    """Assign the rows. A medoid that only repeats another gives way to a distinct row, if there is one."""
    found, medoids = Partition.around(source, medoids), np.sort(medoids)
    alone = np.bincount(found.labels)[found.labels[medoids]] == 1
    if alone.any() and (repeats := alone & np.tril(source.take(medoids).matrix() == 0, -1).any(axis=1)).any():
        return Partition.around(source, farthest_first(source, medoids[~repeats], len(medoids)))
    return found


def _best(source: Source, ks: list[int], seed: int, restarts: int | None) -> list[Positions]:
    n, distances = len(source), _Distances.of(source)
    candidates, found = distances.candidates, []
    for k in ks:
        starts, rng = [], np.random.default_rng(seed)
        if n <= _CLASSIC:
            columns = distances.to(candidates)
            starts.append(swaps.build(columns, candidates, k))
            swaps.improve(starts[0], columns, candidates, eager=False)
        while len(starts) < (restarts or int(np.clip(1_000 // n, 1 + (n <= _CLASSIC), 8))):
            starts.append(_descend(source, distances, k, rng))
        found.append(min(starts, key=lambda medoids: medoids.cost).rows)
    return found


def _descend(source: Source, distances: _Distances, k: int, rng: np.random.Generator) -> Medoids:
    """Swap from a random start to a local optimum.

    Few candidates ever help. So swaps are made among a shortlist, and a pass over all only draws up the next one.
    """
    candidates = distances.candidates
    start = rng.choice(candidates, k, replace=False)
    medoids, length = Medoids.of(start, distances.to(start)), max(_SHORTLIST, 4 * k)
    if len(candidates) <= 2 * length:
        swaps.improve(medoids, distances.to(candidates), candidates)
        return medoids
    shortlist = rng.choice(candidates, length, replace=False)
    while True:
        swaps.improve(medoids, distances.to(shortlist), shortlist)
        tasks = [partial(_least_costs, medoids, distances, at) for at in range(0, len(source), _TASK)]
        costs = np.concatenate(run(tasks, source.options, label="k-medoids"))[candidates]
        if not costs.min() < (1 - 2 * swaps.GAIN) * medoids.cost:
            return medoids
        shortlist = candidates[np.argsort(costs, kind="stable")[:length]]


def _least_costs(medoids: Medoids, distances: _Distances, start: int) -> Floats:
    n = len(distances.matrix)
    costs = np.empty((len(medoids.rows) + 1, min(_TASK, n - start)))
    swaps.price.sized(swaps.steps(n, _TASK, _TASK))(medoids, distances.matrix, start, costs)
    return np.asarray(costs[:-1].min(axis=0))
