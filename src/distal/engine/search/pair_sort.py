"""Pairs that an index found in its own order, sorted by their rows' positions.

Each pair moves once, to the run of its first row. An index finds a row's pairs at about one time, so those runs are
in cache. Each run is then sorted where it lies.
"""

from functools import partial

import numpy as np

from distal import tuning
from distal.compiler.kernel import Floats, Int32s, Ints, kernel
from distal.compiler.vectors import lane_sum, load, local_array, register_lanes, store
from distal.engine.options import Options
from distal.engine.search.ordering import Found
from distal.engine.sweep import checkpoint, run_kernel, run_spans, spans

#: The longest run that is sorted by counting, for each pair, the pairs that come before it.
_RANKED = 96
_LAST = (1 << 31) - 1
#: The most bits in a digit, by which a longer run is sorted.
_DIGIT_BITS = 9


@kernel
def rename_pairs(pairs: Int32s, firsts: Ints, seconds: Ints, x_names: Int32s, y_names: Int32s, own: bool) -> None:
    """Write each pair's two names. If both are of one table, the lesser comes first."""
    for at in range(len(pairs)):
        first, second = x_names[firsts[at]], y_names[seconds[at]]
        pairs[at, 0], pairs[at, 1] = min(first, second) if own else first, max(first, second) if own else second


@kernel
def count_runs(pairs: Int32s, counts: Ints) -> None:
    for at in range(len(pairs)):
        counts[pairs[at, 0]] += 1


@kernel
def deal_to_runs(pairs: Int32s, distances: Floats, places: Ints, seconds: Ints, moved: Floats) -> None:
    for at in range(len(pairs)):
        place = places[pairs[at, 0]]
        places[pairs[at, 0]] = place + 1
        seconds[place], moved[place] = pairs[at, 1], distances[at]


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


def _by_digit(keys: Ints, values: Floats, moved_keys: Ints, moved: Floats, shift: int, bits: int) -> None:
    places, mask, total = local_array(1 << _DIGIT_BITS, np.int64), (1 << bits) - 1, 0
    for digit in range(mask + 1):
        places[digit] = 0
    for at in range(len(keys)):
        places[keys[at] >> shift & mask] += 1
    for digit in range(mask + 1):
        places[digit], total = total, total + places[digit]
    for at in range(len(keys)):
        key = keys[at]
        place = places[key >> shift & mask]
        places[key >> shift & mask] = place + 1
        moved_keys[place], moved[place] = key, values[at]


@kernel
def radix_sort_runs(
    starts: Ints, seconds: Ints, distances: Floats, rows: Ints, keys: Ints, values: Floats, bits: int
) -> None:
    """Sort some runs of pairs by their second rows, which have so many bits. `keys` and `values` are room."""
    digit = (bits + 1) // 2 if bits <= 2 * _DIGIT_BITS else (bits + 3) // 4
    for at in range(len(rows)):
        start, stop = starts[rows[at]], starts[rows[at] + 1]
        for shift in range(0, bits, 2 * digit):
            _by_digit(seconds[start:stop], distances[start:stop], keys, values, shift, digit)
            _by_digit(keys[: stop - start], values, seconds[start:stop], distances[start:stop], shift + digit, digit)


def sorted_pairs(parts: list[tuple[Int32s, Floats]], n_rows: int, n_others: int, options: Options) -> Found:
    """Join lists of pairs and their distances, sorted by first row and then by second. It empties `parts`."""
    counts = np.zeros(n_rows, np.int64)
    for pairs, _ in parts:
        count_runs(pairs, counts)
    starts = np.append(0, counts.cumsum())
    places, seconds, distances = starts.copy(), np.empty(starts[-1], np.int64), np.empty(starts[-1], parts[0][1].dtype)
    while parts:
        pairs, between = parts.pop()
        for span in spans(len(pairs), tuning.SORTED_PAIRS_PER_CALL):
            checkpoint()
            deal_to_runs(pairs[span.start : span.stop], between[span.start : span.stop], places, seconds, distances)
    run_kernel(partial(rank_runs.bind, starts, seconds, distances), n_rows, 5 + 10 * len(seconds) / n_rows, options)
    long, most = np.flatnonzero(counts > _RANKED), counts.max()

    def sort(some: range) -> None:
        room = np.empty(most, np.int64), np.empty(most, distances.dtype)
        radix_sort_runs(starts, seconds, distances, long[some.start : some.stop], *room, n_others.bit_length())

    if len(long):
        run_spans(sort, len(long), 8 * counts[long].mean(), options)
    return np.arange(n_rows).repeat(counts), seconds, distances
