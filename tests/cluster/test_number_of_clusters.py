import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score

import distal
from distal.cluster.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")


@pytest.mark.parametrize(("groups", "method"), [(2, None), (5, None), (12, None), (24, None), (14, "ward")])
def test_well_separated_groups_are_counted_past_ten_too(groups, method):
    rows, truth = make_blobs(20 * groups, 10, centers=groups, random_state=groups)
    space = distal.fit(rows, "euclidean")
    result = space.cluster(method)
    assert adjusted_rand_score(truth, result.labels) == 1
    assert_allclose(result.scores[groups], silhouette_score(rows, truth))
    assert_array_equal(space.cluster(**result.choices).labels, result.labels)
    assert space.cluster(method, k=range(2, 11)).scores.index.max() == 10


def test_two_close_groups_beside_a_far_one_are_three():
    rows, truth = make_blobs([100, 100, 100], centers=[[0, 0], [7, 0], [3, 17]], random_state=0)
    space = distal.fit(rows, "euclidean")
    assert space.cluster("ward").k == 2
    assert adjusted_rand_score(truth, space.cluster().labels) > 0.98


def test_few_distinct_rows_do_not_each_become_a_cluster():
    assert distal.fit(np.random.default_rng(0).integers(1, 6, (400, 2)), "euclidean").cluster().k <= 10


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("away", [300, 1e9])
def test_strays_are_named_and_neither_become_clusters_nor_hide_them(metric, away):
    rows, truth = make_blobs(200, 4, centers=4, random_state=3)
    rows[7, 0], rows[150, 1] = away, -away
    space = distal.fit(rows, metric)
    with pytest.warns(distal.DistalWarning, match="Rows 7 and 150 lie apart"):
        result = space.cluster()
    assert (result.k, result.labels.min()) == (4, 0)
    assert adjusted_rand_score(np.delete(truth, [7, 150]), np.delete(result.labels, [7, 150])) == 1
    assert_allclose(result.scores[4], result.silhouette)
    assert_array_equal(result.assign(rows)["cluster"], result.labels)
    assert_array_equal(space.cluster(**result.choices).labels, result.labels)
    assert space.cluster("average").sizes.min() == 1


def test_a_stray_is_a_cluster_where_there_is_no_other():
    assert distal.fit([[0.0]] * 20 + [[1.0]], "euclidean").cluster().sizes.tolist() == [20, 1]


@pytest.mark.parametrize("method", METHODS)
def test_real_groups_are_stable_under_every_method(method):
    rows, _ = make_blobs(60, 4, centers=3, cluster_std=0.3, random_state=3)
    size = dict.fromkeys(METHODS[method].counted_by[:1], 3)
    assert distal.fit(rows, "euclidean").cluster(method, **size).stability.to_dict() == {0: 1, 1: 1, 2: 1}


@pytest.mark.parametrize("precomputed", [False, True])
def test_the_parts_of_one_cloud_are_less_stable_than_a_group_apart(precomputed):
    rows = np.random.default_rng(0).normal(size=(150, 5))
    rows[:30] += 20
    space = distal.precomputed(pdist(rows)) if precomputed else distal.fit(rows, "euclidean")
    first, again = (space.cluster(k=4).stability for _ in range(2))
    assert first[0] == 1
    assert (first[1:] < 0.75).all()
    assert_array_equal(first, again)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_sparse_counts_get_average_linkage(store):
    rng, habitat = np.random.default_rng(0), np.arange(60) % 3
    counts = rng.poisson(rng.lognormal(1, 1, 45) * (np.arange(45) % 3 == habitat[:, None]) + 0.05)
    result = distal.fit(store(counts), "braycurtis").cluster()
    assert result.method == "average"
    assert_array_equal(result.labels, habitat)
    assert distal.fit(counts + 1, "braycurtis").cluster(k=3).method == "kmedoids"


@pytest.mark.parametrize("seed", range(4))
def test_repeated_rows_with_gaps_are_clustered_and_resampled_under_any_measure(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(3, 5))[rng.integers(0, 3, 40)] + rng.integers(0, 2, (40, 1))
    rows[np.arange(40), rng.integers(0, 5, 40)] = np.nan
    for metric in ("manhattan", "euclidean"):
        result = distal.fit(rows, metric).cluster()
        assert result.stability.between(0, 1).all()
        assert_array_equal(result.assign(rows)["cluster"], result.labels)


@pytest.mark.parametrize("with_categories", [False, True])
def test_strays_that_the_default_scaling_pulls_in_are_named_too(with_categories):
    table = pd.DataFrame(make_blobs(150, 4, centers=3, random_state=3)[0], columns=list("abcd"))
    table = table.assign(e=np.resize(["x", "y"], 150)) if with_categories else table
    assert not any("Check" in note for note in distal.fit(table).cluster().notes)
    table.loc[4, "a"], table.loc[90, "b"] = 510, -300
    with pytest.warns(distal.DistalWarning, match="Rows 4 and 90 have values far outside"):
        assert distal.fit(table).cluster().sizes.min() > 45
