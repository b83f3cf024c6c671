"""Neighbour joining (Saitou and Nei, 1987), with the criterion of Studier and Keppler (1988).

Among m nodes, let u[i] be the sum of i's distances over m - 2. The pair with the least d[i, j] - u[i] - u[j] is joined.
Searching all pairs at each step would be cubic. But a step changes each u by little, so every row keeps a floor under
its d[i, j] - u[j], which sinks by the most that any u has risen. Only a row whose floor could beat the best pair so far
is searched again. That assumes nothing of the distances, so the tree is that of the full search.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.many_trees import reorder_cells
from distal.cluster.hierarchy.newick import newick
from distal.cluster.preconditions import check_own_measure, defined, too_large
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.compiler.vectors import lane_min, lanes_below, lesser, load, prefetch, register_lanes
from distal.engine.machine import require_memory
from distal.engine.matrices import row_start
from distal.engine.options import Options
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import checkpoint, progress, spans
from distal.errors import DistalError, option

if TYPE_CHECKING:
    import pandas as pd

#: Criteria and lengths that differ by less than this share of a mean distance differ only by rounding.
_ROUNDING = 1e-13
#: How many rows ahead a column's cells are asked for.
_AHEAD = 16


class _Nodes(NamedTuple):
    """The nodes that are still to join, one in each slot. Two that join go on in the lower slot."""

    #: The distance between slots a < b is `cells[starts[a] + b]`.
    cells: Doubles
    starts: Ints
    #: The slots in use, ascending, and the node in each slot.
    live: Ints
    node: Ints
    #: The sum of a node's distances, and its u, which is minus infinity in an empty slot.
    total: Doubles
    u: Doubles
    #: At most the least d[i, j] - u[j] over the slots j after i.
    floor: Doubles

    def searched(self, row: int) -> float:
        """Return a row's exact floor."""
        lanes, n = 4 * register_lanes(8), len(self.u)
        least, start, whole = np.full(lanes, math.inf, np.float64), self.starts[row], n - (n - row - 1) % lanes
        for at in range(row + 1, whole, lanes):
            least = lesser(load(self.cells, start + at, lanes) - load(self.u, at, lanes), least)
        mask = lanes_below(n - whole, lanes)
        rest = load(self.cells, start + whole, lanes, mask) - load(self.u, whole, lanes, mask)
        return float(lane_min(np.where(mask, lesser(rest, least), least)))


@kernel
def sum_distances(nodes: _Nodes, rows: range) -> None:
    """Add the cells of these rows to the totals of both their nodes."""
    for row in rows:
        total, start = 0.0, nodes.starts[row]
        for other in range(row + 1, len(nodes.u)):
            total += nodes.cells[start + other]
            nodes.total[other] += nodes.cells[start + other]
        nodes.total[row] += total


def _best_pair(nodes: _Nodes, m: int, slack: float) -> tuple[int, int]:
    live, floor, u = nodes.live, nodes.floor, nodes.u
    low, bound = live[0], math.inf
    for at in range(m - 1):
        if floor[live[at]] - u[live[at]] < bound:
            low, bound = live[at], floor[live[at]] - u[live[at]]
    floor[low] = nodes.searched(low)
    best = floor[low] - u[low]
    for at in range(m - 1):
        row = live[at]
        if floor[row] - u[row] < best - slack:
            floor[row] = nodes.searched(row)
            if floor[row] - u[row] < best - slack:
                low, best = row, floor[row] - u[row]
    high = low + 1
    while nodes.cells[nodes.starts[low] + high] - u[high] > floor[low]:
        high += 1
    return low, high


def _join(nodes: _Nodes, m: int, low: int, high: int) -> None:
    """Put the node that joins two in the lower slot, and bring the totals, u and the floors up to date."""
    cells, starts, live, u = nodes.cells, nodes.starts, nodes.live, nodes.u
    between, share, kept, total, rise = cells[starts[low] + high], 1 / max(m - 3, 1), 0, 0.0, -math.inf
    for at in range(m):
        ahead = starts[live[min(at + _AHEAD, m - 1)]]
        live[kept] = slot = live[at]
        kept += slot != high
        if slot < high:
            prefetch(cells, ahead + high)
        if slot < low:
            prefetch(cells, ahead + low)
        if slot != low and slot != high:
            place = starts[min(slot, low)] + max(slot, low)
            both = cells[place] + cells[starts[min(slot, high)] + max(slot, high)]
            cells[place] = (both - between) / 2
            total += cells[place]
            nodes.total[slot] -= (both + between) / 2
            rise = max(rise, nodes.total[slot] * share - u[slot])
            u[slot] = nodes.total[slot] * share
    nodes.total[low], u[low], u[high] = total, total * share, -math.inf
    for at in range(m - 1):
        slot = live[at]
        nodes.floor[slot] -= rise
        if slot < low:
            nodes.floor[slot] = min(nodes.floor[slot], cells[starts[slot] + low] - u[low])
    nodes.floor[low] = nodes.searched(low)


@kernel
def join_neighbours(nodes: _Nodes, slack: float, children: Ints, lengths: Doubles, steps: range) -> None:
    """Make these joins, and give each joined node the length of its branch."""
    n = len(nodes.u)
    for step in steps:
        low, high = _best_pair(nodes, n - step, slack)
        between, lean = nodes.cells[nodes.starts[low] + high], nodes.u[low] - nodes.u[high]
        children[step, 0], children[step, 1] = nodes.node[low], nodes.node[high]
        lengths[nodes.node[low]], lengths[nodes.node[high]] = (between + lean) / 2, (between - lean) / 2
        nodes.node[low] = n + step
        _join(nodes, n - step, low, high)


