"""What a cell may be read as, what a column mostly holds, and its cells as they were typed."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date as Day
from numbers import Number
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.tables import tokens
from distal.tables.dates import Date, date
from distal.tables.faults import ColumnError
from distal.tables.numerals import Numeral, numeral

Kind = Literal["number", "date", "text"]

#: A long column is judged by this many cells before any work is spent on all of them.
_SAMPLE_CELLS = 200


@dataclass(frozen=True)
class CellRules:
    """The user's options for cells, and the rest of the table's conventions, for a column that is ambiguous."""

    decimal: str | None = None
    dates: str | None = None
    na: frozenset[str] | None = None
    #: The decimal marks and order of dates that the other columns allow.
    likely_decimal: str = "."
    likely_dates: str | None = None
    #: Words such as "none" that this table uses for gaps among numbers, and so among text too.
    gaps: frozenset[str] = frozenset()

    def is_gap(self, cell: Any, among_numbers: bool = False) -> bool:
        """Tell whether a stripped cell is missing."""
        if not isinstance(cell, str):
            return False
        if self.na is not None:
            return not cell or cell in self.na
        return cell in self.gaps or tokens.is_missing(cell, among_numbers)


def as_numeral(cell: Any) -> Numeral | None:
    """Read a stripped cell, which a workbook or data frame may hold as a number already."""
    if isinstance(cell, str):
        return numeral(cell)
    if isinstance(cell, Number) and not isinstance(cell, bool | complex):
        value = float(cell)  # type: ignore[arg-type]
        return Numeral(value, value)
    return None


def as_date(cell: Any) -> Date | None:
    """Read a stripped cell, which a workbook or data frame may hold as a date already."""
    return date(cell.isoformat() if isinstance(cell, Day) else cell) if isinstance(cell, Day | str) else None


def text_of(cell: Any) -> str:
    """Return a cell as it was typed: without padding, or the apostrophe that kept a spreadsheet from running it."""
    if not isinstance(cell, str):
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell)
    return unicodedata.normalize("NFC", tokens.rearmed(cell.strip(tokens.PADDING)))


def is_text(dtype: Any) -> bool:
    """Tell whether a column of this type holds text, categories or other objects."""
    return dtype.kind in "OUS"


def distinct(cells: "pd.Series[Any]") -> tuple[NDArray[np.intp], list[Any]]:
    """Return each cell's position among the distinct values, -1 for a gap, and those values."""
    if isinstance(cells.array, pd.Categorical):  # Its codes are far quicker to get at than pandas' own factorize.
        codes, levels = cells.array.codes.astype(np.intp), cells.array.categories.tolist()
        if np.bincount(codes + 1, minlength=len(levels) + 1)[1:].all():
            return codes, levels
    try:
        codes, values = cells.array.factorize() if is_text(cells.dtype) else cells.factorize()
    except TypeError:
        finding = f"column {cells.name!r} holds lists or other collections"
        raise ColumnError(str(cells.name), finding, "Give each of their items a column.") from None
    return codes, values.tolist()


def sample_of(column: "pd.Series[Any]") -> list[Any]:
    """Return stripped cells from 20 evenly spaced places in a column, or all the cells of a short one."""
    cells, run = column.array, _SAMPLE_CELLS // 20
    starts = range(0, len(cells), len(cells) // 20) if len(cells) > 2 * _SAMPLE_CELLS else range(0, len(cells), run)
    if len(cells) <= 500 * _SAMPLE_CELLS:
        positions = np.add.outer(np.array(starts, np.intp), np.arange(run)).ravel()
        found = cells.take(positions[positions < len(cells)]).to_numpy(object)
    else:  # To take cells from all over a long column, Arrow would first join its chunks.
        found = np.concatenate([cells[at : at + run].to_numpy(object) for at in starts])
    return stripped_cells(found[pd.notna(found)].tolist())


def stripped_cells(cells: Iterable[Any]) -> list[Any]:
    """Return the cells, with no padding round those that are text."""
    return [cell.strip(tokens.PADDING) if isinstance(cell, str) else cell for cell in cells]


def kind_of(column: "pd.Series[Any]", rules: CellRules, codes: bool = True) -> Kind:
    """Tell what at least half of a column's cells are, gaps aside. 007 is text if `codes`, else a number."""
    cells = sample_of(column)
    if all(rules.is_gap(cell, among_numbers=True) for cell in cells):
        cells = sample_of(column.drop_duplicates())
    counts = {cell: count for cell, count in Counter(cells).items() if not rules.is_gap(cell)}
    present = {cell: count for cell, count in counts.items() if not rules.is_gap(cell, among_numbers=True)}
    if not present:
        return "text" if any(cell[0].isalpha() for cell in counts) else "number"
    if tokens.fingerprint(present) or (codes and _holds_codes(column, present)):
        return "text"
    for kind, read in (("number", as_numeral), ("date", as_date)):
        if 2 * sum(count for cell, count in present.items() if read(cell)) >= sum(present.values()):
            return "number" if kind == "number" else "date"
    return "text"


def _holds_codes(column: "pd.Series[Any]", sample: Iterable[Any]) -> bool:
    numerals = [text_of(cell) for cell in sample if as_numeral(cell)]
    if len(column) > 2 * _SAMPLE_CELLS and have_one_width(numerals) and pd.api.types.infer_dtype(column) == "string":
        # Among digits of one width, a single leading zero anywhere shows them to be codes.
        padded = column[column.str.fullmatch(f"0[0-9]{{{len(numerals[0]) - 1}}}", na=False)]
        numerals += padded.iloc[:1].tolist()
    return tokens.are_padded_codes(column.name, numerals)


def have_one_width(texts: Collection[str]) -> bool:
    """Tell whether these are strings of digits that all have one length, as postcodes do."""
    return all(map(str.isdigit, texts)) and len(widths := set(map(len, texts))) == 1 and widths != {1}


def as_typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return a column as text, in which only an empty cell is missing."""
    if len(column) > _SAMPLE_CELLS and _is_tidy(column):
        return column
    codes, cells = column.factorize()
    texts = np.array([*(text_of(cell) or None for cell in cells.tolist()), None], object)
    return pd.Series(texts[codes], column.index, name=column.name)


def _is_tidy(column: "pd.Series[Any]") -> bool:
    """Tell, without a call for each cell, that `text_of` would change none."""
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return all(map(_is_tidy_chunk, column.array.__arrow_array__().chunks))
    try:
        lines = "\n".join(["", *column.dropna().to_numpy(object).tolist(), ""])
    except TypeError:
        return False
    marks = [mark for mark in tokens.PADDING + "'" if mark in lines]
    return unicodedata.is_normalized("NFC", lines) and not any(f"\n{m}" in lines or f"{m}\n" in lines for m in marks)


def _is_tidy_chunk(cells: Any) -> bool:
    """Do as `_is_tidy` for an Arrow array. If it is all ASCII, only each cell's first and last byte matter."""
    cells = (cells.drop_null() if cells.null_count else cells).cast("large_string")
    if not len(cells):
        return True
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    if not np.diff(bounds).all():
        return False
    codes = np.frombuffer(data, np.uint8)
    if codes[bounds[0] : bounds[-1]].max() > 127:
        return _is_tidy(pd.Series(cells.to_numpy(zero_copy_only=False), dtype=object))
    first = codes[bounds[:-1]]
    return bool(min(first.min(), codes[bounds[1:] - 1].min()) > ord(" ") and not (first == ord("'")).any())
