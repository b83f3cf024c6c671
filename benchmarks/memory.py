"""The jobs with a limit on memory or time. Each is measured whole, in a new process that imports no peer."""

import json
import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import distal
from benchmarks.inputs import Case
from benchmarks.race import peak_memory

_RUN_TIME = 300e6


@dataclass(frozen=True)
class Job:
    """A call on the drawn rows and queries, the bytes that its process may hold, and the seconds it may take."""

    name: str
    call: Callable
    case: Case
    limit: Callable[[Case], float]
    time_limit: float = math.inf


@dataclass(frozen=True)
class Result:
    name: str
    case: Case
    peak: int
    limit: float
    seconds: float
    time_limit: float

    @property
    def passed(self):
        return self.peak <= self.limit and self.seconds <= self.time_limit


def _matrix_limit(case):
    pairs = case.rows * case.queries or case.rows * (case.rows - 1) / 2
    return _RUN_TIME + 8 * (case.rows + case.queries) * case.columns + 1.15 * 8 * pairs


def _linear(name, call):
    """Return a job that must do 100,000 x 32 in 500 MB, and more in proportion."""
    return Job(
        f"memory-{name}",
        lambda x, _: call(distal.fit(x, "euclidean")),
        Case(100_000, 32, data="blobs"),
        lambda case: 500e6 * max(1, case.rows / 100_000) * max(1, case.columns / 32),
    )


def _butina(x, _):
    return distal.fit(distal.Bits.from_packed(x), "tanimoto").cluster("butina", cutoff=0.35)


def _to_file(name, write):
    def call(x, _):
        with TemporaryDirectory(prefix="distal-bench-") as folder:
            write(distal.fit(x), Path(folder, name))

    return call


def _figure(kind):
    """A figure's time includes starting Python, and the tree or the coordinates that it shows."""
    call = _to_file("figure.png", lambda space, path: space.cluster(k=5).plot(kind).savefig(path))
    return Job(f"figure-{kind}", call, Case(20_000, 16, data="blobs"), lambda case: 600e6, 5)


JOBS = [
    Job(
        "memory-permanova",
        lambda x, _: distal.fit(x, "braycurtis").permanova(np.resize(list("abcd"), len(x))),
        Case(30_000, 32, positive=True),
        lambda case: 1e9,
    ),
    Job("memory-pdist", lambda x, _: distal.pdist(x), Case(20_000, 32), _matrix_limit),
    Job("memory-cdist", lambda x, y: distal.cdist(y, x), Case(20_000, 32, queries=10_000), _matrix_limit),
    Job("memory-frame", lambda x, y: distal.fit(x).matrix(y), Case(20_000, 32, queries=10_000), _matrix_limit),
    Job("memory-average", lambda x, _: distal.linkage(x, "average"), Case(20_000, 32, data="blobs"), _matrix_limit),
    Job("memory-complete", lambda x, _: distal.linkage(x, "complete"), Case(20_000, 32, data="blobs"), _matrix_limit),
    _linear("nearest", lambda space: space.nearest(k=10)),
    _linear("within", lambda space: space.within(4.7)),
    _linear("silhouette", lambda space: space.silhouette(np.arange(len(space)) % 10)),
    _linear("ward", lambda space: space.tree("ward")),
    _linear("single", lambda space: space.tree("single")),
    _linear("dbscan", lambda space: space.cluster("dbscan", cutoff=9)),
    _linear("hdbscan", lambda space: space.cluster("hdbscan")),
    _linear("kcenter", lambda space: space.cluster("kcenter", k=10)),
    _linear("kmeans", lambda space: space.cluster("kmeans", k=10, restarts=1)),
    Job("memory-butina", _butina, Case(100_000, 2048, "bits"), lambda case: 1e9 * max(1, case.rows / 100_000)),
    *(
        Job(f"memory-write-{end}", _to_file(f"d.{end}", distal.Space.write), Case(30_000, 32), lambda case: 600e6)
        for end in ("npy", "zarr")
    ),
    *map(_figure, ("heatmap", "dendrogram", "data", "silhouette", "pcoa")),
    Job(
        "report",
        _to_file("report.html", lambda space, path: space.cluster().report(path)),
        Case(5000, 16, data="blobs"),
        lambda case: 600e6,
        10,
    ),
]


def measure(job):
    start = time.perf_counter()
    child = psutil.Popen([sys.executable, "-m", "benchmarks.memory", job.name, json.dumps(asdict(job.case))])
    peak = peak_memory(child, lambda: child.poll() is not None)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, job.name)
    return Result(job.name, job.case, peak, job.limit(job.case), time.perf_counter() - start, job.time_limit)


if __name__ == "__main__":
    next(job for job in JOBS if job.name == sys.argv[1]).call(*Case(**json.loads(sys.argv[2])).draw())
