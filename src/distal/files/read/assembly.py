"""From a grid of cells to a typed table: the one step that text files and workbooks share."""

from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal import tuning
from distal.engine.machine import cores
from distal.errors import DistalError, option
from distal.files.read import heading, margins
from distal.files.read.grid import Grid, are_bare
from distal.files.read.sheet import Reading, Sheet
from distal.files.read.table_start import TableStart, find_table_start
from distal.tables import tokens
from distal.tables.cells import CellRules, as_date, as_numeral, as_typed, kind_of, text_of
from distal.tables.conversion import read_as
from distal.tables.faults import ColumnError
from distal.tables.roles import may_label
from distal.tables.table import listed
from distal.tables.transcript import INTEGER, FileColumn, Transcript, as_labels, as_written


@dataclass(frozen=True)
class ColumnUses:
    """The columns that are known, before a file is read, to be wanted as they were typed, by `tokens.column_key`."""

    #: The labels; the columns that must stay text; and those that are kept, or measured as categories.
    id: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()
    keep: frozenset[str] = frozenset()

    def adding(self, id: Any, text: Any, keep: Any) -> Self:
        """Return these uses with more columns, each given as None, a name or several."""
        id, text, keep = (set(map(tokens.column_key, listed(names))) for names in (id, text, keep))
        return replace(self, id=self.id | id, text=self.text | text, keep=self.keep | keep)


def assemble(grid: Grid, reading: Reading, uses: ColumnUses) -> Sheet:
    """Find the table in a grid and type its columns."""
    rules = Transcript.under(vars(reading)).rules
    layout = find_table_start(grid, reading, rules)
    rules = _with_conventions(rules, grid, layout)
    if reading.pad and layout.header is None:
        layout = replace(layout, width=grid.most_cells(layout.first))
    names, notes = heading.column_names(grid, layout)
    if reading.free_text and len(names) == 1:  # A list of strings has no totals or footnotes to tell from its rows.
        reading = replace(reading, lines=reading.lines or "..")
        if reading.header is None and layout.header is not None:
            notes.append(f"took {names[0][:40]!r} for the header ({option('header', 0)} makes it a row)")
    body = grid.body(layout.first, len(names), _plain_columns(names, layout, rules, uses), rules)
    if (last := reading.span[1]) is not None:
        body = replace(body, frame=body.frame.iloc[: bisect(body.frame.index, last, key=grid.number)])
        body = replace(body, odd={at: row for at, row in body.odd.items() if grid.number(at) <= last})
    cells, margin_notes = margins.without_blanks_and_footnotes(body, grid, layout, reading.lines is None, rules)
    if not len(cells):
        raise DistalError(f"there are no rows in {option('lines', reading.lines)}. Give the first and the last.")
    labelled = margins.summary_labels(cells) if reading.lines is None else {}
    unlabelled = cells.index.drop(list(labelled)) if labelled else cells.index
    heading.refuse_ragged(body, unlabelled, names, grid, layout, reading.pad)
    columns, name_notes = heading.name_the_rest(cells, names, grid, layout)
    if name_notes and len(columns) < cells.shape[1]:  # A row that had only a remark beside the table is now blank.
        cells = cells[cells[list(columns)].notna().any(axis=1)]

    converter = _ColumnConverter(grid, layout, columns, rules, uses)
    frame, read = converter.table(_without_labels(cells, labelled))
    if reading.lines is None:
        totals, total_notes = margins.summary_rows(frame, labelled, grid)
        margin_notes += total_notes
        if totals or labelled:
            frame, read = converter.table(cells.drop(index=totals))
        if frame.dtypes.iloc[0].kind == "O" and len(frame) < tuning.THREADED_FILE_ROWS:
            margins.refuse_subtotals(frame.iloc[:, 0], grid)
    notes = sentences([*grid.notes, *layout.notes, *notes, *margin_notes, *name_notes])
    original = _GridCells(grid, layout, len(names), frame.index, rules)
    frame.index = pd.RangeIndex(len(frame))
    verbatim = [name for name in columns.values() if uses.text and tokens.column_key(name) in uses.text]
    transcript = Transcript(rules, verbatim, original.place, read, original)
    return Sheet(frame, notes, layout.header is not None, transcript=transcript)


def sentences(phrases: list[str]) -> list[str]:
    """Return the reader's notes with a capital and a full stop."""
    return [f"{phrase[0].upper()}{phrase[1:]}." for phrase in phrases]


@dataclass(frozen=True)
class _GridCells:
    """The rows of a grid that make the table."""

    grid: Grid
    layout: TableStart
    width: int
    rows: "pd.Index[int]"
    rules: CellRules

    def place(self, position: int) -> str:
        return self.grid.place(self.rows[position])

    def cells(self, columns: list[int]) -> "list[pd.Series[Any]]":
        frame = self.grid.columns(self.layout.first, self.width, columns, self.rules)
        return [frame[column].loc[self.rows] for column in columns]

    def quoted(self, column: int) -> NDArray[np.bool_] | None:
        quoted = self.grid.quoted(column)
        if quoted is None or not quoted[self.layout.header or 0 :].any():
            return None
        # Some programs quote every cell, gaps included. They quote numbers too.
        numbers = [at for at in self.layout.numbers if at][:1]
        if numbers and (beside := self.grid.quoted(numbers[0])) is not None and beside[self.rows].all():
            return None
        return np.asarray(quoted[self.rows])


