"""The swaps of k-medoids, after FasterPAM (Schubert and Rousseeuw, 2021, Information Systems 101).

Knowing each row's nearest and second nearest medoid, one pass over the rows prices the swap of a candidate for every
medoid at once. The distances that are `offered` come as rows by candidates.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.compiler.vectors import Vector, lanes_below, lesser, load, prefetch, rarely, register_lanes, store

#: A swap must save this share of the cost, or rounding could send it back and forth.
GAIN = 1e-12
#: Candidates priced at once before the best is taken.
_EAGER = 32

#: For some rows: the nearest medoid, the distance to it, and that to the second nearest.
Standing = tuple[Ints, Doubles, Doubles]


class Medoids(NamedTuple):
    """The medoids, and each row's nearest medoid and its distances to the nearest two."""

    rows: Ints
    #: Rows by medoids.
    distances: Doubles
    nearest: Ints
    first: Doubles
    second: Doubles

    @classmethod
    def of(cls, rows: Ints, distances: Floats) -> Self:
        """Take these medoids, given every row's distance to each."""
        n = len(distances)
        held = np.array(rows, np.intp), np.array(distances, np.float64, order="C")
        medoids = cls(*held, np.empty(n, np.intp), np.empty(n), np.empty(n))
        rank_medoids(medoids)
        return medoids

    @property
    def cost(self) -> float:
        """The sum of the rows' distances to their nearest medoid."""
        return float(self.first.sum())


def _rank(medoids: Medoids, row: int) -> None:
    nearest, first, second = 0, math.inf, math.inf
    for medoid in range(len(medoids.rows)):
        distance = medoids.distances[row, medoid]
        nearest = medoid if distance < first else nearest
        first, second = min(first, distance), min(second, max(first, distance))
    medoids.nearest[row], medoids.first[row], medoids.second[row] = nearest, first, second


@kernel
def rank_medoids(medoids: Medoids) -> None:
    """Find each row's nearest two medoids."""
    for row in range(len(medoids.distances)):
        _rank(medoids, row)


def _add_row(
    offered: Vector, first: float, second: float, added: Doubles, loss: Doubles, at: int, mask: Vector | None
) -> None:
    distances = np.astype(offered, np.float64)
    best = lesser(distances, first)
    store(added, at, load(added, at, len(best), mask) + best, mask)
    store(loss, at, load(loss, at, len(best), mask) + (lesser(distances, second) - best), mask)


@kernel
def price_swaps(nearest: Ints, first: Doubles, second: Doubles, offered: Floats, start: int, costs: Doubles) -> None:
    """Add these rows' part in the cost after each swap, for the candidates from `start` on, one in each lane.

    The last row of `costs` is the cost if the candidate were added. The others are what losing each medoid then adds.
    """
    lanes, width, added = register_lanes(8), costs.shape[1], costs[len(costs) - 1]
    whole = width - width % lanes
    for row in range(len(offered)):
        line, coming, loss = offered[row], offered[min(row + 8, len(offered) - 1)], costs[nearest[row]]
        to_first, to_second = first[row], second[row]
        for at in range(0, whole, lanes):
            prefetch(coming, start + at)
            _add_row(load(line, start + at, lanes), to_first, to_second, added, loss, at, None)
        if whole < width:
            mask = lanes_below(width - whole, lanes)
            _add_row(load(line, start + whole, lanes, mask), to_first, to_second, added, loss, whole, mask)


@kernel
def swap_medoids(medoids: Medoids, offered: Floats, candidates: Ints, costs: Doubles, state: Ints, turns: int) -> bool:
    """Go round the candidates for some turns, as many at a time as `costs` is wide, and make each turn's best swap.

    `state` holds the next block of candidates, and the turns since the last swap. Return whether no swap is left.
    """
    (n, count), k, width, lanes = offered.shape, len(medoids.rows), costs.shape[1], register_lanes(8)
    for _ in range(turns):
        if state[1] * width >= count:
            return True
        start = min(state[0] * width, count - width)
        for medoid in range(k + 1):
            for at in range(0, width, lanes):
                store(costs[medoid], at, np.full(lanes, 0.0, np.float64), lanes_below(width - at, lanes))
        price_swaps(medoids.nearest, medoids.first, medoids.second, offered, start, costs)
        leaving, coming, least = 0, 0, math.inf
        for medoid in range(k):
            for at in range(width):
                cost = costs[medoid, at] + costs[k, at]
                if rarely(cost < least):
                    leaving, coming, least = medoid, start + at, cost
        present_cost = 0.0
        for row in range(n):  # In the order of the prices, so that a swap that changes nothing costs exactly the same.
            present_cost += medoids.first[row]
        if not least < (1 - GAIN) * present_cost:
            state[0], state[1] = 0 if start + width == count else state[0] + 1, state[1] + 1
            continue
        state[1], medoids.rows[leaving] = 0, candidates[coming]
        for row in range(n):
            old, medoids.distances[row, leaving] = medoids.distances[row, leaving], offered[row, coming]
            if min(offered[row, coming], old) <= medoids.second[row]:
                _rank(medoids, row)
    return False


def no_costs(k: int, candidates: int) -> Doubles:
    """Return the array that `price` adds to."""
    return np.zeros((k + 1, candidates))


def price(standing: Standing, offered: Floats, costs: Doubles) -> None:
    """Add these rows' part in the cost after each swap."""
    price_swaps(*standing, offered, 0, costs)


def improve(medoids: Medoids, offered: Floats, candidates: Ints, eager: bool = True) -> None:
    """Swap until none of these candidates lowers the cost. If not `eager`, take the best swap of all, as PAM does."""
    n, count = offered.shape
    costs = no_costs(len(medoids.rows), min(_EAGER, count) if eager else count)
    turns = 1 + tuning.SWAP_DISTANCES_PER_CALL // ((n + len(costs)) * costs.shape[1])
    go_on = swap_medoids.bind(medoids, offered, candidates, costs, np.zeros(2, np.intp), turns)
    while not go_on():
        pass


def build(offered: Floats, candidates: Ints, k: int) -> Medoids:
    """Start as PAM does: add the candidate that lowers the cost most, k times."""
    nearest, first, chosen = np.zeros(len(offered), np.intp), np.full(len(offered), np.inf), list[int]()
    price_all = price_swaps.bind(nearest, first, first, offered, 0, costs := no_costs(1, len(candidates)))
    for _ in range(k):
        costs[:] = 0
        price_all()
        costs[-1, chosen] = np.inf
        chosen.append(int(costs[-1].argmin()))
        np.minimum(first, offered[:, chosen[-1]], out=first)
    return Medoids.of(candidates[chosen], offered[:, chosen])
