"""k-means with floors, and k-medoids with bets, against the plain ways; and `max_steps`."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from shapes import table

import distal
from distal import tuning
from distal.cluster.assigning import to_means
from distal.cluster.kmeans.kmeans import coordinates, weighted_kmeans
from distal.cluster.kmeans.moving_centres import MovingCentres
from distal.cluster.kmeans.point_blocks import Frame, PointBlock, sampled
from distal.cluster.kmedoids import betting, kmedoids
from distal.cluster.preconditions import unit_of


def hard_rows(kind, n, columns):
    rows = table("lattice" if kind == "ties" else "blobs", n, columns)
    if kind == "tight":
        return rows * 1e-5 + np.arange(n)[:, None] % 2 * 100
    if kind == "spiky":
        return rows * np.random.default_rng(0).lognormal(0, 3, columns) * 1e-12
    return rows + 1e4 * (kind == "far")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("kind", "columns", "k"),
    [("blobs", 300, 37), ("ties", 6, 11), ("ties", 6, 70), ("tight", 131, 9), ("far", 40, 33), ("spiky", 97, 20)],
)
def test_each_step_with_floors_gives_every_point_its_nearest_centre(kind, columns, k, dtype):
    rows, rng = hard_rows(kind, 300, columns).astype(dtype), np.random.default_rng(0)
    frame = Frame.of(rows[sampled(len(rows))], unit_of(rows))
    block, placed = PointBlock(rows, frame, floored=True), frame.placed(rows)
    centres = MovingCentres(placed[:k])
    block.forget(k)
    for step in range(8):
        sums, counts = block.assign(centres)
        squares = cdist(placed, centres.values, "sqeuclidean")
        assert_allclose(squares[np.arange(len(rows)), block.labels], squares.min(axis=1), rtol=1e-13)
        assert_array_equal(counts, np.bincount(block.labels, minlength=k))
        if step == 0 and kind == "ties":
            assert_array_equal(block.labels, squares.argmin(axis=1))
        means = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], centres.values)
        means[step] = placed[rng.integers(len(rows))]
        centres.move(means)
        if step % 2:  # As on a cluster, where each step has copies.
            block, centres = copy(block), pickle.loads(pickle.dumps(centres))


def test_kmeans_with_floors_finds_the_same_clusters(monkeypatch):
    source, weights = distal.fit(table("normal", 700, 100).astype(np.float32), "euclidean").source, np.arange(700.0) % 3
    (plain,) = weighted_kmeans(source, [60], 0, 1, weights)
    monkeypatch.setattr(tuning, "KMEANS_FLOORED_TERMS", 0)
    (floored,) = weighted_kmeans(source, [60], 0, 1, weights)
    assert_array_equal(floored.labels, plain.labels)
    assert floored.cost == plain.cost


@pytest.mark.parametrize(
    "measure", ["euclidean", "sqeuclidean", "cosine", "hellinger", "seuclidean", "mahalanobis", "spearman"]
)
def test_float32_rows_are_copied_only_if_they_are_not_their_own_coordinates(measure):
    source = distal.fit(np.exp(table("normal", 30, 4)).astype(np.float32), measure, scale=None).source
    assert_array_equal(points := coordinates(source), source.points())
    assert (points.dtype == np.float32) == (measure in ("euclidean", "sqeuclidean"))


def test_max_steps_stops_lloyds_iteration_after_so_many(tmp_path):
    rows = table("normal", 600, 5)
    space = distal.fit(rows, "euclidean")
    one, two, all_steps = (space.cluster("kmeans", k=9, restarts=1, max_steps=steps) for steps in (1, 2, None))
    means = np.array([rows[one.labels == label].mean(axis=0) for label in range(9)])
    assert len(set(zip(cdist(rows, means).argmin(axis=1), two.labels, strict=True))) == 9
    assert one.cost > two.cost > all_steps.cost
    assert_array_equal(one.assign(rows)["cluster"], one.labels)
    one.save(tmp_path / "model.distal")
    assert distal.load(tmp_path / "model.distal").choices["max_steps"] == 1


@pytest.mark.parametrize(
    ("method", "steps", "message"), [("kmeans", 0, "not a count"), ("ward", 5, "takes no max_steps")]
)
def test_max_steps_is_a_count_for_kmeans(method, steps, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit(table("normal", 20), "euclidean").cluster(method, k=2, max_steps=steps)


def test_the_evidence_against_a_swap_is_the_log_of_its_product():
    distances = cdist(*np.split(table("normal", 53, 3), [40]))
    held, offered = distances[:, :3], np.ascontiguousarray(distances[:, 3:])
    first, second = np.sort(held, axis=1).T[:2].copy()
    found = betting.evidence_against((held.argmin(axis=1), first, second), offered, 3)
    for medoid in range(3):
        after = np.minimum(offered, np.delete(held, medoid, axis=1).min(axis=1, keepdims=True))
        assert_allclose(found[medoid], np.log1p(0.8 * np.minimum(after / first[:, None] - 1, 3)).sum(axis=0))


@pytest.mark.parametrize("far_rows", [0, 3])
def test_bets_rule_out_many_swaps_and_none_that_would_help(monkeypatch, far_rows):
    rows, seen, hopeful = table("blobs", 2500, 8), [], kmedoids._Distances.hopeful
    rows[:far_rows] += 3000
    monkeypatch.setattr(kmedoids, "_bets", lambda n, k: True)
    monkeypatch.setattr(kmedoids._Distances, "hopeful", lambda *given: seen.append(hopeful(*given)) or seen[-1])
    space = distal.fit(rows, "manhattan")
    result, square = space.cluster("kmedoids", k=4), cdist(rows, rows, "cityblock")
    assert far_rows or len(seen[-1]) < 0.75 * len(rows)
    for out in range(4):
        rest = square[np.delete(result.medoids, out)].min(axis=0)
        assert np.minimum(square, rest).sum(axis=1).min() >= result.cost * (1 - 1e-9)
    monkeypatch.setattr(tuning, "MATRIX_CELL_NS", -np.inf)
    assert_array_equal(space.cluster("kmedoids", k=4).medoids, result.medoids)


@pytest.mark.parametrize(("measure", "floored"), [("euclidean", False), ("sqeuclidean", True)])
@pytest.mark.parametrize("wild", [1, 1e5, 1e17])
def test_new_rows_get_their_nearest_of_many_means(monkeypatch, measure, floored, wild):
    monkeypatch.setattr(tuning, "ASSIGNED_BLOCK_VALUES", 7000)
    monkeypatch.setattr(tuning, "KMEANS_FLOORED_TERMS", 0)
    monkeypatch.setattr(tuning, "ASSIGNED_FLOORED_MEANS", 0 if floored else np.inf)
    means, new = table("normal", 60, 100, seed=1), table("normal", 200, 100).astype(np.float32)
    new[150] *= wild
    (nearest, found), distances = (
        to_means(distal.fit(new, measure, scale=None).source, means),
        cdist(new, means, measure),
    )
    assert_allclose(found, distances.min(axis=1), rtol=1e-10)
    assert_array_equal(np.delete(nearest, 150), np.delete(distances.argmin(axis=1), 150))


@pytest.mark.parametrize(("layout", "arguments"), [("floats", ()), ("bytes", (False, 16))])
def test_threads_that_ask_at_once_get_the_one_layout_that_moves_with_the_centres(layout, arguments, monkeypatch):
    monkeypatch.setattr(MovingCentres, f"_fill_{layout}", lambda *_: time.sleep(0.05))
    ask = getattr(MovingCentres(np.eye(3, 64)), f"as_{layout}")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: ask(*arguments), range(2))
    assert first is second is ask(*arguments)
