"""Dynamic time warping on random walks, against the two fastest peers."""

from functools import partial

import numpy as np

import distal
from benchmarks.inputs import Case
from benchmarks.matrices import sample
from benchmarks.race import Contest, Job, Side


def warping(case, window=None):
    """All pairs. dtaidistance counts the diagonal in its window, and aeon takes a share of the length.

    wildboar is about as fast as these, but needs an older scikit-learn than the other jobs race against.
    """
    from aeon.distances import dtw_pairwise_distance
    from dtaidistance import dtw

    series, read = case.draw()[0].cumsum(axis=1), partial(sample, case)
    width, share = (None, None) if window is None else (window + 1, min(1, (window + 0.5) / case.columns))
    peers = {
        "dtaidistance": Side(lambda: np.asarray(dtw.distance_matrix_fast(series, window=width, compact=True)), read),
        "aeon": Side(lambda: dtw_pairwise_distance(series, window=share, n_jobs=-1), lambda found: read(found) ** 0.5),
    }
    return Contest(Side(lambda: distal.pdist(series, "dtw", window=window), read), peers, 1e-9)


JOBS = [
    Job("dtw", warping, Case(500, 128), 30),
    Job("dtw, window of 12", partial(warping, window=12), Case(800, 128), 20),
]
