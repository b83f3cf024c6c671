"""A table as it was read from a file, and the options that say how to read one."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distal.engine.machine import require_memory
from distal.errors import DistalError, option, unknown
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits
from distal.tables.cells import is_text
from distal.tables.column_reader import ColumnReader
from distal.tables.table import InputRows, Table, as_table, distinct_names, is_sparse, without
from distal.tables.transcript import FileTable, Transcript, released

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}


@dataclass(frozen=True)
class Reading:
    """Overrides for what the reader would infer. docs/files.md describes each."""

    sheet: str | int | None = None
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    na: Iterable[str] | None = None
    header: int | None = None
    lines: str | None = None
    pad: bool = False
    verbatim: Iterable[str] = ()
    layer: str | None = None
    #: Whether strings will be measured. It follows from the measure and the types, and is no option.
    free_text: bool = False

    def __post_init__(self) -> None:
        if self.sep is not None:
            object.__setattr__(self, "sep", _SEPARATORS.get(self.sep.lower(), self.sep))
            if len(self.sep) != 1 or self.sep in '"\r\n' or not self.sep.isascii():
                raise DistalError(f"{option('sep', self.sep)} is not a separator. Give one character, or 'tab'.")
        for name, choices in (("decimal", (".", ",")), ("dates", ("dmy", "mdy"))):
            if getattr(self, name) not in (None, *choices):
                raise unknown(f"{option(name)} value", getattr(self, name), choices)
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise DistalError(f"{option('header', self.header)} is not a line. Count from 1, or give 0 for no header.")
        if self.lines is not None and not re.fullmatch(r"\d*\.\.\d*", str(self.lines)):
            raise DistalError(f"{option('lines', self.lines)} is not a range of lines. Write it as '2..51' or '2..'.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise unknown("encoding", self.encoding, ("utf-8", "utf-16", "cp1252", "cp1251", "shift_jis")) from None

    @property
    def span(self) -> tuple[int, int | None]:
        """The first and last line that may hold data."""
        first, _, last = (self.lines or "..").partition("..")
        return int(first or 1), int(last) if last else None


READING_OPTIONS = tuple(entry.name for entry in fields(Reading) if entry.name != "free_text")


@dataclass(frozen=True)
class Sheet:
    """A file's table, with numbers and dates in their own types, and any roles that its format gives the columns.

    Words are as they were typed, and so is a column of numbers with a bad cell: they are checked only if measured.
    """

    frame: pd.DataFrame
    #: What was inferred, each with the option that overrides it.
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    #: The file's path as it was given.
    origin: str = ""
    #: The reading options that were given; the same file gives the same inferences for the rest.
    choices: dict[str, Any] = field(default_factory=dict)
    #: What the reader knows of the cells. It holds for as long as the rows and the columns' names stay as they are.
    transcript: Transcript | None = None
    #: The column that labels the rows, and those that describe them.
    id: str | None = None
    keep: tuple[str, ...] = ()
    #: Whether all the other columns are measurements, even those with names such as "ID_1".
    all_measured: bool = False
    #: The measurements, where they come as an array, a sparse matrix or `Bits`. The frame then only describes the rows.
    values: Any = None
    value_names: Sequence[str] | None = None
    #: What describes the measured columns, indexed by their names. It is kept if the sheet is transposed.
    column_annotations: pd.DataFrame | None = None
    #: Whether `values` are the distances between the rows.
    holds_distances: bool = False
    is_transposed: bool = False
    #: Whether the frame is the user's own, whose index the results keep.
    is_users_frame: bool = False

    @classmethod
    def beside(cls, values: Any, about: pd.DataFrame, names: Iterable[Any] | None = None, **fields: Any) -> Self:
        """Return a matrix as a sheet. `about` has the rows' labels for its index, and the columns to keep."""
        unique = None if names is None else distinct_names(names)
        about = about.set_axis(distinct_names(about.columns, unique or ()), axis=1)
        return cls(about, keep=tuple(about.columns), all_measured=True, values=values, value_names=unique, **fields)

    @property
    def columns(self) -> list[str]:
        """The names of all the columns that have one."""
        return [*map(str, self.frame.columns), *(self.value_names or ())]

    def merged(self) -> Self:
        """Return the sheet with its `values` as columns of the frame."""
        if (values := self.values) is None:
            return self
        if isinstance(values, AlignedSequences):
            raise DistalError(
                "an alignment is measured whole, and has no columns for an option to name. Leave out "
                f"{option('id')}, {option('keep')}, {option('types')} and {option('transpose')}."
            )
        if not isinstance(values, np.ndarray):
            instead = "Leave out the options that need a column for each."
            require_memory(16 * values.shape[0] * values.shape[1], "a dense copy of the rows", instead)
            values = values.unpacked() if isinstance(values, Bits) else values.toarray()
        names = self.value_names or [str(position) for position in range(values.shape[1])]
        measured = pd.DataFrame(values, columns=pd.Index(list(names), dtype=object), copy=False)
        parts = [self.frame.reset_index(drop=True), measured]
        return replace(self, frame=pd.concat(parts, axis=1).set_axis(self.frame.index), values=None, value_names=None)

    def labelled(self, name: str) -> Table:
        """Return the table of sparse rows or bits, with one of the describing columns for its labels."""
        return replace(replace(self, frame=self.frame.set_index(name)).table(), given=self._given())

    def table(self) -> Table:
        """Return the table, for a fit or as new rows. Sparse rows and bits stay so, with the frame beside them."""
        if not (is_sparse(self.values) or isinstance(self.values, Bits | AlignedSequences)):
            table = as_table(self.merged().frame, owned=True)
            transcript = replace(self.transcript or Transcript.under(self.choices), origin=self.origin)
            return FileTable(table.cells, table.labels, rules=None, given=self._given(), transcript=transcript)
        index, about = self.frame.index, self.frame.reset_index(drop=True)
        labels = None if isinstance(index, pd.RangeIndex) else index
        annotations = about if about.shape[1] else None
        return replace(as_table(self.values), labels=labels, names=self.value_names, annotations=annotations)

    def _given(self) -> InputRows | None:
        return InputRows(len(self.frame), index=self.frame.index, columns=self.keep) if self.is_users_frame else None

    def settled(self, unmeasured: Iterable[str] = ()) -> Self:
        """Return the sheet with these columns as they were typed, and the others read as a fit would read them.

        This is for a sheet whose rows are about to be rearranged, which the transcript cannot follow.
        """
        if self.transcript is None:
            return self
        reader, read, notes = ColumnReader(self.table()), {}, list(self.notes)
        carried = [name for name, column in self.transcript.columns.items() if column.carried]
        measured = without(reader.table.cells.columns, [*unmeasured, *carried])
        for name in measured:
            reader.recall(name)
            if is_text(reader.table.dtypes[name]) and reader.table.dtypes[name] != "category":
                with reader.gathering():
                    read[name] = reader.values(name)
        reader.conclude(notes)
        frame = released(reader.table.updated(read), measured).cells.set_axis(self.frame.index)
        frame.columns = self.frame.columns
        # Words that have been read are not read again.
        verbatim = [*self.transcript.verbatim, *(name for name in read if is_text(read[name].dtype))]
        return replace(self, frame=frame, notes=notes, transcript=Transcript(self.transcript.rules, verbatim))
