"""Dynamic time warping against a naive table, on every form that series come in."""

import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import distal
from distal import tuning
from distal.cli.app import main
from distal.formulas import warping
from distal.formulas.sequences import Sequences
from distal.remote.connection import connected
from distal.tables import series as series_module

NAN = np.nan


def drawn(count, shortest=1, longest=14, channels=None, seed=0):
    rng = np.random.default_rng(seed)
    shapes = ((n,) if channels is None else (n, channels) for n in rng.integers(shortest, longest + 1, count))
    return [rng.normal(size=shape).cumsum(axis=0) for shape in shapes]


def naive(x, y, window=None):
    x, y = (np.reshape(each, (len(each), -1)) for each in (x, y))
    return oracle.warped(((x[:, None] - y[None]) ** 2).sum(axis=2).tolist(), window) ** 0.5


def naive_pairs(series, window=None):
    return np.array([naive(x, y, window) for x, y in combinations(series, 2)])


def naive_between(first, second):
    return np.array([[naive(x, y) for y in second] for x in first])


def padded(series):
    width = max(map(len, series))
    return np.array([np.concatenate([each, np.full((width - len(each), *each.shape[1:]), NAN)]) for each in series])


def framed(series, start=1):
    frame = pd.DataFrame(padded(series)).rename(columns=lambda step: f"t{step + start}")
    return frame.assign(name=[f"s{at}" for at in range(len(series))], year=2000)


SERIES = drawn(70, 3)
EXPECTED = naive_pairs(SERIES)
SQUARE = squareform(EXPECTED)


@pytest.mark.parametrize(("window", "squares"), [(None, [0, 6, 6]), (0, [2, 6, 6]), (1, [0, 6, 6])])
def test_small_series_by_hand(window, squares):
    assert_allclose(distal.pdist([[0, 1, 2, 2], [0, 0, 1, 2], [1, 0]], "dtw", window=window) ** 2, squares)


@pytest.mark.parametrize("window", [None, 0, 1, 4, 10**30])
@pytest.mark.parametrize("channels", [None, 3])
def test_unequal_lengths_in_every_form(window, channels):
    series = drawn(21, channels=channels)
    found = distal.pdist(series, "dtw", window=window)
    assert_allclose(found, naive_pairs(series, window), rtol=1e-12)
    table = padded(series)
    forms = [table, np.asfortranarray(table), np.ma.masked_invalid(table), table.tolist(), pd.Series(series)]
    forms += [list(map(pd.DataFrame, table)), pl.Series([each.tolist() for each in series])]
    for form in [*forms, [each.tolist() for each in series], *([] if channels else [pd.DataFrame(table)])]:
        assert_array_equal(distal.pdist(form, "dtw", window=window), found)
        assert_array_equal(distal.fit(form, "dtw", window=window).condensed(), found)
    assert_array_equal(distal.cdist(table[:5], series, "dtw", window=window), squareform(found)[:5])
    assert_array_equal(distal.cdist(series, series[:2], "dtw", window=window), squareform(found)[:, :2])


def test_a_window_of_0_on_equal_lengths_is_euclidean_distance():
    rows = np.array(drawn(20, 9, 9))
    assert_allclose(distal.pdist(rows, "dtw", window=0), distal.pdist(rows), rtol=1e-13)


def test_a_long_path_keeps_the_digits_of_float32():
    found = distal.pdist([np.full(200_000, 0.1, np.float32), np.zeros(1, np.float32)], "dtw")
    assert found.dtype == np.float32
    assert_allclose(found, 0.1 * 200_000**0.5, rtol=1e-6)


def test_integers_and_flags_are_numbers():
    assert_array_equal(distal.pdist(np.array([[0, 255], [255, 255]], np.uint8), "dtw"), [255])
    assert_array_equal(distal.fit(np.array([[True, False], [True, True]]), "dtw").condensed(), [1])


@pytest.mark.parametrize("window", [None, 2])
def test_threads_blocks_and_pauses_change_no_bit(window, monkeypatch):
    series = [*SERIES[:30], np.arange(200.0), *SERIES[30:], SERIES[0]]
    whole = distal.cdist(series, series, "dtw", window=window, threads=1)
    assert_array_equal(whole, whole.T)
    assert whole[0, -1] == 0
    assert_allclose(whole[30, :5], [naive(series[30], each, window) for each in series[:5]], rtol=1e-12)
    for name, value in {"CALL_NS": 500, "THREAD_NS": 1, "BRIEF_NS": 1, "NARROW_WARPING_CELLS": 0}.items():
        monkeypatch.setattr(tuning, name, value)
    assert_array_equal(distal.pdist(series, "dtw", window=window, threads=3), squareform(whole))


