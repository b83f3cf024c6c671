"""Column statistics of blocks of rows. They merge, so a fit can learn from rows that are not all in one place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import addresses
from distal.formulas.expression import FACTOR, X, apply, node
from distal.formulas.measure import FittedColumns
from distal.formulas.operations import where
from distal.pairwise.column_sums import column_kernel
from distal.tables.bits import Bits
from distal.tables.table import Table, float_type, is_sparse, row_blocks

Vector = NDArray[np.float64]

_PRESENT, _DEVIATION = apply("present", X, X), X * FACTOR - node("origin") - node("rise")
_SUMS = (
    *(apply("peak", term) for term in (-X, X)),
    apply("sum", _PRESENT),
    *(apply("sum", where(_PRESENT, term, 0)) for term in (_DEVIATION, _DEVIATION * _DEVIATION)),
)


class Summary(Protocol):
    """Statistics of a block of rows."""

    def merge(self, other: Self) -> Self:
        """Return the summary of both blocks."""


S = TypeVar("S", bound=Summary)


class TableBlocks(Protocol):
    """The fitted rows, in one block or in many."""

    def __len__(self) -> int: ...

    def rows(self, positions: NDArray[np.intp]) -> Any:
        """Return the rows at these rising positions, as one matrix."""

    def map(self, change: Callable[[Table], Table]) -> Self:
        """Return the blocks, each one changed."""

    def summary(self, of: Callable[[Table], S]) -> S:
        """Return the merged summaries of the blocks."""

    def ranked(self, ranks: NDArray[np.intp]) -> Vector:
        """Return, for each i and column j, the present value of rank `ranks[i, j]` in that column, counting from 0."""


@dataclass(frozen=True)
class Held:
    """Rows in memory, as one block."""

    table: Table

    def __len__(self) -> int:
        return len(self.table)

    def rows(self, positions: NDArray[np.intp]) -> Any:
        return self.table.cells[positions]

    def map(self, change: Callable[[Table], Table]) -> Self:
        return type(self)(change(self.table))

    def summary(self, of: Callable[[Table], S]) -> S:
        return of(self.table)

    def ranked(self, ranks: NDArray[np.intp]) -> Vector:
        values, found = self.table.cells, np.zeros(ranks.shape)
        columns = np.arange(values.shape[1])
        if is_sparse(values):
            # Only the first and last m ranks of a column with m stored values can be other than 0.
            reach = np.minimum(ranks, len(self.table) - 1 - ranks).min(axis=0)
            columns = np.flatnonzero(np.bincount(values.indices, minlength=len(columns)) > reach)
            values = values.tocsc()
        for part in row_blocks((len(columns), len(self.table)), 8):
            block = values[:, columns[part]].T
            ordered = np.sort(block.toarray() if is_sparse(block) else np.ascontiguousarray(block))
            found[:, columns[part]] = np.take_along_axis(ordered.T, ranks[:, columns[part]], axis=0)
        return found


def _factor(low: Vector, high: Vector) -> Vector:
    """Return the powers of two that bring these values near 1. Scaling by them is exact, and no square overflows."""
    exponent = np.frexp(np.fmax(np.abs(low), np.abs(high)))[1]
    return np.ldexp(np.ones(len(low)), -np.maximum(np.minimum(exponent, 1021), -1021), dtype=np.float64)


@dataclass(frozen=True)
class Moments:
    """The count, extremes, mean and spread of each column's present values. An empty column has NaN extremes."""

    count: Vector
    low: Vector
    high: Vector
    #: How far the mean is above `low`, which loses no digits to a large offset. In units of 1 / `factor`.
    rise: Vector
    #: The sum of squared deviations from the mean, in those units.
    squares: Vector
    #: The type of the values, which tells how much of a difference may be rounding.
    dtype: np.dtype[Any]
    sparse: bool = False

    @classmethod
    def of(cls, table: Table) -> "Moments":
        """Summarise a matrix."""
        values = table.cells
        if is_sparse(values):
            return _of_sparse(values)
        blocks = (values[rows] for rows in row_blocks(values.shape, 128, tuning.KERNEL_BLOCK_CELLS))
        return reduce(
            cls.merge, (_of_dense(block.unpacked() if isinstance(block, Bits) else block) for block in blocks)
        )

    def merge(self, other: Self) -> "Moments":
        """Combine as Chan, Golub and LeVeque do for the sample variance."""
        low, high, count = np.fmin(self.low, other.low), np.fmax(self.high, other.high), self.count + other.count
        factor, share = _factor(low, high), other.count / np.maximum(count, 1)
        (rise, squares), (other_rise, other_squares) = self._above(low, factor), other._above(low, factor)
        step = other_rise - rise
        squares = squares + other_squares + step * step * self.count * share
        return Moments(count, low, high, rise + step * share, squares, self.dtype, self.sparse)

    def _above(self, low: Vector, factor: Vector) -> tuple[Vector, Vector]:
        """Restate `rise` and `squares` from a lower origin, in larger units."""
        ratio = np.minimum(factor, self.factor) / self.factor
        return self.rise * ratio + np.fmax(self.low * factor - low * factor, 0), self.squares * ratio * ratio

    @cached_property
    def factor(self) -> Vector:
        """The power of two that each column is multiplied by."""
        return _factor(self.low, self.high)

    @property
    def span(self) -> Vector:
        """The range, in units of 1 / `factor`."""
        return self.high * self.factor - self.low * self.factor

    @property
    def constant(self) -> NDArray[np.bool_]:
        """Whether each column has one value, but for rounding."""
        return alike(self.low, self.high, self.dtype)

    @property
    def seems_two_valued(self) -> NDArray[np.bool_]:
        """Whether each column has the greatest variance that its mean and extremes allow (Bhatia and Davis, 2000).

        Every column of two values does. So, but for rounding, does one with a value that dwarfs the others.
        """
        return np.asarray(~self.constant & (self.deviation() ** 2 >= (1 - 1e-6) * self.rise * (self.span - self.rise)))

    def deviation(self, ddof: int = 0) -> Vector:
        """Return the standard deviation, in units of 1 / `factor`."""
        return np.sqrt(self.squares / np.maximum(self.count - ddof, 1))


