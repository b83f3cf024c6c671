import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from shapes import table
from sklearn.metrics import silhouette_score

import distal
from distal.cluster import number_of_clusters
from distal.cluster.methods import METHODS
from distal.clustering import Clustering

EXAMPLES = Path(__file__).parents[1] / "examples"


def clustered(space, method, k=4, cutoff=6.0):
    return space.cluster(method, **{name: {"k": k, "cutoff": cutoff}[name] for name in METHODS[method].counted_by[:1]})


def said(result):
    return " ".join(result.notes)


@pytest.mark.parametrize(
    ("metric", "options", "method"),
    [
        (None, {}, "refined_ward"),
        ("cosine", {}, "kmedoids"),
        ("manhattan", {"k": 2}, "kmedoids"),
        (None, {"cutoff": 2}, "average"),
    ],
)
def test_the_default_method_follows_the_measure_and_is_noted(metric, options, method):
    space = distal.fit(EXAMPLES / "usarrests.csv", metric)
    result = space.cluster(**options)
    assert result.method == method
    assert f"method='{method}'" in said(result)
    assert_array_equal(space.cluster(**result.choices).labels, result.labels)


def test_many_rows_are_clustered_from_a_sample_and_have_no_tree():
    result = distal.fit(table("blobs", 100_001, 2)).cluster(k=3)
    assert (result.method, result.tree, result.sizes.sum()) == ("refined_ward", None, 100_001)
    assert "sample of 10,000" in said(result)


def test_the_notes_are_those_of_one_clustering():
    space = distal.fit(table("blobs", 60))
    fitted, first = list(space.notes), space.cluster()
    assert space.notes == first.notes != fitted
    assert space.cluster("average", k=2).notes == fitted
    assert "ward" in said(first)


@pytest.mark.parametrize("method", ["ward", "median", "kmedoids", "kmeans", "kcenter"])
def test_the_best_mean_silhouette_chooses_k(method):
    rows = table("blobs", 150, 6)
    result = distal.fit(rows, "euclidean").cluster(method)
    assert list(result.scores.index) == list(range(2, 11))
    assert result.k == result.scores.idxmax() == 6
    assert_allclose([result.silhouette, result.scores[6]], silhouette_score(rows, result.labels))
    assert_array_equal(result.labels, pd.factorize(result.labels)[0])
    assert "weak" not in said(result)


@pytest.mark.parametrize("method", ["average", "kmedoids", "kmeans", "kcenter"])
def test_a_chosen_k_gives_what_asking_for_it_gives(method):
    space = distal.fit(table("normal", 700, 8), "euclidean")
    result = space.cluster(method, k=range(5, 9))
    assert_array_equal(space.cluster(method, k=result.k).labels, result.labels)


@pytest.mark.parametrize(("method", "sample"), [("ward", 200), (None, 50)])
def test_k_is_chosen_on_a_sample_of_many_rows_and_the_silhouette_stays_exact(method, sample, monkeypatch):
    monkeypatch.setattr(number_of_clusters, "SCORED_ROWS", 200)
    rows = table("blobs", 600, 6)
    result = distal.fit(rows, "euclidean").cluster(method)
    assert f"sample of {sample} rows" in said(result)
    assert result.k == 6
    assert result.scores[6] != result.silhouette == pytest.approx(silhouette_score(rows, result.labels))


def test_a_range_is_cut_down_to_what_the_rows_allow():
    result = distal.fit(np.repeat([[0.0], [1], [5]], 4, axis=0), "manhattan").cluster(k=range(1, 10**9))
    assert list(result.scores.index) == [2, 3]
    assert "Only k of 2 to 3" in said(result)
    with pytest.raises(distal.DistalError, match="cannot be chosen"):
        distal.fit([[0.0], [1]], "manhattan").cluster()


