"""A table as it was read from a file, and the options that say how to read one."""

import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pandas as pd

from distal.errors import DistalError, option, unknown
from distal.tables.cells import is_text
from distal.tables.column_reader import ColumnReader
from distal.tables.table import Table, as_table, without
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


READING_OPTIONS = tuple(entry.name for entry in fields(Reading))


def _by_number(position: int) -> str:
    return f"row {position + 1}"


@dataclass(frozen=True)
class Sheet:
    """A file's table, with numbers and dates in their own types.

    Words are as they were typed, and so is a column of numbers with a bad cell. Either matters only if it is measured.
    """

    frame: pd.DataFrame
    #: What was inferred, each with the option that overrides it.
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    #: The file's path as it was given.
    origin: str = ""
    #: The reading options that were given; the same file gives the same inferences for the rest.
    choices: dict[str, Any] = field(default_factory=dict)
    #: Where the row at a position stands in the file, such as "line 7".
    place: Callable[[int], str] = _by_number
    #: What the reader knows of the cells. It holds for as long as the rows and the columns' names stay as they are.
    transcript: Transcript | None = None

    def table(self) -> Table:
        """Return the table, for a fit or as new rows."""
        table = as_table(self.frame, owned=True)
        transcript = replace(self.transcript or Transcript.under(self.choices), origin=self.origin)
        return FileTable(table.cells, table.labels, rules=None, transcript=transcript)

    def settled(self, unmeasured: Iterable[str] = ()) -> "Sheet":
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
