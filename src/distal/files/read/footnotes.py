"""The lines of notes under a table.

A note has no value in the columns of numbers and dates. But a row of data may have none either, if its label is
followed by gaps or stray tokens. So the notes must start with a further sign, such as "Source:" or a blank row.
"""

import re
from typing import Any

import pandas as pd

from distal import tuning
from distal.files.read.grid import Row, stripped
from distal.files.read.table_start import TableStart
from distal.tables.cells import CellRules, as_date, as_numeral, text_of

_FOOTNOTE = re.compile(
    r"(?:data )?(?:sources?|notes?|quelle)\b.*|[*†©#] .*|```|\(\d+ rows.*\)", re.IGNORECASE | re.DOTALL
)
_SENTENCE = re.compile(r".*: .*|(?:\S++ ){2,}+\S+\.|(?:\S++ ){6,}.*", re.DOTALL)
#: The most lines of notes that are looked for.
_MAX_NOTE_LINES = 200

#: The cells of a row that are not empty, by column.
FilledCells = dict[int, Any]


def count_footnotes(frame: pd.DataFrame, blank: set[int], layout: TableStart, rules: CellRules) -> int:
    """Count the rows of notes at the end of a body. `blank` has the positions of the blank rows that it had."""
    ending = frame.iloc[-_MAX_NOTE_LINES:, : tuning.WIDE_FILE_COLUMNS].to_numpy(object)
    typed, width = {*layout.numbers, *layout.dates}, frame.shape[1]
    data, count, heading = [_filled(row[: tuning.WIDE_FILE_COLUMNS]) for row in layout.sample[:5]], 0, 0
    for back in range(1, len(ending)):
        cells = _filled(stripped(ending[-back].tolist()))
        if not cells or not isinstance(first := cells[min(cells)], str) or as_numeral(first):
            break
        if (_FOOTNOTE.fullmatch(first) and not any(map(as_numeral, cells.values()))) or _is_detail(cells, data[0]):
            count = back
            continue
        in_typed = [cell for at, cell in cells.items() if at in typed and not rules.is_gap(cell, among_numbers=True)]
        has_values = any(as_numeral(cell) or as_date(cell) for cell in in_typed)
        has_words = bool(in_typed) and not has_values and width > 1
        alone = (len(cells) == 1 and width > 1) or (len(cells) == 2 and width > 4)
        if not (alone or has_words):
            break
        if has_words and _is_scattered(cells, data[0]):
            count, heading = back, back + 1
        elif frame.index[-back] - 1 in blank or (len(cells) == 1 and _is_prose(cells, data, back == heading)):
            count = back
        elif has_values and not count:
            break
    return count


def _filled(row: Row) -> FilledCells:
    return {column: cell for column, cell in enumerate(row) if not pd.isna(cell)}


def _is_detail(cells: FilledCells, data: FilledCells) -> bool:
    """Tell a name and its value, such as "Last update:" and a date, from a row of data."""
    name, label = text_of(cells[min(cells)]), text_of(data.get(min(cells), ""))
    return len(cells) == 2 and len(name) > 1 and name.endswith(":") and not label.endswith(":")


def _is_scattered(cells: FilledCells, data: FilledCells) -> bool:
    """Tell whether words in the columns of numbers were typed as a note: in a few cells, as phrases or unlabelled."""
    labels = min(data, default=0)
    phrases = any(" " in text_of(cell) for column, cell in cells.items() if column != labels)
    return len(cells) < len(data) and (labels not in cells or phrases or len(cells) == 1)


def _is_prose(cells: FilledCells, data: list[FilledCells], heads_notes: bool) -> bool:
    """Tell a cell that is alone in its row from the label of a row that has no values."""
    ((column, text),) = cells.items()
    labels = [text_of(row.get(column, "")) for row in data]
    wordy = len(text.split()) > 2 + max(len(label.split()) for label in labels)
    numbered = any(map(str.isdigit, text)) and any(map(str.isdigit, labels[0]))
    return bool(_SENTENCE.fullmatch(text)) or wordy or text.endswith(":") or (heads_notes and not numbered)
