"""The tile over many small groups of rows that lie anywhere in a table.

A panel is packed straight from the rows that it names, and its pairs go to `NeighbourLists` while they are in
registers. The rows of the groups to come are asked for meanwhile, so that the tile does not wait for memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from distal.compiler.builder import BYTE, FLOATS, I32, INT, Code, Pointer, Type, Value, Variable, transposed
from distal.compiler.cpu import Cpu
from distal.compiler.frontend import inline
from distal.compiler.jit import compiled
from distal.compiler.values import Array, widened
from distal.formulas.expression import Expr, walk
from distal.pairwise.epilogue import Epilogue, SumFinder
from distal.pairwise.neighbour_lists import NeighbourLists
from distal.pairwise.plan import Plan
from distal.pairwise.sinks import LimitedSink
from distal.pairwise.tile import Shape, Tile, tile_shape

#: The rows that are asked for with each tile, and how far past the present panel that reaches at least and at most.
_ASKED_ROWS, _LEAST_REACH, _MOST_REACH = 2, 20, 96
#: The values of a row that are asked for. The processor fetches the rest of a longer one by itself.
_ASKED_VALUES = 512


def group_shape(cpu: Cpu, plan: Plan) -> Shape:
    """Return a tile of at most 16 rows of Y, or one vector. A wider one would be mostly empty."""
    shape = tile_shape(cpu, plan)
    vectors = max(1, min(shape.vectors, 16 // (shape.lanes or 1)))
    return shape._replace(vectors=vectors, rows=min(8, shape.rows * shape.vectors // vectors))


class _Panel:
    """The rows of Y in hand: their positions, stats and limits, on the stack, and their columns in scratch."""

    def __init__(self, code: Code, plan: Plan, shape: Shape) -> None:
        self._code, self._plan, self.width, self.element = code, plan, shape.width, FLOATS[plan.size]
        self.rows, self.limits = code.stack(I32, self.width), code.stack(self.element, self.width)
        read = walk(plan.distance, *([] if plan.suspect is None else [plan.suspect]))
        self.stats = {leaf: code.stack(self.element, self.width) for leaf in read if leaf.op == "y_stats"}
        self.columns = code.array("packed", self.element)

    def row(self, lane: Value | int) -> Value:
        return self.rows[lane].to(INT)

    def pack(self, members: Pointer, count: Value) -> None:
        """Take in the first `count` members. The last of them fills any lanes that are left."""
        code, plan, width, element = self._code, self._plan, self.width, self.element
        with code.loop(0, width) as lane:
            self.rows[lane] = members[lane.at_most(count - 1)]
            for leaf, stats in self.stats.items():
                place = code.integer("y_stats_stride") * int(leaf.tag) + self.row(lane)
                stats[lane] = code.array("y_stats", element)[place]
        side, length = min(8, code.cpu.vector_bytes // plan.size), code.integer("columns") * plan.planes
        with code.loop(0, width, side) as lane:
            rows = [code.array("y", element) + self.row(lane + r) * length for r in range(side)]
            with code.loop(0, length & -side, side) as column:
                for c, line in enumerate(transposed([(row + column).load(side) for row in rows])):
                    (self.columns + ((column + c) * width + lane)).store(line)
            with code.loop(length & -side, length) as column:
                for r, row in enumerate(rows):
                    self.columns[column * width + lane + r] = row[column]


class _GroupEpilogue(Epilogue):
    """Here i is a row's position in the table, and j is a lane of the panel."""

    def __init__(self, code: Code, plan: Plan, panel: _Panel) -> None:
        super().__init__(code, plan)
        self._panel = panel
        #: Where the lanes that count for the present row start and stop.
        self.counted = code.constant(0), code.constant(0)

    def _stat(self, leaf: Expr, i: Value, j: Value, lanes: int | None = None) -> Value:
        if lanes is None or leaf.op == "x_stats":
            return super()._stat(leaf, i, j, lanes)
        return (self._panel.stats[leaf] + j).load(lanes)

    def one(self, sums: SumFinder, i: Value, j: Value, offset: Value | int = 0) -> Value:
        return super().one(lambda reduction: sums(reduction) + offset, i, self._panel.row(j + offset))

    def _counted(self, i: Value, j: Value) -> Value:
        return (j >= self.counted[0]) & (j < self.counted[1])

    def limits(self, sink: LimitedSink, i: Value, j: Value) -> Value:
        before, inside = (self.code.lanes_below(end - j, self.lanes) for end in self.counted)
        return (inside & ~before).choose(super().limits(sink, i, j), -math.inf)


