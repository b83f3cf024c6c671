"""What the reader infers, what it refuses, and the options that overrule it."""

import gzip
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
import xlwt
from spreadsheets import as_cell, as_csv, rows_of, save_xlsx

from distal import DistalError, tuning
from distal.files.read import reading, workbooks
from distal.files.read.reading import read_table


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(path, **options).settled()

    return read


def columns(sheet):
    return {name: [None if pd.isna(cell) else cell for cell in cells] for name, cells in sheet.frame.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("x\nA,1\nB,2\n", {"": ["A", "B"], "x": [1, 2]}),
        ("gain,5\n" * 70 + "a,b,c\n" + "1,2,3\n" * 90, {"a": [1] * 90, "b": [2] * 90, "c": [3] * 90}),
        ("x\n1.5\n2.5\n", {"x": [1.5, 2.5]}),
        ("1,2,3\n4,5,6\n", {"column1": [1, 4], "column2": [2, 5], "column3": [3, 6]}),
        (",2,3\n4,5,6\n4,1,1\n", {"column1": [None, 4, 4], "column2": [2, 5, 1], "column3": [3, 6, 1]}),
        ("1.0e+00 2.0e+00\n3.0e+00   4.5e+00\n", {"column1": [1, 3], "column2": [2, 4.5]}),
        ("1,5;2,5\n3,5;4\n", {"column1": [1.5, 3.5], "column2": [2.5, 4]}),
        ("0,1,2\n.5,.2,.1\n.3,.9,.4\n", {"0": [0.5, 0.3], "1": [0.2, 0.9], "2": [0.1, 0.4]}),
        ("Land,2001,2002\nA,5,3\nB,7,8\n", {"Land": ["A", "B"], "2001": [5, 7], "2002": [3, 8]}),
        ("gene,0.5,10\nA,5,3\nB,7,8\n", {"gene": ["A", "B"], "0.5": [5, 7], "10": [3, 8]}),
        (",1,2\n1,0,3\n2,3,0\n", {"": [1, 2], "1": [0, 3], "2": [3, 0]}),
        ("w,2024-01-01\nA,5\nB,7\n", {"w": ["A", "B"], "2024-01-01": [5, 7]}),
        ("hue,size\nred,S\nred,M\n", {"hue": ["red", "red"], "size": ["S", "M"]}),
        ("red,S\nred,S\nred,S\n", {"column1": ["red"] * 3, "column2": ["S"] * 3}),
        ("By,me\nRows,2\n\nname,v\nA,1\nB,2\n", {"name": ["A", "B"], "v": [1, 2]}),
        ("n,t,v\na,x;y;z,1\nb,x;y;w,2\n", {"n": ["a", "b"], "t": ["x;y;z", "x;y;w"], "v": [1, 2]}),
        ("n\tv\nDoe, J\t1,5\nRoe, J\t2,5\n", {"n": ["Doe, J", "Roe, J"], "v": [1.5, 2.5]}),
        ('"n" , "v"\n"a" , "1"\n', {"n": ["a"], "v": [1]}),
        ("n,A,,B,\n,x,y,x,y\nr,1,2,3,4\n", {"n": ["r"], "A x": [1], "A y": [2], "B x": [3], "B y": [4]}),
        ("n,a,b\nA,1,2\nB,3,4\nC,,\n", {"n": ["A", "B", "C"], "a": [1, 3, None], "b": [2, 4, None]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("n,a,,\nA,1,,see below\nB,2,,\n", {"n": ["A", "B"], "a": [1, 2]}),
        ("n,a,b\nAl,1,9\nBo,7,4\nMax,2,3\n", {"n": ["Al", "Bo", "Max"], "a": [1, 7, 2], "b": [9, 4, 3]}),
        ("n,a,b\nTotal,8,13\nAl,1,9\nBo,7,4\n", {"n": ["Al", "Bo"], "a": [1, 7], "b": [9, 4]}),
        ("id,v\n007,1\n8,2\n", {"id": ["007", "8"], "v": [1, 2]}),
        ("code,v\n01,1\n02,2\n", {"code": ["01", "02"], "v": [1, 2]}),
        ("id,v\n1.10,1\n1.1,2\n", {"id": ["1.10", "1.1"], "v": [1, 2]}),
        ("id,v\n9007199254740993,1\n2,2\n", {"id": [9007199254740993, 2], "v": [1, 2]}),
        ("n,fp\na,1000000000e000000001\n", {"n": ["a"], "fp": ["1000000000e000000001"]}),
        ("n,fp\na,00010010\nb,10000001\n", {"n": ["a", "b"], "fp": ["00010010", "10000001"]}),
        ("a;b\n1.234;0,5\n2.000;1\n", {"a": [1234, 2000], "b": [0.5, 1]}),
        ("a;b\n1.234;0.5\n2.000;1\n", {"a": [1.234, 2], "b": [0.5, 1]}),
        ('n,a\nA,"1,234"\nB,56\n', {"n": ["A", "B"], "a": [1234, 56]}),
        ("n,g,v\nA,none,1\nB,none,2\nC,one,3\n", {"n": ["A", "B", "C"], "g": ["none", "none", "one"], "v": [1, 2, 3]}),
    ],
)
def test_small_table(read, text, expected):
    assert columns(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nothing in it"),
        ("a,b\n", "no rows of data under the header in line 1"),
        ("n,a,b\nA,1,2\nB,3\nC,4,5\n", "line 3 has 2 cells.*before column 'b'"),
        ("n,a,b\nA,1,2\nC,4,5\nB", "line 4 has 1 cell,"),
        ("n,a,b\nA,1,2\nB,3,5,6\nC,4,5\n", "line 3 has 4 cells.*'6' in column 4"),
        ("n,a,b,\nA,1,2,\nB,3,5,6\nC,4,5,\n", "'6' in line 3, column 4"),
        ("n,a,b,\nA,1,2,\nB,3,\nC,4,5,\n", "line 3 has 3 cells"),
        ("x\n1,5\n2,5\n3,1\n", "line 2 has 2 cells.*sep"),
        ("n,a,a\nA,1,2\n", "line 1 has the name 'a' twice, in columns 2 and 3"),
        ('n,a\n"two\nlines",1\nB,x\nC,3\n', "'x' in line 4, column 'a'"),
        ("n,a,b\nA,x,y\nB,1,2\nC,3,4\n", "'x' in line 2, column 'a'"),
        ("n,a\nA,1\nB,<0.5\nC,3\n", "'<0.5' in line 3"),
        ("n,a\nA,1\nB,2\nn,a\nC,3\n", "'a' in line 4"),
        ("n;a\nA;1,5\nB;2.5\nC;3,5\n", "'2.5' in line 3.*decimal mark is ','"),
        ("n;a\nA;1.234\nB;2.500\n", "'1.234' in line 2.*may be 1.234 or 1234"),
        ("n\ta\nA\t1,234\nB\t2,500\n", "'1,234' in line 2.*decimal"),
        ("n,a\nA,5 kg\nB,300 g\nC,2 kg\n", "'300 g' in line 3.*unit"),
        ("n,a\nA,50%\nB,0.3\nC,20%\n", "'0.3' in line 3.*unit"),
        ("n,a\nA,$5\nB,€3\nC,$2\n", "'€3' in line 3.*unit"),
        ("n,d\nA,01/02/2024\nB,03/04/2024\n", "'01/02/2024' in line 2.*two ways.*dates='dmy'"),
        ("n,d\nA,13/02/2024\nB,02/14/2024\nC,15/02/2024\n", "'02/14/2024' in line 3"),
        ("n,d\nA,2024-02-01\nB,2024-02-30\nC,2024-03-01\n", "'2024-02-30' in line 3.*not a date"),
        ("n,a\nA,1\nB,2\nC,4\nTotal,99\n", "line 5 is labelled as a total.*lines='2..4'"),
        ("n,a\nA,1\nB,2\nSubtotal,3\nC,4\n", "line 4, 'Subtotal'"),
        ('a,n\n1,A\n2,"B\n3,C\n', "quotes.*line 3"),
        ('n,a\n"A,1\nB,2\n"C,3\nD,4\n', "quotes.*line 2"),
        ("a,b\n1,2\n".encode("utf-16-le"), "UTF-16 without a mark"),
        (b"a,b\n\x81\x8d,2\n", "encoding"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-9], "damaged gzip"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "damaged"),
        (b"PAR1\x15\x04 and no more", "damaged Parquet"),
        (b"\x93NUMPY\x01", "damaged"),
    ],
)
def test_refusal_names_the_place(read, text, message):
    with pytest.raises(DistalError, match=f"(?s)t.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x\n1,5\n2,5\n", {"sep": ";"}, {"x": [1.5, 2.5]}),
        ("a:b\n1:2\n", {"sep": ":"}, {"a": [1], "b": [2]}),
        ("n,a\nЖэл,1\n".encode("cp1251"), {"encoding": "cp1251"}, {"n": ["Жэл"], "a": [1]}),
        ("n;a\nA;1.234\n", {"decimal": ","}, {"n": ["A"], "a": [1234]}),
        ("n;a\nA;1.234\n", {"decimal": "."}, {"n": ["A"], "a": [1.234]}),
        ("d,a\n01/02/2024,1\n", {"dates": "mdy"}, {"d": [datetime(2024, 1, 2)], "a": [1]}),
        ("a,c\n-999,NA\n1,NA\n", {"na": "-999"}, {"a": [None, 1], "c": ["NA", "NA"]}),
        ("5,3\n1,2\n", {"header": 1}, {"5": [1], "3": [2]}),
        ("x,y\na,b\n1,2\n", {"header": 2}, {"a": [1], "b": [2]}),
        ("a,b\nc,d\n", {"header": 0}, {"column1": ["a", "c"], "column2": ["b", "d"]}),
        ("n,a\nA,1\nB,2\nTotal,3\n", {"lines": ".."}, {"n": ["A", "B", "Total"], "a": [1, 2, 3]}),
        ("n,a\nwho,much\nA,1\nB,2\nthe,end,!\n", {"lines": "3..4"}, {"n": ["A", "B"], "a": [1, 2]}),
        ("n,a,b\nA,1,2\nB,3\nC,4,5\n", {"pad": True}, {"n": ["A", "B", "C"], "a": [1, 3, 4], "b": [2, None, 5]}),
        ("a,c\n1,x\n2,X\n3,x\n", {"verbatim": ["C"]}, {"a": [1, 2, 3], "c": ["x", "X", "x"]}),
        ("a,c\n1,5\n2,5a\n3,6\n", {"keep": ["c"]}, {"a": [1, 2, 3], "c": ["5", "5a", "6"]}),
        ("a,c\n1,1.50\n2,NA\n", {"id": "c"}, {"a": [1, 2], "c": ["1.50", "NA"]}),
    ],
)
def test_option_overrules_the_inference(read, text, options, expected):
    assert columns(read(text, **options)) == expected


