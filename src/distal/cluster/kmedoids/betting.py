"""Ruling out swaps of medoids from a few random rows, by betting (Waudby-Smith and Ramdas, 2024, JRSS B 86).

Rows are drawn with odds by their distance to their medoid. A swap changes a drawn row's distance by a share x of it,
which is never under -1, and whose mean is the share by which it changes the cost. If the swap lowers the cost, the
product of 1 + stake * x over the draws therefore falls on average. By Ville's inequality, the chance that it ever
reaches 1 / risk is then at most that risk, whatever the rows and the measure.
"""

import math

import numpy as np

from distal.cluster.kmedoids.swaps import Standing
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.compiler.vectors import Vector, fused, lanes_below, lesser, load, register_lanes, store

#: The logarithm of the product that rules a swap out, at a risk of one in 10,000.
ENOUGH = math.log(10_000)
#: The stake; and the rows in a round and the largest x that counts, with which a round's product cannot overflow.
_STAKE, DRAWS, _MOST_GROWTH = 0.8, 512, 3


def _multiply(
    offered: Vector, limits: tuple[float, float], kept: Doubles, lost: Doubles, at: int, mask: Vector | None
) -> None:
    distances, (first, second), lanes = np.astype(offered, np.float64), limits, len(offered)
    rest, rate = np.full(lanes, 1 - _STAKE, np.float64), _STAKE / first
    store(kept, at, load(kept, at, lanes, mask) * fused(lesser(distances, first), rate, rest), mask)
    store(lost, at, load(lost, at, lanes, mask) * fused(lesser(distances, second), rate, rest), mask)


@kernel
def stake_on_swaps(
    nearest: Ints, first: Doubles, second: Doubles, offered: Floats, kept: Doubles, lost: Doubles
) -> None:
    """Multiply, for each medoid and candidate, the factors of that medoid's rows: if it is `kept`, and if `lost`."""
    lanes, width = register_lanes(8), offered.shape[1]
    whole = width - width % lanes
    for row in range(len(offered)):
        line, medoid, limits = (
            offered[row],
            nearest[row],
            (first[row], min(second[row], (1 + _MOST_GROWTH) * first[row])),
        )
        for at in range(0, whole, lanes):
            _multiply(load(line, at, lanes), limits, kept[medoid], lost[medoid], at, None)
        if whole < width:
            mask = lanes_below(width - whole, lanes)
            _multiply(load(line, whole, lanes, mask), limits, kept[medoid], lost[medoid], whole, mask)


def evidence_against(standing: Standing, offered: Floats, k: int) -> Doubles:
    """Return the logarithm of each swap's product over drawn rows, as medoids by candidates. NaN is no evidence."""
    stake_on_swaps(*standing, offered, *(products := np.ones((2, k, offered.shape[1]))))
    with np.errstate(all="ignore"):
        kept, lost = np.log(products)
        return np.asarray(kept.sum(axis=0) - kept + lost)
