"""What stands round a table in any file: notes below it, numbers above it, row numbers beside it, and flags."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from spreadsheets import as_csv, save_xlsx

import distal
from distal import DistalError, tuning

VALUES = np.random.default_rng(0).integers(1, 900, (400, 3)) / 10
ROWS = [[f"g{at}", *map(str, row)] for at, row in enumerate(VALUES.tolist())]


@pytest.fixture(params=["csv", "large csv", "xlsx"])
def save(request, tmp_path, monkeypatch):
    def save(rows):
        if request.param == "xlsx":
            return save_xlsx(tmp_path / "t.xlsx", data=rows)
        monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", 1 if request.param == "large csv" else 1 << 20)
        (path := tmp_path / "t.csv").write_text(as_csv(rows), "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    "notes",
    [
        [["Checked", "", "", ""], ["", "by the", "field", ""], ["", "", "team", "in May"]],
        [["Checked by the field team", "", "", ""]],
        [[], ["Special value"], [":", "not available"], ["Available flags:"], ["p", "provisional"]],
        [["Last update:", "2024-03-01"], ["Rows:", "400"]],
        [["*", "estimated from a sample"]],
        [[], ["a", "length", "in", "mm"], ["b", "width", "in", "mm"]],
        [[], *([f"Remark {at} on the survey"] for at in range(50))],
    ],
)
def test_notes_under_the_table_are_left_out(save, notes):
    space = distal.fit(save([["id", *"abc"], *ROWS, *notes]), "euclidean")
    assert_array_equal(space.values, VALUES)
    assert "text below the table (lines='2..401')" in space.notes[0]


def test_a_last_row_of_data_is_not_a_note(save):
    space = distal.fit(save([["id", *"abc"], *ROWS, ["g400", "", "", ""], ["", "by the", "team", ""]]), "euclidean")
    assert space.labels[-1] == "g400"
    for last in (["g400", "x", "y", "z"], ["g400", "lost", "", ""], ["g400", "1", "not seen", ""]):
        with pytest.raises(DistalError, match="402"):
            distal.fit(save([["id", *"abc"], *ROWS, last]))


@pytest.mark.parametrize("corner", ["", "taxon", "Species", "Gene name", "samples", "#OTU ID", "site_id"])
@pytest.mark.parametrize("names", [["31", "7", "112"], ["2.5", "0.5", "1"]])
def test_numbers_are_the_header_if_the_corner_is_blank_or_names_the_rows(save, corner, names):
    space = distal.fit(save([[corner, *names], *ROWS]), "euclidean")
    assert space.columns == names
    assert_array_equal(space.values, VALUES)


@pytest.mark.parametrize("label", ["site {}", "ID_{}", "sample{}"])
def test_a_label_like_the_others_is_no_corner(save, label):
    space = distal.fit(save([[label.format(at), *row[1:]] for at, row in enumerate(ROWS)]), "euclidean")
    assert_array_equal(space.values, VALUES)


def test_numbers_under_a_blank_corner_are_labels_unless_they_look_measured(save):
    labelled = [[str(7 * at % 401), *row[1:]] for at, row in enumerate(ROWS)]
    assert_array_equal(distal.fit(save([["", "31", "7", "112"], *labelled]), "euclidean").values, VALUES)
    measured = [[str(value), *row[1:]] for value, row in zip(np.sin(np.arange(400)).tolist(), ROWS, strict=True)]
    assert len(distal.fit(save([["", "1.5", "0.2", "3.5"], *measured]))) == 401


def test_a_first_column_that_counts_the_rows_labels_them(save):
    rows = [["Plot", *"abc"], *([str(at), *row[1:]] for at, row in enumerate(ROWS, 1))]
    space = distal.fit(path := save(rows), "euclidean")
    assert (space.columns, space.labels.tolist()) == (list("abc"), list(range(1, 401)))
    assert "id='Plot'" in space.notes[0]
    assert_array_equal(space.matrix(path), space.matrix())
    assert "Plot" in distal.fit(path, types={"Plot": "numeric"}).columns
    assert "Plot" in distal.fit(save(rows[:10])).columns
    # These counts label nothing, and are measured only if a measure is named.
    path = save([rows[0], *rows[2:]])
    assert "Plot" in distal.fit(path, "euclidean").columns
    assert distal.fit(path).columns == list("abc")
    assert "Plot" in distal.fit(save([[*row, f"n{at}"] for at, row in enumerate(rows)]), "euclidean").columns
    assert len(distal.fit(save(rows[1:]), "euclidean").columns) == 4
    assert "Plot" in distal.fit(pd.DataFrame(rows[1:], columns=rows[0]).astype(float), "euclidean").columns


def test_a_colon_is_a_gap(save):
    rows = [[row[0], ":" if at % 4 else row[1], *row[2:]] for at, row in enumerate(ROWS)]
    expected = np.where((np.arange(400) % 4 > 0)[:, None] & [True, False, False], np.nan, VALUES)
    assert_array_equal(distal.fit(save([["geo", *"abc"], *rows]), "euclidean").values, expected)


@pytest.mark.parametrize("head", [1, 1 << 20])
def test_eurostats_flags_are_left_out(tmp_path, monkeypatch, head):
    monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", head)
    flags, expected = ["", "p", "m", "bep"], VALUES.copy()
    rows = [[f"A,PC,{row[0]}", *(f"{cell} {flags[at % 4]}" for cell in row[1:])] for at, row in enumerate(ROWS)]
    rows[5][2], rows[390][3], expected[5, 1], expected[390, 2] = ": ", ": c", np.nan, np.nan
    (path := tmp_path / "t.tsv").write_text(
        as_csv([["freq,unit,geo\\TIME_PERIOD", "2020 ", "2021 ", "2022 "], *rows], "\t")
    )
    space = distal.fit(path, "euclidean")
    assert_array_equal(space.values, expected)
    assert "flags after the values (bep, c, m, p)" in space.notes[0]


def test_a_row_with_only_a_remark_beside_the_table_is_left_out(save):
    rows = [["id", *"abc", "", ""], *([*row, "", ""] for row in ROWS), ["", "", "", "", "", "7"]]
    assert_array_equal(distal.fit(save(rows), "euclidean").values, VALUES)
