"""The kernels that grow a tree on a square matrix of keys, for as few clusters as lie in cache.

This is Muellner's generic algorithm (2011), with each search a vector at a time. A cluster's row holds its keys to
the clusters that are no younger, so a merge writes one row and no column. Each cluster has a `floor` under its least
key, which is exact while the `near` one that gave it is unchanged.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from distal.kernels.code import DOUBLE, FLOATS, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.gaps import Rule
from distal.kernels.jit import compiled

#: Rows that are filled at once, and then mirrored while they are in cache.
STRIP = 8
#: The rows of `state`, each with a value for every slot. An age is infinite where there is no cluster.
STATE = ("age", "floor", "size", "height", "lightness")


def step(cpu: Cpu) -> int:
    """Return the keys that are searched at once: enough vectors to hide the wait for a comparison."""
    return cpu.vector_bytes // 2


class _Square:
    def __init__(self, code: Code) -> None:
        self.code, self.lanes, self.n, self.stride = code, step(code.cpu), code.integer("n"), code.integer("stride")
        state = (code.array("state", DOUBLE) + self.stride * index for index in range(len(STATE)))
        self.age, self.floor, self.size, self.height, self.lightness = state
        self.near = code.array("near", INT)

    def row(self, slot: Value) -> Pointer:
        return self.code.array("square", DOUBLE) + slot * self.stride

    @contextmanager
    def search(
        self, start: Value | int, least: Variable, where: Variable
    ) -> Iterator[tuple[Value, Callable[[Value], None]]]:
        """Give each slot from which a step starts, and a way to offer its values. The first of the least is found."""
        code, lanes = self.code, self.lanes
        best, steps = Variable(code.constant(math.inf, DOUBLE, lanes)), Variable(code.constant(0, INT, lanes))
        with code.loop(start, self.n, lanes) as at:

            def offer(values: Value) -> None:
                steps.value = (values < best.value).choose(at, steps.value)
                best.value = values.at_most(best.value)

            yield at, offer
        least.value = best.value.reduced(Value.at_most)
        slots = steps.value + code.counting(lanes).to(INT)
        where.value = best.value.equals(least.value).choose(slots, self.n).reduced(Value.at_most)


@compiled
def filling_kernel(cpu: Cpu, size: int) -> Code:
    """Fill strips from a triangle of gaps. With a `scale`, it has distances: times that, they square to gaps."""
    square = _Square(code := Code(cpu))
    n, lanes, scale = square.n, square.lanes, code.real("scale")
    least, where = Variable(code.constant(0, DOUBLE)), Variable(code.constant(0))
    with code.loop(code.integer("start") * STRIP, code.integer("stop") * STRIP, STRIP) as top:
        with code.loop(top, (top + STRIP).at_most(n)) as slot:
            cells, row = code.array("cells", FLOATS[size]) + code.array("starts", INT)[slot], square.row(slot)
            with square.search(top & -lanes, least, where) as (at, offer):
                later = code.lanes_below(n - at, lanes) & ~code.lanes_below(slot + 1 - at, lanes)
                gaps = (cells + at).load(lanes, later).to(DOUBLE).at_least(0)
                keys = Variable((scale > 0).choose((gaps * scale) * (gaps * scale), gaps))
                with code.when(code.integer("uneven") > 0):
                    keys.value /= (square.lightness + at).load(lanes) + square.lightness[slot]
                offer(filled := later.choose(keys.value, math.inf))
                (row + at).store(filled, ~code.lanes_below(top - at, lanes))
            square.floor[slot], square.near[slot] = least.value, where.value
            with code.loop(top, slot) as above:
                row[above] = square.row(above)[slot]
        below = top + STRIP
        code.call(
            "transpose",
            source=square.row(top) + below,
            target=square.row(below) + top,
            source_stride=square.stride,
            target_stride=square.stride,
            rows=code.constant(STRIP),
            columns=(n - below).at_least(0),
        )
    return code


@compiled
def merging_kernel(cpu: Cpu, rule: Rule) -> Code:
    """Merge the closest two until one is left or the rest are infinitely far apart. Their `slots` and `keys` are kept.

    `young` has room for the merged clusters that are still whole, oldest first.
    """
    square = _Square(code := Code(cpu))
    lanes, age, last = square.lanes, square.age, square.n - 1
    count, n_young, owner = (Variable(code.constant(0)) for _ in range(3))
    least, highest = (Variable(code.constant(0, DOUBLE)) for _ in range(2))
    with code.repeat(lambda: count.value < last):
        with square.search(0, least, owner) as (at, offer):
            offer((square.floor + at).load(lanes))
        count.value = (least.value < math.inf).choose(count.value, last)
        other = square.near[owner.value]
        with code.when((count.value < last) & (age[other] <= age[owner.value])):
            low, high = owner.value.at_most(other), owner.value.at_least(other)
            _catch_up(square, n_young, low, high)
            _merge(square, rule, low, high, least.value)
            # Rounding must not put a merge below those before it.
            height = least.value.at_least(square.height[low]).at_least(square.height[high]).at_least(highest.value)
            highest.value = code.array("keys", DOUBLE)[count.value] = least.value if rule.inverts else height
            code.array("slots", INT)[2 * count.value], code.array("slots", INT)[2 * count.value + 1] = low, high
            count.value, owner.value = count.value + 1, high
            age[low], age[high], square.floor[low] = math.inf, count.value.to(DOUBLE), math.inf
        row, own, where = square.row(owner.value), age[owner.value], Variable(owner.value)
        with square.search(0, least, where) as (at, offer):
            offer(((age + at).load(lanes) <= own).choose((row + at).load(lanes), math.inf))
        square.floor[owner.value], square.near[owner.value] = least.value, where.value
    return code


def _catch_up(square: _Square, n_young: Variable, low: Value, high: Value) -> None:
    """Bring two rows their keys to the younger clusters, and list their union as the youngest in their place."""
    code, young, kept = square.code, square.code.array("young", INT), Variable(square.code.constant(0))
    parts = [(part, square.row(part), square.age[part]) for part in (low, high)]
    with code.loop(0, n_young.value) as at:
        young[kept.value] = other = young[at]
        kept.value += (~(other.equals(low) | other.equals(high))).to(INT)
        for part, row, age in parts:
            with code.when(square.age[other] > age):
                row[other] = square.row(other)[part]
    young[kept.value], n_young.value = high, kept.value + 1


def _merge(square: _Square, rule: Rule, low: Value, high: Value, key: Value) -> None:
    """Write the keys of two clusters' union over those of the higher."""
    code, lanes, lightness = square.code, square.lanes // 2, square.lightness
    size, (low_share, high_share) = (
        square.size[low] + square.size[high],
        rule.shares(square.size[low], square.size[high]),
    )
    rows, parts, light = (square.row(low), square.row(high)), (lightness[low], lightness[high]), 0.5 / size
    spread = key * (parts[0] + parts[1]) * low_share * high_share
    with code.loop(0, square.n, lanes) as at:
        others = (lightness + at).load(lanes)
        a, b = ((row + at).load(lanes) for row in rows)
        if rule.sized:
            a, b = a * (others + parts[0]), b * (others + parts[1])
        # The mean of two equal gaps is exactly that gap.
        gaps = {"least": a.at_most(b), "greatest": a.at_least(b), "mean": (b - a).fused(high_share, a)}[rule.combine]
        if rule.centred:
            gaps = (gaps - spread).at_least(0)
        (rows[1] + at).store(gaps / (others + light) if rule.sized else gaps)
    rows[1][high], square.size[high] = math.inf, size
    if rule.sized:
        lightness[high] = light
