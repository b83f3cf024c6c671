"""Searches for the nearest among rows of which many are equal.

Ties go to the earlier row, so once a row has k earlier copies it is nobody's neighbour. Its own neighbours are those of
the first copy that has as many before it. Left in, the copies would tie with each other, and no bound can part a tie.
"""

import math

import numpy as np

from distal import tuning
from distal.engine.rows.equal_rows import equal_rows
from distal.engine.rows.held import HeldRows
from distal.engine.search.nearest import Groups, Neighbours
from distal.engine.search.pruning import rounds_by_order
from distal.engine.source import Positions, UndefinedPairError


def has_many_equals(rows: HeldRows) -> bool:
    """Tell from a sample whether a row has many equals, on average."""
    if len(rows) < tuning.EQUALS_SAMPLED_ROWS:
        return False
    count = 3 * math.isqrt(len(rows))
    equal = equal_rows(rows.take(np.random.default_rng(0).choice(len(rows), count, replace=False)))
    pairs = 0 if equal is None else int(equal.counts @ (equal.counts - 1))
    return pairs * len(rows) >= tuning.SEARCHED_EQUALS * count**2


def kept_copies(sets: Positions, kept: int) -> Positions:
    """Return each row itself, or else the last of the first `kept` rows of its set."""
    order, counts = np.argsort(sets, kind="stable"), np.bincount(sets)
    stand_ins = np.empty_like(order)
    stand_ins[order] = order[np.minimum(np.arange(len(sets)), (counts.cumsum() - counts + kept - 1).repeat(counts))]
    return stand_ins


def _with_groups(sets: Positions, groups: Positions) -> Positions:
    """Number the sets of rows that are equal and of one group."""
    return np.unique(sets * len(sets) + np.unique(groups, return_inverse=True)[1], return_inverse=True)[1]


def nearest_without_surplus(x: HeldRows | None, y: HeldRows, k: int, groups: Groups) -> Neighbours | None:
    """Answer as `y.nearest` does, if y has many copies to spare. None for x stands for y's own rows."""
    if len(y if x is None else x) < tuning.INDEXED_QUERIES or y.remembers("no surplus"):
        return None
    if x is None and groups is not None and not np.array_equal(*groups):
        return None
    if not y.remembered("many equals", lambda: has_many_equals(y)) or (equal := equal_rows(y)) is None:
        return None
    if x is None and rounds_by_order(y):
        return None
    sets = equal.sets if groups is None else _with_groups(equal.sets, groups[1])
    stand_ins = kept_copies(sets, k + 1)
    searching = kept = np.flatnonzero(stand_ins == np.arange(len(y)))
    if groups is not None:
        # Whichever group a query skips, that takes at most k + 1 of these copies.
        kept = kept[kept_copies(equal.sets[kept], 2 * k + 1) == np.arange(len(kept))]
    if len(y) - len(kept) < len(y) / 100:
        return None
    pool = y.take(kept) if groups else y.remembered(("pool", k), lambda: y.take(kept)).with_options(y.options)
    pool.remembered("no surplus", bool)
    asking = y.take(searching) if x is None and len(kept) < len(searching) else x
    if groups is not None:
        groups = np.asarray(groups[0])[searching if x is None else slice(None)], np.asarray(groups[1])[kept]
    try:
        indices, distances = pool.nearest(k, asking, groups)
    except UndefinedPairError:
        return None  # The search of all rows counts such pairs.
    indices = np.append(kept, -1)[indices]
    if x is not None:
        return indices, distances
    places = searching.searchsorted(stand_ins)
    return indices.take(places, axis=0), distances.take(places, axis=0)
