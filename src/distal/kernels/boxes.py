"""The kernel that searches a tree of boxes.

A node has `FAN` children, one in each lane, and a leaf is a panel of as many rows. The bound for a box is the measure's
own formula, by differences, at the box's nearest point. Rounding keeps order, so no row in the box comes out nearer.
Where the rows take a cheaper form, which rounds otherwise, the bound is lowered by all that the two may differ.
"""

import math
from collections.abc import Callable

import numpy as np

from distal.compiler.frontend import Emitter, inline
from distal.compiler.kernel import Floats, Ints
from distal.compiler.values import Array
from distal.compiler.vectors import Vector, lane_bits, lane_min, lanes_below, load, local_array, lowest_bit, store
from distal.formulas.expression import X, Y, node, substitute
from distal.formulas.operations import maximum, minimum
from distal.kernels.code import FLOATS, INT, Code, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.epilogue import Epilogue
from distal.kernels.jit import compiled
from distal.kernels.plan import Plan
from distal.kernels.sinks import Near
from distal.kernels.tile import Shape, Tile

FAN = 16

#: Sixteen levels hold any number of rows.
_LEVELS = 16


def search_boxes(
    counts: Ints,
    bounds: Floats,
    measure_leaf: Callable[[int], None],
    bound_children: Callable[[int, int], Vector],
    limits: Callable[[int, int], Vector],
) -> int:
    """Walk the tree for one query, nearest box first, and return how many leaves were measured.

    From the root down, each level has `counts` boxes. A node is known by its level and the number of its first child
    there, and a leaf by that of its first row. `bounds` has room for the children that are left at each level.
    """
    firsts, level, entering, leaves = local_array(_LEVELS, np.int64), -1, 0, 0
    while True:
        if entering >= 0 and level == len(counts) - 1:
            measure_leaf(entering)
            leaves += 1
        elif entering >= 0:
            level += 1
            firsts[level], present = entering, lanes_below(counts[level] - entering, FAN)
            store(bounds, level * FAN, np.where(present, bound_children(level, entering), math.inf))
        left = load(bounds, level * FAN, FAN)
        left = np.where(left > limits(level, firsts[level]), math.inf, left)
        least = lane_min(left)
        if least < math.inf:
            child = lowest_bit(lane_bits(left == least))
            store(bounds, level * FAN, np.where(np.astype(np.arange(FAN), np.int32) == child, math.inf, left))
            entering = (firsts[level] + child) * FAN
        elif level > 0:
            level, entering = level - 1, -1
        else:
            return leaves


@compiled
def box_kernel(cpu: Cpu, plan: Plan, bound: Plan, sink: Near) -> Code:
    """Hand the sink the pairs within its limits, for the rows from `next_row` up to `i_stop`, which it advances.

    It returns early once it has measured a `budget` of leaves. `y` has the leaves' panels. `boxes` has a panel for each
    node, with a plane of lows and one of highs. Each of the `levels` has `counts` boxes, numbered from `starts`. Box b
    has its stats and group at place `box_places + b` of Y's.
    """
    code, element = Code(cpu), FLOATS[plan.size]
    columns, starts, next_row = code.integer("columns"), code.array("starts", INT), code.array("next_row", INT)
    leaf = Shape(1, 1, FAN, plan.sums())
    nearest_point = minimum(maximum(X, Y), node("y", tag=1))
    box = leaf._replace(sums=tuple(substitute(value, {Y: nearest_point}) for value in bound.sums()))
    epilogue, kept = Epilogue(code, plan, FAN), code.stack(element, FAN * max(len(leaf.sums), len(box.sums)))

    def place(level: Value, first: Value) -> Value:
        return code.integer("box_places") + starts[level] + first

    def measure_leaf(first: Value) -> None:
        panel = code.array("y", element) + first * columns
        Tile(code, plan, leaf, [i], [panel], columns).sum(kept, code.constant(0), columns)
        epilogue.run(sink, leaf.finder(kept), i, first, FAN)

    def bound_children(level: Value, first: Value) -> Value:
        panel = code.array("boxes", element) + (starts[level] + first) * 2 * columns
        Tile(code, bound, box, [i], [panel], columns * FAN).sum(kept, code.constant(0), columns)
        keys = Epilogue(code, bound, FAN).keys(leaf._replace(sums=bound.sums()).finder(kept), i, place(level, first))
        return keys if plan.suspect is None else keys * 0.999

    def limits(level: Value, first: Value) -> Value:
        return epilogue.limits(sink, i, place(level, first))

    arrays = Array.at(code.array("counts", INT), code.integer("levels")), Array.at(code.stack(element, FAN * _LEVELS))
    budget = Variable(code.integer("budget"))
    with code.repeat(lambda: (next_row[0] < code.integer("i_stop")) & (budget.value > 0)):
        i = next_row[0]
        leaves = inline(code, search_boxes, *arrays, Emitter(measure_leaf), Emitter(bound_children), Emitter(limits))
        next_row[0], budget.value = i + 1, budget.value - leaves
    return code
