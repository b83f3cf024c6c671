"""Skewed amounts and wild values: how they are recognised, and the scalings `log` and `tame` that deal with them.

All of it rests on percentiles of a bounded sample, which has the same rows wherever the table is held.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.tables.summaries import Moments, TableBlocks, Vector
from distal.tables.table import is_sparse, row_blocks

#: An amount has more distinct values than this. Fewer make a rating or a small count, which has even steps.
_AMOUNT_LEVELS = 10
#: The skewness above which a logarithm is tried, and the part of it that may remain for the logarithm to be worth it.
_SKEWED, _SKEW_LEFT = 0.5, 0.9
#: The fences lie this many deviations from the middle, and no fitted value ends over `_REACH` more past them.
_FENCE, _REACH = 3, 2
#: The values at each end that may be wild: 2%, or up to 5% where that makes fewer than four.
_TAIL_SHARES, _TAIL_VALUES = (0.02, 0.05), 4


def percentile_sample(blocks: TableBlocks, width: int) -> Any:
    """Return the rows on which percentiles are taken: all of a small table, and an even spread of a large one."""
    least, most = tuning.PERCENTILE_ROWS
    count = min(max(tuning.PERCENTILE_CELLS // width, least), most)
    if len(blocks) <= count:
        return blocks.rows(np.arange(len(blocks)))
    # Multiples of the golden ratio spread evenly, and cannot coincide with a period in the rows.
    return blocks.rows(np.unique((np.arange(count) * 0.6180339887498949 % 1 * len(blocks)).astype(np.intp)))


@dataclass(frozen=True)
class OrderedColumns:
    """Some columns of a sample, each as a row of values in rising order, with its gaps last."""

    positions: NDArray[np.intp]
    values: Vector

    @classmethod
    def of(cls, sample: Any) -> "Iterator[OrderedColumns]":
        """Yield the columns of a matrix, a few at a time. Those of a sparse one that hold only zeros are left out."""
        sample = sample.tocsc() if is_sparse(sample) else sample
        columns = np.flatnonzero(np.diff(sample.indptr)) if is_sparse(sample) else np.arange(sample.shape[1])
        for part in row_blocks((len(columns), sample.shape[0]), 8):
            block = sample[:, columns[part]].T
            values = np.array(block.toarray() if is_sparse(block) else block, np.float64, order="C")
            values.sort()
            yield cls(columns[part], values)

    @cached_property
    def count(self) -> NDArray[np.intp]:
        """The number of values in each column."""
        return np.asarray(np.count_nonzero(self.values == self.values, axis=1))

    @cached_property
    def tail(self) -> NDArray[np.intp]:
        """The number of values at each end of each column that may be wild."""
        return np.asarray(np.clip(_TAIL_VALUES, *np.multiply.outer(_TAIL_SHARES, self.count)), np.intp)

    def at(self, ranks: Any) -> Vector:
        """Return each column's value of some rank, counting from 0."""
        ranks = np.clip(ranks, 0, np.maximum(self.count - 1, 0)).astype(np.intp)
        return np.asarray(self.values[np.arange(len(ranks)), ranks])

    def log_line(self, low: Vector, high: Vector) -> Vector:
        """Return the coefficients of `logged`, given the extremes of the whole columns."""
        zeros = np.count_nonzero(self.values <= 0, axis=1)
        small = self.at(zeros + (self.count - zeros) // 20)
        offset = np.where(small > 0, small, np.where(high > 0, high, 1))
        return np.array([np.where(low > 0, low, 0), np.where(low > 0, 0, offset)])

    def skewness(self) -> Vector:
        """Return each column's skewness, with its tails clipped so that a few wild values do not decide it."""
        low, high = (self.at(rank)[:, None] for rank in (self.tail, self.count - 1 - self.tail))
        with np.errstate(all="ignore"):
            shares = np.nan_to_num((np.clip(self.values, low, high) / 2 - low / 2) / (high / 2 - low / 2))
            centred = np.where(np.isnan(self.values), 0, shares - (shares.sum(axis=1) / self.count)[:, None])
            squares = centred * centred
            skewness: Vector = (squares * centred).sum(axis=1) * np.sqrt(self.count) / squares.sum(axis=1) ** 1.5
        return np.nan_to_num(skewness)

    def skewed_amounts(self, low: Vector, high: Vector) -> NDArray[np.bool_]:
        """Tell which columns are amounts with a long tail that a logarithm shortens."""
        amounts = (low >= 0) & (np.count_nonzero(self.values[:, 1:] > self.values[:, :-1], axis=1) >= _AMOUNT_LEVELS)
        if amounts.any():
            amounts &= (skewness := self.skewness()) > _SKEWED
        if amounts.any():
            line = self.log_line(low, high)
            logs = OrderedColumns(self.positions, logged(self.values, *line[:, :, None]))
            amounts &= np.abs(logs.skewness()) < _SKEW_LEFT * skewness
        return np.asarray(amounts)

    def tame_line(self, low: Vector, high: Vector) -> Vector:
        """Return the coefficients of `tamed`, given the extremes of the whole columns."""
        tail = self.tail
        bottom, top = self.at(tail), self.at(self.count - 1 - tail)
        # Where a normal sample has its value of that rank: Blom's position, in Tukey's lambda approximation.
        share = (tail + 0.625) / (np.maximum(self.count, 2) + 0.25)
        score = 4.91 * ((1 - share) ** 0.14 - share**0.14)
        with np.errstate(over="ignore", invalid="ignore"):
            deviation = (top / 2 - bottom / 2) / score
            margin = np.where((tail > 0) & (deviation > 0), (_FENCE - score) * deviation, np.inf)
            lower, upper = np.nan_to_num(bottom - margin, nan=-np.inf), np.nan_to_num(top + margin, nan=np.inf)
            reach = np.where(np.isfinite(margin), _REACH * deviation, 1)
        return np.array([np.fmin(low, lower), lower, upper, np.fmax(high, upper), reach])


def logged(x: Vector, low: Any, offset: Any) -> Vector:
    """Return log(x), or log(1 + x / offset) for a column that had zeros. Below `low` it goes on as a straight line."""
    curve = np.log(np.maximum(x, low) + offset) - np.log(np.where(offset > 0, offset, 1))
    return np.asarray(curve + np.minimum(x - low, 0) / (low + offset))


def tamed(x: Vector, low: Any, lower: Any, upper: Any, high: Any, reach: Any) -> Vector:
    """Bend the values past the fences `lower` and `upper` so that they keep their order, and stay within `reach`.

    Past `low` and `high`, where no fitted value lies, differences count in full again: a wild new row stays far away.
    """
    if not (beyond := (x < lower) | (x > upper)).any():
        return x
    wild, low, lower, upper, high, reach = (
        np.broadcast_to(part, x.shape)[beyond] for part in (x, low, lower, upper, high, reach)
    )
    fence, fitted, bend = np.clip(wild, lower, upper), np.clip(wild, low, high), reach * (2 / np.pi)
    result = x.copy()
    with np.errstate(over="ignore"):
        result[beyond] = fence + bend * np.arctan((fitted - fence) / bend) + (wild - fitted)
    return result


def learned_line(
    line_of: Callable[[OrderedColumns, Vector, Vector], Vector], moments: Moments, blocks: TableBlocks
) -> Vector:
    """Return the `log_line` or the `tame_line` of every column."""
    width = len(moments.low)
    line = line_of(OrderedColumns(np.arange(width), np.zeros((width, 1))), moments.low, moments.high)
    for part in OrderedColumns.of(percentile_sample(blocks, width)):
        line[:, part.positions] = line_of(part, moments.low[part.positions], moments.high[part.positions])
    return line
