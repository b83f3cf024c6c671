"""The permutations of a test, and the p value that follows from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import exp, inf, lgamma
from numbers import Integral

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles, Int32s, Ints, kernel
from distal.engine.source import Positions
from distal.errors import DistalError, option

#: Random numbers drawn at once, which stay in the cache.
_DRAWS = 1 << 16
#: No p value needs more, and each costs a pass over all pairs.
MAX_PERMUTATIONS = 10_000_000


@kernel
def shuffle_strata(members: Ints, starts: Ints, draws: Int32s, orders: Int32s) -> None:
    """Fill each order by the inside-out shuffle of Fisher and Yates, from 31 random bits for each row.

    `members` lists the rows by stratum, and `starts` says where in that list the stratum of each begins.
    """
    for at in range(len(orders)):
        order, bits = orders[at], draws[at]
        for place in range(len(members)):
            row, start = members[place], starts[place]
            other = members[start + ((bits[place] & 0x7FFFFFFF) * (place - start + 1) >> 31)]
            order[row] = order[other]
            order[other] = row


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Seeded permutations of the rows within strata. If there are no more arrangements than that, it is all of them.

    Under an order, row i takes the terms' values of row `order[i]`.
    """

    #: A number for each row. Rows with the same one are alike in every term, so swapping them changes nothing.
    kinds: Positions
    strata: Positions | None
    permutations: int
    seed: int

    def __post_init__(self) -> None:
        for name, most in (("permutations", MAX_PERMUTATIONS), ("seed", inf)):
            if not isinstance(value := getattr(self, name), Integral) or not 0 <= int(value) <= most:
                limit = "up" if most == inf else f"to {most:,}"
                raise DistalError(f"{option(name, value)} is out of range. Give a whole number from 0 {limit}.")

    @cached_property
    def _strata(self) -> Positions:
        return np.zeros(len(self.kinds), np.intp) if self.strata is None else self.strata

    @cached_property
    def arrangements(self) -> float:
        """How many different ways there are to deal out the kinds. Past any number of permutations, it is infinite."""
        cells = np.unique(self._strata * len(self.kinds) + self.kinds, return_counts=True)[1]
        orders, alike = (sum(map(lgamma, (sizes + 1).tolist())) for sizes in (np.bincount(self._strata), cells))
        return round(exp(orders - alike)) if orders - alike < 20 else inf

    @property
    def is_complete(self) -> bool:
        """Whether every arrangement is tried, so that the p value is exact."""
        return self.permutations > 0 and self.arrangements <= self.permutations + 1

    def batches(self) -> Iterator[Int32s]:
        """Yield the orders, one in each row. The very first leaves the rows as they are."""
        n = len(self.kinds)
        if self.is_complete:
            yield self._every_order()
            return
        members = np.argsort(self._strata, kind="stable")
        starts = np.searchsorted(self._strata[members], self._strata[members])
        bits, step, size = np.random.PCG64(self.seed), max(1, _DRAWS // n), max(1, tuning.PERMUTED_ROWS_HELD // n)
        for first in range(0, self.permutations + 1, size):
            orders = np.zeros((min(size, self.permutations + 1 - first), n), np.int32)
            for start in range(0, len(orders), step):
                some = orders[start : start + step]
                shuffle_strata(members, starts, bits.random_raw((len(some), (n + 1) // 2)).view(np.int32), some)
            if not first:
                orders[0] = np.arange(n)
            yield orders

    def _every_order(self) -> Int32s:
        strata = [np.flatnonzero(self._strata == stratum) for stratum in np.unique(self._strata)]
        strata = [rows for rows in strata if len(set(self.kinds[rows])) > 1]
        orders = np.tile(np.arange(len(self.kinds), dtype=np.int32), (int(self.arrangements), 1))
        for order, dealt in zip(orders, product(*(self._deals(rows, rows) for rows in strata)), strict=True):
            for places, rows in (part for deal in dealt for part in deal):
                order[places] = rows
        as_given = (self.kinds[orders] == self.kinds).all(axis=1)
        return orders[np.argsort(~as_given, kind="stable")]

    def _deals(self, places: Positions, rows: Positions) -> Iterator[list[tuple[Positions, Positions]]]:
        """Yield each way to put these rows in these places, as the places and the rows of one kind after another."""
        if (first := self.kinds[rows] == self.kinds[rows[0]]).all():
            yield [(places, rows)]
            return
        for chosen in map(list, combinations(range(len(places)), int(first.sum()))):
            for rest in self._deals(np.delete(places, chosen), rows[~first]):
                yield [(places[chosen], rows[first]), *rest]


def p_value(observed: Doubles | float, permuted: Doubles, tolerance: float) -> Doubles:
    """Return (1 + the permutations at least as extreme) / (1 + all), or NaN if there are none.

    A statistic within `tolerance` of the observed one is tied with it, since sums in another order round differently.
    """
    least = np.minimum(observed * (1 - tolerance), observed - tolerance)
    p = (1 + np.count_nonzero(permuted >= least, axis=0)) / (1 + len(permuted))
    return np.where(np.isnan(observed) | (len(permuted) == 0), np.nan, p)


def tie_tolerance(*dtypes: np.dtype[np.generic]) -> float:
    """Return the `tolerance` for statistics that come from distances of these types."""
    return 1e-6 if np.float32 in dtypes else 1e-9
