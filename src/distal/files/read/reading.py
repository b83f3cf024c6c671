"""A file of any supported kind to a typed table."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.engine.machine import in_units, require_memory
from distal.errors import DistalError, option, require_extra, unknown
from distal.files.read.assembly import ColumnUses, assemble
from distal.files.read.delimited import delimited_grid
from distal.files.read.dialect import contents, open_binary
from distal.files.read.distances import header_of_labels
from distal.files.read.formats.known import read_known
from distal.files.read.grid import Grid
from distal.files.read.json_rows import json_grid
from distal.files.read.sheet import READING_OPTIONS, Reading, Sheet
from distal.tables.frames import from_arrow
from distal.tables.table import listed

#: The most that a gzip file may unpack to; and, past `_RATIO_APPLIES_PAST` bytes, as a multiple of its own size.
MAX_UNPACKED, MAX_RATIO = 2_000_000_000, 300
_RATIO_APPLIES_PAST = 200_000_000

_GZIP, _PARQUET, _NPY, _WORKBOOKS = b"\x1f\x8b", b"PAR1", b"\x93NUMPY", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HDF5, _JSON = b"\x89HDF", re.compile(rb'\s*\[\s*(?:\{\s*"|\]\s*\Z)')


def read_table(
    path: str | os.PathLike[str],
    *,
    id: str | None = None,
    keep: Iterable[str] = (),
    matrix: bool = False,
    fitted_layer: str | None = None,
    free_text: bool = False,
    **reading_options: Any,
) -> Sheet:
    """Read the table in a file of any kind that docs/files.md lists, which may be gzipped.

    Parameters
    ----------
    path : path
        The file, or "-" for standard input. Its first bytes decide its kind, whatever its name.
    id, keep : column names
        The column that will label the rows, and those that will be kept or measured as categories. They are read as
        they were typed. Names that the file lacks are ignored.
    matrix : bool
        Whether the file holds distances, so that a first line of numbers may be their labels.
    fitted_layer : str, optional
        For new rows, the `layer` of the fit. It is ignored if their file holds a single table.
    free_text : bool
        Whether strings will be measured. A space or a word such as Total is then part of the data.
    **reading_options
        Overrides for what would be inferred: any of `READING_OPTIONS`.
    """
    for name in reading_options.keys() - READING_OPTIONS:
        raise unknown("option", name, READING_OPTIONS)
    reading, origin = Reading(**reading_options, free_text=free_text), os.fspath(path)
    uses, layer = ColumnUses().adding(id, reading.verbatim, keep), reading.layer
    reading = replace(reading, layer=next(iter(listed(layer) or listed(fitted_layer)), None))
    try:
        sheet = _read(_source(origin), reading, uses, matrix)
        if layer is not None and "layer" not in sheet.choices:
            raise DistalError(f"it holds a single table, so {option('layer')} has nothing to pick. Leave that out.")
    except (DistalError, OSError) as error:
        raise _about(origin, error) from None
    given = {name: value for name, value in reading_options.items() if value != getattr(Reading(), name)}
    return replace(sheet, origin=origin, choices=given | sheet.choices)


def _about(origin: str, error: Exception) -> DistalError:
    """Put the file's name on an error, since a command may read two."""
    cause = f"{error.strerror or error}." if isinstance(error, OSError) else str(error)
    if isinstance(error, FileNotFoundError):
        from difflib import get_close_matches

        path = Path(origin)
        close = get_close_matches(path.name, os.listdir(path.parent) if path.parent.is_dir() else [], n=1)
        cause = "there is no such file." + "".join(f" Did you mean {str(path.with_name(name))!r}?" for name in close)
    return DistalError(f"cannot read {'standard input' if origin == '-' else repr(origin)}: {cause}")


def _source(origin: str) -> Path | bytes:
    """Return a file's path if it can be read again and as it is, or else its unpacked contents."""
    path = Path(os.path.expanduser(origin))
    source = sys.stdin.buffer.read() if origin == "-" else path if path.is_file() else path.read_bytes()
    return _unpacked(source) if _start(source).startswith(_GZIP) else source


def _start(source: Path | bytes) -> bytes:
    with open_binary(source) as file:
        return file.read(64)


def _unpacked(source: Path | bytes) -> bytes:
    unpacked, instead = io.BytesIO(), "Unpack it first, if it is really that large."
    with open_binary(source) as packed, gzip.open(packed) as file:
        try:
            while block := file.read(1 << 25):
                size = unpacked.tell() + unpacked.write(block)
                if size > min(MAX_UNPACKED, max(_RATIO_APPLIES_PAST, MAX_RATIO * packed.tell())):
                    raise DistalError(
                        f"it unpacks to over {in_units(size)}, and the limit is {in_units(MAX_UNPACKED)} or "
                        f"{MAX_RATIO} times its own size. {instead}"
                    )
                require_memory(3 * size, "unpacking it", instead)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DistalError(f"it is a damaged gzip file ({error}). Fetch or pack it again.") from None
    return unpacked.getvalue()


def _read(source: Path | bytes, reading: Reading, uses: ColumnUses, matrix: bool) -> Sheet:
    start = _start(source)
    if start.startswith(_NPY):
        array = _array(source)
        return Sheet(pd.DataFrame(array, copy=True).rename(columns=str), has_header=bool(array.dtype.names))
    if start.startswith(_PARQUET) and not start[4:8].isalnum():
        return Sheet(_parquet(source))
    if start.startswith(_HDF5):
        from distal.files.read.h5ad import read_h5ad

        return read_h5ad(source, reading.layer)
    if _JSON.match(start):
        return assemble(json_grid(contents(source)), replace(reading, header=1), uses)
    if start.startswith(_WORKBOOKS) and b"model.json" in start:
        raise DistalError("it is a saved model, not a table. Use it with `distal assign`, or distal.load in Python.")
    grid: Grid | None = None
    if start.startswith(_WORKBOOKS):
        from distal.files.read.workbooks import workbook_grid

        grid = workbook_grid(contents(source), reading)
    if known := read_known(grid or source, reading, uses):
        return known
    grid = grid or delimited_grid(source, reading)
    if matrix and reading.header is None:
        reading = replace(reading, header=header_of_labels(grid))
    return assemble(grid, reading, uses)


def _array(source: Path | bytes) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(source, "r") if isinstance(source, Path) else np.load(io.BytesIO(source))
    except (ValueError, EOFError) as error:
        raise DistalError(f"it is damaged, or holds Python objects ({error}). Save an array of numbers.") from None
    if array.ndim not in (1, 2):
        raise DistalError(f"its array has {array.ndim} dimensions. Save one of rows by columns.")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _parquet(source: Path | bytes) -> pd.DataFrame:
    require_extra("pyarrow", "Parquet", "parquet")
    from pyarrow import ArrowException, parquet

    try:
        with open_binary(source) as raw, parquet.ParquetFile(raw) as file:
            size = 8 * file.metadata.num_rows * file.metadata.num_columns
            require_memory(2 * size, "reading it", "Save only the rows and columns that you need.")
            return from_arrow(file.read())
    except ArrowException as error:
        raise DistalError(f"it is a damaged Parquet file ({error}). Save it again.") from None
