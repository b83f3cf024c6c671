"""Butina's clustering (1999, J. Chem. Inf. Comput. Sci. 39): each centre takes all that lies within a cutoff."""

from collections.abc import Iterator

import numpy as np

from distal import tuning
from distal.cluster.partition import Partition
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.engine.search.ordering import grouped
from distal.engine.source import MAX_MISSING_FOR_CENTRE, MAX_MISSING_FOR_NEIGHBOUR, Floats, Positions, Source
from distal.engine.sweep import progress

#: Centres in the order of their turn, and the pairs that hold them: centre, row and distance, sorted by that turn.
Wave = tuple[Positions, Positions, Positions, Floats]


def butina(source: Source, cutoff: float) -> Partition:
    """Visit the rows by falling number of neighbours, and of tied rows the later one first, as RDKit does.

    A row that has no cluster in its turn becomes a centre. The cost is the largest distance to a centre.
    """
    n = len(source)
    centre, distances = np.full(n, -1), np.zeros(n)
    crowded = n * (n - 1) // 2 > tuning.BUTINA_PAIRS and _estimated_pairs(source, cutoff) > tuning.BUTINA_PAIRS
    for turns, first, second, between in _waves(source, cutoff, centre) if crowded else [_at_once(source, cutoff)]:
        claim(np.ascontiguousarray(turns), first, second, between, centre, distances)
    alone = np.flatnonzero(centre < 0)
    centre[alone] = alone
    medoids, groups = np.unique(centre, return_inverse=True)
    return Partition.of(medoids, groups, distances, np.max)


def _estimated_pairs(source: Source, cutoff: float) -> float:
    probes = np.random.default_rng(0).choice(len(source), tuning.BUTINA_PROBES, replace=False)
    return (len(source.within(cutoff, source.take(probes))[0]) / tuning.BUTINA_PROBES - 1) * len(source) / 2


def _turns(source: Source, counts: Floats) -> Positions:
    candidates = source.candidates(MAX_MISSING_FOR_CENTRE)
    return candidates[np.argsort(counts[candidates], kind="stable")[::-1]]


def _neighbour_weights(source: Source) -> Floats:
    """Return 1 for each row that counts as a neighbour."""
    return np.bincount(source.candidates(MAX_MISSING_FOR_NEIGHBOUR), minlength=len(source)).astype(np.float64)


def _at_once(source: Source, cutoff: float) -> Wave:
    low, high, between = source.within(cutoff)
    first, second = np.r_[low, high], np.r_[high, low]
    turns = _turns(source, np.bincount(first, _neighbour_weights(source)[second], len(source)).astype(np.float64))
    place = np.full(len(source), len(source))
    place[turns] = np.arange(len(turns))
    places, second, between = grouped(place[first], second, np.r_[between, between])
    return turns, np.append(turns, -1).take(places, mode="clip"), second, between


def _waves(source: Source, cutoff: float, centre: Positions) -> Iterator[Wave]:
    """Count the neighbours without keeping them; then search again, for just the rows still free at their turn."""
    n, counted = len(source), _neighbour_weights(source)
    counts, step = np.zeros(n), max(1, tuning.BUTINA_PAIRS // n)
    with progress(source.options, "counting neighbours", n * n / 2) as advance:
        for start in range(0, n, step):
            if start % (64 * step) == 0:
                offset, later = start, source.take(np.arange(start, n))
            first, second, _ = later.within(cutoff, source.take(np.arange(start, min(start + step, n))))
            once = second + offset > first + start
            first, second = first[once] + start, second[once] + offset
            counts += np.bincount(first, counted[second], n) + np.bincount(second, counted[first], n)
            advance(step * (n - start))
    turns = _turns(source, counts)
    while len(turns := turns[centre[turns] < 0]):
        wave = turns[: max(1, int(np.searchsorted(counts[turns].cumsum(), tuning.BUTINA_PAIRS)))]
        first, second, between = source.within(cutoff, source.take(wave))
        yield wave, wave[first], second, between


@kernel
def claim(turns: Ints, first: Ints, second: Ints, between: Floats, centre: Ints, distances: Doubles) -> None:
    """Make each row that has no centre in its turn the centre of itself, and of its neighbours that have none."""
    pair = 0
    for turn in range(len(turns)):
        row = turns[turn]
        free = centre[row] < 0
        if free:
            centre[row] = row
        while pair < len(first) and first[pair] == row:
            other = second[pair]
            if free and centre[other] < 0:
                centre[other], distances[other] = row, between[pair]
            pair += 1
