"""Neighbour joining, against ape, scikit-bio and the full search."""

import io

import numpy as np
import pytest
from Bio import Phylo
from numpy.testing import assert_allclose
from r_answers import ANSWERS, COUNTS
from scipy.spatial.distance import pdist, squareform
from shapes import table

import distal
from distal.errors import DistalError


def branches(newick):
    """Return each branch's clade, by the side of it that lacks the least label."""
    tree = Phylo.read(io.StringIO(newick), "newick")
    names = frozenset(leaf.name for leaf in tree.get_terminals())
    sides = {frozenset(leaf.name for leaf in clade.get_terminals()): clade for clade in tree.find_clades()}
    return {names - side if min(names) in side else side: clade for side, clade in sides.items() if side != names}


def assert_same_tree(ours, theirs):
    ours, theirs = branches(ours), branches(theirs)
    assert ours.keys() == theirs.keys()
    assert_allclose(*([tree[side].branch_length for side in ours] for tree in (ours, theirs)), atol=1e-11)


def test_the_tree_and_its_support_are_apes():
    tree = distal.fit(COUNTS, "braycurtis").nj()
    text = tree.to_newick(tree.support(400))
    assert_same_tree(text, ANSWERS["nj"])
    ours, theirs = branches(text), branches(ANSWERS["nj"])
    inner = [side for side in ours if not ours[side].is_terminal()]
    assert len(inner) == len(COUNTS) - 3
    assert_allclose(*([float(each[side].confidence) for side in inner] for each in (ours, theirs)), atol=0.08)


def test_the_tree_is_scikit_bios():
    from skbio import DistanceMatrix
    from skbio.tree import nj

    cells = pdist(table("blobs", 90, 5))
    assert_same_tree(distal.precomputed(cells).nj().to_newick(), str(nj(DistanceMatrix(cells), neg_as_zero=False)))


@pytest.mark.parametrize(
    "shape", ["normal", "specks", "duplicates", "lattice", "chain", "star", "constant", "no metric"]
)
@pytest.mark.parametrize("n", [3, 4, 70])
def test_each_join_is_the_best_of_all_pairs(shape, n):
    """The joins are replayed, so that ties cannot break the test."""
    wild = np.random.default_rng(n).lognormal(0, 2, n * (n - 1) // 2)
    cells = wild if shape == "no metric" else pdist(table(shape, n))
    tree, square, live = distal.precomputed(cells).nj(), np.pad(squareform(cells), (0, n - 2)), list(range(n))
    tolerance = 1e-10 * cells.max()
    for node, (a, b, *_) in enumerate(tree.children, n):
        u = square[:, live].sum(axis=1) / (len(live) - 2)
        criterion = square - u - u[:, None] + np.diag(np.full(len(u), np.inf))
        assert criterion[a, b] <= criterion[np.ix_(live, live)].min() + tolerance
        assert_allclose(tree.lengths[[a, b]], (square[a, b] + np.array([1, -1]) * (u[a] - u[b])) / 2, atol=tolerance)
        square[node] = square[:, node] = (square[a] + square[b] - square[a, b]) / 2
        square[node, node], live = 0, [*(other for other in live if other not in (a, b)), node]
    assert_allclose(tree.lengths[live[0]], square[live[0], live[1]], atol=tolerance)
    assert bool(tree.notes) == (tree.lengths < 0).any()


def test_rows_that_make_no_tree_are_refused():
    with pytest.raises(DistalError, match="at least 3 rows"):
        distal.precomputed([1.0]).nj()
    with pytest.raises(DistalError, match="undefined for row"):
        distal.fit([[1, 2, 3], [2, 2, 2], [3, 1, 2]], "pearson", undefined=np.nan).nj()
    with pytest.raises(DistalError, match="too large"):
        distal.precomputed([1e308] * 6).nj()