@pytest.mark.parametrize(
    "options",
    [
        *({"sep": "ab"}, {"decimal": ";"}, {"dates": "x"}, {"header": -1}, {"header": 9}, {"lines": "4"}),
        *({"lines": "7..9"}, {"encoding": "klingon"}, {"encoding": "hex"}, {"shet": 1}),
    ],
)
def test_bad_option_is_refused(read, options):
    with pytest.raises(DistalError, match=next(iter(options))):
        read("a,b\n1,2\n", **options)


def test_each_inference_is_noted_with_an_option_that_repeats_it(read, tmp_path):
    text = "Títle\n\nn;a;d\n;kg;\nA;1,5;13/01/2024\nB;n/a;02/01/2024\nC;2;03/01/2024\nTotal;3,5;\n".encode("cp1252")
    options = {"encoding": "cp1252", "sep": ";", "header": 3, "lines": "5..7", "decimal": ",", "dates": "dmy"}
    inferred, told = read(text), read(text, **options, na=["n/a"])
    for name, value in (options | {"na": ["n/a"]}).items():
        assert any(f"{name}={value!r}" in note for note in inferred.notes)
    assert columns(inferred) == columns(told)
    assert told.notes == []
    assert told.choices == options | {"na": ["n/a"]}
    assert read_table(tmp_path / "t.csv").transcript.place(1) == "line 6"