def joins(cells: Floats, n: int, options: Options) -> tuple[Ints, Doubles]:
    """Return the two nodes of each of n - 2 joins, and each node's branch. One node is left, to hang from the last."""
    cells = cells.astype(np.float64, copy=False)
    slots, by_slot = np.arange(n), (np.zeros(n), np.empty(n), np.full(n, -np.inf))
    nodes = _Nodes(cells, row_start(slots, n), slots, slots.copy(), *by_slot)
    for rows in spans(n, 1 + int(tuning.CALL_NS / n)):
        sum_distances(nodes, rows)
    if not nodes.total.max() < np.finfo(float).max / (4 * n):
        raise too_large()
    np.divide(nodes.total, n - 2, out=nodes.u)
    slack, children, lengths = _ROUNDING * nodes.u.min(), np.empty((n - 2, 2), np.int64), np.zeros(2 * n - 2)
    with progress(options, "Joining neighbours", n * n) as advance:
        for steps in spans(n - 2, 1 + int(tuning.CALL_NS / (30 * n))):
            checkpoint()
            join_neighbours(nodes, slack, children, lengths, steps)
            advance((n - steps.start) ** 2 - (n - steps.stop) ** 2)
    low, high = nodes.live[:2]
    lengths[min(nodes.node[low], nodes.node[high])] = cells[nodes.starts[low] + high]
    return children, np.where(abs(lengths) > 10 * slack, lengths, 0.0)


@dataclass(frozen=True, eq=False)
class UnrootedTree:
    """A neighbour-joining tree. Its nodes are the n rows, and then the n - 2 joins in the order they were made.

    Attributes
    ----------
    parents : ndarray
        Each node's parent. The last node has -1, and three children: it stands in for a root, which the tree lacks.
    lengths : ndarray
        The length of the branch from each node to its parent.
    notes : list of str
    """

    parents: Positions
    lengths: Doubles
    notes: list[str]
    source: Source = field(repr=False)

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def children(self) -> list[Positions]:
        """The children of each join, from left to right."""
        nodes = np.argsort(self.parents[:-1], kind="stable")
        return [*nodes[:-3].reshape(-1, 2), nodes[-3:]]

    def support(self, resamples: int = 1000, seed: int = 0) -> "pd.DataFrame":
        """Return how often each branch's split of the rows comes back when the columns are drawn with replacement.

        Returns
        -------
        pandas.DataFrame
            A row for each join, with its `size` in rows; the `length` of the branch above it; `bp`, the share of the
            resamples that have that branch; and the labels of its `first` and `last` leaf. The last has no branch.
        """
        from distal.cluster.hierarchy.support import Grower, described, recurrence

        n, options = len(self), replace(self.source.options, progress=False)

        def of_squares(squares: Doubles, orders: Ints) -> Ints:
            trees, cells = np.zeros((len(orders), n - 2, 2), np.int64), np.empty(n * (n - 1) // 2)
            for tree, square, order in zip(trees, squares, orders, strict=True):
                reorder_cells(square, order, cells)
                tree[:] = joins(cells, n, options)[0]
            return trees

        grower = Grower(lambda rows: joins(rows.condensed(), n, options)[0], of_squares, rooted=False)
        pairs = np.array([nodes[:2] for nodes in self.children])
        shares = recurrence(pairs, grower, self.source, [10], resamples, seed)[2][0]
        shares[-1] = np.nan
        return described(self.children, self.source, length=self.lengths[len(self) :], bp=shares)

    def to_newick(self, support: Any = None) -> str:
        """Return the tree as Newick text. `support` labels the joins: what `support()` gave, or a number for each."""
        return newick(self.children, self.lengths, self.source.labels, support)

    def __repr__(self) -> str:
        return "\n".join(
            [f"Neighbour-joining tree of {len(self):,} rows, of length {self.lengths.sum():.4g}", *self.notes]
        )


def neighbour_joining(source: Source) -> UnrootedTree:
    """Return the tree, with Saitou and Nei's lengths. Distances that fit no tree can make some of them negative."""
    n = len(source)
    if n < 3:
        raise DistalError(f"neighbour joining needs at least 3 rows, and there are {n}. Give more rows.")
    check_own_measure(source := defined(source), for_a_tree=True)
    require_memory(
        n * n / 2 * (8 if source.dtype == np.float64 else 12),
        f"the distances that neighbour joining needs between {n:,} rows",
        f"Join a sample of the rows, or use {option('method', 'single')}, which needs no matrix.",
    )
    children, lengths = joins(source.condensed(), n, source.options)
    parents = np.full(2 * n - 2, 2 * n - 3)
    parents[children], parents[-1] = np.arange(n, 2 * n - 2)[:, None], -1
    notes = []
    if negative := np.count_nonzero(lengths < 0):
        notes.append(
            f"{negative:,} of the {2 * n - 3:,} branches {'has' if negative == 1 else 'have'} a negative length, down "
            f"to {lengths.min():.4g}: no tree has exactly these distances."
        )
    return UnrootedTree(parents, lengths, notes, source)
