"""A table as a terminal shows it."""

import shutil
import unicodedata

import pandas as pd

from distal.analysis.wording import cells, counted, printable
from distal.files.write.writing import flat

_MAX_ROWS, _MAX_CELL_WIDTH = 20, 40


def _width(text: str) -> int:
    """Count the terminal's cells that a text fills."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def preview(frame: pd.DataFrame, most: int = _MAX_ROWS, last: int = 0, hint: bool = True) -> list[str]:
    """Return the first rows as aligned lines, with as many columns as fit. The `last` columns are always shown."""
    table, room = flat(frame.head(most)), shutil.get_terminal_size().columns
    count = table.shape[1]
    shown: dict[int, list[str]] = {}
    for position in dict.fromkeys([0, *range(max(0, count - last), count), *range(count)]):
        final = len(shown) == count - 1 and not hint
        widest = max(_MAX_CELL_WIDTH, room - 5 if final else 0)
        column = _aligned(str(table.columns[position]), table.iloc[:, position], widest)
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


def _aligned(name: str, column: "pd.Series[float]", most: int) -> list[str]:
    texts = [text if len(text) <= most else text[: most - 3] + "..." for text in (printable(name), *cells(column))]
    gaps = [" " * (max(map(_width, texts)) - _width(text)) for text in texts]
    return [gap + text if column.dtype.kind in "iuf" else text + gap for gap, text in zip(gaps, texts, strict=True)]
