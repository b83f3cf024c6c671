"""The jobs whose result is a distance matrix, through `pdist` and `cdist`."""

from dataclasses import replace
from functools import partial

import gower
import numpy as np
import pandas as pd

import distal
from benchmarks import r_session
from benchmarks.inputs import Case
from benchmarks.peers import matrix_peers, same
from benchmarks.race import STACKED, Contest, Job, Side


def sample(case, result):
    """Return the same 2,000 pairs from a result, whichever way it is laid out."""
    rng = np.random.default_rng(0)
    n, result = case.rows, result if isinstance(result, list) else np.asarray(result)
    i, j = rng.integers(case.queries or n, size=2000), rng.integers(n, size=2000)
    if not case.queries:
        i, j = np.minimum(i, j)[i != j], np.maximum(i, j)[i != j]
    elif len(result) == case.queries + n:
        j = j + case.queries
    if isinstance(result, list) and len(result[0]) == 0:  # Biopython's lower triangle
        return np.array([result[b][a] for a, b in zip(i, j, strict=True)])
    if isinstance(result, list):  # RDKit's rows, each of which ends at the last column
        return np.array([result[a][b - n] for a, b in zip(i, j, strict=True)])
    return result[i, j] if result.ndim == 2 else result[n * i - i * (i + 1) // 2 + j - i - 1]


def _side(case, run, finish=same):
    return Side(run, lambda result: finish(sample(case, result)))


def _call(x, y, metric, **options):
    return distal.pdist(x, metric, **options) if y is None else distal.cdist(y, x, metric, **options)


def matrix(case, metric, **options):
    """A built-in measure against every peer that has it."""
    x, y = case.draw()
    options |= {"w": case.weights()} if case.variant == "weights" else {}
    peers = {name: _side(case, run, finish) for name, run, finish in matrix_peers(x, y, metric, options)}
    if metric == "kendall" and not case.variant and r_session.has_package("pcaPP"):
        name, rows = ("pcaPP", x) if y is None else ("pcaPP" + STACKED, np.vstack([y, x]))
        peers[name] = r_session.square_side("pcaPP::cor.fk(x)", rows, lambda taus: 1 - sample(case, taus))
    options = options | ({"missing": "pairwise"} if case.variant == "gaps" else {})

    def ours():
        if case.dtype == "bits":
            return _call(*(side if side is None else distal.Bits.from_packed(side) for side in (x, y)), metric)
        return _call(x, y, metric, **options)

    return Contest(_side(case, ours), peers, 1e-4 if case.dtype in ("float32", "bits") else 1e-7)


def mixed(case):
    """Gower on a table with a third of its columns nominal. The peer gets numbers, on which it is fastest."""
    nominal = np.arange(case.columns) % 3 == 2
    rows = replace(case, rows=case.rows + case.queries, queries=0).draw()[0]
    rows = np.where(nominal, rows.round(), rows.clip(-2, 2)) + 3
    rows[:2] = [[1], [5]]  # the fitted rows span the range, so that both sides scale alike
    frame = pd.DataFrame(rows).add_prefix("c")
    frame = frame.astype(dict.fromkeys(frame.columns[nominal], "category"))
    n = case.rows

    def ours():
        space = distal.fit(frame[:n], "gower")
        return space.matrix(frame[n:]) if case.queries else space.condensed()

    sides = (rows[n:], rows[:n]) if case.queries else (rows,)
    return Contest(
        _side(case, ours), {"gower": _side(case, lambda: gower.gower_matrix(*sides, cat_features=nominal))}, 1e-5
    )


def own_formula(case):
    """A user's Measure against the built-in with that formula."""
    x, y = case.draw()
    measure = distal.Measure("taxicab", term=lambda x, y: abs(x - y))
    peers = {"distal's manhattan": _side(case, lambda: _call(x, y, "manhattan"))}
    return Contest(_side(case, lambda: _call(x, y, measure)), peers, 1e-10)


def _product_floor(case, euclidean=False):
    """Return the floor for a measure that peers get from one matrix product."""
    if euclidean and case.columns <= 16:
        return 2.4 if case.queries else 3
    narrow, wide = (1.2, 0.8) if case.queries else (2, 1)
    return narrow if case.columns <= 128 else wide


def _of(metric, **options):
    return partial(matrix, metric=metric, **options)


_euclidean_floor = partial(_product_floor, euclidean=True)

_PDIST = [
    Job("euclidean-narrow", _of("euclidean"), Case(8000, 8), _euclidean_floor),
    Job("euclidean", _of("euclidean"), Case(6000, 64), _euclidean_floor),
    Job("euclidean-float32", _of("euclidean"), Case(6000, 128, "float32"), _euclidean_floor),
    Job("cosine", _of("cosine"), Case(6000, 128), _product_floor),
    Job("pearson", _of("pearson"), Case(6000, 100), _product_floor),
    Job("spearman", _of("spearman"), Case(6000, 100), _product_floor),
    Job("euclidean-wide", _of("euclidean"), Case(3000, 1024), _euclidean_floor),
    Job("cosine-wide", _of("cosine"), Case(4000, 768, "float32"), _product_floor),
    Job("pearson-wide", _of("pearson"), Case(3000, 1000), _product_floor),
    Job("spearman-wide", _of("spearman"), Case(2000, 1000), _product_floor),
    Job("manhattan", _of("manhattan"), Case(4000, 64), 5),
    Job("chebyshev", _of("chebyshev"), Case(4000, 64), 5),
    Job("manhattan-float32", _of("manhattan"), Case(5000, 128, "float32"), lambda case: 1.5),
    Job("canberra", _of("canberra"), Case(3000, 64, positive=True), 4),
    Job("braycurtis", _of("braycurtis"), Case(3000, 64, positive=True), 4),
    Job("chi_squared", _of("chi_squared"), Case(2000, 64, positive=True), 4),
    Job("jensenshannon", _of("jensenshannon"), Case(1000, 64, positive=True), 4),
    Job("weighted-euclidean", _of("euclidean"), Case(3000, 64, variant="weights"), 4),
    Job("weighted-canberra", _of("canberra"), Case(3000, 64, variant="weights", positive=True), 4),
    Job("minkowski-3", _of("minkowski", p=3), Case(1000, 64), 20),
    Job("minkowski-2.7", _of("minkowski", p=2.7), Case(1000, 64), 5),
    Job("kendall", _of("kendall"), Case(1000, 50), 100),
    Job("kendall-wide", _of("kendall"), Case(150, 1500), 10),
    Job("gaps-euclidean", _of("euclidean"), Case(4000, 64, variant="gaps"), 4),
    Job("gaps-pearson", _of("pearson"), Case(2000, 64, variant="gaps"), 10),
    Job("gaps-spearman", _of("spearman"), Case(1000, 50, variant="gaps"), 10),
    Job("gaps-kendall", _of("kendall"), Case(1000, 50, variant="gaps"), 50),
    Job("jaccard", _of("jaccard"), Case(8000, 2048, "bits"), 2),
    Job("gower", mixed, Case(3000, 12), 20),
    Job("sparse-cosine", _of("cosine"), Case(5000, 10_000, variant="sparse"), 1.5),
    Job("sparse-manhattan", _of("manhattan"), Case(1500, 10_000, variant="sparse"), 3),
    Job("own-formula", own_formula, Case(4000, 64), lambda case: 0.8),
]


def _two_sided(job):
    """Return the job for `cdist`, on about as many pairs. With no triangle to save, a fixed floor is 0.8 as high."""
    case = replace(job.case, rows=job.case.rows * 4 // 5, queries=job.case.rows * 3 // 5)
    return Job(f"cdist-{job.name}", job.contest, case, job.floor if callable(job.floor) else round(0.8 * job.floor, 2))


JOBS = [replace(job, name=f"pdist-{job.name}") for job in _PDIST] + [_two_sided(job) for job in _PDIST]
