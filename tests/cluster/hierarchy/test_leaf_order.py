"""The optimal order of leaves, against every order that a tree allows and against the plain recurrence."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from shapes import SHAPES, table

import distal
from distal import tuning


def length(square, order):
    return square[order[:-1], order[1:]].sum()


def every_order(node):
    if node.is_leaf():
        return [[node.id]]
    pairs = itertools.product(every_order(node.left), every_order(node.right))
    return [order for a, b in pairs for order in (a + b, b + a)]


def least_length(linkage, square):
    """Each subtree has its leaves, and the shortest way through them for each two ends."""
    subtrees = [([leaf], np.zeros((1, 1))) for leaf in range(len(square))]
    for a, b in linkage[:, :2].astype(int):
        (left, inside_left), (right, inside_right) = subtrees[a], subtrees[b]
        entries = np.array([(row[:, None] + square[np.ix_(left, right)]).min(axis=0) for row in inside_left])
        across = np.array([(row[:, None] + inside_right).min(axis=0) for row in entries])
        subtrees.append((left + right, np.block([[inside_left + np.inf, across], [across.T, inside_right + np.inf]])))
    return subtrees[-1][1].min()


@pytest.mark.parametrize("shape", SHAPES)
def test_no_order_that_the_tree_allows_is_shorter(shape):
    for n, method in itertools.product((2, 3, 9), ("single", "average", "centroid")):
        rows = table(shape, n)
        square, found = squareform(pdist(rows)), distal.linkage(rows, method, optimal_ordering=True)
        least = min(length(square, order) for order in every_order(hierarchy.to_tree(found)))
        assert_allclose(length(square, hierarchy.leaves_list(found)), least)


@pytest.mark.parametrize(("method", "n"), [("ward", 330), ("single", 150), ("complete", 61)])
def test_a_tree_of_several_strips_on_any_threads(method, n, monkeypatch):
    monkeypatch.setattr(tuning, "THREAD_NS", 20_000)
    monkeypatch.setattr(tuning, "CALL_NS", 30_000)
    rows = table("normal", n)
    square, plain = squareform(pdist(rows)), distal.fit(rows, "euclidean").tree(method).linkage
    one, three = (distal.fit(rows, "euclidean", threads=t).tree(method, optimal_ordering=True) for t in (1, 3))
    assert_array_equal(one.linkage, three.linkage)
    assert_allclose(length(square, one.order), least_length(plain, square))
    assert_array_equal(np.column_stack([np.sort(one.linkage[:, :2]), one.linkage[:, 2:]]), plain)


def test_branches_deeper_than_a_panel():
    rows = np.concatenate([table("normal", 270, 1), table("normal", 9, 1) + 50, [[500], [501]]])
    found = distal.precomputed(pdist(rows).astype("f4")).tree("single", optimal_ordering=True)
    assert_allclose(length(squareform(pdist(rows)), found.order), np.ptp(rows))
