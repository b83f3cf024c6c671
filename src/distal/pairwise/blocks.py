"""Kernels that bring pairs to the epilogue: a block of them, a list of them, or a block worked out elsewhere."""

from contextlib import nullcontext

from distal.compiler.builder import FLOATS, INT, Code, Pointer, Value, transposed
from distal.compiler.cpu import Cpu
from distal.compiler.jit import compiled
from distal.formulas.expression import node
from distal.pairwise.emit import cost
from distal.pairwise.epilogue import Epilogue, Pairs
from distal.pairwise.nibble_tile import NibbleTile, split_words
from distal.pairwise.plan import Plan
from distal.pairwise.sinks import DenseSink, LimitedSink, SumSink
from distal.pairwise.tile import Shape, Tile


def _thread_scratch(code: Code, name: str, size: int) -> Pointer:
    return code.at(code.integer(name) + code.thread * code.integer("thread_bytes"), FLOATS[size])


def _pack(code: Code, plan: Plan, shape: Shape, block: Value, stop: Value, first: Value, count: Value) -> None:
    """Lay the rows from `block` to `stop` out as panels: by panel, then plane, then column, then row."""
    element, width, columns = FLOATS[plan.size], shape.width, code.integer("columns")
    with code.loop(block, stop, width) as j:
        panel = _thread_scratch(code, "packed", plan.size) + (j - block) * plan.planes * count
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
        if shape.by_nibbles:
            split_words(code, panel, count)


@compiled
def block_kernel(cpu: Cpu, plan: Plan, shape: Shape, sink: DenseSink | LimitedSink) -> Code:
    """Hand the sink each pair of a row from `i_start` to `i_stop` with one from `j_start` to `j_stop`.

    `packed` has room for `block_rows` rows of `depth` columns. `kept` has room for the sums of one tile or, if there
    are more columns than that, of `block_rows` by all rows of X. Each thread has both, `thread_bytes` apart.
    """
    code, width, tile = Code(cpu), shape.width, NibbleTile if shape.by_nibbles else Tile
    packed, room = (_thread_scratch(code, name, plan.size) for name in ("packed", "kept"))
    epilogue, upper = Epilogue(code, plan), code.integer("pairs").equals(Pairs.UPPER)
    columns, depth, block_rows = map(code.integer, ("columns", "depth", "block_rows"))
    i_start, j_stop = code.integer("i_start"), code.integer("j_stop")
    epilogue.begin(sink)
    with code.loop(code.integer("j_start"), j_stop, block_rows) as block, code.loop(0, columns, depth) as first:
        stop, count = (block + block_rows).at_most(j_stop), (columns - first).at_most(depth)
        i_stop = upper.choose(code.integer("i_stop").at_most(stop - 1), code.integer("i_stop"))
        if shape.sums:
            _pack(code, plan, shape, block, stop, first, count)
        with code.loop(i_start, i_stop, shape.rows) as i:
            # Past the last row, the tile repeats it, and the repeats are dropped.
            rows = [(i + r).at_most(i_stop - 1) for r in range(shape.rows)]
            with code.loop(block + upper.choose((i + 1 - block).at_least(0) & -width, 0), stop, width) as j:
                panel = packed + ((j - block) * plan.planes * count - first * width)
                slot = ((i - i_start) * block_rows + (j - block) * shape.rows) * len(shape.sums)
                kept = room + (columns > depth).choose(slot, 0)
                if isinstance(sink, DenseSink):
                    with code.loop(i, i + shape.rows) as row:
                        sink.expect(code, row, j + width, width)
                tile(code, plan, shape, rows, [panel] * shape.rows, count * width).sum(kept, first, first + count)
                with code.when(first + depth >= columns), code.loop(0, (i_stop - i).at_most(shape.rows)) as r:
                    # A very wide tile is finished in pieces, which compile faster.
                    piece = width // max(1, shape.vectors // 4)
                    with code.loop(0, width, piece) if piece < width else nullcontext(0) as at:
                        epilogue.run(sink, shape.finder(kept + r * width + at), i + r, j + at, piece)
    return code


