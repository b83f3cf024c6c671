"""The kernels that walk forests of rows: naming a tree's merges, reading the tree, and Boruvka's rounds."""

import math

from distal.kernels.code import BYTE, DOUBLE, FLOATS, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled


def root(parent: Pointer, start: Value) -> Value:
    """Follow the forest to the top, halving the path."""
    at = Variable(start)
    with parent.code.repeat(lambda: ~parent[at.value].equals(at.value)):
        higher = parent[parent[at.value]]
        parent[at.value], at.value = higher, higher
    return at.value


def _size(linkage: Pointer, merge: Value) -> Value:
    """Return the rows in a merge. One that is numbered below 0 is a leaf."""
    return (merge < 0).choose(1, linkage[4 * merge.at_least(0) + 3])


@compiled
def naming_kernel(cpu: Cpu) -> Code:
    """Fill in SciPy's `linkage` from one row of each side of every merge. `parent` counts from 0 up to 2n - 1."""
    code = Code(cpu)
    n, parent, linkage = code.integer("n"), code.array("parent", INT), code.array("linkage", DOUBLE)
    with code.loop(0, n - 1) as step:
        merge = code.array("order", INT)[step]
        a, b = (root(parent, code.array("pairs", INT)[2 * merge + side]) for side in (0, 1))
        parent[a] = parent[b] = n + step
        size = _size(linkage, a - n) + _size(linkage, b - n)
        line = a.at_most(b), a.at_least(b), code.array("heights", DOUBLE)[merge], size
        for column, value in enumerate(line):
            linkage[4 * step + column] = value.to(DOUBLE)
    return code


@compiled
def layout_kernel(cpu: Cpu) -> Code:
    """From a `linkage`, give its leaves their `order`, and each two neighbours the merge that `joins` them.

    Each merge's `peaks` is raised to those below it. `start` has a 0 for each leaf and merge.
    """
    code = Code(cpu)
    n, linkage, peaks = code.integer("n"), code.array("linkage", DOUBLE), code.array("peaks", DOUBLE)
    start = code.array("start", INT)
    with code.loop(0, n - 1) as done:
        step = n - 2 - done
        left, right = (linkage[4 * step + side].to(INT) for side in (0, 1))
        start[left] = start[n + step]
        start[right] = start[left] + _size(linkage, left - n).to(INT)
        code.array("joins", INT)[start[right] - 1] = step
    with code.loop(0, n) as leaf:
        code.array("order", INT)[start[leaf]] = leaf
    with code.loop(0, n - 1) as step, code.loop(0, 2) as side:
        below = linkage[4 * step + side].to(INT) - n
        with code.when(below >= 0):
            peaks[step] = peaks[below].at_least(peaks[step])
    return code


@compiled
def cophenetic_kernel(cpu: Cpu, size: int) -> Code:
    """Add d, d * d and d * height to `sums`, for a `block` from the leaves from `first` on to those on their right.

    d is a distance less `shift`, times `scale`. Two leaves meet at the latest of the merges that `joins` has between.
    """
    code = Code(cpu)
    width, sums = code.integer("width"), code.array("sums", DOUBLE)
    with code.loop(0, code.integer("rows")) as row:
        merge, totals = Variable(code.constant(0)), [Variable(code.constant(0, DOUBLE)) for _ in range(3)]
        with code.loop(code.integer("first") + row + 1, width) as leaf:
            merge.value = merge.value.at_least(code.array("joins", INT)[leaf - 1])
            given = code.array("block", FLOATS[size])[row * width + leaf].to(DOUBLE)
            d = (given - code.real("shift")) * code.real("scale")
            for total, term in zip(totals, (d, d * d, d * code.array("heights", DOUBLE)[merge.value]), strict=True):
                total.value += term
        for place, total in enumerate(totals):
            sums[place] += total.value
    return code


@compiled
def joining_kernel(cpu: Cpu) -> Code:
    """Add edges until no component is sure of its shortest, going by each row's `listed` nearest.

    The edges go into `pairs` and `lengths`, and `count` follows. A row is `doubtful` if its list has run out short of
    its component's shortest edge. `place` is 0 at first; `parent`, `start`, `shortest` and `unlisted` are room.
    """
    code = Code(cpu)
    n, listed = code.integer("n"), code.integer("listed")
    near, component, place, parent, start, pairs, count = (
        code.array(name, INT) for name in ("near", "component", "place", "parent", "start", "pairs", "count")
    )
    distances, shortest, unlisted = (code.array(name, DOUBLE) for name in ("distances", "shortest", "unlisted"))
    before = Variable(code.constant(-1))
    with code.repeat(lambda: count[0] > before.value):
        before.value = count[0]
        with code.loop(0, n) as row:
            shortest[row], unlisted[row], start[row], parent[row] = math.inf, math.inf, -1, component[row]
        with code.loop(0, n) as row:
            own, last = component[row], row * listed + listed - 1

            def spent() -> Value:
                other = near[(row * listed + place[row]).at_most(last)]
                return (place[row] < listed) & ((other < 0) | component[other.at_least(0)].equals(own))

            with code.repeat(spent):
                place[row] += 1
            length = distances[(row * listed + place[row]).at_most(last)]
            with code.when((place[row] < listed) & (length < shortest[own])):
                shortest[own], start[own] = length, row
            with code.when(place[row].equals(listed)):
                unlisted[own] = length.at_most(unlisted[own])
        with code.loop(0, n) as own, code.when((start[own] >= 0) & (shortest[own] <= unlisted[own])):
            other = near[start[own] * listed + place[start[own]]]
            ours, theirs, edge = root(parent, own), root(parent, other), count[0]
            with code.when(~ours.equals(theirs)):  # Equal lengths could close a ring.
                parent[ours], pairs[2 * edge], pairs[2 * edge + 1], count[0] = theirs, start[own], other, edge + 1
                code.array("lengths", DOUBLE)[edge] = shortest[own]
        with code.loop(0, n) as row:
            short = place[row].equals(listed) & (distances[row * listed + listed - 1] < shortest[component[row]])
            code.array("doubtful", BYTE)[row], component[row] = short.to(BYTE), root(parent, row)
    return code
