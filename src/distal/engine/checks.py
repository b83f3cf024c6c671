"""From what a caller passed to checked values, and the facts about them that decide how they are measured."""

import ctypes
import sys
from functools import cache, partial, reduce
from math import inf
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from distal.engine.options import Options
from distal.engine.sweep import run_spans
from distal.errors import DistalError, named, option, warn
from distal.formulas.expression import X, apply
from distal.formulas.measure import Domain, Measure
from distal.formulas.operations import where
from distal.kernels.along import row_kernel
from distal.kernels.cpu import host
from distal.kernels.jit import Kernel, address
from distal.tables.bits import Bits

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
#: For values that were not scanned, under a measure whose result shows whatever a scan would find.
UNSEEN = Facts(inf, -inf, 0, False)
_EXTREMES = tuple(apply("peak", term) for term in (X, -X, where(X == 0, -inf, -abs(X)), ~apply("present", X, X)))


@cache
def _scanner(size: int) -> Kernel:
    return row_kernel(host(), None, _EXTREMES, (size, size, 8))


def _scan_span(start: int, size: int, span: range) -> Facts:
    stats = (ctypes.c_double * 4)()
    place = {"values": start + span.start * size, "columns": len(span), "stats": ctypes.addressof(stats)}
    _scanner(size)({"start": 0, "stop": 1, "stats_stride": 1, **place})
    return Facts(stats[0], -stats[1], -stats[2], stats[3] > 0)


def scan(values: NDArray[Any], options: Options) -> Facts:
    """Find the facts of a contiguous array of floats, in one pass."""
    size = values.itemsize
    return reduce(Facts.joined, run_spans(partial(_scan_span, address(values), size), values.size, size / 16, options))


def is_sparse(values: object) -> TypeGuard[Any]:
    """Tell a SciPy sparse matrix, without loading SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(values))


def as_table(data: Any, name: str = "the input") -> Any:
    """Return an array, `Bits` or sparse matrix of rows by columns. Masked and null cells become NaN."""
    if type(data) is not np.ndarray and not isinstance(data, Bits) and not is_sparse(data):
        if np.ma.isMaskedArray(data) and np.ma.is_masked(data):
            data = np.ma.filled(data.astype(default_dtype(data)), np.nan)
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


def default_dtype(*tables: Any) -> np.dtype[Any]:
    """Return float32 if all of these are float32 or float16, and else float64."""
    for table in tables:
        if isinstance(table, Bits) or table.dtype.kind != "f" or table.dtype.itemsize > 4:
            return FLOAT64
    return FLOAT32


class Names(NamedTuple):
    """The labels of rows and columns, for messages. None stands for positions."""

    rows: Any
    columns: Any

    def cell(self, row: int, column: int) -> str:
        """Name one cell."""
        return f"{named('row', [row], self.rows)}, {named('column', [column], self.columns)}"


def _from_objects(values: NDArray[Any], names: Names) -> NDArray[Any]:
    """Convert cell by cell, to find None, pandas' NA, and what is not a number."""
    numbers, nulls = np.empty(values.shape), (None, getattr(sys.modules.get("pandas"), "NA", None))
    for (row, column), cell in np.ndenumerate(values):
        try:
            numbers[row, column] = np.nan if any(cell is null for null in nulls) else float(cell)
        except (TypeError, ValueError, OverflowError):
            raise DistalError(
                f"{names.cell(row, column)} holds {str(cell)[:40]!r}, which is not a number. "
                "Mend the cell, or use distal.fit, which takes text and dates."
            ) from None
    return numbers


def as_floats(values: Any, dtype: np.dtype[Any], names: Names) -> Any:
    """Return an array as contiguous native floats, or a sparse matrix as sorted rows of them without stored zeros."""
    if values.dtype.kind in "cmMV":
        raise DistalError(f"the values are {values.dtype}, and distances need real numbers. Convert them first.")
    if values.dtype == dtype and isinstance(values, np.ndarray):
        return np.ascontiguousarray(values) if values.flags.aligned else values.copy()
    with np.errstate(over="ignore"):
        if not is_sparse(values):
            return np.ascontiguousarray(values if values.dtype.kind in "biuf" else _from_objects(values, names), dtype)
        # Duplicates add up, and in float64 they neither wrap nor round. For bool they mean "or".
        entries = values.tocoo()
        data = entries.data.astype(bool if values.dtype == bool else float)
        rows = (
            sys.modules["scipy.sparse"]
            .csr_array((data, (entries.row, entries.col)), values.shape)
            .astype(dtype, copy=False)
        )
    rows.eliminate_zeros()
    return rows


