"""The cost of many threads: CPU time and peak memory at `threads=64`, over those at 2.

    python -m benchmarks.threads [JOB ...]

Any POSIX machine serves, since threads that wait are made to sleep here, where they would otherwise spin.
"""

import ctypes
import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np

import distal
from distal import tuning
from distal.engine import thread_pool

FEW, MANY, LIMIT = 2, 64, 1.5
_NAP = ctypes.CFUNCTYPE(None)(lambda: time.sleep(2e-4))


@cache
def blobs(rows, columns, seed=0):
    centres, rng = np.random.default_rng(0).normal(0, 1.5, (20, columns)), np.random.default_rng(seed + 1)
    return centres[rng.integers(20, size=rows)] + rng.standard_normal((rows, columns))


def _fit(threads, rows, columns=32, metric="euclidean"):
    return distal.fit(blobs(rows, columns), metric, threads=threads)


def _nearest(rows, queries, metric="euclidean", k=15):
    return lambda threads: _fit(threads, rows, 32, metric).nearest(blobs(queries, 32, 1), k=k)


def _cluster(method, rows, columns=32, **options):
    return lambda threads: _fit(threads, rows, columns).cluster(method, **options).labels


JOBS = {
    "pdist-small": lambda threads: [distal.pdist(blobs(1000, 32), threads=threads) for _ in range(30)],
    "pdist": lambda threads: distal.pdist(blobs(6000, 64), threads=threads),
    "cdist": lambda threads: distal.cdist(blobs(2000, 64, 1), blobs(10_000, 64), threads=threads),
    "nearest-10": _nearest(200_000, 10),
    "nearest-300": _nearest(100_000, 300, "manhattan"),
    "nearest-8000": _nearest(20_000, 8000, "manhattan", k=40),
    "nearest-screened": _nearest(30_000, 8000),
    "nearest-all": lambda threads: _fit(threads, 15_000, 32, "manhattan").nearest(k=15),
    "nearest-narrow": lambda threads: _fit(threads, 100_000, 3).nearest(k=15),
    "within": lambda threads: _fit(threads, 15_000).within(5.5),
    "silhouette": lambda threads: _fit(threads, 10_000).silhouette(np.arange(10_000) % 10),
    "single": _cluster("single", 10_000, k=10),
    "average": _cluster("average", 5000, k=10),
    "complete": _cluster("complete", 7000, k=10),
    "ward": _cluster("ward", 8000, k=10),
    "kmeans": _cluster("kmeans", 100_000, k=50),
    "kmedoids": _cluster("kmedoids", 4000, k=10),
    "hdbscan": _cluster("hdbscan", 10_000),
    "recall": lambda threads: _fit(threads, 40_000, 64, "manhattan").nearest(k=15, recall=0.9),
    "permanova": lambda threads: _fit(threads, 3000, 32, "manhattan").permanova(np.resize(list("abcd"), 3000)),
}


def _cost(name, threads):
    """Return the least CPU seconds of two runs, and this process's peak memory in the system's unit."""
    seconds = []
    for _ in range(2):
        start = time.process_time()
        JOBS[name](threads)
        seconds.append(time.process_time() - start)
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _costs(name):
    """Compile a job's kernels, and measure each number of threads in a copy of this process."""
    JOBS[name](1)
    return [_forked(_cost, name, threads) for threads in (FEW, MANY)]


def _forked(call, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(call, *arguments).result()


def main(names):
    warnings.simplefilter("ignore", distal.DistalWarning)
    tuning.IDLE_POLLS, thread_pool.give_way = 1, lambda: ctypes.cast(_NAP, ctypes.c_void_p).value
    distal.fit(blobs(50, 2)).cluster(k=2)
    print(f"| job | CPU at {FEW} | at {MANY} | ratio | ratio of peak memory | |\n" + "| --- " * 6 + "|")
    worst = 0
    for name in names or JOBS:
        (few, held), (many, more_held) = _forked(_costs, name)
        worst = max(worst, ratio := max(many / few, more_held / held))
        verdict = "OVER" if ratio > LIMIT else ""
        print(
            f"| {name} | {few:.2f} s | {many:.2f} s | {many / few:.2f} | {more_held / held:.2f} | {verdict} |",
            flush=True,
        )
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
