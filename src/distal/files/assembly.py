"""From a grid of cells to a typed table: the one step that text files and workbooks share."""

import re
from bisect import bisect
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distal.engine.machine import cores
from distal.errors import DistalError, named, option
from distal.files import heading, margins
from distal.files.grid import Grid, are_bare
from distal.files.layout import Layout, find_layout
from distal.files.sheet import Reading, Sheet
from distal.tables import tokens
from distal.tables.cells import Rules, as_date, as_numeral, as_typed, kind_of, sample_of, text_of
from distal.tables.conversion import Converted, Place, read_column, read_words
from distal.tables.table import listed

_INTEGER = r"0|-?[1-9][0-9]{0,17}"
_PADDED = re.compile(r"0\d{2,}")
#: Below this many rows, threads cost more than they save.
_THREADED = 100_000


@dataclass(frozen=True)
class Uses:
    """What the caller will do with some columns, as `read_table` describes. Each is a set of `tokens.column_key`."""

    id: frozenset[str]
    text: frozenset[str]
    keep: frozenset[str]
    categories: frozenset[str]
    measured: frozenset[str] | None

    def carries(self, key: str) -> bool:
        """Tell whether a column may hold anything."""
        return key in self.keep or (self.measured is not None and key not in self.measured)


def assemble(grid: Grid, reading: Reading, uses: Uses) -> Sheet:
    """Find the table in a grid and type its columns."""
    rules = Rules(reading.decimal, reading.dates, None if reading.na is None else frozenset(listed(reading.na)))
    layout = find_layout(grid, reading, rules)
    rules = _with_habits(rules, grid, layout)
    names, notes = heading.column_names(grid, layout)
    body = grid.body(layout.first, len(names), _plain_columns(names, layout, rules, uses), rules)
    if (last := reading.span[1]) is not None:
        body = replace(body, frame=body.frame.iloc[: bisect(body.frame.index, last, key=grid.number)])
        body = replace(body, odd={at: row for at, row in body.odd.items() if at in body.frame.index})
    cells, margin_notes = margins.without_blanks_and_footnotes(body, grid, footnotes=reading.lines is None)
    if not len(cells):
        raise DistalError(
            f"there are no rows of data in {option('lines', reading.lines)}. Give the first and the last."
        )
    labelled = margins.summary_labels(cells) if reading.lines is None else {}
    heading.refuse_ragged(
        body, cells.index.drop(list(labelled)) if labelled else cells.index, names, grid, layout, reading.pad
    )
    columns, name_notes = heading.name_the_rest(cells, names, grid, layout)

    typist = _Typist(grid, columns, rules, uses)
    frame, type_notes = typist.table(_without_labels(cells, labelled))
    if reading.lines is None:
        totals, total_notes = margins.summary_rows(frame, labelled, grid)
        margin_notes += total_notes
        if totals or labelled:
            frame, type_notes = typist.table(cells.drop(index=totals))
        if frame.dtypes.iloc[0].kind == "O" and len(frame) < _THREADED:
            margins.refuse_subtotals(frame.iloc[:, 0], grid)
    notes = [*grid.notes, *layout.notes, *notes, *margin_notes, *name_notes, *type_notes]
    notes = [f"{note[0].upper()}{note[1:]}." for note in notes]
    rows = frame.index
    frame.index = pd.RangeIndex(len(frame))
    return Sheet(frame, notes, layout.header is not None, place=lambda position: grid.place(rows[position]))


def _without_labels(cells: pd.DataFrame, labelled: dict[int, tuple[Any, str]]) -> pd.DataFrame:
    """Empty the word Total, which would be a stray token in a column of numbers."""
    cells = cells.copy() if labelled else cells
    for position, (column, _) in labelled.items():
        cells.loc[position, column] = None
    return cells


def _with_habits(rules: Rules, grid: Grid, layout: Layout) -> Rules:
    """Learn how the table writes numbers, dates and gaps, for the columns that leave it open."""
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


