"""The leaf order with the least sum of adjacent distances (Bar-Joseph, Gifford and Jaakkola, 2001).

Let `paths[u, w]` be the least such sum over the leaves of the smallest subtree that holds u and w, with those two at
its ends. If its branches are L and R, the order leaves L at some leaf m and enters R at some leaf k, so

    paths[u, w] = min over k of (min over m of paths[u, m] + distances[m, k]) + paths[k, w]

where m is in the other half of L than u, and k in the other half of R than w. With the leaves numbered as the tree has
them, every half is a run, and both minima are matrix products with (min, +) for (+, *): n^3 / 3 terms in all.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.dendrogram import Leaves, order_leaves
from distal.cluster.preconditions import defined
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.compiler.vectors import lanes_below, lesser, load, local_array, register_lanes, store
from distal.engine.machine import require_memory
from distal.engine.matrices import row_start
from distal.engine.source import Floats, Source
from distal.engine.sweep import progress, run, spans, thread_count
from distal.errors import option

#: A tile has so many rows, and vectors in each. Its panel is so deep, and stays in the first-level cache.
_ROWS, _VECTORS, _DEPTH = 4, 2, 256
#: The most rows in one call, which stay in the second-level cache; and the terms that take a nanosecond.
_STRIP, _TERMS_PER_NS = 128, 10


class _Matrix(NamedTuple):
    """A square, condensed or scratch matrix, whose cell (i, j) is `cells[starts[i] + j]`."""

    cells: Doubles
    starts: Ints

    def cell(self, row: int, column: int) -> float:
        return float(self.cells[self.starts[row] + column])


class _Subtrees(NamedTuple):
    """Each node's leaves run from `low` to `high`, and those of its second branch start at `middle`."""

    children: Ints
    low: Ints
    middle: Ints
    high: Ints

    def half(self, node: int, second: bool) -> tuple[int, int]:
        """Return where one half of a node's leaves starts and stops. Each half of a leaf is that leaf."""
        low, middle, high = self.low[node], self.middle[node], self.high[node]
        if high - low == 1:
            return low, high
        return middle if second else low, high if second else middle


def _min_plus(
    out: _Matrix, a: _Matrix, b: _Matrix, rows: tuple[int, int], inner: tuple[int, int], columns: tuple[int, int]
) -> None:
    """Set each out[i, j] to the least a[i, m] + b[m, j]. The three pairs are where i, m and j start and stop."""
    lanes = register_lanes(8)
    width = _VECTORS * lanes
    panel = local_array(_DEPTH * width, np.float64)
    for top in range(inner[0], inner[1] if rows[0] < rows[1] else 0, _DEPTH):
        depth = min(_DEPTH, inner[1] - top)
        for left in range(columns[0], columns[1], width):
            masks = [lanes_below(columns[1] - left - v * lanes, lanes) for v in range(_VECTORS)]
            for m in range(depth):
                for v, mask in enumerate(masks):
                    vector = load(b.cells, b.starts[top + m] + left + v * lanes, lanes, mask)
                    store(panel, m * width + v * lanes, vector)
            for first in range(rows[0], rows[1], _ROWS):
                lines = [min(first + r, rows[1] - 1) for r in range(_ROWS)]
                starts = [a.starts[line] + top for line in lines]
                least = [[np.full(lanes, math.inf, np.float64) for _ in masks] for _ in lines]
                for m in range(depth):
                    across = [load(panel, m * width + v * lanes, lanes) for v in list(range(_VECTORS))]
                    least = [
                        [lesser(vector + a.cells[start + m], old) for vector, old in zip(across, row, strict=True)]
                        for start, row in zip(starts, least, strict=True)
                    ]
                for line, row in zip(lines, least, strict=True):
                    for v, found in enumerate(row):
                        place = out.starts[line] + left + v * lanes
                        if top > inner[0]:
                            found = lesser(found, load(out.cells, place, lanes, masks[v]))
                        store(out.cells, place, found, masks[v])


@kernel
def extend_paths(
    tree: _Subtrees, distances: _Matrix, paths: _Matrix, entries: _Matrix, merges: range, rows: range
) -> None:
    """Fill in `paths` across these merges, from those of the `rows` that are in their first branch.

    `entries` takes the inner minimum: the shortest way from u through all of L to k.
    """
    for merge in merges:
        left, right = tree.children[merge, 0], tree.children[merge, 1]
        last = min(rows.stop, tree.high[left])
        for low in range(max(rows.start, tree.low[left]), last, _STRIP):
            high = min(low + _STRIP, last)
            for side in range(min(2, tree.high[left] - tree.low[left])):
                start, stop = tree.half(left, side == 0)
                own, beyond = (max(low, start), min(high, stop)), (tree.low[right], tree.high[right])
                _min_plus(entries, paths, distances, own, tree.half(left, side == 1), beyond)
            for side in range(min(2, tree.high[right] - tree.low[right])):
                _min_plus(paths, entries, paths, (low, high), tree.half(right, side == 1), tree.half(right, side == 0))
            for w in range(tree.low[right], tree.high[right]):
                for u in range(low, high):
                    paths.cells[paths.starts[w] + u] = paths.cell(u, w)


