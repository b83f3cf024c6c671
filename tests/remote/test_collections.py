"""Dask arrays and data frames, which stay on the workers and are fitted from summaries."""

from contextlib import nullcontext

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy.spatial.distance import pdist

import distal
from distal import tuning
from distal.remote import learning

N = 330
RNG = np.random.default_rng(11)
# Sorted, so that no partition looks like the whole.
VALUES = np.sort(RNG.lognormal(size=(N, 1)), axis=0) * [1, 10, 100, 1, 1] + RNG.random((N, 5))
GAPPED = np.where(RNG.random(VALUES.shape) < 0.04, np.nan, VALUES)
TABLE = pd.DataFrame(
    {
        "id": [f"r{row}" for row in range(N)],
        "size": GAPPED[:, 0],
        "colour": ["red"] * 150 + ["green", "Red ", "NA"] * 50 + ["blue"] * 30,
        "smokes": RNG.choice(["yes", "no"], N),
        "grade": RNG.choice(["low", "mid", "high"], N),
        "late": [np.nan] * (N - 2) + [2.0, 7.0],
        "day": pd.date_range("2020-01-01", periods=N),
        "site": RNG.choice(["north", "south"], N),
    }
)
ROLES = {"keep": "site", "types": {"grade": ["low", "mid", "high"]}}


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(learning, "_SAMPLED_ROWS", 40)


def array(values):
    return da.from_array(values, chunks=((100, 0, 1, N - 101), 3))


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (VALUES, {}),
        (GAPPED, {"metric": "manhattan", "scale": "robust", "weights": "variance"}),
        (GAPPED, {"scale": ["log1p", "range"], "missing": "drop", "weights": [1, 0, 2, 1, 1]}),
        (GAPPED, {"scale": {"0": "rank", "1": "clr", "2": "clr", "3": "signed_log"}, "pseudocount": 1}),
        (GAPPED, {"metric": "seuclidean"}),
        (VALUES, {"metric": "mahalanobis"}),
        (GAPPED, {"metric": "gower", "keep": "2", "undefined": 1}),
        (np.median(VALUES, axis=0) < VALUES, {}),
    ],
    ids=["default", "robust", "drop", "by column", "seuclidean", "mahalanobis", "gower", "binary"],
)
def test_an_array_is_fitted_over_all_its_partitions(client, values, options):
    there, here = distal.fit(array(values), **options, client=client), distal.fit(values, **options)
    assert not there.source.local
    assert there.choices == here.choices
    assert there.labels.equals(here.labels)
    close(there.condensed(), here.condensed())


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "mahalanobis"])
def test_a_large_offset_costs_no_digits(client, metric):
    small = RNG.integers(0, 1000, (N, 3)) / 8
    space = distal.fit(array(small + 2.0**45), metric, scale="zscore" if metric == "euclidean" else None, client=client)
    close(space.condensed(), pdist(small / small.std(axis=0), metric))


def test_a_parquet_folder_is_read_as_one_table(client, tmp_path):
    for number, start in enumerate(range(0, N, 110)):
        TABLE[start : start + 110].to_parquet(tmp_path / f"{number}.parquet", index=False)
    there, here = distal.fit(dd.read_parquet(tmp_path), **ROLES, client=client), distal.fit(TABLE, **ROLES)
    assert (there.types, there.choices) == (here.types, here.choices)
    assert list(there.table.columns) == ["id", "site"]
    pd.testing.assert_frame_equal(there.nearest(k=3).table, here.nearest(k=3).table, check_dtype=False)
    pd.testing.assert_series_equal(there.explain(), here.explain())
    found, expected = (space.cluster("kmedoids", k=3) for space in (there, here))
    assigned = found.assign(dd.read_parquet(tmp_path))
    assert list(assigned["id"]) == list(TABLE["id"])
    assert list(assigned["cluster"]) == list(found.table["cluster"]) == list(expected.labels)


