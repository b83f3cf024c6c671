"""The example tables as people save them give what pandas reads from the clean files, by every route."""

import csv
import gzip
import unicodedata

import pandas as pd
import pytest
from spreadsheets import EXAMPLES, as_cell, as_csv, rows_of, save_xlsx

from distal import tuning
from distal.files.read import delimited, reading

TABLES = ["usarrests", "penguins"]


def read_table(path):
    """Read a file as a fit would that measures all but the states' names."""
    return reading.read_table(path).settled(["State"])


def is_number(text):
    return isinstance(as_cell(text), float)


def numbers(change):
    """Rewrite the measurements, which leaves out the labels and the year."""

    def variant(rows):
        measured = [name not in ("id", "year") for name in rows[0]]
        body = [
            [change(c) if m and is_number(c) else c for c, m in zip(row, measured, strict=True)] for row in rows[1:]
        ]
        return [rows[0], *body]

    return variant


def gaps(spelling):
    return lambda rows: [[spelling if cell in ("", "NA") else cell for cell in row] for row in rows]


def summary(label, how):
    def variant(rows):
        columns = [[float(cell) for cell in column if is_number(cell)] for column in zip(*rows[1:], strict=True)]
        return [*rows, [label, *(f"{how(column):.1f}" if column else "" for column in columns[1:])]]

    return variant


def units(unit):
    return lambda rows: [rows[0], ["", *(unit if is_number(cell) else "" for cell in rows[1][1:])], *rows[1:]]


def grouped(thousands, decimal):
    return numbers(lambda text: f"{float(text):,.1f}".translate({ord(","): thousands, ord("."): decimal}))


ROW_VARIANTS = {
    "clean": lambda rows: rows,
    "title": lambda rows: [["Results, by row"], [], *rows],
    "padded title": lambda rows: [["Results", *[""] * (len(rows[0]) - 1)], [""] * len(rows[0]), *rows],
    "export details": lambda rows: [["Exported", "2024-03-01"], ["Rows", "50"], ["By", "the office"], *rows],
    "group names": lambda rows: [["Details", "Values", *[""] * (len(rows[0]) - 2)], *rows],
    "code fence": lambda rows: [["```csv"], *rows, ["```"]],
    "units": units("(mm)"),
    "dashes for units": units("-"),
    "empty rows": lambda rows: [[], *rows[:3], [], *rows[3:45], [""] * len(rows[0]), *rows[45:], [], []],
    "empty columns": lambda rows: [["", *row[:2], "", *row[2:], "", ""] for row in rows],
    "trailing separator on the rows": lambda rows: [rows[0], *([*row, ""] for row in rows[1:])],
    "trailing separator on the header": lambda rows: [[*rows[0], ""], *rows[1:]],
    "stray spaces": lambda rows: [[f" {cell}\xa0 " for cell in row] for row in rows],
    "total": summary("Total", sum),
    "unlabelled total": summary("", sum),
    "mean": summary("Average:", lambda column: sum(column) / len(column)),
    "footnotes": lambda rows: [*rows, [], ["Collected in the field"], ["Source: the survey, 1973"]],
    "total and footnote": lambda rows: [*summary("TOTAL", sum)(rows), ["Note: provisional"]],
    "decimal commas": numbers(lambda text: text.replace(".", ",")),
    "thousands commas": grouped(",", "."),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\xa0", ","),
    "thousands apostrophes": grouped("'", "."),
    "exponents": numbers(lambda text: f"{float(text):E}"),
    "percent signs": numbers(lambda text: f"{text}%"),
    "dollars": numbers(lambda text: f"${float(text):,.2f}"),
    "euros": numbers(lambda text: f"{text.replace('.', ',')} €"),
    "units in cells": numbers(lambda text: f"{text} mm"),
    "plus signs": numbers(lambda text: f"+{text}"),
    "full-width digits": numbers(lambda text: text.translate({code: code + 0xFEE0 for code in range(46, 58)})),
    **{f"gaps as {word}": gaps(word) for word in ("", "N/A", "nan", "NULL", "None", "-", "?", ".", "#N/A")},
}


def assert_clean(sheet, table):
    expected = pd.read_csv(EXAMPLES / f"{table}.csv")
    pd.testing.assert_frame_equal(sheet.frame, expected, check_dtype=False, check_exact=True)
    assert [dtype.kind in "if" for dtype in sheet.frame.dtypes] == [dtype.kind in "if" for dtype in expected.dtypes]


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """Send the same file down the route for large ones."""
    if request.param == "large":
        monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", 1)
        monkeypatch.setattr(delimited, "SAMPLE_ROWS", 30)


@pytest.mark.parametrize("variant", ROW_VARIANTS)
@pytest.mark.parametrize(("table", "sep"), [("usarrests", ","), ("usarrests", ";"), ("penguins", ",")])
def test_csv_variant_reads_as_the_clean_file(tmp_path, size, table, variant, sep):
    (path := tmp_path / "t.csv").write_text(as_csv(ROW_VARIANTS[variant](rows_of(table)), sep), "utf-8")
    assert_clean(read_table(path), table)