def test_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "table.csv").touch()
    with pytest.raises(DistalError, match=r"no such file. Did you mean .*table.csv"):
        read_table(tmp_path / "tabel.csv")


class TestLargeFiles:
    """Faults that lie past the rows that are read cell by cell."""

    @pytest.fixture
    def rows(self, monkeypatch):
        monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", 1)
        values = np.random.default_rng(0).normal(size=(600, 2)).tolist()
        return [["n", "a", "b", "kind"], *([f"r{at}", *map(repr, row), "xy"[at % 2]] for at, row in enumerate(values))]

    def test_floats_are_exact(self, read, rows):
        assert read(as_csv(rows)).frame["a"].tolist() == [float(row[1]) for row in rows[1:]]

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            ("r,1,2", "line 501 has 3 cells"),
            ("r,1,2,x,5", "line 501 has 5 cells"),
            ("r,1,oops,x", "'oops' in line 501, column 'b'"),
            ("r,1,True,x", "'True' in line 501, column 'b'"),
            ('"r,1,2,x', "quotes.*line 501"),
            ('"r,1,2,x\nq,1,2,x\n"s,1,2,x', "quotes.*line 501"),
        ],
    )
    def test_fault_is_found(self, read, rows, line, message):
        with pytest.raises(DistalError, match=message):
            read(as_csv(rows[:500]) + line + "\n" + as_csv(rows[500:]))

    @pytest.mark.parametrize("cell", ["n.d.", "1,234.5", " 7 ", "#DIV/0!", ""])
    @pytest.mark.parametrize("label", ["r", " r ", "'=r", "NA", "e\u0301", "a,b", "two\nlines"])
    def test_result_is_that_of_reading_cell_by_cell(self, read, rows, monkeypatch, cell, label):
        rows[500] = [label, "1", cell, "NA"]
        large = read(as_csv(rows))
        monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", 1 << 20)
        pd.testing.assert_frame_equal(large.frame, read(as_csv(rows)).frame)

    def test_padded_identifier_far_down_stays_as_typed(self, read, rows):
        ids = [*map(str, range(1000, 1600, 1))][::-1]
        ids[555] = "007"
        sheet = read(as_csv([["id", "a"], *([id, row[1]] for id, row in zip(ids, rows[1:], strict=True))]))
        assert sheet.frame["id"].tolist() == ids

    def test_header_and_lines_far_down(self, read, rows):
        sheet = read("a note\n" * 300 + as_csv(rows), sep=",", header=301, lines="..800")
        assert sheet.frame["n"].tolist() == [row[0] for row in rows[1:500]]


