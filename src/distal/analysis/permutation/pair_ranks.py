"""The ranks of millions of distances. They are dealt into buckets by value, which are then sorted one at a time.

One sort of them all would leave the cache, use one thread, and not hear Ctrl-C.
"""

from functools import partial

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.compiler.vectors import prefetch
from distal.engine.options import Options
from distal.engine.sweep import run, spans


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


@kernel
def deal_by_value(values: Doubles, floors: Doubles, places: Ints, positions: Ints, span: range) -> None:
    """Advance the place of each value's bucket, and write its position there unless `positions` is empty.

    The `floors` are the least values of the buckets. Their number is a power of two.
    """
    for at in span:
        bucket, step = 0, len(floors) >> 1
        while step > 0:
            bucket += step * (floors[bucket + step] <= values[at])
            step >>= 1
        if len(positions) > 0:
            positions[places[bucket]] = at
        places[bucket] += 1


def _floors(values: Doubles) -> Doubles:
    """Choose buckets of about one size from a sample. A value that is common has one to itself."""
    count = len(values) // tuning.RANKED_BUCKET
    drawn = np.sort(values[np.random.default_rng(0).integers(len(values), size=32 * count)])
    cuts = drawn[31:-1:32]
    common = cuts[cuts == drawn[30:-2:32]]
    floors = np.unique(np.r_[-np.inf, cuts, np.nextafter(common, np.inf)])
    return np.r_[floors, np.full((1 << (len(floors) - 1).bit_length()) - len(floors), np.inf)]  # type: ignore[no-any-return]


def rank_in_place(values: Doubles, options: Options) -> None:
    """Replace finite values by their ranks from 1. Ties share the mean of theirs."""
    floors, parts = _floors(values), spans(len(values), 4 * tuning.RANKED_BUCKET)
    counts, positions = np.zeros((len(parts), len(floors)), np.int64), np.empty(len(values), np.int64)

    def deal(places: Ints, into: Ints) -> None:
        calls = [deal_by_value.bind(values, floors, own, into, part) for own, part in zip(places, parts, strict=True)]
        run(calls, options, label="Ranking")

    def rank(start: int, stop: int) -> None:
        own = positions[start:stop]
        pieces = [own[span.start : span.stop] for span in spans(len(own), 4 * tuning.RANKED_BUCKET)]
        if all((values[piece] == values[own[0]]).all() for piece in pieces):
            for piece in pieces:
                values[piece] = (start + stop + 1) / 2
            return
        average_ranks(bucket := values[own], bucket.argsort())
        values[own] = bucket + start

    deal(counts, positions[:0])
    ends = counts.sum(axis=0).cumsum()
    starts = np.r_[0, ends[:-1]]
    deal(starts + counts.cumsum(axis=0) - counts, positions)
    run(
        [partial(rank, *span) for span in zip(starts, ends, strict=True) if span[0] < span[1]], options, label="Ranking"
    )
