"""Leiden's communities of the neighbour graph."""

import random
import signal
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from shapes import table
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import distal
from distal import DistalError


def modularity(rows, labels, k, resolution):
    links = np.zeros((len(rows), len(rows)))
    np.put_along_axis(links, cdist(rows, rows).argsort()[:, 1 : k + 1], 1, 1)
    links = np.maximum(links, links.T)
    expected = np.outer(links.sum(0), links.sum(0)) / links.sum()
    return (links - resolution * expected)[labels[:, None] == labels].sum() / links.sum()


def test_it_finds_planted_groups_and_places_new_rows(tmp_path):
    rows, truth = make_blobs(360, 10, centers=6, random_state=0)
    result = distal.fit(rows[:300], "euclidean").cluster("leiden")
    result.save(tmp_path / "model")
    placed = distal.load(tmp_path / "model").assign(np.vstack([rows[300:], rows[:1] + 50]))
    assert adjusted_rand_score(truth, np.r_[result.labels, placed["cluster"][:-1]]) == 1
    assert placed["far"].tolist()[-1]
    assert placed["far"].sum() < 4
    assert (result.verdict, result.stability.min()) == ("clear", 1)


def test_the_cost_is_minus_the_modularity_and_resolution_sets_the_number():
    rows = table("normal", 200)
    results = {r: distal.fit(rows, "euclidean").cluster("leiden", neighbours=8, resolution=r) for r in (0.3, 1, 4)}
    for resolution, result in results.items():
        assert -result.cost == pytest.approx(modularity(rows, result.labels, 8, resolution))
    assert results[0.3].k < results[1].k < results[4].k
    assert results[1].verdict == "none"


def test_the_seed_alone_decides_and_pythons_random_numbers_are_left_alone():
    rows, state = table("normal", 300), random.getstate()
    first = distal.fit(rows, "euclidean", threads=1).cluster("leiden", seed=3)
    given = distal.precomputed(first.space.matrix())
    assert np.array_equal(given.cluster(**first.choices).labels, first.labels)
    assert not np.array_equal(given.cluster("leiden", seed=4).labels, first.labels)
    assert given.cluster("leiden", seed=3, restarts=4).cost <= first.cost
    assert random.getstate() == state


@pytest.mark.filterwarnings("ignore:Heavy ties")
def test_equal_rows_stay_together_and_few_rows_are_enough():
    rows = np.vstack([np.zeros((300, 3)), table("normal", 60)])
    assert len(set(distal.fit(rows, "euclidean").cluster("leiden", resolution=3).labels[:300])) == 1
    for n in (1, 2, 5):
        assert distal.fit(table("normal", n), "euclidean").cluster("leiden").labels.tolist() == [0] * n
    assert distal.fit(table("constant", 9), "euclidean").cluster("leiden").k == 1


def test_ctrl_c_waits_for_the_end_of_a_pass(monkeypatch):
    import igraph

    one_pass, finished = igraph.Graph.community_leiden, []

    def interrupted(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        finished.append(one_pass(*arguments, **options))
        return finished[-1]

    monkeypatch.setattr(igraph.Graph, "community_leiden", interrupted)
    with pytest.raises(KeyboardInterrupt):
        distal.fit(table("normal", 40), "euclidean").cluster("leiden")
    assert len(finished) == 1


def test_without_igraph_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(DistalError, match=r"leiden needs the extra distal\[graph\]"):
        distal.fit(table("normal", 20), "euclidean").cluster("leiden")
