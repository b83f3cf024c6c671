"""Rows that are far apart: Gonzalez's farthest-first traversal (1985), which chemists call MaxMin."""

import numpy as np

from distal import tuning
from distal.cluster.partition import Partition
from distal.cluster.preconditions import checked_count, defined, too_few
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Positions, Source
from distal.engine.sweep import progress


def farthest_first(source: Source, start: Positions, count: int, name: str = "k") -> Positions:
    """Extend `start` to `count` distinct rows, or raise the error that the option `name` asks for too many."""
    chosen = traverse(source, start, count)
    if len(chosen) < count:
        raise too_few(name, count, len(chosen))
    return chosen


def traverse(source: Source, start: Positions, count: int) -> Positions:
    """Extend `start` towards `count` rows, each the candidate farthest from those before it, while any is distinct.

    No row ever gets farther from those chosen. So picks can be made among the farthest few alone, until the best of
    them is no farther than the best of the rest; only then are all rows measured again.
    """
    chosen, measured = start.tolist(), 0
    away = np.zeros(len(source), source.dtype)
    away[source.candidates(MAX_MISSING_FOR_CENTRE)] = np.inf
    with progress(source.options, "picking", count) as advance:
        while measured < len(chosen) < count:
            fresh, measured = np.array(chosen[measured:]), len(chosen)
            np.minimum(away, source.closest(source.take(fresh))[1], out=away)
            away[fresh] = 0
            length = min(tuning.FARTHEST_ROWS, 8 * measured, len(away))
            threshold = np.partition(away, -length)[-length]
            shortlist = np.r_[np.flatnonzero(away > threshold), np.flatnonzero(away == threshold)][:length]
            between, left = source.take(shortlist).matrix(), away[shortlist]
            while len(chosen) < count and left[best := left.argmax()] >= threshold and left[best] > 0:
                chosen.append(shortlist[best])
                np.minimum(left, between[best], out=left)
                left[best] = 0
            advance(len(fresh))
    return np.array(chosen, np.intp)


def pick(source: Source, n: int) -> Positions:
    """Return n rows in the order picked, starting with the row that is farthest from the first."""
    n, source = checked_count("n", n, len(source)), defined(source)
    candidates = source.candidates(MAX_MISSING_FOR_CENTRE)
    edge = source.closest(source.take(candidates[:1]))[1][candidates].argmax()
    return farthest_first(source, candidates[[edge]], n, "n")


def kcenter(source: Source, ks: list[int], seed: int, restarts: int | None) -> list[Partition]:
    """Return, for each k, clusters whose largest distance to a centre is within twice the least, under a metric."""
    candidates, best = source.candidates(MAX_MISSING_FOR_CENTRE), dict[int, Partition]()
    tries = min(restarts or min(5, 1 + 2_000 // len(source)), len(candidates))
    for first in np.random.default_rng(seed).choice(candidates, tries, replace=False):
        centres = farthest_first(source, np.array([first]), max(ks))
        for k in ks:
            found = Partition.around(source, centres[:k], np.max)
            best[k] = min(best.get(k, found), found, key=lambda partition: partition.cost)
    return list(best.values())
