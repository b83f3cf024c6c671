"""DBSCAN, HDBSCAN and single linkage against their specialists, on places and on principal components."""

from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side


def rows_of(case):
    """In 3 columns, towns that crowd round centres on a sphere; in more, groups in components of falling spread."""
    if case.is_real:
        return case.draw()[0]
    rng = np.random.default_rng(case.seed)
    count, is_places = (300, True) if case.columns == 3 else (20, False)
    centres, near = rng.normal(size=(count, case.columns)), rng.integers(count, size=case.rows)
    spreads = 10 ** rng.uniform(*((-2.5, -0.5) if is_places else (-0.3, 0)), (count, 1))
    rows = centres[near] + spreads[near] * rng.normal(size=(case.rows, case.columns))
    scale = np.linalg.norm(rows, axis=1, keepdims=True) if is_places else np.arange(1, case.columns + 1) ** 0.5
    return (rows / scale).astype(case.dtype)


def _labels(rows, method, **options):
    return distal.fit(rows, "euclidean").cluster(method, **options).labels


def _disagreement(ours, theirs):
    return 1 - adjusted_rand_score(ours, theirs)


def single(case):
    from quitefastmst import mst_euclid

    rows = rows_of(case)
    ours = Side(partial(distal.linkage, rows, "single"), lambda linkage: linkage[:, 2])
    return Contest(ours, {"quitefastmst": Side(partial(mst_euclid, rows), lambda found: found[0])}, 1e-9)


def hdbscan(case):
    """fast_hdbscan searches approximately, and ties can tip a choice of clusters, so the labels only roughly agree."""
    import fast_hdbscan
    import hdbscan_rs

    rows = rows_of(case)
    size = min(15, len(rows) // 4)
    peers = {
        "hdbscan-rs": Side(
            lambda: hdbscan_rs.HDBSCAN(min_cluster_size=size).fit_predict(rows.astype(float, copy=False))
        ),
        "fast_hdbscan": Side(
            lambda: fast_hdbscan.HDBSCAN(min_cluster_size=size, min_samples=size - 1).fit_predict(rows)
        ),
    }
    return Contest(Side(partial(_labels, rows, "hdbscan", min_size=size)), peers, 0.1, _disagreement)


def dbscan(case):
    """At the radius within which nine rows in ten have five. Peers differ over a row that two clusters reach."""
    from dbscan import DBSCAN as by_grid
    from sklearnex.cluster import DBSCAN

    rows = rows_of(case)
    radius = 1.0001 * float(np.quantile(distal.fit(rows, "euclidean").nearest(rows[:500], k=5).distances[:, -1], 0.9))
    peers = {"scikit-learn-intelex": Side(lambda: DBSCAN(eps=radius).fit_predict(rows))}
    if case.columns <= 20:
        peers["dbscan"] = Side(lambda: by_grid(rows, eps=radius, min_samples=5)[0])
    return Contest(Side(partial(_labels, rows, "dbscan", cutoff=radius)), peers, 0.05, _disagreement)


JOBS = [
    Job("single, places", single, Case(235_000, 3), 1),
    Job("hdbscan, places", hdbscan, Case(235_000, 3), 1),
    Job("hdbscan", hdbscan, Case(15_000, 50, "float32"), 1),
    Job("dbscan, places", dbscan, Case(100_000, 3), 0.8),
    Job("dbscan", dbscan, Case(70_000, 50, "float32"), 3),
]
