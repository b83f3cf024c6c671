import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from shapes import table

import distal
from distal.cluster.hierarchy.lance_williams import RULES as METHODS


def grown(rows, method):
    return distal.fit(rows, "euclidean").tree(method)


def renumbered(labels):
    return pd.factorize(np.asarray(labels))[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["normal", "lattice", "constant"])
def test_a_cut_undoes_the_last_merges_and_so_gives_exactly_k(method, shape):
    tree, groups = grown(table(shape, 40), method), np.arange(40)
    for step, (first, second, *_) in enumerate(tree.linkage):
        assert_array_equal(tree.cut(k=40 - step), renumbered(groups))
        groups[np.isin(groups, [first, second])] = 40 + step
    assert not tree.cut(k=1).any()


@pytest.mark.parametrize("method", METHODS)
def test_cutoff_and_order_are_scipys_under_inversions_too(method):
    tree = grown(table("normal", 60), method)
    assert_array_equal(tree.order, hierarchy.leaves_list(tree.linkage))
    for cutoff in [0, *tree.linkage[:, 2], np.inf]:
        assert_array_equal(tree.cut(cutoff=cutoff), renumbered(hierarchy.fcluster(tree.linkage, cutoff, "distance")))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({}, "either k or cutoff"),
        ({"k": 2, "cutoff": 1}, "either k or cutoff"),
        ({"k": 0}, "not a count"),
        ({"k": 2.5}, "not a count"),
        ({"k": 6}, "more than the 5 rows"),
        ({"cutoff": np.nan}, "not a distance"),
    ],
)
def test_a_bad_cut_is_refused(where, message):
    with pytest.raises(distal.DistalError, match=message):
        grown(table("normal", 5), "average").cut(**where)


@pytest.mark.parametrize(("method", "n"), [("median", 60), ("single", 60), ("average", 2500)])
def test_cophenetic_correlation_is_scipys(method, n):
    rows = table("blobs", n)
    tree = grown(rows, method)
    assert_allclose(tree.cophenetic_correlation(), hierarchy.cophenet(tree.linkage, pdist(rows))[0], rtol=1e-10)


def test_cophenetic_correlation_survives_an_offset_and_is_nan_where_flat():
    condensed = pdist(table("normal", 30))
    near, far = (distal.precomputed(condensed + shift).tree("complete") for shift in (0, 1e7))
    assert_allclose(far.cophenetic_correlation(), near.cophenetic_correlation(), rtol=1e-7)
    assert np.isnan(grown(np.eye(4), "single").cophenetic_correlation())


def test_biopython_reads_newick_back_with_its_names_and_heights():
    names = ["plain", "two words", "it's", "a:b;c", "(x,y)", "[note]", "snake_case", "007", "größe 名", '"q"']
    tree = grown(pd.DataFrame(table("normal", len(names)), index=names), "average")
    read = Phylo.read(StringIO(tree.to_newick()), "newick")
    leaves = {leaf.name: leaf for leaf in read.get_terminals()}
    assert list(leaves) == [names[row] for row in tree.order]
    paths = [[read.distance(leaves[a], leaves[b]) for a in names] for b in names]
    assert_allclose(paths, squareform(hierarchy.cophenet(tree.linkage)), atol=1e-12)


def test_newick_stays_on_one_line():
    tree = grown(pd.DataFrame([[0], [1]], index=["a\nb", "c\x1b[0m"]), "single")
    assert tree.to_newick() == "('a b':0.5,'c [0m':0.5);"


def test_newick_quotes_only_labels_that_need_it():
    names = ["s_1", "2b", "7.10", "-x", "größe", "a b", "a|b", ""]
    text = grown(pd.DataFrame(table("normal", len(names)), index=names), "single").to_newick()
    assert set(re.findall(r"[(,]([^(),:]+):", text)) == {*names[:5], "'a b'", "'a|b'", "''"}


def test_a_tree_as_deep_as_its_rows_does_not_recurse():
    tree = grown(table("chain", 4000, 1), "single")
    assert tree.to_newick().count("(") == 3999
    assert_array_equal(tree.cut(k=3), [0, 1] + [2] * 3998)


@pytest.mark.parametrize(
    ("place", "value"), [((0, 0), 1e9), ((0, 1), -1), ((3, 0), np.nan), ((0, 3), 7), ((0, 0), 0.5)]
)
def test_a_linkage_that_was_edited_into_no_tree_is_refused(place, value):
    tree = grown(np.random.default_rng(0).random((9, 2)), "average")
    tree.linkage[place] = value
    with pytest.raises(distal.DistalError, match="no longer describes a tree"):
        tree.cut(k=2)
