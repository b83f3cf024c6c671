"""Local data on a cluster: every answer has the bits of the local one."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import distal
from distal import tuning
from distal.remote import dask_source as source

N = 420
RNG = np.random.default_rng(7)
DENSE = RNG.normal(size=(N, 14)) + 4 * RNG.integers(0, 2, (N, 1))
GAPPED = np.where(RNG.random(DENSE.shape) < 0.08, np.nan, DENSE)
GAPPED[[3, 200], :9] = np.nan  # no row's neighbours
BINARY = RNG.random((N, 12)) < 0.4  # full of ties
MIXED = pd.DataFrame(
    {
        "name": [f"r{row}" for row in range(N)],
        "size": np.where(RNG.random(N) < 0.1, np.nan, RNG.lognormal(size=N)),
        "colour": RNG.choice(["red", "green", "blue"], N),
        "flag": RNG.random(N) < 0.5,
        "age": RNG.integers(0, 9, N),
    }
)
CASES = {
    "dense": (DENSE, {}),
    "gapped": (GAPPED, {"undefined": 9}),
    "binary": (BINARY, {}),
    "mixed": (MIXED, {}),
    "sparse": (sparse.csr_array(np.where(DENSE > 1, DENSE, 0) + np.eye(N, 14, 0)), {"metric": "manhattan"}),
    "own formula, one-sided": (
        DENSE.astype(np.float32),
        {"metric": distal.Measure("lopsided", term=lambda x, y: abs(x - y) * distal.ops.where(x > y, 2, 1))},
    ),
}


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.fixture(params=CASES)
def spaces(request, client):
    data, options = CASES[request.param]
    return distal.fit(data, **options, client=client), distal.fit(data, **options), data


def test_searches_and_matrices_equal_the_local_ones(spaces):
    there, here, data = spaces
    assert len(there.source.remote.blocks) == 3
    radius, labels = float(np.quantile(here.condensed(), 0.02)), np.arange(N) % 7
    for other in (None, data[:160]):
        for search in (lambda s, o: s.nearest(o, k=4), lambda s, o: s.within(radius, o)):
            pd.testing.assert_frame_equal(search(there, other).table, search(here, other).table, check_exact=True)
        pd.testing.assert_frame_equal(there.matrix(other), here.matrix(other), check_exact=True)
    same(there.condensed(), here.condensed())
    same(there.silhouette(labels), here.silhouette(labels))
    assert (there.notes, there.choices) == (here.notes, here.choices)


@pytest.mark.parametrize("case", ["dense", "gapped", "binary", "mixed"])
def test_clusters_and_assignments_equal_the_local_ones(client, case):
    data, options = CASES[case]
    there, here = distal.fit(data, **options, client=client), distal.fit(data, **options)
    cutoff = float(np.quantile(here.condensed(), 0.05))
    for method, how in [("kcenter", {"restarts": 1}), ("kmedoids", {}), ("single", {}), ("butina", {})]:
        how |= {"cutoff": cutoff} if method == "butina" else {"k": 4}
        found, expected = there.cluster(method, **how), here.cluster(method, **how)
        same(found.labels, expected.labels)
        assert found.cost == expected.cost
        pd.testing.assert_frame_equal(found.assign(data[:30]), expected.assign(data[:30]), check_exact=True)
    same(there.tree("single").linkage, here.tree("single").linkage)


@pytest.mark.parametrize("rows", [300, 20_000])
def test_kmeans_has_the_local_bits(client, rows):
    data = np.random.default_rng(1).normal(size=(rows, 32)) + 3 * (np.arange(rows) % 3)[:, None]
    found, expected = (distal.fit(data, client=c).cluster("kmeans", k=3, restarts=1) for c in (client, None))
    same(found.labels, expected.labels)
    assert found.cost == expected.cost
    pd.testing.assert_frame_equal(found.assign(data[:400]), expected.assign(data[:400]), check_exact=True)


def test_kmeans_refuses_gaps_as_it_does_locally(client):
    with pytest.raises(distal.DistalError, match="kmeans needs complete rows"):
        distal.fit(np.r_[DENSE, GAPPED[3:4]], client=client).cluster("kmeans", k=2)


def test_more_neighbours_than_a_block_has_rows_match_scipy(client):
    grid = RNG.integers(0, 4, (N, 3)).astype(float)
    square = cdist(grid, grid, "cityblock") + np.diag(np.full(N, np.inf))
    found = distal.fit(grid, "manhattan", client=client).nearest(k=200)
    same(found.indices, np.argsort(square, kind="stable")[:, :200])
    same(found.distances, np.sort(square)[:, :200])


def test_sums_for_many_clusters_go_in_bands(client, monkeypatch):
    monkeypatch.setattr(tuning, "SENT_SUMS_BYTES", 8 * 100 * 60)
    labels = np.arange(N) % 100
    # Under russellrao a row is not at 0 from itself, so its own pair must be left out.
    found, expected = (distal.fit(BINARY, "russellrao", client=c).silhouette(labels) for c in (client, None))
    same(found, expected)


def test_a_plain_function_runs_on_the_workers(client):
    import os

    space = distal.fit(DENSE[:12], lambda u, v: float(os.getpid()), client=client, scale="none")
    assert set(space.condensed()) <= set(client.run(os.getpid).values())


def test_a_task_uses_one_thread_whatever_is_asked(client):
    space = distal.fit(DENSE, threads=8, client=client)
    assert space.source.each(lambda rows: rows.options.threads) == [1, 1, 1]


def test_an_undefined_pair_across_blocks_is_named_by_its_labels(client):
    table = pd.DataFrame(DENSE[:, :4], index=MIXED["name"])
    table.iloc[5, :2] = table.iloc[400, 2:] = np.nan
    with pytest.raises(distal.DistalError, match=r"undefined for row 'r5' and row 'r400': they share no column"):
        distal.fit(table, client=client).nearest()


def test_a_saved_model_assigns_on_a_cluster(client, tmp_path):
    result = distal.fit(MIXED, client=client).cluster("kcenter", k=3, restarts=1)
    result.save(tmp_path / "model")
    loaded = distal.load(tmp_path / "model", client=client)
    assert isinstance(loaded.space.source, source.DaskSource)
    same(loaded.assign(MIXED)["cluster"].to_numpy(), result.labels)


def test_what_needs_the_whole_matrix_says_so(client, monkeypatch):
    huge = distal.fit(np.arange(2e6)[:, None], "manhattan", client=client)
    for call in (huge.matrix, huge.condensed):
        with pytest.raises(distal.DistalError, match=r"would take .* TB.*[Ss]ingle"):
            call()
    monkeypatch.setattr(source, "_WARNED_MATRIX_BYTES", 1000)
    with pytest.warns(distal.DistalWarning, match="needs the whole matrix.*write, nearest"):
        distal.fit(DENSE, client=client).tree("average")


def test_a_tree_without_the_matrix_is_swept_by_tasks(client, monkeypatch):
    limits = {"SQUARE_ROWS": 260, "SMALL_MATRIX_BYTES": 0, "SWEPT_MATRIX_ROWS": 250, "SWEPT_CANDIDATES": 4}
    for name, value in (limits | {"SWEPT_MERGES_SHARE": 1, "SWEPT_PAIR_NS": np.inf}).items():
        monkeypatch.setattr(tuning, name, value)
    expected = distal.fit(GAPPED, undefined=9).tree("ward").linkage
    monkeypatch.delattr("distal.cluster.hierarchy.cluster_distances.fold_block")  # The workers have their own.
    same(distal.fit(GAPPED, undefined=9, client=client).tree("ward").linkage, expected)