def test_heavy_ties_and_a_tied_cut_are_noted():
    assert "Heavy ties" in said(distal.fit(EXAMPLES / "usarrests.csv", "kendall", scale="zscore").cluster(k=3))
    assert "tied at height 1" in said(distal.fit(np.arange(9.0)[:, None], "euclidean").cluster("single", k=3))
    assert "tie" not in said(distal.fit(EXAMPLES / "usarrests.csv").cluster(k=3))
    assert "tie" not in said(distal.fit(table("duplicates", 99)).cluster(k=3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kmedoid"}, "Did you mean 'kmedoids'"),
        ({"k": 11}, "more than the 10 rows"),
        ({"k": "3"}, "not a count"),
        ({"k": True}, "not a count"),
        ({"k": []}, "no number to try"),
        ({"k": 2, "cutoff": 1}, "Give one of them"),
        ({"cutoff": -1}, "not a distance"),
        ({"method": "butina", "k": 2}, "Give cutoff"),
        ({"method": "kmeans", "cutoff": 1}, "takes k, not cutoff"),
        ({"seed": -1}, "not a seed"),
        ({"restarts": 0}, "not a count"),
    ],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit(table("normal", 10)).cluster(**options)


@pytest.mark.parametrize("method", ["kmedoids", "kcenter", "butina"])
def test_a_pair_left_undefined_stops_a_partition(method):
    rows = table("normal", 12, 4)
    rows[5] = 1
    with pytest.raises(distal.DistalError, match="undefined for row 5"):
        clustered(distal.fit(rows, "pearson", undefined=np.nan), method, cutoff=0.5)


@pytest.mark.filterwarnings("ignore::distal.DistalWarning")
@pytest.mark.parametrize("method", [method for method in METHODS if method not in ("kmeans", "refined_ward")])
def test_every_kind_of_source_gives_the_same_clusters(method):
    rows = table("blobs", 650, 5).clip(0) + table("normal", 650, 5) * (table("normal", 650, 5, seed=1) > -1)
    expected = clustered(distal.fit(rows, "euclidean"), method)
    others = distal.fit(sparse.csr_array(rows), "euclidean"), *map(distal.precomputed, (pdist(rows), cdist(rows, rows)))
    for space in others:
        result = clustered(space, method)
        assert_array_equal(result.labels, expected.labels)
        assert_array_equal(result.medoids, expected.medoids)
        assert_allclose([result.cost, result.silhouette], [expected.cost, expected.silhouette])


@pytest.mark.parametrize("method", [method for method in METHODS if "k" in METHODS[method].counted_by])
def test_one_cluster_and_a_cluster_a_row_are_allowed(method):
    space = distal.fit(table("normal", 5), "euclidean")
    assert not space.cluster(method, k=1).labels.any()
    assert_array_equal(space.cluster(method, k=5).labels, range(5))
    assert np.isnan(space.cluster(method, k=5).silhouette)


def test_ward_has_the_cost_and_the_medoids_of_its_clusters():
    rows = table("normal", 70)
    result, square = distal.fit(rows, "euclidean").cluster("ward", k=4), squareform(pdist(rows))
    groups = [np.flatnonzero(result.labels == label) for label in range(4)]
    assert_allclose(result.cost, sum(len(group) * rows[group].var(axis=0).sum() for group in groups))
    assert_array_equal(result.medoids, [group[square[group][:, group].sum(axis=0).argmin()] for group in groups])


def test_the_table_keeps_an_input_column_called_cluster():
    frame = pd.DataFrame({"x": [0.0, 1, 9, 10], "cluster": list("pqrs")}, index=list("abcd"))
    result = distal.fit(frame, "euclidean", keep=["cluster"]).cluster(k=2)
    assert result.table.to_dict("list") == {"x": [0, 1, 9, 10], "cluster_input": list("pqrs"), "cluster": [0, 0, 1, 1]}
    assert list(result.table.index) == list("abcd")
    assert list(frame.columns) == ["x", "cluster"]


def test_the_profile_of_mixed_columns_is_in_original_units():
    frame = pd.DataFrame(
        {
            "size": [1, 2, np.nan, 50, 70, 90],
            "colour": ["red", "red", "blue", "green", None, "green"],
            "zone": [7, 7, 3, 9, 9, 9],
            "open": [True, True, True, False, False, False],
            "day": pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03", "2021-01-01", "2021-01-01", "2021-01-04"]),
            "note": ["x", None, None, None, None, None],
        }
    )
    profile = distal.fit(frame, types={"zone": "nominal"}, keep=["note"]).cluster(k=2).profile()
    assert profile.pop("note_share").tolist() == pytest.approx([1 / 3, np.nan], nan_ok=True)
    assert profile.drop(columns="note").to_dict("list") == {
        "colour_share": [2 / 3, 2 / 3],
        "zone_share": [2 / 3, 1],
        "size": [3, 3],
        "size_input": [1.5, 70],
        "colour": ["red", "green"],
        "zone": [7, 9],
        "open": [1, 0],
        "day": list(pd.to_datetime(["2020-01-02", "2021-01-02"])),
    }
    assert profile["note"].fillna("none").tolist() == ["x", "none"]


@pytest.mark.parametrize("method", ["average", "kmedoids", "kmeans", "kcenter", "butina"])
def test_a_new_row_takes_the_cluster_of_its_nearest_centre_or_row(method):
    rows = table("blobs", 240)
    new = np.vstack([rows[:30] + 0.01, [[500, 0, 0]]])
    result = clustered(distal.fit(rows, "euclidean"), method, k=6)
    means = pd.DataFrame(rows).groupby(result.labels).mean()
    distances = cdist(new, {"average": rows, "kmeans": means}.get(method, rows[result.medoids]))
    assigned, nearest = result.assign(new), distances.argmin(axis=1)
    assert_array_equal(assigned["cluster"], result.labels[nearest] if method == "average" else nearest)
    assert_allclose(assigned["distance"], distances.min(axis=1))
    assert assigned["far"].tolist() == [False] * 30 + [True]
    assert not result.assign(rows)["far"].any()


def test_far_from_a_tree_means_farther_than_any_fitted_row_from_its_nearest():
    rows = np.vstack([table("normal", 900, 1), [[-90]], [[-80]], [[20]], [[20.5]]])
    result = distal.fit(rows, "euclidean").cluster("complete", k=3)
    assert result.assign([[30.4], [30.6]])["far"].tolist() == [False, True]


@pytest.mark.parametrize("method", ["ward", "kmeans", "kmedoids"])
def test_a_rows_answer_does_not_depend_on_the_rows_with_it(method):
    frame = pd.read_csv(EXAMPLES / "usarrests.csv", index_col=0)
    result, new = distal.fit(frame).cluster(method, k=4), frame.iloc[:6, ::-1] * 1.05
    new.iloc[2, 0] = np.nan
    assert_frame_equal(result.assign(new), pd.concat([result.assign(new.iloc[[row]]) for row in range(6)]))


def test_kmeans_assigns_rows_that_bring_a_new_column():
    frame = pd.DataFrame({"a": [0.0, 2, 20, 22], "b": [0.0, 0, 1, 1]})
    result = distal.fit(frame, "euclidean", absent=0).cluster("kmeans", k=2)
    assigned = result.assign(pd.DataFrame({"a": [4.0, 21], "b": [0.0, 1], "c": [4.0, 0]}))
    assert assigned[["cluster", "distance"]].to_numpy().tolist() == [[0, 5], [1, 0]]


@pytest.mark.parametrize("method", ["ward", "kmeans", "kmedoids", "butina"])
def test_the_state_restores_the_clustering(method):
    rows = table("blobs", 80)
    result = clustered(distal.fit(rows, "euclidean"), method, k=range(3, 8))
    state = {key: v if isinstance(v, np.ndarray) else json.loads(json.dumps(v)) for key, v in result.state().items()}
    restored = Clustering.restored(result.space, state)
    assert (restored.cost, restored.notes, restored.method) == (result.cost, result.notes, method)
    assert_series_equal(restored.scores, result.scores)
    assert_frame_equal(restored.table, result.table)
    assert_frame_equal(restored.assign(rows * 1.1), result.assign(rows * 1.1))


def test_small_tables_do_not_load_scipy():
    script = f"""
import sys, distal
arrests = distal.fit({str(EXAMPLES / "usarrests.csv")!r}).cluster()
penguins = distal.fit({str(EXAMPLES / "penguins.csv")!r}, keep=["species", "year"]).cluster(k=3)
arrests.table, arrests.profile(), arrests.medoids, penguins.silhouette
print(arrests.k, "scipy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "2 False\n"


@pytest.mark.parametrize("method", ["kmedoids", "average"])
def test_fitted_rows_that_are_mostly_gaps_do_not_set_what_is_far(method):
    rows = table("normal", 40, 4)
    rows[5] = np.nan
    result = distal.fit(rows, "manhattan", undefined=1000).cluster(method, k=3)
    assert result.assign([[0, 0, 0, 0], [30, 0, 0, 0]])["far"].tolist() == [False, True]


def test_a_kept_column_of_lists_has_a_profile():
    frame = pd.DataFrame({"x": [0, 1, 9], "tags": [["a"], ["a"], ["b", "c"]]})
    assert distal.fit(frame, keep=["tags"]).cluster(k=2).profile()["tags"].tolist() == ["['a']", "['b', 'c']"]
