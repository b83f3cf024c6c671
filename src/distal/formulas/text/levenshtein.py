"""Levenshtein's distance: the fewest insertions, deletions and substitutions that turn one string into another.

Neighbouring cells of the usual table differ by at most 1. So a column of it is two sets of bits, the positions where it
rises and those where it falls, and a dozen operations give the next column (Myers, 1999, in the form of Hyyrö, 2003).
The distance is the last column's top cell, which is the length of X's string, plus its rises, less its falls.

A string longer than a lane is cut into strips of 64 positions. Each strip leaves a trail of the horizontal differences
along its lower edge, which the next one takes up.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.kernel import Floats, Ints, Singles, kernel
from distal.compiler.vectors import Vector, bit_count, load, local_array, register_lanes, store
from distal.errors import DistalError, option
from distal.formulas.measure import METRIC, SEMIMETRIC, Domain, Measure, OwnTile
from distal.formulas.sequences import Sequences
from distal.formulas.text.panels import LANE_TYPES, MOST_REGISTERS, StringBlock, fill_by_panels, fill_pairs, low_bits

_TOP_BIT = -1 << 63


def _next_column(matches: Vector, rises: Vector, falls: Vector, edge: Any) -> tuple[Vector, Vector, Any]:
    """Return the next column's rises and falls, and the horizontal difference at its lower edge.

    `edge` is that difference at its upper edge: the lowest bit says that it is no rise, and the top bit that it is a
    fall. Without strips it is None, since the table's first row always rises.
    """
    if edge is not None:
        matches = matches | ((edge >> 63) & 1)
    as_diagonal = (((matches & rises) + rises) ^ rises) | matches | falls
    no_rise_across, falls_across = (as_diagonal | rises) & ~falls, as_diagonal & rises
    no_rise_above, falls_above = no_rise_across + no_rise_across, falls_across + falls_across
    if edge is not None:
        no_rise_above, falls_above = no_rise_above | (edge & 1), falls_above | ((edge >> 63) & 1)
        edge = ((no_rise_across >> 63) & 1) | (falls_across & _TOP_BIT)
    return falls_above | (no_rise_above & ~as_diagonal), as_diagonal & ~no_rise_above, edge


def _strip(
    block: StringBlock, by_place: Singles, first: int, offset: int, dtype: Any, bits: int, lanes: int, trailed: bool
) -> None:
    """Add one strip of a panel to its distances from each string of X."""
    masks, inside = block.match_masks(first, offset, dtype, bits, lanes), local_array(lanes, dtype)
    for lane in range(lanes):
        inside[lane] = low_bits(block.y_length(first + lane) - offset, bits)
    for i in range(len(by_place)):
        start, stop = block.x_starts[i], block.x_starts[i + 1]
        rises, falls = np.full(lanes, -1, dtype), np.full(lanes, 0, dtype)
        for position in range(start, stop):
            edge = load(block.trail, position * lanes, lanes) if trailed else None
            rises, falls, lower = _next_column(
                load(masks, block.x_letters[position] * lanes, lanes), rises, falls, edge
            )
            if trailed:
                store(block.trail, position * lanes, lower)
        used = load(inside, 0, lanes)
        change = np.astype(bit_count(rises & used) - bit_count(falls & used), np.float32)
        if trailed and offset > 0:
            store(by_place[i], first, change + load(by_place[i], first, lanes))
        else:
            store(by_place[i], first, change + (stop - start))


def _next_strip(block: StringBlock, by_place: Singles, first: int, offset: int) -> tuple[int, int]:
    """Measure a strip, and return the place and the offset of the next."""
    longest = block.y_length(first)
    for dtype, bits in LANE_TYPES:
        if longest <= bits:
            lanes = MOST_REGISTERS * register_lanes(bits // 8)
            _strip(block, by_place, first, 0, dtype, bits, lanes, False)
            return first + lanes, 0
    # The trail takes registers of its own, so these panels are half as wide.
    lanes = MOST_REGISTERS // 2 * register_lanes(8)
    if offset == 0:
        for position in range(len(block.x_letters)):
            store(block.trail, position * lanes, np.full(lanes, 0, np.int64))
    _strip(block, by_place, first, offset, np.int64, 64, lanes, True)
    return (first, offset + 64) if offset + 64 < longest else (first + lanes, 0)


@kernel
def count_edits(block: StringBlock, by_place: Singles, cursor: Ints) -> bool:
    """Measure some more strips, and tell whether those were the last. Float32 holds any count exactly."""
    steps = 0
    while cursor[0] < len(block.order) and steps < block.most_steps:
        cursor[0], cursor[1] = _next_strip(block, by_place, cursor[0], cursor[1])
        steps += len(block.x_letters) + len(by_place) + tuning.STRING_PANEL_STEPS
    return bool(cursor[0] >= len(block.order))


def fill_edits(x: Sequences, y: Sequences, out: Floats, normalize: bool = False) -> Iterator[None]:
    """Write the distance from each string of X to each of Y."""
    return fill_by_panels(count_edits, np.float32, x, y, out, bool(normalize))


def _nanoseconds(length: float, normalize: bool = False) -> float:
    return 2 + length * max(length, 16) / 100


def _with_normalize(measure: Measure, normalize: Any = False) -> Measure:
    if not isinstance(normalize, bool | np.bool_):
        raise DistalError(f"{option('normalize', normalize)} is neither True nor False. Give one of those.")
    # 'ab' and 'ba' are then 1 apart, and each is 1/3 from 'aba'.
    return replace(measure, axioms=SEMIMETRIC, range="0 to 1", highest=1) if normalize else measure


#: The distance as a share of the longer length, which is Gower's term for a column of text.
NORMALIZED_EDITS = OwnTile(
    partial(fill_edits, normalize=True), _nanoseconds, partial(fill_pairs, fill_edits, normalize=True)
)

levenshtein = Measure(
    "levenshtein",
    None,
    tile=OwnTile(fill_edits, _nanoseconds, partial(fill_pairs, fill_edits)),
    axioms=METRIC,
    family="text",
    text="the fewest insertions, deletions and substitutions",
    range="0 to the longer length",
    domain=Domain.TEXT,
    own_options=("normalize",),
    configure=_with_normalize,
    extensive=False,
)

MEASURES = (levenshtein,)
