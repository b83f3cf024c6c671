"""Formulas summed down each column of a table, with a column in each lane."""

from functools import partial

from distal import tuning
from distal.compiler.builder import DOUBLE, FLOATS, Code, Value, Variable
from distal.compiler.cpu import Cpu
from distal.compiler.jit import compiled
from distal.formulas.expression import Expr
from distal.pairwise.emit import Scope, join


@compiled
def column_kernel(cpu: Cpu, size: int, sums: tuple[Expr, ...]) -> Code:
    """Take `rows` of `values` into `totals`, which has a row for each sum or peak. Other leaves go by column."""
    code, lanes = Code(cpu), cpu.vector_bytes // 8
    rows, columns = code.integer("rows"), code.integer("columns")
    with code.loop(0, rows, tuning.SUMMED_ROWS) as top, code.loop(0, columns, lanes) as column:
        mask = code.lanes_below(columns - column, lanes)

        def leaf(row: Value, expr: Expr) -> Value:
            if expr.op != "x":
                return (code.array(f"exact_{expr.op}", DOUBLE) + column).load(lanes, mask)
            place = code.array("values", FLOATS[size]) + (row * columns + column)
            (place + tuning.SUMMED_ROWS * columns).prefetch()
            return place.load(lanes, mask)

        running = [Variable(Scope(code, DOUBLE, lanes, partial(leaf, top)).start(value)) for value in sums]
        with code.loop(top, (top + tuning.SUMMED_ROWS).at_most(rows)) as row:
            scope = Scope(code, DOUBLE, lanes, partial(leaf, row))
            for value, variable in zip(sums, running, strict=True):
                variable.value = scope.fold(value, variable.value)
        for index, (value, variable) in enumerate(zip(sums, running, strict=True)):
            total = code.array("totals", DOUBLE) + (index * columns + column)
            total.store(join(value, total.load(lanes, mask), variable.value), mask)
    return code
