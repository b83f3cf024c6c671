"""Reading a linkage matrix: the order of its leaves, and the merges at which they meet."""

from typing import NamedTuple

from distal.compiler.kernel import Doubles, Floats, Ints, kernel


class Leaves(NamedTuple):
    """The leaves from left to right, the merge that joins each to the next, and each merge's highest point."""

    order: Ints
    joins: Ints
    peaks: Doubles


@kernel
def order_leaves(linkage: Doubles, start: Ints, leaves: Leaves) -> None:
    """Lay a tree out from its root down. `start` has a 0 for each leaf and merge, and becomes its first place."""
    n = len(leaves.order)
    for step in range(n - 2, -1, -1):
        left, right = int(linkage[step, 0]), int(linkage[step, 1])
        start[left] = start[n + step]
        start[right] = start[left] + (1 if left < n else int(linkage[left - n, 3]))
        leaves.joins[start[right] - 1] = step
    for leaf in range(n):
        leaves.order[start[leaf]] = leaf
    for step in range(n - 1):
        leaves.peaks[step] = linkage[step, 2]
        for part in (int(linkage[step, 0]), int(linkage[step, 1])):
            if part >= n:
                leaves.peaks[step] = max(leaves.peaks[step], leaves.peaks[part - n])


@kernel
def add_cophenetic_sums(
    block: Floats, first: int, joins: Ints, heights: Doubles, shift: float, scale: float, sums: Doubles
) -> None:
    """Add d, d * d and d * height to `sums`, for the distances from the leaves from `first` on to those on their right.

    d is a distance less `shift`, times `scale`. Two leaves meet at the latest of the `joins` between them.
    """
    for row in range(len(block)):
        merge, total, squares, products = 0, 0.0, 0.0, 0.0
        for leaf in range(first + row + 1, block.shape[1]):
            merge, d = max(merge, joins[leaf - 1]), (block[row, leaf] - shift) * scale
            total, squares, products = total + d, squares + d * d, products + d * heights[merge]
        for place, value in enumerate((total, squares, products)):
            sums[place] += value