def test_one_long_pair_lets_ctrl_c_through(monkeypatch):
    monkeypatch.setattr(tuning, "CALL_NS", 1e4)
    one, out = Sequences.cut(np.arange(1000.0)[:, None], [1000]), np.full((1, 1), NAN)
    assert len(list(warping.fill_warped(one, one, out))) > 40
    assert out[0, 0] == 0


def test_a_long_series_is_not_warped_against_itself():
    steps = np.arange(100_000.0)[:, None]
    one, out = Sequences.cut(steps, [len(steps)]), np.full((1, 1), NAN)
    assert list(warping.fill_warped(one, one, out)) == []
    assert out[0, 0] == 0
    rows = np.zeros((3, tuning.COMPARED_STEPS))
    rows[2, 5] = 3
    assert_array_equal(distal.pdist(rows, "dtw", window=1), [0, 3, 3])


def test_one_long_series_pads_no_other():
    series = [*drawn(300, 3, 4), np.zeros(20_000)]
    distal.pdist(series[:9], "dtw")
    tracemalloc.start()
    found = distal.fit(series, "dtw", threads=1).nearest(series[-1:] + series[:1], k=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found.indices[:, 0], [300, 0])
    assert peak < 8 * 20_000 * len(series) / 3


@pytest.mark.parametrize("call", [distal.pdist, distal.fit])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2], []], "series is empty in row 1"),
        ([[1, 2], [NAN, NAN], [NAN, NAN]], "series is empty in rows 1 and 2"),
        (np.empty((2, 0, 3)), "series is empty"),
        (np.empty((2, 3, 0)), "series is empty"),
        ([[1, 2, 3], [1, NAN, 3]], "row 1, column 1 is missing, inside its series"),
        ([[1, 2, 3], [None, 3]], "row 1, step 0 is missing, inside its series"),
        ([[[1, 2]], [[1, 2], [3, NAN]]], "row 1, step 1 is missing"),
        ([[1], [1, np.inf]], "row 1, step 1 is infinite"),
        ([[[1, 2]], [1, 2, 3]], r"row 1 has shape \(3, 1\), and should be steps by 2 channels"),
        ([[1], [2, "x"]], "row 1 is not a series of real numbers"),
        (sparse.csr_array(np.eye(3)), "sparse"),
        ([[1], np.zeros(series_module.MAX_STEPS + 1)], "row 1 has 1,000,001 steps, and the limit is 1,000,000"),
    ],
)
def test_what_is_no_series_is_refused(call, data, message):
    with pytest.raises(distal.DistalError, match=message):
        call(data, "dtw")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"window": window}, "not a number of steps") for window in (-1, 0.1, "3", NAN)),
        ({"weights": "variance"}, "no use for weights"),
        ({"scale": "zscore"}, "row_zscore"),
        ({"scale": {"t1": "log1p"}}, "row_zscore"),
        ({"missing": "drop"}, "trailing gaps"),
        ({"min_overlap": 2}, "trailing gaps"),
        ({"absent": 0}, "may be longer or shorter"),
    ],
)
def test_options_without_a_meaning_are_refused(options, message):
    for data in (SERIES, padded(SERIES)):
        with pytest.raises(distal.DistalError, match=message):
            distal.fit(data, "dtw", **options)


def test_a_list_has_no_columns_to_keep_or_weigh():
    with pytest.raises(distal.DistalError, match="no columns for id, keep"):
        distal.fit(SERIES, "dtw", keep=0)
    with pytest.raises(distal.DistalError, match="no use for weights"):
        distal.pdist([[1, 2], [3, 4]], "dtw", w=[1, 2])


def test_channels_must_agree():
    with pytest.raises(distal.DistalError, match="1 channel, and the other's 2 channels"):
        distal.fit(drawn(3, channels=2), "dtw").nearest(SERIES, k=1)


@pytest.mark.parametrize("channels", [None, 2])
def test_each_channel_of_each_series_is_scaled_on_its_own(channels):
    series = drawn(9, 3, channels=channels)
    expected = naive_pairs([(each - each.mean(axis=0)) / each.std(axis=0) for each in series])
    for form in (series, padded(series)):
        space = distal.fit(form, "dtw", scale="row_zscore")
        assert_allclose(space.condensed(), expected, rtol=1e-10)
        assert_allclose(space.matrix([3 * series[0] + 1, series[1]]), squareform(expected)[:2], atol=1e-12)