@pytest.mark.parametrize("variant", ROW_VARIANTS)
@pytest.mark.parametrize("table", TABLES)
def test_xlsx_variant_reads_as_the_clean_file(tmp_path, table, variant):
    assert_clean(read_table(save_xlsx(tmp_path / "t.xlsx", data=ROW_VARIANTS[variant](rows_of(table)))), table)


BYTE_VARIANTS = {
    "tabs": lambda rows: as_csv(rows, "\t").encode(),
    "pipes": lambda rows: as_csv(rows, "|").encode(),
    "spaces, as R writes": lambda rows: as_csv(gaps("NA")(rows), " ", quoting=csv.QUOTE_ALL).encode(),
    "space after the comma": lambda rows: as_csv(rows).replace(",", ", ").encode(),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).encode(),
    "crlf": lambda rows: as_csv(rows, end="\r\n").encode(),
    "cr": lambda rows: as_csv(rows, end="\r").encode(),
    "mixed line ends": lambda rows: as_csv(rows).replace("\n", "\r\n", 7).encode(),
    "no last line end": lambda rows: as_csv(rows).rstrip().encode(),
    "blank lines at the end": lambda rows: as_csv(rows).encode() + b"\n\n\n",
    "line of spaces": lambda rows: (as_csv(rows[:45]) + "   \n" + as_csv(rows[45:])).encode(),
    "separator line": lambda rows: b"sep=;\n" + as_csv(rows, ";").encode(),
    "utf-8 with a mark": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: as_csv(rows, "\t", "\r\n").encode("utf-16"),
    "utf-16, big end first": lambda rows: ("\ufeff" + as_csv(rows)).encode("utf-16-be"),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
}


@pytest.mark.parametrize("variant", BYTE_VARIANTS)
@pytest.mark.parametrize("table", TABLES)
def test_dialect_reads_as_the_clean_file(tmp_path, size, table, variant):
    (path := tmp_path / "t (1).TXT").write_bytes(BYTE_VARIANTS[variant](rows_of(table)))
    assert_clean(read_table(path), table)


@pytest.mark.parametrize("row", [1, 50])
@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        *((label, "cp1252") for label in ("São Tomé", "ÅÄÖ", "Ñ", "5 € \u2013 café")),
        *(
            (label, "utf-8")
            for label in ("€", "Зила", "教低会", "👩\u200d💻 ✅", "two\nlines", 'say "hi", then', "a;b;c")
        ),
        *((label, "utf-8") for label in ("NA", "null", "007", "1e5", "TRUE", "Max", "#1", "'tis")),
        ("Zürich", "utf-16"),
    ],
)
def test_label_stays_as_typed(tmp_path, size, label, encoding, row):
    rows = rows_of("usarrests")
    rows[row][0] = label
    (path := tmp_path / "t.csv").write_bytes(as_csv(rows).encode(encoding))
    sheet = read_table(path)
    assert sheet.frame["State"].tolist() == [row[0] for row in rows[1:]]
    assert any(encoding in note for note in sheet.notes) == (encoding != "utf-8")


@pytest.mark.parametrize("spelling", ["BISCOÉ", "biscoé.", unicodedata.normalize("NFD", "Biscoé"), "\uff22iscoé"])
def test_category_has_one_spelling(tmp_path, size, spelling):
    text = as_csv(rows_of("penguins")).replace("Biscoe", "Biscoé").replace("Biscoé", spelling, 1)
    (path := tmp_path / "t.csv").write_text(text, "utf-8")
    assert read_table(path).frame["island"].value_counts().to_dict() == {"Biscoé": 168, "Dream": 124, "Torgersen": 52}


@pytest.mark.parametrize("table", TABLES)
def test_numbers_stored_as_text(tmp_path, table):
    assert_clean(read_table(save_xlsx(tmp_path / "t.xlsx", convert=str, data=rows_of(table))), table)


@pytest.mark.parametrize("table", TABLES)
def test_no_header_loses_no_row(tmp_path, size, table):
    (path := tmp_path / "t.csv").write_text(as_csv(rows_of(table)[1:]))
    sheet = read_table(path)
    assert not sheet.has_header
    assert "header=1" in sheet.notes[0]
    sheet.frame.columns = rows_of(table)[0]
    assert_clean(sheet, table)


@pytest.mark.parametrize("corner", [[], [""]])
@pytest.mark.parametrize("table", TABLES)
def test_row_names_as_r_writes_them(tmp_path, size, table, corner):
    header, *rows = rows_of(table)
    (path := tmp_path / "t.csv").write_text(as_csv([corner + header[1:], *rows], quoting=csv.QUOTE_ALL))
    sheet = read_table(path)
    assert list(sheet.frame.columns) == ["", *header[1:]]
    sheet.frame.columns = header
    assert_clean(sheet, table)
