"""k-means on the coordinates of a Euclidean measure: Lloyd's iterations, less the work that bounds rule out."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce, singledispatch
from operator import add, attrgetter

import numpy as np
from numpy.typing import NDArray

from distal.cluster.kmeans.moving_centres import MovingCentres
from distal.cluster.kmeans.point_blocks import LocalPoints, PointBlock, Points
from distal.cluster.kmedoids import swaps
from distal.cluster.partition import Partition, by_first_appearance
from distal.cluster.preconditions import too_few
from distal.engine.local import Rows, euclidean_rows
from distal.engine.options import Options
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress
from distal.errors import DistalError, option

#: scikit-learn's rule: stop once the centres' squared shifts sum to this share of the mean column variance.
_TOLERANCE = 1e-4
#: The most steps of one start, by default.
MAX_STEPS = 300
#: The rounds in which candidate seeds are drawn, the fewest in a round, and the most that swaps then choose from.
_ROUNDS, _DRAWS, _POOL = 4, 16, 2_000


def coordinates(source: Source) -> Floats:
    """Return the points that k-means works on, or say why there are none."""
    if source.measure.geometry is None:
        raise DistalError(
            f"kmeans needs a Euclidean measure or its square, and {source.measure.name} is neither: the mean is not "
            f"the centre under it. {option('method', 'kmedoids')} suits any measure."
        )
    if (given := _as_given(source)) is not None:
        return given
    if (points := source.points()) is None:
        if source.lacking().any():
            raise DistalError(
                f"kmeans needs complete rows, and some have gaps. Use {option('method', 'kmedoids')}, or leave those "
                f"rows out with {option('missing', 'drop')}."
            )
        raise DistalError(f"kmeans needs the rows as a dense table in memory. Use {option('method', 'kmedoids')}.")
    return points


def _as_given(source: Source) -> Floats | None:
    """Return rows of float32 if they are their own coordinates, which spares a copy of twice the size."""
    if not isinstance(source, Rows) or not isinstance(rows := source.values, np.ndarray) or rows.dtype != np.float32:
        return None
    measure, fitted = source.measure, source.fitted
    if (
        not measure.builtin
        or measure.transform
        or measure.sees == "ranks"
        or fitted.learned
        or fitted.weights is not None
    ):
        return None
    unscaled = not source.lacking().any() and measure.finished_values(*[1.0] * len(measure.traced.slots)) == 1
    return rows if unscaled and measure.geometry != "arc" else None


@singledispatch
def kmeans(
    source: Source, ks: list[int], seed: int, restarts: int | None, max_steps: int = MAX_STEPS
) -> list[Partition]:
    """Return, for each k, the best of several starts. A source on a cluster registers its own way."""
    points = LocalPoints(coordinates(source), max(ks), replace(source.options, progress=False))
    return best_starts(points, ks, seed, restarts, source.options, max_steps)


def weighted_kmeans(
    source: Source, ks: list[int], seed: int, restarts: int | None, weights: Floats, max_steps: int = MAX_STEPS
) -> list[Partition]:
    """Like `kmeans`, with each row counted as often as its weight. A row of weight 0 only joins its nearest centre."""
    rows, counted, top, found = coordinates(source), weights > 0, float(weights.max()), []
    options = replace(source.options, progress=False)
    points = LocalPoints(rows[counted], max(ks), options, np.asarray(weights[counted] / top, np.float64))
    for partition in best_starts(points, ks, seed, restarts, source.options, max_steps):
        means, groups = np.asarray(partition.means), np.empty(len(rows), np.intp)
        groups[counted] = partition.labels
        if not counted.all():
            centres = euclidean_rows(means, Options(threads=options.threads))
            groups[~counted] = centres.adopt(rows[~counted]).closest(centres)[0]
        labels, old = by_first_appearance(groups)
        found.append(Partition(labels, partition.cost * top, means=means[old]))
    return found


def best_starts(
    points: Points, ks: list[int], seed: int, restarts: int | None, options: Options, max_steps: int = MAX_STEPS
) -> list[Partition]:
    """Run k-means on these points."""
    found, tries = [], restarts or min(max(20_000 // points.shape[0], 1), 10)
    with progress(options, "k-means", len(ks) * tries) as advance:
        for k in ks:
            rng = np.random.default_rng(seed)
            starts = (_lloyd(points, _seeds(points, k, rng), advance, max_steps) for _ in range(tries))
            found.append(min(starts, key=attrgetter("cost")))
    origin, scale = points.frame
    return [replace(p, cost=p.cost / scale / scale, means=np.asarray(p.means) / scale + origin) for p in found]


def _closest(points: Points, centres: Floats) -> tuple[Positions, Floats]:
    nearest, squares = zip(
        *points.each(PointBlock.closest, MovingCentres(centres), centres=2 * len(centres)), strict=True
    )
    return np.concatenate(nearest), np.concatenate(squares)


def _seeds(points: Points, k: int, rng: np.random.Generator) -> Floats:
    """Return k distinct points to start from, by k-means++ in its scalable form (Bahmani and others, 2012).

    Each round draws many points, with odds by their squared distance to those drawn before. The k that best stand for
    the whole pool, each weighted by the points nearest to it, are then found by swaps.
    """
    n, pool, weights = points.shape[0], np.empty((0, points.shape[1])), np.empty(0, np.intp)
    own = np.ones(n) if points.weights is None else points.weights
    nearest, least, odds = np.zeros(n, np.intp), np.full(n, np.inf), own.cumsum()
    swapping, rounds = _ROUNDS * k <= _POOL, 0
    while odds[-1] > 0 and (np.count_nonzero(weights) < k or (swapping and rounds < _ROUNDS)):
        chances = 1 - rng.random(max(k, _DRAWS) if swapping else k // _DRAWS)
        drawn = points.at(np.unique(np.searchsorted(odds, chances * odds[-1])))
        positions, squares = _closest(points, drawn)
        nearest = np.where(squares < least, positions + len(pool), nearest)
        pool, odds = np.concatenate([pool, drawn]), (np.minimum(least, squares, out=least) * own).cumsum()
        weights, rounds = np.bincount(nearest, points.weights, len(pool)), rounds + 1
    pool, weights = pool[weights > 0], weights[weights > 0]  # A duplicate is nearest to no point.
    if len(pool) < k:
        raise too_few("k", k, len(pool))
    if not swapping:
        return pool[:k]
    costs = euclidean_rows(pool, Options(threads=1, progress=False), squared=True).matrix() * weights[:, None]
    start = rng.choice(len(pool), k, replace=False)
    swaps.improve(medoids := swaps.Medoids.of(start, costs[:, start]), costs, np.arange(len(pool)))
    return pool[medoids.rows]


def _lloyd(points: Points, seeds: Floats, advance: Callable[[float], None], max_steps: int = MAX_STEPS) -> Partition:
    """Iterate from these centres. The labels are those of the last centres, and the cost is about their own means."""
    (n, columns), k, centres = points.shape, len(seeds), MovingCentres(seeds)
    whole = n if points.weights is None else points.weights.sum()
    mean_square, shift, iteration = sum(points.each(attrgetter("total_square"), centres=0)) / whole, np.inf, 0
    points.each(PointBlock.forget, k, centres=0)
    while True:
        sums, counts = (reduce(add, part) for part in zip(*points.assign(centres), strict=True))
        masses = counts if points.weights is None else np.bincount(_labels(points), points.weights, k)
        if iteration == 0:
            tolerance = _TOLERANCE * max(mean_square - np.square(sums.sum(axis=0) / whole).sum(), 0) / columns
        if np.count_nonzero(counts) < k:
            centres.move(_refilled(points, sums / np.where(counts > 0, masses, 1)[:, None], counts > 0))
            points.each(PointBlock.forget, k, centres=0)
            continue
        means = sums / masses[:, None]
        if iteration == max_steps or shift <= tolerance:
            break
        shift, iteration = centres.move(means), iteration + 1
        advance(1 / max_steps)
    advance(1 - iteration / max_steps)
    labels, old = by_first_appearance(_labels(points))
    return Partition(
        labels, sum(points.each(PointBlock.cost, MovingCentres(means), centres=100)), means=centres.values[old]
    )


def _labels(points: Points) -> Positions:
    return np.concatenate(points.each(attrgetter("labels"), centres=0))


def _refilled(points: Points, means: Floats, held: NDArray[np.bool_]) -> Floats:
    """Move the centre of each empty cluster onto the point that is then farthest from all."""
    for empty in np.flatnonzero(~held):
        squares = _closest(points, means[held])[1]
        means[empty], held[empty] = points.at(np.array([squares.argmax()]))[0], True
    return means
