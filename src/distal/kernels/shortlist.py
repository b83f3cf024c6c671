"""A row's k nearest so far: a sorted list that vectors shift without branching or, for a large k, a heap."""

from collections.abc import Callable

from distal.kernels.code import FLOATS, INT, Code, Pointer, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled

#: Past this k, shifting a list takes longer than the mispredicted branches of a heap.
LONGEST_LIST = 200


def _precedes(distance: Value, index: Value, other_distance: Value, other_index: Value) -> Value:
    """The tie rule: by distance, then by position."""
    return (distance < other_distance) | (distance.equals(other_distance) & (index < other_index))


def _replace_top(code: Code, distances: Pointer, indices: Pointer, count: Value, distance: Value, index: Value) -> None:
    """Put a pair in the place of a heap's farthest, and sift it down."""
    hole, child = Variable(code.constant(0)), Variable(code.constant(1))
    with code.repeat(lambda: child.value < count):
        left, right = child.value, (child.value + 1).at_most(count - 1)
        far = _precedes(distances[left], indices[left], distances[right], indices[right]).choose(right, left)
        child.value = count
        with code.when(_precedes(distance, index, distances[far], indices[far])):
            distances[hole.value], indices[hole.value] = distances[far], indices[far]
            hole.value, child.value = far, 2 * far + 1
    distances[hole.value], indices[hole.value] = distance, index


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
    code: Code, side: str, row: Value, distance: Value, index: Value, heap: bool, then: Callable[[Value], None]
) -> None:
    """Let a pair in if it precedes the row's farthest, and `then` pass on the distance of the new farthest."""
    k = code.integer("k")
    distances = code.array(f"{side}_distances", distance.element) + row * k
    indices, farthest = code.array(f"{side}_indices", INT) + row * k, 0 if heap else k - 1
    with code.when(_precedes(distance, index, distances[farthest], indices[farthest])):
        if heap:
            _replace_top(code, distances, indices, k, distance, index)
            then(distances[0])
        else:
            # Read before the vectors are stored, which a scalar load would have to wait for.
            then((k > 1).choose(distances[k - 2].at_least(distance), distance))
            _insert(code, distances, indices, k, distance, index)


@compiled
def take_in_kernel(cpu: Cpu, size: int, heap: bool) -> Code:
    """Offer each row from `start` a list of `width` that was found among the rows from `offset`, with -1 for none."""
    code = Code(cpu)
    width, indices = code.integer("width"), code.array("indices", INT)
    with code.loop(0, code.integer("count")) as row, code.loop(row * width, (row + 1) * width) as at:
        distance, index = code.array("distances", FLOATS[size])[at], indices[at] + code.integer("offset")
        with code.when(indices[at] >= 0):
            offer(code, "x", row + code.integer("start"), distance, index, heap, lambda _: None)
    return code


@compiled
def heap_sort_kernel(cpu: Cpu, size: int) -> Code:
    """Sort the heaps, nearest first."""
    code = Code(cpu)
    k = code.integer("k")
    with code.loop(code.integer("start"), code.integer("stop")) as row, code.loop(1, k) as done:
        distances, indices = code.array("x_distances", FLOATS[size]) + row * k, code.array("x_indices", INT) + row * k
        last = k - done
        distance, index = distances[last], indices[last]
        distances[last], indices[last] = distances[0], indices[0]
        _replace_top(code, distances, indices, last, distance, index)
    return code
