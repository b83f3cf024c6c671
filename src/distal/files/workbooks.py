"""A sheet of an xlsx, xls or ods workbook to a grid of cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from distal.engine.machine import in_units, require_memory
from distal.errors import DistalError, option, unknown
from distal.files.grid import Grid, Row, stripped
from distal.files.sheet import Reading
from distal.tables import tokens
from distal.tables.cells import as_numeral

#: The most that a workbook may unpack to, and the most cells that a sheet may span, empty ones included.
MAX_UNPACKED, MAX_CELLS = 1_000_000_000, 50_000_000

_SAVE_AS_CSV = "Save the sheet as CSV, which has no such limit."
#: Cells past column Z or row 999 that hold something. Those that only have a format close their own tag.
_FAR_COLUMN = re.compile(rb"""r=["']([A-Z]{2,})\d[^>/]*>""")
_FAR_ROW = re.compile(rb"""r=["'][A-Z]+(\d{4,12})["'][^>/]*>""")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def workbook_grid(data: bytes, reading: Reading) -> Grid:
    """Return the cells of the sheet that was asked for, or else of the first that holds a table."""
    try:
        notes = _inspected(data) if data.startswith(b"PK") else []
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


def _inspected(data: bytes) -> list[str]:
    """Refuse an archive that is past the limits, before calamine allocates a sheet's whole rectangle at once."""
    notes = set()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED:
            raise DistalError(
                f"it unpacks to {in_units(size)}, and the limit is {in_units(MAX_UNPACKED)}. {_SAVE_AS_CSV}"
            )
        require_memory(3 * size, "reading it", _SAVE_AS_CSV)
        for member in archive.infolist():
            height, width = 1000, 26
            # Reading to the end also checks the stated size, through the checksum.
            for block in _blocks(archive, member):
                if b"<c " in block or b":c " in block:
                    height = max([height, *map(int, set(_FAR_ROW.findall(block)))])
                    width = max([width, *map(_column_number, set(_FAR_COLUMN.findall(block)))])
                    if _UNCALCULATED.search(block):
                        notes.add("some formulas were never calculated, and read as empty; open and save the workbook")
                if height * width > MAX_CELLS:
                    raise DistalError(
                        f"a sheet spans {height:,} rows by {width:,} columns, and the limit is {MAX_CELLS:,} cells. "
                        f"Delete any stray cells far from the table. {_SAVE_AS_CSV}"
                    )
    return list(notes)


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member in blocks that overlap by more than a cell's tag."""
    with archive.open(member) as file:
        carried = b""
        while block := file.read(1 << 22):
            yield carried + block
            carried = block[-256:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:7])))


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
    largest: tuple[str, list[Row]] = ("", [])
    most = -1
    for name in [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]:
        rows = _rows(book, name)
        filled = [[cell for cell in row[:100] if cell is not None] for row in rows[:100]]
        if sum(len(row) > 1 and any(map(as_numeral, row)) for row in filled) >= (
            3 if max(map(len, filled), default=0) > 2 else 6
        ):
            return name, rows
        if (size := sum(map(len, filled))) > most:
            largest, most = (name, rows), size
    return largest


def _rows(book: CalamineWorkbook, name: str) -> list[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    last_row, last_column = sheet.end or (0, 0)
    require_memory(64 * (last_row + 1) * (last_column + 1), f"reading sheet {name!r}", _SAVE_AS_CSV)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [stripped([cell if type(cell) in (float, str) else _plain(cell) for cell in row]) for row in rows]


def _plain(cell: Any) -> Any:
    """Spell what is neither a number nor text as a CSV file would."""
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, date | time | timedelta) else cell
