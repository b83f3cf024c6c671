"""Searches over rows that an index has put in an order of its own."""

import numpy as np

from distal.compiler.kernel import Int32s
from distal.engine.search import nearest, within
from distal.engine.search.nearest import Groups, Neighbours
from distal.engine.search.ordering import Found
from distal.engine.search.pair_sort import rename_pairs, sorted_pairs
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Tiles
from distal.pairwise.epilogue import Pairs

#: The group of a box or a leaf whose rows are of several.
MIXED = np.iinfo(np.int64).min


class ReorderedTiles(Tiles):
    """Some `tiles` for a sink with limits, with both sides numbered in their new order.

    `nearest` and `within` speak of the rows by their old positions. Without `x_order`, the rows search each other.
    """

    renamed = True

    def __init__(self, tiles: Tiles, x_order: Positions | None, y_order: Positions) -> None:
        super().__init__(tiles.n_x, tiles.n_y, tiles.dtype, tiles.options)
        self._tiles, self._own = tiles, x_order is None
        self._x_order, self._y_order = y_order if x_order is None else x_order, y_order

    @property
    def few_x(self) -> bool:
        return False

    def paired(self, first: Positions, second: Positions) -> Floats:
        return self._tiles.paired(self._x_order[first], self._y_order[second])

    def _indexed(self, x_groups: Positions, y_groups: Positions) -> Groups:
        """Take note of the reordered groups, and return them as the sink is to read them."""
        return x_groups, y_groups

    def nearest(self, k: int, groups: Groups) -> Neighbours:
        """Answer as `nearest.across` does."""
        if groups is not None:
            x_groups, y_groups = (np.asarray(numbers, np.int64) for numbers in groups)
            groups = self._indexed(x_groups[self._x_order], y_groups[self._y_order])
        places = np.empty_like(self._x_order)
        places[self._x_order] = np.arange(self.n_x)
        indices, distances = nearest.across(self, k, groups, Pairs.DISTINCT if self._own else Pairs.ALL)
        return indices.take(places, axis=0), distances.take(places, axis=0)

    def within(self, radius: float) -> Found:
        """Answer as `within.within` does."""

        def renamed(first: Positions, second: Positions, distances: Floats) -> tuple[Int32s, Floats]:
            rename_pairs(pairs := np.empty((len(first), 2), np.int32), first, second, x_names, y_names, self._own)
            return pairs, distances.copy()

        x_names, y_names = self._x_order.astype(np.int32), self._y_order.astype(np.int32)
        parts = within.in_blocks(self, radius, Pairs.UPPER if self._own else Pairs.ALL, self.by_rows(), renamed)
        return sorted_pairs(parts, self.n_x, self.n_y, self.options)
