"""Reads a table's measured columns, and collects their notes and faults so as to report them together."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.tables import tokens
from distal.tables.cells import distinct, is_text, kind_of
from distal.tables.conversion import Converted, read_as, read_words
from distal.tables.faults import ColumnError, FitArguments, refusal
from distal.tables.table import Table
from distal.tables.transcript import restored, transcript_of


class ColumnReader:
    """Reads columns of one table, be it a file's or a data frame. New rows are read beside the `fitted` ones."""

    def __init__(self, table: Table, fitted: Table | None = None) -> None:
        self._fitted = fitted
        self.table, self.transcript = table, transcript_of(table)
        self.rules, self.place = self.transcript.rules, self.transcript.place or table.place
        self.faults: list[ColumnError] = []
        self._verbatim = set(map(tokens.column_key, self.transcript.verbatim))
        self._read: dict[str, Converted] = {}

    def is_verbatim(self, name: str) -> bool:
        """Tell whether the user wants a column's text taken as it stands."""
        return bool(self._verbatim) and tokens.column_key(name) in self._verbatim

    def values(self, name: str, codes: bool = True) -> "pd.Series[Any]":
        """Return a column as the numbers, dates or categories that it holds. 007 is text if `codes`, else a number."""
        cells = self.table.column(name)
        if cells.dtype.kind == "c":
            raise ColumnError(name, f"column {name!r} holds complex numbers", "Give their parts as separate columns.")
        if isinstance(cells.dtype, pd.PeriodDtype):
            return pd.Series(cells.dt.start_time)
        if not is_text(cells.dtype):
            self.recall(name)
            return cells
        if pd.api.types.infer_dtype(cells) == "decimal":
            return pd.Series(cells.to_numpy(np.float64, na_value=np.nan), cells.index, name=name)
        if cells.dtype == object:
            distinct(cells)  # refuses lists
        cells = cells.astype(object) if cells.dtype == "category" else cells
        if (kind := kind_of(cells, self.rules, codes)) == "text":
            self._read[name] = read_words(cells, self.place, self.rules, lambda: self._quoted(name))
        else:
            self._read[name] = read_as(kind, cells, self.place, self.rules)
        return self._read[name].values

    def words(self, name: str, levels: Collection[str] | None = None) -> "pd.Series[Any]":
        """Return a column as categories, whatever it looks like. New rows are read by the fitted `levels`."""
        cells = restored(self.table, [name]).column(name)
        if not is_text(cells.dtype):
            return cells
        if cells.dtype == object:
            distinct(cells)  # refuses lists
        try:
            self._read[name] = read_words(cells, self.place, self.rules, lambda: self._quoted(name), levels)
        except ColumnError as fault:
            # If the fitted column has gaps and no level NA, then NA in new rows is a gap.
            if self._fitted is None or name not in self._fitted.dtypes or not self._fitted.column(name).hasnans:
                raise
            rules = replace(self.rules, na=frozenset(fault.gaps))
            self._read[name] = read_words(cells, self.place, rules, lambda: None, levels)
        return self._read[name].values

    def recall(self, name: str) -> None:
        """Record the notes and unit that a file's reader found when it converted a column."""
        if (column := self.transcript.columns.get(name)) and column.converted:
            self._read[name] = column.converted

    def unit(self, name: str) -> str:
        """Return the sign or unit on the numbers of a column that has been read."""
        return self._read[name].unit if name in self._read else ""

    def _quoted(self, name: str) -> NDArray[np.bool_] | None:
        original, column = self.transcript.original, self.transcript.columns.get(name)
        return original.quoted(column.position) if original and column else None

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Catch a column's fault, for `conclude` to report with the others."""
        try:
            yield
        except ColumnError as fault:
            self.faults.append(fault)

    def conclude(self, notes: list[str], arguments: FitArguments | None = None) -> None:
        """Refuse all the bad columns at once or, if there are none, note what was inferred."""
        if self.faults or (arguments and arguments.categories):
            gaps = {*(self.rules.na or self.rules.gaps)}.union(
                *(read.gaps for read in self._read.values()), *(fault.gaps for fault in self.faults)
            )
            message = refusal(self.faults, gaps if self._fitted is None else None, self.transcript.verbatim, arguments)
            origin = "standard input" if self.transcript.origin == "-" else repr(self.transcript.origin)
            raise DistalError(f"in {origin}, {message}" if self.faults and self.transcript.origin else message)
        columns_of_note = defaultdict(list)
        for name, read in self._read.items():
            gaps = set() if self.rules.na is not None else set(read.gaps) - {""}
            missing = f"read {', '.join(map(repr, sorted(gaps)))} as missing ({option('na', sorted(gaps))})"
            for note in (*read.notes, *[missing] * bool(gaps)):
                columns_of_note[note].append(name)
        for note, names in columns_of_note.items():
            notes.append(f"{named('Column', range(len(names)), names)}: {note}.")
