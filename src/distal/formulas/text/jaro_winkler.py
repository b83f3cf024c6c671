"""The Jaro-Winkler distance, which was made for people's names (Winkler, 1990).

Two equal letters match if they are at most half the longer length, less 1, apart. Each letter of one string takes the
first free match in the other. With m matches, and t half the number of those that are out of order, rounded down,

    jaro = (m / length of x + m / length of y + (m - t) / m) / 3.

If that is above 0.7, each of the first four letters that the strings have in common takes a tenth off 1 - jaro.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.compiler.vectors import (
    Vector,
    bit_count,
    greater,
    load,
    local_array,
    lowest_bit,
    register_lanes,
    reinterpreted,
    store,
)
from distal.formulas.measure import SEMIMETRIC, Domain, Measure, OwnTile
from distal.formulas.sequences import Sequences
from distal.formulas.text.panels import (
    LANE_TYPES,
    MOST_REGISTERS,
    Panel,
    StringBlock,
    fill_by_panels,
    fill_pairs,
    low_bits,
)

_LONGEST_PREFIX = 4


def _reach(length: int) -> int:
    return max(length // 2 - 1, 0)


def _distances(x_length: int, y_lengths: Vector, matches: Vector, swaps: Vector, prefixes: Vector) -> Vector:
    """Finish counts that are in float64. In one fraction, ties stay ties and small distances keep their digits."""
    unmatched = ((x_length - matches) * y_lengths + (y_lengths - matches) * x_length) * matches
    apart, whole = unmatched + swaps * y_lengths * x_length, matches * y_lengths * (3 * x_length)
    distances = apart * np.where(apart * 10 < whole * 3, 10 - prefixes, 10) / (whole * 10)
    return np.where(matches > 0, distances, np.astype(y_lengths + x_length > 0, np.float64))


def _panel(block: StringBlock, by_place: Doubles, first: int, dtype: Any, bits: int, lanes: int) -> None:
    """Measure a panel whose strings fit its lanes."""
    masks, trail = block.match_masks(first, 0, Panel(dtype, bits, lanes)), reinterpreted(block.trail, dtype)
    reaches, windows, counts = local_array(lanes, dtype), local_array(lanes, dtype), local_array(3 * lanes, dtype)
    lengths, doubles, zero = local_array(lanes, np.float64), register_lanes(8), np.full(lanes, 0, dtype)
    for lane in range(lanes):
        length = block.y_length(first + lane)
        lengths[lane], reaches[lane], windows[lane] = length, _reach(length), low_bits(_reach(length) + 1, bits)
    for i in range(len(by_place)):
        x = block.x_letters[block.x_starts[i] : block.x_starts[i + 1]]
        # The window takes in the first position until the reach is passed. Reaches are counted from `skipped` on, so
        # that they fit a lane.
        skipped, stop = max(_reach(len(x)) - bits, 0), min(len(x), bits + max(_reach(len(x)), bits // 2))
        reach = greater(load(reaches, 0, lanes), _reach(len(x)) - skipped)
        window, taken = load(windows, 0, lanes) | low_bits(_reach(len(x)) + 1, bits), zero
        for j in range(stop):
            free = load(masks, x[j] * lanes, lanes) & window & ~taken
            store(trail, j * lanes, free)
            taken = taken | (free & -free)
            window = window + window + np.astype(reach > min(max(j - skipped, 0), bits), dtype)
        store(counts, 0, bit_count(taken))
        misplaced = zero
        for j in range(stop):
            partner = np.where(load(trail, j * lanes, lanes) == 0, zero, taken & -taken)
            misplaced = misplaced + np.astype((partner & ~load(masks, x[j] * lanes, lanes)) != 0, dtype)
            taken = taken ^ partner
        store(counts, lanes, misplaced >> 1)
        same = zero
        for j in range(min(len(x), _LONGEST_PREFIX)):
            same = same | (load(masks, x[j] * lanes, lanes) & (1 << j))
        store(counts, 2 * lanes, bit_count(same & ~(same + 1)))
        for lane in range(0, min(lanes, len(block.order) - first), doubles):
            found = [np.astype(load(counts, part * lanes + lane, doubles), np.float64) for part in (0, 1, 2)]
            store(
                by_place[i],
                first + lane,
                _distances(len(x), load(lengths, lane, doubles), found[0], found[1], found[2]),
            )


def _long_string(block: StringBlock, by_place: Doubles, place: int, links: Ints, taken: Ints) -> None:
    """Measure one string of any length, in linear time, by walking along the positions of each letter."""
    y, length, n_letters = block.y_string(place), block.y_length(place), block.n_letters + 1
    firsts, next_free, partners = block.masks[:n_letters], block.masks[n_letters : 2 * n_letters], block.trail
    for letter in range(n_letters):
        firsts[letter] = length
    for position in range(length - 1, -1, -1):
        letter = block.letter(y[position])
        links[position], firsts[letter] = firsts[letter], position
    for i in range(len(by_place)):
        x = block.x_letters[block.x_starts[i] : block.x_starts[i + 1]]
        reach, matches, misplaced, prefix, word = _reach(max(len(x), length)), 0, 0, 0, 0
        for j in range(len(x)):
            next_free[x[j]] = firsts[x[j]]
        for j in range(len(x)):
            position = next_free[x[j]]
            while position < min(j - reach, length):
                position = links[position]
            if position < length and position <= j + reach:
                taken[position // 32] |= 1 << position % 32
                partners[matches], matches, position = x[j], matches + 1, links[position]
            next_free[x[j]] = position
        for match in range(matches):
            while taken[word] == 0:
                word += 1
            misplaced += block.letter(y[32 * word + lowest_bit(taken[word])]) != partners[match]
            taken[word] &= taken[word] - 1
        while prefix < min(len(x), _LONGEST_PREFIX) and x[prefix] == block.letter(y[prefix]):
            prefix += 1
        # The second lane falls on the next place, which is written later.
        counts = [np.full(2, count, np.float64) for count in (length, matches, misplaced // 2, prefix)]
        store(by_place[i], place, _distances(len(x), counts[0], counts[1], counts[2], counts[3]))


def _next_panel(block: StringBlock, by_place: Doubles, first: int, links: Ints, taken: Ints) -> int:
    """Measure a panel, or one string that is too long for any, and return the next place."""
    for dtype, bits in LANE_TYPES:
        if block.y_length(first) <= bits:
            lanes = MOST_REGISTERS // 2 * register_lanes(bits // 8)
            _panel(block, by_place, first, dtype, bits, lanes)
            return first + lanes
    _long_string(block, by_place, first, links, taken)
    return first + 1


@kernel
def match_letters(links: Ints, taken: Ints, block: StringBlock, by_place: Doubles, cursor: Ints) -> bool:
    """Measure some more panels, and tell whether those were the last. `taken` is all 0 before and after."""
    steps = 0
    while cursor[0] < len(block.order) and steps < block.most_steps:
        length = block.y_length(cursor[0])
        steps += 2 * len(block.x_letters) + len(by_place) * (8 + length // 256) + length + tuning.STRING_PANEL_STEPS
        cursor[0] = _next_panel(block, by_place, cursor[0], links, taken)
    return bool(cursor[0] >= len(block.order))


def fill_jaro_winkler(x: Sequences, y: Sequences, out: Floats, factor: float = 1, power: float = 1) -> Iterator[None]:
    """Write the distance from each string of X to each of Y."""
    longest = int(y.lengths.max(initial=0))
    links, taken = np.empty(longest, np.int64), np.zeros(longest // 32 + 1, np.int64)
    yield from fill_by_panels(partial(match_letters, links, taken), np.float64, x, y, out)
    if not factor == power == 1:
        out[:] = np.where(out > 0, factor * out**power, 0)


jaro_winkler = Measure(
    "jaro_winkler",
    None,
    tile=OwnTile(
        fill_jaro_winkler,
        lambda length, **_: 4 + length * (0.2 if length < 40 else 3),
        partial(fill_pairs, fill_jaro_winkler),
    ),
    axioms=SEMIMETRIC,
    family="text",
    text="1 - the Jaro-Winkler similarity, with prefix weight 0.1",
    range="0 to 1",
    highest=1,
    domain=Domain.TEXT,
    complement=True,
    extensive=False,
)

MEASURES = (jaro_winkler,)
