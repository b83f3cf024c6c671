"""k-means on the coordinates of a Euclidean measure: Lloyd's iterations, less the work that bounds rule out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from distal.cluster import swaps
from distal.cluster.kcenter import farthest_first
from distal.cluster.partition import Partition, by_first_appearance
from distal.cluster.rows import too_few, unit_of
from distal.engine.options import Options
from distal.engine.rows import euclidean_rows
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress, run
from distal.errors import DistalError, option
from distal.kernels.loops import Loop, lanes

#: scikit-learn's rule: stop once the centres' squared shifts sum to this share of the mean column variance.
_TOLERANCE, _ITERATIONS = 1e-4, 300
#: Rounds in which seeds are drawn; and the most that are then set against each other.
_ROUNDS, _POOL = 4, 2_000
#: Rows times centres in a block.
_BLOCK = 1 << 19


class Block:
    """Some of the points, with the cluster that each is in and the sum of each cluster's."""

    def __init__(self, points: Floats, k: int, options: Options) -> None:
        self.points, self.options = points, options
        self.labels = np.full(len(points), -1)
        #: By at least how much each point is nearer to its centre than to any other (after Hamerly, 2010).
        self.margins = np.zeros(len(points))
        self.sums, self.counts = np.zeros((k, points.shape[1])), np.zeros(k, np.intp)

    def assign(self, centres: Floats, loosening: Floats) -> tuple[Floats, Positions]:
        """Give each point to its nearest centre, and return each cluster's sum and count.

        `loosening` is the most by which the centres' last move can have cut the margins in each cluster.
        """
        doubtful = _loosen.sized(len(self.points))(self.labels, self.margins, loosening)
        if len(doubtful):
            points = self.points if len(doubtful) == len(self.points) else self.points.take(doubtful, axis=0)
            queries = euclidean_rows(centres.astype(points.dtype), self.options)
            distances = euclidean_rows(points, self.options).matrix(queries)
            reassign = _reassign.sized(len(doubtful) * 2)
            reassign(distances, points, doubtful, self.labels, self.margins, self.sums, self.counts)
        return self.sums, self.counts


@Loop
def _loosen(labels: Positions, margins: Floats, loosening: Floats) -> Positions:
    doubtful, count = np.empty(len(labels), np.intp), 0
    for row in range(len(labels)):
        margins[row] -= loosening[labels[row]]
        doubtful[count] = row
        count += not margins[row] > 0
    return doubtful[:count]


@Loop
def _reassign(
    distances: Floats, points: Floats, rows: Positions, labels: Positions, margins: Floats, sums: Floats, counts: Floats
) -> None:
    nearest, first, second = np.zeros(len(rows), np.intp), np.full(len(rows), np.inf), np.full(len(rows), np.inf)
    for centre in range(len(distances)):
        offered = distances[centre]
        for at in lanes(len(rows)):
            nearest[at] = np.maximum(nearest[at], centre * (offered[at] < first[at]))
            second[at] = np.minimum(second[at], np.maximum(first[at], offered[at]))
            first[at] = np.minimum(first[at], offered[at])
    for at in range(len(rows)):
        old, new = labels[rows[at]], nearest[at]
        labels[rows[at]], margins[rows[at]] = new, second[at] - first[at]
        if old != new:
            _add(sums[new], points[at], 1.0)
            counts[new] += 1
            if old >= 0:
                _add(sums[old], points[at], -1.0)
                counts[old] -= 1


def _add(total: Floats, point: Floats, sign: float) -> None:
    for column in lanes(len(total)):
        total[column] += sign * point[column]


def coordinates(source: Source) -> Floats:
    """Return the points that k-means works on, or say why there are none."""
    if source.measure.geometry is None:
        raise DistalError(
            f"kmeans needs a Euclidean measure or its square, and {source.measure.name} is neither: the mean is not "
            f"the centre under it. {option('method', 'kmedoids')} suits any measure."
        )
    if (points := source.points()) is None:
        if source.lacking().any():
            raise DistalError(
                f"kmeans needs complete rows, and some have gaps. Use {option('method', 'kmedoids')}, or leave those "
                f"rows out with {option('missing', 'drop')}."
            )
        raise DistalError(f"kmeans needs the rows as a dense table in memory. Use {option('method', 'kmedoids')}.")
    return points