def _refuse(values: Any, test: Any, names: Names, cause: str, fix: str) -> DistalError:
    """Return the error for the first cell that passes a test. A sparse matrix's zeros are tested too."""
    if is_sparse(values) and test(0.0) and values.nnz < values.shape[0] * values.shape[1]:
        row = int(np.argmax(np.diff(values.indptr) < values.shape[1]))
        column, count = int(np.argmax(test(values[[row]].toarray()))), values.shape[0] * values.shape[1] - values.nnz
    else:
        found = test(values.data if is_sparse(values) else values)
        first, count = int(np.argmax(found)), int(found.sum())
        if is_sparse(values):
            row, column = int(np.searchsorted(values.indptr, first, "right") - 1), int(values.indices[first])
        else:
            row, column = divmod(first, values.shape[1])
    more = f" (as with {count - 1:,} more cell{'s' * (count > 2)})" if count > 1 else ""
    return DistalError(f"{names.cell(row, column)} {cause.format(values[row, column])}{more}. {fix}")


def checked_facts(values: Any, measure: Measure, options: Options, names: Names) -> Facts:
    """Return the facts of values, or refuse those that the measure cannot take."""
    if isinstance(values, Bits):
        facts = BIT_FACTS
    elif is_sparse(values):
        facts = scan(values.data, options)
        if values.nnz < values.shape[0] * values.shape[1]:
            facts = facts.joined(Facts(0, 0, inf, False))
    else:
        facts = scan(values, options)
    if not facts.finite:
        fix = "Give it a finite value, or NaN to leave it out."
        raise _refuse(values, np.isinf, names, f"is infinite in {values.dtype}", fix)
    if facts.gaps and options.missing == "raise":
        fix = f"Fill it, or compare the columns that both rows have with {option('missing', 'pairwise')}."
        raise _refuse(values, np.isnan, names, "is missing (NaN)", fix)
    if measure.domain is not Domain.ANY:
        _check_domain(values, facts, measure, names)
    return facts


def _check_domain(values: Any, facts: Facts, measure: Measure, names: Names) -> None:
    name = measure.name.replace("{", "{{").replace("}", "}}")
    if measure.domain is Domain.BINARY and not facts.binary:
        fix = (
            f"Count any value but 0 as present with {option('scale', 'presence')}, or pass packed bytes as distal.Bits."
        )
        cause = f"is {{:g}}, and {name} takes only 0 and 1"
        raise _refuse(values, lambda v: (v != 0) & (v != 1) & (v == v), names, cause, fix)
    if measure.domain is Domain.NON_NEGATIVE and facts.low < 0:
        fix = f"Move each column's least value to 0 with {option('scale', 'shift')}, or use a measure for any sign."
        raise _refuse(values, lambda v: v < 0, names, f"is {{:g}}, and {name} takes no negative values", fix)
    if measure.domain is Domain.POSITIVE and facts.low <= 0:
        values = values.unpacked() if isinstance(values, Bits) else values
        fix = "Replace zeros with a small amount (a pseudocount), or shift negative values above 0."
        if is_sparse(values) or (values <= 0).any():
            raise _refuse(values, lambda v: v <= 0, names, f"is {{:g}}, and {name} takes only positive values", fix)


def checked_weights(weights: Any, n_columns: int, columns: Any) -> NDArray[np.float64]:
    """Return one finite weight from 0 up for each column."""
    try:
        checked = np.array(weights, float)
    except (TypeError, ValueError):
        raise DistalError("the weights are not numbers. Give one number from 0 up for each column.") from None
    if checked.shape != (n_columns,):
        raise DistalError(f"the weights have shape {checked.shape}, for {n_columns} columns. Give one for each column.")
    if (bad := np.flatnonzero(~((checked >= 0) & (checked < inf)))).size:
        raise DistalError(
            f"the weight of {named('column', bad[:1], columns)} is {checked[bad[0]]:g}. "
            "Give a finite weight from 0 up; 0 leaves the column out."
        )
    if not checked.any():
        raise DistalError("every weight is 0, which leaves no column to measure. Give at least one a weight above 0.")
    return checked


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
