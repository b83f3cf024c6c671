"""A result table to a file or stream, a block of rows at a time, with every number at full precision."""

import codecs
import gzip
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import orjson
import pandas as pd

from distal import tuning
from distal.errors import DistalError, require_extra
from distal.files.atomic import check_writable, replacing
from distal.tables.tokens import disarmed

_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_TEXT = 1_048_576, 16_384, 32_767
#: Any separator that a spreadsheet might split at, since the rest of a cell could be a formula.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')

Advance = Callable[[int], object]


def _no_progress(rows: int) -> None:
    pass


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], advance: Advance = _no_progress) -> None:
    """Write a table in the format that the path's ending names, replacing any earlier file only once it is whole.

    The index is the first column, unless it is just the rows' positions. `advance` is told of the rows written.
    """
    write = _WRITERS[format_of(path)]
    with replacing(path) as draft:
        write(frame, draft, advance)


def format_of(path: str | os.PathLike[str]) -> str:
    """Return the ending of a path that `write_table` can write, or say why it cannot."""
    ending = next((ending for ending in _WRITERS if os.fspath(path).lower().endswith(ending)), None)
    if ending is None:
        raise DistalError(f"cannot tell the format of {os.fspath(path)!r}. End its name in {', '.join(_WRITERS)}.")
    if ending == ".parquet":
        require_extra("pyarrow", "Parquet", "parquet")
    check_writable(path)
    return ending


def flat(frame: pd.DataFrame, corner: str = "") -> pd.DataFrame:
    """Return the table with its labels as a column, unless it has that column already."""
    name = frame.index.name
    only_counts = name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    if only_counts or (name in frame.columns and np.array_equal(frame[name], frame.index)):
        return frame
    table = frame.copy(deep=False)
    table.insert(0, name or corner, frame.index.to_series(), allow_duplicates=True)
    return table


def _blocks(frame: pd.DataFrame, advance: Advance, cells: int = tuning.WRITTEN_CELLS) -> Iterator[pd.DataFrame]:
    height = max(1, cells // max(8, frame.shape[1]))
    for start in range(0, len(frame), height):
        yield frame.iloc[start : start + height]
        advance(min(height, len(frame) - start))


def write_delimited(frame: pd.DataFrame, file: IO[bytes], sep: str = ",", advance: Advance = _no_progress) -> None:
    """Write UTF-8 CSV or TSV in which no text is a formula."""
    frame, mark = flat(frame), sep.encode()
    file.write(mark.join(_field(str(name)) for name in frame.columns) + b"\n")
    runs, start = list[slice | int](), 0
    for dtype, columns in groupby(frame.dtypes):
        stop = start + len(list(columns))
        plain = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        runs += [slice(start, stop)] if plain else list(range(start, stop))
        start = stop
    for block in _blocks(frame, advance):
        parts = [
            _numbers(block.iloc[:, run].to_numpy(), mark) if isinstance(run, slice) else _texts(block.iloc[:, run])
            for run in runs
        ]
        file.write(b"\n".join([*map(mark.join, zip(*parts, strict=True)), b""]))


def _numbers(values: "np.ndarray[Any, Any]", sep: bytes) -> list[bytes]:
    """Return each row as text. orjson writes the shortest digits that read back exactly, far faster than repr."""
    if np.isinf(values).any():
        return [sep.join(b"" if value != value else repr(value).encode() for value in row) for row in values.tolist()]
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    if np.isnan(values).any():
        text = text.replace(b"null", b"")
    if values.dtype.kind == "f":
        text = text.replace(b".0,", b",").replace(b".0]", b"]")
    rows = text.split(b"],[") if sep == b"," else text.replace(b",", sep).split(b"]" + sep + b"[")
    rows[0] = rows[0][2:]
    rows[-1] = rows[-1][:-2]
    return rows


def _texts(column: "pd.Series[Any]") -> list[bytes]:
    codes, distinct = column.factorize()
    texts = distinct.astype(str) if distinct.dtype.kind == "M" else map(str, distinct.tolist())
    fields: list[bytes] = np.array([*map(_field, texts), b""], object)[codes].tolist()
    return fields


def _field(text: str) -> bytes:
    if not text.isalnum():
        text = disarmed(text)
        text = '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
    return text.encode(errors="backslashreplace")


def _is_ascii(frame: pd.DataFrame) -> bool:
    texts = (frame.iloc[:, at].unique() for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "biufmM")
    return all(str(cell).isascii() for cell in chain(frame.columns, chain.from_iterable(texts)))


def _delimited(sep: str, frame: pd.DataFrame, path: Path, advance: Advance, gzipped: bool = False) -> None:
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 4, raw, mtime=0) if gzipped else raw as file:
        # Without the mark, Excel reads the system's code page. With it, other programs may misname the first column.
        if sys.platform == "win32" and not gzipped and not _is_ascii(flat(frame)):
            file.write(codecs.BOM_UTF8)
        write_delimited(frame, file, sep, advance)  # type: ignore[arg-type]


