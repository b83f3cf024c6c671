"""CSV and its kin to a grid of cells."""

import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from distal import tuning
from distal.errors import DistalError, option
from distal.files.read import eurostat
from distal.files.read.dialect import UTF8, decoded, encoding_notes, open_binary, records, separator
from distal.files.read.grid import Grid, stripped
from distal.files.read.large import LargeGrid
from distal.files.read.sheet import Reading
from distal.files.read.table_start import SAMPLE_ROWS

_SAMPLE_CELLS = 20_000


def delimited_grid(source: Path | bytes, reading: Reading) -> Grid:
    """Return the cells of a text file, given as its path or its contents."""
    with open_binary(source) as file:
        if not eurostat.SIGNATURE.match(start := file.read(1024)):
            return _decoded_grid(source, reading)
        data, notes = eurostat.without_flags(start + file.read())
    grid = _decoded_grid(data, replace(reading, sep=reading.sep or "\t"))
    grid.notes += notes
    return grid


def _decoded_grid(source: Path | bytes, reading: Reading) -> Grid:
    if isinstance(source, Path):
        with source.open("rb") as file:
            start = file.read(tuning.SMALL_FILE_BYTES) + file.readline()
            start += b"".join(islice(file, max(0, SAMPLE_ROWS - start.count(b"\n"))))
            # pandas reads on all cores only from a path, and only UTF-8.
            if file.peek(1) and b"\0" not in start and not reading.encoding:
                head, encoding = decoded(start)
                if encoding == UTF8:
                    return _grid(head, source, reading)
            source = start + file.read()
    text, encoding = decoded(source, reading.encoding)
    if text.count("\0", 0, 4096) > min(len(text), 4096) // 3:
        raise DistalError(f"it is not text, or is UTF-16 without a mark. Save it as CSV, or give {option('encoding')}.")
    cut = re.compile(rf"(?:[^\r\n]*+[\r\n]++){{1,{SAMPLE_ROWS}}}").match(text, tuning.SMALL_FILE_BYTES)
    head = text[: cut.end()] if cut else text
    grid = _grid(head, text.encode() if len(head) < len(text) else None, reading)
    grid.notes[:0] = [] if reading.encoding else encoding_notes(encoding)
    return grid


def _grid(head: str, source: Path | bytes | None, reading: Reading) -> Grid:
    """Return the grid of a text that is all in `head` or, if there is a `source`, begins with it."""
    sep = reading.sep or separator(head, spaces=not reading.free_text)
    given = reading.sep or sep in ",\t"
    notes = [] if given else [f"split cells at {sep!r} ({option('sep', 'space' if sep == ' ' else sep)})"]
    likely = {",": ".", ";": ".,"}.get(sep, "")
    if source is None:
        # The parser skips spaces before an opening quote, but not after a closing one.
        head = head if sep == " " else re.sub(rf'(?<!")" +(?=[{re.escape(sep)}\r\n]|$)', '"', head)
        found = list(records(io.StringIO(head, newline=""), sep))
        cells, lines = [stripped(row) for _, row in found], [line for line, _ in found]
        return Grid(cells, lines, "line", likely, notes, head.encode(), sep)
    grid = LargeGrid([], [], "line", likely, notes, source, sep)
    above = max(reading.header or 0, reading.span[0])
    rows = grid.walk() if above > 1 else records(io.StringIO(head, newline=""), sep, whole=False)
    # The wider the rows, the fewer are needed to find the header and the columns' kinds.
    width = 1 + head.count(sep) // (1 + head.count("\n") + head.count("\r"))
    found = list(islice(rows, above + min(5 * SAMPLE_ROWS, max(12, _SAMPLE_CELLS // width))))
    grid.rows, grid.numbers = [stripped(row) for _, row in found], [line for line, _ in found]
    return grid