def _without_labels(cells: pd.DataFrame, labelled: dict[int, tuple[Any, str]]) -> pd.DataFrame:
    """Empty the word Total, which would be a stray token in a column of numbers."""
    cells = cells.copy() if labelled else cells
    for position, (column, _) in labelled.items():
        cells.loc[position, column] = None
    return cells


def _with_conventions(rules: CellRules, grid: Grid, layout: TableStart) -> CellRules:
    """Learn how the table writes numbers, dates and gaps, to settle the columns that are ambiguous on their own."""
    numbers, dates = (
        {row[column] for row in layout.sample for column in columns if column < len(row)}
        for columns in (layout.numbers, layout.dates)
    )
    marks = {number.mark or "" for number in filter(None, map(as_numeral, numbers))}
    orders = {day.order for day in filter(None, map(as_date, dates))} - {None}
    return replace(
        rules,
        likely_decimal="".join(marks) or grid.likely_decimal,
        likely_dates=orders.pop() if len(orders) == 1 else None,
        gaps=frozenset(cell for cell in numbers if rules.is_gap(cell, among_numbers=True) and cell != "-"),
    )


def _plain_columns(names: list[str], layout: TableStart, rules: CellRules, uses: ColumnUses) -> list[bool]:
    """Tell which columns the parser may convert: they start with bare numbers, and are not wanted as typed."""
    rows = [row for row in layout.sample[: max(5, 5000 // len(names))] if len(row) >= len(names)]
    found, carried = [], uses.keep | uses.text
    for column, name in enumerate(names):
        cells = [row[column] for row in rows]
        key = tokens.column_key(name) if uses.id or carried else None
        if key in uses.id or (column < 10 and layout.header is not None and may_label(name)):
            # Only in the first column can a 007 further down be found without reading all as text.
            found.append(column == 0 and _are_integers(cells))
        else:
            found.append(key not in carried and are_bare(cells, rules))
    return found


def _are_integers(cells: list[Any]) -> bool:
    return all(INTEGER.fullmatch(text_of(cell)) for cell in cells)


@dataclass(frozen=True)
class _ColumnConverter:
    """Converts a body's columns of numbers and dates, except those that are known to be wanted as typed."""

    grid: Grid
    layout: TableStart
    names: dict[int, str]
    rules: CellRules
    uses: ColumnUses

    def table(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, FileColumn]]:
        raw = cells if len(self.names) == cells.shape[1] else cells[list(self.names)]
        frame = raw.set_axis(list(self.names.values()), axis=1)
        columns = {name: FileColumn(position) for position, name in self.names.items()}
        self._mark_faithful(frame, columns)
        unread = [frame.iloc[:, at] for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"]
        context = copy_context()  # for the spelling of options in notes
        with ThreadPoolExecutor(cores() if len(frame) >= tuning.THREADED_FILE_ROWS else 1) as pool:
            read = list(pool.map(lambda c: context.copy().run(self.column, c, columns[c.name].position), unread))
        typed = {}
        for unconverted, (values, column) in zip(unread, read, strict=True):
            typed[unconverted.name], columns[str(unconverted.name)] = values.infer_objects(), column
        if len(typed) == frame.shape[1]:
            return pd.DataFrame(typed, copy=False), columns
        for name, values in typed.items():
            frame[name] = values
        return frame, columns

    def _mark_faithful(self, frame: pd.DataFrame, columns: dict[str, FileColumn]) -> None:
        """Mark row numbers and empty columns as unchanged, so that a large file is not read again to restore them."""
        sample = [row for row in self.layout.sample if len(row) > max(self.names)]
        for at, (name, dtype) in enumerate(frame.dtypes.iloc[: tuning.WIDE_FILE_COLUMNS].items()):
            position = columns[str(name)].position
            cells = [row[position] for row in sample]
            # The grid has looked through such a first column for leading zeros.
            numbers = position == 0 and dtype.kind == "i" and _are_integers(cells) and len(set(cells)) == len(cells)
            if numbers or (dtype.kind == "f" and set(cells) == {None} and frame.iloc[:, at].isna().all()):
                columns[str(name)] = FileColumn(position, faithful=True)

    def column(self, cells: "pd.Series[Any]", position: int) -> "tuple[pd.Series[Any], FileColumn]":
        key, carried = tokens.column_key(cells.name), FileColumn(position, faithful=True, carried=True)
        if key in self.uses.text:
            return as_typed(cells), carried
        # A long column of identifiers is slow to convert, and seldom measured.
        if key in self.uses.id or may_label(cells.name):
            return as_labels(cells), carried
        if key in self.uses.keep:
            return as_written(cells), carried
        if (kind := kind_of(cells, self.rules)) != "text":
            with suppress(ColumnError):  # It is raised again if the column is measured.
                converted = read_as(kind, cells, str, self.rules)
                return _whole(converted.values), FileColumn(position, converted=converted)
        return as_typed(cells), FileColumn(position, faithful=True)


def _whole(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Make integers of a column of whole numbers."""
    numbers = values.to_numpy()
    whole = numbers.dtype.kind == "f" and ((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))).all()
    return values.astype(np.int64) if whole else values
