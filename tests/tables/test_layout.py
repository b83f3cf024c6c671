import datetime
import subprocess
import sys
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import distal
from distal import DistalError, DistalWarning

NUMBERS = {"x": [1.0, 4, 2, 8, 5], "y": [3.0, 1, 4, 1, 6]}
NAMES = ["ann", "bo", "cy", "di", "ed"]


@pytest.mark.parametrize(
    ("table", "metric", "scale"),
    [
        (NUMBERS, "euclidean", "zscore"),
        (NUMBERS | {"flag": [0, 1, 1, 0, 1]}, "euclidean", {"*": "zscore", "flag": "range"}),
        ({"a": [0, 1, 1], "b": [True, False, None], "c": ["Yes", "no", "yes"]}, "jaccard", None),
        (np.array([[0, 1], [1, np.nan], [1, 1]]), "jaccard", None),
        (NUMBERS | {"flag": [True, False, True, True, False]}, "mixed", "zscore"),
        (NUMBERS | {"kind": list("aabba")}, "mixed", "zscore"),
        (NUMBERS | {"zip": pd.Categorical([10, 10, 20, 20, 30])}, "mixed", "zscore"),
    ],
)
def test_the_default_measure_follows_the_columns_and_is_noted(table, metric, scale):
    space = distal.fit(table)
    assert (space.measure.name, space.choices.get("scale")) == (metric, scale)
    assert f"metric={metric!r}" in " ".join(space.notes)
    assert_array_equal(distal.fit(table, **space.choices).condensed(), space.condensed())


def test_given_types_and_scalings_steer_the_default_measure():
    flags = {"a": [0, 1, 1], "b": [1, 0, 1]}
    assert distal.fit(flags, types={"a": "binary"}).measure.name == "mixed"
    assert distal.fit(NUMBERS | {"a": [0, 1, 1, 0, 0]}, types={"a": "asymmetric"}).measure.name == "gower"
    assert distal.fit(flags, types={"a": "numeric"}).measure.name == "euclidean"
    assert distal.fit(flags, scale="zscore").measure.name == "euclidean"
    assert distal.fit(NUMBERS, scale="presence").measure.name == "jaccard"


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("who", NAMES),
        ("who", ["ann", "bo", "ann", "di", "ed"]),
        ("who", ["NA", "None", "null", "x", "y"]),
        ("code", ["007", "012", "100", "003", "250"]),
        ("id", [5, 3, 9, 1, 2]),
        ("customer_id", [5, 3, 9, 1, 2]),
        ("Unnamed: 0", [1, 2, 3, 4, 5]),
        ("sample_id", [f"{n:032x}" for n in range(5)]),
    ],
)
@pytest.mark.parametrize("metric", [None, "euclidean"])
def test_names_and_identifiers_label_the_rows(name, labels, metric):
    for table in ({name: labels} | NUMBERS, NUMBERS | {name: labels}):
        space = distal.fit(table, metric)
        assert (list(space.labels), space.labels.name, space.columns) == (labels, name, ["x", "y"])
        assert f"id={name!r}" in space.notes[0]


def test_an_identifier_is_never_measured_even_where_the_rows_have_labels():
    space = distal.fit(pd.DataFrame({"id": range(5)} | NUMBERS, index=NAMES))
    assert (list(space.labels), space.kept, space.columns) == (NAMES, ["id"], ["x", "y"])
    space = distal.fit({"id": range(5), "name": NAMES} | NUMBERS, "euclidean")
    assert (space.labels.name, space.kept) == ("id", ["name"])


def test_what_only_resembles_an_identifier_is_measured():
    assert distal.fit({"id": [0.5, 1.5, 2, 3, 4], "acid": range(5)}).columns == ["id", "acid"]
    assert distal.fit({"id": range(5)} | NUMBERS, types={"id": "numeric"}).columns == ["id", "x", "y"]
    assert distal.fit(np.c_[np.arange(5), NUMBERS["x"]]).columns == ["0", "1"]


def test_names_outrank_the_index_that_filtering_leaves():
    frame = pd.DataFrame({"who": NAMES} | NUMBERS).iloc[[4, 1, 2]]
    assert list(distal.fit(frame).labels) == ["ed", "bo", "cy"]
    assert list(distal.fit(frame[["x", "y"]]).labels) == [4, 1, 2]


