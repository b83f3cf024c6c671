"""The linkages of many small matrices, in one call."""

from typing import NamedTuple

import numpy as np

from distal.cluster.hierarchy.lance_williams import Rule
from distal.cluster.hierarchy.numbering import label_merges
from distal.cluster.hierarchy.square_matrix import Square, fill_square, merge_square
from distal.compiler.kernel import Constant, Doubles, Ints, kernel
from distal.engine.matrices import row_start

#: A `Square` has whole strips of so many rows, and rows of whole vectors, of at most so many costs.
_STRIP, _LANES = 8, 32


class _Room(NamedTuple):
    """The arrays that each tree uses in turn."""

    cells: Doubles
    starts: Ints
    young: Ints
    merged: Ints
    heights: Doubles
    parent: Ints


@kernel
def reorder_cells(square: Doubles, order: Ints, cells: Doubles) -> float:
    """Condense the upper triangle of a matrix, with its rows in this order, and return its largest cell."""
    place, largest = 0, 0.0
    for i in range(len(order)):
        row = order[i]
        for j in range(i + 1, len(order)):
            cells[place] = cell = square[min(row, order[j]), max(row, order[j])]
            place, largest = place + 1, max(largest, cell)
    return largest


@kernel
def link_each(squares: Doubles, orders: Ints, rule: Constant[Rule], work: Square, room: _Room, trees: Doubles) -> None:
    """Fill in a linkage matrix for each square, whose rows are taken in its own order. The heights are in no unit."""
    n = work.n
    for tree in range(len(trees)):
        largest = reorder_cells(squares[tree], orders[tree], room.cells)
        for slot in range(n):
            work.age[slot], work.size[slot], work.height[slot], work.ward_weight[slot] = 0.0, 1.0, 0.0, 0.5
            room.parent[slot], room.parent[n + slot] = slot, n + slot
        scale = 1 / max(largest, 1e-300) if rule.centred else 0.0
        fill_square(work, room.cells, room.starts, scale, False, range((n + _STRIP - 1) // _STRIP))
        merge_square(work, rule, room.young, room.merged, room.heights)
        label_merges(room.merged, room.heights, room.parent, trees[tree])


def linked(rule: Rule, squares: Doubles, orders: Ints) -> Ints:
    """Return the two children of each merge of each tree. The distances must be finite."""
    count, n = orders.shape
    width, slots = n + -n % _LANES + _STRIP, np.arange(n)
    work = Square._make([n, np.zeros((n + _STRIP, width)), *np.full((5, width), np.inf), np.zeros(width, np.int64)])
    merges = np.zeros(width, np.int64), np.zeros((n - 1, 2), np.int64), np.zeros(n - 1)
    room = _Room._make([np.zeros(n * (n - 1) // 2), row_start(slots, n), *merges, np.arange(2 * n)])
    trees = np.zeros((count, n - 1, 4))
    link_each(squares, orders, rule, work, room, trees)
    return trees[:, :, :2].astype(np.int64)
