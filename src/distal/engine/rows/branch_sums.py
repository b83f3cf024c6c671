"""Samples, measured along the branches of a phylogeny.

A sample reaches few of a tree's branches, so it is held as a list of those, each with its amount. Then sum abs(x - y)
is the two samples' own totals less twice sum min(x, y), and that sum takes only the branches of x. The samples of Y are
spread out in a panel, one in each lane, for one run of branches at a time.
"""

from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from distal import tuning
from distal.compiler.jit import aligned
from distal.compiler.kernel import Constant, Doubles, Int32s, Ints, kernel
from distal.compiler.vectors import lesser, load, register_lanes, store
from distal.engine.rows.held import HeldRows
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, run_spans, spans
from distal.engine.tiles import FilledTiles, Tiles
from distal.formulas.histograms import near_one
from distal.formulas.phylogeny import Branches
from distal.pairwise.epilogue import Pairs

_RUN, _PANEL_REGISTERS = tuning.BRANCH_RUN, 8


class BranchLists(NamedTuple):
    """The branches that each sample reaches, in order."""

    #: For each sample, where each run of branches starts in its list, and where the last one ends.
    edges: Ints
    #: Each branch's place in its run.
    places: Int32s
    amounts: Doubles
    totals: Doubles


@kernel
def sum_up_tree(
    counts: Doubles, sizes: Doubles, tree: Branches, below: Doubles, out: BranchLists, presence: Constant[bool]
) -> int:
    """List each sample's branches, and return their number. `below` is zeros, with a last slot for the root."""
    tips, parents, lengths = tree.of_column, tree.parents, tree.lengths
    listed, runs = 0, out.edges.shape[1] - 1
    for row in range(len(counts)):
        for column in range(len(tips)):
            below[tips[column]] = counts[row, column]
        for run in range(runs):
            out.edges[row, run], subtotal = listed, 0.0
            for branch in range(run * _RUN, min((run + 1) * _RUN, len(lengths))):
                count, below[branch] = below[branch], 0.0
                below[parents[branch]] += count
                amount = lengths[branch] * (float(count > 0) if presence else count / sizes[row])
                # A branch that the sample does not reach is written over by the next, which avoids a jump.
                out.places[listed], out.amounts[listed] = branch - run * _RUN, amount
                listed += amount > 0
                subtotal += amount
            out.totals[row] += subtotal
        out.edges[row, runs], below[len(lengths)] = listed, 0.0
    return listed


@kernel
def add_shared_amounts(
    x: BranchLists, rows: range, y: BranchLists, columns: range, upper: bool, panel: Doubles, shared: Doubles
) -> None:
    """Add sum min(x, y) for a block of pairs, or for those above the diagonal. `panel` is zeros, before and after."""
    width = _PANEL_REGISTERS * register_lanes(8)
    for run in range(x.edges.shape[1] - 1):
        for left in range(columns.start, columns.stop, width):
            right = min(left + width, columns.stop)
            for j in range(left, right):
                for entry in range(y.edges[j, run], y.edges[j, run + 1]):
                    panel[y.places[entry] * width + j - left] = y.amounts[entry]
            for i in range(rows.start, min(rows.stop, right) if upper else rows.stop):
                sums, line = np.full(width, 0.0, np.float64), shared[i - rows.start]
                for entry in range(x.edges[i, run], x.edges[i, run + 1]):
                    sums = sums + lesser(load(panel, x.places[entry] * width, width), x.amounts[entry])
                store(line, left - columns.start, load(line, left - columns.start, width) + sums)
            for j in range(left, right):
                for entry in range(y.edges[j, run], y.edges[j, run + 1]):
                    panel[y.places[entry] * width + j - left] = 0.0


@kernel
def merge_branch_lists(
    x: BranchLists, first: Ints, y: BranchLists, second: Ints, shared: Doubles, apart: Doubles
) -> None:
    """Add sum min(x, y) for listed pairs, rounded as in a block, and sum abs(x - y), which has no cancellation."""
    for pair in range(len(first)):
        x_edges, y_edges = x.edges[first[pair]], y.edges[second[pair]]
        for run in range(len(x_edges) - 1):
            a, b, least, differences = x_edges[run], y_edges[run], 0.0, 0.0
            while a < x_edges[run + 1] or b < y_edges[run + 1]:
                x_place = x.places[a] if a < x_edges[run + 1] else _RUN
                y_place = y.places[b] if b < y_edges[run + 1] else _RUN
                ours = x.amounts[a] if x_place <= y_place else 0.0
                theirs = y.amounts[b] if y_place <= x_place else 0.0
                least, differences = least + min(ours, theirs), differences + abs(ours - theirs)
                a, b = a + (x_place <= y_place), b + (y_place <= x_place)
            shared[pair] += least
            apart[pair] += differences


def _branches(rows: HeldRows) -> Branches | None:
    return rows.fitted.learned.branches if rows.fitted.learned else None


def _counts(rows: HeldRows, index: slice | Positions) -> tuple[Doubles, Doubles]:
    """Return some samples, and their sizes. An empty sample has size 1, so that its shares are 0."""
    counts = np.ascontiguousarray(rows.dense(index), float)
    counts = near_one(counts) if rows.facts.high > 1e290 and rows.measure.sees == "branch shares" else counts
    with np.errstate(over="ignore"):
        sizes = counts.sum(axis=1)
    return counts, np.where(sizes > 0, sizes, 1)


