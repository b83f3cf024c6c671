from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from shapes import table
from sklearn.cluster import KMeans

import distal
from distal import tuning
from distal.cluster.kmeans import kmeans
from distal.cluster.kmeans.point_blocks import LocalPoints
from distal.cluster.kmedoids import kmedoids
from distal.engine.options import Options

PARTITIONS = ["kmedoids", "kmeans", "kcenter"]


def cost_of(square, medoids):
    return square[list(medoids)].min(axis=0).sum()


def classic_pam(square, k):
    medoids = []
    for _ in range(k):
        medoids.append(min(range(len(square)), key=lambda row: cost_of(square, [*medoids, row])))
    while True:
        swaps = [[*medoids[:at], row, *medoids[at + 1 :]] for at, row in product(range(k), range(len(square)))]
        best = min(swaps, key=lambda swap: cost_of(square, swap))
        if cost_of(square, best) >= cost_of(square, medoids):
            return cost_of(square, medoids)
        medoids = best


@pytest.mark.parametrize("seed", range(12))
def test_kmedoids_is_never_worse_than_classic_pam(seed):
    rows, k = table("normal", 25 + 4 * seed, seed=seed), 1 + seed % 7
    result = distal.fit(rows, "manhattan").cluster("pam", k=k, restarts=1)
    assert result.cost <= classic_pam(squareform(pdist(rows, "cityblock")), k) * (1 + 1e-12)


@pytest.mark.parametrize(("n", "k", "metric"), [(90, 4, "cosine"), (700, 1, "euclidean"), (2600, 7, "cityblock")])
def test_no_swap_improves_the_medoids(n, k, metric):
    rows = table("normal", n, 6)
    square, result = squareform(pdist(rows, metric)), distal.fit(rows, metric).cluster("kmedoids", k=k)
    assert_array_equal(result.labels, square[result.medoids].argmin(axis=0))
    assert_allclose(result.cost, cost_of(square, result.medoids), rtol=1e-10)
    for out in range(k):
        rest = square[np.delete(result.medoids, out)].min(axis=0, initial=np.inf)
        assert np.minimum(square, rest).sum(axis=1).min() >= result.cost * (1 - 1e-9)


def test_kmedoids_samples_where_the_matrix_does_not_fit_and_says_so(monkeypatch):
    rows = table("blobs", 1500)
    exact = distal.fit(rows, "manhattan").cluster("kmedoids", k=6)
    monkeypatch.setattr(kmedoids, "_SAMPLE_ROWS", 400)
    monkeypatch.setattr(kmedoids, "_EXACT_ROWS", 1000)
    sampled = distal.fit(rows, "manhattan").cluster("kmedoids", k=6)
    assert "sampled" in " ".join(sampled.notes)
    assert "sampled" not in " ".join(exact.notes)
    assert_allclose(sampled.cost, cdist(rows, rows[sampled.medoids], "cityblock").min(axis=1).sum())
    assert sampled.cost < 1.05 * exact.cost


@pytest.mark.parametrize(
    ("shape", "n", "d", "k"), [("blobs", 300, 4, 6), ("normal", 3000, 12, 9), ("lattice", 2000, 7, 70)]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kmeans_is_as_good_as_scikit_learns_and_costs_what_it_says(shape, n, d, k, dtype):
    rows = table(shape, n, d).astype(dtype)
    result = distal.fit(rows, "euclidean").cluster("kmeans", k=k, restarts=3)
    means = pd.DataFrame(rows.astype(float)).groupby(result.labels).transform("mean")
    assert_allclose(result.cost, np.square(rows - means).sum().sum(), rtol=1e-6 if dtype is np.float32 else 1e-11)
    assert result.cost <= 1.02 * KMeans(k, n_init=3, random_state=0).fit(rows).inertia_
    assert_array_equal(result.assign(rows)["cluster"], result.labels)


def test_kmeans_finds_a_small_distant_cluster_in_one_start():
    rows = np.vstack([table("blobs", 20_000, 8), table("normal", 5, 8) + 3000])
    result = distal.fit(rows, "euclidean").cluster("kmeans", k=7, restarts=1)
    assert result.sizes[-1] == 5
    assert result.cost < 1.05 * rows.size


def test_kmeans_takes_thousands_of_clusters():
    result = distal.fit(table("normal", 2400), "euclidean").cluster("kmeans", k=2100, restarts=1)
    assert result.k == 2100


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-170), (0, 1e150)])
def test_kmeans_does_not_depend_on_origin_or_unit(offset, scale):
    rows = table("blobs", 200)
    plain, moved = (distal.fit(r, "euclidean").cluster("kmeans", k=6) for r in (rows, rows * scale + offset))
    assert_array_equal(plain.labels, moved.labels)


