"""The signs of the differences between a row's pairs of columns, packed as bits."""

import math

import numpy as np
from llvmlite import ir

from distal.kernels.code import BYTE, FLOATS, Code, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled

#: Columns compared at once.
LANES = 32


def plane_words(columns: int, size: int) -> int:
    """Return the words in a plane of bits. Each column's run starts on a byte, and the last store may overhang."""
    used = int(((np.arange(columns) + 7) // 8).sum())
    return -(-(used + LANES // 8) // size)


def _is_less(a: Value, b: Value) -> Value:
    return a < b


def _differs(a: Value, b: Value) -> Value:
    return (a < b) | (b < a)


@compiled
def sign_kernel(cpu: Cpu, size: int, ties: bool, gaps: bool) -> Code:
    """Write each row's planes: whether a later column is greater, then whether it differs, then whether both are known.

    `line` has room for a row and a vector. `out` starts as zeros.
    """
    code, element = Code(cpu), FLOATS[size]
    columns, plane_bytes, line = code.integer("columns"), code.integer("plane_bytes"), code.array("line", element)
    tests = [_is_less, *[_differs] * ties, *[Value.ordered] * gaps]
    # NaN past the row's end fails every test, so spare bits are 0.
    (line + columns).store(code.constant(math.nan, element, LANES))
    with code.loop(code.integer("start"), code.integer("stop")) as row:
        with code.loop(0, columns) as column:
            line[column] = code.array("values", element)[row * columns + column]
        planes, at = code.array("out", BYTE) + row * plane_bytes * len(tests), Variable(code.constant(0))
        with code.loop(1, columns) as after:
            earlier = line[after - 1].spread(LANES)
            with code.loop(0, columns - after, LANES) as offset:
                later = (line + (after + offset)).load(LANES)
                for plane, test in enumerate(tests):
                    place = planes + (plane_bytes * plane + at.value + (offset >> 3))
                    place.store(test(earlier, later).viewed(ir.IntType(LANES)))
            at.value += (columns - after + 7) >> 3
    return code
