"""The shortcuts of exact searches, against the plain sweep."""

from functools import partial

import numpy as np
import pandas as pd

import distal
from benchmarks import clusters
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side
from benchmarks.strings import strings
from distal.engine.tiled import TiledSource


def flights(case):
    """Return a table like a year of flights: times, delays with a long tail, a few hundred routes, two categories."""
    rng, n = np.random.default_rng(case.seed), case.rows
    route, delay = rng.zipf(1.3, n) % 400, np.round(rng.lognormal(2.5, 1.2, n) - 15)
    miles = rng.lognormal(6.7, 0.7, 400).round()[route]
    numbers = {
        "departure": rng.integers(500, 2400, n),
        "delay": delay,
        "late": delay + rng.normal(0, 18, n).round(),
        "minutes": (miles / 8 + rng.normal(20, 10, n)).round(),
        "miles": miles,
        "month": rng.integers(1, 13, n),
    }
    categories = {"carrier": rng.integers(16, size=400)[route], "origin": route % 3}
    return pd.DataFrame(numbers | {name: pd.Categorical(codes) for name, codes in categories.items()})


def against_the_sweep(case, draw, metric, radius=None):
    """The 15 nearest, or the pairs within a radius."""
    rows = draw(case)
    name, size = ("nearest", min(15, case.rows - 1)) if radius is None else ("within", radius)
    ours = Side(lambda: getattr(distal.fit(rows, metric).source, name)(size)[-1])
    plain = Side(lambda: getattr(TiledSource, name)(distal.fit(rows, metric).source, size)[-1])
    return Contest(ours, {"distal, plain sweep": plain}, 0, lambda a, b: float(not np.array_equal(a, b)))


def half_equal(case):
    """Ward's tree where half the rows are equal, against that of distinct rows. There is no answer to compare."""
    rows = case.draw()[0]
    repeated = np.where(np.arange(len(rows))[:, None] % 2, rows, rows[0])
    ours, distinct = (Side(partial(distal.linkage, each, "ward"), len) for each in (repeated, rows))
    return Contest(ours, {"distal, distinct rows": distinct}, 0)


def _numbers(case):
    return case.draw()[0]


JOBS = [
    Job("within-2-columns", partial(clusters.within, metric="euclidean"), Case(200_000, 2), 1),
]
BEYOND = [
    Job("ward-half-equal", half_equal, Case(120_000, 3), 1),
    Job("nearest-gower", partial(against_the_sweep, draw=flights, metric="gower"), Case(150_000, 8), 3),
    Job(
        "nearest-canberra",
        partial(against_the_sweep, draw=_numbers, metric="canberra"),
        Case(50_000, 4, data="blobs", positive=True),
        3,
    ),
    Job(
        "within-levenshtein",
        partial(against_the_sweep, draw=strings, metric="levenshtein", radius=1),
        Case(50_000, 9, "text", "words"),
        1.5,
    ),
]
