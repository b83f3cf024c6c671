"""Strings as rows to measure. They are taken as they stand: letter case, spaces and accents all count."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from distal.errors import DistalError, named, option
from distal.formulas.sequences import Sequences
from distal.tables.ragged import Ragged

#: The most code points in a string. Two of this length take about a minute under Levenshtein's distance.
MAX_STRING_LENGTH = 1_000_000


def _is_null(cell: Any) -> bool:
    pandas_null = getattr(sys.modules.get("pandas"), "NA", None)
    return cell is None or cell is pandas_null or (isinstance(cell, float) and cell != cell)


def _code_points(cells: Sequence[str]) -> Sequences:
    """Lay strings end to end. Their ends are marked with NUL and found at once, which is quicker than asking each."""
    codes = np.frombuffer("\0".join(cells).encode("utf-32-le", "surrogatepass"), "<i4").astype(np.int32, copy=False)
    if len(marks := np.flatnonzero(~(kept := codes != 0))) != len(cells) - 1:
        marks = np.cumsum(np.fromiter(map(len, cells), np.int64, len(cells)) + 1)[:-1] - 1
        kept[:], kept[marks] = True, False
    return Sequences.cut(codes[kept], np.diff(marks, prepend=-1, append=len(codes))[: len(cells)] - 1)


def text_rows(cells: Sequence[Any], place: Callable[[int], str]) -> Ragged:
    """Return strings as rows of code points, and nulls as gaps. `place` names a row for a message."""
    gaps: list[int] = []
    try:
        strings = _code_points(cells)
    except TypeError:
        gaps = [row for row, cell in enumerate(cells) if not isinstance(cell, str)]
        for row in (row for row in gaps if not _is_null(cells[row])):
            fix = "Decode it." if isinstance(cells[row], bytes) else "Give one string for each row."
            raise DistalError(f"{place(row)} holds {repr(cells[row])[:40]}, which is not a string. {fix}") from None
        strings = _code_points([cell if isinstance(cell, str) else "" for cell in cells])
    lengths = strings.lengths
    if lengths.max(initial=0) > MAX_STRING_LENGTH:
        row = int(lengths.argmax())
        raise DistalError(
            f"the string in {place(row)} has {lengths[row]:,} characters, and the limit is {MAX_STRING_LENGTH:,}. "
            "Shorten it, or remove the row."
        )
    rows = Ragged.of(strings)
    rows.numbers[gaps] = np.nan
    return rows


def given_strings(data: Any, name: str, measure: str) -> Ragged:
    """Return the rows of a list, an array or a Series of strings, or of a table with one column of them."""
    shape: Sequence[int] = getattr(data, "shape", ())
    if len(shape) == 2 and shape[1] == 1 and not hasattr(data, "nnz"):
        data = data.tolist() if isinstance(data, np.ndarray) else np.asarray(data).tolist()
    elif len(shape) == 1 or hasattr(data, "to_pylist"):
        data = data.tolist() if hasattr(data, "tolist") else np.asarray(data, object).tolist()
    elif shape or not isinstance(data, list | tuple):
        found = f"has shape {shape}" if shape else f"is a {type(data).__name__}"
        raise DistalError(
            f"{measure} compares strings, and {name} {found}. Give a list of strings, or one column of them. To "
            f"measure text beside other columns, use distal.fit with {option('types', {'name': 'text'})}."
        )
    if len(data) and isinstance(data[0], list | tuple):
        data = [row[0] if isinstance(row, list | tuple) and len(row) == 1 else row for row in data]
    return text_rows(data, lambda row: f"{named('row', [row])} of {name}")
