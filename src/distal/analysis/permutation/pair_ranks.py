"""The ranks of millions of distances. They are dealt into buckets by value, which are then sorted one at a time.

One sort of them all would leave the cache, use one thread, and not hear Ctrl-C.
"""

from functools import partial

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.compiler.vectors import lane_bits, load, lowest_bit, prefetch
from distal.engine.options import Options
from distal.engine.sweep import run, spans

#: The floors of buckets that are compared with a value at once.
_GROUP = 16


@kernel
def average_ranks(values: Doubles, order: Ints) -> None:
    """Replace the values, which `order` sorts, by their ranks from 1. Ties share the mean of theirs."""
    start = 0
    while start < len(order):
        prefetch(values, order[min(start + 16, len(order) - 1)])
        value, stop = values[order[start]], start + 1
        while stop < len(order) and values[order[stop]] == value:
            stop += 1
        for at in range(start, stop):
            values[order[at]] = (start + stop + 1) / 2
        start = stop


def _reached(floors: Doubles, first: int, value: float) -> int:
    """Count those of a group of floors that are at most the value. A binary search would mispredict at each step."""
    return lowest_bit(~lane_bits(load(floors, first, _GROUP) <= value))


@kernel
def deal_by_value(
    values: Doubles, floors: Doubles, firsts: Doubles, places: Ints, positions: Ints, span: range
) -> None:
    """Advance the place of each value's bucket, and write its position there unless `positions` is empty.

    The `floors` are the least values of the buckets, and `firsts` has the first of each group of those.
    """
    for at in span:
        group = -1
        for first in range(0, len(firsts), _GROUP):
            group += _reached(firsts, first, values[at])
        bucket = group * _GROUP + _reached(floors, group * _GROUP, values[at]) - 1
        if len(positions) > 0:
            positions[places[bucket]] = at
        places[bucket] += 1


def _floors(values: Doubles) -> Doubles:
    """Choose buckets of about one size from a sample. A value that is common has one to itself."""
    count = len(values) // tuning.RANKED_BUCKET
    drawn = np.sort(values[np.random.default_rng(0).integers(len(values), size=32 * count)])
    cuts = drawn[31:-1:32]
    common = cuts[cuts == drawn[30:-2:32]]
    return _in_whole_groups(np.unique(np.r_[-np.inf, cuts, np.nextafter(common, np.inf), np.inf]))


def _in_whole_groups(floors: Doubles) -> Doubles:
    return np.pad(floors, (0, -len(floors) % _GROUP), constant_values=np.inf)


def rank_in_place(values: Doubles, options: Options) -> None:
    """Replace finite values by their ranks from 1. Ties share the mean of theirs."""
    floors, parts = _floors(values), spans(len(values), 4 * tuning.RANKED_BUCKET)
    counts, positions = np.zeros((len(parts), len(floors)), np.int64), np.empty(len(values), np.int64)

    def deal(places: Ints, into: Ints) -> None:
        bind = partial(deal_by_value.bind, values, floors, _in_whole_groups(floors[::_GROUP]))
        run([bind(own, into, part) for own, part in zip(places, parts, strict=True)], options, label="Ranking")

    def rank(bucket: int) -> None:
        own = positions[starts[bucket] : ends[bucket]]
        if floors[bucket + 1] == np.nextafter(floors[bucket], np.inf):
            for piece in np.array_split(own, 1 + len(own) // tuning.RANKED_BUCKET):
                values[piece] = starts[bucket] + (len(own) + 1) / 2
        else:
            average_ranks(taken := values.take(own), taken.argsort())
            values[own] = taken + starts[bucket]

    deal(counts, positions[:0])
    ends = counts.sum(axis=0).cumsum()
    starts = np.r_[0, ends[:-1]]
    deal(starts + counts.cumsum(axis=0) - counts, positions)
    run([partial(rank, int(bucket)) for bucket in np.flatnonzero(starts < ends)], options, label="Ranking")
