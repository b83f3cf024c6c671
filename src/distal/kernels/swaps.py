"""The kernels of k-medoids' swaps. `offered` has rows by candidates, so that each lane is another candidate.

`held` has rows by the `k` medoids. Each row has its `nearest` medoid, and its distances to the `first` and `second`.
"""

import math

from distal.kernels.code import DOUBLE, FLOATS, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled

#: The rows of `costs` are padded to a multiple of this.
PADDING = 8


def _rank(code: Code, row: Value) -> None:
    k, nearest = code.integer("k"), Variable(code.constant(0))
    first, second = (Variable(code.constant(math.inf, DOUBLE)) for _ in range(2))
    with code.loop(0, k) as medoid:
        distance = code.array("held", DOUBLE)[row * k + medoid]
        nearest.value = (distance < first.value).choose(medoid, nearest.value)
        first.value, second.value = distance.at_most(first.value), distance.at_least(first.value).at_most(second.value)
    code.array("nearest", INT)[row] = nearest.value
    code.array("first", DOUBLE)[row], code.array("second", DOUBLE)[row] = first.value, second.value


def _costs(code: Code, line: Value) -> Pointer:
    return code.array("costs", DOUBLE) + line * ((code.integer("width") + (PADDING - 1)) & -PADDING)


def _price(code: Code, offered: Pointer) -> None:
    lanes, width = code.cpu.vector_bytes // 8, code.integer("width")
    whole, added = width & -lanes, _costs(code, code.integer("k"))
    with code.loop(0, code.integer("rows")) as row:
        line, loss = offered + row * code.integer("stride"), _costs(code, code.array("nearest", INT)[row])
        first, second = (code.array(name, DOUBLE)[row] for name in ("first", "second"))

        def add(at: Value, mask: Value | None) -> None:
            distances = (line + at).load(lanes, mask).to(DOUBLE)
            best = distances.at_most(first)
            (added + at).store((added + at).load(lanes) + best)
            (loss + at).store((loss + at).load(lanes) + (distances.at_most(second) - best))

        with code.loop(0, whole, lanes) as at:
            (line + (at + 8 * code.integer("stride"))).prefetch()
            add(at, None)
        with code.when(whole < width):
            add(whole, code.lanes_below(width - whole, lanes))


@compiled
def ranking_kernel(cpu: Cpu) -> Code:
    """Work out how each row stands to the medoids."""
    code = Code(cpu)
    with code.loop(0, code.integer("rows")) as row:
        _rank(code, row)
    return code


@compiled
def pricing_kernel(cpu: Cpu, size: int) -> Code:
    """Add these rows' part in the cost after each swap, for `width` candidates.

    Row k of `costs` is the cost if the candidate were added. The others are what losing each medoid then adds.
    """
    code = Code(cpu)
    _price(code, code.array("offered", FLOATS[size]))
    return code


@compiled
def swapping_kernel(cpu: Cpu, size: int) -> Code:
    """Go round the `count` candidates for some `turns`, `width` at a time, and make the best swap of each turn.

    It must bring the cost under `gain` times what it was. `progress` holds the next block of candidates and the turns
    since the last swap, and the work is done once those have covered all.
    """
    code = Code(cpu)
    k, rows, width, count = map(code.integer, ("k", "rows", "width", "count"))
    progress, turn = code.array("progress", INT), Variable(code.constant(0))
    with code.repeat(lambda: (turn.value < code.integer("turns")) & (progress[1] * width < count)):
        turn.value += 1
        start, added = (progress[0] * width).at_most(count - width), _costs(code, k)
        with code.loop(0, (k + 1) * ((width + (PADDING - 1)) & -PADDING), PADDING) as at:
            (code.array("costs", DOUBLE) + at).store(code.constant(0, DOUBLE, PADDING))
        _price(code, offered := code.array("offered", FLOATS[size]) + start)
        leaving, coming, least = Variable(k), Variable(k), Variable(code.constant(math.inf, DOUBLE))
        with code.loop(0, k) as medoid, code.loop(0, width) as at:
            cost = _costs(code, medoid)[at] + added[at]
            with code.when(cost < least.value, likely=False):
                leaving.value, coming.value, least.value = medoid, at, cost
        # In the order of the prices, so that a swap that changes nothing costs exactly the same.
        total = Variable(code.constant(0, DOUBLE))
        with code.loop(0, rows) as row:
            total.value += code.array("first", DOUBLE)[row]
        swaps = least.value < code.real("gain") * total.value
        progress[0] = swaps.choose(progress[0], (start + width).equals(count).choose(0, progress[0] + 1))
        progress[1] = swaps.choose(0, progress[1] + 1)
        with code.when(swaps):
            code.array("medoids", INT)[leaving.value] = code.array("candidates", INT)[start + coming.value]
            with code.loop(0, rows) as row:
                held = code.array("held", DOUBLE) + (row * k + leaving.value)
                old, new = held.load(), offered[row * code.integer("stride") + coming.value].to(DOUBLE)
                held.store(new)
                with code.when(old.at_most(new) <= code.array("second", DOUBLE)[row]):
                    _rank(code, row)
    return code
