"""From what a caller passed to checked values, and the facts about them that decide how they are measured."""

import ctypes
import sys
from functools import cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.compiler.cpu import host
from distal.compiler.jit import MachineCode, address
from distal.engine.options import Options
from distal.engine.sweep import kernel_spans, run_calls, run_spans
from distal.errors import DistalError, Picked, named, option, warn
from distal.formulas.expression import X, apply
from distal.formulas.measure import Domain, Measure
from distal.formulas.operations import where
from distal.formulas.sphere import latitude_column
from distal.pairwise.along import row_kernel
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged, numbers_of
from distal.tables.table import Table, float_type, is_sparse, row_blocks

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Facts(NamedTuple):
    """The extremes of some values: the highest, the lowest, the least magnitude above 0, and whether any is NaN."""

    high: float
    low: float
    least: float
    gaps: bool

    @property
    def binary(self) -> bool:
        """Whether every value that is present is 0 or 1."""
        return self.low >= 0 and self.high <= 1 <= self.least

    @property
    def finite(self) -> bool:
        """Whether no value is infinite."""
        return self.high < inf and self.low > -inf

    def joined(self, other: "Facts") -> "Facts":
        """Return the facts of both sets of values."""
        if other is self:
            return self
        high, low, least, gaps = zip(self, other, strict=True)
        return Facts(max(high), min(low), min(least), any(gaps))


BIT_FACTS = Facts(1, 0, 1, False)
#: Stands for values that were not scanned, because a gap or an infinity would show in the result anyway.
UNSEEN = Facts(inf, -inf, 0, False)
_EXTREMES = tuple(apply("peak", term) for term in (X, -X, where(X == 0, -inf, -abs(X)), ~apply("present", X, X)))


@cache
def _scanner(size: int) -> MachineCode:
    return row_kernel(host(), None, _EXTREMES, (size, size, 8))


def scan(values: NDArray[Any], options: Options) -> Facts:
    """Find the facts of a contiguous array of floats, in one pass."""
    size, start = values.itemsize, address(values)
    runs = kernel_spans(values.size, size / 32, options)
    stats = (ctypes.c_double * (4 * len(runs)))()
    first = {"start": 0, "stop": 1, "stats_stride": len(runs)}
    calls = [
        {**first, "values": start + run.start * size, "columns": len(run), "stats": ctypes.addressof(stats) + 8 * at}
        for at, run in enumerate(runs)
    ]
    run_calls(list(map(_scanner(size).bind, calls)), values.nbytes / 32, options)
    peaks = stats[:] if len(runs) == 1 else np.reshape(stats, (4, -1)).max(axis=1).tolist()
    return Facts(peaks[0], -peaks[1], -peaks[2], peaks[3] > 0)


def as_matrix(data: Any, name: str = "the input") -> Any:
    """Return an array, `Bits`, `Ragged` or sparse rows by columns. Masked and null cells become NaN."""
    if type(data) is not np.ndarray and not isinstance(data, Bits | Ragged | AlignedSequences) and not is_sparse(data):
        if np.ma.isMaskedArray(data) and np.ma.is_masked(data):
            data = np.ma.filled(data.astype(float_type(data)), np.nan)
        try:
            data = np.asarray(data)
        except ValueError:
            raise DistalError(f"the rows of {name} differ in length. Give each row a value for every column.") from None
    if len(data.shape) != 2:
        fix = "Use reshape(-1, 1) for one column, or reshape(1, -1) for one row." if len(data.shape) == 1 else ""
        raise DistalError(
            f"{name} has shape {data.shape}, and must have two dimensions: rows by columns. {fix}".strip()
        )
    if not data.shape[1]:
        raise DistalError(f"{name} has no columns. Give at least one to measure.")
    return data


def _from_objects(table: Table) -> NDArray[Any]:
    """Convert cell by cell, to find None, pandas' NA, and what is not a number."""
    numbers, nulls = np.empty(table.cells.shape), (None, getattr(sys.modules.get("pandas"), "NA", None))
    for (row, column), cell in np.ndenumerate(table.cells):
        try:
            numbers[row, column] = np.nan if any(cell is null for null in nulls) else float(cell)
        except (TypeError, ValueError, OverflowError):
            raise DistalError(
                f"{table.place(row)}, {named('column', [column], table.names)} holds {str(cell)[:40]!r}, which is not "
                "a number. Mend the cell, or use distal.fit, which takes text and dates."
            ) from None
    return numbers


def _converted(values: NDArray[Any], dtype: np.dtype[Any], options: Options) -> NDArray[Any]:
    out = np.empty(values.shape, dtype)

    def part(rows: range) -> None:
        with np.errstate(over="ignore"):
            out[rows.start : rows.stop] = values[rows.start : rows.stop]

    run_spans(part, len(values), values.shape[1] / 2, options)
    return out


