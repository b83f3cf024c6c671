"""The register tile, and the loops that sweep it over a block of pairs.

Rows of Y are packed into column-major panels. The tile broadcasts a few rows of X against a few vectors of a panel, so
each lane is a different pair: nothing is summed across lanes, and a pair's bits do not depend on where it falls.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from math import isqrt
from typing import NamedTuple

from distal.formulas.expression import Expr, node
from distal.kernels.code import DOUBLE, FLOATS, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import BLOCK_COLUMNS, SHARED_DIVISIONS, Cpu
from distal.kernels.emit import Scope, cost, fold_fractions, join, reductions
from distal.kernels.epilogue import Epilogue, Pairs
from distal.kernels.jit import compiled
from distal.kernels.plan import Plan
from distal.kernels.sinks import Every, Near


class Shape(NamedTuple):
    """A tile: so many rows of X by so many vectors of Y, with the sums that it keeps for each pair."""

    rows: int
    vectors: int
    lanes: int | None
    sums: tuple[Expr, ...]

    @property
    def width(self) -> int:
        """The rows of Y in a panel."""
        return self.vectors * (self.lanes or 1)


#: Where a panel's column 0 is, and how far apart its planes are.
Panel = tuple[Pointer, Value]


def _sums_of(plan: Plan) -> tuple[Expr, ...]:
    return tuple(reductions(plan.distance, *([] if plan.suspect is None else [plan.suspect])))


@lru_cache(512)
def tile_shape(cpu: Cpu, plan: Plan, few_x: bool = False, few_y: bool = False) -> Shape:
    """Return the squarest tile that the registers hold, or a thin one if a side has too few rows to fill it."""
    sums = _sums_of(plan)
    # A long term keeps the processor busy by itself, and needs registers of its own.
    room = cpu.accumulators // (1 if cost(*sums) < 14 else 3 if cost(*sums) < 40 else 6)
    cells = max(1, room // max(1, len(sums)))
    vectors = 1 if few_y else 1 << (isqrt(cells).bit_length() - 1)
    return Shape(1 if few_x else min(8, cells // vectors), vectors, cpu.vector_bytes // plan.size, sums)


def _tile(
    code: Code, plan: Plan, shape: Shape, rows: Sequence[Value], panel: Panel, first: Value, count: Value
) -> list[Value]:
    """Sum `count` columns from `first` on. Return the vectors by sum, then by row, then along the panel."""
    element, columns = FLOATS[plan.size], code.integer("columns")
    starts = [code.array("x", element) + (row * plan.planes * columns + first) for row in rows]
    cells = [(r, v) for r in range(shape.rows) for v in range(shape.vectors)]

    def scopes(k: Value) -> list[Scope]:
        @cache
        def load(op: str, plane: int, place: int) -> Value:
            if op == "y":
                return (panel[0] + (panel[1] * plane + (first + k) * shape.width + place * (shape.lanes or 1))).load(
                    shape.lanes
                )
            return (starts[place][columns * plane + k] if op == "x" else code.array(op, element)[first + k]).spread(
                shape.lanes
            )

        def leaf(r: int, v: int, expr: Expr) -> Value:
            return load(expr.op, expr.tag, {"x": r, "y": v}.get(expr.op, 0))

        return [Scope(code, element, shape.lanes, partial(leaf, *cell)) for cell in cells]

    running = [[Variable(scope.start(reduction)) for reduction in shape.sums] for scope in scopes(first)]
    done: Value | int = 0
    if plan.shared_division:
        done = count & -SHARED_DIVISIONS
        with code.loop(0, done, SHARED_DIVISIONS) as k:
            for variables, *group in zip(running, *(scopes(k + step) for step in range(SHARED_DIVISIONS)), strict=True):
                for reduction, variable in zip(shape.sums, variables, strict=True):
                    variable.value = fold_fractions(reduction, variable.value, group)
    with code.loop(done, count) as k:
        for variables, scope in zip(running, scopes(k), strict=True):
            for reduction, variable in zip(shape.sums, variables, strict=True):
                variable.value = scope.fold(reduction, variable.value)
    return [variables[index].value.to(element) for index in range(len(shape.sums)) for variables in running]


def _keep(code: Code, shape: Shape, totals: list[Value], kept: Pointer, first: Value) -> None:
    """Store a block's totals, joined with those of the blocks of columns before it."""
    step, per_sum = shape.lanes or 1, shape.rows * shape.vectors
    with code.builder.if_else((first > 0).raw) as (later, at_first):
        with later:
            for index, value in enumerate(totals):
                place = kept + index * step
                place.store(join(shape.sums[index // per_sum], place.load(shape.lanes), value))
        with at_first:
            for index, value in enumerate(totals):
                (kept + index * step).store(value)


def _sum(
    code: Code, plan: Plan, shape: Shape, rows: Sequence[Value], panel: Panel, kept: Pointer, start: Value, stop: Value
) -> None:
    """Take the columns from `start` to `stop` into the sums at `kept`, a block at a time."""
    step = BLOCK_COLUMNS[plan.size]
    with code.loop(start, stop, step) as first:
        _keep(code, shape, _tile(code, plan, shape, rows, panel, first, (stop - first).at_most(step)), kept, first)


def _finder(shape: Shape, kept: Pointer) -> Callable[[Expr], Pointer]:
    places = {reduction: index * shape.rows * shape.width for index, reduction in enumerate(shape.sums)}
    return lambda reduction: kept + places[reduction]


def _pack(code: Code, plan: Plan, shape: Shape, block: Value, stop: Value, first: Value, count: Value) -> None:
    """Lay the rows from `block` to `stop` out as panels: by panel, then plane, then column, then row."""
    element, width, columns = FLOATS[plan.size], shape.width, code.integer("columns")
    with code.loop(block, stop, width) as j:
        panel = code.array("packed", element) + (j - block) * plan.planes * count
        with code.when(j + width > stop), code.loop(0, count * plan.planes * width, shape.lanes or 1) as at:
            (panel + at).store(code.constant(0, element, shape.lanes))
        for plane in range(plan.planes):
            code.call(
                "transpose",
                source=code.array("y", element) + ((j * plan.planes + plane) * columns + first),
                target=panel + count * (plane * width),
                source_stride=columns * plan.planes,
                target_stride=code.constant(width),
                rows=(stop - j).at_most(width),
                columns=count,
            )


@compiled
def block_kernel(cpu: Cpu, plan: Plan, shape: Shape, sink: Every | Near) -> Code:
    """Hand the sink each pair of a row from `i_start` to `i_stop` with one from `j_start` to `j_stop`.

    `packed` has room for `block_rows` rows of `depth` columns. `kept` has room for the sums of one tile or, if there
    are more columns than that, of `block_rows` by all rows of X.
    """
    code, element, width = Code(), FLOATS[plan.size], shape.width
    epilogue, upper = Epilogue(code, cpu, plan), code.integer("pairs").equals(Pairs.UPPER)
    columns, depth, i_start, j_stop, block_rows = map(
        code.integer, ("columns", "depth", "i_start", "j_stop", "block_rows")
    )
    with code.loop(code.integer("j_start"), j_stop, block_rows) as block, code.loop(0, columns, depth) as first:
        stop, count = (block + block_rows).at_most(j_stop), (columns - first).at_most(depth)
        i_stop = upper.choose(code.integer("i_stop").at_most(stop - 1), code.integer("i_stop"))
        if shape.sums:
            _pack(code, plan, shape, block, stop, first, count)
        with code.loop(i_start, i_stop, shape.rows) as i:
            # Past the last row, the tile repeats it, and the repeats are dropped.
            rows = [(i + r).at_most(i_stop - 1) for r in range(shape.rows)]
            with code.loop(block + upper.choose((i + 1 - block).at_least(0) & -width, 0), stop, width) as j:
                panel = code.array("packed", element) + ((j - block) * plan.planes * count - first * width)
                slot = ((i - i_start) * block_rows + (j - block) * shape.rows) * len(shape.sums)
                kept = code.array("kept", element) + (columns > depth).choose(slot, 0)
                _sum(code, plan, shape, rows, (panel, count * width), kept, first, first + count)
                with code.when(first + depth >= columns), code.loop(0, (i_stop - i).at_most(shape.rows)) as r:
                    epilogue.run(sink, _finder(shape, kept + r * width), i + r, j, width)
    return code


@compiled
def paired_kernel(cpu: Cpu, plan: Plan) -> Code:
    """Set `out[p]` to the distance from `firsts[p]` to `seconds[p]`, by a tile of one pair: the bits are the same."""
    code, element, shape = Code(), FLOATS[plan.size], Shape(1, 1, None, _sums_of(plan))
    columns, kept = code.integer("columns"), code.stack(element, len(shape.sums) + 2)
    with code.loop(code.integer("start"), code.integer("stop")) as pair:
        i, j = code.array("firsts", INT)[pair], code.array("seconds", INT)[pair]
        row = code.array("y", element) + j * plan.planes * columns
        _sum(code, plan, shape, [i], (row, columns), kept, code.constant(0), columns)
        code.array("out", element)[pair] = Epilogue(code, cpu, plan).one(_finder(shape, kept), i, j)
    return code


@compiled
def sparse_kernel(cpu: Cpu, plan: Plan, sink: Every) -> Code:
    """Like `block_kernel`, for X by rows and Y by columns. Only the columns that a pair shares are visited.

    `kept` has room for each sum of a row's pairs, in runs of `kept_stride`.
    """
    code, sums = Code(), _sums_of(plan)
    epilogue, j_stop, stride = Epilogue(code, cpu, plan), code.integer("j_stop"), code.integer("kept_stride")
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
            low, high = (_search(code, y_rows, y_starts[column], y_starts[column + 1], row) for row in (start, j_stop))
            with code.loop(low, high) as other:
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


@compiled
def filled_kernel(cpu: Cpu, size: int, sink: Every | Near) -> Code:
    """Hand the sink distances that were worked out elsewhere: `filled[i * filled_stride + j]`, padded by a vector."""
    code = Code()
    epilogue = Epilogue(code, cpu, Plan(size, node("filled")))
    with code.loop(code.integer("i_start"), code.integer("i_stop")) as i:
        row = code.array("filled", FLOATS[size]) + i * code.integer("filled_stride")
        with code.loop(code.integer("j_start"), code.integer("j_stop"), epilogue.lanes) as j:
            epilogue.run(sink, lambda _: row + j, i, j, epilogue.lanes)
    return code
