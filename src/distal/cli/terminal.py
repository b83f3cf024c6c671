"""What people read: messages, notes and previews. Nothing in a label can steer the terminal."""

import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import TextIO

import pandas as pd

from distal.diagnose.wording import cells, counted, printable
from distal.files.writing import flat

#: Warnings wait here for the result, so that a run that fails shows its error alone.
pending: list[str] = []

_ROWS, _CELL = 20, 40


def say(text: str, stream: TextIO | None = None) -> None:
    """Write one message to standard error, wrapped at spaces if that is a terminal."""
    stream, text = stream or sys.stderr, printable(text)
    if stream.isatty():
        width = shutil.get_terminal_size().columns
        text = textwrap.fill(text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    show([text], stream)


def show(lines: Iterable[str], stream: TextIO) -> None:
    """Write lines that are printable already, in whatever the stream can encode."""
    encoding = stream.encoding or "utf-8"
    stream.write("".join(f"{line}\n" for line in lines).encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def tell(notes: Iterable[str], quiet: bool) -> None:
    """Show the notes, and then the warnings, each once."""
    warned = dict.fromkeys(pending)
    pending.clear()
    for note in () if quiet else dict.fromkeys(notes):
        if note not in warned:
            say(f"note: {note}")
    for warning in warned:
        say(f"warning: {warning}")


def _width(text: str) -> int:
    """Count the terminal's cells that a text fills."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def preview(frame: pd.DataFrame, most: int = _ROWS, last: int = 0, hint: bool = True) -> list[str]:
    """Return the first rows, aligned, in as many columns as fit, and always in the `last`, which are the answer."""
    table, room = flat(frame.head(most)), shutil.get_terminal_size().columns
    count = table.shape[1]
    shown: dict[int, list[str]] = {}
    for position in dict.fromkeys([0, *range(max(0, count - last), count), *range(count)]):
        column = _aligned(str(table.columns[position]), table.iloc[:, position])
        room -= _width(column[0]) + 2
        if room < 3 and len(shown) > last:
            break
        shown[position] = column
    if hidden := [position for position in range(count) if position not in shown]:
        shown[hidden[0]] = ["..."] * (len(table) + 1)
    lines = ["  ".join(row).rstrip() for row in zip(*(shown[position] for position in sorted(shown)), strict=True)]
    if left := [
        counted(n, f"more {noun}") for n, noun in ((len(frame) - len(table), "row"), (len(hidden), "column")) if n
    ]:
        lines.append(f"... and {' and '.join(left)}." + hint * " To get it all, add -o result.csv or -o result.xlsx.")
    return lines


def _aligned(name: str, column: "pd.Series[float]") -> list[str]:
    texts = [text if len(text) <= _CELL else text[: _CELL - 3] + "..." for text in (printable(name), *cells(column))]
    gaps = [" " * (max(map(_width, texts)) - _width(text)) for text in texts]
    return [gap + text if column.dtype.kind in "iuf" else text + gap for gap, text in zip(gaps, texts, strict=True)]
