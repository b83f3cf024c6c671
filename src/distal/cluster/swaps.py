"""The swaps of k-medoids, after FasterPAM (Schubert and Rousseeuw, 2021, Information Systems 101).

Knowing each row's nearest and second nearest medoid, one pass over the rows prices the swap of a candidate for every
medoid at once. The distances that are `offered` come as rows by candidates.
"""

from typing import NamedTuple, Self

import numpy as np

from distal.engine.source import Floats, Positions
from distal.kernels.cpu import host
from distal.kernels.jit import addresses
from distal.kernels.swaps import PADDING, pricing_kernel, ranking_kernel, swapping_kernel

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
        arguments = addresses(held=held[1], nearest=medoids.nearest, first=medoids.first, second=medoids.second)
        ranking_kernel(host())(arguments | {"rows": n, "k": len(rows)})
        return medoids

    @property
    def cost(self) -> float:
        """The sum of the rows' distances to their nearest medoid."""
        return float(self.first.sum())


def no_costs(k: int, candidates: int) -> Floats:
    """Return the array that `price` adds to."""
    return np.zeros((k + 1, candidates + -candidates % PADDING))[:, :candidates]


def _arguments(standing: Standing, offered: Floats, costs: Floats) -> dict[str, float]:
    assert offered.shape[1] == 1 or offered.strides[1] == offered.itemsize
    arguments = addresses(nearest=standing[0], first=standing[1], second=standing[2], offered=offered, costs=costs)
    sizes = {"k": len(costs) - 1, "rows": len(offered), "width": costs.shape[1]}
    return {**arguments, **sizes, "stride": offered.strides[0] // offered.itemsize}


def price(standing: Standing, offered: Floats, costs: Floats) -> None:
    """Add these rows' part in the cost after each swap.

    The last row of `costs` is the cost if the candidate were added. The others are what losing each medoid then adds.
    """
    pricing_kernel(host(), offered.itemsize)(_arguments(standing, offered, costs))


def improve(medoids: Medoids, offered: Floats, candidates: Positions, eager: bool = True) -> None:
    """Swap until none of these candidates lowers the cost. If not `eager`, take the best swap of all, as PAM does."""
    n, count = offered.shape
    width, progress = min(_EAGER, count) if eager else count, np.zeros(2, np.intp)
    arguments = _arguments(medoids[2:], offered, costs := no_costs(len(medoids.rows), width))
    arguments |= addresses(medoids=medoids.rows, held=medoids.distances, candidates=candidates, progress=progress)
    arguments |= {"count": count, "gain": 1 - GAIN, "turns": 1 + _PAUSE // ((n + len(costs)) * width)}
    while progress[1] * width < count:
        swapping_kernel(host(), offered.itemsize)(arguments)


def build(offered: Floats, candidates: Positions, k: int) -> Medoids:
    """Start as PAM does: add the candidate that lowers the cost most, k times."""
    nearest, first, chosen = np.zeros(len(offered), np.intp), np.full(len(offered), np.inf), list[int]()
    arguments = _arguments((nearest, first, first), offered, costs := no_costs(1, len(candidates)))
    for _ in range(k):
        costs[:] = 0
        pricing_kernel(host(), offered.itemsize)(arguments)
        costs[-1, chosen] = np.inf
        chosen.append(int(costs[-1].argmin()))
        np.minimum(first, offered[:, chosen[-1]], out=first)
    return Medoids.of(candidates[chosen], offered[:, chosen])
