"""Bytes to text, the separator, and text to rows: one library call each."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mode
from typing import IO

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from distal.errors import DistalError, option

UTF8 = "utf-8"
#: In order of trust: bytes that are valid UTF-8 are next to never anything else.
_ENCODINGS = {"utf_8": UTF8, "utf_16": "utf-16", "cp1252": "cp1252"}
#: In order of trust too: a comma is the likeliest of them to be part of a cell.
_SEPARATORS = "\t;|,"
_NOT_SEPARATORS = bytes(set(range(128)) - set(_SEPARATORS.encode()))
_QUOTED = re.compile(r'(?<![^,;\t| \r\n])"[^"]*+(?:""[^"]*+)*+"')
_WAS_QUOTED = "\ue000"  # a character for private use


def open_binary(source: Path | bytes) -> IO[bytes]:
    """Open a file that is given as its path or as its contents."""
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def contents(source: Path | bytes) -> bytes:
    """Return all the bytes of such a file."""
    return source.read_bytes() if isinstance(source, Path) else source


def decoded(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError as error:
            raise DistalError(f"it is not in {option('encoding', encoding)}: {error}.") from None
    matches = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=math.inf, enable_fallback=False, steps=1)
    for codec, name in _ENCODINGS.items():
        for match in matches:
            if codec in match.could_be_from_charset:
                return str(match).removeprefix("\ufeff"), name
    raise DistalError(f"it is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with {option('encoding')}.")


def encoding_notes(encoding: str) -> list[str]:
    """Note an inferred encoding, unless it is the usual one."""
    return [] if encoding == UTF8 else [f"read the text as {encoding} ({option('encoding', encoding)})"]


def separator(head: str, spaces: bool = True) -> str:
    """Sniff the rows of the commonest shape and the header above them, since titles and ragged rows would mislead.

    `spaces` says whether those may separate cells too.
    """
    text = _QUOTED.sub("x", head[: 1 << 21]) if '"' in head else head[: 1 << 21]
    # A shape is a line with only its separators left.
    lines = [line for line in text.splitlines()[:500] if line.strip(" " + _SEPARATORS)]
    spaced = 2 * sum(any(mark in line for mark in _SEPARATORS) for line in lines) < len(lines)
    shapes = [
        " " * (len(line.split()) - 1)
        if spaced
        else line.encode("ascii", "ignore").translate(None, _NOT_SEPARATORS).decode()
        for line in lines
    ]
    usual = mode([shape for shape in shapes[len(shapes) // 2 :] if shape] or [""])
    if not usual or (spaced and (not spaces or 2 * shapes.count(usual) <= len(shapes))):
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # The sniffer lets one line in twenty differ, so that the line above settles a tie but cannot overrule the rest.
    sample = [shapes[max(0, shapes.index(usual) - 1)][:200], *[usual[:200]] * 49]
    return sniffer.sniff("\n".join(sample), " " if spaced else _SEPARATORS).delimiter


def records(text: io.TextIOBase, sep: str, whole: bool = True) -> Iterator[tuple[int, list[str]]]:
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


def quoted_cells(text: str, sep: str, column: int) -> NDArray[np.bool_]:
    """Tell for each row whether its cell in a column is in quotes, which the csv module forgets."""
    start = rf"(?:^|(?<=[{re.escape(sep)}\r\n]))" + " *+" * (sep != " ")
    marked = re.sub(rf'{start}"[^"]*+(?:""[^"]*+)*+"', _WAS_QUOTED, text)
    rows = records(io.StringIO(marked, newline=""), sep)
    return np.array([len(row) > column and row[column].startswith(_WAS_QUOTED) for _, row in rows], bool)
