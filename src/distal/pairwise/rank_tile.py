"""The tile that ranks the columns that two rows share, for Spearman's correlation with gaps.

To rank a row within a pair is to add up the other row's weights, which are 0 at its gaps, in the first row's order. One
row against a panel does that in every lane at once. A square of pairs does it from both sides, and transposes one.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import nan

from distal.compiler.builder import DOUBLE, I32, INT, Code, Pointer, Value, Variable, transposed
from distal.compiler.cpu import Cpu
from distal.compiler.jit import compiled
from distal.formulas.expression import Expr, X, Y, apply
from distal.formulas.measure import Measure
from distal.formulas.operations import maximum, minimum, sqrt, where
from distal.pairwise.epilogue import Epilogue, Pairs
from distal.pairwise.plan import Plan
from distal.pairwise.sinks import DenseSink
from distal.pairwise.variants import MIN_OVERLAP, SHARED

#: The sums of a pair, over its centred ranks.
_SUMS = _PRODUCTS, _X_SQUARES, _Y_SQUARES, _ = (*(apply("sum", term) for term in (X * Y, X * X, Y * Y)), SHARED)


@lru_cache(64)
def rank_plan(measure: Measure) -> Plan:
    """Return the way from a pair's sums to its distance."""
    r = maximum(-1, minimum(1, _PRODUCTS / sqrt(_X_SQUARES * _Y_SQUARES)))
    return Plan(8, where(SHARED < MIN_OVERLAP, nan, measure.finished((2 - 2 * r, 2 + 2 * r))))


class _Ranking:
    """Twice a row's centred ranks, against a panel of weights. Two are interleaved, to hide each other's latency."""

    def __init__(self, code: Code, side: str, row: Value, panel: Pointer, lanes: int | None, below: Pointer) -> None:
        self._order, self._starts, self._stops = (
            code.array(f"{side}_{name}", I32) + row * code.integer("columns") for name in ("order", "starts", "stops")
        )
        self._count, self._panel, self._lanes, self._below = code.array(f"{side}_counts", INT)[row], panel, lanes, below
        below.store(zero := code.constant(0, DOUBLE, lanes))
        self._total, self.squares = Variable(zero), Variable(zero)

    def _at(self, array: Pointer, index: Value) -> Value:
        return (array + index.to(INT) * (self._lanes or 1)).load(self._lanes)

    def add_up(self, place: Value) -> None:
        """Take in the weight at one place in the row's order."""
        self._total.value += self._at(self._panel, self._order[place])
        (self._below + (place + 1) * (self._lanes or 1)).store(self._total.value)

    @property
    def whole(self) -> Value:
        """The weight of the shared columns, once all are added up."""
        return self._at(self._below, self._count)

    def rank(self, column: Value, whole: Value) -> Value:
        """Return a column's rank. A gap spans all the present values, and so gets 0."""
        rank = self._at(self._below, self._starts[column]) + self._at(self._below, self._stops[column]) - whole
        self.squares.value = (rank * rank).fused(self._at(self._panel, column), self.squares.value)
        return rank