@dataclass(frozen=True)
class _ListSink(LimitedSink):
    """Offers a pair to the lists of both its rows."""

    lists: NeighbourLists
    panel: _Panel

    def begin(self, code: Code, element: Type, as_limit: Callable[[Value], Value]) -> None:
        with code.loop(0, self.panel.width) as lane:
            self.panel.limits[lane] = as_limit(code.array("bars", element)[self.panel.row(lane)])

    def limit(
        self, code: Code, element: Type, i: Value, j: Value, lanes: int, as_limit: Callable[[Value], Value]
    ) -> Value:
        return (self.panel.limits + j).load(lanes).at_least(as_limit(code.array("bars", element)[i]))

    def take(self, code: Code, i: Value, j: Value, distance: Value, as_limit: Callable[[Value], Value]) -> None:
        other = self.panel.row(j)
        inline(code, NeighbourLists.offer, self.lists, i, widened(distance), other)
        inline(code, NeighbourLists.offer, self.lists, other, widened(distance), i)
        self.panel.limits[j] = as_limit(code.array("bars", distance.element)[other])


@compiled
def group_kernel(cpu: Cpu, plan: Plan) -> Code:
    """Offer the lists the pairs of `count` groups, under a measure whose bits do not depend on a pair's order.

    A group is three places in `members`, as in `Groups`. X and Y are one table. `packed` has room for one panel.
    """
    code, element, shape = Code(cpu), FLOATS[plan.size], group_shape(cpu, plan)
    columns, width, line = code.integer("columns"), shape.width, 64 // plan.size
    kinds = {"distances": element, "entries": I32, "bars": element, "locks": BYTE}
    lists = NeighbourLists._make([code.integer("length"), *(Array.at(code.array(*kind)) for kind in kinds.items())])
    panel, kept = _Panel(code, plan, shape), code.stack(element, shape.rows * width * max(1, len(shape.sums)))
    epilogue, sink = _GroupEpilogue(code, plan, panel), _ListSink(lists, panel)
    members, bounds, n_groups = code.array("members", I32), code.array("bounds", INT), code.integer("count")
    asked, last, length = Variable(bounds[0]), bounds[3 * n_groups - 1], columns * plan.planes

    def ask_past(present: Value) -> None:
        until = (asked.value + _ASKED_ROWS).at_least(present + _LEAST_REACH).at_most(present + _MOST_REACH)
        with code.loop(asked.value, until.at_most(last)) as member:
            row = members[member].to(INT)
            with code.loop(0, length.at_most(_ASKED_VALUES) + (line - 1), line) as column:
                (code.array("x", element) + (row * length + column)).prefetch()
            (code.array("x_stats", element) + row).prefetch()
            inline(code, NeighbourLists.expect, lists, row)
        asked.value = asked.value.at_least(until)

    with code.loop(0, n_groups) as group:
        start, middle, stop = (bounds[3 * group + place] for place in range(3))
        asked.value = (asked.value > start + _MOST_REACH).choose(start, asked.value)
        with code.loop(start, stop, width) as first:
            count = (stop - first).at_most(width)
            panel.pack(members + first, count)
            epilogue.begin(sink)
            bottom = middle.at_most(first + count - 1)
            with code.loop(start, bottom, shape.rows) as top:
                ask_past(first + count)
                rows = [members[(top + r).at_most(bottom - 1)].to(INT) for r in range(shape.rows)]
                tile = Tile(code, plan, shape, rows, [panel.columns] * shape.rows, columns * width)
                tile.sum(kept, code.constant(0), columns)
                with code.loop(0, (bottom - top).at_most(shape.rows)) as r:
                    epilogue.counted = top + r + 1 - first, count
                    epilogue.run(
                        sink, shape.finder(kept + r * width), members[top + r].to(INT), code.constant(0), width
                    )
    return code
