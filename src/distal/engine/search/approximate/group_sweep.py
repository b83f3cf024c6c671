"""Sweeps of many small groups of a table's rows, whose pairs are offered to both rows' lists of neighbours."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from math import nan
from typing import NamedTuple, Self

import numpy as np

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import addresses
from distal.compiler.kernel import Int32s, Ints
from distal.engine.formula_tiles import FormulaTiles
from distal.engine.rows.held import ALL
from distal.engine.search.approximate.searched_rows import SearchedRows
from distal.engine.sweep import checkpoint, run
from distal.engine.tiles import scratch
from distal.pairwise.epilogue import Counters
from distal.pairwise.group_tile import group_kernel, group_shape
from distal.pairwise.neighbour_lists import NeighbourLists


class RowGroups(NamedTuple):
    """A line of `bounds` is a start, a middle and a stop in `members`.

    Each row before the middle meets all the later ones. The starts and the stops ascend.
    """

    members: Int32s
    bounds: Ints


def cut_groups(groups: RowGroups, pairs: float) -> list[RowGroups]:
    """Return runs of the groups, with about so many pairs in each."""
    start, middle, stop = groups.bounds.T
    totals = ((middle - start) * (stop - (start + middle) // 2)).cumsum()
    edges = np.flatnonzero(np.diff(totals // pairs, prepend=-1, append=-1))
    return [groups._replace(bounds=groups.bounds[first:last]) for first, last in pairwise(edges)]


class GroupSweep:
    """The register tile of a table's measure, over rows wherever they lie."""

    def __init__(self, rows: SearchedRows, tiles: FormulaTiles) -> None:
        self.rows, self._plan, self._operand = rows, tiles.plan, tiles.y.rows(ALL)
        self._arguments = tiles.constants | self._operand.arguments("x") | self._operand.arguments("y")
        self._arguments["fill"] = nan if rows.options.undefined == "raise" else float(rows.options.undefined)
        self.row_bytes, self.pairs_per_call = self._operand.prepared[:1].nbytes, tuning.CALL_NS / tiles.cost

    @classmethod
    def of(cls, rows: SearchedRows) -> Self | None:
        """Return the sweep, or None if there is no such tile. Only a built-in one has the same bits both ways round."""
        tiles = rows.tiles(rows)
        if isinstance(tiles, FormulaTiles) and tiles.y.whole and rows.symmetric and rows.measure.builtin:
            return cls(rows, tiles)
        return None

    def offer(self, lists: NeighbourLists, batches: Sequence[Callable[[], RowGroups]], label: str) -> None:
        """Measure the groups, which are made a batch at a time on all threads."""
        run([partial(self._offer, lists, batch) for batch in batches], self.rows.options, label=label)

    def _offer(self, lists: NeighbourLists, batch: Callable[[], RowGroups]) -> None:
        groups, counters = batch(), scratch.counters
        arguments = self._arguments | {"length": lists.length, "counters": scratch.counters_address}
        arguments |= addresses(distances=lists.distances, entries=lists.entries, bars=lists.bars, locks=lists.locks)
        arguments["packed"] = scratch.room(group_shape(host(), self._plan).width * self.row_bytes)
        for part in cut_groups(groups, 2 * self.pairs_per_call):
            checkpoint()
            counters[Counters.UNDEFINED] = 0
            places = addresses(members=part.members, bounds=part.bounds) | {"count": len(part.bounds)}
            group_kernel(host(), self._plan)(arguments | places)
            if counters[Counters.UNDEFINED] and self.rows.options.undefined == "raise":
                self.rows.paired(*np.array([[counters[Counters.ROW]], [counters[Counters.OTHER]]]))  # It raises.