def _square(
    code: Code, lanes: int | None, row_of: Callable[[str, Value], Value], panels: Sequence[Pointer]
) -> Callable[[Expr], Pointer]:
    """Work out the sums of a square of pairs, given the weights of each side as a panel. Return where each is kept."""
    columns, width = code.integer("columns"), lanes or 1
    held = code.stack(DOUBLE, (len(_SUMS) * width + 1) * width)
    kept = {value: held + index * width * width for index, value in enumerate(_SUMS)}
    # Each side has its running totals, and then each row's ranks. An odd stride spreads those over the cache.
    stride = ((columns + 1) | 1) * width
    x_room, y_room = (code.array("room", DOUBLE) + stride * (1 + width) * at for at in (0, 1))

    def rows(square: Pointer, stride: Value | int) -> list[Value]:
        return [(square + stride * r).load(lanes) for r in range(width)]

    with code.loop(0, width) as r:
        x = _Ranking(code, "x", row_of("x", r), panels[1], lanes, x_room)
        y = _Ranking(code, "y", row_of("y", r), panels[0], lanes, y_room)
        with code.loop(0, columns) as place:
            x.add_up(place)
            y.add_up(place)
        wholes, shared = (x.whole, y.whole), Variable(x.whole)
        with code.loop(0, columns) as column:
            for side, room, whole in zip((x, y), (x_room, y_room), wholes, strict=True):
                (room + (stride * (r + 1) + column * width)).store(side.rank(column, whole))
        with code.when(code.integer("weighted") > 0):
            shared.value = code.constant(0, DOUBLE, lanes)
            with code.loop(0, columns) as column:
                both = (panels[1] + column * width).load(lanes).at_most(panels[0][column * width + r])
                shared.value += (both > 0).to(DOUBLE)
        for value, total in ((_X_SQUARES, x.squares), (_Y_SQUARES, y.squares), (SHARED, shared)):
            (kept[value] + r * width).store(total.value)
    products = [Variable(code.constant(0, DOUBLE, lanes)) for _ in range(width)]
    with code.loop(0, columns) as column:
        x_ranks, y_ranks = (rows(room + (stride + column * width), stride) for room in (x_room, y_room))
        for product, a, b in zip(products, x_ranks, transposed(y_ranks), strict=True):
            product.value = (a * b).fused(code.array("weights", DOUBLE)[column], product.value)
    for at, (product, squares) in enumerate(zip(products, transposed(rows(kept[_Y_SQUARES], width)), strict=True)):
        (kept[_PRODUCTS] + at * width).store(product.value)
        (kept[_Y_SQUARES] + at * width).store(squares)
    return kept.__getitem__


def room_needed(columns: int, lanes: int) -> int:
    """Return the bytes of `room` for squares of this side."""
    return 8 * lanes * (columns + 2) * 2 * (1 + lanes)


@compiled
def rank_block_kernel(cpu: Cpu, plan: Plan, sink: DenseSink) -> Code:
    """Like `block_kernel`. The weights of both sides are in `x_panels` and `y_panels`, a vector of rows wide."""
    code = Code(cpu)
    epilogue, columns = Epilogue(code, plan), code.integer("columns")
    lanes, i_start, j_start = epilogue.lanes, code.integer("i_start"), code.integer("j_start")
    with code.loop(i_start & -lanes, code.integer("i_stop"), lanes) as i:
        skipped = code.integer("pairs").equals(Pairs.UPPER).choose(i, 0)
        with code.loop(j_start.at_least(skipped) & -lanes, code.integer("j_stop"), lanes) as j:
            first = {"x": i, "y": j}
            panels = [code.array(f"{side}_panels", DOUBLE) + first[side] * columns for side in "xy"]
            sums = _square(
                code, lanes, lambda side, r: (first[side] + r).at_most(code.integer(f"n_{side}") - 1), panels
            )
            # A panel that starts before the block hands on stray lanes, which the next panel writes over.
            before = (j_start - j).at_least(0)
            with code.loop(i.at_least(i_start), (i + lanes).at_most(code.integer("i_stop"))) as row:
                epilogue.run(sink, lambda value: sums(value) + ((row - i) * lanes + before), row, j + before, lanes)
    return code


@compiled
def rank_paired_kernel(cpu: Cpu, plan: Plan) -> Code:
    """Like `paired_kernel`. A pair is a square of one, and a row's weights are its panel."""
    code = Code(cpu)
    with code.loop(0, code.integer("stop")) as pair:
        rows = {"x": code.array("firsts", INT)[pair], "y": code.array("seconds", INT)[pair]}
        panels = [code.array(f"{side}_weights", DOUBLE) + rows[side] * code.integer("columns") for side in "xy"]
        sums = _square(code, None, lambda side, _: rows[side], panels)
        code.array("out", DOUBLE)[pair] = Epilogue(code, plan).one(sums, rows["x"], rows["y"])
    return code
