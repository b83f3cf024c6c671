"""What the bit-parallel string distances share: panels of strings, with one string in each lane of a vector.

A lane has a bit for each position of its string. For each letter, a panel's match mask has the bits of the positions
that hold it. One pass over a string of X then measures it against the whole panel. The strings of Y are taken from the
longest down, so that each panel has the narrowest lanes that hold its strings: 8, 16, 32 or 64 bits.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distal import tuning
from distal.compiler.jit import aligned
from distal.compiler.kernel import Constant, Floats, Int32s, Ints, kernel
from distal.compiler.vectors import register_lanes, reinterpreted, store
from distal.formulas.sequences import Sequences

#: The types of lanes, narrowest first, with their bits.
LANE_TYPES = ((np.int8, 8), (np.int16, 16), (np.int32, 32), (np.int64, 64))
#: The most registers that one panel's match mask may fill.
MOST_REGISTERS = 4


class Panel(NamedTuple):
    """The shape of a panel, which is constant while a kernel is compiled: so many lanes of `words` integers each."""

    dtype: Any
    bits: int
    lanes: int
    words: int = 1


class StringBlock(NamedTuple):
    """Some strings of X and of Y, with the working memory for measuring them."""

    #: X's strings, with its letters numbered from 1, so that the masks are few however large the alphabet is.
    x_letters: Int32s
    x_starts: Ints
    #: For each code point up to X's highest: its letter, or 0 if X does not have it.
    letters: Int32s
    n_letters: int
    y_codes: Int32s
    y_starts: Ints
    #: The strings of Y, longest first. A string's place is its position in this order.
    order: Ints
    #: Room for a vector for each letter, and for one for each position in X's strings.
    masks: Ints
    trail: Ints
    #: How many steps, each a letter against a panel, a kernel takes before it returns.
    most_steps: int

    def y_length(self, place: int) -> int:
        """Return the length of the string at a place, or 0 past the last."""
        if place >= len(self.order):
            return 0
        return self.y_starts[self.order[place] + 1] - self.y_starts[self.order[place]]  # type: ignore[no-any-return]

    def y_string(self, place: int) -> Int32s:
        """Return the code points of the string at a place."""
        return self.y_codes[self.y_starts[self.order[place]] : self.y_starts[self.order[place] + 1]]

    def letter(self, code: int) -> int:
        """Return the letter of a code point."""
        return self.letters[code] if code < len(self.letters) else 0

    def match_masks(self, first: int, offset: int, panel: Panel) -> NDArray[Any]:
        """Return the masks by letter, word and lane, from place `first` and position `offset` on."""
        dtype, bits, lanes, words = panel
        masks = reinterpreted(self.masks, dtype)
        for row in range((self.n_letters + 1) * words):
            store(masks, row * lanes, np.full(lanes, 0, dtype))
        for lane in range(min(lanes, len(self.order) - first)):
            codes = self.y_string(first + lane)
            for step in range(min(len(codes) - offset, words * bits)):
                row, bit = self.letter(codes[offset + step]) * words + step // bits, step % bits
                # The lanes are signed, so their top bit is negative.
                masks[row * lanes + lane] |= (1 if bit < bits - 1 else -1) << bit
        return masks


def low_bits(count: int, bits: int) -> int:
    """Return the signed integer of so many `bits` that has the lowest `count` of them set."""
    return ~(-1 << max(count, 0)) if count < bits else -1


@kernel
def number_letters(codes: Int32s, letters: Int32s, numbered: Int32s) -> int:
    """Number the code points from 1 as they first appear, and return how many differ."""
    count = 0
    for index in range(len(codes)):
        if letters[codes[index]] == 0:
            count += 1
            letters[codes[index]] = count
        numbered[index] = letters[codes[index]]
    return count


@kernel
def restore_order(block: StringBlock, by_place: Floats, places: Ints, out: Floats, normalize: Constant[bool]) -> None:
    """Move distances from their places to their strings' columns. `normalize` divides each by the longer length."""
    for i in range(len(out)):
        found, row, length = by_place[i], out[i], max(block.x_starts[i + 1] - block.x_starts[i], 1)
        for j in range(len(places)):
            distance = found[places[j]]
            row[j] = distance / max(length, block.y_starts[j + 1] - block.y_starts[j]) if normalize else distance


def string_runs(starts: NDArray[np.int64], most: int) -> Iterator[slice]:
    """Cut strings into runs of at most so many code points, counting one for each string's end, or of one string."""
    first, ends = 0, starts + np.arange(len(starts))
    while first < len(starts) - 1:
        stop = max(first + 1, int(ends.searchsorted(ends[first] + most, "right")) - 1)
        yield slice(first, stop)
        first = stop


def fill_by_panels(
    sweep: Callable[[StringBlock, Any, Ints], bool],
    dtype: DTypeLike,
    x: Sequences,
    y: Sequences,
    out: Floats,
    normalize: bool = False,
) -> Iterator[None]:
    """Write distances where `out` is NaN, and any number elsewhere. Yield every few milliseconds, for Ctrl-C.

    `sweep(block, by_place, cursor)` writes distances of type `dtype` for a while, and tells whether it has finished. It
    keeps its progress in two integers, which start as 0.
    """
    by_length, words = np.argsort(-y.lengths), MOST_REGISTERS * register_lanes(8)
    for rows in string_runs(x.starts, tuning.STRING_RUN_LETTERS):
        run, order, places = x[rows], by_length, np.zeros(len(y), np.int64)
        if len(run.items) > tuning.STRING_SKIPPING_LENGTH * len(run):
            order = order[np.count_nonzero(np.isnan(out[rows]), axis=0)[order] > 0]
        if not len(order):
            continue
        places[order] = np.arange(len(order))
        letters, numbered = np.zeros(int(run.items.max(initial=0)) + 1, np.int32), np.empty_like(run.items)
        n_letters = number_letters(run.items, letters, numbered)
        # The last panel may reach past the last string. All is one allocation, which the next run gets back as it is.
        shape, vectors = (len(run), -(-len(y) // 16) * 16 + 8 * words), (n_letters + 1 + len(numbered)) * words
        memory = aligned(8 * vectors + shape[0] * shape[1] * np.dtype(dtype).itemsize).view(np.int64)
        masks, trail = memory[: (n_letters + 1) * words], memory[(n_letters + 1) * words : vectors]
        by_place, cursor = memory[vectors:].view(dtype).reshape(shape), np.zeros(2, np.int64)
        block = StringBlock(
            numbered, run.starts, letters, n_letters, y.items, y.starts, order, masks, trail, tuning.STRING_CALL_STEPS
        )
        while not sweep(block, by_place, cursor):
            yield
        restore_order(block, by_place, places, out[rows], normalize)
        yield


def fill_pairs(fill: Callable[..., Iterator[None]], x: Sequences, y: Sequences, out: Floats, **params: Any) -> Any:
    """Write the distance of each string of X to the one of Y at its position, from the diagonals of small blocks."""
    for pairs in string_runs(x.starts + y.starts, tuning.STRING_PAIRS_LETTERS):
        block = np.full((len(out[pairs]),) * 2, np.nan, out.dtype)
        yield from fill(x[pairs], y[pairs], block, **params)
        out[pairs] = block.diagonal()
