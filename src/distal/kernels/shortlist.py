"""A row's k nearest so far: a sorted list that vectors shift without branching or, for a large k, a pool.

A pool takes, in any order, the pairs that are within its `bar`. When its `room` is full it is trimmed to a little over
k, which lowers the bar. That takes constant time for each pair, whatever k is.
"""

import math
from collections.abc import Callable

from distal.kernels.code import FLOATS, INT, Code, Pointer, Type, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled

#: Past this k, shifting a list takes longer than filling a pool and sorting it.
LONGEST_LIST = 48
#: The index of a place that no row holds. Every row precedes it.
NO_ROW = (1 << 32) - 1


def _precedes(distance: Value, index: Value, other_distance: Value, other_index: Value) -> Value:
    """The tie rule: by distance, then by position."""
    return (distance < other_distance) | (distance.equals(other_distance) & (index < other_index))


class _Pool:
    def __init__(self, code: Code, side: str, row: Value, element: Type) -> None:
        self.code, start = code, row * code.integer("room")
        self.distances = code.array(f"{side}_distances", element) + start
        self.indices = code.array(f"{side}_indices", INT) + start
        self.count, self.bar = code.array(f"{side}_counts", INT) + row, code.array(f"{side}_bars", element) + row

    def _up_to(self, distance: Value, index: Value) -> Value:
        """Count the pairs that do not come after this one."""
        code, lanes, count = self.code, self.code.cpu.vector_bytes // 4, self.count[0]
        found = Variable(code.constant(0, INT, lanes))
        with code.loop(0, count, lanes) as at:
            later = _precedes(distance, index, (self.distances + at).load(lanes), (self.indices + at).load(lanes))
            found.value += (~later & code.lanes_below(count - at, lanes)).to(INT)
        return found.value.reduced(Value.__add__)

    def trim(self, most: Value) -> None:
        """Keep the nearest k at least, and `most` at most.

        Pairs are tried as the last to keep, by an odd `leap` round a `cycle` that is a power of two and no shorter
        than the pool. So each gets its turn, and sorted pairs take no longer.
        """
        code, count = self.code, self.count[0]
        early = Variable(code.constant(-math.inf, self.bar.element)), Variable(code.constant(-1))
        last = Variable(self.bar[0]), Variable(code.constant(NO_ROW))
        kept, turn = Variable(count), Variable(code.constant(0))
        with code.repeat(lambda: (kept.value > most) & (turn.value < code.integer("cycle"))):
            at, turn.value = (turn.value * code.integer("leap")) & (code.integer("cycle") - 1), turn.value + 1
            pair = self.distances[at.at_most(count - 1)], self.indices[at.at_most(count - 1)]
            untried = _precedes(early[0].value, early[1].value, *pair) & _precedes(*pair, last[0].value, last[1].value)
            with code.when(untried):
                enough = (found := self._up_to(*pair)) >= code.integer("k")
                kept.value = enough.choose(found, kept.value)
                for low, high, value in zip(early, last, pair, strict=True):
                    low.value, high.value = enough.choose(low.value, value), enough.choose(value, high.value)
        kept.value = code.constant(0)
        with code.loop(0, count) as at:
            self.distances[kept.value], self.indices[kept.value] = pair = self.distances[at], self.indices[at]
            kept.value += (~_precedes(last[0].value, last[1].value, *pair)).to(INT)
        self.count[0], self.bar[0] = kept.value, last[0].value


def _insert(code: Code, distances: Pointer, indices: Pointer, count: Value, distance: Value, index: Value) -> None:
    """Put a pair into a sorted list, whose farthest drops out. The arrays may be read a vector before the list."""
    lanes = code.cpu.vector_bytes // 8
    with code.loop(0, count, lanes) as done:
        start = count - done - lanes
        own, earlier = (((distances + at).load(lanes), (indices + at).load(lanes)) for at in (start, start - 1))
        moved = _precedes(distance, index, *own) & ~code.lanes_below(-start, lanes)
        shifted = _precedes(distance, index, *earlier) & ~code.lanes_below(1 - start, lanes)
        (distances + start).store(shifted.choose(earlier[0], distance), moved)
        (indices + start).store(shifted.choose(earlier[1], index), moved)


def offer(
    code: Code, side: str, row: Value, distance: Value, index: Value, pooled: bool, then: Callable[[Value], None]
) -> None:
    """Let a pair in if it may be among the row's nearest. If that lowers the row's bar, `then` pass the new one on."""
    k = code.integer("k")
    if pooled:
        pool = _Pool(code, side, row, distance.element)
        with code.when(distance <= pool.bar[0]):
            count = pool.count[0]
            pool.distances[count], pool.indices[count], pool.count[0] = distance, index, count + 1
            with code.when((count + 1).equals(code.integer("room")), likely=False):
                pool.trim(k + (k >> 4))
                then(pool.bar[0])
        return
    distances, indices = (
        code.array(f"{side}_distances", distance.element) + row * k,
        code.array(f"{side}_indices", INT) + row * k,
    )
    with code.when(_precedes(distance, index, distances[k - 1], indices[k - 1])):
        # Read before the vectors are stored, which a scalar load would have to wait for.
        then((k > 1).choose(distances[k - 2].at_least(distance), distance))
        _insert(code, distances, indices, k, distance, index)


@compiled
def take_in_kernel(cpu: Cpu, size: int, pooled: bool) -> Code:
    """Offer each row from `start` a list of `width` that was found among the rows from `offset`, with -1 for none."""
    code = Code(cpu)
    width, indices = code.integer("width"), code.array("indices", INT)
    with code.loop(0, code.integer("count")) as row, code.loop(row * width, (row + 1) * width) as at:
        distance, index = code.array("distances", FLOATS[size])[at], indices[at] + code.integer("offset")
        with code.when(indices[at] >= 0):
            offer(code, "x", row + code.integer("start"), distance, index, pooled, lambda _: None)
    return code


@compiled
def trimming_kernel(cpu: Cpu, size: int) -> Code:
    """Leave just the k nearest at the head of each pool, or as many as there are and then empty places."""
    code = Code(cpu)
    with code.loop(code.integer("start"), code.integer("stop")) as row:
        pool = _Pool(code, "x", row, FLOATS[size])
        pool.trim(code.integer("k"))
        with code.loop(pool.count[0], code.integer("k")) as at:
            pool.distances[at], pool.indices[at] = math.inf, NO_ROW
    return code
