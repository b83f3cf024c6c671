"""Scalings: each is learned once from the fitted rows, and is then plain data that applies to any block of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address, addresses
from distal.errors import DistalError, named, option, unknown
from distal.formulas.expression import X, node
from distal.pairwise.along import row_kernel
from distal.tables.summaries import Moments, TableBlocks, Vector, alike
from distal.tables.table import LISTED, Table, float_type, is_sparse, row_blocks

SCALES = ("zscore", "zscore_sample", "range", "robust", "shift", "log1p", "presence", "proportion", "none")
#: The step that only makes constant columns 0, so that dividing by Gower's range cannot magnify rounding errors.
FLATTEN = "flatten"
_COEFFICIENTS = ("factor", "centre", "correction", "spread")


def scale_names(scale: Any) -> tuple[str, ...]:
    """Check `scale`, and return its steps in order.

    >>> scale_names(["ZScore", "shift"]), scale_names("none")
    (('zscore', 'shift'), ())
    """
    given = () if scale is None else scale if isinstance(scale, list | tuple) else [scale]
    for name in given:
        if not isinstance(name, str) or name.lower() not in SCALES:
            raise unknown("scaling", name, SCALES)
    return tuple(name.lower() for name in given if name.lower() != "none")


def _affine(x: Any, factor: Any, centre: Any, correction: Any, spread: Any) -> Any:
    return (x * factor - centre + correction) / spread


@dataclass(frozen=True, eq=False)
class Step:
    """One scaling, as fitted."""

    name: str
    #: A row for each of `_COEFFICIENTS`. The correction is the centre's rounding error. None if nothing is learned.
    line: Vector | None = None

    def apply(self, table: Table, dtype: np.dtype[Any], weights: Vector | None, notes: list[str]) -> Table:
        """Scale an array or sparse matrix, in float64 arithmetic. A row with no total to divide by becomes gaps."""
        if self.name == "log1p":
            table.refuse(
                lambda values: values <= -1,
                f"is -1 or less, where log(1 + x) is undefined. Use {option('scale', ['shift', 'log1p'])}.",
            )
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

    def _values(self, block: Vector, columns: Any = slice(None)) -> Vector:
        """Scale each value on its own. The block may be overwritten."""
        if self.line is None:
            return np.log1p(block, out=block) if self.name == "log1p" else np.sign(np.abs(block, out=block), out=block)
        return _affine(block, *self.line[:, columns])  # type: ignore[no-any-return]

    def _dense(self, values: NDArray[Any], dtype: np.dtype[Any], weights: Vector | None) -> NDArray[Any]:
        scaled = np.empty(values.shape, dtype)
        if self.line is None:
            for rows in row_blocks(values.shape, 8):
                block = np.array(values[rows], np.float64)
                scaled[rows] = _proportions(block, weights) if self.name == "proportion" else self._values(block)
            return scaled
        given, line = float_type(values), np.ascontiguousarray(self.line, np.float64)
        kernel = row_kernel(host(), _affine(X, *map(node, _COEFFICIENTS)), (), (given.itemsize, 8, dtype.itemsize))
        assert line.shape == (len(_COEFFICIENTS), values.shape[1])
        arguments = {f"exact_{name}": address(part) for name, part in zip(_COEFFICIENTS, line, strict=True)}
        for rows in row_blocks(values.shape, 8, tuning.KERNEL_BLOCK_CELLS):
            block = np.require(values[rows], given, ["C", "A"])
            span = {"start": 0, "stop": len(block), "columns": line.shape[1]}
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


def _proportions(block: Vector, weights: Vector | None) -> Vector:
    block = np.ascontiguousarray(block)
    np.ldexp(block, -np.frexp(np.fmax.reduce(np.abs(block), axis=1))[1][:, None], out=block)  # no total overflows
    totals = np.nansum(block if weights is None else block * weights, axis=1, keepdims=True)
    return block / np.where(totals == 0, np.nan, totals)


def _stored(values: Any, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Any:
    """Return a sparse matrix that stores the cells where these rows and columns cross, even those that are 0."""
    if not (len(rows) and len(columns)):
        return values
    held = values.tocoo()
    places = np.r_[held.row, np.repeat(rows, len(columns))], np.r_[held.col, np.tile(columns, len(rows))]
    return type(values)((np.r_[held.data, np.zeros(len(rows) * len(columns))], places), values.shape)


def learn_step(name: str, blocks: TableBlocks, centre_matters: bool = True) -> tuple[Step, NDArray[np.intp]]:
    """Fit one scaling, and return it with the columns that are constant.

    Where the centre of a column does not matter to the distances, a sparse matrix is not centred, and stays sparse.
    """
    if name in ("log1p", "presence", "proportion"):
        return Step(name), np.empty(0, np.intp)
    moments = blocks.summary(Moments.of)
    line = np.array(np.broadcast_arrays(*_line(name, moments, blocks)), np.float64)
    line[:, moments.constant] = [[0], [0], [0], [1]]
    if moments.sparse and (filled := (moments.low <= 0) & (moments.high >= 0) & (line[1] != line[2])).any():
        if centre_matters or name == "shift":
            raise DistalError(
                f"{option('scale', name)} would fill in the zeros of the sparse matrix, in {filled.sum():,} of its "
                "columns. Use 'log1p', 'presence' or 'proportion' (or 'range', if no value is negative), or pass "
                "data.toarray() if that fits in memory."
            )
        line[1:3, filled] = 0
    return Step(name, line), np.flatnonzero(moments.constant & (moments.count > 0))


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
