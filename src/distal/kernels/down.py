"""Formulas summed down each column of a table, with a column in each lane."""

from functools import partial

from distal.formulas.expression import Expr
from distal.kernels.code import DOUBLE, FLOATS, Code, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.emit import Scope, join
from distal.kernels.jit import compiled

#: Rows that are summed before their total is put aside. They stay in cache while the columns take turns.
_ROWS = 32


@compiled
def column_kernel(cpu: Cpu, size: int, sums: tuple[Expr, ...]) -> Code:
    """Take `rows` of `values` into `totals`, which has a row for each sum or peak. Other leaves go by column."""
    code, lanes = Code(cpu), cpu.vector_bytes // 8
    rows, columns = code.integer("rows"), code.integer("columns")
    with code.loop(0, rows, _ROWS) as top, code.loop(0, columns, lanes) as column:
        mask = code.lanes_below(columns - column, lanes)

        def leaf(row: Value, expr: Expr) -> Value:
            if expr.op != "x":
                return (code.array(f"exact_{expr.op}", DOUBLE) + column).load(lanes, mask)
            place = code.array("values", FLOATS[size]) + (row * columns + column)
            (place + _ROWS * columns).prefetch()
            return place.load(lanes, mask)

        running = [Variable(Scope(code, DOUBLE, lanes, partial(leaf, top)).start(value)) for value in sums]
        with code.loop(top, (top + _ROWS).at_most(rows)) as row:
            scope = Scope(code, DOUBLE, lanes, partial(leaf, row))
            for value, variable in zip(sums, running, strict=True):
                variable.value = scope.fold(value, variable.value)
        for index, (value, variable) in enumerate(zip(sums, running, strict=True)):
            total = code.array("totals", DOUBLE) + (index * columns + column)
            total.store(join(value, total.load(lanes, mask), variable.value), mask)
    return code
