"""The kernel for sparse rows, which walks an index of Y by columns."""

from distal.kernels.code import DOUBLE, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.emit import Scope
from distal.kernels.epilogue import Epilogue, Pairs
from distal.kernels.jit import compiled
from distal.kernels.plan import Plan
from distal.kernels.sinks import Every


@compiled
def sparse_kernel(cpu: Cpu, plan: Plan, sink: Every) -> Code:
    """Like `block_kernel`, for X by rows and Y by columns. Only the columns that a pair shares are visited.

    `kept` has room for each sum of a row's pairs, in runs of `kept_stride`.
    """
    code, sums = Code(cpu), plan.sums()
    epilogue, j_stop, stride = Epilogue(code, plan), code.integer("j_stop"), code.integer("kept_stride")
    x_starts, x_columns, y_starts, y_rows = (
        code.array(name, INT) for name in ("x_starts", "x_columns", "y_starts", "y_rows")
    )
    with code.loop(code.integer("i_start"), code.integer("i_stop")) as i:
        start = code.integer("j_start").at_least(code.integer("pairs").equals(Pairs.UPPER).choose(i + 1, 0))
        kept = {value: code.array("kept", DOUBLE) + (stride * index - start) for index, value in enumerate(sums)}
        with code.loop(start, j_stop, epilogue.lanes) as j:
            for run in kept.values():
                (run + j).store(code.constant(0, DOUBLE, epilogue.lanes))
        with code.loop(x_starts[i], x_starts[i + 1]) as entry:
            column, x = x_columns[entry], code.array("x", DOUBLE)[entry]
            first, stop = y_starts[column], Variable(y_starts[column + 1])
            with code.when(j_stop < code.integer("n_y")):
                stop.value = _search(code, y_rows, first, stop.value, j_stop)
            with code.repeat(lambda: (stop.value > first) & (y_rows[(stop.value - 1).at_least(0)] >= start)):
                other = stop.value = stop.value - 1
                j, at = y_rows[other], {"y": other, "weight": column}
                scope = Scope(code, DOUBLE, None, lambda e: x if e.op == "x" else code.array(e.op, DOUBLE)[at[e.op]])
                for value, run in kept.items():
                    run[j] = scope.fold(value, run[j])
        with code.loop(start, j_stop, epilogue.lanes) as j:
            epilogue.run(sink, lambda value: kept[value] + j, i, j, epilogue.lanes)
    return code


def _search(code: Code, ordered: Pointer, start: Value, stop: Value, least: Value) -> Value:
    """Return the first place from `start` whose value is at least `least`."""
    low, high = Variable(start), Variable(stop)
    with code.repeat(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        before = ordered[middle] < least
        low.value, high.value = before.choose(middle + 1, low.value), before.choose(high.value, middle)
    return low.value
