"""A search by radius stays responsive, whatever share of the pairs it takes in."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist

import distal
from distal import tuning
from distal.engine.tiles import Tiles


def test_a_radius_that_takes_in_everything_is_refused_before_any_search(monkeypatch):
    space = distal.fit(np.random.default_rng(0).random((1_000_000, 2)), "euclidean")
    by_rows = Tiles.by_rows

    def probes_only(tiles, *pairs):
        assert tiles.n_x == tuning.WITHIN_PROBES
        return by_rows(tiles, *pairs)

    monkeypatch.setattr(Tiles, "by_rows", probes_only)
    with pytest.raises(distal.DistalError, match=r"pairs within 100, about .* TB.*smaller distance"):
        space.within(100)


def test_a_box_tree_pauses_by_the_work_done_and_loses_no_pair(monkeypatch):
    rows, pauses = np.random.default_rng(0).random((1500, 2)), []
    monkeypatch.setattr(tuning, "BOX_LEAVES_PER_CALL", 200)
    monkeypatch.setattr(tuning, "SORTED_PAIRS_PER_CALL", 10_000)
    monkeypatch.setattr("distal.engine.search.box_tree.checkpoint", lambda: pauses.append(1))
    found = distal.fit(rows, "chebyshev", threads=1).source.within(0.5)
    within = pdist(rows, "chebyshev") <= 0.5
    assert_array_equal(found[:2], np.array(np.triu_indices(len(rows), 1))[:, within])
    # A leaf has 16 rows, and a call ends with the row on which its budget runs out.
    assert len(pauses) >= within.sum() / 16 / (200 + len(rows) / 16)
