"""Formulas worked out along one row or one pair, with a column in each lane and a pass for each layer of sums.

This transforms rows, takes their own totals, and redoes in float64 the pairs that a tile flags as suspect.
"""

from collections.abc import Callable, Sequence
from functools import partial

from distal.compiler.builder import DOUBLE, FLOATS, Code, Pointer, Type, Value, Variable
from distal.compiler.cpu import Cpu
from distal.compiler.jit import compiled
from distal.formulas.expression import Expr
from distal.pairwise.emit import Scope, cost, join, reductions


class Along:
    """Emits passes over the columns. `find` gives the array that a leaf reads; `streaming` rows come in order."""

    def __init__(
        self, code: Code, element: Type, columns: Value, find: Callable[[Expr], Pointer], streaming: bool = False
    ) -> None:
        self._code, self._element, self._columns, self._find = code, element, columns, find
        self._native = code.cpu.vector_bytes // (8 if element == DOUBLE else 4)
        self._streaming = streaming
        self._finished: dict[Expr, Value] = {}

    def _lanes(self, *terms: Expr) -> int:
        # Two registers a step hide the latency of an addition. A long term hides it anyway.
        return self._native * (2 if cost(*terms) < 12 else 1)

    def _scope(self, lanes: int, column: Value, mask: Value | None) -> Scope:
        def leaf(expr: Expr) -> Value:
            if expr.args:
                return self._finished[expr]
            place = self._find(expr) + column
            if self._streaming and expr.op == "x" and not self._finished:
                (place + 512).prefetch()
                (place + (512 + lanes // 2)).prefetch()
            return place.load(lanes, mask)

        return Scope(self._code, self._element, lanes, leaf)

    def _pass(self, lanes: int, step: Callable[[Scope, Value, Value | None], None]) -> None:
        whole = self._columns & -lanes
        with self._code.loop(0, whole, lanes) as column:
            step(self._scope(lanes, column, None), column, None)
        with self._code.when(whole < self._columns):
            mask = self._code.lanes_below(self._columns - whole, lanes)
            step(self._scope(lanes, whole, mask), whole, mask)

    def _reduce(self, layer: Sequence[Expr]) -> None:
        lanes = self._lanes(*layer)
        running = [Variable(self._scope(lanes, self._columns, None).start(reduction)) for reduction in layer]

        def step(scope: Scope, _: Value, mask: Value | None) -> None:
            for reduction, variable in zip(layer, running, strict=True):
                folded = scope.fold(reduction, variable.value)
                variable.value = folded if mask is None else mask.choose(folded, variable.value)

        self._pass(lanes, step)
        for reduction, variable in zip(layer, running, strict=True):
            self._finished[reduction] = variable.value.reduced(partial(join, reduction))

    def _reduce_all(self, *roots: Expr) -> None:
        while left := [reduction for reduction in reductions(*roots) if reduction not in self._finished]:
            self._reduce([r for r in left if all(inner in self._finished for inner in reductions(*r.args))])

    def numbers(self, *roots: Expr, stat: Callable[[Expr], Value] | None = None) -> list[Value]:
        """Return formulas of the whole row. `stat` gives the leaves that stand outside any sum."""
        self._reduce_all(*roots)
        scope = Scope(self._code, self._element, None, lambda e: stat(e) if stat and not e.args else self._finished[e])
        return [scope.number(root) for root in roots]

    def write(self, formula: Expr, out: Pointer) -> None:
        """Store a formula of each column."""
        self._reduce_all(formula)
        self._pass(self._native, lambda scope, at, mask: (out + at).store(scope.number(formula).to(out.element), mask))


@compiled
def row_kernel(
    cpu: Cpu, each: Expr | None, stats: tuple[Expr, ...], sizes: tuple[int, int, int], planes: int = 1
) -> Code:
    """For each row, store `each` of its values and its `stats`. `sizes` are the bytes read, worked in and written."""
    code, (given, working, wanted) = Code(cpu), (FLOATS[size] for size in sizes)
    columns = code.integer("columns")
    with code.loop(code.integer("start"), code.integer("stop")) as i:

        def find(leaf: Expr) -> Pointer:
            if leaf.op == "x":
                return code.array("values", given) + (i * planes + int(leaf.tag)) * columns
            return code.array(f"exact_{leaf.op}", DOUBLE)

        along = Along(code, working, columns, find, streaming=True)
        for index, value in enumerate(along.numbers(*stats)):
            code.array("stats", wanted)[code.integer("stats_stride") * index + i] = value.to(wanted)
        if each is not None:
            along.write(each, code.array("out", wanted) + i * columns)
    return code
