"""What is not measured comes out as it went in, and what is measured keeps its meaning, by every route."""

import csv
import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spreadsheets import as_csv, save_xlsx

import distal
from distal import DistalError, tuning
from distal.files.write.writing import write_delimited
from distal.tables import tokens
from distal.tables.transcript import as_written

N = 720
NUMBERS = {"x": [str(at % 7) for at in range(N)], "y": [str(at * at % 11) for at in range(N)]}


@pytest.fixture(params=["csv", "large csv", "xlsx", "parquet", "pandas", "polars", "arrow", "dict"])
def source(request, tmp_path, monkeypatch):
    """Turn columns of text into one kind of input."""

    def make(columns, name="t"):
        kind, rows = request.param, [list(columns), *map(list, zip(*columns.values(), strict=True))]
        if kind == "large csv":
            monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", 1)
        if kind.endswith("csv"):
            (path := tmp_path / f"{name}.csv").write_text(as_csv(rows), "utf-8")
            return path
        if kind == "xlsx":
            return save_xlsx(tmp_path / f"{name}.xlsx", convert=str, data=rows)
        if kind == "parquet":
            pq.write_table(pa.table(columns), path := tmp_path / f"{name}.parquet")
            return path
        return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table, "dict": dict}[kind](columns)

    return make


def repeated(cells):
    return (list(cells) * N)[:N]


def written(table):
    write_delimited(table, file := io.BytesIO())
    header, *rows = csv.reader(io.StringIO(file.getvalue().decode()))
    return {name: list(map(tokens.rearmed, cells)) for name, *cells in zip(header, *rows, strict=True)}


AWKWARD = {
    "icd": repeated(["250.00", "250.0", "250.10", "250.1", "250"]),
    "tel": [f"+4420794{at:05}" for at in range(N)],
    "strand": repeated("+-"),
    "dash": repeated(["-", "5", "NA"]),
    "long": repeated(["9007199254740993", "", "12"]),
    "day": repeated(["31/01/2024", "1/2/2024"]),
    "iso": repeated(["2024-01-31", ""]),
    "share": repeated(["12%", "7.50%"]),
    "power": repeated(["1e5", "2E3"]),
    "late": ["1.5"] * (N - 3) + ["1.50", "NA", "oops"],
    "plain": repeated(["1.5", "7", "0.1", ""]),
    "case": repeated(["Red", "red", "n/a"]),
}


@pytest.mark.parametrize("how", [{"keep": list(AWKWARD)}, {"weights": dict.fromkeys(AWKWARD, 0)}])
def test_kept_columns_come_out_as_typed(source, how):
    space = distal.fit(source(NUMBERS | AWKWARD), **how)
    assert space.columns == ["x", "y"]
    assert written(space.table[list(AWKWARD)]) == AWKWARD
    assert not any("missing" in note or "%" in note for note in space.notes)


def test_columns_that_are_kept_by_default_come_out_as_typed(source):
    prints = {"fp": [f"{at * 7919:032x}" for at in range(N)], "name": [f"m{at}" for at in range(N)]}
    assert written(distal.fit(source(prints | AWKWARD)).table[list(AWKWARD)].reset_index(drop=True)) == AWKWARD


def test_the_extra_columns_of_new_rows_come_out_as_typed(source):
    result = distal.fit(source(NUMBERS)).cluster("kmeans", k=2)
    table = result.assign(source({"id": [f"r{at}" for at in range(N)]} | NUMBERS | AWKWARD, "new"))
    assert written(table[list(AWKWARD)].reset_index(drop=True)) == AWKWARD


