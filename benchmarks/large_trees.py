"""Trees that no peer finishes. Each is set against a job of distal's own on the same rows, so no answer is compared."""

from functools import partial

import numpy as np

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side


def _against(ours, name, theirs):
    return Contest(Side(ours, lambda _: np.ones(1)), {f"distal, {name}": Side(theirs, lambda _: np.ones(1))}, 0)


def _tree(rows, measure, method):
    return distal.fit(rows, measure, scale=None).tree(method)


def under_pearson(case):
    rows = case.draw()[0]
    return _against(partial(_tree, rows, "pearson", "average"), "Ward", partial(_tree, rows, "euclidean", "ward"))


def swept(case, measure, method):
    rows = case.draw()[0]
    search = lambda: distal.fit(rows, measure, scale=None).nearest(k=10)  # noqa: E731
    return _against(partial(_tree, rows, measure, method), "nearest", search)


def half_equal(case):
    rows = case.draw()[0]
    repeated = np.where(np.arange(len(rows))[:, None] % 2, rows, rows[0])
    ours, theirs = (partial(_tree, each, "euclidean", "ward") for each in (repeated, rows))
    return _against(ours, "distinct rows", theirs)


_ROWS = Case(100_000, 32, "float32")
JOBS = [
    Job("large-average-pearson", under_pearson, Case(100_000, 128, "float32", "blobs"), 0.34),
    Job("large-average", partial(swept, measure="euclidean", method="average"), _ROWS, 1 / 25),
    Job("large-complete", partial(swept, measure="manhattan", method="complete"), _ROWS, 1 / 25),
    Job(
        "large-ward-gaps",
        partial(swept, measure="euclidean", method="ward"),
        Case(100_000, 32, "float32", variant="gaps"),
        1 / 25,
    ),
    Job("ward-half-equal", half_equal, Case(120_000, 3), 1),
]