@pytest.mark.parametrize("metric", ["cosine", "pearson", "sqeuclidean", "hellinger"])
def test_kmeans_works_in_the_coordinates_of_the_measure(metric):
    space = distal.fit(np.exp(table("normal", 80, 5)), metric, weights=[1, 2, 3, 1, 1])
    result, squares = space.cluster("kmeans", k=3), squareform(space.condensed()) ** (1 + (metric == "hellinger"))
    groups = [result.labels == label for label in range(3)]
    assert_allclose(result.cost, sum(squares[rows][:, rows].sum() / (2 * rows.sum()) for rows in groups))


def test_kmeans_points_to_kmedoids_where_there_is_no_mean():
    rows = table("normal", 20)
    with pytest.raises(distal.DistalError, match=r"manhattan is neither.*kmedoids"):
        distal.fit(rows, "manhattan").cluster("kmeans", k=2)
    rows[0, 0] = np.nan
    with pytest.raises(distal.DistalError, match=r"gaps.*kmedoids"):
        distal.fit(rows, "euclidean").cluster("kmeans", k=2)


@pytest.mark.parametrize(("shape", "n", "count"), [("normal", 1500, 400), ("lattice", 600, 64), ("normal", 9, 9)])
def test_each_pick_is_the_farthest_from_those_before(shape, n, count):
    rows = table(shape, n)
    square, picks = squareform(pdist(rows)), distal.fit(rows, "euclidean").pick(count)
    away = np.minimum.accumulate(square[picks], axis=0)[:-1]
    assert len(set(picks)) == count
    assert_allclose(away[np.arange(count - 1), picks[1:]], away.max(axis=1))


def test_kcenters_are_at_least_as_far_apart_as_any_row_from_its_own():
    rows = table("normal", 800)
    result = distal.fit(rows, "chebyshev").cluster("kcenter", k=12)
    to_centres = cdist(rows, rows[result.medoids], "chebyshev")
    assert_array_equal(result.labels, to_centres.argmin(axis=1))
    assert result.cost == to_centres.min(axis=1).max() <= pdist(rows[result.medoids], "chebyshev").min()


@pytest.mark.parametrize("method", PARTITIONS)
@pytest.mark.parametrize("n", [40, 3000])
def test_k_may_reach_the_distinct_rows_and_not_pass_them(method, n):
    rows = np.zeros((n, 2))
    rows[-4:] = [[1, 0], [0, 1], [5, 5], [5, 5]]
    space = distal.fit(rows, "euclidean")
    result = space.cluster(method, k=4)
    assert_array_equal(result.sizes, [n - 4, 1, 1, 2])
    assert result.cost == 0
    with pytest.raises(distal.DistalError, match="k=5 is more than the 4 distinct rows"):
        space.cluster(method, k=5)
    with pytest.raises(distal.DistalError, match="n=5 is more than the 4 distinct rows"):
        space.pick(5)


@pytest.mark.parametrize("method", PARTITIONS)
def test_a_seed_fixes_the_result_for_any_number_of_threads(method):
    rows = table("normal", 30_000 if method != "kmedoids" else 2500, 4)
    one, many = (distal.fit(rows, "euclidean", threads=t).cluster(method, k=20, seed=4) for t in (1, 3))
    assert_array_equal(one.labels, many.labels)
    assert one.cost == many.cost


