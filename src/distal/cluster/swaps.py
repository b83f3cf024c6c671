"""The swaps of k-medoids, after FasterPAM (Schubert and Rousseeuw, 2021, Information Systems 101).

Knowing each row's nearest and second nearest medoid, one pass over the rows prices the swap of a candidate for every
medoid at once. Distances come as rows by candidates, so that the lanes of a vector are different candidates.
"""

from typing import NamedTuple, Self

import numpy as np

from distal.engine.source import Floats, Positions
from distal.kernels.loops import LeanLoop, Loop, lanes

#: A swap must save this share of the cost, or rounding could send it back and forth.
GAIN = 1e-12
#: Candidates priced at once before the best is taken.
_EAGER = 32
#: Distances that a loop may read before it lets Ctrl-C through.
_PAUSE = 100_000_000

#: For some rows: the nearest medoid, the distance to it, and that to the second nearest.
Standing = tuple[Positions, Floats, Floats]


class Medoids(NamedTuple):
    """The medoids, and how the rows stand to them."""

    rows: Positions
    #: Rows by medoids.
    distances: Floats
    nearest: Positions
    first: Floats
    second: Floats

    @classmethod
    def of(cls, rows: Positions, distances: Floats) -> Self:
        """Take these medoids, given every row's distance to each."""
        n = len(distances)
        held = np.array(rows, np.intp), np.array(distances, np.float64, order="C")
        medoids = cls(*held, np.empty(n, np.intp), np.empty(n), np.empty(n))
        _rank_all.sized(distances.size)(medoids)
        return medoids

    @property
    def cost(self) -> float:
        """The sum of the rows' distances to their nearest medoid."""
        return float(self.first.sum())


def improve(medoids: Medoids, distances: Floats, candidates: Positions, eager: bool = True) -> None:
    """Swap until none of these candidates lowers the cost. If not `eager`, take the best swap of all, as PAM does."""
    n, count = distances.shape
    width = min(_EAGER, count) if eager else count
    swap, progress = _swap.sized(steps(n, count, width) * 4), np.zeros(2, np.intp)
    while not swap(medoids, distances, candidates, width, progress, 1 + _PAUSE // (n * width)):
        pass


def build(distances: Floats, candidates: Positions, k: int) -> Medoids:
    """Start as PAM does: add the candidate that lowers the cost most, k times."""
    chosen = np.empty(k, np.intp)
    _build.sized(k * steps(len(distances), len(candidates), len(candidates)))(distances, chosen)
    return Medoids.of(candidates[chosen], distances[:, chosen])


def steps(rows: int, candidates: int, width: int) -> float:
    """Return what one pass costs the interpreter, which takes `width` candidates at a time."""
    return rows * candidates * (8 / width + 0.02)


def _rank(m: Medoids, row: int) -> None:
    nearest, first, second = 0, np.inf, np.inf
    for medoid in range(len(m.rows)):
        distance = m.distances[row, medoid]
        nearest = medoid if distance < first else nearest
        first, second = min(first, distance), min(second, max(first, distance))
    m.nearest[row], m.first[row], m.second[row] = nearest, first, second


@Loop
def _rank_all(m: Medoids) -> None:
    for row in range(len(m.first)):
        _rank(m, row)


def _price(standing: Standing, distances: Floats, start: int, costs: Floats) -> None:
    """Add these rows' part in the cost after each swap, for the candidates from `start` on.

    The last row of `costs` is the cost if the candidate were added. The others are what losing each medoid then adds.
    """
    nearest, firsts, seconds = standing
    width, added = costs.shape[1], costs[-1]
    for row in range(len(distances)):
        offered, loss = distances[row, start : start + width], costs[nearest[row]]
        first, second = firsts[row], seconds[row]
        for at in lanes(width):
            best = np.minimum(offered[at], first)
            added[at] += best
            loss[at] += np.minimum(offered[at], second) - best


price = LeanLoop(_price)


@Loop
def _swap(m: Medoids, distances: Floats, candidates: Positions, width: int, progress: Positions, turns: int) -> bool:
    """Go round the candidates; `progress` holds the next block and how many since the last swap. Returns if done."""
    count, costs = len(candidates), np.empty((len(m.rows) + 1, width))
    for _ in range(turns):
        start = min(progress[0] * width, count - width)
        costs[:] = 0
        _price((m.nearest, m.first, m.second), distances, start, costs)
        medoid, at, least = 0, 0, np.inf
        for out in range(len(m.rows)):
            for candidate in range(width):
                if costs[out, candidate] + costs[-1, candidate] < least:
                    medoid, at, least = out, candidate, costs[out, candidate] + costs[-1, candidate]
        if least < (1 - GAIN) * _total(m.first):
            m.rows[medoid] = candidates[start + at]
            for row in range(len(distances)):
                old, m.distances[row, medoid] = m.distances[row, medoid], distances[row, start + at]
                if min(old, m.distances[row, medoid]) <= m.second[row]:
                    _rank(m, row)
            progress[1] = 0
        else:
            progress[0] = 0 if start + width == count else progress[0] + 1
            progress[1] += 1
            if progress[1] * width >= count:
                return True
    return False


def _total(values: Floats) -> float:
    total = 0.0  # In the order of `_price`, so that a swap that changes nothing costs exactly the same.
    for value in values:
        total += value
    return total


@Loop
def _build(distances: Floats, chosen: Positions) -> None:
    first = np.full(len(distances), np.inf)
    for count in range(len(chosen)):
        costs = np.zeros(distances.shape[1])
        for row in range(len(distances)):
            offered, best = distances[row], first[row]
            for at in lanes(len(costs)):
                costs[at] += np.minimum(offered[at], best)
        for earlier in chosen[:count]:
            costs[earlier] = np.inf
        chosen[count] = costs.argmin()
        for row in lanes(len(first)):
            first[row] = np.minimum(first[row], distances[row, chosen[count]])