def test_an_array_takes_id_keep_and_types_by_position():
    values = np.array([[10, 1, 1, 0], [20, 2, 3, 5], [30, 1, 9, 5]])
    space = distal.fit(values, "gower", id=0, keep=[1], types={3: "nominal"})
    assert (list(space.labels), space.kept) == ([10, 20, 30], ["1"])
    assert_allclose(space.matrix(values[:1]), [[0, 0.625, 1]])


def test_other_text_under_a_numeric_measure_is_refused_by_column():
    with pytest.raises(DistalError, match=r"text in column 'kind'.*gower.*keep=\['kind'\]"):
        distal.fit({"who": NAMES, "kind": list("aabba")} | NUMBERS, "euclidean")


@pytest.mark.parametrize("metric", [None, "euclidean", "gower"])
def test_a_stray_token_is_refused_by_cell(metric):
    with pytest.raises(DistalError, match="'12o' in row 'cy', column 'z'"):
        distal.fit({"who": NAMES, "z": [1, "2", "12o", 4, 5]} | NUMBERS, metric)


def test_numbers_stored_as_text_or_objects_are_numbers():
    table = {"x": ["1", "4.0", "2", "8", "n/a"], "y": [Decimal(3), 1, 4.0, 1, 6]}
    expected = distal.fit(NUMBERS | {"x": [1, 4, 2, 8, np.nan]}).condensed()
    assert_array_equal(distal.fit(table).condensed(), expected)
    assert_array_equal(distal.fit({"x": ["1,000", "3,000"]}, "euclidean", decimal=".").condensed(), [2000])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "whoo"}, "Did you mean 'who'"),
        ({"keep": ["x", "yy"]}, "Did you mean 'y'"),
        ({"keep": "whoo", "absent": 0}, "Did you mean 'who'"),
        ({"types": {"z": "nominal"}}, "unknown column"),
        ({"types": {"x": "nomnal"}}, "Did you mean 'nominal'"),
        ({"types": ["numeric"]}, "maps columns"),
        ({"types": {"x": "binary"}}, "5 different values"),
        ({"types": {"x": "asymmetric"}}, "4.0 in row 'bo', column 'x' is not 0 or 1"),
        ({"types": {"who": "numeric"}}, "'ann' in row 0, column 'who' is not a number"),
        ({"keep": ["x", "y"]}, "no column is left"),
    ],
)
def test_bad_column_options_are_refused(options, message):
    with pytest.raises(DistalError, match=message):
        distal.fit({"who": NAMES} | NUMBERS, **options)


def test_an_empty_column_is_left_out_with_a_note():
    space = distal.fit(NUMBERS | {"blank": [None] * 5})
    assert_array_equal(space.condensed(), distal.fit(NUMBERS).condensed())
    assert "column 'blank'" in space.notes[0]


@pytest.mark.parametrize("base", [2, 16])
def test_long_strings_of_one_length_are_fingerprints(base):
    bits = np.random.default_rng(0).random((6, 84)) < 0.3
    bits[:, ::4] = False  # so that the hexadecimal has only decimal digits
    texts = ["".join(map(str, row.astype(int))) for row in bits]
    texts = texts if base == 2 else [f"{int(text, 2):021x}" for text in texts]
    space = distal.fit({"fp": texts, "name": list("abcdef"), "mass": np.arange(6.0)})
    assert (space.measure.name, space.labels.name, space.kept) == ("jaccard", "name", ["mass"])
    assert_allclose(space.condensed(), pdist(bits, "jaccard"))
    for new in (texts[:1], {"name": ["z"], "fp": texts[:1]}, bits[:1], distal.Bits.from_dense(bits[:1])):
        assert_array_equal(space.matrix(new), space.matrix()[:1])
    with pytest.raises(DistalError, match="fingerprint in row 2"):
        distal.fit([*texts[:2], texts[2][1:], *texts[3:]])
    assert list(distal.fit([None, *texts[1:]], missing="drop").labels) == [1, 2, 3, 4, 5]


MIXED = {
    "count": [3, None, 9, 4, 4, 7],
    "kind": ["a", "b", None, "a", "b", "a"],
    "flag": [True, False, True, None, True, False],
    "day": [datetime.date(2020, 1, day) if day else None for day in (1, 11, 21, 31, 0, 2)],
    "at": [datetime.datetime(2020, 1, 1, hour, tzinfo=datetime.UTC) for hour in (0, 1, 2, 5, 9, 10)],
    "wait": [datetime.timedelta(seconds=seconds) for seconds in (1, 2, 3, 4, 5, 9)],
}


