"""The example tables as rows of text, and ways to save rows as people do."""

import csv
import io
from pathlib import Path

import openpyxl

EXAMPLES = Path(__file__).parents[1] / "examples"


def rows_of(name):
    with (EXAMPLES / f"{name}.csv").open(newline="") as file:
        return list(csv.reader(file))


def as_csv(rows, sep=",", end="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end, quoting=quoting).writerows(rows)
    return text.getvalue()


def as_cell(text):
    """Return what a spreadsheet holds once this is typed into it."""
    try:
        return float(text) if text == text.strip() and text.isascii() and text[-1].isdigit() else text
    except (ValueError, IndexError):
        return text or None


def save_xlsx(path, convert=as_cell, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([convert(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(path)
    return path
