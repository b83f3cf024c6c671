"""Pairs that an index found in its own order, sorted by their rows' positions.

Each pair moves once, to the run of its first row. An index finds a row's pairs at about one time, so those runs are
in cache. Each run is then sorted where it lies.
"""

from functools import partial

import numpy as np

from distal import tuning
from distal.compiler.kernel import Floats, Ints, kernel
from distal.compiler.vectors import lane_sum, load, local_array, register_lanes, store
from distal.engine.options import Options
from distal.engine.search.ordering import Found, scatter
from distal.engine.sweep import checkpoint, run_kernel, run_spans, spans

#: The longest run that is sorted by counting, for each pair, the pairs that come before it.
_RANKED = 256
_LAST = (1 << 31) - 1


@kernel
def rank_runs(starts: Ints, seconds: Ints, distances: Floats, rows: range) -> None:
    """Sort each short run of pairs by their second rows, which all differ."""
    lanes = register_lanes(4)
    keys, values = local_array(_RANKED + lanes, np.int32), local_array(_RANKED, np.float64)
    for row in rows:
        start, count = starts[row], starts[row + 1] - starts[row]
        if count < 2 or count > _RANKED:
            continue
        for at in range(count):
            keys[at], values[at] = seconds[start + at], distances[start + at]
        store(keys, count, np.full(lanes, _LAST, np.int32))
        for at in range(count):
            earlier = np.full(lanes, 0, np.int32)
            for others in range(0, count, lanes):
                earlier = earlier + np.astype(load(keys, others, lanes) < keys[at], np.int32)
            place = start + lane_sum(earlier)
            seconds[place], distances[place] = keys[at], values[at]


def sorted_pairs(parts: list[Found], n_rows: int, options: Options) -> Found:
    """Join lists of pairs, whose rows are in int32, sorted by first row and then by second. It empties `parts`."""
    counts = np.zeros(n_rows, np.int64)
    for firsts, _, _ in parts:
        np.add.at(counts, firsts, 1)
    starts = np.append(0, counts.cumsum())
    places, seconds, distances = starts.copy(), np.empty(starts[-1], np.int64), np.empty(starts[-1], parts[0][2].dtype)
    while parts:
        part = parts.pop()
        for span in spans(len(part[0]), tuning.SORTED_PAIRS_PER_CALL):
            checkpoint()
            keys, others, between = (each[span.start : span.stop] for each in part)
            scatter(keys.astype(np.int64), places, others.astype(np.int64), between, seconds, distances)
    run_kernel(partial(rank_runs.bind, starts, seconds, distances), n_rows, 5 + 10 * len(seconds) / n_rows, options)
    long = np.flatnonzero(counts > _RANKED)

    def sort(some: range) -> None:
        for row in long[some.start : some.stop]:
            run = slice(starts[row], starts[row + 1])
            order = seconds[run].argsort()
            seconds[run], distances[run] = seconds[run][order], distances[run][order]

    run_spans(sort, len(long), 20 * counts[long].sum() / max(1, len(long)), options)
    return np.arange(n_rows).repeat(counts), seconds, distances