def naive_gower(table):
    def term(column, x, y):
        if isinstance(x, str | bool):
            return x != y
        present = [value for value in column if value is not None]
        return abs(x - y) / (max(present) - min(present))

    return [
        np.mean([term(column, column[i], column[j]) for column in table.values() if None not in (column[i], column[j])])
        for i, j in combinations(range(6), 2)
    ]


@pytest.mark.parametrize(
    "kind",
    [
        dict,
        pd.DataFrame,
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).astype({"kind": "category", "flag": "category"}),
        lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: pd.DataFrame(table).to_dict("records"),
        pl.DataFrame,
        pl.LazyFrame,
        lambda table: pl.DataFrame(table).cast({"kind": pl.Categorical}),
        pa.table,
    ],
)
def test_every_kind_of_table_gives_the_same_distances(kind, tmp_path):
    space = distal.fit(kind(MIXED), "gower")
    assert list(space.types.values()) == ["numeric", "nominal", "binary", "numeric", "numeric", "numeric"]
    assert_allclose(space.condensed(), naive_gower(MIXED), rtol=1e-13)
    assert_allclose(distal.fit(MIXED, "gower").matrix(kind(MIXED)), space.matrix(), rtol=1e-13)
    assert_allclose(distal.fit(kind(MIXED)).condensed(), distal.fit(MIXED).condensed(), rtol=1e-13)
    space.save(tmp_path / "model")
    assert_array_equal(distal.load(tmp_path / "model").condensed(), space.condensed())


def test_polars_needs_no_pyarrow():
    code = """
import sys; sys.modules["pyarrow"] = None
import distal, polars
table = polars.DataFrame({"n": [1, None, 3], "kind": ["a", "a", "b"], "flag": [True, None, False]})
print(distal.fit(table, "gower").condensed().tolist(), distal.standardize(table)["n"].to_list())
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "[0.0, 1.0, 1.0] [-1.0, None, 1.0]"


def test_ordinal_levels_come_from_the_type_the_option_or_the_values():
    sizes, order = ["small", "large", "medium", "small"], ["small", "medium", "large"]
    expected = pdist([[0], [1], [0.5], [0]])
    for table, types in (
        ({"size": pd.Categorical(sizes, order, ordered=True)}, None),
        (pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(order))}), None),
        ({"size": sizes}, {"size": order}),
        ({"size": [1, 10, 2, 1]}, {"size": "ordinal"}),
    ):
        assert_allclose(distal.fit(table, "gower", types=types).condensed(), expected)
        assert_allclose(distal.fit(table, types=types).condensed(), expected / np.std([0, 1, 0.5, 0]))
    with pytest.warns(DistalWarning, match="alphabetical"):
        distal.fit({"size": sizes}, types={"size": "ordinal"})


def test_only_numeric_columns_are_scaled_under_gower():
    table = {"x": [0, 1, 3], "kind": ["a", "b", "c"], "flag": [0, 0, 1]}
    space = distal.fit(table, "gower", scale=["log1p", "zscore"], types={"flag": "asymmetric"})
    assert_allclose(space.condensed(), [0.75, 1, 2.5 / 3])


def test_hamming_compares_categories():
    assert_allclose(distal.fit({"a": list("xxy"), "b": list("pqq")}, "hamming").condensed(), [0.5, 1, 0.5])


def test_a_frame_of_sparse_columns_stays_sparse():
    frame = pd.DataFrame(NUMBERS).mul([0, 1, 0, 1, 1], axis=0)
    space = distal.fit(frame.astype(pd.SparseDtype(float, 0)), "manhattan")
    assert space.values.nnz == 6
    assert_allclose(space.condensed(), pdist(frame, "cityblock"))


@pytest.mark.parametrize("remarks", [["checked"] * 20, ["wet", "late", *[None] * 18]])
def test_idle_remarks_do_not_change_the_default_measure(remarks):
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["x", "y"])
    space = distal.fit(numbers.assign(remarks=remarks))
    assert space.kept == ["remarks"]
    assert_array_equal(space.condensed(), distal.fit(numbers).condensed())


def test_the_index_that_arrow_took_from_pandas_is_not_measured():
    frame = pd.DataFrame(NUMBERS).iloc[[4, 1, 2]]
    for table in (pa.Table.from_pandas(frame), pa.RecordBatch.from_pandas(frame)):
        pd.testing.assert_frame_equal(distal.fit(table).matrix(), distal.fit(frame).matrix())


def test_periods_are_dates():
    space = distal.fit({"day": pd.PeriodIndex(["2020-01-01", "2020-01-02", "2020-01-05"], freq="D")}, "gower")
    assert_allclose(space.condensed(), [0.25, 1, 0.75])