@pytest.mark.parametrize("method", ["kmedoids", "kcenter"])
def test_no_cluster_is_empty_where_a_row_is_not_nearest_to_itself(method):
    result = distal.fit(table("lattice", 60, 6) > 1, "russellrao").cluster(method, k=8)
    assert_array_equal(result.labels[result.medoids], np.arange(8))


@pytest.mark.parametrize(
    "options", [{"method": "kmedoids", "k": 3}, {"method": "kcenter", "k": 3}, {"method": "butina", "cutoff": 0.3}]
)
def test_a_row_with_many_gaps_is_no_centre(options):
    rows = table("lattice", 50, 8)
    rows[[0, 49], 1:] = np.nan
    space = distal.fit(rows, "hamming")
    result = space.cluster(**options)
    assert not {0, 49} & {*result.medoids, *space.pick(20)}
    assert any(note.startswith("Rows 0 and 49") and "centre or a pick" in note for note in result.notes)


def fingerprints(n):
    rng = np.random.default_rng(0)
    return (rng.random((12, 48)) < 0.3)[rng.integers(0, 12, n)] ^ (rng.random((n, 48)) < 0.06)


@pytest.mark.parametrize("pairs_held", [tuning.BUTINA_PAIRS, 900])
@pytest.mark.parametrize("cutoff", [0, 0.3, 0.45, 1])
def test_butina_gives_rdkits_clusters_and_centres(cutoff, pairs_held, monkeypatch):
    rdkit = pytest.importorskip("rdkit.ML.Cluster.Butina")
    monkeypatch.setattr(tuning, "BUTINA_PAIRS", pairs_held)
    bits = fingerprints(300)
    square = squareform(pdist(bits, "jaccard"))
    expected = rdkit.ClusterData(square[np.tril_indices(300, -1)], 300, cutoff, isDistData=True)
    result = distal.fit(bits, "tanimoto").cluster("butina", cutoff=cutoff)
    centres = result.medoids[result.labels]
    assert dict(enumerate(centres)) == {row: cluster[0] for cluster in expected for row in cluster}
    assert_array_equal(result.table["centre"], centres)
    assert_allclose(result.table["distance"], square[np.arange(300), centres])


@pytest.mark.parametrize("d", [1, 7, 33])
@pytest.mark.parametrize("k", [2, 17, 130])
@pytest.mark.parametrize("spread", [1, 1e-7])
def test_kmeans_labels_are_exact_where_float32_cannot_tell_the_centres_apart(d, k, spread):
    rows = table("normal", 1100, d) * spread + np.arange(1100)[:, None] % 2 * 100
    result = distal.fit(rows, "euclidean").cluster("kmeans", k=k, restarts=1)
    assert_array_equal(result.labels, cdist(rows, result.state()["means"]).argmin(axis=1))
    assert result.k == k


def test_kmeans_refills_a_cluster_that_empties():
    points = LocalPoints(np.array([[0.0], [1], [10], [11], [30]]), 3, Options())
    seeds = (np.array([[0.0], [15], [1000]]) - points.frame.origin) * points.frame.scale
    assert_array_equal(kmeans._lloyd(points, seeds, lambda _: None).labels, [0, 0, 1, 1, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("metric", "n"), [("euclidean", 500), ("cosine", 1500), ("canberra", 6100), ("gower", 1500)])
def test_medoids_do_not_depend_on_free_memory(monkeypatch, metric, n, dtype):
    space = distal.fit(table("normal", n, 14).astype(dtype), metric)
    monkeypatch.setattr(tuning, "MATRIX_CELL_NS", 0)
    held = space.cluster("kmedoids", k=7)
    monkeypatch.setattr(kmedoids, "fits", lambda _: False)
    recomputed = space.cluster("kmedoids", k=7)
    assert (recomputed.medoids.tolist(), recomputed.cost) == (held.medoids.tolist(), held.cost)
