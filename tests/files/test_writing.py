"""Results come back from each format exactly, text stays text, and a failed write harms nothing."""

import csv
import json
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from distal import DistalError, tuning
from distal.files.atomic import replacing
from distal.files.read.reading import read_table
from distal.files.write.writing import write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=kept", "x;=1", "<r><t>a</t></r>", "http://example.org", 'a,"b"\nc']


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    floats = generator.normal(size=40) * 10.0 ** generator.integers(-300, 300, 40)
    floats[:5] = [0.1 + 0.2, np.nan, 100.0, 1e16, 10.05]
    frame = {
        "x": floats,
        "y": floats[::-1],
        "kind": ["é", None, "b c", "é"] * 10,
        "n": np.arange(40) * 10,
        "day": pd.date_range("2024-01-01", periods=40),
    }
    return pd.DataFrame(frame, pd.Index([f"r{at}" for at in range(40)], name="name"))


def from_csv(path, **options):
    return pd.read_csv(path, dtype={"x": str, "y": str}, parse_dates=["day"], **options).astype(
        {"x": float, "y": float}
    )


READERS = {
    "t.csv": from_csv,
    "t.csv.gz": from_csv,
    "T.TSV": lambda path: from_csv(path, sep="\t"),
    "t.xlsx": lambda path: pd.DataFrame(
        (rows := list(openpyxl.load_workbook(path).active.values))[1:], columns=rows[0]
    ),
    "t.parquet": pd.read_parquet,
    "t.json": lambda path: pd.DataFrame(json.loads(path.read_text("utf-8"))).astype({"day": "M8[us]"}),
}


@pytest.mark.parametrize("name", READERS)
def test_other_programs_read_back_every_bit(tmp_path, table, name, monkeypatch):
    monkeypatch.setattr(tuning, "WRITTEN_CELLS", 100)
    write_table(table, tmp_path / name)
    pd.testing.assert_frame_equal(
        READERS[name](tmp_path / name), table.reset_index(), check_exact=True, check_dtype=False
    )
    assert os.listdir(tmp_path) == [name]


def test_npy_holds_the_numbers(tmp_path, table):
    write_table(table, tmp_path / "t.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "t.npy"), table[["x", "y", "n"]].to_numpy())


def test_csv_of_float32_infinity_and_no_rows(tmp_path):
    frame = pd.DataFrame({"a": np.float32([0.1, 2]), "b": [np.inf, np.nan], "c": [True, False]})
    write_table(frame, path := tmp_path / "t.csv")
    assert path.read_text() == "a,b,c\n0.1,inf,True\n2,,False\n"
    write_table(frame.iloc[:0], path)
    assert path.read_text() == "a,b,c\n"


@pytest.mark.parametrize("sep", [",", "\t"])
def test_no_text_in_csv_is_a_formula_and_the_reader_restores_it(tmp_path, sep):
    frame = pd.DataFrame({"=name": FORMULAS, "v": -np.arange(len(FORMULAS)) - 0.5})
    write_table(frame, path := tmp_path / ("t.csv" if sep == "," else "t.tsv"))
    with path.open(newline="") as file:
        rows = list(csv.reader(file, delimiter=sep))
    assert not any(text.startswith(tuple("=+-@")) for text, _ in rows)
    assert rows[1] == ["'=1+1", "-0.5"]
    pd.testing.assert_frame_equal(read_table(path).frame, frame)


def test_text_in_xlsx_is_in_string_cells_and_elsewhere_unchanged(tmp_path):
    frame = pd.DataFrame({"=name": FORMULAS})
    for ending in ("xlsx", "json", "parquet"):
        write_table(frame, tmp_path / f"t.{ending}")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (t, "s", None) for t in ["=name", *FORMULAS]
    ]
    assert json.loads((tmp_path / "t.json").read_text()) == frame.to_dict("records")
    assert pd.read_parquet(tmp_path / "t.parquet")["=name"].tolist() == FORMULAS


def test_repeated_names_lose_no_column(tmp_path):
    write_table(pd.DataFrame([[0, 1], [1, 0]], ["a", "a"], ["a", "a"]), tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_text())[0] == {"id": "a", "a": 0, "a.1": 1}


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("t.doc", pd.DataFrame([[1]]), "End its name in .csv"),
        ("absent/t.csv", pd.DataFrame([[1]]), "no folder"),
        ("t.xlsx", pd.DataFrame(np.zeros((1, 16_385))), "a sheet holds"),
        ("t.xlsx", pd.DataFrame([["a" * 32_768]]), "longer than"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, frame, message):
    with pytest.raises(DistalError, match=message):
        write_table(frame, tmp_path / name)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), DistalError)]
)
def test_failed_write_leaves_the_earlier_file_whole(tmp_path, table, fault, raised):
    def fail(rows):
        raise fault

    (path := tmp_path / "t.csv").write_text("earlier")
    with pytest.raises(raised):
        write_table(table, path, fail)
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["t.csv"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_replacing_follows_a_link_and_keeps_the_permissions(tmp_path):
    (target := tmp_path / "real.csv").touch(0o640)
    (link := tmp_path / "link.csv").symlink_to(target)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_failed_workbook_leaves_no_temporary_file(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("zipfile.ZipFile.write", full)
    with pytest.raises(DistalError, match="No space left"):
        write_table(pd.DataFrame({"name": ["private"]}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
