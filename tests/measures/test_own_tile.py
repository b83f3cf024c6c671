"""A measure that is not a sum over columns brings a tile, and the rest of distal follows from its declaration."""

import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from drawdown import DRAWDOWN, declare
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance

import distal
from distal import tuning
from distal.formulas import catalogue
from distal.formulas.measure import OwnTile
from distal.remote.connection import connected

ROWS = np.random.default_rng(0).normal(size=(150, 9))
ROWS[::7, -1] = np.nan
EXPECTED = distance.pdist(ROWS, lambda u, v: np.ptp(np.r_[0, np.nancumsum(u - v)]))
SQUARE = distance.squareform(EXPECTED)


@pytest.fixture(autouse=True)
def declared(monkeypatch):
    for names in (catalogue.CATALOGUE, catalogue._NAMES):
        monkeypatch.setitem(names, "drawdown", DRAWDOWN)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_has_matrices(dtype):
    assert_allclose(distal.pdist(ROWS, "drawdown", missing="pairwise", dtype=dtype), EXPECTED, rtol=1e-4)
    assert_allclose(distal.cdist(ROWS[1:4], ROWS[1:7], "drawdown", dtype=dtype), SQUARE[1:4, 1:7], rtol=1e-4)


def test_it_has_searches_trees_partitions_and_models(tmp_path):
    space = distal.fit(ROWS, "drawdown")
    assert_allclose(space.nearest(k=3).distances, np.sort(SQUARE)[:, 1:4])
    assert len(space.within(2.5)) == (EXPECTED <= 2.5).sum() > 0
    assert_allclose(space.source.paired(np.array([5, 2, 5]), np.array([1, 9, 8])), SQUARE[[5, 2, 5], [1, 9, 8]])
    assert_allclose(space.tree("average").linkage, hierarchy.linkage(EXPECTED, "average"))
    result = space.cluster(k=3)
    assert_allclose(result.cost, SQUARE[result.medoids].min(axis=0).sum())
    result.save(tmp_path / "m.distal")
    assert_array_equal(distal.load(tmp_path / "m.distal").assign(ROWS)["cluster"], result.labels)
    result.report(tmp_path / "r.html")
    space.write(tmp_path / "m.zarr")
    assert_allclose(distal.precomputed(tmp_path / "m.zarr").condensed(), EXPECTED)


def test_it_works_in_the_estimators():
    estimators = pytest.importorskip("distal.sklearn")
    model = estimators.Clusterer(3, metric="drawdown", missing="pairwise").fit(ROWS)
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict(ROWS), SQUARE[model.medoid_indices_].argmin(axis=0))
    graph = estimators.NeighborsTransformer(3, metric="drawdown", missing="pairwise").fit_transform(ROWS)
    assert_allclose(graph.data.reshape(-1, 4), np.sort(SQUARE)[:, :4])


def test_it_works_on_a_cluster(monkeypatch):
    dask_array = pytest.importorskip("dask.array")
    pytest.importorskip("distributed")
    for name, value in {"REMOTE_FEWEST_ROWS": 60, "LOCAL_ROWS": 10, "FETCHED_BYTES": 0}.items():
        monkeypatch.setattr(tuning, name, value)
    with connected(None, 1, threads=1) as client:
        client.run(declare)
        for data in (ROWS, dask_array.from_array(ROWS, chunks=(40, 9))):
            space = distal.fit(data, "drawdown", client=client)
            assert_allclose(space.condensed(), EXPECTED)
            assert_allclose(space.nearest(k=3).distances, np.sort(SQUARE)[:, 1:4])
            assert len(space.within(2.5)) == (EXPECTED <= 2.5).sum()
            result = space.cluster(k=3)
            assert_allclose(result.cost, SQUARE[result.medoids].min(axis=0).sum())


@pytest.mark.parametrize("threads", [1, 3])
def test_a_dear_tile_is_asked_for_each_pair_once_and_may_yield(threads):
    asked = []

    def fill(x, y, out):
        for i, j in zip(*np.nonzero(np.isnan(out)), strict=True):
            asked.append((x[i, 0], y[j, 0]))
            out[i, j] = abs(x[i, 0] - y[j, 0])
            yield

    rows, dear = np.arange(70.0)[:, None], replace(DRAWDOWN, tile=OwnTile(fill, lambda n: 1e9))
    assert_array_equal(distal.pdist(rows, dear, threads=threads), distance.pdist(rows))
    assert sorted(asked) == list(combinations(range(70), 2))


def test_undefined_pairs_and_weights_are_refused():
    with pytest.raises(distal.DistalError, match="drawdown is undefined for rows 0 and 1"):
        distal.pdist([[np.nan, 1], [1, 2], [3, 4]], "drawdown", missing="pairwise")
    with pytest.raises(distal.DistalError, match="no use for weights"):
        distal.fit(ROWS, "drawdown", weights=np.arange(1, 10))
