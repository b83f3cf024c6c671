"""The measured values of a few rows, however the table holds them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.engine.source import Positions
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged, numbers_of


def some_rows(values: Any, positions: Positions) -> Any:
    """Return these rows as an array or, where the table is sparse, as a CSR matrix without stored zeros."""
    if isinstance(values, Bits):
        return values[positions].unpacked()
    if not hasattr(values, "tocsr"):
        return np.asarray(numbers_of(values[positions]))
    rows = values.tocsr()[positions]
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def duplicate_groups(values: Any, positions: Positions) -> Positions:
    """Number these rows so that equal ones, gaps included, have equal numbers."""
    # Letters in either case, and all kinds of gap, are equal once packed.
    rows = values[positions].planes().packed if isinstance(values, AlignedSequences) else some_rows(values, positions)
    if isinstance(values[positions[:1]], Ragged):
        keys = values[positions].row_bytes()
    elif isinstance(rows, np.ndarray):
        keys = [_key(row) for row in rows]
    else:
        spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
        keys = [rows.indices[span].tobytes() + _key(rows.data[span]) for span in spans]
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _key(row: NDArray[Any]) -> bytes:
    # Adding 0 gives -0.0 the bits of 0.0, and infinity, which no row holds, stands for every NaN.
    return (np.where(np.isnan(row), np.inf, row + 0.0) if row.dtype.kind == "f" else row).tobytes()