def _plain_columns(names: list[str], layout: Layout, rules: Rules, uses: Uses) -> list[bool]:
    """Tell which columns start with nothing but bare numbers, and cannot need their text."""
    rows = [row for row in layout.sample[: max(5, 5000 // len(names))] if len(row) >= len(names)]
    found = []
    for column, name in enumerate(names):
        cells = [row[column] for row in rows]
        key = tokens.column_key(name) if uses.id or uses.text else None
        if key in uses.id or (column < 10 and layout.header is not None and tokens.is_identifier(name)):
            # Only in the first column can a 007 further down be found without reading all as text.
            found.append(column == 0 and all(re.fullmatch(_INTEGER, text_of(cell)) for cell in cells))
        else:
            found.append(key not in uses.text and are_bare(cells, rules))
    return found


@dataclass(frozen=True)
class _Typist:
    """Types a body's columns, each by what it may be used for."""

    grid: Grid
    names: dict[int, str]
    rules: Rules
    uses: Uses

    def table(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        def place(position: int) -> str:
            return self.grid.place(cells.index[position])

        raw = cells if len(self.names) == cells.shape[1] else cells[list(self.names)]
        frame = raw.set_axis(list(self.names.values()), axis=1)
        unread = [frame.iloc[:, at] for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"]
        first_text = next((column.name for column in unread if kind_of(sample_of(column), self.rules) == "text"), None)
        context = copy_context()  # for the spelling of options in messages
        with ThreadPoolExecutor(cores() if len(frame) >= _THREADED else 1) as pool:
            read = list(pool.map(lambda c: context.copy().run(self.column, c, c.name == first_text, place), unread))
        columns_of_note = defaultdict(list)
        for column in read:
            for note in column.notes:
                columns_of_note[note].append(column.values.name)
        typed = {column.values.name: column.values.infer_objects() for column in read}
        if len(typed) == frame.shape[1]:
            frame = pd.DataFrame(typed, copy=False)
        else:
            for name, values in typed.items():
                frame[name] = values
        notes = [f"{named('column', range(len(names)), names)}: {note}" for note, names in columns_of_note.items()]
        return frame, notes

    def column(self, cells: "pd.Series[Any]", is_first_text: bool, place: Place) -> Converted:
        key, sample = tokens.column_key(cells.name), sample_of(cells)
        unique = tokens.nearly_unique(len(set(sample)), len(sample))
        if key in self.uses.id or (unique and tokens.is_identifier(cells.name)):
            return _labels(cells, sample)
        digits = [text_of(cell) for cell in sample if not self.rules.is_gap(cell)]
        padded = all(map(str.isdigit, digits)) and any(map(_PADDED.fullmatch, digits))
        first_and_padded = unique and cells.name == next(iter(self.names.values())) and _has_leading_zero(digits)
        is_category = key in self.uses.categories
        if key in self.uses.text or (not is_category and ((is_first_text and unique) or padded or first_and_padded)):
            return Converted(as_typed(cells), "text")
        if not (is_category or self.uses.carries(key)):
            return _whole(read_column(cells, place, self.rules))
        if not padded and kind_of(sample, self.rules) != "text":
            with suppress(DistalError):
                return _whole(read_column(cells, place, self.rules))
        return read_words(cells, sample, self.rules) if is_category else Converted(as_typed(cells), "text")


def _has_leading_zero(texts: list[str]) -> bool:
    return all(map(str.isdigit, texts)) and any(len(text) > 1 and text[0] == "0" for text in texts)


def _labels(cells: "pd.Series[Any]", sample: list[Any]) -> Converted:
    """Return labels as typed: as integers only if those would be written the same."""
    texts = as_typed(cells)
    if all(re.fullmatch(_INTEGER, text_of(cell)) for cell in sample) and texts.notna().all():
        texts = texts.astype("str")
        if texts.str.fullmatch(_INTEGER).all():
            return Converted(texts.astype(np.int64), "number")
    return Converted(texts, "text")


def _whole(column: Converted) -> Converted:
    """Make integers of a column of whole numbers."""
    if column.kind != "number":
        return column
    numbers = column.values.to_numpy()
    whole = ((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))).all()
    return replace(column, values=column.values.astype(np.int64)) if whole else column
