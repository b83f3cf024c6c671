"""Kendall's correlation: from the signs of each row's pairs of columns as bits, or by counting swaps in a tree."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.kernel import Bytes, Constant, Doubles, Floats, Int32s, Ints, kernel
from distal.compiler.vectors import load, store_bits
from distal.engine.formula_tiles import FormulaTiles, Operand, Side, prepare
from distal.engine.options import Options
from distal.engine.rows.dense import prepared_side
from distal.engine.rows.fitted import Fitted
from distal.engine.rows.held import HeldRows, Index
from distal.engine.rows.ranking import has_ties
from distal.engine.rows.ranks import Ordered, on_ordered
from distal.engine.sweep import run_spans
from distal.engine.tiles import FilledTiles, Tiles
from distal.pairwise.plan import sign_plan

#: Columns that are compared at once.
_LANES = 32


def _plane_words(columns: int, size: int) -> int:
    """Return the words in a plane of bits. Each column's run starts on a byte, and the last store may overhang."""
    used = int(((np.arange(columns) + 7) // 8).sum())
    return -(-(used + _LANES // 8) // size)


@kernel
def pack_signs(values: Floats, ties: Constant[bool], gaps: Constant[bool], planes: Bytes, rows: range) -> None:
    """Write each row's planes: whether a later column is greater, then whether it differs, then whether both are known.

    `values` ends in a vector of NaN, which fails every test, so spare bits are 0.
    """
    columns = values.shape[1] - _LANES
    for row in rows:
        at = 0
        for after in range(1, columns):
            earlier = values[row, after - 1]
            for offset in range(0, columns - after, _LANES):
                later, place = load(values[row], after + offset, _LANES), at + offset // 8
                store_bits(planes[row, 0], place, later > earlier)
                if ties:
                    store_bits(planes[row, 1], place, (later > earlier) | (later < earlier))
                if gaps:
                    store_bits(planes[row, 1 + ties], place, (later > earlier) | (later <= earlier))
            at += (columns - after + 7) // 8


def _signs(values: Floats, ties: bool, gaps: bool, size: int, options: Options) -> NDArray[np.unsignedinteger]:
    """Return the planes of each row, one after another, in words of so many bytes."""
    n_rows, n_columns = values.shape
    planes = np.zeros((n_rows, 1 + ties + gaps, _plane_words(n_columns, size) * size), np.int8)
    padded = np.concatenate([values, np.full((n_rows, _LANES), math.nan, values.dtype)], axis=1)
    words = planes.reshape(n_rows, math.prod(planes.shape[1:])).view(f"u{size}")
    run_spans(
        lambda rows: pack_signs(padded, ties, gaps, planes, rows), n_rows, 4 * words.shape[1] + n_columns, options
    )
    return words


class _SortedRow(NamedTuple):
    """One row of an `Ordered`."""

    order: Int32s
    starts: Int32s
    stops: Int32s


def _row(rows: Ordered, row: int) -> _SortedRow:
    return _SortedRow(rows.order[row, : rows.counts[row]], rows.starts[row], rows.stops[row])


def _count_pairs(
    row: _SortedRow, ranks: Int32s, shared: Doubles, tree: Doubles, tied_at: Doubles
) -> tuple[float, float]:
    """Return the weight of the concordant pairs of columns less the discordant, and of all that differ in this row.

    Each run of ties is looked up, and then entered, in a Fenwick tree over the other row's `ranks`, highest first.
    """
    columns = len(ranks)
    for node in range(columns + 1):
        tree[node] = tied_at[node] = 0.0
    untied, discordant, tied, before, start = 0.0, 0.0, 0.0, 0.0, 0
    while start < len(row.order):
        stop, run = row.stops[row.order[start]], 0.0
        for at in range(start, stop):
            weight, rank = shared[row.order[at]], ranks[row.order[at]]
            node, above = columns - 1 - rank, 0.0
            while node > 0:
                above += tree[node]
                node &= node - 1
            run += weight
            discordant += weight * above
            tied += weight * tied_at[rank]
        for at in range(start, stop):
            weight, rank = shared[row.order[at]], ranks[row.order[at]]
            tied_at[rank] += weight
            node = columns - rank
            while node <= columns:
                tree[node] += weight
                node += node & -node
        untied, before, start = untied + run * before, before + run, stop
    return untied - tied - 2 * discordant, untied


def _untied(row: _SortedRow, shared: Doubles) -> float:
    """Weigh the pairs of columns that differ in a row, adding in the same order as `_count_pairs`."""
    untied, before, run = 0.0, 0.0, 0.0
    for place in range(len(row.order)):
        column = row.order[place]
        if row.starts[column] == place:
            untied, before, run = untied + run * before, before + run, 0.0
        run += shared[column]
    return untied + run * before


@kernel
def count_swaps(x: Ordered, y: Ordered, first: Ints, second: Ints, unit: float, room: Doubles, sums: Doubles) -> None:
    """Give each listed pair five `sums`: the totals of xy, x^2, y^2 and 1, and the columns that both rows have.

    The totals are over the signs of the shared pairs of columns. `unit` is what a weight of 1 has become, and `room`
    has three rows that are a column longer than the data's.
    """
    shared = room[0]
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        pairs, before, present, lead = 0.0, 0.0, 0.0, 0
        for column in range(x.weights.shape[1]):
            shared[column] = weight = min(x.weights[i, column], y.weights[j, column])
            # A column of weight w stands for w copies, which pair up among themselves too.
            pairs = pairs + weight * before + max(0.0, weight * (weight - unit) / 2)
            before, present = before + weight, present + (weight > 0)
            if lead == 0:
                lead = x.starts[i, column] - y.starts[j, column]
        # Either way round the same row leads, so that the rounding is the same.
        leader, other = (_row(x, i), _row(y, j)) if lead <= 0 else (_row(y, j), _row(x, i))
        sums[0, pair], sums[1, pair] = _count_pairs(leader, other.starts, shared, room[1], room[2])
        sums[2, pair], sums[3, pair], sums[4, pair] = _untied(other, shared), pairs, present


def _by_swaps(fitted: Fitted, x: Ordered, y: Ordered, first: Ints, second: Ints) -> Floats:
    sums = np.empty((5, len(first)))
    count_swaps(x, y, first, second, fitted.unit_weight, np.empty((3, fitted.n_columns + 1)), sums)
    return np.where(sums[4] < fitted.min_overlap, math.nan, fitted.measure.finished_values(*sums[:4]))


def _has_ties(rows: HeldRows) -> bool:
    return not isinstance(rows.values, np.ndarray) or rows.remembered("ties", lambda: has_ties(rows.values))


def kendall_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for a formula of signs. Rows with weights, or too wide to hold their signs as bits, count swaps."""
    fitted, n_columns, size = y.fitted, y.fitted.n_columns, y.dtype.itemsize
    if y.measure.sees != "signs":
        return None
    if fitted.weights is not None or n_columns > tuning.SIGN_COLUMNS:
        return FilledTiles((len(x), len(y)), y.dtype, y.options, 50 * n_columns, on_ordered(x, y, _by_swaps))
    ties, gaps = _has_ties(x) or _has_ties(y), x.facts.gaps or y.facts.gaps
    plan, words = sign_plan(y.measure, size, ties, gaps), _plane_words(n_columns, size)
    constants = {**fitted.constants(), "whole": n_columns * (n_columns - 1) / 2}

    def side(rows: HeldRows) -> Side:
        def make(index: Index) -> Operand:
            return prepare(_signs(rows.seen(index), ties, gaps, size, y.options), plan, constants, y.options)

        return prepared_side(rows, plan, plan.planes * words * size, make)

    return FormulaTiles(plan, side(x), side(y), words, constants, y.options)
