"""A file's cells in their rows, before anything is known of them. Text files and workbooks both become this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from distal.tables.cells import Rules
from distal.tables.tokens import PADDING

Row = list[Any]


def stripped(row: Sequence[Any]) -> Row:
    """Return a row's cells without their padding, and with None for the empty ones."""
    return [cell.strip(PADDING) or None if isinstance(cell, str) else cell for cell in row]


def is_blank(row: Row) -> bool:
    """Tell whether a stripped row has nothing in it."""
    return row.count(None) == len(row)


@dataclass(frozen=True)
class Body:
    """The rows from the first of the data on. Rows and columns are indexed by their positions in the grid."""

    frame: pd.DataFrame
    #: The rows that are blank or do not have the usual number of cells.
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

    def number(self, position: int) -> int:
        """Return the number of the line or row at a position."""
        return self.numbers[position]

    def place(self, *positions: int) -> str:
        """Name a row, or the first and last of a run of them."""
        first, last = self.number(positions[0]), self.number(positions[-1])
        return f"{self.noun} {first}" if first == last else f"{self.noun}s {first} to {last}"

    def body(self, first: int, width: int, plain: Sequence[bool], rules: Rules) -> Body:
        """Return the rows from `first` on. Columns marked `plain` may come back as numbers already."""
        rows = self.rows[first:]
        odd = {position: row for position, row in enumerate(rows, first) if len(row) != width or is_blank(row)}
        cells = np.empty((len(rows), width), object)
        for position, row in enumerate(rows):
            cells[position, : len(row)] = row[:width]
        return Body(pd.DataFrame(cells, pd.RangeIndex(first, len(self.rows)), dtype=object), odd)
