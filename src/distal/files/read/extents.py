"""How far a workbook's sheets reach, found before calamine opens it.

calamine allocates the whole rectangle from a sheet's first cell to its last, and aborts the process if that fails. One
stray cell far from the table is enough, so a workbook of a few kilobytes can ask for gigabytes.
"""

import io
import re
import struct
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from xml.parsers import expat

from distal.engine.machine import in_units, require_memory
from distal.errors import DistalError

#: The most cells that a sheet may span, empty ones included.
MAX_CELLS = 50_000_000
#: The bytes that a cell of the rectangle takes: 32 in calamine for its value and 24 for its formula, and 8 in Python.
_BYTES_PER_CELL = 64

_SAVE_AS_CSV = "Save the sheet as CSV, which has no such limit."
_DELETE_STRAYS = "Delete any stray cells far from the table, or save the table alone as CSV."
#: The columns, and the rows past 999, of the cells that hold something. Those that only have a format close their tag.
_COLUMN = re.compile(rb"""r=["']([A-Z]+)\d[^>/]{0,200}>""")
_FAR_ROW = re.compile(rb"""r=["'][A-Z]+(\d{4,12})["'][^>/]{0,200}>""")
#: A cell that does not open with its reference, as Excel writes it. The reference is optional.
_UNUSUAL_CELL = re.compile(rb"""c(?<=[<:]c)(?:>|\s(?!r=["'][A-Z]+\d)[^<>]{0,200}>)""")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
#: The Dimensions record of an xls sheet: its first and end row, then its first and end column.
_DIMENSIONS = re.compile(
    rb"\x00\x02\x0e\x00(..[\x00\x01]\x00..[\x00\x01]\x00.[\x00\x01].[\x00\x01])\x00\x00", re.DOTALL
)
#: The BrtWsDim record near the start of an xlsb sheet: its first and last row, then its first and last column.
_XLSB_DIMENSIONS = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)


def check_extents(data: bytes, max_unpacked: int) -> list[str]:
    """Refuse a workbook that is past the limits or the memory. Return a note if it has uncalculated formulas."""
    if not data.startswith(b"PK"):
        # All the sheets of an xls are loaded at once. None can span more than 65,536 rows by 256 columns.
        spans = (struct.unpack("<IIHH", record) for record in _DIMENSIONS.findall(data))
        cells = sum(rows * columns for _, rows, _, columns in spans)
        require_memory(_BYTES_PER_CELL * cells, "reading it", _DELETE_STRAYS)
        return []
    notes = set[str]()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max_unpacked:
            raise DistalError(
                f"it unpacks to {in_units(size)}, and the limit is {in_units(max_unpacked)}. {_SAVE_AS_CSV}"
            )
        require_memory(3 * size, "reading it", _SAVE_AS_CSV)
        for member in archive.infolist():
            if member.filename.lower() == "content.xml":
                _OdsExtent().check(archive, member)
            elif re.search(r"(?i)worksheets/[^/]*\.bin$", member.filename):
                for record in _XLSB_DIMENSIONS.findall(next(_blocks(archive, member), b""), 0, 1024)[:1]:
                    _, last_row, _, last_column = struct.unpack("<4I", record)
                    _check_span(last_row + 1, last_column + 1)
            elif not _check_by_references(archive, member, notes) and re.search(r"(?i)sheet.*\.xml$", member.filename):
                _XlsxExtent().check(archive, member)
    return list(notes)


def _check_span(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise DistalError(
            f"a sheet spans {height:,} rows by {width:,} columns, and the limit is {MAX_CELLS:,} cells. "
            + _DELETE_STRAYS
        )
    require_memory(_BYTES_PER_CELL * height * width, f"a sheet of {height:,} rows by {width:,} columns", _DELETE_STRAYS)


def _check_by_references(archive: zipfile.ZipFile, member: zipfile.ZipInfo, notes: set[str]) -> bool:
    """Check an xlsx sheet without parsing it. Return whether every cell had the reference that this relies on."""
    height, width, usual = 999, 0, True
    # Reading to the end also checks the stated size, through the checksum.
    for block in _blocks(archive, member):
        usual = usual and not _UNUSUAL_CELL.search(block)
        if b"<c " in block or b":c " in block:
            height = max([height, *map(int, set(_FAR_ROW.findall(block)))])
            width = max([width, *(_column_number(name.decode()) for name in set(_COLUMN.findall(block)))])
            if _UNCALCULATED.search(block):
                notes.add("some formulas were never calculated, and read as empty; open and save the workbook")
    _check_span(height, width)
    return usual


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member in blocks that overlap by more than a cell's tag."""
    with archive.open(member) as file:
        carried = b""
        while block := file.read(1 << 22):
            yield carried + block
            carried = block[-256:]


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters[:7].upper())))


class _SheetExtent(ABC):
    """The last row and column that hold something, found by following a sheet's XML from cell to cell."""

    def __init__(self) -> None:
        self.row = self.column = self.height = self.width = 0

    def check(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda name, attributes: self.start(name.rpartition(":")[2], attributes)
        with archive.open(member) as file:
            try:
                parser.ParseFile(file)
            except DistalError:
                raise
            except (expat.ExpatError, ValueError) as error:
                raise zipfile.BadZipFile(f"{member.filename}: {error}") from None
        self.finish()

    @abstractmethod
    def start(self, tag: str, attributes: dict[str, str]) -> None:
        """Take note of an opening tag."""

    def fill(self) -> None:
        self.height, self.width = max(self.height, self.row), max(self.width, self.column)

    def finish(self) -> None:
        _check_span(self.height, self.width)


class _XlsxExtent(_SheetExtent):
    """A row or cell without a reference follows the one before it."""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "c" and (reference := re.fullmatch(r"([A-Za-z]+)(\d+)", attributes.get("r", ""))):
            self.row, self.column = int(reference[2]), _column_number(reference[1])
        elif tag == "c":
            self.column += 1
        elif tag in ("v", "is"):
            self.fill()


class _OdsExtent(_SheetExtent):
    """A row or cell may stand for any number of equal ones. All the sheets are loaded at once."""

    #: The cells that the sheets before this one span.
    earlier = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table-cell", "covered-table-cell"):
            self.column += int(attributes.get("table:number-columns-repeated", 1))
            if any("value" in name or "formula" in name for name in attributes):
                self.fill()
        elif tag == "table-row":
            self.row, self.column = self.row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag == "table":
            self.finish()
            self.row = self.height = self.width = 0

    def finish(self) -> None:
        super().finish()
        self.earlier += self.height * self.width
        # calamine copies each rectangle once as it expands the repeated rows.
        require_memory(2 * _BYTES_PER_CELL * self.earlier, "reading all its sheets", _DELETE_STRAYS)
