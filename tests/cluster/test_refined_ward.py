import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

import distal
from distal import tuning
from distal.cluster import refined_ward

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


def slanted(n=300, seed=0, gaps=0.0):
    """Three overlapping clouds, which are all stretched along one diagonal."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, n)
    rows = np.array([[0, 0, 0], [5, 0, 1], [1, 5, 0]])[truth] + rng.normal(size=(n, 3)) + 1.2 * rng.normal(size=(n, 1))
    rows[rng.random(n) < gaps, 2] = np.nan
    return rows, truth


def naive(rows, k):
    labels = hierarchy.fcluster(hierarchy.linkage(rows, "ward"), k, "maxclust") - 1
    for with_covariance in [False] * 50 + [True] * 20:
        means = np.array([rows[labels == at].mean(axis=0) for at in range(k)])
        scores = cdist(rows, means, "sqeuclidean")
        if with_covariance:
            pooled = np.cov((rows - means[labels]).T, bias=True)
            pooled = 0.9 * pooled + 0.1 * np.diag(pooled).mean() * np.eye(len(pooled))
            scores = cdist(rows, means, "mahalanobis", VI=np.linalg.inv(pooled)) ** 2 - 2 * np.log(np.bincount(labels))
        labels = scores.argmin(axis=1)
    return pd.factorize(labels)[0]


@pytest.mark.parametrize(("seed", "k"), [(0, 2), (1, 3), (2, 3), (3, 3)])
def test_the_clusters_are_those_of_a_naive_loop(seed, k):
    rows, _ = slanted(seed=seed)
    result = distal.fit(rows, "euclidean").cluster("refined_ward", k=k)
    assert_array_equal(result.labels, naive(rows, k))
    assert_allclose(result.tree.linkage, hierarchy.linkage(rows, "ward"))
    means = pd.DataFrame(rows).groupby(result.labels).mean().to_numpy()
    assert_allclose(result.cost, np.square(rows - means[result.labels]).sum())


def test_refinement_finds_slanted_clouds_better_than_the_cut():
    rows, truth = slanted(900)
    space = distal.fit(rows, "euclidean")
    plain, refined = (adjusted_rand_score(truth, space.cluster(method, k=3).labels) for method in ("ward", None))
    assert refined > plain + 0.15


def test_no_cluster_is_drained_when_k_is_more_than_the_groups():
    assert distal.fit(slanted(seed=3)[0], "euclidean").cluster(k=5).sizes.min() > 10


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("kind", ["complete", "gaps", "ties", "far apart"])
def test_assign_gives_the_fitted_rows_their_labels_back_from_a_saved_model_too(kind, sampled, monkeypatch, tmp_path):
    rows, _ = slanted(gaps=0.2 * (kind == "gaps"))
    if kind == "ties":
        rows = np.indices((7, 7, 7)).reshape(3, -1).T.astype(float)
    if kind == "far apart":
        rows[::3] += 1e9
    if sampled:
        for name in ("_TREE_ROWS", "_SAMPLE_ROWS"):
            monkeypatch.setattr(refined_ward, name, 100)
    result = distal.fit(rows, "euclidean").cluster(k=4)
    assert (result.k, result.tree is None) == (4, sampled)
    assert_array_equal(result.space.cluster(**result.choices).labels, result.labels)
    result.save(tmp_path / "model.distal")
    monkeypatch.setattr(tuning, "COORDINATES_PER_BLOCK", 50)
    for model in (result, distal.load(tmp_path / "model.distal")):
        placed = model.assign(rows[::-1])
        assert_array_equal(placed["cluster"], result.labels[::-1])
        assert not placed["far"][np.isfinite(rows[::-1]).all(axis=1)].any()


def test_a_row_with_gaps_goes_to_the_mean_that_is_nearest_in_the_columns_it_has():
    rows, _ = slanted(gaps=0.3)
    labels, gapped = distal.fit(rows, "euclidean").cluster(k=3).labels, np.isnan(rows[:, 2])
    means = pd.DataFrame(rows).groupby(labels).mean().to_numpy()
    assert_array_equal(labels[gapped], cdist(rows[gapped, :2], means[:, :2]).argmin(axis=1))


@pytest.mark.parametrize("change", [sparse.csr_array, lambda x: x * 1e150, lambda x: x * 1e-150, lambda x: x + 1e7])
def test_storage_unit_and_origin_change_no_label(change):
    rows, _ = slanted()
    assert_array_equal(*(distal.fit(x, "euclidean").cluster().labels for x in (change(rows), rows)))


def test_very_wide_rows_keep_the_cut():
    space = distal.fit(np.random.default_rng(0).normal(size=(30, 1001)), "euclidean")
    assert space.cluster(k=3).method == "ward"
    assert_array_equal(space.cluster("refined_ward", k=3).labels, space.tree("ward").cut(3))


def test_a_new_column_changes_the_distance_and_not_the_cluster():
    frame = pd.DataFrame(slanted()[0], columns=list("abc"))
    result = distal.fit(frame, "euclidean", absent=0).cluster(k=3)
    plain, wider = result.assign(frame), result.assign(frame.assign(d=0.5))
    assert_array_equal(wider["cluster"], result.labels)
    assert_allclose(wider["distance"], np.hypot(plain["distance"], 0.5))


def test_it_needs_coordinates_and_k():
    rows, _ = slanted(20)
    for space in (distal.fit(rows, "manhattan"), distal.precomputed(pdist(rows))):
        with pytest.raises(distal.DistalError, match="coordinates of a Euclidean measure"):
            space.cluster("refined_ward")
    with pytest.raises(distal.DistalError, match="takes k, not cutoff"):
        distal.fit(rows).cluster("refined-ward", cutoff=1)


def test_the_dendrogram_has_a_dashed_line_only_where_the_clusters_are_a_cut():
    space = distal.fit(slanted(120)[0], "euclidean")
    plain, refined = space.cluster("ward", k=3), space.cluster(k=3)
    assert (plain.labels != refined.labels).any()
    assert [len(result.plot("dendrogram").axes[0].lines) for result in (plain, refined)] == [1, 0]


def test_the_tree_of_many_rows_fills_their_gaps_and_says_so(monkeypatch):
    space = distal.fit(slanted(gaps=0.2)[0], "euclidean")
    monkeypatch.setattr(refined_ward, "_SAMPLE_ROWS", 100)
    assert_array_equal(space.cluster(k=3).tree.linkage, space.tree("ward").linkage)
    monkeypatch.setattr(refined_ward, "_GAPPED_TREE_ROWS", 100)
    result = space.cluster(k=3)
    assert len(result.tree) == len(space)
    assert any("counts a gap as its column's mean" in note for note in result.notes)
