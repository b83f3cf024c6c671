"""Where the table starts among a file's first rows: under any titles, and with or without a header and a row of units.

A row is reduced to a string with a letter for the kind of each cell. The later rows show what kind each column is, and
a header is a row that breaks that pattern.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high, mode
from typing import Any

from distal.errors import DistalError, option
from distal.files.read.grid import Grid, Row, is_blank
from distal.files.read.sheet import Reading
from distal.tables import tokens
from distal.tables.cells import CellRules, as_date, as_numeral, text_of

#: How much of the grid is searched for the start of the table.
SAMPLE_ROWS, SAMPLE_COLUMNS = 60, 100

EMPTY, GAP, WORD, NUMBER, DATE, FINGERPRINT = " -w9df"
_IN_UNITS_ROW = re.compile(r"[(\[].*[)\]]|units?:?|text|string|name|label|category|unitless|%", re.IGNORECASE)


@dataclass(frozen=True)
class TableStart:
    """The positions of the header, if there is one, and of the first row of data."""

    header: int | None
    first: int
    #: Some rows of data, and the columns in which they hold numbers or dates.
    sample: list[Row]
    numbers: list[int]
    dates: list[int]
    notes: list[str]
    #: How many cells most rows have.
    width: int


def _kind(cell: Any, rules: CellRules) -> str:
    if cell is None:
        return EMPTY
    if rules.is_gap(cell, among_numbers=True):
        return GAP
    if isinstance(cell, str) and len(cell) >= 16 and cell.isalnum() and tokens.fingerprint([cell]):
        return FINGERPRINT
    return NUMBER if as_numeral(cell) else DATE if as_date(cell) else WORD


def _values(cells: Iterable[Any]) -> list[float]:
    """Return the numbers among these cells, under whichever decimal mark they allow."""
    return [number.point or number.comma or 0.0 for number in filter(None, map(as_numeral, cells))]


class _FirstRows:
    """The first rows that are not blank, by position."""

    def __init__(self, grid: Grid, rules: CellRules, start: int) -> None:
        filled = ((at, row) for at, row in enumerate(grid.rows) if at >= start and not is_blank(row))
        self.rows = dict(islice(filled, SAMPLE_ROWS))
        width = min(SAMPLE_COLUMNS, max(map(len, self.rows.values())))
        self.kinds = {at: "".join(_kind(c, rules) for c in row[:width]).ljust(width) for at, row in self.rows.items()}
        later = list(self.kinds.values())[min(len(self.rows) // 2, 20) :]
        later = [kinds for kinds in later if len(kinds.replace(EMPTY, "")) > 1] or later
        self.usual = median_high(len(kinds.replace(EMPTY, "")) for kinds in later)
        self.left = min(width - 1, *(len(kinds) - len(kinds.lstrip()) for kinds in later))
        self.typed: dict[int, str] = {}
        for column, cells in enumerate(zip(*later, strict=True)):
            kind = max(NUMBER, DATE, FINGERPRINT, WORD, key=cells.count)
            if kind != WORD and kind in cells:
                self.typed[column] = kind

    def filled(self, at: int) -> int:
        """Count a row's cells, and an empty corner with them, since a header may leave the labels unnamed."""
        kinds = self.kinds[at]
        return len(kinds.replace(EMPTY, "")) + (kinds[self.left : self.left + 2].startswith(EMPTY) and self.usual > 1)

    def words(self, at: int) -> int:
        """Count a row's cells that are not what their columns hold."""
        return sum(self.kinds[at][column] not in (EMPTY, GAP, kind) for column, kind in self.typed.items())

    def values(self, at: int) -> int:
        return sum(self.kinds[at][column] == kind for column, kind in self.typed.items())

    def distinct(self, at: int) -> int:
        return len(set(self.rows[at][:SAMPLE_COLUMNS]) - {None})

    def is_wide(self, at: int) -> bool:
        """Tell a row of the table from a title or an export's details, which have a cell or two."""
        return self.filled(at) >= self.usual or self.filled(at) > max(2, self.usual // 2)

    def numbers(self, at: int) -> list[float]:
        cells = (self.rows[at][c] for c, kind in self.typed.items() if c > self.left and self.kinds[at][c] == kind)
        return _values(cells)


def find_table_start(grid: Grid, reading: Reading, rules: CellRules) -> TableStart:
    """Find the header and the first row of data."""
    start = next((at for at, number in enumerate(grid.numbers) if number >= (reading.header or 0)), len(grid.rows))
    if reading.header and (start == len(grid.rows) or is_blank(grid.rows[start])):
        raise DistalError(f"{option('header', reading.header)} is an empty {grid.noun}. Give the one with the names.")
    if all(map(is_blank, grid.rows)):
        raise DistalError("there is nothing in it. Check that the export that made it succeeded.")
    top, notes = _FirstRows(grid, rules, start if reading.header else _end_of_preamble(grid)), []
    if reading.header is None:
        first, is_header = _first_row(top)
        line = grid.number(first)
        if skipped := [at for at in range(first) if not is_blank(grid.rows[at])]:
            override = option("header", line) if is_header else option("lines", f"{line}..")
            notes.append(f"left out {grid.place(*skipped)}, above the table ({override})")
        if not is_header:
            notes.append(f"found no header; give {option('header', line)} if {grid.place(first)} names the columns")
        elif top.values(first):
            notes.append(f"took {grid.place(first)} for a header of numbers ({option('header', line)})")
    else:
        first, is_header = min(top.rows), bool(reading.header)
    header = first if is_header else None
    below = [at for at in top.rows if at >= first + is_header]
    if reading.lines is not None:
        below = [at for at in (below if is_header else top.rows) if grid.number(at) >= reading.span[0]]
        below = below or [at for at, number in enumerate(grid.numbers) if number >= reading.span[0] and at > first][:1]
    elif is_header and len(below) > 1 and _holds_units(top, below[0]):
        units = below.pop(0)
        notes.append(f"left out {grid.place(units)}, a row of units ({option('lines', f'{grid.number(below[0])}..')})")
    if not below and reading.lines:
        raise DistalError(f"there are no rows in {option('lines', reading.lines)}. Give the first and the last.")
    if not below:
        raise DistalError(f"there are no rows of data under the header in {grid.place(first)}. Export the table again.")
    numbers, dates = ([column for column, kind in top.typed.items() if kind == wanted] for wanted in (NUMBER, DATE))
    sample = [grid.rows[at] for at in below]
    return TableStart(header, below[0], sample, numbers, dates, notes, mode(map(len, sample)))


def _end_of_preamble(grid: Grid) -> int:
    """Pass over most of an instrument's long list of settings, which would otherwise be taken for the table."""
    wide = [len(row) - row.count(None) > 2 for row in grid.rows[: 10 * SAMPLE_ROWS]]
    start = wide.index(True) if any(wide) else 0
    is_long = start > 20 and 2 * sum(wide) > len(wide) - start > 5
    return start - 5 if is_long and not _values(grid.rows[start][:SAMPLE_COLUMNS]) else 0


def _first_row(top: _FirstRows) -> tuple[int, bool]:
    """Return the position of the table's first row, and whether that is a header."""
    rows = _past_details(top)
    data = next((at for at in rows if top.is_wide(at) and top.values(at) and not top.words(at)), rows[-1] + 1)
    wordy = [at for at in rows if at < data and top.words(at)]
    if headers := [at for at in wordy if top.is_wide(at)] or [at for at in wordy if top.words(at) == len(top.typed)]:
        # Rows of group names or of units repeat themselves or have holes, and a header does neither.
        return max(headers, key=lambda at: (top.words(at) + top.values(at), top.distinct(at))), True
    if not top.typed:
        first = next(at for at in rows if top.filled(at) >= top.usual)
        return first, not _recurs(top, first)
    first = next((at for at in rows if top.is_wide(at) or WORD not in top.kinds[at][: top.left + 1]), rows[0])
    if top.usual == 2 and len(top.rows.get(first - 1, ())) == 1 and _may_lack_corner(top.rows[first]):
        return first - 1, True
    return first, _is_header_of_numbers(top, first)


def _may_lack_corner(row: Row) -> bool:
    """Tell whether two cells under one name may be a label and a value, or a number cut in two at its comma."""
    return not as_numeral(row[0]) or text_of(row[0]).lstrip("-").isdigit()


def _past_details(top: _FirstRows) -> list[int]:
    """Skip an export's details, if a blank row separates them from a header. In two columns that is the only sign."""
    rows = list(top.rows)
    for index, (above, at) in enumerate(pairwise(rows[:20]), 1):
        if top.filled(above) > 2:
            break
        if at > above + 1 and top.words(at) and not top.values(at) and top.is_wide(at) and top.usual > 1:
            return rows[index:] if index + 1 < len(rows) else rows
    return rows


def _recurs(top: _FirstRows, first: int) -> bool:
    """Tell whether a row of words is like those below it: a header's names are not among their columns' levels."""
    below = [row for at, row in top.rows.items() if at > first]
    votes = []
    for column, cell in enumerate(top.rows[first][:SAMPLE_COLUMNS]):
        levels = Counter(row[column] for row in below if column < len(row) and row[column] is not None)
        if cell is not None and not tokens.nearly_unique(len(levels), levels.total()):
            votes.append(cell in levels)
    return 2 * sum(votes) > len(votes)


def _is_header_of_numbers(top: _FirstRows, first: int) -> bool:
    """Tell years, doses, wavelengths or positions that head the columns from a first row of data."""
    names, below = top.numbers(first), [at for at in top.rows if at > first]
    others = [top.numbers(at) for at in below]
    if not below:
        return False
    row, labelled = top.rows[first], top.left not in top.typed
    corner, side = row[top.left], [top.rows[at][top.left] if top.kinds[at][top.left] != EMPTY else None for at in below]
    if not names:  # Words alone head a table of words if they stand beside a blank corner, over pandas' row numbers.
        return corner is None and not labelled and None not in side and _label_rows(side, row[top.left + 1 :])
    # In a table without a header, id_1 is followed by id_2.
    if labelled and corner is not None and tokens.names_rows(corner) and _shape(corner) not in map(_shape, side):
        return True
    cells = [cell for cell in row[top.left + 1 : SAMPLE_COLUMNS] if cell is not None]
    if len(set(cells)) < len(cells):
        return False
    if corner is None:
        return None not in side and (labelled or _label_rows(side, cells))
    if labelled and top.kinds[first][top.left] == NUMBER and all(len(top.rows[at]) == len(row) + 1 for at in below):
        return True  # R leaves the corner out.
    if len(names) < 2 or len(set(names)) < len(names) or not _ordered(names):
        return False
    if _years(names):
        return not any(map(_years, filter(None, others)))
    if not labelled and text_of(corner) == "0" and names == list(range(1, len(names) + 1)):
        return not all(value.is_integer() for row in others for value in row)
    evenly = len(names) >= 3 and len({round(b - a, 9) for a, b in pairwise(names)}) == 1
    return (len(names) >= 10 or (labelled and evenly)) and len(below) >= 3 and not any(map(_ordered, others))


def _shape(cell: Any) -> str:
    return re.sub(r"\d+", "0", text_of(cell))


def _label_rows(side: Row, header: Row) -> bool:
    """Tell whether the numbers under a blank corner are labels, and not a column whose first value is missing."""
    whole = any(all(text_of(cell).isdigit() for cell in cells) for cells in (side, header))
    mirrored = set(side) <= set(header) or set(header) <= set(side)
    return len(set(side)) == len(side) and (whole or mirrored or (len(side) > 3 and _ordered(_values(side))))


def _ordered(values: list[float]) -> bool:
    return values in (sorted(values), sorted(values, reverse=True))


def _years(values: list[float]) -> bool:
    return all(value.is_integer() and 1800 <= value <= 2100 for value in values)


def _holds_units(top: _FirstRows, at: int) -> bool:
    """Tell a row of units from a row of bad data, which has a name or a category like any other."""
    dashes = all(cell is None or not text_of(cell).strip("-=\u2013\u2014") for cell in top.rows[at])
    if dashes or top.values(at) or not top.words(at):
        return dashes and top.usual > 1
    cells = {
        column: text_of(cell)
        for column, cell in enumerate(top.rows[at][:SAMPLE_COLUMNS])
        if top.kinds[at][column] == WORD
    }
    if any(column not in top.typed and not _IN_UNITS_ROW.fullmatch(text) for column, text in cells.items()):
        return False
    return top.usual > 1 or all(_IN_UNITS_ROW.fullmatch(text) or as_numeral(f"1 {text}") for text in cells.values())
