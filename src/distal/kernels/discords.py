"""The kernel that weighs the pairs of columns on which two rows disagree, in a tree. Rows are `ranks.Ordered`."""

from collections.abc import Callable

from distal.kernels.code import DOUBLE, I32, INT, Code, Pointer, Type, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled

#: Gives a row's part of one of the arrays.
_Row = Callable[[str, Type], Pointer]


def _totals(code: Code, count: int) -> list[Variable]:
    return [Variable(code.constant(0, DOUBLE)) for _ in range(count)]


def _count_pairs(code: Code, row: _Row, other: _Row) -> tuple[Value, Value, Value]:
    """Weigh the pairs of columns that differ in one row: all, those that the other reverses, and those that it ties.

    Runs of ties enter a Fenwick tree over the other row's ranks, highest first.
    """
    columns = code.integer("columns")
    shared, tree, level = (code.array(name, DOUBLE) for name in ("shared", "tree", "level"))
    with code.loop(0, columns + 1) as at:
        tree[at] = level[at] = 0
    (untied, discordant, tied, before), start = _totals(code, 4), Variable(code.constant(0))
    order, ranks = row("order", I32), other("starts", I32)
    with code.repeat(lambda: start.value < row("counts", INT).load()):
        stop, (run,) = row("stops", I32)[order[start.value].to(INT)].to(INT), _totals(code, 1)
        with code.loop(start.value, stop) as at:
            weight, rank = shared[order[at].to(INT)], ranks[order[at].to(INT)].to(INT)
            node, (above,) = Variable(columns - 1 - rank), _totals(code, 1)
            with code.repeat(lambda: node.value > 0):
                above.value += tree[node.value]
                node.value &= node.value - 1
            run.value += weight
            discordant.value += weight * above.value
            tied.value += weight * level[rank]
        with code.loop(start.value, stop) as at:
            weight, rank = shared[order[at].to(INT)], ranks[order[at].to(INT)].to(INT)
            level[rank] += weight
            node = Variable(columns - rank)
            with code.repeat(lambda: node.value <= columns):
                tree[node.value] += weight
                node.value += node.value & -node.value
        untied.value += run.value * before.value
        before.value, start.value = before.value + run.value, stop
    return untied.value, discordant.value, tied.value


def _untied(code: Code, row: _Row) -> Value:
    """Weigh the pairs of columns that differ in a row, adding in the same order as `_count_pairs`."""
    untied, before, run = _totals(code, 3)
    with code.loop(0, row("counts", INT).load()) as place:
        column = row("order", I32)[place].to(INT)
        with code.when(row("starts", I32)[column].to(INT).equals(place)):
            untied.value += run.value * before.value
            before.value, run.value = before.value + run.value, code.constant(0, DOUBLE)
        run.value += code.array("shared", DOUBLE)[column]
    return untied.value + run.value * before.value


@compiled
def discord_kernel(cpu: Cpu) -> Code:
    """Give each listed pair five values: the totals of xy, x^2, y^2 and 1, and the columns that both rows have.

    Those are over the signs of the shared pairs of columns. `shared`, `tree` and `level` have room for a column more.
    """
    code = Code(cpu)
    columns = code.integer("columns")
    with code.loop(0, code.integer("count")) as pair:

        def row(is_x: Value) -> _Row:
            at = is_x.choose(code.array("firsts", INT)[pair], code.array("seconds", INT)[pair])
            return lambda name, element: (
                code.at(is_x.choose(code.integer(f"x_{name}"), code.integer(f"y_{name}")), element)
                + (at if name == "counts" else at * columns)
            )

        x, y = (row(code.constant(side) > 0) for side in (1, 0))
        (pairs, before, present), lead = _totals(code, 3), Variable(code.constant(0))
        with code.loop(0, columns) as column:
            weight = x("weights", DOUBLE)[column].at_most(y("weights", DOUBLE)[column])
            code.array("shared", DOUBLE)[column] = weight
            # A column of weight w stands for w copies, which pair up among themselves too.
            pairs.value = pairs.value + weight * before.value + (weight * (weight - code.real("one")) / 2).at_least(0)
            before.value += weight
            present.value += (weight > 0).to(DOUBLE)
            ahead = x("starts", I32)[column].to(INT) - y("starts", I32)[column].to(INT)
            lead.value = lead.value.equals(0).choose(ahead, lead.value)
        # Either way round the same row leads, so that the rounding is the same.
        leader, other = row(lead.value <= 0), row(lead.value > 0)
        untied, discordant, tied = _count_pairs(code, leader, other)
        sums = untied - tied - 2 * discordant, untied, _untied(code, other), pairs.value, present.value
        for place, value in enumerate(sums):
            code.array("sums", DOUBLE)[place * code.integer("count") + pair] = value
    return code