@compiled
def paired_kernel(cpu: Cpu, plan: Plan) -> Code:
    """Set `out[p]` to the distance from `firsts[p]` to `seconds[p]`. A row is a panel of one."""
    code, element, sums = Code(cpu), FLOATS[plan.size], plan.sums()
    # Several pairs at once hide the wait for each sum, and for memory.
    shape = Shape(6 if cost(*sums) < 6 else 1, 1, None, sums)
    columns, stop, kept = code.integer("columns"), code.integer("stop"), code.stack(element, shape.rows * len(sums) + 2)
    firsts, seconds = code.array("firsts", INT), code.array("seconds", INT)
    with code.loop(code.integer("start"), stop, shape.rows) as first:
        pairs = [(first + r).at_most(stop - 1) for r in range(shape.rows)]
        panels = [code.array("y", element) + seconds[pair] * plan.planes * columns for pair in pairs]
        Tile(code, plan, shape, [firsts[pair] for pair in pairs], panels, columns).sum(kept, code.constant(0), columns)
        with code.loop(first, (first + shape.rows).at_most(stop)) as pair:
            sums_at = shape.finder(kept + (pair - first))
            code.array("out", element)[pair] = Epilogue(code, plan).one(sums_at, firsts[pair], seconds[pair])
    return code


@compiled
def triangle_kernel(cpu: Cpu, size: int, sink: LimitedSink) -> Code:
    """Hand the sink, for i < j, `cells[starts[i] + j]` over the sum of both rows' stats. `cells` must be padded."""
    code, width = Code(cpu), cpu.vector_bytes // 2
    epilogue = Epilogue(code, Plan(8, node("filled") / (node("x_stats", tag=0) + node("y_stats", tag=0)), builtin=True))
    epilogue.begin(sink)
    cells, starts, last = code.array("cells", FLOATS[size]), code.array("starts", INT), code.integer("i_stop") - 1
    with code.loop(code.integer("i_start"), last + 1) as i:
        row, coming = cells + starts[i], cells + starts[(i + 1).at_most(last)]
        with code.loop(code.integer("j_start").at_least(i + 1), code.integer("j_stop"), width) as j:
            for offset in range(0, width, 64 // size):
                (coming + (j + offset)).prefetch()
            epilogue.run(sink, lambda _: row + j, i, j, width)
    return code


@compiled
def filled_kernel(cpu: Cpu, size: int, sink: DenseSink | LimitedSink) -> Code:
    """Hand the sink distances that were worked out elsewhere: `filled[i * filled_stride + j]`, padded by a vector."""
    code = Code(cpu)
    epilogue = Epilogue(code, Plan(size, node("filled")))
    epilogue.begin(sink)
    with code.loop(code.integer("i_start"), code.integer("i_stop")) as i:
        row = code.array("filled", FLOATS[size]) + i * code.integer("filled_stride")
        with code.loop(code.integer("j_start"), code.integer("j_stop"), epilogue.lanes) as j:
            epilogue.run(sink, lambda _: row + j, i, j, epilogue.lanes)
    return code


@compiled
def both_ways_kernel(cpu: Cpu, size: int) -> Code:
    """Add a padded block of distances, as in `filled_kernel`, to the sums of its columns and then of its rows."""
    code, side = Code(cpu), cpu.vector_bytes // 8
    filled, stride = code.array("filled", FLOATS[size]), code.integer("filled_stride")
    rows, columns = ((code.integer(f"{index}_start"), code.integer(f"{index}_stop"), side) for index in "ij")
    for mirrored, sources, targets in ((False, rows, columns), (True, columns, rows)):
        with code.loop(*sources) as source, code.loop(*targets) as target:
            i, j = (target, source) if mirrored else (source, target)
            square = [(filled + ((i + r) * stride + j)).load(side) for r in range(side)]
            for offset, line in enumerate(transposed(square) if mirrored else square):
                SumSink().take(code, source + offset, target, line, None)
    return code
