"""What a file's reader knows beyond the values of its columns, so that what is not measured comes out as it went in.

A reader converts every column that looks like numbers or dates, before anyone knows which will be measured. Once the
roles are settled, the others are read from the file again, and the transcript is dropped.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from distal.tables.cells import CellRules, as_typed, sample_of, text_of
from distal.tables.conversion import Converted, Place
from distal.tables.table import Table, listed, without

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]*[1-9])?(?:e[-+]?[0-9]+)?")
#: Up to 15 characters long, such a number is its own shortest form.
_SHORT = r"(?:0|-?(?:[1-9][0-9]*(?:\.[0-9]*[1-9])?|0\.0{0,3}[1-9](?:[0-9]*[1-9])?))"
_ISO_DATE = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?: [0-9:]{8})?")


class FileCells(Protocol):
    """The rows of a table as they stand in its file. Columns go by their positions there."""

    def cells(self, columns: list[int]) -> "list[pd.Series[Any]]":
        """Return these columns, unconverted."""

    def quoted(self, column: int) -> NDArray[np.bool_] | None:
        """Tell which cells of a column are in quotes, or return None if the file quotes all cells or none."""


@dataclass(frozen=True)
class FileColumn:
    """A column as the reader left it."""

    position: int
    #: Whether writing its values gives back the file's text, and whether it was left unconverted for its role.
    faithful: bool = False
    carried: bool = False
    #: The notes, gaps and unit of its conversion, unless it held only bare numbers.
    converted: Converted | None = None


@dataclass(frozen=True)
class Transcript:
    """How a table's cells are to be read. Only a file's has more than the first two fields."""

    rules: CellRules
    #: The columns whose text is taken as it stands.
    verbatim: Collection[str] = ()
    place: Place | None = None
    columns: Mapping[str, FileColumn] = field(default_factory=dict)
    original: FileCells | None = None
    #: The file's path, for messages.
    origin: str = ""

    @classmethod
    def under(cls, options: Mapping[str, Any]) -> "Transcript":
        """Return the transcript of a table of which only the user's options are known."""
        gaps = None if options.get("na") is None else frozenset(listed(options["na"]))
        return cls(CellRules(options.get("decimal"), options.get("dates"), gaps), listed(options.get("verbatim")))


@dataclass(frozen=True, eq=False)
class FileTable(Table):
    """A file's table, before its columns have roles."""

    transcript: Transcript | None = None


def transcript_of(table: Table) -> Transcript:
    """Return the transcript of a file's table or of a data frame."""
    return getattr(table, "transcript", None) or Transcript.under(table.rules or {})


def renamed(table: Table, names: Mapping[str, str]) -> Table:
    """Return the table with other names for some columns."""
    table = replace(table, cells=table.cells.rename(columns=names))
    if not isinstance(table, FileTable) or (transcript := table.transcript) is None:
        return table
    columns = {names.get(name, name): column for name, column in transcript.columns.items()}
    return replace(table, transcript=replace(transcript, columns=columns))


def restored(table: Table, names: Collection[str], labels: bool = False) -> Table:
    """Return the table with these columns as they were typed. `labels` says that they are to label the rows."""
    transcript = transcript_of(table)
    known = {name: transcript.columns[name] for name in names if name in transcript.columns}
    changed = {name: column.position for name, column in known.items() if not column.faithful}
    if transcript.original is None or not changed:
        return table
    columns = zip(changed, transcript.original.cells(list(changed.values())), strict=True)
    form = as_labels if labels else as_written
    return table.updated({name: form(cells).set_axis(table.cells.index) for name, cells in columns})


def rewritten(table: Table, columns: Mapping[str, Any]) -> Table:
    """Return the table with other cells in some columns, of which there may be thousands. They are not restored."""
    if not columns:
        return table
    fresh = pd.DataFrame(columns, table.cells.index, copy=False)
    cells = pd.concat([table.cells.drop(columns=list(columns)), fresh], axis=1)[table.cells.columns]
    table = replace(table, cells=cells.set_axis(table.cells.columns, axis=1))
    if not isinstance(table, FileTable) or (transcript := table.transcript) is None:
        return table
    others = {name: column for name, column in transcript.columns.items() if name not in columns}
    return replace(table, transcript=replace(transcript, columns=others))


def released(table: Table, measured: Collection[str]) -> Table:
    """Restore every column that is not measured, and drop the transcript, which holds the file."""
    if not isinstance(table, FileTable):
        return table
    return replace(table, transcript=None, cells=restored(table, without(table.cells.columns, measured)).cells)


def as_labels(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return labels as text, or as integers if those would be written the same."""
    texts = as_typed(cells).infer_objects()
    whole = _sample_matches(INTEGER, texts) and texts.notna().all()
    return integers if whole and (integers := _if_unchanged(texts, "int64")) is not None else texts


def as_written(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return a column as numbers or dates if each would be written as it was typed, and otherwise as text.

    >>> [as_written(pd.Series(cells)).tolist() for cells in (["2.5", "7"], ["2.50", "7"], ["7", "NA"])]
    [[2.5, 7.0], ['2.50', '7'], ['7', 'NA']]
    """
    texts = as_typed(cells).infer_objects()
    if not (present := texts.dropna()).size:
        return pd.Series(np.nan, cells.index, name=cells.name)
    if _sample_matches(INTEGER, present) and (integers := _if_unchanged(present, "int64")) is not None:
        return integers if len(present) == len(texts) else integers.astype("Int64").reindex(texts.index)
    if pd.api.types.infer_dtype(cells) in ("floating", "mixed-integer-float"):  # a workbook's own numbers
        return cells.astype(np.float64)
    if _sample_matches(_DECIMAL, present) and (numbers := _if_unchanged(present, "float64")) is not None:
        return numbers.reindex(texts.index)
    if _sample_matches(_ISO_DATE, present) and present.str.fullmatch(_ISO_DATE.pattern).all():
        dates = pd.to_datetime(present, format="ISO8601", errors="coerce")
        if (dates.astype(str) == present).all():
            return dates.reindex(texts.index)
    return texts


def _if_unchanged(texts: "pd.Series[Any]", dtype: str) -> "pd.Series[Any] | None":
    """Return text as numbers, if writing those in their shortest form gives the same text."""
    in_arrow = getattr(texts.dtype, "storage", None) == "pyarrow"
    try:
        numbers = (texts.astype(pd.api.types.pandas_dtype(f"{dtype}[pyarrow]")) if in_arrow else texts).to_numpy(dtype)
    except (ValueError, OverflowError):
        return None
    doubtful = ~texts.str.fullmatch(_SHORT).to_numpy(bool) | (texts.str.len().to_numpy() > 15)
    shortest = orjson.dumps(numbers[doubtful], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    same = shortest.replace(b".0,", b",").decode() == ",".join(texts[doubtful].to_numpy(object)) + ","
    return pd.Series(numbers, texts.index, name=texts.name) if same else None


def _sample_matches(pattern: re.Pattern[str], texts: "pd.Series[Any]") -> bool:
    sample = sample_of(texts)
    return bool(sample) and all(pattern.fullmatch(text_of(cell)) for cell in sample)
