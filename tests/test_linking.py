"""Rows linked by short distances: connected groups, the spanning tree, and a tree cut at several heights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

import distal


def spaces(rows):
    return distal.fit(rows, "manhattan"), distal.precomputed(pdist(rows, "cityblock"))


def together(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize("radius", [0, 2, 4, np.inf])
def test_groups_are_the_clusters_of_single_linkage(radius):
    rows = np.random.default_rng(0).integers(0, 14, (90, 3))
    rows[50] = rows[3]
    expected = hierarchy.fcluster(hierarchy.linkage(rows, "single", "cityblock"), radius, "distance")
    for space in spaces(rows):
        groups = space.within(radius).groups()
        assert_array_equal(together(groups), together(expected))
        assert list(dict.fromkeys(groups.tolist())) == list(range(groups.max() + 1))


def test_rows_without_a_pair_are_groups_of_their_own():
    assert distal.fit([[0], [5], [9]], "euclidean").within(1).groups().tolist() == [0, 1, 2]


def test_new_rows_have_no_groups():
    with pytest.raises(distal.DistalError, match="Fit both tables"):
        distal.fit([[0], [5]], "euclidean").within(1, [[1]]).groups()


@pytest.mark.parametrize("n", [1, 2, 3, 300])
def test_the_spanning_tree_is_as_short_as_scipys_even_with_ties_and_duplicates(n):
    rows = np.random.default_rng(n).integers(0, 6, (n, 3))
    square = squareform(pdist(rows, "cityblock"))
    # SciPy takes a distance of 0 for no edge, so every edge is made longer by 1.
    expected = np.sort(minimum_spanning_tree(square + 1).data) - 1
    for space in spaces(rows):
        tree = space.spanning_tree()
        assert list(tree) == ["row", "neighbour", "distance"]
        assert_allclose(tree["distance"], expected)
        assert_allclose(tree["distance"], square[tree["row"], tree["neighbour"]])
        component = np.arange(n)
        for row, neighbour in zip(tree["row"], tree["neighbour"], strict=True):
            component[component == component[row]] = component[neighbour]
        assert len(set(component)) == 1


def test_the_spanning_tree_names_its_rows():
    tree = distal.fit({"name": ["a", "b", "c"], "x": [0, 10, 3]}, "euclidean").spanning_tree()
    assert tree.to_numpy().tolist() == [["a", "c", 3], ["b", "c", 7]]


def test_a_tree_is_cut_at_several_heights_in_the_order_given():
    rows = np.random.default_rng(1).random((40, 3))
    for space in spaces(rows):
        tree = space.tree("average")
        labels = tree.cut(cutoff=[0.7, 0.2, 0.4])
        assert labels.shape == (40, 3)
        for column, cutoff in zip(labels.T, [0.7, 0.2, 0.4], strict=True):
            assert_array_equal(together(column), together(hierarchy.fcluster(tree.linkage, cutoff, "distance")))
        assert_array_equal(tree.cut(cutoff=np.array([0.7])), labels[:, :1])


@pytest.mark.parametrize(("cutoffs", "message"), [([], "no distance"), ([1, -2], "not a distance"), ("4", "not a")])
def test_bad_cutoffs_are_refused(cutoffs, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit([[0], [5], [9]], "euclidean").tree("single").cut(cutoff=cutoffs)


@pytest.mark.parametrize("method", ["single", "complete", "butina"])
def test_several_cutoffs_give_what_each_does_alone_before_and_after_saving(tmp_path, method):
    rng = np.random.default_rng(2)
    space, new = distal.fit(rng.random((30, 2)), "manhattan"), 1.5 * rng.random((9, 2))
    result = space.cluster(method, cutoff=[0.3, 0.1, 1, 0.3], min_size=2)
    result.save(tmp_path / "model")
    result.report(tmp_path / "report.html")
    for found in (result, distal.load(tmp_path / "model")):
        assert list(found.table)[2:] == ["cluster_0.3", "cluster_0.1", "cluster_1"]
        assert_array_equal(found.labels, found.table["cluster_0.3"])
        for cutoff in (0.3, 0.1, 1):
            alone = space.cluster(method, cutoff=cutoff, min_size=2)
            assert_array_equal(found.table[f"cluster_{cutoff}"], alone.labels)
            assert_array_equal(found.cuts[cutoff].sizes, alone.sizes)
            for name in ("cluster", "distance", "far"):
                assert_array_equal(found.assign(new)[f"{name}_{cutoff}"], alone.assign(new)[name])


MOSTLY_GAPS = [[0, 0, 0], [0, 9, 9], [0.1, np.nan, np.nan], [0, 9, 9], [0, 0, 0], [0.1, 5, 5]]


def test_a_row_of_mostly_gaps_joins_its_nearest_group_and_links_no_others():
    assert distal.fit(MOSTLY_GAPS, "manhattan").within(1).groups().tolist() == [0, 1, 2, 1, 0, 2]


def test_a_row_of_mostly_gaps_that_can_join_clusters_is_named():
    with pytest.warns(distal.DistalWarning, match="can join clusters that are far apart. Remove row 2,"):
        assert distal.fit(MOSTLY_GAPS, "manhattan").cluster("single", cutoff=1).k == 1


@pytest.mark.parametrize(("method", "options"), [("dbscan", {"cutoff": 0.9}), ("hdbscan", {})])
def test_rows_of_mostly_gaps_are_noise_and_change_no_dense_cluster(method, options, tmp_path):
    rows = np.random.default_rng(0).normal(0, 0.3, (60, 3)) + np.repeat([[0, 0, 0], [0, 9, 9]], 30, axis=0)
    gapped = np.insert(rows, [0, 41], [0.1, np.nan, np.nan], axis=0)
    clean, result = (distal.fit(each, "euclidean").cluster(method, **options) for each in (rows, gapped))
    assert clean.k == 2
    assert result.labels.tolist() == np.insert(clean.labels, [0, 41], -1).tolist()
    assert "gaps in rows 0 and 42" in " ".join(result.notes)
    result.save(tmp_path / "model")
    placed = distal.load(tmp_path / "model").assign(rows + 0.01)["cluster"]
    assert placed.tolist() == clean.assign(rows + 0.01)["cluster"].tolist()
    assert result.tree is None or is_valid_linkage(result.tree.linkage)
