"""CSV and its kin to a grid of cells."""

import csv
import io
import mmap
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from distal.engine.machine import require_memory
from distal.errors import DistalError, option
from distal.files.grid import Body, Grid, Row, is_blank, stripped
from distal.files.layout import ROWS
from distal.files.sheet import Reading
from distal.tables.cells import Rules

#: A file up to this size is read cell by cell. Of a larger one that much is, and pandas parses the rest.
HEAD = 1 << 18

#: In order of trust: bytes that are valid UTF-8 are next to never anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = {"\t": "tab", ";": ";", "|": "|", ",": ",", " ": "space"}
_QUOTED = re.compile(r'(?<![^,;\t| \r\n])"[^"]*(?:""[^"]*)*"')
_USUAL_GAPS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
#: Before 3.1, pandas rounds a float correctly only if asked to.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def delimited_grid(source: Path | bytes, reading: Reading) -> Grid:
    """Return the cells of a text file, given as its path or its contents."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            head = file.read(HEAD) + b"".join(islice(file, 1))
            head += b"".join(islice(file, max(0, ROWS - head.count(b"\n"))))
            whole = not file.read(1)
        # pandas reads on all cores only from a path, and only UTF-8.
        if whole or b"\0" in head or reading.encoding or _decoded(head, None)[1] != "utf_8":
            return delimited_grid(head if whole else source.read_bytes(), reading)
        return _grid(_decoded(head, None)[0], source, reading)
    text, encoding = _decoded(source, reading.encoding)
    if text.count("\0", 0, 4096) > min(len(text), 4096) // 8:
        raise DistalError(f"it is not text, or is UTF-16 without a mark. Save it as CSV, or give {option('encoding')}.")
    end = re.compile(rf"(?:[^\r\n]*[\r\n]+){{1,{ROWS}}}").match(text, HEAD)
    grid = (
        _grid(text[: end.end()], text.encode(), reading)
        if end and end.end() < len(text)
        else _grid(text, None, reading)
    )
    if encoding != "utf_8" and not reading.encoding:
        grid.notes.insert(0, f"read the text as {encoding} ({option('encoding', encoding)})".replace("utf_", "utf-"))
    return grid


def _decoded(data: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError as error:
            raise DistalError(f"it is not in {option('encoding', encoding)}: {error}.") from None
    matches = list(from_bytes(data, cp_isolation=_ENCODINGS, threshold=np.inf, enable_fallback=False, steps=1))
    for name in _ENCODINGS:
        for match in matches:
            if name in match.could_be_from_charset:
                return str(match).removeprefix("\ufeff"), name
    raise DistalError(f"it is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with {option('encoding')}.")


def _separator(head: str) -> str:
    """Sniff the rows of the commonest shape, and the header above them. Titles and ragged rows would mislead."""
    lines = [line for line in _QUOTED.sub("x", head).splitlines()[: 2 * ROWS] if line.strip(" ,;\t|")] or [""]
    marks = "\t;|," if 2 * sum(bool(re.search("[\t;|,]", line)) for line in lines) >= len(lines) else " "
    shapes = [re.sub(f"[^{marks}]+", "", line if marks != " " else " ".join(line.split())) for line in lines]
    usual = mode(reversed([shape for shape in shapes[len(shapes) // 2 :] if shape] or [""]))
    if not usual or (marks == " " and 2 * shapes.count(usual) < len(shapes)):
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    return sniffer.sniff(
        "\n".join([shapes[max(0, shapes.index(usual) - 1)], *islice(cycle([usual]), 39)]), marks
    ).delimiter


def _records(text: io.TextIOBase, sep: str, whole: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line. The text may break off inside quotes unless it is `whole`."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    reader, line = csv.reader(text, delimiter=sep, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if whole or text.read(1):
            raise DistalError(
                f"the quotes of the row that starts in line {line} do not pair up ({error}). Put quotes round a whole "
                'cell, and write a quote inside it as "".'
            ) from None


def _grid(head: str, source: Path | bytes | None, reading: Reading) -> Grid:
    """Return the grid of a text that is all in `head` or, if there is a `source`, begins with it."""
    if source is not None and (reading.lines or (reading.header or 0) > ROWS // 2):
        return _grid(_decoded(source.read_bytes() if isinstance(source, Path) else source, None)[0], None, reading)
    sep = reading.sep or _separator(head[: 4 * HEAD])
    notes = [] if reading.sep or sep in ",\t" else [f"split cells at {sep!r} ({option('sep', _SEPARATORS[sep])})"]
    if source is None and sep != " ":
        head = re.sub(rf'(?<!")" +(?=[{re.escape(sep)}\r\n]|$)', '"', head)
    records = _records(io.StringIO(head, newline=""), sep, whole=source is None)
    found = list(records if source is None else islice(records, 2 * ROWS))
    rows, lines = [stripped(row) for _, row in found], [line for line, _ in found]
    likely = {",": ".", ";": ".,"}.get(sep, "")
    if source is None:
        return Grid(rows, lines, "line", likely, notes)
    return _LargeGrid(rows, lines, "line", likely, notes, source, sep)


@dataclass
class _LargeGrid(Grid):
    """The first rows of a large UTF-8 text. Its body comes from pandas, and is walked row by row only if irregular."""

    source: Path | bytes = b""
    sep: str = ","

    def _walk(self) -> Iterator[tuple[int, list[str]]]:
        with self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source) as file:
            yield from _records(io.TextIOWrapper(file, "utf-8-sig", newline=""), self.sep)

    @cached_property
    def _all_numbers(self) -> Sequence[int]:
        return np.fromiter((line for line, _ in self._walk()), np.int64).tolist()

    def number(self, position: int) -> int:
        return (self.numbers if position < len(self.numbers) else self._all_numbers)[position]

    def body(self, first: int, width: int, plain: Sequence[bool], rules: Rules) -> Body:
        size = self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)
        require_memory(2 * size, "reading it", "Split the file, or save it as Parquet with only the columns you need.")
        try:
            return self._body(first, width, plain, rules)
        except UnicodeDecodeError:
            # Only the start of a file on disk has been decoded so far.
            assert isinstance(self.source, Path)
            text, encoding = _decoded(self.source.read_bytes(), None)
            self.source = text.encode()
            self.notes.append(f"read the text as {encoding} ({option('encoding', encoding)})")
            return self._body(first, width, plain, rules)

    def _body(self, first: int, width: int, plain: Sequence[bool], rules: Rules) -> Body:
        usual = max(width, mode(map(len, self.rows[first:])))
        frame = None
        if all(len(row) == usual for row in self.rows[first:]):
            frame = self._parsed(first, usual, plain, rules)
        odd: dict[int, Row] = {}
        if frame is None or (frame := self._if_regular(frame, first, width)) is None:
            for position, (_, cells) in islice(enumerate(self._walk()), first, None):
                if len(cells) != width or not cells[0].strip():
                    row = stripped(cells)
                    if len(row) < width or is_blank(row) or not is_blank(row[width:]):
                        odd[position] = row
            frame = self._parsed(first, width, plain, rules, usecols=range(width))
        if frame is None:
            whole = Grid([stripped(row) for _, row in self._walk()], self._all_numbers)
            return whole.body(first, width, plain, rules)
        # pandas makes a mixture of a column that has text far down, and truth values of True and False.
        if mixed := [column for column, dtype in enumerate(frame.dtypes) if plain[column] and dtype.kind not in "iuf"]:
            again = self._parsed(first, width, [False] * width, rules, usecols=mixed)
            frame = (
                frame.assign() if again is None else pd.concat([frame.drop(columns=mixed), again], axis=1, join="inner")
            )
            frame = frame[list(range(width))]
        return Body(frame, odd)

    def _parsed(self, first: int, width: int, plain: Sequence[bool], rules: Rules, **more: Any) -> pd.DataFrame | None:
        gaps = ["", *(rules.na if rules.na is not None else {*_USUAL_GAPS, *rules.gaps, "-"})]
        text = {column: "str" for column in range(len(plain)) if not plain[column]}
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
                    skipinitialspace=True,
                    compression=None,
                    dtype=text or None,
                    keep_default_na=False,
                    na_values={column: [""] if column in text else gaps for column in range(width)} if text else gaps,
                    decimal="," if (rules.decimal or rules.likely_decimal) == "," != self.sep else ".",
                    **_EXACT,
                    **more,
                )
            except pd.errors.ParserError:
                return None
        frame.index = pd.RangeIndex(first, first + len(frame))
        return frame

    def _if_regular(self, frame: pd.DataFrame, first: int, width: int) -> pd.DataFrame | None:
        """Return the frame, less blank lines at its end, if each row has all its cells. pandas pads those that do not."""
        if frame.iloc[:, width:].notna().any(axis=None):
            return None
        data = self._bytes()
        ending = bytes(data[-4096:])
        ending = ending[len(ending.rstrip(b"\r\n")) :]
        frame = frame.iloc[: len(frame) - max(0, len(ending.splitlines()) - 1)]
        texts = [column for column, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
        if frame[frame.columns[-1]].hasnans:
            if frame[frame[0].isna()].isna().all(axis=1).any():
                return None
            inside = sum(
                self._count_in(frame[column], self.sep) for column in texts if self._starts_with(column, self.sep)
            )
            above = sum(max(0, len(row) - 1) + "".join(filter(None, row)).count(self.sep) for row in self.rows[:first])
            if _count(data, self.sep) != above + inside + len(frame) * (frame.shape[1] - 1):
                return None
        # Two stray quotes make one cell of all the lines between them.
        if texts and data.find(b'"') >= 0 and _count(data, "\n") > self.numbers[first] + len(frame) + len(ending):
            return None
        return frame.iloc[:, :width] if frame.shape[1] > width else frame

    def _starts_with(self, column: int, mark: str) -> bool:
        return any(mark in (row[column] or "") for row in self.rows if column < len(row))

    @staticmethod
    def _count_in(cells: "pd.Series[Any]", mark: str) -> int:
        return int(cells.astype("str").str.count(re.escape(mark)).sum())

    def _bytes(self) -> bytes | mmap.mmap:
        if not isinstance(self.source, Path):
            return self.source
        with self.source.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _count(data: bytes | mmap.mmap, mark: str) -> int:
    """Count a character, in blocks that stay in the cache."""
    codes, block = np.frombuffer(data, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(codes[at : at + block] == ord(mark))) for at in range(0, len(codes), block))