def _lists_of(rows: HeldRows, tree: Branches) -> BranchLists:
    n_branches, presence = len(tree.lengths), rows.measure.sees == "branch presence"
    edges, totals = np.empty((len(rows), 1 - (-n_branches // _RUN)), np.int64), np.zeros(len(rows))
    step = max(1, tuning.CACHED_VALUES // n_branches)

    def part(span: range) -> list[tuple[slice, Int32s, Doubles]]:
        places, amounts, below, pieces = (
            np.empty(step * n_branches, np.int32),
            np.empty(step * n_branches),
            np.zeros(n_branches + 1),
            [],
        )
        for cut in spans(len(span), step):
            block = slice(span.start + cut.start, span.start + cut.stop)
            out = BranchLists(edges[block], places, amounts, totals[block])
            listed = sum_up_tree(*_counts(rows, block), tree, below, out, presence)
            pieces.append((block, places[:listed].copy(), amounts[:listed].copy()))
        return pieces

    pieces, start = [piece for found in run_spans(part, len(rows), 3 * n_branches, rows.options) for piece in found], 0
    for block, places, _ in pieces:
        edges[block] += start
        start += len(places)
    places = np.concatenate([np.empty(0, np.int32), *(piece[1] for piece in pieces)])
    return BranchLists(edges, places, np.concatenate([np.empty(0), *(piece[2] for piece in pieces)]), totals)


def branch_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for a measure whose terms are the branches of a tree."""
    if (tree := _branches(y)) is None:
        return None
    ours, theirs = (rows.remembered("branches", partial(_lists_of, rows, tree)) for rows in (x, y))
    runs, width = ours.edges.shape[1] - 1, _PANEL_REGISTERS * register_lanes(8)
    # A sum is off by at most a rounding for each branch of a run and one for each run. The promise is 1e-10.
    tolerance = (min(len(tree.lengths), _RUN) + runs + 4) * 2.0**-52 / 1e-10

    def finished(together: Doubles, shared: Doubles, without_cancellation: Any) -> Any:
        apart = together - 2 * shared
        return y.measure.finished_values(np.where(apart < tolerance * together, without_cancellation, apart), together)

    def fill(rows: range, columns: range, pairs: Pairs, block: Floats) -> None:
        panel, shared = aligned(8 * _RUN * width).view(float), np.zeros((len(rows), len(columns) + width))
        panel.fill(0)
        add_shared_amounts(ours, rows, theirs, columns, pairs is Pairs.UPPER, panel, shared)
        together = np.add.outer(ours.totals[rows.start : rows.stop], theirs.totals[columns.start : columns.stop])
        with np.errstate(over="ignore"):
            block[:] = finished(together, shared[:, :-width], nan)

    def listed(first: Positions, second: Positions) -> Floats:
        first, second, (shared, apart) = (
            np.array(first, np.int64),
            np.array(second, np.int64),
            np.zeros((2, len(first))),
        )
        for span in spans(len(first), max(1, int(tuning.CALL_NS / (100 * cost)))):
            cut = slice(span.start, span.stop)
            checkpoint()
            merge_branch_lists(ours, first[cut], theirs, second[cut], shared[cut], apart[cut])
        return np.asarray(finished(ours.totals[first] + theirs.totals[second], shared, apart))

    cost = 10 + (2 * len(ours.places) / max(1, len(x)) + 10 * runs) / width
    tiles = FilledTiles((len(x), len(y)), y.dtype, y.options, cost, listed, fill)
    tiles.most_x = tuning.ROW_BAND
    return tiles


@kernel
def share_branches(below: Doubles, parents: Ints, lengths: Doubles, presence: bool) -> None:
    """For pairs of samples, turn the shares at their tips into each branch's term per unit of difference below it.

    A pair has three lines: the shares of one sample, those of the other, and their absolute differences. The last
    ends as the sum of those rates from each branch up to the root.
    """
    for pair in range(len(below)):
        x, y, rates = below[pair, 0], below[pair, 1], below[pair, 2]
        for branch in range(len(lengths)):
            for line in (x, y, rates):
                line[parents[branch]] += line[branch]
        rates[len(lengths)] = 0.0
        for step in range(len(lengths)):
            branch = len(lengths) - 1 - step
            term = float((x[branch] > 0) != (y[branch] > 0)) if presence else abs(x[branch] - y[branch])
            rate = lengths[branch] * term / rates[branch] if rates[branch] > 0 else 0.0
            rates[branch] = rates[parents[branch]] + rate


def branch_parts(rows: HeldRows, first: Positions, second: Positions) -> Floats:
    """Share each branch's term among the tips below it, by how much the two samples differ in each."""
    tree = _branches(rows)
    assert tree
    x, y = (counts / sizes[:, None] for counts, sizes in (_counts(rows, first), _counts(rows, second)))
    below = np.zeros((len(first), 3, len(tree.lengths) + 1))
    below[:, :, tree.of_column] = np.stack([x, y, np.abs(x - y)], axis=1)
    share_branches(below, tree.parents, tree.lengths, rows.measure.sees == "branch presence")
    return np.asarray(below[:, 2, tree.of_column] * np.abs(x - y))