@pytest.mark.parametrize("height", [3, 100])
@pytest.mark.parametrize("mark", [".", ","])
def test_wide_table(read, height, mark):
    values = np.random.default_rng(0).normal(size=(height, 300))
    values[1, 7] = values[-1, 250] = np.nan
    frame = pd.DataFrame(values, ["NA", *(f"r{at}" for at in range(1, height))]).add_prefix("g")
    text = frame.to_csv(sep=";", decimal=mark, na_rep="NA")
    pd.testing.assert_frame_equal(read(text).frame, frame.reset_index(names=""), check_exact=True)
    with pytest.raises(DistalError, match=f"line {height + 1}, column 'g299'"):
        read(text.rstrip() + "x")


class TestOtherFormats:
    def test_sheet_is_the_first_with_a_table_unless_named(self, tmp_path):
        sheets = {"Notes": [["About"], ["Year", "1973"]], "US": rows_of("usarrests"), "Birds": rows_of("penguins")}
        path = save_xlsx(tmp_path / "t.xlsx", **sheets)
        assert read_table(path).notes == ["Read sheet 'US' (sheet='US'); the workbook also has 'Notes', 'Birds'."]
        assert [len(read_table(path, sheet=sheet).frame) for sheet in (None, "birds", 3, "2")] == [50, 344, 344, 50]
        with pytest.raises(DistalError, match="Did you mean 'Birds'"):
            read_table(path, sheet="Brids")

    def test_cells_keep_their_types(self, tmp_path):
        rows = [["id", "day", "ok", 2020], [7, date(2024, 1, 2), True, 0.1 + 0.7], ["007", "2024-02-03", False, "#N/A"]]
        assert columns(read_table(save_xlsx(tmp_path / "t.xlsx", convert=str, data=rows))) == {
            "id": ["7", "007"],
            "day": [datetime(2024, 1, 2), datetime(2024, 2, 3)],
            "ok": ["TRUE", "FALSE"],
            "2020": [0.1 + 0.7, None],
        }

    def test_number_that_became_a_date_is_refused_at_its_row(self, tmp_path):
        rows = [[], ["", "n", "a"], ["", "A", 1.25], ["", "B", date(2024, 5, 1)], ["", "C", 3]]
        with pytest.raises(DistalError, match="'2024-05-01' in row 4, column 'a'"):
            read_table(save_xlsx(tmp_path / "t.xlsx", data=rows)).settled()

    def test_formula_without_a_value_is_noted(self, tmp_path):
        sheet = read_table(save_xlsx(tmp_path / "t.xlsx", data=[["a", "b"], [1, 2], [3, "=A3*2"]]))
        assert "never calculated" in sheet.notes[0]

    def test_xls_ods_and_parquet(self, tmp_path):
        header, *rows = rows_of("usarrests")
        expected = pd.DataFrame([list(map(as_cell, row)) for row in rows], columns=header)
        book = xlwt.Workbook()
        sheet = book.add_sheet("data")
        for (row, column), cell in np.ndenumerate(np.array([header, *rows], object)):
            sheet.write(row, column, as_cell(cell))
        book.save(tmp_path / "t.xls")
        expected.to_excel(tmp_path / "t.ods", index=False)
        expected.to_parquet(tmp_path / "t.parquet")
        for name in ("t.xls", "t.ods", "t.parquet"):
            pd.testing.assert_frame_equal(read_table(tmp_path / name).frame, expected, check_dtype=False)

    def test_npy_keeps_its_type_and_runs_no_pickle(self, tmp_path):
        np.save(path := tmp_path / "t.npy", values := np.arange(6, dtype=">f4").reshape(3, 2))
        sheet = read_table(path)
        assert not sheet.has_header
        np.testing.assert_array_equal(sheet.frame.to_numpy(), values.astype("f4"), strict=True)
        np.save(path, np.array([{}], object))
        with pytest.raises(DistalError, match="Python objects"):
            read_table(path)


