"""What a format's entry is given, and what it gives back."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from distal.files.read.dialect import contents, decoded, open_binary
from distal.files.read.grid import Grid, stripped
from distal.tables.cells import as_numeral
from distal.tables.table import distinct_names


class Line(NamedTuple):
    """A row of a file: the number of the line on which it starts, and its stripped cells."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class FormatFile:
    """A file whose signature is known. It is in UTF-8 or Windows-1252, and its lines end in a line feed."""

    source: Path | bytes
    sep: str
    #: Which of the file's tables the user asked for.
    layer: str | None

    @cached_property
    def data(self) -> bytes:
        """All the bytes, less any byte-order mark. A large table is read faster without them, from its path."""
        return contents(self.source).removeprefix(b"\xef\xbb\xbf")

    @cached_property
    def lines(self) -> list[str]:
        """All the lines, for a format that is no table."""
        return decoded(self.data)[0].replace("\r\n", "\n").split("\n")

    def with_header(self, number: int, names: Sequence[str]) -> bytes:
        """Return the file with these names in the place of one line, and with nothing above them."""
        body = decoded(self.data)[0].split("\n", number)[number:]
        return "\n".join([*[""] * (number - 1), self.sep.join(map(csv_cell, names)), *body]).encode()

    def distinct_header(self, header: Line) -> tuple[list[str], bytes | None]:
        """Return a header's names with any repeats numbered and, if there were some, the file with those names."""
        names = [cell and name for cell, name in zip(header.cells, distinct_names(header.cells), strict=True)]
        return names, None if names == header.cells else self.with_header(header.number, names)

    def rows(self, blank: bool = False) -> Iterator[Line]:
        """Yield the rows from the first on, reading no further than is asked for."""
        csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
        with open_binary(self.source) as file:
            lines = (line.decode() if line.isascii() else decoded(line)[0] for line in file)
            reader, number = csv.reader(lines, delimiter=self.sep, skipinitialspace=True), 1
            for row in reader:
                cells = [cell or "" for cell in stripped(row)]
                if blank or any(cells):
                    yield Line(number, cells)
                number = reader.line_num + 1


@dataclass(frozen=True)
class Declaration:
    """Where a format's rows lie, and what its columns are for. The columns that it does not name are measured."""

    #: The line that names the columns, or 0 if none does, and the first line of data.
    header: int
    first: int
    #: The column that labels the rows, and those that describe them. Without an `id`, one of those may label them.
    id: str | None = None
    keep: Sequence[str] = ()
    #: The columns that are measured if they hold numbers, and are kept if they hold text.
    keep_if_text: Sequence[str] = ()
    #: The columns that are categories whatever they look like, and how a gap is spelled in them.
    nominal: Sequence[str] = ()
    gaps: Sequence[str] = ()
    #: Whether the measured columns are all of one kind, such as samples, so that none of them identifies the rows.
    all_measured: bool = True
    #: Whether a row may lack its last cells.
    pad: bool = False
    #: The table, where the file must be rewritten to be one. Its lines keep their numbers.
    source: bytes | Grid | None = None
    sep: str | None = None
    #: Given the rows' labels, returns which rows are data, and a note on the others. It may refuse the file.
    select: "Callable[[pd.Series[Any]], tuple[Any, list[str]]] | None" = None
    column_annotations: pd.DataFrame | None = None
    notes: Sequence[str] = ()


def csv_cell(text: str) -> str:
    """Return text in the quotes of CSV."""
    return '"' + text.replace('"', '""') + '"'


def text_columns(names: Sequence[str], rows: Iterator[Line]) -> list[str]:
    """Return the columns after the first that have no number in the next few rows."""
    sample = [row.cells for row in islice(rows, 50 if len(names) < 200 else 3)]
    return [
        name
        for at, name in enumerate(names[1:], 1)
        if name and sample and not any(at < len(cells) and as_numeral(cells[at]) for cells in sample)
    ]


def annotations(names: Sequence[str], rows: Sequence[Line], start: int) -> pd.DataFrame | None:
    """Return rows that each describe the columns from `start` on, as a frame with a row for each of those columns."""
    described = {row.cells[0]: [*row.cells, *[""] * len(names)][start : len(names)] for row in rows}
    return pd.DataFrame(described, index=list(names[start:])).replace("", None) if described else None