@pytest.mark.parametrize("lengths", [(2, 5), (10, 20)], ids=["shorter", "longer"])
def test_new_series_may_have_other_lengths(lengths):
    new = drawn(4, *lengths, seed=1)
    expected = naive_between(new, SERIES[:20])
    spaces = [distal.fit(form, "dtw") for form in (SERIES[:20], padded(SERIES[:20]))]
    named = distal.fit(framed(SERIES[:20]), "dtw", keep="year")
    for space in [*spaces, named]:
        for form in (new, padded(new), padded(new)[..., None]):
            assert_allclose(space.matrix(form), expected, rtol=1e-12)
        assert_allclose(space.matrix(new[0]), expected[:1], rtol=1e-12)
    assert_allclose(spaces[0].matrix(framed(new).drop(columns="year")), expected, rtol=1e-12)
    for frame in (framed(new), framed(new, start=100), framed(new).assign(score=7.0)):
        found = named.matrix(frame)
        assert_allclose(found, expected, rtol=1e-12)
        assert list(found.index) == ["s0", "s1", "s2", "s3"]
    with pytest.raises(distal.DistalError, match="lack the fitted column 't2', inside"):
        named.matrix(framed(SERIES).drop(columns="t2"))


def test_an_array_may_carry_a_class_in_its_first_column():
    fitted, new = (np.c_[np.arange(len(part)) + 50, padded(part)] for part in (SERIES[:9], drawn(3, 16, 20)))
    assert_allclose(distal.fit(fitted, "dtw", keep=0).matrix(new), naive_between(drawn(3, 16, 20), SERIES[:9]))


@pytest.mark.parametrize("data", [SERIES, framed(SERIES).drop(columns="year")], ids=["list", "frame"])
def test_searches_clusters_and_files(data, tmp_path):
    space = distal.fit(data, "dtw")
    assert not [note for note in space.notes if "gap" in note]
    assert_allclose(space.nearest(k=3).distances, np.sort(SQUARE)[:, 1:4])
    assert len(space.within(2)) == (EXPECTED <= 2).sum() > 0
    for method in ("single", "average", "complete"):
        assert_allclose(space.tree(method).linkage, hierarchy.linkage(EXPECTED, method))
    result = space.cluster("kmedoids", k=3)
    assert_allclose(result.cost, SQUARE[result.medoids].min(axis=0).sum())
    result.save(tmp_path / "m.distal")
    for model in (distal.load(tmp_path / "m.distal"), pickle.loads(pickle.dumps(result))):
        assert_array_equal(model.assign(SERIES)["cluster"], result.labels)
    space.write(tmp_path / "m.zarr")
    assert_allclose(distal.precomputed(tmp_path / "m.zarr").condensed(), EXPECTED)
    assert "under dtw" in repr(space.inspect())
    with pytest.raises(distal.DistalError, match="no column has a share"):
        space.explain()


def test_the_report_draws_the_series(tmp_path):
    result = distal.fit(drawn(12, channels=2), "dtw").cluster("average", k=2)
    result.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "The data, as measured" in page
    assert "left out" not in page


def test_the_command_takes_longer_series_than_it_was_fitted_on(tmp_path):
    new, (old_file, new_file, out) = drawn(3, 17, 20), (tmp_path / name for name in ("a.csv", "b.csv", "c.csv"))
    framed(SERIES[:20]).drop(columns="year").assign(t15=NAN, t16=NAN).to_csv(old_file, index=False)
    framed(new).drop(columns="year").to_csv(new_file, index=False)
    with pytest.raises(SystemExit, match="0"):
        main(f"matrix {old_file} {new_file} --metric dtw --param window=3 -o {out}".split())
    assert_allclose(pd.read_csv(out, index_col=0), [[naive(x, y, 3) for y in SERIES[:20]] for x in new])


@pytest.mark.parametrize("small_bytes", [1 << 17, 500], ids=["small", "large"])
def test_a_file_may_have_a_series_of_any_length_on_each_line(small_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "SMALL_FILE_BYTES", small_bytes)
    series = [*SERIES * 10, np.arange(30) / 7]
    (file := tmp_path / "a.csv").write_text("".join(",".join(map(str, each)) + "\n" for each in series))
    found = distal.fit(file, "dtw", header=0, pad=True).matrix(SERIES[:2])
    assert_array_equal(found, distal.cdist(SERIES[:2], series, "dtw"))


def test_it_works_on_a_cluster(monkeypatch):
    dask_array = pytest.importorskip("dask.array")
    pytest.importorskip("distributed")
    for name, value in {"REMOTE_FEWEST_ROWS": 30, "LOCAL_ROWS": 10, "FETCHED_BYTES": 0}.items():
        monkeypatch.setattr(tuning, name, value)
    new = drawn(2, 20, 25)
    with connected(None, 1, threads=1) as client:
        for data in (SERIES, dask_array.from_array(padded(SERIES), chunks=(40, -1))):
            space = distal.fit(data, "dtw", client=client)
            assert_allclose(space.condensed(), EXPECTED)
            assert_allclose(space.nearest(new, k=3).distances, np.sort(naive_between(new, SERIES))[:, :3])
            result = space.cluster("kmedoids", k=3)
            assert_allclose(result.cost, SQUARE[result.medoids].min(axis=0).sum())
