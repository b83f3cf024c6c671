"""The body of a large text file, parsed by pandas on all cores.

pandas pads short rows and forgives stray quotes without a word. Counting separators and line ends shows cheaply that
neither happened; only otherwise is the file walked row by row.
"""

import io
import mmap
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal import tuning
from distal.engine.machine import cores, require_memory
from distal.files.read.dialect import decoded, encoding_notes, open_binary, records
from distal.files.read.grid import Body, Grid, Row, decimal_mark, is_blank, stripped
from distal.tables.cells import CellRules, have_one_width
from distal.tables.tokens import GAPS, GAPS_AMONG_NUMBERS

#: Before 3.1, pandas rounds a float correctly only if asked to.
_EXACT_FLOATS = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
_PADDED_START = re.compile(rb'\n"?0\d')
#: What pandas would not leave as text.
_CONVERTIBLE = re.compile(r"[-+]?[\d.,]*(e[-+]?\d+)?|[-+]?inf(inity)?|nan|true|false", re.IGNORECASE)


@dataclass
class LargeGrid(Grid):
    """The first rows of a large UTF-8 text, and where the rest is."""

    #: The line of every row, once it has been needed.
    _lines: Sequence[int] | None = None

    def walk(self) -> Iterator[tuple[int, list[str]]]:
        """Yield all the rows, with their lines. A byte that is not UTF-8 is left for pandas to find."""
        with open_binary(self.source) as file:
            yield from records(io.TextIOWrapper(file, "utf-8-sig", "replace", newline=""), self.sep)

    def number(self, position: int) -> int:
        if position < len(self.numbers):
            return self.numbers[position]
        if self._lines is None:
            self._lines = [line for line, _ in self.walk()]
        return self._lines[position]

    def most_cells(self, first: int) -> int:
        return max(len(cells) for _, cells in islice(self.walk(), first, None))

    def body(self, first: int, width: int, plain: Sequence[bool], rules: CellRules) -> Body:
        size = self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)
        require_memory(2 * size, "reading it", "Split the file, or save only the columns that you need.")
        try:
            return self._body(first, width, plain, rules)
        except UnicodeDecodeError:
            # Only the start of a file on disk has been decoded so far.
            assert isinstance(self.source, Path)
            text, encoding = decoded(self.source.read_bytes())
            self.source = text.encode()
            self.notes[:0] = encoding_notes(encoding)
            return self._body(first, width, plain, rules)

    def columns(self, first: int, width: int, wanted: list[int], rules: CellRules) -> pd.DataFrame:
        frame = self._parsed(first, width, wanted, wanted, rules, usecols=wanted)
        return self._walked().columns(first, width, wanted, rules) if frame is None else frame

    def _walked(self) -> Grid:
        return Grid([stripped(row) for _, row in self.walk()], [])

    def _body(self, first: int, width: int, plain: Sequence[bool], rules: CellRules) -> Body:
        rows = self.rows[first:]
        text = [column for column in range(width) if not plain[column]]
        # Naming a column's type slows pandas down, and one that starts with words stays text anyway.
        forced = [c for c in text if all(_CONVERTIBLE.fullmatch(row[c] or "") for row in rows[:20] if c < len(row))]
        usual, odd, frame = max(width, mode(map(len, rows))), dict[int, Row](), None
        if all(len(row) == usual for row in rows):
            frame = self._parsed(first, usual, text, forced, rules)
        if frame is None or (frame := self._if_regular(frame, first, width)) is None:
            odd = self._odd_rows(first, width)
            frame = self._parsed(first, width, text, forced, rules, usecols=range(width))
        if frame is None:
            return self._walked().body(first, width, plain, rules)
        # Where text turns up far down among numbers, or numbers among text, pandas leaves a mixture of the two.
        mixed = [c for c, dtype in enumerate(frame.dtypes) if not _is_as_expected(frame, c, dtype, plain[c])]
        if plain[0] and 0 not in mixed and self._may_hide_labels(frame[0], [row[0] for row in rows if row]):
            mixed.insert(0, 0)
        leading = range(min(width, tuning.WIDE_FILE_COLUMNS))
        mixed += [c for c in leading if plain[c] and c not in mixed and _may_hide_codes(frame, c, rows)]
        if mixed:
            again = self._parsed(first, width, mixed, mixed, rules, usecols=mixed)
            assert again is not None
            for column in mixed:
                frame[column] = again[column]
        return Body(frame, odd)

    def _parsed(
        self, first: int, width: int, text: list[int], forced: list[int], rules: CellRules, **more: Any
    ) -> pd.DataFrame | None:
        # Listing gaps by column is slow in a wide table. There, a column with a rarer spelling is read again as text.
        usual = (*GAPS, *GAPS_AMONG_NUMBERS) if width <= tuning.WIDE_FILE_COLUMNS else ()
        gaps = ["", *(rules.na if rules.na is not None else {*rules.gaps, *usual})]
        by_column = text and any(gaps)
        more |= _EXACT_FLOATS
        more["na_values"] = dict.fromkeys(range(width), gaps) | {column: [""] for column in text} if by_column else gaps
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            try:
                frame: pd.DataFrame = pd.read_csv(
                    self.source.absolute() if isinstance(self.source, Path) else io.BytesIO(self.source),
                    sep=self.sep,
                    header=None,
                    names=range(width),
                    skiprows=first,
                    skip_blank_lines=False,
                    # This adds a fifth to the time, so it is off for plain numbers. A padded one is read again as text.
                    skipinitialspace=bool(text) or "usecols" in more or self.sep == " ",
                    compression=None,
                    dtype=dict.fromkeys(forced, "str") or None,
                    keep_default_na=False,
                    decimal="." if self.sep == "," else decimal_mark(rules),
                    **more,
                )
            except pd.errors.ParserError:
                return None
        frame.index = pd.RangeIndex(first, first + len(frame))
        return frame

    def _may_hide_labels(self, numbers: "pd.Series[Any]", first: list[str | None]) -> bool:
        """Tell whether a first column that starts with distinct integers goes on to labels such as 007 or 1.10."""
        if len(set(first)) < len(first) or not all(cell and cell.isdigit() for cell in first):
            return False
        if numbers.dtype.kind != "i":
            return True
        return not (np.diff(numbers) == 1).all() and _PADDED_START.search(self._bytes()) is not None

    def _odd_rows(self, first: int, width: int) -> dict[int, Row]:
        odd, lines = {}, list(self.numbers[:first])
        for position, (line, cells) in islice(enumerate(self.walk()), first, None):
            lines.append(line)
            if len(cells) != width or not cells[0].strip():
                row = stripped(cells)
                if len(row) < width or is_blank(row) or not is_blank(row[width:]):
                    odd[position] = row
        self._lines = lines
        return odd

    def _if_regular(self, frame: pd.DataFrame, first: int, width: int) -> pd.DataFrame | None:
        """Return the frame, less the blank lines at its end, if it is sure that each row is whole."""
        if frame.shape[1] > width and frame.iloc[:, width:].notna().any(axis=None):
            return None
        data = self._bytes()
        ending = data[-4096:]
        ending = ending[len(ending.rstrip(b"\r\n")) :]
        frame = frame.iloc[: len(frame) - max(0, len(ending.splitlines()) - 1)]
        texts = [column for column, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
        padded = frame[frame.columns[-1]].hasnans
        counts = _counts(data, self.sep * padded + '"' * bool(texts))
        if padded and (counts[self.sep] != self._separators(frame, first, texts) or _has_empty_row(frame)):
            return None
        # Two stray quotes make one cell of all the lines between them.
        lines = self.numbers[first] - 2 + len(frame) + ending.count(b"\n")
        if counts.get('"') and _counts(data, "\n")["\n"] != lines:
            return None
        self._lines = range(self.numbers[first] - first, self.numbers[first] + len(frame))
        return frame.iloc[:, :width] if frame.shape[1] > width else frame

    def _separators(self, frame: pd.DataFrame, first: int, texts: list[int]) -> int:
        """Return how many separators the file has if no row is short."""
        above = sum(self.sep.join(cell or "" for cell in row).count(self.sep) for row in self.rows[:first])
        holders = (frame[c] for c in texts if any(self.sep in (row[c] or "") for row in self.rows[first:]))
        quoted = sum(int(column.astype("str").str.count(re.escape(self.sep)).sum()) for column in holders)
        return above + quoted + len(frame) * (frame.shape[1] - 1)

    def _bytes(self) -> bytes | mmap.mmap:
        if not isinstance(self.source, Path):
            return self.source
        with self.source.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _is_as_expected(frame: pd.DataFrame, column: int, dtype: Any, plain: bool) -> bool:
    return dtype.kind in "iuf" if plain else dtype.kind == "O" and pd.api.types.infer_dtype(frame[column]) == "string"


def _may_hide_codes(frame: pd.DataFrame, column: int, first: list[Row]) -> bool:
    """Tell whether a column that starts with digits of one width has a smaller number, which may have had a 0."""
    cells = [row[column] for row in first if column < len(row) and row[column] and row[column] not in GAPS]
    return have_one_width(cells) and bool(frame[column].min() < 10 ** (len(cells[0]) - 1))


def _has_empty_row(frame: pd.DataFrame) -> bool:
    rows = np.flatnonzero(frame[0].isna())
    return bool(len(rows)) and bool(frame.take(rows).isna().all(axis=1).any())


def _counts(data: bytes | mmap.mmap, marks: str) -> dict[str, int]:
    """Count each character, on all cores, in blocks that stay in the cache."""

    def count(codes: NDArray[np.uint8]) -> NDArray[np.intp]:
        blocks = np.array_split(codes, 1 + len(codes) // (1 << 19))
        return np.asarray(np.sum([[np.count_nonzero(b == ord(mark)) for mark in marks] for b in blocks], axis=0))

    with ThreadPoolExecutor(threads := cores()) as pool:
        totals = np.sum(list(pool.map(count, np.array_split(np.frombuffer(data, np.uint8), threads))), axis=0)
    return dict(zip(marks, totals.tolist(), strict=True))
