"""The kernels for sparse rows: one walks an index of Y by columns, and one goes along the stored cells of each row."""

from distal.compiler.builder import DOUBLE, I32, INT, Code, Variable
from distal.compiler.cpu import Cpu
from distal.compiler.frontend import inline
from distal.compiler.jit import compiled
from distal.compiler.kernel import Int32s
from distal.compiler.values import Array
from distal.formulas.expression import WEIGHT, Expr, apply, rewrite
from distal.pairwise.along import Along
from distal.pairwise.emit import Scope
from distal.pairwise.epilogue import Epilogue, Pairs
from distal.pairwise.plan import Plan
from distal.pairwise.sinks import DenseSink


@compiled
def sparse_kernel(cpu: Cpu, plan: Plan, sink: DenseSink) -> Code:
    """Like `block_kernel`, for X by rows and Y by columns. Only the columns that a pair shares are visited.

    `kept` has room for each sum of a row's pairs, in runs of `kept_stride`.
    """
    code, sums = Code(cpu), plan.sums()
    epilogue, j_stop, stride = Epilogue(code, plan), code.integer("j_stop"), code.integer("kept_stride")
    x_starts, x_columns, y_starts = (code.array(name, INT) for name in ("x_starts", "x_columns", "y_starts"))
    y_rows, last = code.array("y_rows", I32), x_starts[code.integer("i_stop")] - 1
    with code.loop(code.integer("i_start"), code.integer("i_stop")) as i:
        start = code.integer("j_start").at_least(code.integer("pairs").equals(Pairs.UPPER).choose(i + 1, 0))
        kept = {value: code.array("kept", DOUBLE) + (stride * index - start) for index, value in enumerate(sums)}
        with code.loop(start, j_stop, epilogue.lanes) as j:
            for run in kept.values():
                (run + j).store(code.constant(0, DOUBLE, epilogue.lanes))
        with code.loop(x_starts[i], x_starts[i + 1]) as entry:
            column, x = x_columns[entry], code.array("x", DOUBLE)[entry]
            coming = y_starts[x_columns[(entry + 4).at_most(last)] + 1]
            for back in range(1, 48, 8):
                (code.array("y", DOUBLE) + (coming - back)).prefetch()
                (y_rows + (coming - back)).prefetch()
            first, stop = y_starts[column], Variable(y_starts[column + 1])
            with code.when(j_stop < code.integer("n_y")):
                stop.value = inline(code, bisect, Array.at(y_rows), first, stop.value, j_stop)
            with code.repeat(lambda: (stop.value > first) & (y_rows[(stop.value - 1).at_least(0)].to(INT) >= start)):
                other = stop.value = stop.value - 1
                j, at = y_rows[other].to(INT), {"y": other, "weight": column}
                scope = Scope(code, DOUBLE, None, lambda e: x if e.op == "x" else code.array(e.op, DOUBLE)[at[e.op]])
                for value, run in kept.items():
                    run[j] = scope.fold(value, run[j])
        with code.loop(start, j_stop, epilogue.lanes) as j:
            epilogue.run(sink, lambda value: kept[value] + j, i, j, epilogue.lanes)
    return code


@compiled
def stored_kernel(cpu: Cpu, each: Expr | None, stats: tuple[Expr, ...], weighted: bool) -> Code:
    """Like `row_kernel`, for the cells from `starts[i]` on. `lines` has room for four rows of the `longest`.

    A row is copied with one more cell, which stands for all its zeros by their weight. A full row has no zero, and
    repeats a value of its own at no weight.
    """

    def counted(formula: Expr) -> Expr:
        return (
            formula
            if weighted
            else rewrite(formula, lambda e: apply("sum", e.args[0] * WEIGHT) if e.op == "sum" else None)
        )

    code, names = Code(cpu), ("x", "y", "weight", "out")
    lines = {name: code.array("lines", DOUBLE) + code.integer("longest") * at for at, name in enumerate(names)}
    starts, sides = code.array("starts", INT), ["x", *["y"] * any("y" in stat.reads for stat in stats)]
    with code.loop(code.integer("start"), code.integer("stop")) as i:
        first, left = starts[i], Variable(code.real("whole"))
        count = starts[i + 1] - first
        with code.loop(0, count) as cell:
            lines["weight"][cell] = weight = code.array("weight", DOUBLE)[first + cell] if weighted else 1
            if weighted:
                left.value -= weight
            for side in sides:
                lines[side][cell] = code.array(side, DOUBLE)[first + cell]
        full = count.equals(code.integer("columns"))
        lines["weight"][count] = full.choose(0, left.value.at_least(0) if weighted else left.value - count.to(DOUBLE))
        for side in sides:
            lines[side][count] = full.choose(lines[side][0], 0)
        along = Along(code, DOUBLE, count + 1, lambda leaf: lines[leaf.op])
        for index, value in enumerate(along.numbers(*map(counted, stats))):
            code.array("stats", DOUBLE)[code.integer("stats_stride") * index + i] = value
        if each is not None:
            along.write(counted(each), lines["out"])
            with code.loop(0, count) as cell:
                code.array("out", DOUBLE)[first + cell] = lines["out"][cell]
    return code


def bisect(ordered: Int32s, low: int, high: int, least: int) -> int:
    """Return the first place from `low` up to `high` whose value is at least `least`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < least else (low, middle)
    return low
