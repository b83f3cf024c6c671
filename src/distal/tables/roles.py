"""What each column of a frame is for: to label the rows, to be carried along, or to be measured."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, named, option
from distal.tables import identifiers, tokens
from distal.tables.cells import is_text, kind_of, sample_of
from distal.tables.column_reader import ColumnReader
from distal.tables.schema import Column
from distal.tables.table import Table, columns_named, without
from distal.tables.transcript import restored

#: From this many rows on, a column whose text differs in each row names them. In fewer it may be a category.
_ROWS_TO_TELL_NAMES = 20
#: In fewer rows than this, a column may run from 1 to n, or be constant, by chance.
_ROWS_TO_TELL_PATTERNS = 10


def find_columns(wanted: Iterable[Any], columns: Collection[str]) -> dict[str, str]:
    """Match names to columns: exactly or, failing that, to the one that differs only in case and punctuation.

    >>> find_columns(["Body Mass", "sex", "age"], ["body_mass", "sex"])
    {'sex': 'sex', 'Body Mass': 'body_mass'}
    """
    names, present = list(map(str, wanted)), set(columns)
    found = {name: name for name in names if name in present}
    if len(found) < len(names):
        loose: dict[str, tuple[list[str], list[str]]] = {}
        for side, candidates in enumerate((names, columns)):
            for name in (name for name in candidates if name not in found):
                loose.setdefault(tokens.column_key(name), ([], []))[side].append(name)
        found |= {ours[0]: theirs[0] for key, (ours, theirs) in loose.items() if key and len(ours) == len(theirs) == 1}
    return found


def may_label(name: object) -> bool:
    """Tell whether a column's name alone suggests labels, so that a reader need not convert its cells."""
    return tokens.is_identifier(name)


def labels_transposed(first: "pd.Series[Any]", has_header: bool) -> bool:
    """Tell whether the first column of a table that is to be transposed holds the labels of its rows."""
    return first.dtype.kind not in "iufb" or (has_header and tokens.names_rows(first.name))


def labelled_by(table: Table, name: str) -> Table:
    """Return the table with this column as its labels. Earlier labels that have a name become a column."""
    table = restored(table, [name], labels=True)
    frame, old = table.cells.drop(columns=name), getattr(table.labels, "name", None)
    if old is not None and str(old) != name and str(old) not in frame:
        frame = pd.concat([pd.DataFrame({str(old): table.labels}), frame], axis=1)
    return replace(table, cells=frame, labels=pd.Index(table.cells[name], name=name or None, tupleize_cols=False))


