"""Levenshtein's distance: the fewest insertions, deletions and substitutions that turn one string into another.

Neighbouring cells of the usual table differ by at most 1. So a column of it is two sets of bits, the positions where it
rises and those where it falls, and a dozen operations give the next column (Myers, 1999, in the form of Hyyrö, 2003).
The distance is the last column's top cell, which is the length of X's string, plus its rises, less its falls.

A string longer than a lane takes two words of 64 bits, and a still longer one is cut into strips of that size. Each
strip leaves a trail of the horizontal differences along its lower edge, which the next one takes up.

A few short strings of X do not repay laying out panels of Y. They take the lanes themselves, and Y passes by them.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from distal import tuning
from distal.compiler.kernel import Floats, Int32s, Ints, Singles, kernel
from distal.compiler.vectors import Vector, bit_count, load, local_array, register_lanes, store
from distal.errors import DistalError, option
from distal.formulas.measure import METRIC, SEMIMETRIC, Domain, Measure, OwnTile
from distal.formulas.sequences import Sequences
from distal.formulas.text.panels import (
    LANE_TYPES,
    MOST_REGISTERS,
    Panel,
    StringBlock,
    fill_by_panels,
    fill_pairs,
    low_bits,
    string_runs,
)

_TOP_BIT = -1 << 63
#: The strings of X that are measured in one pass over Y. A step waits on the last, so two registers cost as one does.
_FEW = 8


class _Edge(NamedTuple):
    """The horizontal difference between two words of a column, as 0 or 1 in each lane. If neither is set, it rises."""

    no_rise: Vector
    fall: Vector


def _next_column(
    matches: Vector, rises: Vector, falls: Vector, edge: _Edge | None
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return a word of the next column as rises and falls, and where the step across to it is no rise or a fall.

    `edge` is None above the first word, since the table's first row always rises.
    """
    if edge is not None:
        matches = matches | edge.fall
    as_diagonal = (((matches & rises) + rises) ^ rises) | matches | falls
    no_rise_across, falls_across = (as_diagonal | rises) & ~falls, as_diagonal & rises
    no_rise_above, falls_above = no_rise_across + no_rise_across, falls_across + falls_across
    if edge is not None:
        no_rise_above, falls_above = no_rise_above | edge.no_rise, falls_above | edge.fall
    return falls_above | (no_rise_above & ~as_diagonal), as_diagonal & ~no_rise_above, no_rise_across, falls_across


def _top_bits(words: Vector) -> Vector:
    return (words >> 63) & 1


