"""Single linkage, HDBSCAN and Leiden on a graph that may lack some of the true neighbours."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import distal
from distal import tuning
from distal.engine.search import graph

ROWS, TRUTH = make_blobs(400, 12, centers=8, random_state=0)


@pytest.fixture(autouse=True)
def _lossy(monkeypatch):
    """Stand in for the approximate search, which so few rows never reach: every row loses its third neighbour."""

    def search(source, k, recall, seed):
        if recall is None:
            return graph.neighbour_graph(source, k)
        indices, distances = (np.delete(part, 2, axis=1) for part in source.nearest(k + 1))
        return graph.NeighbourGraph(indices, distances, 1 - 1 / k, exact=False)

    for module in ("density.cores", "leiden"):
        monkeypatch.setattr(f"distal.cluster.{module}.neighbour_graph", search)


@pytest.mark.parametrize("probed", [1024, 4])
@pytest.mark.parametrize("options", [{"method": "single", "k": 8}, {"method": "hdbscan"}, {"method": "leiden"}])
def test_the_pieces_of_the_graph_are_joined_and_the_result_says_that_it_is_approximate(options, probed, monkeypatch):
    monkeypatch.setattr(tuning, "PROBED_ROWS", probed)
    space = distal.fit(np.r_[ROWS, ROWS[:30]], "euclidean")
    result = space.cluster(**options, recall=0.9, seed=2)
    assert adjusted_rand_score(np.r_[TRUTH, TRUTH[:30]], result.labels) == 1
    assert any("approximate: under recall=0.9" in note for note in result.notes)
    assert {"recall": 0.9, "seed": 2}.items() <= result.choices.items()
    exact = space.cluster(**options)
    assert not any("approximate" in note for note in exact.notes)
    if exact.tree:
        heights, least = result.tree.linkage[:, 2], exact.tree.linkage[:, 2]
        assert is_valid_linkage(result.tree.linkage)
        assert np.all((heights >= least * (1 - 1e-12)) & (heights <= least * 1.3))