@dataclass
class Roles:
    """The roles of a frame's columns, as they are settled. The user's choices come first."""

    table: Table
    id: str | None
    kept: list[str]
    #: The columns that have no role yet. Those that remain are measured.
    free: list[str]
    #: Those that the user gave a type or a weight, which are measured whatever they look like.
    claimed: Collection[str] = ()
    fingerprint: Column | None = None
    notes: list[str] = field(default_factory=list)

    def settle(self, categories: bool | None, has_header: bool = True) -> None:
        """Set aside what should not be measured. `categories`: whether the measure takes them; None if not named."""
        has_header = has_header and self.table.cells.shape[1] > 1  # a lone column is there to be measured
        named_ids = self._identifiers if has_header and len(self.free) > 1 else []
        self._find_fingerprint([name for name in self._texts() if name not in named_ids])
        self.find_labels(categories, has_header)
        if has_header and self._first_counts_rows():
            self._set_aside(self.free[0], "numbers the rows")
        if self.fingerprint:
            if self.free and self.table.dtypes[self.free[0]].kind in "iu" and self._is_unique(self.free[0]):
                self._set_aside(self.free[0], "numbers the rows")
            self.carry(self.free, "since the fingerprint is measured alone")
            self.free = [self.fingerprint.name]

    def find_labels(self, categories: bool | None, has_header: bool = True) -> None:
        """Set aside the identifiers and a first column of names. The first of them labels rows that have no labels."""
        labelled = self.has_labels
        if has_header:
            self.find_identifiers()
        first = next(filter(self.holds_words, self._texts()), None)
        if first is not None and self._are_names(first, categories, labelled):
            self._set_aside(first, "names the rows")

    def find_identifiers(self) -> None:
        """Set aside the columns whose names and values say that they identify the rows."""
        for name in [name for name in self._identifiers if name in self.free]:
            self._set_aside(name, "identifies the rows")

    def _first_counts_rows(self) -> bool:
        """Tell whether a file that has no other labels starts with a column that runs from 1 to n."""
        table, first = self.table, self.table.cells.columns[0]
        if table.rules is not None or self.has_labels or len(table) < _ROWS_TO_TELL_PATTERNS:
            return False
        numbers = table.dtypes[first].kind in "iuf" and first not in self.claimed
        if not numbers or len(self.free) < 2 or self.free[0] != first:
            return False
        return np.array_equal(table.column(first).to_numpy(np.float64, na_value=np.nan), np.arange(1, len(table) + 1))

    @cached_property
    def _reader(self) -> ColumnReader:
        return ColumnReader(self.table)

    @cached_property
    def _identifiers(self) -> list[str]:
        return [name for name in self.free if name not in self.claimed and self._is_identifier(name)]

    def _texts(self) -> list[str]:
        return [name for name in self.free if name not in self.claimed and is_text(self.table.dtypes[name])]

    def carry_empty(self) -> None:
        """Set aside the columns that have no value."""
        cells = self.table.cells
        suspects = set(cells.columns[cells.iloc[:1].isna().to_numpy()[0]]).difference(self.claimed)
        empty = [name for name in self.free if name in suspects and cells[name].isna().all()]
        self.carry(empty, "since every cell is empty")

    def carry_remarks(self) -> None:
        """Set aside text that is constant or nearly all gaps, where that alone would make a table of numbers mixed."""
        words = [name for name in self._texts() if self.holds_words(name)]
        uninformative = all(map(self._is_constant_or_sparse, words))
        if uninformative and len(words) < len(self.free) and len(self.table) >= _ROWS_TO_TELL_PATTERNS:
            self.carry(words, "since the text is constant or nearly all gaps")

    def carry_identifiers(self, has_header: bool = True) -> None:
        """Set aside free text, codes and row numbers, as long as that leaves a column to measure."""
        if len(self.table) < identifiers.MIN_ROWS:
            return
        numbers = [name for name in self.free if name not in self.claimed and self.table.dtypes[name].kind in "iuf"]
        first = self.table.cells.columns[0]
        is_serial = has_header and numbers[:1] == [first] and identifiers.is_named_as_serial(first)
        if is_serial and len(self.free) > 1 and self._is_whole(first) and len(set(self._distinct(first))) == 1:
            self._set_aside(numbers.pop(0), "identifies the rows")
        words = filter(self.holds_words, self._texts())
        kinds = {name: identifiers.kind_of_text(name, self._level_counts(name)) for name in words}
        kinds |= dict.fromkeys(self._row_counters(numbers), "row numbers")
        coded = filter(identifiers.is_named_as_code, numbers if has_header else ())
        kinds |= {name: "codes" for name in coded if self._is_whole(name) and self._distinct(name)[0] > 2}
        if sum(kind is not None for kind in kinds.values()) < len(self.free):
            for kind in filter(None, dict.fromkeys(kinds.values())):
                self.carry([name for name in kinds if kinds[name] == kind], f"for holding {kind}")

    def _is_whole(self, name: str) -> bool:
        return identifiers.are_whole(self.table.column(name).to_numpy(np.float64, na_value=np.nan))

    def _row_counters(self, names: list[str]) -> list[str]:
        """Return the columns that count the rows, as these stand or as they stood before a frame was filtered."""
        table, labels = self.table, self.table.labels
        orders = [np.arange(len(table))]
        if labels is not None and not self.has_labels and pd.Index(labels).is_unique:
            orders.append(np.asarray(labels))
        ends, found = table.part(names).iloc[[0, -1]].to_numpy(np.float64, na_value=np.nan), []
        for order in orders if len(self.free) >= identifiers.MIN_COLUMNS else ():
            for at in np.flatnonzero(ends[1] == ends[0] + (order[-1] - order[0])):
                if identifiers.counts_rows(table.column(names[at]).to_numpy(np.float64, na_value=np.nan), order):
                    found.append(names[at])
        return found

    def _level_counts(self, name: str) -> "pd.Series[int]":
        """Return how often each value of a column of text occurs, commonest first and without the gaps."""
        cells = self.table.column(name).dropna()
        counts = (cells.astype(str) if cells.dtype == object else cells).value_counts()
        # Only a spelling of a gap that is among the commonest values can change the answer.
        gaps = [value for value in counts.index[:20] if value == "-" or self._reader.rules.is_gap(value)]
        return counts[counts > 0].drop(gaps, errors="ignore")

    def _is_constant_or_sparse(self, name: str) -> bool:
        present = self._level_counts(name)
        return len(present) <= 1 or 10 * present.sum() <= len(self.table)

    def carry(self, names: list[str], why: str) -> None:
        """Keep these columns out of the distance, with a note."""
        if names:
            self.kept, self.free = self.kept + names, without(self.free, names)
            self.notes.append(f"Not measured, {why}: {columns_named(names)} ({option('keep', self.kept)}).")

    def _find_fingerprint(self, names: list[str]) -> None:
        heads = {name: np.asarray(self.table.column(name).array[:200]).tolist() for name in names}
        found = [(name, reading) for name in names if (reading := tokens.fingerprint(heads[name]))]
        if len(found) > 1:
            kept = [*self.kept, *(name for name, _ in found[1:])]
            raise DistalError(
                f"{named('column', range(len(found)), [name for name, _ in found])} all hold fingerprints. "
                f"Choose one, and carry the rest along with {option('keep', kept)}."
            )
        for name, reading in found:
            self.fingerprint = Column(name, "asymmetric", reading)
            self.free.remove(name)
            self.notes.append(
                f"Column {name!r} is read as fingerprints, in {'hexadecimal' if reading == 'hex' else 'bits'}. "
                f"If it only names the rows, say {option('id', name)}."
            )

    def _set_aside(self, name: str, why: str) -> None:
        if self.has_labels:
            self.carry([name], f"since it {why}")
        else:
            self.id = name
            self.free.remove(name)
            self.notes.append(f"Column {name!r} {why}, so it labels them and is not measured: {option('id', name)}.")

    def _distinct(self, name: str) -> tuple[int, int]:
        """Return how many different values a column has, and how many in all."""
        cells = self.table.column(name).dropna()
        return (cells.astype(str) if cells.dtype == object else cells).nunique(), len(cells)

    def _is_unique(self, name: str) -> bool:
        distinct, present = self._distinct(name)
        return 2 * present > len(self.table) and tokens.nearly_unique(distinct, present)

    def _is_identifier(self, name: str) -> bool:
        dtype = self.table.dtypes[name]
        if not may_label(name) or (dtype.kind == "f" and (self.table.column(name).dropna() % 1).any()):
            return False
        return dtype.kind != "b" and self._is_unique(name)

    def holds_words(self, name: str) -> bool:
        """Tell text from numbers, dates and flags that are stored as text, and from levels that have an order."""
        cells = self.table.column(name)
        if not is_text(cells.dtype):
            return False
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return not cells.dtype.ordered and is_text(cells.dtype.categories.dtype)
        sample = sample_of(cells)
        if isinstance(cells.dtype, pd.PeriodDtype) or not all(isinstance(cell, Hashable) for cell in sample):
            return False
        text = self._reader.is_verbatim(name) or kind_of(cells, self._reader.rules) == "text"
        return text and not tokens.flag_pair(sample)

    def _are_names(self, name: str, categories: bool | None, labelled: bool) -> bool:
        many = len(self.table) >= _ROWS_TO_TELL_NAMES
        if labelled:
            return categories is None and many and self._is_unique(name)
        if many or (name == self.table.cells.columns[0] and self.table.dtypes[name] != "category"):
            return self._is_unique(name)
        return not categories and self._distinct(name)[0] >= 0.8 * len(self.table)

    @property
    def has_labels(self) -> bool:
        """Whether someone chose labels. The numbers that filtering or shuffling a frame leaves behind do not count."""
        if (labels := self.table.labels) is None or self.id is not None:
            return self.id is not None
        return labels.name is not None or not np.issubdtype(np.asarray(labels[:1]).dtype, np.integer)
