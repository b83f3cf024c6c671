"""The register tile.

Rows of Y are packed into column-major panels. The tile broadcasts a few rows of X against a few vectors of a panel, so
each lane is a different pair: nothing is summed across lanes, and a pair's bits do not depend on where it falls.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from math import isqrt
from typing import NamedTuple

from distal import tuning
from distal.compiler.builder import FLOATS, Code, Pointer, Value, Variable
from distal.compiler.cpu import Cpu
from distal.formulas.expression import Expr
from distal.pairwise.emit import Scope, block_total, cost, fold_fractions, join
from distal.pairwise.plan import Plan

#: No panel has more rows than this. Arrays that are read a panel at a time are padded by as much.
PANEL_LIMIT = 64
#: The words of four bytes whose products are summed in 16 bits.
NARROW_SUM_WORDS = 33


def block_columns(plan: Plan) -> int:
    """Return how many columns are summed before the total is put aside."""
    return NARROW_SUM_WORDS if "narrow_byte_products" in plan.distance.reads else tuning.BLOCK_COLUMNS[plan.size]


class Shape(NamedTuple):
    """A tile: so many rows of X by so many vectors of Y, with the sums that it keeps for each pair."""

    rows: int
    vectors: int
    #: None for a tile of scalars.
    lanes: int | None
    sums: tuple[Expr, ...]
    #: Whether this is a `NibbleTile`.
    by_nibbles: bool = False

    @property
    def width(self) -> int:
        """The rows of Y in a panel."""
        return self.vectors * (self.lanes or 1)

    def finder(self, kept: Pointer) -> Callable[[Expr], Pointer]:
        """Return the way to each sum of a tile that is kept by sum, then by row, then along the panel."""
        places = {reduction: index * self.rows * self.width for index, reduction in enumerate(self.sums)}
        return lambda reduction: kept + places[reduction]


@lru_cache(512)
def tile_shape(cpu: Cpu, plan: Plan, few_x: bool = False, few_y: bool = False) -> Shape:
    """Return the squarest tile that the registers hold, or a thin one if a side has too few rows to fill it."""
    sums = plan.sums()
    # A long term needs registers of its own, and fewer running sums to keep the processor busy.
    each = cost(*sums) / max(1, len(sums))
    room = cpu.accumulators // (1 if each < 5 else 2 if each < 14 else 4)
    if plan.shared_division:
        # Divisions are then few, and it pays more to use each loaded value several times.
        room = max(room, 6)
    elif cpu.name == "avx2" and any("present" in value.reads for value in sums):
        # Masks take vector registers there.
        room = min(room, 8)
    cells = max(1, room // max(1, len(sums)))
    vectors = 1 if few_y else 1 << (isqrt(cells).bit_length() - 1)
    return Shape(1 if few_x else min(8, cells // vectors), vectors, cpu.vector_bytes // plan.size, sums)


class Tile(NamedTuple):
    """A tile in place: the rows of X, and for each the panel that it meets, which is mostly the same one."""

    code: Code
    plan: Plan
    shape: Shape
    rows: Sequence[Value]
    #: Where each panel's column 0 is, and how far apart its planes are.
    panels: Sequence[Pointer]
    plane_stride: Value

    def sum(self, kept: Pointer, start: Value, stop: Value) -> None:
        """Take the columns from `start` to `stop` into the sums at `kept`, a block at a time."""
        step = block_columns(self.plan)
        with self.code.loop(start, stop, step) as first:
            self._keep(self._block(first, (first + step).at_most(stop)), kept, first)

    def _scopes(self, column: Value) -> list[Scope]:
        """Return a scope for each vector of the tile. They share what they load."""
        code, shape, element = self.code, self.shape, FLOATS[self.plan.size]

        @cache
        def from_x(r: int, plane: int) -> Value:
            row = code.array("x", element) + (self.rows[r] * self.plan.planes + plane) * code.integer("columns")
            return row[column].spread(shape.lanes)

        @cache
        def from_y(panel: Pointer, v: int, plane: int) -> Value:
            return (panel + (self.plane_stride * plane + column * shape.width + v * (shape.lanes or 1))).load(
                shape.lanes
            )

        @cache
        def by_column(name: str) -> Value:
            return code.array(name, element)[column].spread(shape.lanes)

        def leaf(r: int, v: int, expr: Expr) -> Value:
            if expr.op == "y":
                return from_y(self.panels[r], v, expr.tag)
            return from_x(r, expr.tag) if expr.op == "x" else by_column(expr.op)

        cells = ((r, v) for r in range(shape.rows) for v in range(shape.vectors))
        return [Scope(code, element, shape.lanes, partial(leaf, *cell)) for cell in cells]

    def _block(self, start: Value, stop: Value) -> list[Value]:
        """Return the sums over some columns, in the order in which they are kept."""
        sums, done = self.shape.sums, start
        running = [[Variable(scope.start(reduction)) for reduction in sums] for scope in self._scopes(start)]
        if self.plan.shared_division:
            done = start + ((stop - start) & -tuning.SHARED_DIVISIONS)
            with self.code.loop(start, done, tuning.SHARED_DIVISIONS) as column:
                groups = (self._scopes(column + step) for step in range(tuning.SHARED_DIVISIONS))
                for variables, *group in zip(running, *groups, strict=True):
                    for reduction, variable in zip(sums, variables, strict=True):
                        variable.value = fold_fractions(reduction, variable.value, group, self.plan.builtin)
        with self.code.loop(done, stop) as column:
            for variables, scope in zip(running, self._scopes(column), strict=True):
                for reduction, variable in zip(sums, variables, strict=True):
                    variable.value = scope.fold(reduction, variable.value)
        return [
            block_total(reduction, variables[index].value, FLOATS[self.plan.size])
            for index, reduction in enumerate(sums)
            for variables in running
        ]

    def _keep(self, totals: list[Value], kept: Pointer, first: Value) -> None:
        """Store a block's totals, joined with those of the blocks of columns before it."""
        shape = self.shape
        places = [kept + index * (shape.lanes or 1) for index in range(len(totals))]
        with self.code.builder.if_else((first > 0).raw) as (later, at_first):
            with later:
                for index, (place, value) in enumerate(zip(places, totals, strict=True)):
                    place.store(join(shape.sums[index // (shape.rows * shape.vectors)], place.load(shape.lanes), value))
            with at_first:
                for place, value in zip(places, totals, strict=True):
                    place.store(value)
