"""A stray cell far from a workbook's table is refused or passed over. It never aborts the process."""

import struct
import zipfile

import pytest
import xlwt
from spreadsheets import save_xlsx

from distal import DistalError
from distal.files.read import extents
from distal.files.read.reading import read_table

NUMBER = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
EMPTY = '<table:table-cell table:number-columns-repeated="{}"/>'.format
ROWS = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'.format
TABLE = "".join(ROWS(1, NUMBER(i) + NUMBER(i * i % 7)) for i in range(20))


def save_ods(path, *sheets):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "manifest")
    )
    tables = "".join(f'<table:table table:name="s{at}">{rows}</table:table>' for at, rows in enumerate(sheets))
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
        book.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    return path


def with_rows(path, rows):
    """Return a copy of an xlsx file with this XML after its last row."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy := path.with_name("more.xlsx"), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows.encode() + b"</sheetData>"))
    return copy


@pytest.fixture
def one_gigabyte(monkeypatch):
    def require_memory(size, what, instead):
        if size > 1e9:
            raise DistalError(f"{what} needs too much memory. {instead}")

    monkeypatch.setattr(extents, "require_memory", require_memory)


@pytest.mark.parametrize(
    "sheets",
    [
        [TABLE + ROWS(1_000_000, EMPTY(90)) + ROWS(1, EMPTY(90) + NUMBER(1))],
        [TABLE, ROWS(1, NUMBER(1)) + ROWS(1_000_000, EMPTY(90)) + ROWS(1, EMPTY(90) + NUMBER(1))],
        [TABLE + ROWS(1_000_000, EMPTY(1000) + NUMBER(1))],
    ],
)
def test_ods_with_a_far_cell_on_any_sheet_is_refused(tmp_path, sheets):
    with pytest.raises(DistalError, match=r"spans 1,000,0\d\d rows by [\d,]+ columns.*stray"):
        read_table(save_ods(tmp_path / "t.ods", *sheets))


def test_ods_with_empty_rows_to_the_end_of_the_sheet_is_read(tmp_path):
    assert read_table(save_ods(tmp_path / "t.ods", TABLE + ROWS(1_048_000, EMPTY(16_384)))).frame.shape == (20, 2)


@pytest.mark.usefixtures("one_gigabyte")
def test_the_sheets_of_an_ods_count_together(tmp_path):
    far = TABLE + ROWS(100_000, EMPTY(1)) + ROWS(1, EMPTY(20) + NUMBER(1))
    with pytest.raises(DistalError, match="all its sheets needs too much memory"):
        read_table(save_ods(tmp_path / "t.ods", *[far] * 10))


@pytest.mark.usefixtures("one_gigabyte")
@pytest.mark.parametrize(
    "rows",
    [
        '<row r="1000000"><c r="AN1000000"><v>1</v></c></row>',
        '<row r="1000000"><c r="Z1000000"><v>1</v></c></row>',
        '<row r="1000000"><c r="xfd1000000"><v>1</v></c></row>',
        '<row r="1000000">' + "<c/>" * 900 + "<c><v>1</v></c></row>",
    ],
    ids=["within the limit", "narrow", "lower case", "no reference"],
)
def test_xlsx_with_a_far_cell_is_refused(tmp_path, rows):
    with pytest.raises(DistalError, match=r"1,000,000 rows by .*stray"):
        read_table(with_rows(save_xlsx(tmp_path / "t.xlsx", data=[["a"], [1]]), rows))


def test_xlsx_whose_cells_have_no_references_is_read(tmp_path):
    path = with_rows(save_xlsx(tmp_path / "t.xlsx", data=[["a"], [1]]), "<row><c><v>5</v></c></row>")
    assert read_table(path).frame["a"].tolist() == [1, 5]


@pytest.mark.usefixtures("one_gigabyte")
def test_xls_with_far_cells_is_refused(tmp_path):
    book = xlwt.Workbook()
    for name in "abc":
        sheet = book.add_sheet(name)
        sheet.write(0, 0, 1)
        sheet.write(65_535, 255, 1)
    book.save(tmp_path / "t.xls")
    with pytest.raises(DistalError, match=r"too much memory.*stray"):
        read_table(tmp_path / "t.xls")


def test_xlsb_with_a_far_cell_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.xlsb", "w") as book:
        dimensions = b"\x94\x01\x10" + struct.pack("<4I", 0, 999_999, 0, 9_999)
        book.writestr("xl/worksheets/sheet1.bin", b"\x81\x01\x00" + dimensions)
    with pytest.raises(DistalError, match=r"spans 1,000,000 rows by 10,000 columns.*stray"):
        read_table(path)