def alike(low: Vector, high: Vector, dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Tell whether values from `low` to `high` differ only by rounding. Whole numbers that the type holds do not."""
    last_place = np.fmax(np.abs(low), np.abs(high)) * float(np.finfo(dtype).eps)
    with np.errstate(over="ignore"):
        span = high - low
    return ~((span > (16 if dtype == np.float64 else 4) * last_place) | ((span >= 1) & (last_place <= 2)))


def _of_dense(values: NDArray[Any]) -> Moments:
    """Take three passes: for the extremes, for the mean, and for the spread about it."""
    block = np.require(values, dtype := float_type(values), ["C", "A"])
    (n_rows, width), kernel = block.shape, column_kernel(host(), dtype.itemsize, _SUMS)
    totals, (factor, origin, rise) = np.zeros((len(_SUMS), width)), np.zeros((3, width))
    arguments = addresses(values=block, totals=totals, exact_factor=factor, exact_origin=origin, exact_rise=rise)

    def summed() -> Vector:
        totals[:2], totals[2:] = -np.inf, 0
        kernel({**arguments, "rows": n_rows, "columns": width})
        return totals.copy()

    lowness, high, count, *_ = summed()
    low, high = np.where(count > 0, (-lowness, high), np.nan)
    factor[:] = _factor(low, high)
    origin[:] = low * factor
    rise[:] = summed()[3] / np.maximum(count, 1)
    return Moments(count, low, high, rise, summed()[4], dtype)


def _of_sparse(values: Any) -> Moments:
    (n_rows, width), dtype = values.shape, float_type(values)
    present = ~np.isnan(values.data)
    cells, columns = values.data[present].astype(np.float64), values.indices[present]
    low, high = np.full((2, width), np.nan)
    np.fmin.at(low, columns, cells)
    np.fmax.at(high, columns, cells)
    factor, count = _factor(low, high), np.bincount(columns, minlength=width).astype(np.float64)
    cells = cells * factor[columns] - (low * factor)[columns]
    rise = np.bincount(columns, cells, width) / np.maximum(count, 1)
    squares = np.bincount(columns, (cells - rise[columns]) ** 2, width).astype(np.float64)
    zeros = (n_rows - np.bincount(values.indices, minlength=width)).astype(np.float64)
    zero, nothing = np.where(zeros > 0, 0, np.nan), np.zeros(width)
    return Moments(count, low, high, rise, squares, dtype, True).merge(
        Moments(zeros, zero, zero, nothing, nothing, dtype)
    )


@dataclass(frozen=True)
class _Scatter:
    """The sums of products of each two columns' deviations from their means."""

    products: Vector

    @classmethod
    def of(cls, moments: Moments, table: Table) -> "_Scatter":
        """Summarise a matrix about the means of all the blocks, in units of 1 / `moments.factor`."""
        products = np.zeros((table.cells.shape[1],) * 2)
        for rows in row_blocks(table.cells.shape, 8, max(products.size, tuning.KERNEL_BLOCK_CELLS)):
            block = table.cells[rows]
            block = block.unpacked() if isinstance(block, Bits) else block.toarray() if is_sparse(block) else block
            centred = block * moments.factor
            centred -= moments.low * moments.factor
            centred -= moments.rise
            products += centred.T @ centred
        return cls(products)

    def merge(self, other: Self) -> "_Scatter":
        return _Scatter(self.products + other.products)


def fitted_columns(
    blocks: TableBlocks, local: Any, used: NDArray[np.bool_], weights: Vector | None, names: Sequence[Any]
) -> FittedColumns:
    """Return the statistics that a measure may ask for. `local` is the matrix, or None if it is on Dask workers."""
    moments = cache(partial(blocks.summary, Moments.of))

    def means() -> Vector:
        return np.nan_to_num(moments().low + moments().rise / moments().factor)

    def spread() -> Vector:
        with np.errstate(over="ignore"):  # NaN, from an infinite value, becomes 0: the check of the rows refuses it.
            return np.fmax(moments().deviation(1) / moments().factor, 0)

    def correlation() -> Vector:
        products = blocks.summary(partial(_Scatter.of, moments())).products
        lengths = np.sqrt(np.where(np.diag(products) == 0, 1, np.diag(products)))
        return np.asarray(products / np.outer(lengths, lengths))

    if local is None:
        rows, n_rows, sparse = np.array([moments().low, moments().high]), int(moments().count.max()), moments().sparse
    else:
        n_rows, sparse = local.shape[0], is_sparse(local)
        rows = np.vstack([local.nanmin(axis=0).toarray(), local.nanmax(axis=0).toarray()]) if sparse else local
    return FittedColumns(np.asarray(rows, float), n_rows, sparse, used, weights, names, means, spread, correlation)


@dataclass(frozen=True)
class Tally:
    """How often each value occurs, in each of some columns."""

    counts: dict[str, dict[Any, int]]

    @classmethod
    def of(cls, names: list[str], table: Table) -> "Tally":
        """Count the present values in these columns of a frame."""
        from distal.tables.cells import distinct

        found = ((name, *distinct(table.column(name))) for name in names)
        return cls(
            {name: dict(zip(values, np.bincount(codes + 1)[1:].tolist(), strict=True)) for name, codes, values in found}
        )

    def merge(self, other: Self) -> "Tally":
        """Add the counts."""
        return Tally(
            {
                name: counts | {value: n + counts.get(value, 0) for value, n in other.counts[name].items()}
                for name, counts in self.counts.items()
            }
        )
