"""The jobs on aligned sequences."""

import os
from contextlib import contextmanager
from functools import partial

import hammingdist
import numpy as np
from scipy.spatial.distance import squareform

import distal
from benchmarks.inputs import Case
from benchmarks.race import Contest, Job, Side


def alignment(case, divergence):
    """Draw a genealogy: each sequence is an earlier one with some sites changed. One site in 1,000 is a gap."""
    rng = np.random.default_rng(case.seed)
    codes = np.tile(rng.integers(4, size=case.columns, dtype=np.uint8), (case.rows, 1))
    for row in range(1, case.rows):
        codes[row] = codes[rng.integers(row)]
        sites = rng.integers(case.columns, size=rng.poisson(divergence * case.columns))
        codes[row, sites] = rng.integers(4, size=len(sites))
    codes.flat[rng.integers(codes.size, size=codes.size // 1000)] = 4
    return [row.tobytes().decode() for row in np.frombuffer(b"ACGT-", np.uint8)[codes]]


@contextmanager
def _silenced():
    """hammingdist prints its progress from C++."""
    saved = os.dup(1)
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)


def mismatches(case, divergence):
    """The peer's fastest form stops counting at 255, so the answers are compared up to that."""
    sequences = alignment(case, divergence)
    theirs = _silenced()(lambda: hammingdist.from_stringlist(sequences, False, False, 255))

    def lower_triangle(condensed):
        return np.minimum(squareform(condensed)[np.tril_indices(case.rows, -1)], 255)

    ours = Side(lambda: distal.pdist(sequences, "mismatches"), lower_triangle)
    return Contest(ours, {"hammingdist": Side(theirs, lambda found: np.array(found.lt_array, float))}, 0)


JOBS = [
    Job("pdist-mismatches", partial(mismatches, divergence=2e-3), Case(2000, 10_000, "sites"), 2),
    # The peer keeps only the differences from a consensus where there are this few.
    Job("pdist-mismatches-outbreak", partial(mismatches, divergence=1e-4), Case(2000, 10_000, "sites"), 2),
]
