"""Libraries that do one job, on real tables and on random ones of the same shape."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

import distal
from benchmarks import density, real_tables
from benchmarks.clusters import excess
from benchmarks.inputs import Case
from benchmarks.peers import unit_rows
from benchmarks.race import Contest, Job, Side

#: The values of `max_steps` that are tried in turn.
_STEPS = (2, 4, 7, 11, 16, 22, 30, 45, 70, 300)


def _squares_about_means(rows, labels):
    groups = (rows[labels == label] for label in np.unique(labels))
    return sum(np.square(group - group.mean(axis=0, dtype=float)).sum() for group in groups)


def means(case, k):
    """The race is to the cost that the peer has after 20 steps on all rows. distal takes the steps that it needs."""
    from superkmeans import SuperKMeans

    rows, k = case.draw()[0], max(2, min(k, case.rows // 40))

    def by_superkmeans():
        model = SuperKMeans(k, rows.shape[1], hierarchical=False, iters=20, sampling_fraction=1.0, seed=case.seed)
        # With few centres the first of these only prints a warning and calls the second.
        return (model.assign_training_points if k > 256 else model.assign)(rows, model.train(rows))

    def cost_after(steps):
        return distal.fit(rows, "euclidean").cluster("kmeans", k=k, restarts=1, max_steps=steps, seed=case.seed).cost

    theirs = Side(by_superkmeans, partial(_squares_about_means, rows))
    goal = theirs.read(theirs.run())
    steps = next((steps for steps in _STEPS if cost_after(steps) <= goal), _STEPS[-1])
    return Contest(Side(partial(cost_after, steps)), {"superkmeans": theirs}, 1e-3, excess)


def medoids(case, k=10):
    """Both sides end with a label for each row."""
    from onebatch import OneBatchPAM

    rows = case.draw()[0]

    def by_onebatch():
        model = OneBatchPAM(k, random_state=case.seed).fit(rows)
        return model.cluster_centers_, model.predict(rows)

    theirs = Side(by_onebatch, lambda found: np.linalg.norm(rows - found[0][found[1]], axis=1).sum(dtype=float))
    ours = Side(lambda: distal.fit(rows, "euclidean").cluster("kmedoids", k=k, seed=case.seed).cost)
    return Contest(ours, {"onebatch": theirs}, 0.01, excess)


def nearest_places(case, k=15):
    from quitefastmst import knn_euclid

    rows = density.rows_of(case)
    ours = Side(lambda: distal.fit(rows, "euclidean").nearest(k=k).distances)
    return Contest(ours, {"quitefastmst": Side(lambda: knn_euclid(rows, k)[0])}, 1e-9)


def one_product(case):
    """The peer gets its rows at unit length, and leaves its similarities as they are."""
    rows, queries = case.draw()
    unit, unit_queries = unit_rows(rows, "cosine"), unit_rows(queries, "cosine")
    theirs = Side(lambda: unit_queries @ unit.T, lambda products: 1 - products)
    return Contest(Side(lambda: distal.cdist(queries, rows, "cosine")), {"one BLAS call": theirs}, 1e-4)


def assign(case, k):
    """New rows to the same centres. The peer gives labels alone, without distances."""
    rows, new = case.draw()
    result = distal.fit(rows, "euclidean").cluster("kmeans", k=(k := min(k, case.rows // 5)), restarts=1)
    model = KMeans(k, n_init=1, max_iter=1).fit(rows)
    model.cluster_centers_ = result.state()["means"].astype(rows.dtype)
    ours = Side(lambda: result.assign(new), lambda placed: placed["cluster"].to_numpy())
    return Contest(ours, {"scikit-learn": Side(lambda: model.predict(new))}, 1e-3, lambda a, b: np.mean(a != b))


_CITIES, _COMPONENTS = Case(235_000, 3, data="cities"), Case(70_000, 50, "float32", "fashion-components")
_TEXT, _FASHION = Case(100_000, 128, "float32", "text"), Case(50_000, 784, "float32", "fashion")

#: These run on random rows too.
_ON_BOTH = [
    Job("kmeans-64", partial(means, k=64), _TEXT.resized(300_000), 1),
    Job("kmeans-512", partial(means, k=512), _FASHION, 1),
    Job("kmedoids-10", medoids, _COMPONENTS.resized(20_000), 1.2),
    Job("nearest-places", nearest_places, _CITIES, 1.2),
    Job("cosine-product", one_product, replace(_FASHION, rows=3200, columns=768, queries=2400), 0.95),
    Job("assign-64", partial(assign, k=64), replace(_TEXT, rows=10_000, queries=200_000), 1),
]
#: Their random rows are in other tables of the benchmark.
_ON_REAL = [
    Job("single", density.single, _CITIES, 1),
    Job("hdbscan", density.hdbscan, _CITIES, 1),
    Job("hdbscan", density.hdbscan, _COMPONENTS.resized(15_000), 1),
    Job("dbscan", density.dbscan, _CITIES.resized(100_000), 0.8),
    Job("dbscan", density.dbscan, _COMPONENTS, 3),
]

JOBS = [replace(job, case=replace(job.case, data="blobs")) for job in _ON_BOTH] + [
    replace(job, name=f"real-{job.name}, {job.case.data}")
    for job in _ON_BOTH + _ON_REAL
    if real_tables.is_made(job.case.data)
]
