"""The tile that counts bits under AVX2, which has no instruction for that on vectors.

Here a lane is one byte of a row of Y, so a vector holds 32 pairs. For a given nibble of X, the count is a table of Y's
nibble, which one shuffle looks up. That is four instructions for 256 bits, where a general count takes nine or more.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler import x86
from distal.compiler.builder import BYTE, FLOATS, I32, INT, Code, Pointer, Value, Variable, element_of, vector
from distal.compiler.cpu import Cpu
from distal.compiler.jit import address
from distal.formulas.expression import Expr, X, Y, apply
from distal.pairwise.plan import Plan
from distal.pairwise.tile import PANEL_LIMIT, Shape, Tile

_OPERATIONS = {"bit_and": np.bitwise_and, "bit_xor": np.bitwise_xor}
#: Four rows by two vectors leave registers for Y's nibbles and a table.
_ROWS, _LANES = 4, 32
#: A byte holds the counts of up to 31 bytes. This many are whole words of either size.
_SUMMED_BYTES = 24
_SHORT = element_of(np.int16)


def _operation(sums: tuple[Expr, ...]) -> str | None:
    counts = ((name, apply("sum", apply("popcount", apply(name, X, Y)))) for name in _OPERATIONS)
    return next((name for name, count in counts if len(sums) == 1 and sums[0] is count), None)


def nibble_shape(cpu: Cpu, plan: Plan, n_x: int, n_y: int, columns: int) -> Shape | None:
    """Return the shape of this tile, if the plan's one sum is such a count and the job is large enough."""
    large = n_x >= tuning.NIBBLE_ROWS and n_y >= PANEL_LIMIT and n_x * n_y * columns >= tuning.NIBBLE_TERMS
    if not (large and cpu.name == "avx2" and plan.planes == 1 and _operation(plan.sums())):
        return None
    lanes = cpu.vector_bytes // plan.size
    return Shape(_ROWS, PANEL_LIMIT // lanes, lanes, plan.sums(), by_nibbles=True)


@cache
def _tables(operation: str) -> NDArray[np.uint8]:
    """Return, for each byte of X and each of its two nibbles, the count against each nibble of Y."""
    x = np.arange(256, dtype=np.uint8)
    nibbles = np.column_stack([x & 15, x >> 4])
    return np.asarray(np.bitwise_count(_OPERATIONS[operation](nibbles[:, :, None], x[:16])), np.uint8)


def nibble_arguments(shape: Shape) -> dict[str, int]:
    """Return the arguments that a kernel of this shape needs for its tables."""
    return {"nibble_counts": address(_tables(_operation(shape.sums)))} if shape.by_nibbles else {}


def split_words(code: Code, panel: Pointer, columns: Value) -> None:
    """Turn each column of a packed panel, in place, into a column for each byte of its words."""
    words, step = code.stack(panel.element, PANEL_LIMIT), 16
    with code.loop(0, columns) as column:
        place = panel + column * PANEL_LIMIT
        words.store(place.load(PANEL_LIMIT))
        with code.loop(0, PANEL_LIMIT, step) as row:
            some = (words + row).load(step).as_integer()
            with code.loop(0, some.bits // 8) as byte:
                part = (some >> (byte * 8).to(some.element)).to(BYTE)
                (place.viewed(BYTE) + (byte * PANEL_LIMIT + row)).store(part)


class NibbleTile(Tile):
    """A tile whose panel has been through `split_words`."""

    def sum(self, kept: Pointer, start: Value, stop: Value) -> None:
        # The words that are packed at once have too few bits to overflow 16.
        code, size, count = self.code, self.plan.size, self.shape.rows * self.shape.width
        totals = code.stack(_SHORT, count)
        places = [totals + at for at in range(0, count, _LANES)]
        for place in places:
            place.store(code.constant(0, _SHORT, _LANES))
        with code.loop(start * size, stop * size, _SUMMED_BYTES) as first:
            counts = self._counts(first, (first + _SUMMED_BYTES).at_most(stop * size))
            for place, counted in zip(places, counts, strict=True):
                place.store(place.load(_LANES) + (counted.to(_SHORT) & 255))
        with code.loop(0, count, 16) as at:
            total = Variable(((totals + at).load(16).to(I32) & 0xFFFF).to(FLOATS[size]))
            with code.when(start > 0, likely=False):
                total.value += (kept + at).load(16)
            (kept + at).store(total.value)

    def _counts(self, start: Value, stop: Value) -> list[Value]:
        """Return the counts over some bytes of the rows: by row of X, then along the panel."""
        code, offsets = self.code, range(0, PANEL_LIMIT, _LANES)
        rows = [code.array("x", BYTE) + row * code.integer("columns") * self.plan.size for row in self.rows]
        running = [[Variable(code.constant(0, BYTE, _LANES)) for _ in offsets] for _ in rows]
        with code.loop(start, stop) as at:
            ys = [(self.panels[0].viewed(BYTE) + (at * PANEL_LIMIT + offset)).load(_LANES) for offset in offsets]
            shifted = [(y.viewed(vector(_SHORT, _LANES // 2)) >> 4).viewed(y.raw.type) for y in ys]
            nibbles = [[y & 15 for y in side] for side in (ys, shifted)]
            for row, variables in zip(rows, running, strict=True):
                tables = code.array("nibble_counts", BYTE) + (row[at].to(INT) & 255) * 32
                for half, indices in enumerate(nibbles):
                    table = (tables + 16 * half).load(16)
                    for variable, index in zip(variables, indices, strict=True):
                        variable.value += x86.looked_up(table, index)
        return [variable.value for variables in running for variable in variables]
