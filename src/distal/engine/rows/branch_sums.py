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
from distal.compiler.vectors import lanes_below, lesser, load, register_lanes, store
from distal.engine.rows.held import HeldRows
from distal.engine.source import Floats, Positions
from distal.engine.sweep import checkpoint, run_spans, spans
from distal.engine.tiles import FilledTiles, Tiles
from distal.formulas.histograms import near_one
from distal.formulas.phylogeny import Branches
from distal.pairwise.epilogue import Pairs

#: The branches in a run, the registers across a panel, and the samples that are summed up the tree together.
_RUN, _PANEL_REGISTERS, _GROUP = tuning.BRANCH_RUN, 8, 8


class BranchLists(NamedTuple):
    """The branches that each sample reaches, in order."""

    #: For each sample and each run of branches, where its entries start and stop.
    starts: Ints
    stops: Ints
    branches: Int32s
    #: One for each entry. By presence, an amount is just the branch's length, so there is one for each branch.
    amounts: Doubles
    totals: Doubles

    def amount(self, entry: int, presence: bool) -> Any:
        """Return an entry's amount."""
        return self.amounts[self.branches[entry] if presence else entry]


@kernel
def sum_up_tree(
    counts: Doubles, sizes: Doubles, tree: Branches, below: Doubles, out: BranchLists, presence: Constant[bool]
) -> int:
    """List the branches of a group of samples, and return the number of entries.

    `below` has a lane for each sample, and a line for each branch and the root. It is zeros, before and after.
    """
    for column in range(len(tree.of_column)):
        for row in range(len(counts)):
            below[tree.of_column[column], row] = counts[row, column]
    listed, nothing = 0, np.full(_GROUP, 0.0, np.float64)
    for run in range(out.starts.shape[1]):
        first, stop, subtotals = run * _RUN, min((run + 1) * _RUN, len(tree.lengths)), nothing
        for branch in range(first, stop):
            count, parent = load(below[branch], 0, _GROUP), below[tree.parents[branch]]
            store(parent, 0, load(parent, 0, _GROUP) + count)
            shares = np.where(count > 0, 1.0, nothing) if presence else count / load(sizes, 0, _GROUP)
            amounts = shares * tree.lengths[branch]
            store(below[branch], 0, amounts)
            subtotals = subtotals + amounts
        held = lanes_below(len(counts), _GROUP)
        store(out.totals, 0, load(out.totals, 0, _GROUP, held) + subtotals, held)
        for row in range(len(counts)):
            out.starts[row, run] = listed
            for branch in range(first, stop):
                # A branch that the sample does not reach is written over by the next, which avoids a jump.
                amount, out.branches[listed] = below[branch, row], branch
                if not presence:
                    out.amounts[listed] = amount
                listed += amount > 0
            out.stops[row, run] = listed
        for branch in range(first, stop):
            store(below[branch], 0, nothing)
    store(below[len(tree.lengths)], 0, nothing)
    return listed


@kernel
def add_shared_amounts(
    x: BranchLists,
    rows: range,
    y: BranchLists,
    columns: range,
    upper: bool,
    panel: Doubles,
    shared: Doubles,
    presence: Constant[bool],
) -> None:
    """Add sum min(x, y) for a block of pairs, or for those above the diagonal. `panel` is zeros, before and after."""
    lanes = register_lanes(8)
    width, offsets = _PANEL_REGISTERS * lanes, [register * lanes for register in range(_PANEL_REGISTERS)]
    for run in range(x.starts.shape[1]):
        for left in range(columns.start, columns.stop, width):
            right = min(left + width, columns.stop)
            for j in range(left, right):
                for entry in range(y.starts[j, run], y.stops[j, run]):
                    panel[(y.branches[entry] - run * _RUN) * width + j - left] = y.amount(entry, presence)
            for i in range(rows.start, min(rows.stop, right) if upper else rows.stop):
                sums, line = [np.full(lanes, 0.0, np.float64) for _ in offsets], shared[i - rows.start]
                for entry in range(x.starts[i, run], x.stops[i, run]):
                    theirs = [load(panel, (x.branches[entry] - run * _RUN) * width + at, lanes) for at in offsets]
                    least = theirs if presence else [lesser(x.amounts[entry], amounts) for amounts in theirs]
                    sums = [running + amounts for running, amounts in zip(sums, least, strict=True)]
                for offset, running in zip(offsets, sums, strict=True):
                    at = left - columns.start + offset
                    store(line, at, load(line, at, lanes) + running)
            for j in range(left, right):
                for entry in range(y.starts[j, run], y.stops[j, run]):
                    panel[(y.branches[entry] - run * _RUN) * width + j - left] = 0.0


