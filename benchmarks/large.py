"""Jobs that take minutes, on the real tables: python -m benchmarks.large [WORD ...].

Each runs once at its full size and at a tenth of it, in a new process that has first run it on a few rows. A job that
no peer finishes is set against a simpler one on the same rows. Exits with status 1 if a job is over a limit.
"""

import json
import math
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil

import distal
from benchmarks import report
from benchmarks.inputs import Case
from benchmarks.race import peak_memory

_K, _CHECKED_ROWS, _WARMING_ROWS = 15, 1000, 5000
_MILLION, _WIDE, _NARROW = (Case(n, d, "float32", "text") for n, d in ((1_000_000, 128), (100_000, 128), (100_000, 32)))


class Job(NamedTuple):
    """A call on some rows, which returns their neighbours if its recall is to be shown."""

    case: Case
    call: Callable
    #: An earlier job, and the most times as long as that one that this may take.
    against: tuple[str, float] | None = None
    memory_limit: float = math.inf


def _with_gaps(rows):
    return np.where(np.random.default_rng(0).random(rows.shape, np.float32) < 0.05, np.float32("nan"), rows)


def _by_pynndescent(rows):
    from pynndescent import NNDescent

    return NNDescent(rows, n_neighbors=2 * _K, n_jobs=-1).neighbor_graph[0][:, : _K + 1]


def _nearest(measure="euclidean", k=_K, prepared=np.asarray, **options):
    return lambda rows: distal.fit(prepared(rows), measure).nearest(k=k, **options).indices


def _tree(measure, method, prepared=np.asarray):
    return lambda rows: distal.fit(prepared(rows), measure).tree(method)


def _on_graph(method, **options):
    return lambda rows: distal.fit(rows, "euclidean").cluster(method, recall=0.95, **options)


JOBS = {
    "graph by pynndescent": Job(_MILLION, _by_pynndescent),
    "graph at recall 0.95": Job(_MILLION, _nearest(recall=0.95), ("graph by pynndescent", 1 / 2)),
    "hdbscan at recall 0.95": Job(_MILLION, _on_graph("hdbscan"), ("graph at recall 0.95", 4), 4e9),
    "ward at recall 0.95": Job(_MILLION, _on_graph("ward", k=10), ("graph at recall 0.95", 4), 4e9),
    "exact graph": Job(_WIDE, _nearest(), ("graph by pynndescent", 1 / 1.5)),
    "exact ward": Job(_WIDE, _tree("euclidean", "ward")),
    "average, Pearson": Job(_WIDE, _tree("pearson", "average"), ("exact ward", 3), 1.5e9),
    "10 nearest, Manhattan": Job(_NARROW, _nearest("manhattan", 10)),
    "average, Manhattan": Job(_NARROW, _tree("manhattan", "average"), ("10 nearest, Manhattan", 25), 3e9),
    "complete, Manhattan": Job(_NARROW, _tree("manhattan", "complete"), ("10 nearest, Manhattan", 25), 3e9),
    "10 nearest with gaps": Job(_NARROW, _nearest(k=10, prepared=_with_gaps)),
    "ward with gaps": Job(_NARROW, _tree("euclidean", "ward", _with_gaps), ("10 nearest with gaps", 25), 3e9),
}
COLUMNS = ("job", "shape", "time", "peak memory", "recall", "against", "times as long", "limit", "")


def _run_here(name, count):
    """Print a job's seconds, and its recall if it is a graph."""
    job = JOBS[name]
    rows, recall = job.case.resized(count).draw()[0], None
    job.call(rows[:_WARMING_ROWS])
    start = time.perf_counter()
    found = job.call(rows)
    seconds = time.perf_counter() - start
    if "graph" in name:
        true = distal.fit(rows, "euclidean").nearest(rows[:_CHECKED_ROWS], k=_K + 1).indices[:, 1:]
        recall = np.mean([np.isin(true[row], found[row]).mean() for row in range(_CHECKED_ROWS)])
    print(json.dumps([seconds, recall]))


def main(words):
    print(report.machine(), "\n\n" + report.markdown_table("Large tables", COLUMNS, []), end="")
    times, passed = {}, True
    for name, job in JOBS.items():
        for count in (job.case.rows // 10, job.case.rows) if any(word in name for word in words or [""]) else ():
            child = psutil.Popen(
                [sys.executable, "-m", "benchmarks.large", "--here", name, str(count)], stdout=subprocess.PIPE
            )
            peak = peak_memory(child, lambda child=child: child.poll() is not None)
            if child.returncode:
                raise subprocess.CalledProcessError(child.returncode, name)
            times[name, count], recall = json.loads(child.stdout.read())
            other, limit = job.against or ("", math.inf)
            ratio = times[name, count] / times.get((other, count), math.nan)
            over = count == job.case.rows and (ratio > limit or peak > job.memory_limit)
            cells = [name, f"{count:,} x {job.case.columns}", f"{times[name, count]:.2f} s", f"{peak / 1e6:,.0f} MB"]
            cells += [
                f"{recall:.3f}" if recall else "",
                *((other, f"{ratio:.2f}", f"{limit:.2g}") if ratio > 0 else [""] * 3),
            ]
            print("|", " | ".join([*cells, "over the limit" if over else ""]), "|", flush=True)
            passed &= not over
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(_run_here(sys.argv[2], int(sys.argv[3])) if sys.argv[1:2] == ["--here"] else main(sys.argv[1:]))