def _strip(block: StringBlock, by_place: Singles, first: int, offset: int, panel: Panel, trailed: bool) -> None:
    """Add one strip of a panel to its distances from each string of X. The trail has an edge in its two outer bits."""
    (dtype, bits, lanes, words), masks = panel, block.match_masks(first, offset, panel)
    inside = local_array(words * lanes, dtype)
    for slot in range(words * lanes):
        inside[slot] = low_bits(block.y_length(first + slot % lanes) - offset - slot // lanes * bits, bits)
    for i in range(len(by_place)):
        start, stop = block.x_starts[i], block.x_starts[i + 1]
        rises, falls = np.full(lanes, -1, dtype), np.full(lanes, 0, dtype)
        lower_rises, lower_falls = rises, falls
        for position in range(start, stop):
            row, edge = block.x_letters[position] * words * lanes, None
            if trailed:
                above = load(block.trail, position * lanes, lanes)
                edge = _Edge(above & 1, _top_bits(above))
            rises, falls, no_rise, fall = _next_column(load(masks, row, lanes), rises, falls, edge)
            if words == 2:
                matches, edge = load(masks, row + lanes, lanes), _Edge(_top_bits(no_rise), _top_bits(fall))
                lower_rises, lower_falls, no_rise, fall = _next_column(matches, lower_rises, lower_falls, edge)
            if trailed:
                store(block.trail, position * lanes, _top_bits(no_rise) | (fall & _TOP_BIT))
        change = _net_rise(rises, falls, load(inside, 0, lanes))
        if words == 2:
            change = change + _net_rise(lower_rises, lower_falls, load(inside, lanes, lanes))
        if trailed and offset > 0:
            store(by_place[i], first, change + load(by_place[i], first, lanes))
        else:
            store(by_place[i], first, change + (stop - start))


def _net_rise(rises: Vector, falls: Vector, inside: Vector) -> Vector:
    # Narrowing first avoids a conversion from 64 bits, which only AVX-512 has.
    return np.astype(np.astype(bit_count(rises & inside) - bit_count(falls & inside), np.int32), np.float32)


def _next_strip(block: StringBlock, by_place: Singles, first: int, offset: int) -> tuple[int, int]:
    """Measure a strip, and return the place and the offset of the next."""
    longest = block.y_length(first)
    for dtype, bits in LANE_TYPES:
        if longest <= bits:
            panel = Panel(dtype, bits, MOST_REGISTERS * register_lanes(bits // 8))
            _strip(block, by_place, first, 0, panel, False)
            return first + panel.lanes, 0
    panel = Panel(np.int64, 64, MOST_REGISTERS // 2 * register_lanes(8), 2)
    if longest <= 128:
        _strip(block, by_place, first, 0, panel, False)
        return first + panel.lanes, 0
    # Such long strings are often few, so their panels are narrow.
    panel = Panel(np.int64, 64, register_lanes(8), 2)
    if offset == 0:
        for position in range(len(block.x_letters)):
            store(block.trail, position * panel.lanes, np.full(panel.lanes, 0, np.int64))
    _strip(block, by_place, first, offset, panel, True)
    return (first, offset + 128) if offset + 128 < longest else (first + panel.lanes, 0)


@kernel
def count_edits(block: StringBlock, by_place: Singles, cursor: Ints) -> bool:
    """Measure some more strips, and tell whether those were the last. Float32 holds any count exactly."""
    steps = 0
    while cursor[0] < len(block.order) and steps < block.most_steps:
        cursor[0], cursor[1] = _next_strip(block, by_place, cursor[0], cursor[1])
        steps += len(block.x_letters) + len(by_place) + tuning.STRING_PANEL_STEPS
    return bool(cursor[0] >= len(block.order))


@kernel
def count_edits_of_few(
    masks: Ints, lengths: Ints, y_codes: Int32s, y_starts: Ints, out: Floats, normalize: bool, strings: range
) -> None:
    """Measure some strings of Y against one panel. It has a mask for each code point, and the last is for the rest."""
    inside, changes = local_array(_FEW, np.int64), local_array(_FEW, np.float32)
    for lane in range(_FEW):
        inside[lane] = low_bits(lengths[lane], 64) if lane < len(lengths) else 0
    for j in strings:
        rises, falls, length = np.full(_FEW, -1, np.int64), np.full(_FEW, 0, np.int64), y_starts[j + 1] - y_starts[j]
        for position in range(y_starts[j], y_starts[j + 1]):
            matches = load(masks[min(y_codes[position], len(masks) - 1)], 0, _FEW)
            rises, falls, _, _ = _next_column(matches, rises, falls, None)
        store(changes, 0, _net_rise(rises, falls, load(inside, 0, _FEW)))
        for lane in range(len(lengths)):
            edits = changes[lane] + length
            out[lane, j] = edits / max(lengths[lane], length, 1) if normalize else edits


def _fill_from_few(x: Sequences, y: Sequences, out: Floats, normalize: bool) -> Iterator[None]:
    for first in range(0, len(x), _FEW):
        few = x[first : first + _FEW]
        masks, lanes = np.zeros((few.items.max(initial=0) + 2, _FEW), np.int64), np.arange(len(few)).repeat(few.lengths)
        np.bitwise_or.at(masks, (few.items, lanes), 1 << np.arange(len(lanes)) - few.starts[lanes])
        for run in string_runs(y.starts, tuning.STRING_CALL_STEPS):
            rows = out[first : first + _FEW]
            count_edits_of_few(masks, few.lengths, y.items, y.starts, rows, normalize, range(run.start, run.stop))
            yield


def fill_edits(x: Sequences, y: Sequences, out: Floats, normalize: bool = False) -> Iterator[None]:
    """Write the distance from each string of X to each of Y."""
    if len(x) <= tuning.FEW_STRINGS and len(y) >= tuning.PASSING_STRINGS and x.lengths.max(initial=0) <= 64:
        return _fill_from_few(x, y, out, bool(normalize))
    return fill_by_panels(count_edits, np.float32, x, y, out, bool(normalize))


def _nanoseconds(length: float, normalize: bool = False) -> float:
    return 2 + length * max(length, 16) / 100


def _with_normalize(measure: Measure, normalize: Any = False) -> Measure:
    if not isinstance(normalize, bool | np.bool_):
        raise DistalError(f"{option('normalize', normalize)} is neither True nor False. Give one of those.")
    # 'ab' and 'ba' are then 1 apart, and each is 1/3 from 'aba'.
    return replace(measure, axioms=SEMIMETRIC, range="0 to 1", highest=1, size_bound="ratio") if normalize else measure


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
    size_bound="difference",
)

MEASURES = (levenshtein,)
