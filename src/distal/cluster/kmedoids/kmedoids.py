"""k-medoids: rows whose summed distance to the others is least, under any measure."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.kcenter import farthest_first
from distal.cluster.kmedoids import betting, swaps
from distal.cluster.kmedoids.swaps import Medoids
from distal.cluster.partition import Partition
from distal.cluster.preconditions import pair_cost, too_few
from distal.engine.machine import fits
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Floats, Positions, Source
from distal.engine.sweep import checkpoint, progress, run

#: Up to this many rows one start is classic PAM's, so that the result is never worse than PAM's.
_PAM_ROWS = 600
#: Swaps are made among about so many candidates; and a pass narrows its candidates by this factor.
_SHORTLIST, _NARROWING = 256, 32
#: Past this many rows, the medoids come from samples. It is fixed, so that the answer is the same on any machine.
_EXACT_ROWS = 40_000
#: The rows in a sample, and the number of samples.
_SAMPLE_ROWS, _SAMPLES = 6_000, 5
#: In more rows than a sample, and than so many for each medoid, bets rule out most swaps before they are priced.
_BETTING_ROWS_PER_MEDOID = 300


class _Distances:
    """From rows to candidates: read off the matrix or worked out each time, which gives the same bits."""

    def __init__(self, source: Source, squares: float) -> None:
        # The work reads so many `squares`, while filling the matrix computes half of one.
        hold = len(source) <= 4 * _PAM_ROWS or pair_cost(source) * (squares - 0.5) > tuning.MATRIX_CELL_NS
        hold = hold and fits(1.2 * len(source) ** 2 * source.dtype.itemsize)
        self.source, self._matrix = source, source.matrix() if hold else None

    def to(self, candidates: Positions) -> Floats:
        """Return all rows by these."""
        if self._matrix is None:
            columns = self.source.take(candidates).matrix(self.source)
            columns[candidates, np.arange(len(candidates))] = 0
            return columns
        whole = np.array_equal(candidates, np.arange(len(self._matrix)))
        return self._matrix if whole else self._matrix.take(candidates, axis=1)

    def costs(self, medoids: Medoids, rows: Positions, candidates: Positions) -> tuple[Floats, Positions]:
        """Return the cost over these rows after each candidate's best swap, and the medoid that it would replace."""
        bands = [self._band(medoids, band) for band in np.array_split(rows, 1 + len(rows) // tuning.SWAP_TILE_ROWS)]
        tasks = [partial(self._price, bands, block, len(medoids.rows)) for block in _blocks(candidates)]
        costs, replaced = map(np.concatenate, zip(*run(tasks, self.source.options), strict=True))
        return costs, replaced

    def hopeful(self, medoids: Medoids, candidates: Positions, rng: np.random.Generator, few: int) -> Positions:
        """Return the candidates that random rows do not rule out. Rows are drawn while over a `few` are left."""
        n, k, odds = len(self.source), len(medoids.rows), medoids.first.cumsum()
        if not (_bets(n, k) and medoids.first.min() >= 0 and 0 < odds[-1] < np.inf):
            return candidates
        evidence = np.zeros((k, len(candidates)))
        for _ in range(n // (2 * betting.DRAWS)):
            band = self._band(medoids, np.sort(odds.searchsorted((1 - rng.random(betting.DRAWS)) * odds[-1])))
            tasks = [partial(self._evidence, band, block, k) for block in _blocks(candidates)]
            evidence += np.hstack(run(tasks, self.source.options))
            evidence[evidence >= betting.ENOUGH] = np.inf
            left = ~(evidence.min(axis=0) == np.inf)
            candidates, evidence = candidates[left], evidence[:, left]
            if len(candidates) <= few:
                break
        return candidates

    def _evidence(self, band: Any, candidates: Positions, k: int) -> Floats:
        return betting.evidence_against(band[2], next(self._tiles([band], candidates)), k)

    def _band(self, medoids: Medoids, rows: Positions) -> tuple[Positions, Source | None, swaps.Standing]:
        standing = medoids.nearest[rows], medoids.first[rows], medoids.second[rows]
        return rows, self.source.take(rows) if self._matrix is None else None, standing

    def _price(self, bands: list[Any], candidates: Positions, k: int) -> tuple[Floats, Positions]:
        wanted, spanned = candidates, np.arange(candidates[0], candidates[-1] + 1)
        if self._matrix is not None and len(spanned) < 3 * len(wanted):
            candidates = spanned  # Pricing the rows in between is quicker than copying around them.
        costs = swaps.no_costs(k, len(candidates))
        for (*_, standing), tile in zip(bands, self._tiles(bands, candidates), strict=True):
            swaps.price(standing, tile, costs)
        costs = costs[:, candidates.searchsorted(wanted)]
        return costs[:-1].min(axis=0) + costs[-1], costs[:-1].argmin(axis=0)

    def _tiles(self, bands: list[Any], candidates: Positions) -> Iterator[Floats]:
        """Yield each band's rows by these candidates. A tile lasts until the next."""
        if (matrix := self._matrix) is not None:
            for rows, *_ in bands:
                checkpoint()
                lines, columns = _as_slice(rows), _as_slice(candidates)
                if isinstance(columns, slice):
                    yield matrix[lines, columns]
                else:
                    yield (
                        matrix[lines].take(columns, axis=1)
                        if isinstance(lines, slice)
                        else matrix[np.ix_(rows, columns)]
                    )
            return
        others, room = self.source.take(candidates), np.empty((len(bands[0][0]), len(candidates)), self.source.dtype)
        for rows, source, _ in bands:
            checkpoint()
            tile, own = (
                others.matrix(source, room[: len(rows)]),
                candidates.searchsorted(rows).clip(max=len(candidates) - 1),
            )
            tile[candidates[own] == rows, own[candidates[own] == rows]] = 0
            yield tile


def _as_slice(positions: Positions) -> Positions | slice:
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions


def _blocks(candidates: Positions) -> list[Positions]:
    return np.array_split(candidates, 2 + len(candidates) // tuning.SWAP_TILE_CANDIDATES // 2 * 2)


def _bets(n: int, k: int) -> bool:
    return n > max(_SAMPLE_ROWS, _BETTING_ROWS_PER_MEDOID * k)


def kmedoids(source: Source, ks: list[int], seed: int, restarts: int | None) -> list[Partition]:
    """Return, for each k, medoids that no single swap improves: of the rows, or of a sample if they are too many."""
    n, candidates = len(source), source.candidates(MAX_MISSING_FOR_CENTRE)
    if max(ks) > len(candidates):
        raise too_few("k", max(ks), len(candidates))
    if n <= _SAMPLE_ROWS or (source.local and n <= _EXACT_ROWS):
        return [_partition(source, medoids) for medoids in _best(source, ks, seed, restarts)]
    # CLARA (Kaufman and Rousseeuw, 1990): each sample's medoids are judged on all rows.
    size, count = min(max(_SAMPLE_ROWS, 4 * max(ks)), len(candidates)), restarts or _SAMPLES
    best, rng = dict[int, Partition](), np.random.default_rng(seed)
    for _ in range(count):
        sample = np.sort(rng.choice(candidates, size, replace=False))
        for k, medoids in zip(ks, _best(source.take(sample), ks, seed, 1), strict=True):
            found = _partition(source, sample[medoids])
            best[k] = min(best.get(k, found), found, key=lambda partition: partition.cost)
    note = (
        f"Trying every swap among {n:,} rows would take long, so k-medoids was sampled: the medoids are the best of "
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
    n, candidates, found = len(source), source.candidates(MAX_MISSING_FOR_CENTRE), []
    tries = restarts or min(max(1_000 // n, 1 + (n <= _PAM_ROWS)), 8)
    distances = _Distances(source, tries * sum(min(1.5, 0.15 + 600 * k / n) if _bets(n, k) else 1.5 for k in ks))
    with progress(source.options, "k-medoids", tries * len(ks)) as advance:
        for k in ks:
            starts, rng = list[Medoids](), np.random.default_rng(seed)
            for attempt in range(tries):
                classic = attempt == 0 and n <= _PAM_ROWS
                starts.append(_pam(distances, candidates, k) if classic else _faster_pam(distances, candidates, k, rng))
                advance(1)
            found.append(min(starts, key=lambda medoids: medoids.cost).rows)
    return found


def _pam(distances: _Distances, candidates: Positions, k: int) -> Medoids:
    medoids = swaps.build(columns := distances.to(candidates), candidates, k)
    swaps.improve(medoids, columns, candidates, eager=False)
    return medoids


def _faster_pam(distances: _Distances, candidates: Positions, k: int, rng: np.random.Generator) -> Medoids:
    n, length, start = len(distances.source), max(_SHORTLIST, 4 * k), rng.choice(candidates, k, replace=False)
    medoids = Medoids.of(start, distances.to(start))
    if len(candidates) > 2 * length:
        # Random candidates bring the medoids near their places, and a sample of the rows then shows which to try.
        _swap_until_stable(distances, medoids, np.sort(rng.choice(candidates, length // 2, replace=False)), length)
        sample = np.sort(rng.choice(n, min(n, max(n // 16, 64 * k)), replace=False))
        _swap_until_stable(
            distances,
            medoids,
            _most_promising(candidates, *distances.costs(medoids, sample, candidates), length),
            length,
        )
    before = np.inf
    while medoids.cost < before:
        before, hopeful = medoids.cost, distances.hopeful(medoids, candidates, rng, length)
        if len(hopeful):
            _swap_until_stable(distances, medoids, hopeful, length)
        if len(hopeful) == len(candidates):
            break
    return medoids


def _swap_until_stable(distances: _Distances, medoids: Medoids, candidates: Positions, length: int) -> None:
    """Swap until none of these candidates lowers the cost. Of many, one pass first picks out the promising few."""
    if len(candidates) <= 2 * length:
        swaps.improve(medoids, distances.to(candidates), candidates)
        return
    before = np.inf
    while medoids.cost < before:
        before, (costs, replaced) = medoids.cost, distances.costs(medoids, np.arange(len(medoids.first)), candidates)
        if costs.min() < (1 - swaps.GAIN) * before:
            _swap_until_stable(distances, medoids, _most_promising(candidates, costs, replaced, length), length)


def _most_promising(candidates: Positions, costs: Floats, replaced: Positions, length: int) -> Positions:
    """Return the best few candidates for each medoid's place."""
    order = np.lexsort((costs, replaced))
    ranks = np.arange(len(order)) - np.searchsorted(replaced[order], replaced[order])
    return np.sort(candidates[order[np.argsort(ranks, kind="stable")[: max(length, len(order) // _NARROWING)]]])
