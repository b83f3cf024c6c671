"""A sheet of an xlsx, xls or ods workbook to a grid of cells."""

import io
import zipfile
import zlib
from datetime import date, time, timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from distal.errors import DistalError, option, unknown
from distal.files.read.extents import check_extents
from distal.files.read.grid import Grid, Row, stripped
from distal.files.read.sheet import Reading
from distal.tables import tokens
from distal.tables.cells import as_numeral

#: The most that a workbook may unpack to.
MAX_UNPACKED = 1_000_000_000


def workbook_grid(data: bytes, reading: Reading) -> Grid:
    """Return the cells of the sheet that was asked for, or else of the first that holds a table."""
    try:
        notes = check_extents(data, MAX_UNPACKED)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            if reading.sheet is not None:
                rows = _rows(book, _sheet_named(book.sheet_names, reading.sheet))
            else:
                name, rows = _first_table(book)
                if others := [other for other in book.sheet_names if other != name]:
                    listed = ", ".join(map(repr, others[:8]))
                    notes.append(f"read sheet {name!r} ({option('sheet', name)}); the workbook also has {listed}")
    except PasswordError:
        raise DistalError("it is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DistalError(f"it is damaged, or is not a workbook ({error}). Save it again, or as CSV.") from None
    return Grid(rows, range(1, len(rows) + 1), "row", notes=notes)


def _sheet_named(names: list[str], wanted: str | int) -> str:
    by_key = {tokens.level(name): name for name in names} | {name: name for name in names}
    if isinstance(wanted, str) and (found := by_key.get(wanted) or by_key.get(tokens.level(wanted))):
        return found
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("sheet", wanted, names)


def _first_table(book: CalamineWorkbook) -> tuple[str, list[Row]]:
    """Pass over hidden sheets, charts, and covers and notes, which have next to no numbers."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    largest, most = ("", list[Row]()), -1
    for name in [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]:
        rows = _rows(book, name)
        filled = [[cell for cell in row[:100] if cell is not None] for row in rows[:100]]
        enough = 3 if max(map(len, filled), default=0) > 2 else 6
        if sum(len(row) > 1 and any(map(as_numeral, row)) for row in filled) >= enough:
            return name, rows
        if (size := sum(map(len, filled))) > most:
            largest, most = (name, rows), size
    return largest


def _rows(book: CalamineWorkbook, name: str) -> list[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # Above a stray cell there may be a million empty rows.
    return [
        [] if row.count("") == len(row) else stripped([c if type(c) in (float, str) else _plain(c) for c in row])
        for row in rows
    ]


def _plain(cell: Any) -> Any:
    """Spell what is neither a number nor text as a CSV file would."""
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, date | time | timedelta) else cell