def is_held(values: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    """Tell whether kernels can read an array as it is."""
    return values.dtype == dtype and values.flags.c_contiguous and values.flags.aligned


def as_floats(table: Table, dtype: np.dtype[Any], options: Options) -> Any:
    """Return an array as contiguous, aligned, native floats; or a sparse matrix in that type."""
    values = table.cells
    if values.dtype.kind in "cmMV":
        raise DistalError(f"the values are {values.dtype}, and distances need real numbers. Convert them first.")
    if is_sparse(values):
        with np.errstate(over="ignore"):
            return values.astype(dtype, copy=False)
    values = np.asarray(values) if values.dtype.kind in "biuf" else _from_objects(table)
    return values if is_held(values, dtype) else _converted(values, dtype, options)


def checked_facts(values: Any, measure: Measure, options: Options, labels: Any, columns: Any) -> Facts:
    """Return the facts of values, or refuse those that the measure cannot take."""
    values = numbers_of(values)
    facts = BIT_FACTS if isinstance(values, Bits) else scan(values.data if is_sparse(values) else values, options)
    if is_sparse(values) and values.nnz < values.shape[0] * values.shape[1]:
        facts = facts.joined(Facts(0, 0, inf, False))
    table, name = Table(values, labels, columns), measure.name
    if not facts.finite:
        table.refuse(np.isinf, f"is infinite in {values.dtype}. Give it a finite value, or NaN to leave it out.")
    if facts.gaps and not measure.takes_gaps:
        fix = f"Fill it, or leave such rows out, as distal.fit does with {option('missing', 'drop')}."
        table.refuse(np.isnan, f"is missing (NaN), and {name} has no meaning on only some of a row's columns. {fix}")
    if measure.domain is Domain.PLACES:
        _check_places(table, facts, name)
    if facts.gaps and options.missing == "raise":
        fix = f"Fill it, or compare the columns that both rows have with {option('missing', 'pairwise')}."
        table.refuse(np.isnan, f"is missing (NaN). {fix}")
    if measure.domain is Domain.BINARY and not facts.binary:
        fix = (
            f"Count any value but 0 as present with {option('scale', 'presence')}, or pass packed bytes as distal.Bits."
        )
        table.refuse(lambda v: (v != 0) & (v != 1) & (v == v), f"is neither 0 nor 1, as {name} needs. {fix}")
    if measure.domain is Domain.NON_NEGATIVE and facts.low < 0:
        fix = f"Move each column's least value to 0 with {option('scale', 'shift')}, or use a measure for any sign."
        table.refuse(lambda v: v < 0, f"is negative, which {name} does not take. {fix}")
    if measure.domain is Domain.POSITIVE and facts.low <= 0:
        fix = "Replace zeros with a small amount (a pseudocount), or shift negative values above 0."
        # The zeros of bits and sparse rows are not stored, so blocks are filled in turn.
        for rows in row_blocks(values.shape):
            cells: Any = values[rows].unpacked() if isinstance(values, Bits) else values[rows]
            names = Picked(labels, np.arange(rows.start, rows.stop))
            Table(cells.toarray() if is_sparse(cells) else cells, names, columns).refuse(
                lambda v: v <= 0, f"is not positive, as {name} needs. {fix}"
            )
    return facts


def _check_places(table: Table, facts: Facts, name: str) -> None:
    if (width := table.cells.shape[1]) != 2:
        raise DistalError(
            f"{name} measures two columns, a latitude and a longitude in degrees, and the rows have {width:,}. "
            f"Give just those; distal.fit carries others along with {option('keep')}."
        )
    if max(facts.high, -facts.low) <= 90:
        return
    latitude = latitude_column(table.names)
    sizes = np.abs(table.cells.toarray() if is_sparse(table.cells) else table.cells)
    if (past := np.flatnonzero(sizes[:, latitude] > 90)).size:
        fix = "Give degrees, with the latitude first."
        if sizes[:, 1 - latitude].max() <= 90 and sizes[:, latitude].max() <= 360:
            fix = "Latitude and longitude look swapped. Put the latitude first, or name the columns for what they hold."
        more = f" (and {len(past) - 1:,} more)" if len(past) > 1 else ""
        raise DistalError(
            f"the latitude in {table.place(past[0])}, {named('column', [latitude], table.names)}{more} is "
            f"{float(table.cells[past[0], latitude]):.10g}, which is past a pole. {fix}"
        )


def warn_if_distances(values: Any) -> None:
    """Warn if rows of observations look like a square matrix of distances."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf" or not 2 < len(values) == values.shape[1]:
        return
    step = -(-len(values) // 64)
    corner = values[::step, ::step].astype(float)
    with np.errstate(all="ignore"):
        noise = 1e-6 * corner.max()
        hollow = noise > 0 and corner.min() >= -noise and np.abs(corner.diagonal()).max() <= noise
        # A graph's adjacency matrix is hollow and symmetric too, but its rows are fair observations.
        if hollow and np.abs(corner - corner.T).max() <= noise and (corner > noise).mean() > 0.5:
            warn(
                "the rows look like a square matrix of distances, and are being measured as observations. "
                f"If they are distances, use {option('precomputed')} (distal.precomputed in Python)."
            )
