"""Biologists' names for average and weighted linkage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy

import distal


@pytest.mark.parametrize(("alias", "name"), [("UPGMA", "average"), ("wpgma", "weighted")])
def test_an_alias_works_wherever_its_method_does(alias, name):
    rows = np.random.default_rng(0).normal(size=(12, 3))
    space, expected = distal.fit(rows, "euclidean"), hierarchy.linkage(rows, name)
    assert_allclose(distal.linkage(rows, alias), expected)
    for tree in (space.tree(alias), space.cluster(alias, k=2).tree):
        assert tree.method == name
        assert_allclose(tree.linkage, expected)