def kmeans(source: Source, ks: list[int], seed: int, restarts: int | None) -> list[Partition]:
    """Return, for each k, the best of several starts."""
    given = coordinates(source)
    # About the origin and in range, the running sums lose nothing and no square overflows.
    origin = np.median(given[:: 1 + len(given) // 64], axis=0)
    points = np.subtract(given, origin, order="C")
    points /= (unit := unit_of(points))
    variance = np.einsum("ij,ij->", points, points) / points.size - np.mean(points.mean(axis=0) ** 2)
    points = points.astype(source.dtype, copy=False)
    options, found = Options(dtype=source.dtype, threads=source.options.threads, progress=False), []
    rows, tries = euclidean_rows(points, options), restarts or int(np.clip(20_000 // len(points), 1, 10))
    with progress(source.options, "k-means", len(ks) * tries * _ITERATIONS) as advance:
        for k in ks:
            rng = np.random.default_rng(seed)
            seeds = (points[seed_rows(rows, k, rng)] for _ in range(tries))
            runs = (_fit(points, centres, _TOLERANCE * variance, options, advance) for centres in seeds)
            found.append(min(runs, key=lambda partition: partition.cost))
    return [replace(p, cost=p.cost * unit * unit, means=np.asarray(p.means) * unit + origin) for p in found]


def seed_rows(rows: Source, k: int, rng: np.random.Generator) -> Positions:
    """Return k distinct rows to start from, by k-means++ in its scalable form (Bahmani and others, 2012).

    Each round draws many rows, with odds by their squared distance to those drawn before. The k that best stand for
    the whole pool, each weighted by the rows nearest to it, are then found by swaps.
    """
    n, pool = len(rows), np.empty(0, np.intp)
    nearest, away, odds = np.zeros(n, np.intp), np.full(n, np.inf), np.ones(n)
    draws = max(k, 8) if _ROUNDS * k <= _POOL else 1 + k // (4 * _ROUNDS)
    while len(pool) < max(k, (_ROUNDS - 1) * draws + 1) and (running := odds.cumsum())[-1] > 0:
        drawn = np.unique(np.searchsorted(running, (1 - rng.random(draws)) * running[-1]))
        positions, distances = rows.closest(rows.take(drawn))
        np.copyto(nearest, positions + len(pool), where=distances < away)
        pool, odds = np.r_[pool, drawn], np.square(np.minimum(away, distances, out=away))
    weights = np.bincount(nearest, minlength=len(pool))
    pool, weights = pool[weights > 0], weights[weights > 0]  # A row drawn with its equal stands for nothing.
    if len(pool) <= k or len(pool) > _POOL or _ROUNDS * k > _POOL:
        return farthest_first(rows, pool[:k], k)
    costs = np.square(rows.take(pool).matrix(), dtype=np.float64) * weights[:, None]
    start = rng.choice(len(pool), k, replace=False)
    medoids = swaps.Medoids.of(pool[start], costs[:, start])
    swaps.improve(medoids, costs, pool)
    return medoids.rows


def _fit(
    points: Floats, centres: Floats, tolerance: float, options: Options, advance: Callable[[float], None]
) -> Partition:
    k = len(centres)
    parts = np.array_split(points, 1 + len(points) * k // _BLOCK)
    blocks = [Block(part, k, replace(options, threads=1) if len(parts) > 1 else options) for part in parts]
    centres, shifts, iteration = centres.astype(np.float64), np.full(k, np.inf), 0
    while True:
        totals = run([partial(block.assign, centres, shifts + shifts.max()) for block in blocks], options)
        sums, counts = (np.sum(part, axis=0) for part in zip(*totals, strict=True))
        means = sums / np.maximum(counts, 1)[:, None]
        if not counts.all():
            means = _refilled(points, means, counts, options)
        elif iteration >= _ITERATIONS or np.square(shifts).sum() <= tolerance:
            break
        centres, shifts = means, np.sqrt(np.square(means - centres).sum(axis=1))
        iteration += 1
        advance(1)
    advance(_ITERATIONS - iteration)
    groups = np.concatenate([block.labels for block in blocks])
    labels, old = by_first_appearance(groups)
    return Partition(labels, _squares.sized(4 * len(points))(points, groups, means), means=centres[old])


def _refilled(points: Floats, means: Floats, counts: Positions, options: Options) -> Floats:
    """Move the centre of each empty cluster onto the point that is then farthest from all."""
    rows, held = euclidean_rows(points, options), counts > 0
    for empty in np.flatnonzero(~held):
        distances = rows.closest(euclidean_rows(means[held].astype(points.dtype), options))[1]
        if distances.max() == 0:
            raise too_few("k", len(means), int(held.sum()))
        means[empty], held[empty] = points[distances.argmax()], True
    return means


@Loop
def _squares(points: Floats, labels: Positions, means: Floats) -> float:
    totals = np.zeros(points.shape[1])
    for row in range(len(points)):
        point, mean = points[row], means[labels[row]]
        for column in lanes(len(totals)):
            totals[column] += np.square(point[column] - mean[column])
    return float(totals.cumsum()[-1])
