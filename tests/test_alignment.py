"""Results line up with the frame that was given, and values given one to a row reach the right rows."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal
from sklearn.metrics import silhouette_samples

import distal
from distal import DistalError

N = 12
HIGH = np.array([0, 1, 0, 0, 1, 1, 0, 1, 1, 0, 0, 1])
X = 10.0 * HIGH + np.arange(N) / 10
SHUFFLE = np.random.default_rng(0).permutation(N)
WIDTHS = silhouette_samples(X[:, None], HIGH)

INDEXES = {
    "counting": pd.RangeIndex(N),
    "filtered": pd.Index(3 * np.arange(N)),
    "shuffled": pd.Index(SHUFFLE),
    "repeated": pd.Index(np.arange(N) % 5),
    "named": pd.Index(list("abcdefghijkl"), name="key"),
    "named as the id": pd.Index(np.arange(1, N + 1), name="id"),
    "levels": pd.MultiIndex.from_product([["u", "v"], range(N // 2)], names=["site", "visit"]),
    "dates": pd.DatetimeIndex(pd.date_range("2020", periods=N, tz="Europe/Oslo"), freq=None),
    "periods": pd.period_range("2020", periods=N, freq="M"),
    "intervals": pd.interval_range(0, N),
    "days": pd.Index([date(2020, 1, day + 1) for day in range(N)]),
}
any_index = pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)


def framed(index=None, **more):
    return pd.DataFrame({"x": X, "id": np.arange(1, N + 1), **more}, index)


@any_index
def test_results_keep_a_frames_index_and_its_id_column(index, tmp_path):
    frame = framed(index)
    fitted = distal.fit(frame, id="id").cluster(k=2)
    fitted.save(tmp_path / "m")
    for result in (fitted, distal.load(tmp_path / "m")):
        assert_frame_equal(result.space.table, frame)
        assert_frame_equal(result.table, frame.assign(cluster=HIGH))
        assert_frame_equal(result.assign(frame[::-1]).iloc[:, :3], frame.assign(cluster=HIGH)[::-1])
        assert_index_equal(result.space.pcoa(1).coordinates.index, index)
        assert result.space.matrix().index.tolist() == frame["id"].tolist()
        assert result.space.nearest(k=1).table["row"].tolist() == frame["id"].tolist()


@any_index
def test_rows_dropped_for_gaps_leave_the_others_in_their_places(index, tmp_path):
    frame, whole = framed(index, y=np.where(np.isin(range(N), [1, 6]), np.nan, 0)), ~np.isin(range(N), [1, 6])
    distal.fit(frame, "euclidean", id="id", missing="drop").cluster(k=2).save(tmp_path / "m")
    result = distal.load(tmp_path / "m")
    assert_frame_equal(result.table, frame.assign(cluster=HIGH)[whole])
    with pytest.warns(distal.DistalWarning, match="Left out"):
        assert_index_equal(result.assign(frame).index, index[whole])
    for groups in (pd.Series(HIGH, index), HIGH, HIGH[whole], result.table["cluster"]):
        assert_allclose(result.space.silhouette(groups), silhouette_samples(X[whole, None], HIGH[whole]))


def test_the_id_is_in_no_profile():
    assert list(distal.fit(framed()).cluster(k=2).profile()) == ["size", "x"]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_the_id_of_another_librarys_frame_stays_a_column(library):
    module = pytest.importorskip(library)
    table = getattr(module, "DataFrame" if library == "polars" else "table")(framed().to_dict("list"))
    assert_frame_equal(distal.fit(table).table, framed())


def test_a_files_rows_are_indexed_by_their_labels(tmp_path):
    framed().to_csv(tmp_path / "t.csv", index=False)
    result = distal.fit(tmp_path / "t.csv").cluster(k=2)
    assert_frame_equal(result.table, framed(cluster=HIGH).set_index("id"))
    assert result.assign(framed()).index.tolist() == list(range(N))
    assert distal.fit(framed()).cluster(k=2).assign(tmp_path / "t.csv").index.name == "id"


def test_the_rows_that_move_in_a_comparison_keep_their_index():
    frame = framed(INDEXES["filtered"], noise=1000.0 * (np.arange(N) % 2), y=X, z=X)
    moves = distal.compare(frame, ["manhattan"], ["none", "range"], k=2).moves
    assert len(moves)
    assert moves["id"].tolist() == frame.loc[moves.index, "id"].tolist()


@any_index
def test_a_series_with_the_frames_index_is_taken_in_order_and_another_by_label(index):
    frame = framed(index, kind=HIGH).assign(id=[f"s{number}" for number in range(N)])
    space, by_id = distal.fit(frame, "euclidean", id="id", keep="kind"), pd.Series(HIGH, frame["id"].to_numpy())
    ways = ["kind", HIGH, list(HIGH), frame["kind"], frame[["kind"]], by_id.iloc[SHUFFLE], by_id.to_dict()]
    for groups in ways + [frame["kind"].iloc[SHUFFLE]] * index.is_unique:
        assert_allclose(space.silhouette(groups), WIDTHS)


def test_ids_that_look_like_positions_are_never_mistaken_for_them(tmp_path):
    frame = framed(kind=HIGH).assign(id=SHUFFLE)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for data in (frame, tmp_path / "t.csv"):
        space, by_id = distal.fit(data, "euclidean", keep="kind"), frame.set_index("id")["kind"]
        for groups in (frame["kind"], by_id, by_id.sort_index(), by_id[::-1]):
            assert_allclose(space.silhouette(groups), WIDTHS)
        with pytest.raises(DistalError, match="could stand for the input's index or for the labels"):
            space.silhouette(frame["kind"][::-1])


@pytest.mark.parametrize(
    ("index", "groups", "message"),
    [
        ("named", pd.Series(HIGH), "lacks rows 'a', 'b'"),
        ("named", pd.Series(HIGH, INDEXES["named"])[1:], "lacks row 'a'"),
        ("repeated", pd.Series(HIGH, INDEXES["repeated"])[::-1], "repeats label"),
        ("named", HIGH[1:], "11 values in the cluster labels, and 12 rows"),
        ("named", np.zeros((N, 2)), "shape"),
        ("named", "kind", "unknown column"),
    ],
)
def test_values_that_cannot_be_matched_are_refused(index, groups, message):
    with pytest.raises(DistalError, match=message):
        distal.fit(pd.DataFrame({"x": X}, INDEXES[index])).silhouette(groups)


def test_an_array_has_no_labels_to_match_a_shuffled_series_to():
    space = distal.fit(X[:, None], "euclidean")
    assert_allclose(space.silhouette(pd.Series(HIGH)), WIDTHS)
    with pytest.raises(DistalError, match="to_numpy"):
        space.silhouette(pd.Series(HIGH, SHUFFLE))


def test_a_target_reaches_its_rows_however_it_is_given():
    frame = framed(INDEXES["shuffled"], batch=np.arange(N) % 2, kind=HIGH).assign(id=list("abcdefghijkl"))
    for target in ("kind", frame["kind"].sort_index(), frame.set_index("id")["kind"][::-1], HIGH):
        found = distal.compare(frame, ["euclidean"], target=target, keep=["batch", "kind"])
        assert_array_equal(found.table["agreement"], [1])