def test_standardize_leaves_kept_columns_as_typed(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,icd,day\n1,250.10,31/01/2024\n3,250.1,30/01/2024\n")
    expected = {"x": ["-1", "1"], "icd": ["250.10", "250.1"], "day": ["31/01/2024", "30/01/2024"]}
    assert written(distal.standardize(path, keep="icd")) == expected


def test_kept_numbers_stay_numbers_where_that_changes_no_digit(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,year,mass,day\n1,2007,1.5,2024-01-31\n3,,7,2024-02-01\n")
    table = distal.fit(path, keep=["year", "mass", "day"]).table
    assert [table[name].dtype.kind for name in ("year", "mass", "day")] == ["i", "f", "M"]


@pytest.mark.parametrize("dtype", ["str", object])
def test_any_numeral_is_written_as_it_was_typed(dtype):
    generator = np.random.default_rng(0)
    for _ in range(300):
        odd = "".join(generator.choice(list("-+.e0001259"), generator.integers(1, 8)))
        number = f"{generator.normal() * 10.0 ** generator.integers(-7, 19):.{generator.integers(19)}f}"
        for cells in ([odd, "1"], [number, "0.5"]):
            assert written(as_written(pd.Series(cells, name="c", dtype=dtype)).to_frame()) == {"c": cells}


@pytest.mark.parametrize("codes", [["02139", "10001", "94110"], ["01", "48", "06"], ["10001"] * (N - 9) + ["02139"]])
def test_codes_with_leading_zeros_are_text(source, codes):
    space = distal.fit(source(NUMBERS | {"zip": repeated(codes)}), "gower")
    assert (space.types["zip"], space.table["zip"].tolist()) == ("nominal", repeated(codes))


def test_padded_numbers_are_numbers_in_a_calendar_or_on_request(source):
    table = source(NUMBERS | {"month": repeated(["01", "12"]), "depth": repeated(["007", "120"])})
    space = distal.fit(table, "manhattan", types={"depth": "numeric"}, weights={"x": 0, "y": 0})
    assert space.condensed()[0] == 11 + 113
    assert space.matrix({"month": "02", "depth": "008"}).iloc[0, 0] == 2


def test_nominal_codes_keep_their_trailing_zeros(source):
    space = distal.fit(source({"icd": AWKWARD["icd"], "one": ["1"] * N}), "hamming", types={"icd": "nominal"})
    assert_array_equal(space.condensed()[:5], [0.5, 0.5, 0.5, 0.5, 0])


@pytest.mark.parametrize("cells", ["TY", "FN", "TN", "YF", "TYFN", ["yes", "true", "no"]])
def test_words_of_different_pairs_are_not_flags(source, cells):
    space = distal.fit(source({"a": repeated(cells), "b": repeated(cells)}), "hamming")
    assert (space.types["a"], space.condensed()[0]) == ("nominal", 1)


@pytest.mark.parametrize("cells", ["TF", "Yn", ["Yes", "NO"], ["oui", "non"], ["sí", "no"]])
def test_one_pair_makes_a_flag(cells):
    assert distal.fit({"a": repeated(cells)}).types == {"a": "binary"}


def test_mixed_spellings_are_flags_on_request():
    space = distal.fit({"a": ["Yes", "y", "no"]}, "hamming", types={"a": "binary"})
    assert space.condensed().tolist() == [0, 1, 1]


def test_a_new_letter_is_not_the_fitted_one(tmp_path):
    distal.fit({"a": list("TFTF"), "b": list("TTTT")}, "hamming").save(tmp_path / "model")
    space = distal.load(tmp_path / "model")
    assert space.matrix({"a": "T", "b": "Y"}).iloc[0, 0] == 0.5
    assert space.matrix({"a": True, "b": "T"}).iloc[0, 0] == 0
    with pytest.raises(DistalError, match="'Y' in row 0, column 'a' is not F or T"):
        space.matrix({"a": "Y", "b": "T"})


LONG = [2**60 + 1, None, 2**60 + 3]


@pytest.mark.parametrize("cells", [LONG, [2**63 + 5, None, 1], [Decimal("250.10"), None, Decimal("7.00")]])
def test_typed_columns_keep_every_digit(cells, tmp_path):
    kind = pa.uint64() if cells[2] == 1 else None
    columns = {"x": [1.0, 2, 4], "code": cells}
    pq.write_table(arrow := pa.table(columns | {"code": pa.array(cells, kind)}), path := tmp_path / "t.parquet")
    for data in (columns, arrow.to_pylist(), arrow, pl.from_arrow(arrow), path):
        kept = distal.fit(data, keep="code").table[["code"]]
        assert written(kept.assign(x=0))["code"] == ["" if cell is None else str(cell) for cell in cells]


def test_decimals_and_dates_of_parquet_and_arrow_are_measured(tmp_path):
    price, day = [Decimal("1.25"), Decimal("2.25"), None, Decimal("5.25")], [1, 3, 2, 5]
    arrow = pa.table({"price": price, "day": [datetime.date(2024, 1, at) for at in day]})
    pq.write_table(arrow, path := tmp_path / "t.parquet")
    for data in (path, arrow, pl.from_arrow(arrow), arrow.to_pandas(), arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_allclose(distal.fit(data, "gower").condensed(), [3 / 8, 1 / 4, 1, 1 / 4, 5 / 8, 3 / 4])


@pytest.mark.parametrize("rows", [1500, 2500])
def test_gaps_do_not_depend_on_the_size(tmp_path, rows):
    words = [f"w{at}" for at in range(rows)]
    words[100:106] = ["?", ".", "#N/A", "-", "nan", "Null"]
    frame = pd.DataFrame({"id": range(rows), "word": words, "x": np.arange(rows) % 5})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    for data in (path, frame):
        gaps = distal.fit(data, weights={"word": 1}).table["word"].isna()
        assert np.flatnonzero(gaps).tolist() == list(range(100, 106))


class TestCodeCalledNA:
    REGIONS = NUMBERS | {"region": repeated(["EU", "NA", "AS"]), "z": repeated(["1", "NA", "?", "2"])}

    def test_it_is_refused_and_either_option_settles_it(self, source):
        data = source(self.REGIONS)
        with pytest.raises(DistalError, match=r"'NA' in .*'region', may be.*verbatim=\['region'\].*na=\['\?', 'NA'\]"):
            distal.fit(data)
        for options, gaps in (({"verbatim": ["region"]}, 0), ({"na": ["?", "NA"]}, N // 3)):
            space = distal.fit(data, **options)
            assert space.table[["region", "z"]].isna().sum().tolist() == [gaps, N // 2]
            assert_array_equal(space.matrix(data), space.matrix())

    def test_it_is_no_matter_unmeasured(self, source):
        assert distal.fit(source(self.REGIONS), keep="region").table["region"].tolist() == self.REGIONS["region"]

    @pytest.mark.parametrize("levels", [["AA", "AG", "GG"], ["male", "female"], ["I", "II", "III"], ["SI", "NO"]])
    def test_it_is_a_gap_among_other_words(self, levels):
        assert distal.fit({"a": [*levels, "NA"] * 3, "x": range(3 * len(levels) + 3)}).table["a"].isna().sum() == 3

    @pytest.mark.parametrize("head", [1, 1 << 20])
    @pytest.mark.parametrize("cells", [['"NA"'], ["NA"], ['"NA"', "NA"]])
    def test_quotes_settle_it(self, tmp_path, monkeypatch, head, cells):
        monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", head)
        regions = repeated(['"EU"', *cells, '"AS"'])
        lines = (f'"s, {at}",{region},{at % 5}\n' for at, region in enumerate(regions))
        (path := tmp_path / "t.csv").write_text('"name","region","x"\n' + "".join(lines))
        expected = [cell.strip('"') if cell != "NA" else "gap" for cell in regions]
        space = distal.fit(path)
        assert space.table["region"].fillna("gap").tolist() == expected
        assert_array_equal(space.matrix(path), space.matrix())

    def test_quotes_round_every_cell_settle_nothing(self, tmp_path):
        rows = [list(self.REGIONS), *zip(*self.REGIONS.values(), strict=True)]
        (path := tmp_path / "t.csv").write_text(as_csv(rows, quoting=csv.QUOTE_ALL))
        with pytest.raises(DistalError, match="may be a gap or a code"):
            distal.fit(path)

    def test_it_is_refused_in_new_rows(self):
        with pytest.raises(DistalError, match=r"may be a gap or a code.*Empty it.*fit with verbatim=\['region'\]"):
            distal.fit({"region": ["EU", "AS", "EU", "EU"], "x": range(4)}).matrix({"region": "NA", "x": 1})

    def test_it_is_a_gap_in_new_rows_if_the_fitted_column_has_gaps(self):
        space = distal.fit({"region": ["EU", "AS", None, "EU"], "x": range(4)}, types={"region": "nominal"})
        assert_array_equal(space.matrix({"region": "NA", "x": 1}), space.matrix({"region": None, "x": 1}))


class TestUnits:
    @staticmethod
    def table(form):
        return {"w": [form.format(at % 9 + 1) for at in range(N)], "h": NUMBERS["x"]}

    @pytest.mark.parametrize(
        ("old", "new"), [("{} kg", "{} lb"), ("{}%", "0.{}"), ("{}", "{}%"), ("${}", "€{}"), ("{}‰", "{}")]
    )
    def test_new_rows_in_another_unit_are_refused(self, source, tmp_path, old, new):
        (space := distal.fit(source(self.table(old)))).save(tmp_path / "model")
        for fit in (space, distal.load(tmp_path / "model")):
            with pytest.raises(DistalError, match=r"column 'w', is .* and the fitted rows are"):
                fit.nearest(source(self.table(new), "new"), k=1)

    @pytest.mark.parametrize(
        ("old", "new"), [("{} kg", "{}kg"), ("${}", "{}"), ("{}", "${}"), ("{} cm", "{}"), ("{}", "{} cm")]
    )
    def test_new_rows_in_the_same_unit_are_measured(self, source, old, new):
        space = distal.fit(source(self.table(old)))
        assert_array_equal(space.matrix(source(self.table(new), "new")), space.matrix())

    def test_zeros_gaps_and_arrays_need_no_unit(self):
        space = distal.fit(self.table("{} kg"), "manhattan")
        rows = [{"w": 0, "h": 0}, {"w": None, "h": 0}, np.array([3, 0])]
        assert [space.matrix(row).iloc[0, 0] for row in rows] == [1, 0, 2]


def test_a_frames_measured_words_come_out_as_they_went_in(tmp_path):
    words = {
        "colour": [" red", "Red", "blue ", "?", "blue", "red"] * 3,
        "ripe": ["Yes", "no", "?", "yes", "No", "no"] * 3,
    }
    frame = pd.DataFrame(words | {"x": np.arange(18.0)}, index=range(18, 0, -1))
    (result := distal.fit(frame).cluster(k=2)).save(tmp_path / "model")
    for table in (result.table, result.assign(frame), distal.load(tmp_path / "model").table):
        assert table[list(words)].isna().sum().tolist() == [3, 3]
        assert table[list(words)].fillna("?").to_dict("list") == words
    assert distal.fit(frame, missing="drop").table["colour"].tolist() == [" red", "Red", "blue", "red"] * 3
    assert distal.fit(frame[["colour"]], missing="drop").matrix().iloc[0, 1] == 0
