"""Scalings: each is learned once from the fitted rows, and is then plain data that applies to any block of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address, addresses
from distal.errors import DistalError, named, option
from distal.formulas.expression import X, node
from distal.pairwise.along import row_kernel
from distal.tables.along_rows import centred, proportions, row_zscores
from distal.tables.summaries import Moments, TableBlocks, Vector, alike
from distal.tables.table import LISTED, Table, float_type, is_sparse, row_blocks
from distal.tables.taming import OrderedColumns, learned_line, logged, tamed

#: The scaling that stands for the steps which suit each column.
AUTO = "auto"
#: The step that only makes constant columns 0, so that dividing by Gower's range cannot magnify rounding errors.
FLATTEN = "flatten"
#: The scalings that only move each column and change its unit.
AFFINE = ("zscore", "zscore_sample", "range", "robust", "shift")
_COEFFICIENTS = ("factor", "centre", "correction", "spread")
#: The scalings that bend each value on its own, as functions of the values and of each row of the step's `line`.
_CURVES: dict[str, Callable[..., Any]] = {
    "log": logged,
    "log1p": np.log1p,
    "signed_log": lambda x: np.copysign(np.log1p(np.abs(x)), x),
    "tame": tamed,
    "presence": lambda x: np.sign(np.abs(x)),
}
#: The scalings that work along each row, as functions of a block, the weights and each row of the step's `line`.
ALONG_ROWS: dict[str, Callable[..., Vector]] = {
    "proportion": proportions,
    "row_zscore": row_zscores,
    "clr": lambda block, weights, pseudocount: centred(np.log(block + pseudocount), weights),
}
SCALES = (AUTO, *AFFINE, "rank", *_CURVES, *ALONG_ROWS, "none")
#: The number of rows in the `line` of each scaling that learns one. That of `rank` has one for each fitted row.
LINE_ROWS = dict.fromkeys((*AFFINE, FLATTEN), len(_COEFFICIENTS)) | {"log": 2, "tame": 5, "clr": 1, "rank": None}


def _affine(x: Any, factor: Any, centre: Any, correction: Any, spread: Any) -> Any:
    return (x * factor - centre + correction) / spread


@dataclass(frozen=True, eq=False)
class Step:
    """One scaling, as fitted."""

    name: str
    #: What was learned, with a column for each that is scaled; None if nothing. An affine step has a row for each of
    #: `_COEFFICIENTS`, where the correction is the centre's rounding error. `rank` has the fitted values in order.
    line: Vector | None = None
    #: The positions of the measured columns that it scales. None for all that the recipe scales.
    columns: NDArray[np.intp] | None = None

    @property
    def flattens(self) -> bool:
        """Whether it makes a constant column 0, whatever new rows hold there."""
        return self.name in (*AFFINE, FLATTEN) and self.line is not None and not self.line[0].all()

    @property
    def hides_extremes(self) -> bool:
        """Whether a value far outside the fitted ones may come out looking ordinary."""
        return self.name in ("shift", "rank", "log")

    def apply(self, table: Table, dtype: np.dtype[Any], weights: Vector | None, notes: list[str]) -> Table:
        """Scale an array or sparse matrix, in float64 arithmetic. A row with no total to divide by becomes gaps."""
        self._check(table)
        with np.errstate(over="ignore"):
            values = (self._sparse if is_sparse(table.cells) else self._dense)(table.cells, dtype, weights)
        scaled = replace(table, cells=values)
        if self.name == "shift" and len(below := np.unique(scaled.where(lambda values: values < 0)[1])):
            cells: Any = values.data if is_sparse(values) else values
            np.maximum(cells, 0, out=cells)
            notes.append(
                f"New values below the fitted minimum of {named('column', below, table.names, LISTED)} become 0."
            )
        return scaled

    def _check(self, table: Table) -> None:
        if is_sparse(table.cells) and self.name in ("rank", "row_zscore", "clr"):
            raise _fills_zeros(self.name)
        if self.name == "log1p":
            table.refuse(
                lambda values: values <= -1,
                f"is -1 or less, where log(1 + x) is undefined. Use {option('scale', ['shift', 'log1p'])}.",
            )
        if self.name == "clr" and self.line is not None:
            table.refuse(lambda values: values < 0, "is negative, and 'clr' is for amounts. Mend it.")
            if not self.line.all():
                table.refuse(
                    lambda values: values == 0,
                    f"is 0, which has no logarithm. Add a little to every value, as {option('pseudocount', 1)} does.",
                )

    def _values(self, block: Vector, columns: Any = slice(None)) -> Vector:
        """Scale each value on its own."""
        line = () if self.line is None else self.line[:, columns]
        curve: Callable[..., NDArray[Any]] = _CURVES.get(self.name, _affine)
        return curve(block, *line)

    def _dense(self, values: NDArray[Any], dtype: np.dtype[Any], weights: Vector | None) -> NDArray[Any]:
        scaled = np.empty(values.shape, dtype)
        if self.name == "rank" and self.line is not None:
            for column, fitted in enumerate(self.line.T):
                scaled[:, column] = _places(values[:, column], fitted)
            return scaled
        if self.name in _CURVES or self.name in ALONG_ROWS:
            along, line = ALONG_ROWS.get(self.name), () if self.line is None else self.line
            for rows in row_blocks(values.shape, 8):
                block = np.array(values[rows], np.float64)
                scaled[rows] = along(block, weights, *line) if along else self._values(block)
            return scaled
        given, coefficients = float_type(values), np.ascontiguousarray(self.line, np.float64)
        kernel = row_kernel(host(), _affine(X, *map(node, _COEFFICIENTS)), (), (given.itemsize, 8, dtype.itemsize))
        assert coefficients.shape == (len(_COEFFICIENTS), values.shape[1])
        arguments = {f"exact_{name}": address(part) for name, part in zip(_COEFFICIENTS, coefficients, strict=True)}
        for rows in row_blocks(values.shape, 8, tuning.KERNEL_BLOCK_CELLS):
            block = np.require(values[rows], given, ["C", "A"])
            span = {"start": 0, "stop": len(block), "columns": values.shape[1]}
            kernel({**arguments, **addresses(values=block, out=scaled[rows]), **span})
        return scaled

    def _sparse(self, values: Any, dtype: np.dtype[Any], weights: Vector | None) -> Any:
        if self.name == "proportion":
            present = type(values)((np.nan_to_num(values.data), values.indices, values.indptr), values.shape)
            totals = present @ (np.ones(values.shape[1]) if weights is None else weights)
            values = _stored(values, np.flatnonzero(totals == 0), np.arange(values.shape[1]))
            cells = values.data / np.repeat(np.where(totals == 0, np.nan, totals), np.diff(values.indptr))
        else:
            moved = np.flatnonzero(self._values(np.zeros(values.shape[1])))
            values = _stored(values, np.arange(values.shape[0]), moved)
            cells = self._values(values.data.astype(np.float64), values.indices)
        return type(values)((cells.astype(dtype, copy=False), values.indices, values.indptr), values.shape)


def _places(values: NDArray[Any], fitted: Vector) -> Vector:
    """Return the place of each value among the fitted ones, from 0 to 1. A new one falls between its neighbours."""
    distinct, first, counts = np.unique(fitted[fitted == fitted], return_index=True, return_counts=True)
    if len(distinct) < 2:
        return np.where(values == values, 0.5, np.nan)
    return np.asarray(np.interp(values, distinct, (first + (counts - 1) / 2) / (counts.sum() - 1)))


def _fills_zeros(name: str, where: str = "") -> DistalError:
    return DistalError(
        f"{option('scale', name)} would fill in the zeros of the sparse matrix{where}. Use 'log1p', 'presence' or "
        "'proportion' (or 'range', if no value is negative), or pass data.toarray() if that fits in memory."
    )


def _stored(values: Any, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Any:
    """Return a sparse matrix that stores the cells where these rows and columns cross, even those that are 0."""
    if not (len(rows) and len(columns)):
        return values
    held = values.tocoo()
    places = np.r_[held.row, np.repeat(rows, len(columns))], np.r_[held.col, np.tile(columns, len(rows))]
    return type(values)((np.r_[held.data, np.zeros(len(rows) * len(columns))], places), values.shape)


def learn_step(
    name: str, blocks: TableBlocks, centre_matters: bool = True, pseudocount: float = 0
) -> tuple[Step, NDArray[np.intp]]:
    """Fit one scaling, and return it with the columns that it makes 0 for being constant.

    Where the centre of a column does not matter to the distances, a sparse matrix is not centred, and stays sparse.
    """
    if name not in LINE_ROWS:
        return Step(name), np.empty(0, np.intp)
    moments = blocks.summary(Moments.of)
    if name not in (*AFFINE, FLATTEN):
        return Step(name, _curve(name, moments, blocks, pseudocount)), np.empty(0, np.intp)
    line = np.array(np.broadcast_arrays(*_line(name, moments, blocks)), np.float64)
    line[:, moments.constant] = [[0], [0], [0], [1]]
    if moments.sparse and (filled := (moments.low <= 0) & (moments.high >= 0) & (line[1] != line[2])).any():
        if centre_matters or name == "shift":
            raise _fills_zeros(name, f", in {filled.sum():,} of its columns")
        line[1:3, filled] = 0
    return Step(name, line), np.flatnonzero(moments.constant & (moments.count > 0))


def _curve(name: str, moments: Moments, blocks: TableBlocks, pseudocount: float) -> Vector:
    if name == "clr":
        return np.full((1, len(moments.low)), float(pseudocount))
    if name == "rank":
        if moments.sparse:
            raise _fills_zeros(name)
        return blocks.ranked(np.broadcast_to(np.arange(len(blocks))[:, None], (len(blocks), len(moments.low))))
    if name == "log" and (moments.low < 0).any():
        complaint = f"is negative, and so has no logarithm. Use {option('scale', 'signed_log')}."
        blocks.summary(partial(_refused_negatives, complaint))
    return learned_line(OrderedColumns.log_line if name == "log" else OrderedColumns.tame_line, moments, blocks)


def _refused_negatives(complaint: str, table: Table) -> Moments:
    table.refuse(lambda values: values < 0, complaint)
    return Moments.of(table)


def _line(name: str, moments: Moments, blocks: TableBlocks) -> tuple[Any, Any, Any, Any]:
    factor = moments.factor
    low = moments.low * factor
    if name == FLATTEN:
        return np.ones_like(factor), 0, 0, 1
    if name in ("range", "shift"):
        return factor, low, 0, moments.span if name == "range" else factor
    if name == "robust":
        return _robust(moments, blocks)
    mean = low + moments.rise
    return factor, mean, (mean - low) - moments.rise, moments.deviation(name == "zscore_sample")


def _robust(moments: Moments, blocks: TableBlocks) -> tuple[Any, Any, Any, Any]:
    """Interpolate the quartiles as NumPy and R do by default, but from the middle value, so that no digit is lost."""
    fraction, rank = np.modf(np.outer([0.25, 0.5, 0.75], np.maximum(moments.count - 1, 0)))
    ranked = blocks.ranked(np.concatenate([rank, np.ceil(rank + fraction)]).astype(np.intp))
    middle = ranked[1] * moments.factor
    below, above = np.split(ranked * moments.factor - middle, 2)
    first, median, third = below + fraction * (above - below)
    flat = alike(ranked[0], ranked[5], moments.dtype)
    return moments.factor, middle, 0.0 - median, np.where(flat, moments.deviation(), third - first)