@kernel
def trace_ends(tree: _Subtrees, distances: _Matrix, paths: _Matrix, ends: Ints, merges: range) -> None:
    """From the last of these merges down, give each branch its first and last leaf, given those of its parent."""
    n = len(tree.children) + 1
    for merge in range(merges.stop - 1, merges.start - 1, -1):
        left, right, turned = tree.children[merge, 0], tree.children[merge, 1], ends[n + merge, 0] > ends[n + merge, 1]
        u, w = ends[n + merge, int(turned)], ends[n + merge, 1 - int(turned)]
        exits, entries = tree.half(left, u < tree.middle[left]), tree.half(right, w < tree.middle[right])
        least, leaving, entering = math.inf, exits[0], entries[0]
        for m in range(exits[0], exits[1]):
            for k in range(entries[0], entries[1]):
                length = paths.cell(u, m) + distances.cell(m, k) + paths.cell(w, k)
                if length < least:
                    least, leaving, entering = length, m, k
        ends[left, int(turned)], ends[left, 1 - int(turned)] = u, leaving
        ends[right, int(turned)], ends[right, 1 - int(turned)] = entering, w


def optimally_ordered(linkage: Floats, source: Source) -> Doubles:
    """Return the same tree, with its branches turned so that adjacent leaves are as close as they can be, in sum."""
    n, linkage = len(source), np.array(linkage, np.float64)
    instead = f"Leave out {option('optimal_ordering')}, which changes no cluster."
    require_memory(12 * n * n, f"the best order of {n:,} leaves", instead)
    leaves, low = Leaves(np.empty(n, np.intp), np.empty(n - 1, np.intp), np.empty(n - 1)), np.zeros(2 * n - 1, np.intp)
    order_leaves(linkage, low, leaves)
    children, high = linkage[:, :2].astype(np.intp), low + np.append(np.ones(n), linkage[:, 3]).astype(np.intp)
    tree = _Subtrees(children, low, np.append(high[:n], low[children[:, 1]]), high)
    cells = defined(source).take(leaves.order).condensed().astype(np.float64, copy=False)
    distances, paths = _Matrix(cells, row_start(np.arange(n), n)), _Matrix(np.zeros(n * n), np.arange(n) * n)
    _fill_paths(tree, distances, paths, source)
    ends, middle = np.zeros((2 * n - 1, 2), np.intp), tree.middle[-1]
    across = paths.cells.reshape(n, n)[:middle, middle:]
    first = int(across.min(axis=1).argmin())
    ends[-1] = first, middle + across[first].argmin()
    for merges in reversed(spans(n - 1, 1 + int(tuning.CALL_NS / n))):
        trace_ends(tree, distances, paths, ends, merges)
    turned = ends[n:, 0] > ends[n:, 1]
    linkage[turned, :2] = linkage[turned, 1::-1]
    return linkage


def _fill_paths(tree: _Subtrees, distances: _Matrix, paths: _Matrix, source: Source) -> None:
    """Go through the merges in order: many small ones in a call, and a large one in strips that threads share."""
    n, (left, right) = len(source), tree.children.T
    size, pairs = tree.high - tree.low, 2.0 * (tree.middle - tree.low) * (tree.high - tree.middle)
    # A thin product is padded to a whole tile.
    costs = (pairs[left] * (size[right] + 8) + (size[left] + 16) * pairs[right]) / _TERMS_PER_NS + 100
    shared = (costs > tuning.THREAD_NS) & (size[left] > 16)
    batches = np.cumsum(costs) // tuning.CALL_NS
    starts = np.flatnonzero(np.append(True, shared[1:] | shared[:-1] | (batches[1:] > batches[:-1]))).tolist()

    # Any strip of rows has lines of its own in the scratch matrix.
    lines = np.arange(n) % _STRIP * n

    def extend(merges: range, rows: range) -> None:
        extend_paths(tree, distances, paths, _Matrix(np.empty(min(n, _STRIP) * n), lines), merges, rows)
        advance(costs[merges.start : merges.stop].sum() * min(1, len(rows) / size[left[merges.start]]))

    with progress(source.options, "Ordering the leaves", costs.sum()) as advance:
        for merges in map(range, starts, [*starts[1:], n - 1]):
            if shared[merges.start]:
                rows = range(tree.low[left[merges.start]], tree.high[left[merges.start]])
                count = thread_count(source.options)
                strips = spans(len(rows), -(-len(rows) // (count * -(-len(rows) // (count * _STRIP)))))
                run([partial(extend, merges, rows[strip.start : strip.stop]) for strip in strips], source.options)
            else:
                extend(merges, range(n))
