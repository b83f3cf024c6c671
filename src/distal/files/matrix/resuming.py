"""Which stopped Zarr run a new one may go on from.

A run is named by what was given, never by what was computed, whose last bits vary with the processor. The chunks that
it left are then tested against the measure, since a Python function may depend on more than can be seen of it.
"""

import dis
import hashlib
import os
from collections.abc import Iterator
from functools import partial
from numbers import Number
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from distal.engine.local import Rows
from distal.engine.source import Floats, Source
from distal.files.witness import agree
from distal.tables.ragged import Ragged
from distal.tables.table import Table, is_sparse


def measure_name(source: Source, choices: dict[str, Any]) -> bytes:
    """Return bytes that stand for the measure and its options, less what it has learned from the rows."""
    measure, options = source.measure, source.options
    formula = measure.traced if measure.has_formula else list(_code_parts(measure.function, set()))
    settings = measure.name, formula, source.dtype, options.min_overlap, options.undefined, choices.get("weights")
    given = (np.asarray(value) for name, value in measure.params.items() if not measure.learn or name in choices)
    return repr(settings).encode() + b"".join(value.tobytes() for value in given if value.dtype != object)


def _code_parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yield a function's code and constants, and those of the functions that it names. Mutable state is left out."""
    value = getattr(value, "py_func", value)  # Numba keeps the function that it compiled there.
    if isinstance(value, Number | str | bytes):
        yield value
    elif isinstance(value, tuple | partial | CodeType | FunctionType) and id(value) not in seen:
        seen |= set() if isinstance(value, tuple) else {id(value)}
        for part in _parts_of(value):
            yield from _code_parts(part, seen)


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, partial):
        return [value.func, value.args, *value.keywords.items()]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if not isinstance(value, FunctionType):
        return list(value)
    code = value.__code__
    outer = {name: value.__globals__.get(name) for name in code.co_names}
    cells = zip(code.co_freevars, value.__closure__ or (), strict=True)
    outer |= {name: cell.cell_contents for name, cell in cells if cell != CellType()}  # An empty one cannot be read.
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    constant = [found for name, found in outer.items() if name not in assigned]
    return [code, value.__defaults__, *(value.__kwdefaults__ or {}).items(), *constant]


def rows_name(source: Source, unscaled: Table | None) -> bytes:
    """Return a hash for each row: as it was given if that is at hand, or else as it is measured."""
    if unscaled is None or not unscaled.cells.shape[1]:
        return b"".join(source.each(_measured_hashes))
    if not unscaled.is_frame:
        return _row_hashes(unscaled.cells)
    from pandas.util import hash_pandas_object

    return repr(unscaled.dtypes).encode() + hash_pandas_object(unscaled.cells, index=False).to_numpy().tobytes()


def _measured_hashes(rows: Source) -> bytes:
    # Hashing a precomputed matrix costs as much as copying it, so such a run gets a random name and never resumes.
    return _row_hashes(rows.values) if isinstance(rows, Rows) else os.urandom(16)


def _row_hashes(values: Any) -> bytes:
    """Hash each row on its own, so that it does not matter how the rows are cut into blocks."""
    if is_sparse(values):
        runs = map(slice, values.indptr[:-1], values.indptr[1:])
        lines = (values.indices[run].astype(np.int64).tobytes() + values.data[run].tobytes() for run in runs)
    elif isinstance(values, Ragged):
        lines = (line for line in values.row_bytes())
    else:
        lines = (line.tobytes() for line in getattr(values, "packed", values))
    return b"".join(hashlib.blake2b(line, digest_size=8).digest() for line in lines)


def holds_distances(block: Floats, x: Source, y: Source, similarity: bool, *, above_diagonal: bool) -> bool:
    """Test a block of distances or similarities from x to y: in each row and column, and at its least and greatest.

    In a block on the diagonal of a square matrix, only the cells `above_diagonal` were computed for certain.
    """
    computed = np.triu(np.ones(block.shape, bool), 1 if above_diagonal else -len(block))
    known = computed & np.isfinite(block)
    extremes = np.where(known, block, np.inf).argmin(), np.where(known, block, -np.inf).argmax()
    rows, last = np.unique([0, *(place // len(y) for place in extremes)]), np.arange(len(y))[-1:]
    across, down = y.matrix(x.take(rows))[computed[rows]], y.take(last).matrix(x)[computed[:, last]]
    across, down = (1 - across, 1 - down) if similarity else (across, down)
    return agree(block[rows][computed[rows]], across) and agree(block[:, last][computed[:, last]], down)
