"""The kernel that searches a tree of boxes.

A node has `FAN` children, one in each lane, and a leaf is a panel of as many rows. The bound for a box is the measure's
own formula, by differences, at the box's nearest point. Rounding keeps order, so no row in the box comes out nearer.
Where the rows take a cheaper form, which rounds otherwise, the bound is lowered by all that the two may differ.
"""

import math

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


@compiled
def box_kernel(cpu: Cpu, plan: Plan, bound: Plan, sink: Near) -> Code:
    """Hand the sink the pairs within its limits, for each row from `i_start` to `i_stop`, nearest box first.

    `y` has the leaves' panels. `boxes` has a panel for each node, with a plane of lows and one of highs. From the root
    down, each of the `levels` has `counts` boxes, numbered from `starts`. Box b has its stats and group at place
    `box_places + b` of Y's.
    """
    code, element = Code(cpu), FLOATS[plan.size]
    columns, starts, counts = code.integer("columns"), code.array("starts", INT), code.array("counts", INT)
    leaf = Shape(1, 1, FAN, plan.sums())
    nearest_point = minimum(maximum(X, Y), node("y", tag=1))
    box = leaf._replace(sums=tuple(substitute(value, {Y: nearest_point}) for value in bound.sums()))
    epilogue, kept = Epilogue(code, plan, FAN), code.stack(element, FAN * max(len(leaf.sums), len(box.sums)))
    bounds, nodes, level = code.stack(element, FAN * _LEVELS), code.stack(INT, _LEVELS), Variable(code.constant(0))

    def place(first: Value) -> Value:
        return code.integer("box_places") + starts[level.value] + first

    with code.loop(code.integer("i_start"), code.integer("i_stop")) as i:
        level.value, chosen = code.constant(-1), Variable(code.constant(0))
        # `chosen` is the child to go into, or -1 to go back up. The root is the only child of level -1.
        with code.repeat(lambda: (level.value >= 0) | (chosen.value >= 0)):
            first = chosen.value * FAN
            at_leaf = (first >= 0) & level.value.equals(code.integer("levels") - 1)
            with code.when(at_leaf):
                panel = code.array("y", element) + first * columns
                Tile(code, plan, leaf, [i], [panel], columns).sum(kept, code.constant(0), columns)
                epilogue.run(sink, leaf.finder(kept), i, first, FAN)
            with code.when((first >= 0) & ~at_leaf):
                level.value += 1
                panel = code.array("boxes", element) + (starts[level.value] + first) * 2 * columns
                Tile(code, bound, box, [i], [panel], columns * FAN).sum(kept, code.constant(0), columns)
                keys = Epilogue(code, bound, FAN).keys(leaf._replace(sums=bound.sums()).finder(kept), i, place(first))
                keys = keys if plan.suspect is None else keys * 0.999
                (bounds + level.value * FAN).store(
                    code.lanes_below(counts[level.value] - first, FAN).choose(keys, math.inf)
                )
                nodes[level.value] = first
            here, first = bounds + level.value * FAN, nodes[level.value]
            left = here.load(FAN)
            left = (left > epilogue.limits(sink, i, place(first))).choose(math.inf, left)
            least = left.reduced(Value.at_most)
            lane = code.lowest_bit(left.equals(least).mask())
            here.store((code.lanes_below(lane + 1, FAN) & ~code.lanes_below(lane, FAN)).choose(math.inf, left))
            chosen.value = (least < math.inf).choose(first + lane, -1)
            level.value = (least < math.inf).choose(level.value, level.value - 1)
    return code
