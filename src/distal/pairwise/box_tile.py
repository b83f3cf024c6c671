"""The tiles that measure a leaf of a tree of boxes, and bound the distances to a node's children.

A node has `FAN` children, one in each lane, and a leaf is a panel of as many rows. The bound for a box is the measure's
own formula, by differences, at the box's nearest point. Rounding keeps order, so no row in the box comes out nearer.
Where the rows take a cheaper form, which rounds otherwise, the bound is lowered by all that the two may differ.
"""

from collections.abc import Callable

from distal.compiler.builder import FLOATS, INT, Code, Value, Variable
from distal.compiler.cpu import Cpu
from distal.compiler.frontend import Emitter, inline
from distal.compiler.jit import compiled
from distal.compiler.values import Array
from distal.formulas.expression import X, Y, node, substitute
from distal.formulas.operations import maximum, minimum
from distal.pairwise.epilogue import Epilogue
from distal.pairwise.plan import Plan
from distal.pairwise.sinks import LimitedSink
from distal.pairwise.tile import Shape, Tile

FAN = 16

#: Sixteen levels hold any number of rows.
LEVELS = 16


@compiled
def box_kernel(cpu: Cpu, plan: Plan, bound: Plan, sink: LimitedSink, search: Callable[..., int]) -> Code:
    """Hand the sink the pairs within its limits, for the rows from `next_row` up to `i_stop`, which it advances.

    `search` walks the tree for one row, and calls the tiles.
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

    arrays = Array.at(code.array("counts", INT), code.integer("levels")), Array.at(code.stack(element, FAN * LEVELS))
    budget = Variable(code.integer("budget"))
    with code.repeat(lambda: (next_row[0] < code.integer("i_stop")) & (budget.value > 0)):
        i = next_row[0]
        leaves = inline(code, search, *arrays, Emitter(measure_leaf), Emitter(bound_children), Emitter(limits))
        next_row[0], budget.value = i + 1, budget.value - leaves
    return code
