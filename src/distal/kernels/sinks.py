"""What a kernel does with its distances while they are in registers.

A sink either takes every distance, a vector at a time, or gives limits and takes the few pairs within them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from distal.kernels.code import DOUBLE, FLOATS, INT, Code, Pointer, Type, Value, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled


class Every(ABC):
    """A sink of all distances."""

    @abstractmethod
    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        """Take the distances from row i to the rows from j on, in the lanes of the mask or in all."""


class Near(ABC):
    """A sink of the pairs within a limit. `as_limit` turns a distance into the value that limits are kept in."""

    @abstractmethod
    def limit(
        self, code: Code, element: Type, i: Value, j: Value, lanes: int, as_limit: Callable[[Value], Value]
    ) -> Value:
        """Return the limits from row i to the rows from j on."""

    @abstractmethod
    def take(self, code: Code, i: Value, j: Value, distance: Value, as_limit: Callable[[Value], Value]) -> None:
        """Take one pair that may be within its limit."""


@dataclass(frozen=True)
class Store(Every):
    """Writes `out[i * stride + j]`. With `shrink` 1 each row is one shorter, as in a condensed matrix."""

    size: int

    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        start = i * code.integer("stride") - code.integer("shrink") * (((i + 1) * (i + 2)) >> 1)
        (code.array("out", FLOATS[self.size]) + (start + j)).store(distances.to(FLOATS[self.size]), mask)


@dataclass(frozen=True)
class Closest(Every):
    """Keeps for each j the first i at the least distance."""

    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        least, best = code.array("least", distances.element) + j, code.array("best", INT) + j
        old, index = least.load(distances.lanes, mask), best.load(distances.lanes, mask)
        better = (distances < old) | ((index < 0) & distances.ordered(distances))
        least.store(better.choose(distances, old), mask)
        best.store(better.choose(i, index), mask)


@dataclass(frozen=True)
class Sums(Every):
    """Adds each distance to `sums[cells[i] * stride + j]`, in float64."""

    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        sums = code.array("sums", DOUBLE) + (code.array("cells", INT)[i] * code.integer("stride") + j)
        sums.store(sums.load(distances.lanes, mask) + distances.to(DOUBLE), mask)


@dataclass(frozen=True)
class Within(Near):
    """Lists the pairs at most `radius` apart. It counts on in `found` past the `room` that it has."""

    def limit(
        self, code: Code, element: Type, i: Value, j: Value, lanes: int, as_limit: Callable[[Value], Value]
    ) -> Value:
        return as_limit(code.real("radius").to(element))

    def take(self, code: Code, i: Value, j: Value, distance: Value, as_limit: Callable[[Value], Value]) -> None:
        with code.when(distance <= code.real("radius").to(distance.element)):
            found = code.array("found", INT)
            count = found[0]
            found[0] = count + 1
            with code.when(count < code.integer("room")):
                code.array("firsts", INT)[count], code.array("seconds", INT)[count] = i, j
                code.array("distances", distance.element)[count] = distance


def _precedes(distance: Value, index: Value, other_distance: Value, other_index: Value) -> Value:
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


@dataclass(frozen=True)
class Nearest(Near):
    """Keeps a heap of the k nearest for each i and, if `both`, for each j. If `grouped`, it skips a row's own group."""

    both: bool
    grouped: bool
    #: Whether the rows of Y are out of their order, and go by `y_names`.
    renamed: bool = False

    def limit(
        self, code: Code, element: Type, i: Value, j: Value, lanes: int, as_limit: Callable[[Value], Value]
    ) -> Value:
        limit = code.array("x_limits", element)[i]
        if self.both:
            limit = (code.array("y_limits", element) + j).load(lanes).at_least(limit)
        if not self.grouped:
            return limit
        same = (code.array("y_groups", INT) + j).load(lanes).equals(code.array("x_groups", INT)[i])
        return same.choose(-math.inf, limit)

    def take(self, code: Code, i: Value, j: Value, distance: Value, as_limit: Callable[[Value], Value]) -> None:
        k, apart = code.integer("k"), code.constant(0).equals(0)
        if self.grouped:
            apart = ~code.array("x_groups", INT)[i].equals(code.array("y_groups", INT)[j])
        for side, row, other in [("x", i, code.array("y_names", INT)[j] if self.renamed else j), ("y", j, i)][
            : 1 + self.both
        ]:
            distances = code.array(f"{side}_distances", distance.element) + row * k
            indices = code.array(f"{side}_indices", INT) + row * k
            with code.when(apart & _precedes(distance, other, distances[0], indices[0])):
                _replace_top(code, distances, indices, k, distance, other)
                code.array(f"{side}_limits", distance.element)[row] = as_limit(distances[0])


@compiled
def heap_sort_kernel(cpu: Cpu, size: int) -> Code:
    """Sort the heaps of `Nearest`, nearest first."""
    code = Code()
    k = code.integer("k")
    with code.loop(code.integer("start"), code.integer("stop")) as row, code.loop(1, k) as done:
        distances, indices = code.array("x_distances", FLOATS[size]) + row * k, code.array("x_indices", INT) + row * k
        last = k - done
        distance, index = distances[last], indices[last]
        distances[last], indices[last] = distances[0], indices[0]
        _replace_top(code, distances, indices, last, distance, index)
    return code
