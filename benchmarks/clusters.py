"""The jobs that go from rows to neighbours or clusters."""

import atexit
from contextlib import ExitStack
from functools import cache, partial

import faiss
import fastcluster
import genieclust
import kmedoids
import numpy as np
from rdkit import DataStructs
from rdkit.ML.Cluster import Butina
from scipy.spatial import KDTree, distance
from sklearn import cluster, metrics, neighbors

import distal
from benchmarks.inputs import Case
from benchmarks.peers import FAISS, SCIPY, bit_vectors, unit_rows
from benchmarks.race import Contest, Job, Side

_POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def _tolerance(case):
    return 1e-3 if case.dtype == "float32" else 1e-6


def _clusters_wanted(case, k):
    return int(np.clip(case.rows // 12, 2, min(k, 10) if case.data == "duplicates" else k))


def nearest(case, metric, k=10):
    x, y = case.draw()
    k, own = min(k, case.rows - 1), int(y is None)
    queries = x if own else y

    def side(run, finish=np.asarray):
        """Peers count a row as its own neighbour, so they are asked for one more."""
        return Side(run, lambda result: finish(result[0][:, own:]))

    def by_scikit_learn():
        return neighbors.NearestNeighbors(metric=SCIPY[metric], n_jobs=-1).fit(x).kneighbors(queries, k + own)

    def by_products():
        unit = unit_rows(x, metric)
        return faiss.knn(unit if own else unit_rows(y, metric), unit, k + own, faiss.METRIC_INNER_PRODUCT)

    def by_scipy():
        blocks = (distance.cdist(queries[at : at + 200], x, SCIPY[metric]) for at in range(0, len(queries), 200))
        return (np.vstack([np.sort(np.partition(block, k + own - 1)[:, : k + own]) for block in blocks]),)

    peers = {"SciPy": side(by_scipy)}
    if metric in _POWERS:
        peers["SciPy KDTree"] = side(lambda: KDTree(x).query(queries, k + own, p=_POWERS[metric], workers=-1))
    peers["scikit-learn"] = side(by_scikit_learn)
    if case.dtype == "float32" and metric in FAISS:
        finish = np.sqrt if metric == "euclidean" else np.asarray
        peers["faiss"] = side(lambda: faiss.knn(queries, x, k + own, FAISS[metric]), finish)
    if case.dtype == "float32" and metric in ("cosine", "pearson"):
        peers["faiss"] = side(by_products, lambda values: 1 - values)
    return Contest(Side(lambda: distal.fit(x, metric).nearest(y, k=k).distances), peers, _tolerance(case))


def within(case, metric, k=5):
    """The radius takes in about k neighbours a row, and lies between two distances, so that no tie is at stake."""
    x, _ = case.draw()
    sampled = distance.cdist(x[:20], x, SCIPY[metric]).ravel()
    place = min(20 * (k + 1), len(sampled) // 2)
    below = np.partition(sampled, place)[place] * 1.001 + 1e-5
    radius = (below + sampled[sampled > below].min(initial=2 * below + sampled.max())) / 2

    def by_scikit_learn():
        return neighbors.radius_neighbors_graph(x, radius, mode="distance", metric=SCIPY[metric], n_jobs=-1)

    peers = {}
    if metric in _POWERS:
        peers["SciPy KDTree"] = Side(lambda: KDTree(x).query_pairs(radius, _POWERS[metric], output_type="ndarray"), len)
    peers["scikit-learn"] = Side(by_scikit_learn, lambda graph: graph.nnz / 2)
    return Contest(Side(lambda: distal.fit(x, metric).within(radius), len), peers, _tolerance(case))


def tree(case, method, metric="euclidean"):
    """Heights are compared. Where distances tie, several trees are right, and only the sum is, roughly."""
    x, _ = case.draw()
    tied = case.data in ("ties", "far") or case.dtype != "float64" or metric == "chebyshev"

    def summary(heights):
        return np.sum(heights) if tied else np.sort(heights)

    def side(run):
        return Side(run, lambda linkage: summary(linkage[:, 2]))

    def from_matrix():
        return fastcluster.linkage(distance.pdist(x, SCIPY[metric]), method, preserve_input=False)

    peers = {"SciPy + fastcluster": side(from_matrix)}
    if method in ("single", "ward", "centroid", "median") and metric != "chebyshev":
        peers["fastcluster"] = side(lambda: fastcluster.linkage_vector(x, method, SCIPY[metric]))
    if method == "single" and metric == "euclidean":
        # A new estimator each time: one that is fitted again reuses its spanning tree.
        genie = partial(genieclust.Genie, n_clusters=1, gini_threshold=1.0)
        peers["genieclust"] = Side(lambda: genie().fit(x), lambda fitted: summary(fitted.distances_))
    return Contest(side(lambda: distal.linkage(x, method, metric)), peers, 0.05 if tied else 1e-6)


def excess(ours, theirs):
    return (ours - theirs) / max(theirs, 1e-300)


def medoids(case, metric="euclidean", k=10):
    x, k = case.draw()[0], _clusters_wanted(case, k)

    def theirs():
        return kmedoids.fasterpam(metrics.pairwise_distances(x, metric=SCIPY[metric]), k, random_state=case.seed).loss

    ours = Side(lambda: distal.fit(x, metric).cluster("kmedoids", k=k, seed=case.seed).cost)
    return Contest(ours, {"scikit-learn + kmedoids": Side(theirs)}, 0.01, excess)


def means(case, k=10):
    x, k = case.draw()[0], _clusters_wanted(case, k)
    ours = Side(lambda: distal.fit(x, "euclidean").cluster("kmeans", k=k, restarts=1, seed=case.seed).cost)
    theirs = Side(lambda: cluster.KMeans(k, n_init=1, random_state=case.seed).fit(x).inertia_)
    return Contest(ours, {"scikit-learn": theirs}, 0.02, excess)


def silhouette(case, metric="euclidean", k=10):
    x, labels = case.draw()[0], np.arange(case.rows) % _clusters_wanted(case, k)
    theirs = Side(lambda: metrics.silhouette_samples(x, labels, metric=SCIPY[metric]))
    ours = Side(lambda: distal.fit(x, metric).silhouette(labels))
    return Contest(ours, {"scikit-learn": theirs}, _tolerance(case), lambda a, b: np.max(np.abs(a - b)))


def butina(case, cutoff=0.35):
    x, _ = case.draw()
    vectors = bit_vectors(x)

    def theirs():
        lower = []
        for at in range(1, len(vectors)):
            lower += DataStructs.BulkTanimotoSimilarity(vectors[at], vectors[:at], returnDistance=True)
        return Butina.ClusterData(lower, len(vectors), cutoff, isDistData=True)

    def labels(groups):
        return np.repeat(np.arange(len(groups)), [len(group) for group in groups])[np.argsort(np.concatenate(groups))]

    ours = Side(lambda: distal.fit(distal.Bits.from_packed(x), "tanimoto").cluster("butina", cutoff=cutoff).labels)
    return Contest(ours, {"RDKit": Side(theirs, labels)}, 0, lambda a, b: 1 - metrics.adjusted_rand_score(a, b))


@cache
def _client():
    from distal.remote.connection import connected

    client = (stack := ExitStack()).enter_context(connected(None, 2, threads=2))
    atexit.register(stack.close)
    return client


def on_workers(case):
    """Two worker processes of one thread each, against two threads. Sending the rows is timed too."""
    x, _ = case.draw()

    def side(**where):
        return Side(lambda: distal.fit(x, "euclidean", **where).nearest(k=10).distances)

    return Contest(side(client=_client()), {"distal, two threads": side(threads=2)}, 0)


JOBS = [
    Job("nearest-euclidean", partial(nearest, metric="euclidean"), Case(20_000, 32, "float32"), 2),
    Job("nearest-cosine", partial(nearest, metric="cosine"), Case(15_000, 384, "float32"), 1.3),
    Job("nearest-manhattan", partial(nearest, metric="manhattan"), Case(10_000, 32), 8),
    Job("nearest-3-columns", partial(nearest, metric="euclidean"), Case(100_000, 3), 0.8),
    Job("average", partial(tree, method="average"), Case(10_000, 32, data="blobs"), 3),
    Job("complete", partial(tree, method="complete"), Case(10_000, 32, data="blobs"), 3),
    Job("ward", partial(tree, method="ward"), Case(10_000, 32, data="blobs"), 4),
    Job("single", partial(tree, method="single"), Case(15_000, 32, data="blobs"), 2),
    Job("kmedoids", medoids, Case(10_000, 32, data="blobs"), 2),
    Job("kmeans", means, Case(100_000, 32), 1.5),
    Job("silhouette", silhouette, Case(15_000, 32, data="blobs"), 5),
    Job("butina", butina, Case(5000, 2048, "bits"), 50),
]

#: The screen in bytes, where both sides would sit at the float32 multiply rate; and Dask against one machine.
BEYOND = [
    Job("wide-nearest", partial(nearest, metric="euclidean"), Case(20_000, 768, "float32"), 2),
    Job("wide-queries", partial(nearest, metric="euclidean"), Case(20_000, 768, "float32", queries=5000), 2),
    Job("dask-nearest", on_workers, Case(100_000, 32), 0.8),
]