@kernel
def merge_branch_lists(
    x: BranchLists, first: Ints, y: BranchLists, second: Ints, shared: Doubles, apart: Doubles, presence: Constant[bool]
) -> None:
    """Add sum min(x, y) for listed pairs, rounded as in a block, and sum abs(x - y), which has no cancellation."""
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        for run in range(x.starts.shape[1]):
            a, b, least, differences = x.starts[i, run], y.starts[j, run], 0.0, 0.0
            while a < x.stops[i, run] or b < y.stops[j, run]:
                x_branch = x.branches[a] if a < x.stops[i, run] else (run + 1) * _RUN
                y_branch = y.branches[b] if b < y.stops[j, run] else (run + 1) * _RUN
                ours = x.amount(a, presence) if x_branch <= y_branch else 0.0
                theirs = y.amount(b, presence) if y_branch <= x_branch else 0.0
                least, differences = least + min(ours, theirs), differences + abs(ours - theirs)
                a, b = a + (x_branch <= y_branch), b + (y_branch <= x_branch)
            shared[pair] += least
            apart[pair] += differences


def _branches(rows: HeldRows) -> Branches | None:
    return rows.fitted.learned.branches if rows.fitted.learned else None


def _by_presence(rows: HeldRows) -> bool:
    return rows.measure.sees == "branch presence"


def _counts(rows: HeldRows, index: slice | Positions) -> tuple[Doubles, Doubles]:
    """Return some samples, and their sizes. An empty sample has size 1, so that its shares are 0."""
    counts = np.ascontiguousarray(rows.dense(index), float)
    counts = near_one(counts) if rows.facts.high > 1e290 and not _by_presence(rows) else counts
    with np.errstate(over="ignore"):
        sizes = counts.sum(axis=1)
    return counts, np.where(sizes > 0, sizes, 1)


def _lists_of(rows: HeldRows, tree: Branches) -> BranchLists:
    n_branches, presence = len(tree.lengths), _by_presence(rows)
    (starts, stops), totals = np.empty((2, len(rows), -(-n_branches // _RUN)), np.int64), np.zeros(len(rows))

    def part(span: range) -> list[tuple[slice, Int32s, Doubles]]:
        branches, amounts = np.empty(_GROUP * n_branches, np.int32), np.empty(_GROUP * n_branches)
        below, sizes, pieces = np.zeros((n_branches + 1, _GROUP)), np.ones(_GROUP), []
        for cut in spans(len(span), _GROUP):
            group = slice(span.start + cut.start, span.start + cut.stop)
            counts, sizes[: len(cut)] = _counts(rows, group)
            out = BranchLists(starts[group], stops[group], branches, amounts, totals[group])
            listed = sum_up_tree(counts, sizes, tree, below, out, presence)
            pieces.append((group, branches[:listed].copy(), amounts[: 0 if presence else listed].copy()))
        return pieces

    pieces, start = [piece for found in run_spans(part, len(rows), 2 * n_branches, rows.options) for piece in found], 0
    for group, branches, _ in pieces:
        starts[group] += start
        stops[group] += start
        start += len(branches)
    branches = np.concatenate([np.empty(0, np.int32), *(piece[1] for piece in pieces)])
    amounts = tree.lengths if presence else np.concatenate([np.empty(0), *(piece[2] for piece in pieces)])
    return BranchLists(starts, stops, branches, amounts, totals)


def branch_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for a measure whose terms are the branches of a tree."""
    if (tree := _branches(y)) is None:
        return None
    ours, theirs = (rows.remembered("branches", partial(_lists_of, rows, tree)) for rows in (x, y))
    runs, width = ours.starts.shape[1], _PANEL_REGISTERS * register_lanes(8)
    # A sum is off by at most a rounding for each branch of a run and one for each run. The promise is 1e-10.
    tolerance = (min(len(tree.lengths), _RUN) + runs + 4) * 2.0**-52 / 1e-10

    def finished(together: Doubles, shared: Doubles, without_cancellation: Any) -> Any:
        apart = together - 2 * shared
        return y.measure.finished_values(np.where(apart < tolerance * together, without_cancellation, apart), together)

    def fill(rows: range, columns: range, pairs: Pairs, block: Floats) -> None:
        panel, shared = aligned(8 * _RUN * width).view(float), np.zeros((len(rows), len(columns) + width))
        panel.fill(0)
        add_shared_amounts(ours, rows, theirs, columns, pairs is Pairs.UPPER, panel, shared, _by_presence(y))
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
            merge_branch_lists(ours, first[cut], theirs, second[cut], shared[cut], apart[cut], _by_presence(y))
        return np.asarray(finished(ours.totals[first] + theirs.totals[second], shared, apart))

    cost = 10 + (2 * len(ours.branches) / max(1, len(x)) + 10 * runs) / width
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
    share_branches(below, tree.parents, tree.lengths, _by_presence(rows))
    return np.asarray(below[:, 2, tree.of_column] * np.abs(x - y))
