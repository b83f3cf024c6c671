"""The fastest ways to get a distance matrix from other libraries.

Each function takes the rows, the queries (or None), the measure and its options, and yields the calls that it has for
them: a name, the call, and what turns its values into distances. That last step, and cutting a square matrix down to
its triangle, are left out of the peer's time.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import faiss
import numkong
import numpy as np
import pandas as pd
import simsimd
from Bio import Cluster
from rdkit import DataStructs
from scipy import sparse, stats
from scipy.spatial import distance
from sklearn import metrics

from benchmarks.race import STACKED

SCIPY = {"manhattan": "cityblock", "pearson": "correlation"} | {
    name: name
    for name in (
        *("euclidean", "sqeuclidean", "chebyshev", "minkowski", "seuclidean", "mahalanobis"),
        *("canberra", "braycurtis", "jensenshannon", "cosine", "hamming"),
    )
}
FAISS = {
    "euclidean": faiss.METRIC_L2,
    "sqeuclidean": faiss.METRIC_L2,
    "manhattan": faiss.METRIC_L1,
    "chebyshev": faiss.METRIC_Linf,
    "canberra": faiss.METRIC_Canberra,
    "braycurtis": faiss.METRIC_BrayCurtis,
}


def same(values):
    return values


def complement(values):
    return 1 - values


def by_scipy(x, y, metric, options):
    if metric in SCIPY and y is None:
        yield "SciPy", lambda: distance.pdist(x, SCIPY[metric], **options), same
    elif metric in SCIPY:
        yield "SciPy", lambda: distance.cdist(y, x, SCIPY[metric], **options), same
    elif metric == "spearman":
        for name, *_ in by_scipy(x, y, "pearson", options):
            yield name, lambda: next(by_scipy(_ranks(x), _ranks(y), "pearson", options))[1](), same


def _ranks(rows):
    return None if rows is None else stats.rankdata(rows, axis=1)


def by_scikit_learn(x, y, metric, options):
    sides = (x,) if y is None else (y, x)
    if metric == "chi_squared":
        yield "scikit-learn", lambda: metrics.pairwise.additive_chi2_kernel(*sides), np.negative
    names = {"jensenshannon": None, "seuclidean": None, "mahalanobis": None, "nan_euclidean": "nan_euclidean"}
    if name := (SCIPY | names).get(metric):
        # Its own Euclidean, Manhattan and cosine take no weights; the Minkowski forms do.
        if "w" in options and metric in ("euclidean", "manhattan", "cosine"):
            if metric == "cosine":
                return
            name, options = "minkowski", options | {"p": 2 if metric == "euclidean" else 1}
        yield "scikit-learn", lambda: metrics.pairwise_distances(*sides, metric=name, **options), same
        yield "scikit-learn n_jobs", lambda: metrics.pairwise_distances(*sides, metric=name, n_jobs=-1, **options), same


def unit_rows(rows, metric):
    """Return rows whose dot products are the similarities."""
    rows = _ranks(rows) if metric == "spearman" else rows
    rows = rows if metric == "cosine" else rows - rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def by_numpy(x, y, metric, options):
    def product():
        unit = unit_rows(x, metric)
        return (unit if y is None else unit_rows(y, metric)) @ unit.T

    if metric in ("cosine", "pearson", "spearman"):
        yield "NumPy product", product, complement
    if metric in ("pearson", "spearman") and y is None:
        yield "numpy.corrcoef", lambda: np.corrcoef(x if metric == "pearson" else _ranks(x)), complement


def by_faiss(x, y, metric, options):
    if metric in FAISS and x.dtype == np.float32:
        finish = (lambda values: np.sqrt(np.abs(values))) if metric == "euclidean" else same
        yield "faiss", lambda: faiss.pairwise_distances(x if y is None else y, x, FAISS[metric]), finish


def by_numkong(x, y, metric, options):
    """NumKong leaves threads to its caller, who hands out ranges of rows."""
    stem = {"euclidean": "euclideans", "cosine": "angulars", "jaccard": "jaccards"}.get(metric)
    if stem is None or x.dtype == np.int32:
        return
    kind = {"dtype": "uint1"} if metric == "jaccard" else {}
    call = getattr(numkong, f"{stem}_symmetric" if y is None else f"{stem}_packed")
    pack = numkong.hammings_pack if kind else numkong.dots_pack

    def arguments():
        return ((x,), kind) if y is None else ((y, pack(x)), {})

    def alone():
        given, named = arguments()
        return call(*given, **named)

    def threaded():
        (given, named), rows = arguments(), len(x if y is None else y)
        out = numkong.empty((rows, len(x)), dtype="float32" if kind else "float64")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            starts = range(0, rows, 256)
            list(pool.map(lambda at: call(*given, **named, out=out, start_row=at, end_row=min(at + 256, rows)), starts))
        return out

    yield "NumKong", alone, same
    yield "NumKong threads", threaded, same


def by_simsimd(x, y, metric, options):
    if metric in ("sqeuclidean", "euclidean", "cosine", "jaccard") and x.dtype != np.int32:
        kind = {"dtype": "bin8"} if metric == "jaccard" else {}
        yield "SimSIMD", lambda: simsimd.cdist(x if y is None else y, x, metric, threads=0, **kind), same


def bit_vectors(packed):
    return [DataStructs.CreateFromBinaryText(row.tobytes()) for row in packed]


def by_rdkit(x, y, metric, options):
    rows = bit_vectors(x)
    queries = rows if y is None else bit_vectors(y)

    def run():
        starts = range(len(rows)) if y is None else [0] * len(y)
        return [DataStructs.BulkTanimotoSimilarity(query, rows[at:]) for query, at in zip(queries, starts, strict=True)]

    yield "RDKit", run, complement


def by_correlation_tables(x, y, metric, options):
    """pandas and Biopython have no two-sided call, so the queries are stacked on the rows."""
    if metric not in ("pearson", "spearman", "kendall"):
        return
    rows, note = (x, "") if y is None else (np.vstack([y, x]), STACKED)
    rows = rows.astype(float)
    frame, present = pd.DataFrame(rows.T), np.isfinite(rows).astype(np.intc)
    filled, code = np.nan_to_num(rows), {"pearson": "c", "spearman": "s", "kendall": "k"}[metric]
    yield "pandas" + note, lambda: frame.corr(metric), complement
    # Biopython's Kendall is quadratic in the columns: past a few hundred it never wins, and takes minutes.
    if metric != "kendall" or x.shape[1] <= 300:
        yield "Biopython" + note, lambda: Cluster.distancematrix(filled, mask=present, dist=code), same


def matrix_peers(x, y, metric, options):
    """Yield every call that can do this job, the most exact first."""
    if x.dtype == np.uint8:
        makers = (by_rdkit, by_numkong, by_simsimd)
    elif sparse.issparse(x):
        makers = (by_scikit_learn,)
    elif np.isnan(x).any():
        makers, metric = (by_scikit_learn, by_correlation_tables), {"euclidean": "nan_euclidean"}.get(metric, metric)
        makers = makers[:1] if metric == "nan_euclidean" else makers[1:]
    elif "w" in options:
        makers = (by_scipy, by_scikit_learn)
    else:
        makers = (by_scipy, by_scikit_learn, by_numpy, by_faiss, by_numkong, by_simsimd, by_correlation_tables)
    for maker in makers:
        yield from maker(x, y, metric, options)
