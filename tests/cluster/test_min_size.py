import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_samples

import distal
from distal.cli.app import main
from distal.cluster.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")

TRUTH, FAR = np.arange(123) % 3, [0, 40, 41]
ROWS = np.array([[0, 0], [20, 0], [0, 20]])[TRUTH] + np.random.default_rng(0).normal(size=(123, 2))
ROWS[FAR] = [[900, 0], [0, 500], [1, 501]]
NEAR = np.delete(np.arange(123), FAR)
PLACING_EVERY_ROW = [name for name, method in METHODS.items() if method.counted_by and not method.places]


def clustered(method, **options):
    size = {"cutoff": 9} if method == "butina" else {"k": 3}
    return distal.fit(pd.DataFrame(ROWS, columns=["x", "y"]), "euclidean").cluster(method, **size, **options)


@pytest.mark.parametrize("method", PLACING_EVERY_ROW)
def test_rows_left_over_are_in_no_cluster_and_count_in_nothing(method, tmp_path):
    result, truth = clustered(method, min_size=5), pd.factorize(TRUTH[NEAR])[0]
    assert_array_equal(result.labels[FAR], -1)
    assert_array_equal(result.labels[NEAR], truth)
    assert (result.k, result.sizes.tolist()) == (3, [40, 40, 40])
    assert_allclose(result.widths[NEAR], silhouette_samples(ROWS[NEAR], truth))
    assert np.isnan(result.widths[FAR]).all()
    assert_allclose(result.silhouette, result.widths[NEAR].mean())
    assert_allclose(result.profile()[["x", "y"]], pd.DataFrame(ROWS[NEAR]).groupby(truth).mean())
    assert_array_equal(result.labels[result.medoids], range(3))
    assert_array_equal(result.table["cluster"], result.labels)
    assert_array_equal(result.space.cluster(**result.choices).labels, result.labels)
    if method != "butina":
        alone = distal.fit(ROWS[NEAR], "euclidean").cluster(method, k=3)
        assert_allclose(result.cost, alone.cost)
    result.save(tmp_path / "model.distal")
    loaded = distal.load(tmp_path / "model.distal")
    assert_array_equal(loaded.labels, result.labels)
    placed = loaded.assign(ROWS)
    assert_array_equal(placed["cluster"].iloc[NEAR], truth)
    assert placed["cluster"].min() == 0
    assert_array_equal(np.flatnonzero(placed["far"]), FAR)


@pytest.mark.parametrize("method", PLACING_EVERY_ROW)
def test_strays_join_their_nearest_cluster(method, tmp_path):
    result = clustered(method, strays=2)
    assert_array_equal(result.labels, pd.factorize(np.r_[1, TRUTH[1:40], 2, 2, TRUTH[42:]])[0])
    result.save(tmp_path / "model.distal")
    assert_array_equal(distal.load(tmp_path / "model.distal").assign(ROWS)["cluster"], result.labels)


@pytest.mark.parametrize("method", ["single", "average", "ward"])
@pytest.mark.parametrize(("k", "least"), [(1, 9), (2, 4), (3, 6), (5, 3)])
def test_a_tree_is_cut_at_the_first_level_with_k_large_clusters(method, k, least):
    rows = np.random.default_rng(k).standard_t(3, (90, 2))
    levels = hierarchy.cut_tree(hierarchy.linkage(rows, method)).T[::-1]
    level, space = [one for one in levels if (np.bincount(one) >= least).sum() == k], distal.fit(rows, "euclidean")
    if not level:
        with pytest.raises(distal.DistalError, match=f"no {k} clusters that each have {least} rows"):
            space.cluster(method, k=k, min_size=least)
        return
    large = pd.Series(level[0]).where(np.bincount(level[0])[level[0]] >= least)
    assert_array_equal(space.cluster(method, k=k, min_size=least).labels, pd.factorize(large)[0])


def test_a_cutoff_a_range_and_a_precomputed_matrix_take_it_too():
    space, expected = distal.precomputed(pdist(ROWS)), clustered("single", min_size=3).labels
    for options in ({"cutoff": 9}, {}, {"method": "kmedoids", "k": range(2, 6)}):
        assert_array_equal(space.cluster(**options, min_size=3).labels, expected)


def test_scores_of_many_rows_leave_out_the_rows_in_no_cluster():
    rows = np.random.default_rng(0).standard_t(2, (900, 2))
    space = distal.fit(rows, "euclidean")
    for k, score in space.cluster("average", k=range(2, 5), min_size=10).scores.items():
        labels = space.cluster("average", k=k, min_size=10).labels
        assert_allclose(score, silhouette_samples(rows[labels >= 0], labels[labels >= 0]).mean())


@pytest.mark.parametrize("method", ["average", "butina"])
def test_figures_exports_and_the_report_show_no_cluster_of_minus_one(method, tmp_path):
    result = clustered(method, min_size=5)
    words = [text.get_text() for text in result.plot("pcoa").findobj(lambda one: hasattr(one, "get_text"))]
    assert "none  (3)" in words
    assert not any(word.startswith("-1  ") for word in words)
    result.export(tmp_path / "rows.cdt")
    assert (tmp_path / "rows.cdt").read_text().count("no cluster") == 3
    assert "3 clusters" in repr(result)
    if method == "butina":
        assert_array_equal(np.flatnonzero(result.table[["centre", "distance"]].isna().all(axis=1)), FAR)
        return
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "3 clusters" in page
    assert "Cluster -1" not in page
    assert "A figure is left out" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_size": 0}, "not a count"),
        ({"min_size": 2.5}, "not a count"),
        ({"min_size": 124}, "more than the 123 rows"),
        ({"min_size": 70}, "no 2 clusters that each have 70 rows"),
        ({"min_size": 50, "method": "kmeans", "k": 3}, "no 3 clusters"),
        ({"min_size": 50, "cutoff": 9}, "no cluster at cutoff=9"),
        ({"min_size": 5, "strays": 2}, "Give one of them"),
        ({"strays": -1}, "not a number of rows"),
        ({"strays": True}, "not a number of rows"),
    ],
)
def test_a_size_that_cannot_be_met_is_refused(options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit(ROWS, "euclidean").cluster(**options)


def test_the_command_takes_both_options(tmp_path, capsys):
    pd.DataFrame(ROWS, columns=["x", "y"]).to_csv(path := tmp_path / "rows.csv", index=False)
    for flag, lowest in (("--min-size", -1), ("--strays", 0)):
        with pytest.raises(SystemExit, match="0"):
            main(["cluster", str(path), "--metric", "euclidean", flag, "5", "--profile", str(tmp_path / "profile.csv")])
        labels = pd.read_csv(io.StringIO(capsys.readouterr().out))["cluster"]
        assert (labels.min(), labels.max()) == (lowest, 2)
        assert pd.read_csv(tmp_path / "profile.csv")["size"].sum() == (labels >= 0).sum()
