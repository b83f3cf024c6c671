"""Formats that hold one matrix and at most its labels: FPS fingerprints, Matrix Market, and PHYLIP's distances."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.engine.machine import require_memory
from distal.errors import DistalError, option
from distal.files.read.formats.text import FormatFile
from distal.files.read.sheet import Sheet
from distal.tables.bits import Bits

#: The most rows or columns that a Matrix Market file may claim. Each takes memory, even if it has no entry.
MAX_SIDE = 100_000_000
#: The columns that a row of a PHYLIP matrix has, given its position and the number of rows.
_SHAPES: tuple[Callable[[int, int], range], ...] = (
    lambda row, n: range(n),
    lambda row, n: range(row + 1),
    lambda row, n: range(row, n),
    lambda row, n: range(row),
    lambda row, n: range(row + 1, n),
)
_FIRST_NUMBER = re.compile(r"\s(?=[-+]?\.?\d[\d.eE+-]*(?:\s|$))")


def fps(text: FormatFile) -> Sheet:
    """Under the lines that start with #, each has a fingerprint in hexadecimal, its id, and perhaps more fields."""
    start = next((at for at, line in enumerate(text.lines) if not line.startswith("#")), len(text.lines))
    sep = text.sep if any(text.sep in line for line in text.lines[start : start + 1]) else None
    fields = pd.DataFrame([line.split(sep) for line in text.lines[start:] if line.strip()], dtype=object)
    if not len(fields):
        raise DistalError("this FPS file has no fingerprints. Export it again.")
    labels = pd.Index(fields[1].tolist(), name="id") if fields.shape[1] > 1 else pd.RangeIndex(len(fields))
    bits = Bits.from_hex(fields[0].tolist(), labels)
    if stated := re.search(r"(?m)^#num_bits=\s*(\d{1,9})", "\n".join(text.lines[:start])):
        n_bits, packed = int(stated[1]), bits.packed.copy()
        spare = bits.n_bits - n_bits
        if not 0 <= spare < 8 or (packed[:, -1].astype(int) >> (8 - spare)).any():
            raise DistalError(f"its header says num_bits={n_bits}, which its fingerprints do not fit. Mend the header.")
        # FPS fills a byte from its lowest bit, so the padding of the last byte comes first.
        packed[:, -1] <<= spare
        bits = Bits(packed, n_bits)
    about = fields.iloc[:, 2:].rename(columns=lambda at: f"column{at + 1}")
    return Sheet.beside(bits, about.set_axis(labels))


def matrix_market(text: FormatFile) -> Sheet:
    """A sparse or dense matrix with no labels, which SciPy reads."""
    from scipy.io import mminfo, mmread

    try:
        height, width, entries, *_ = mminfo(io.BytesIO(text.data))
        if max(height, width) > MAX_SIDE or entries > len(text.data):
            raise ValueError(f"it claims {entries:,} entries in {height:,} rows by {width:,} columns")
        require_memory(64 * entries + 16 * (height + width), "reading it", "Save only the rows that you need.")
        values = mmread(io.BytesIO(text.data), spmatrix=False)
    except DistalError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise DistalError(f"it is a damaged Matrix Market file ({str(error).rstrip('.')}). Save it again.") from None
    return Sheet.beside(values, pd.DataFrame(index=pd.RangeIndex(values.shape[0])))


class _Misfit(Exception):
    """The lines do not have the shape that was tried. The argument is the first that does not."""


def phylip(text: FormatFile) -> Sheet:
    """The number of rows, then each one's name and distances, which may go on over several lines.

    Nothing in the file says whether it is square or a triangle, or how a name ends, so each way is tried. A wrong way
    fails within a row or two. An absent diagonal is left as NaN.
    """
    (_, count), *lines = ((number, line) for number, line in enumerate(text.lines, 1) if line.strip())
    if text.sep in ",;" and (text.sep in count or len(lines[-1][1].split()) == 1):  # saved by a spreadsheet
        lines = [(number, line.replace(text.sep, "\t")) for number, line in lines]
    lines = [(number, re.sub(r"(?<=\s)NA(?!\S)", "nan", line) if "NA" in line else line) for number, line in lines]
    n, reached = int(count.strip(' \t,;"')), 0
    for split, shape in product((_at_first_space, _at_tab, _at_column_ten, _at_first_number), _SHAPES):
        try:
            names, rows = zip(*_phylip_rows(lines, n, shape, split), strict=True)
        except _Misfit as misfit:
            reached = max(reached, misfit.args[0])
            continue
        require_memory(16 * n * n, "the matrix", "Save it as .npy, which is read a piece at a time.")
        square = np.full((n, n), np.nan)
        for at, values in enumerate(rows):
            columns = shape(at, n)
            square[at, columns.start : columns.stop] = values
            if shape is not _SHAPES[0]:
                square[columns.start : columns.stop, at] = values
        about = pd.DataFrame(index=pd.Index(names))
        return Sheet.beside(square, about, names, holds_distances=True)
    raise DistalError(
        f"its first line announces a PHYLIP matrix of {n:,} rows, but "
        + (f"line {reached} does not fit one, square or triangular" if reached <= lines[-1][0] else "it ends early")
        + f". Mend it or, if it is a plain table under a title, give {option('header')} or {option('lines')}."
    )


def _phylip_rows(
    lines: list[tuple[int, str]], n: int, shape: Callable[[int, int], range], split: Callable[[str], tuple[str, str]]
) -> Iterator[tuple[str, NDArray[np.float64]]]:
    rest, past_the_end = iter(lines), (lines[-1][0] + 1, "")
    for at in range(n):
        number, line = next(rest, past_the_end)
        (name, line), wanted = split(line), len(shape(at, n))
        words = line.split()
        while name and len(words) < wanted:
            number, line = next(rest, past_the_end)
            if not line:
                raise _Misfit(number)
            words += (more := line.split())
            _distances(more[:1], number)  # a name here means that the row was short
        if not name or len(words) != wanted:
            raise _Misfit(number)
        values, columns = _distances(words, number), shape(at, n)
        # A number that ends a name, as in "Strain 12", would otherwise pass for one more distance.
        if at in columns and shape is not _SHAPES[0] and values[at - columns.start] != 0:
            raise _Misfit(number)
        yield name, values
    if extra := next(rest, None):
        raise _Misfit(extra[0])


def _distances(words: list[str], number: int) -> NDArray[np.float64]:
    try:
        return np.array(words, np.float64)
    except ValueError:
        raise _Misfit(number) from None


def _at_first_space(line: str) -> tuple[str, str]:
    name, *rest = line.split(None, 1) or [""]
    return name, "".join(rest)


def _at_tab(line: str) -> tuple[str, str]:
    name, _, rest = line.partition("\t")
    return name.strip(), rest


def _at_column_ten(line: str) -> tuple[str, str]:
    """PHYLIP's own rule: a name is ten characters, may hold spaces, and may touch the first distance."""
    return line[:10].strip(), line[10:]


def _at_first_number(line: str) -> tuple[str, str]:
    name, *rest = _FIRST_NUMBER.split(line.strip(), 1)
    return name.strip(), "".join(rest)