def test_a_rare_value_outside_the_sample_decides_the_measure(client, monkeypatch):
    monkeypatch.setattr(learning, "_SAMPLED_CELLS", 1)
    flags = RNG.integers(0, 2, (N, 4))
    flags[N - 2, 1] = 5
    for data in (array(flags), dd.from_pandas(pd.DataFrame(flags, columns=list("abcd")), npartitions=2)):
        assert distal.fit(data, client=client).measure.name == "euclidean"


def test_the_calls_on_a_zarr_array_equal_the_local_ones(client, tmp_path):
    zarr.create_array(tmp_path / "rows.zarr", data=VALUES, chunks=(64, 5))
    there, here = distal.fit(da.from_zarr(str(tmp_path / "rows.zarr")), client=client), distal.fit(VALUES)
    for method, how in [("kmeans", {"k": 3}), ("kcenter", {"k": 3, "restarts": 1}), ("butina", {"cutoff": 1.0})]:
        np.testing.assert_array_equal(there.cluster(method, **how).labels, here.cluster(method, **how).labels)
    close(there.tree("single").linkage, here.tree("single").linkage)
    close(there.silhouette(np.arange(N) % 3), here.silhouette(np.arange(N) % 3))
    found, expected = there.nearest(array(VALUES + 0.01)), here.nearest(VALUES + 0.01)
    pd.testing.assert_frame_equal(found.table, expected.table)
    there.write(tmp_path / "d.npy")
    close(np.load(tmp_path / "d.npy"), here.matrix())
    with pytest.raises(distal.DistalError, match="stay on the workers"):
        there.save(tmp_path / "model")


def test_rows_are_drawn_from_the_blocks_in_any_order(client):
    positions = RNG.integers(0, N, 250)
    spaces = (distal.fit(data, "canberra", client=c) for data, c in ((array(VALUES), client), (VALUES, None)))
    there, here = (space.source.take(positions).take(np.arange(249, 20, -1)) for space in spaces)
    np.testing.assert_array_equal(there.condensed(), here.condensed())
    np.testing.assert_array_equal(there.paired([0, 5], [9, 200]), here.paired([0, 5], [9, 200]))


def test_a_small_collection_is_fitted_as_local_data(client, monkeypatch):
    monkeypatch.setattr(tuning, "FETCHED_BYTES", 1 << 20)
    there, here = distal.fit(dd.from_pandas(TABLE, npartitions=3), **ROLES, client=client), distal.fit(TABLE, **ROLES)
    assert list(there.table.columns) == list(here.table.columns)
    np.testing.assert_array_equal(there.condensed(), here.condensed())


def test_a_bad_cell_is_named_by_its_place_in_the_whole(client):
    values = VALUES.copy()
    values[321, 4] = np.inf
    with pytest.raises(distal.DistalError, match="row 321, column 4 is infinite"):
        distal.fit(array(values), client=client)
    with pytest.raises(distal.DistalError, match="cannot skip the gaps"):
        distal.fit(array(GAPPED), "mahalanobis", client=client)
    with pytest.raises(distal.DistalError, match="not rows by columns"):
        distal.fit(da.ones(9), client=client)


@pytest.mark.parametrize("fetched", [0, 1 << 30], ids=["on the workers", "fetched"])
@pytest.mark.parametrize("index", [np.arange(N) % 110, 2 * np.arange(N)[::-1]], ids=["repeated", "filtered"])
def test_results_keep_the_index_of_a_collection(client, monkeypatch, fetched, index):
    monkeypatch.setattr(tuning, "FETCHED_BYTES", fetched)
    frame = TABLE[["site", "id", "size"]].set_axis(index)
    rows = dd.from_map(lambda start: frame[start : start + 110], range(0, N, 110), meta=frame[:0])
    result = distal.fit(rows, keep="site", missing="drop", client=client).cluster("kmedoids", k=2)
    with pytest.warns(distal.DistalWarning) if fetched else nullcontext():
        assigned = result.assign(rows)
    for table in (result.table, assigned):
        pd.testing.assert_frame_equal(table.iloc[:, :2], frame.dropna().iloc[:, :2], check_dtype=False)
    pd.testing.assert_index_equal(result.space.pcoa(1).coordinates.index, frame.dropna().index)
    close(result.space.silhouette(frame["site"]), result.space.silhouette("site"))
