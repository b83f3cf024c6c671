"""A file's cells in their rows, before anything is known of them. Text files and workbooks both become this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal import tuning
from distal.files.read.dialect import contents, quoted_cells
from distal.tables.cells import CellRules
from distal.tables.tokens import PADDING

Row = list[Any]

#: What a parser may turn into a number unasked: no leading zero, no grouping, and too short for a fingerprint.
_BARE = {
    mark: re.compile(rf"[-+]?(?:(?!0\d)\d{{1,15}}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII).fullmatch
    for mark in ".,"
}


def stripped(row: Sequence[Any]) -> Row:
    """Return a row's cells without their padding, and with None for the empty ones."""
    return [cell.strip(PADDING) or None if isinstance(cell, str) else cell for cell in row]


def decimal_mark(rules: CellRules) -> str:
    """Return the mark under which bare numbers are parsed."""
    return "," if (rules.decimal or rules.likely_decimal) == "," else "."


def are_bare(cells: Row, rules: CellRules) -> bool:
    """Tell whether stripped cells are all gaps or numbers that can be read only one way."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not rules.decimal and len(rules.likely_decimal) > 1 and "." in "".join(texts):
        return False
    return all(rules.is_gap(text, among_numbers=True) for text in filterfalse(_BARE[decimal_mark(rules)], texts))


def is_blank(row: Row) -> bool:
    """Tell whether a stripped row has nothing in it."""
    return row.count(None) == len(row)


@dataclass(frozen=True)
class Body:
    """The rows from the first of the data on. Rows and columns are indexed by their positions in the grid."""

    frame: pd.DataFrame
    #: The rows that do not have the usual number of cells, and the blank ones, which the frame may leave out.
    odd: dict[int, Row]


@dataclass
class Grid:
    """Stripped rows. This one holds them all; a large text file's holds only the first."""

    rows: list[Row]
    #: The number under which the user's editor or spreadsheet shows each row, and what it calls one.
    numbers: Sequence[int]
    noun: str = "line"
    #: The decimal marks that the kind of file allows, where no cell proves one.
    likely_decimal: str = ""
    notes: list[str] = field(default_factory=list)
    #: The text that the rows were parsed from, and its separator. A workbook has none.
    source: Path | bytes = b""
    sep: str = ","

    def number(self, position: int) -> int:
        """Return the number of the line or row at a position."""
        return self.numbers[position]

    def place(self, *positions: int) -> str:
        """Name a row, or the first and last of a run of them."""
        first, last = self.number(positions[0]), self.number(positions[-1])
        return f"{self.noun} {first}" if first == last else f"{self.noun}s {first} to {last}"

    def most_cells(self, first: int) -> int:
        """Return the length of the longest row from `first` on."""
        return max(map(len, self.rows[first:]))

    def quoted(self, column: int) -> NDArray[np.bool_] | None:
        """Tell for each row whether its cell in a column is in quotes. Return None if the file has no quotes."""
        data = contents(self.source)
        return quoted_cells(data.decode("utf-8-sig", "replace"), self.sep, column) if b'"' in data else None

    def columns(self, first: int, width: int, wanted: list[int], rules: CellRules) -> pd.DataFrame:
        """Return some of the `width` columns from row `first` on, with none of their text converted."""
        cells = [[row[column] if column < len(row) else None for column in wanted] for row in self.rows[first:]]
        return pd.DataFrame(cells, pd.RangeIndex(first, len(self.rows)), wanted, dtype=object)

    def body(self, first: int, width: int, plain: Sequence[bool], rules: CellRules) -> Body:
        """Return the rows from `first` on. Columns marked `plain` may come back as numbers already."""
        odd, rows = {}, {}
        for position, row in enumerate(self.rows[first:], first):
            if not (blank := is_blank(row)):  # There may be a million blank rows above a workbook's stray cell.
                rows[position] = row
            if blank or len(row) != width:
                odd[position] = row
        cells = np.empty((len(rows), width), object)
        for at, row in enumerate(rows.values()):
            cells[at, : len(row)] = row[:width]
        frame = pd.DataFrame(cells, np.array(list(rows), np.int64), dtype=object)
        if width > tuning.WIDE_FILE_COLUMNS:
            bare = [at for at in range(1, width) if plain[at] and are_bare(cells[:, at].tolist(), rules)]
            values = np.frompyfunc(lambda cell: _bare_value(cell, rules), 1, 1)(cells[:, bare]).astype(np.float64)
            numbers = pd.DataFrame(values, frame.index, bare)
            frame = pd.concat([frame.drop(columns=bare), numbers], axis=1).sort_index(axis=1)
        return Body(frame, odd)


def _bare_value(cell: Any, rules: CellRules) -> float:
    if cell is None or rules.is_gap(cell, among_numbers=True):
        return np.nan
    return float(cell.replace(",", ".") if isinstance(cell, str) else cell)