class TestLimits:
    def test_gzip_that_unpacks_too_far(self, read, monkeypatch):
        monkeypatch.setattr(reading, "_RATIO_APPLIES_PAST", 1000)
        with pytest.raises(DistalError, match=r"limit is 2.0 GB or 300 times"):
            read(gzip.compress(b"0," * 1_000_000))

    def test_workbook_that_unpacks_too_far(self, tmp_path, monkeypatch):
        monkeypatch.setattr(workbooks, "MAX_UNPACKED", 100_000)
        with zipfile.ZipFile(path := save_xlsx(tmp_path / "t.xlsx", data=[["a"], [1]]), "a") as archive:
            archive.writestr("xl/more.xml", " " * 100_000)
        with pytest.raises(DistalError, match=r"limit is 100.0 kB"):
            read_table(path)

    @pytest.mark.parametrize("filled", [True, False])
    def test_cell_in_the_far_corner_is_refused_unless_it_is_only_formatted(self, tmp_path, filled):
        import openpyxl

        book = openpyxl.load_workbook(path := save_xlsx(tmp_path / "t.xlsx", data=rows_of("usarrests")))
        book.active["XFD1048576"].number_format = "0.0"
        book.active["XFD1048576"] = 1 if filled else None
        book.save(path)
        if filled:
            with pytest.raises(DistalError, match="1,048,576 rows by 16,384 columns"):
                read_table(path)
        else:
            assert read_table(path).frame.shape == (50, 5)