def _rows(frame: pd.DataFrame, advance: Advance) -> Iterator[list[Any]]:
    """Yield each row as Python values, with None for gaps."""
    for block in _blocks(frame, advance, tuning.WRITTEN_CELLS // 8):
        cells = block.to_numpy(object, copy=True)
        cells[pd.isna(cells)] = None
        yield from cells.tolist()


def _distinct_names(frame: pd.DataFrame) -> list[str]:
    """Return the columns' names, numbering any repeats for the formats that cannot hold them."""
    names: dict[str, None] = {}
    for name in map(str, frame.columns):
        spellings = (f"{name}.{count}" if count else name for count in range(len(names) + 1))
        names[next(spelling for spelling in spellings if spelling not in names)] = None
    return list(names)


def _json(frame: pd.DataFrame, path: Path, advance: Advance) -> None:
    frame = flat(frame, "id")
    names, opening = _distinct_names(frame), b"[\n"
    with path.open("wb") as file:
        for row in _rows(frame, advance):
            record = dict(zip(names, row, strict=True))
            file.write(opening + orjson.dumps(record, default=_as_json, option=orjson.OPT_SERIALIZE_NUMPY))
            opening = b",\n"
        file.write(b"\n]\n" if len(frame) else b"[]\n")


def _as_json(value: Any) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


class _Exact(float):
    """A float that ignores XlsxWriter's format of 16 digits, one short of what tells all floats apart."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def _xlsx(frame: pd.DataFrame, path: Path, advance: Advance) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    frame = flat(frame)
    if len(frame) >= _XLSX_ROWS or frame.shape[1] > _XLSX_COLUMNS:
        raise DistalError(
            f"the result has {len(frame):,} rows and {frame.shape[1]:,} columns, and a sheet holds {_XLSX_ROWS - 1:,} "
            f"by {_XLSX_COLUMNS:,}. Write .csv or .parquet."
        )
    settings = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    try:
        # XlsxWriter removes its temporary files, which hold the cells, only when all goes well.
        with (
            TemporaryDirectory(prefix="distal-", ignore_cleanup_errors=True) as scratch,
            Workbook(path, settings | {"tmpdir": scratch}) as book,
        ):
            book.use_zip64()
            sheet, day = book.add_worksheet("distal"), book.add_format({"num_format": "yyyy-mm-dd"})
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(map(str, frame.columns)):
                sheet.set_column(column, column, min(40, max(12, len(name) + 2)))
                _put(sheet, 0, column, name or None, day)
            for row, cells in enumerate(_rows(frame, advance), 1):
                for column, cell in enumerate(cells):
                    _put(sheet, row, column, cell, day)
    except XlsxFileError as error:
        raise OSError(str(error)) from error


def _put(sheet: Any, row: int, column: int, cell: Any, day: Any) -> None:
    """Write a cell by its type. XlsxWriter's own `write` would make formulas and links of text."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 10**15):
        sheet.write_number(row, column, _Exact(cell) if isinstance(cell, float) else cell)
    elif isinstance(cell, datetime) and cell.year > 1900:
        sheet.write_datetime(row, column, cell, day if cell.time() == datetime.min.time() else None)
    elif cell is not None:
        text = str(cell)
        if len(text) > _XLSX_TEXT:
            raise DistalError(f"row {row} has a text longer than a sheet's {_XLSX_TEXT:,} characters. Write .csv.")
        if text.startswith("<r>"):
            # XlsxWriter takes such a string for its own markup, and copies it in unescaped.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)


def _parquet(frame: pd.DataFrame, path: Path, advance: Advance) -> None:
    frame = flat(frame, "id")
    frame = frame.set_axis(_distinct_names(frame), axis=1)
    mixed = [name for name, column in frame.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _npy(frame: pd.DataFrame, path: Path, advance: Advance) -> None:
    numbers = frame.select_dtypes(["number", "bool"])
    if not numbers.shape[1]:
        raise DistalError("the result has no numbers, and .npy holds nothing else. Write .csv.")
    values = numbers.to_numpy()
    write_array(numbers.to_numpy(float, na_value=np.nan) if values.dtype == object else values, path)


def write_array(values: "np.ndarray[Any, Any]", path: str | os.PathLike[str]) -> None:
    """Write an array as .npy, replacing any earlier file only once it is whole."""
    with replacing(path) as draft, draft.open("wb") as file:  # Given a path, NumPy would add its own ending to .NPY.
        np.save(file, values)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path, Advance], None]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".xlsx": _xlsx,
    ".parquet": _parquet,
    ".json": _json,
    ".npy": _npy,
    ".csv.gz": partial(_delimited, ",", gzipped=True),
    ".tsv.gz": partial(_delimited, "\t", gzipped=True),
}
