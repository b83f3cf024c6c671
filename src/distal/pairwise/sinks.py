"""What a kernel does with its distances while they are in registers.

A sink either takes every distance, a vector at a time, or gives limits and takes the few pairs within them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from distal.compiler.builder import DOUBLE, FLOATS, INT, Code, Pointer, Type, Value
from distal.compiler.frontend import Emitter, inline
from distal.compiler.values import Array, widened
from distal.pairwise.shortlist import ShortlistArrays


class DenseSink(ABC):
    """A sink of all distances."""

    @abstractmethod
    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        """Take the distances from row i to the rows from j on, in the lanes of the mask or in all."""

    def expect(self, code: Code, i: Value, j: Value, width: int) -> None:  # noqa: B027
        """Get ready for so many distances from (i, j) on, which are about to be worked out."""


class LimitedSink(ABC):
    """A sink of the pairs within a limit. `as_limit` turns a distance into the value that limits are kept in."""

    def begin(self, code: Code, element: Type, as_limit: Callable[[Value], Value]) -> None:  # noqa: B027
        """Get ready for a block."""

    @abstractmethod
    def limit(
        self, code: Code, element: Type, i: Value, j: Value, lanes: int, as_limit: Callable[[Value], Value]
    ) -> Value:
        """Return the limits from row i to the rows from j on."""

    @abstractmethod
    def take(self, code: Code, i: Value, j: Value, distance: Value, as_limit: Callable[[Value], Value]) -> None:
        """Take one pair that may be within its limit."""


@dataclass(frozen=True)
class StoreSink(DenseSink):
    """Writes `out[i * stride + j]`. With `shrink` 1 each row is one shorter, as in a condensed matrix."""

    size: int

    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        self._place(code, i, j).store(distances.to(FLOATS[self.size]), mask)

    def expect(self, code: Code, i: Value, j: Value, width: int) -> None:
        # The result's memory arrives while the tile works, instead of holding up its stores.
        for offset in range(0, width, 64 // self.size):
            (self._place(code, i, j) + (offset + 64 // self.size - 1)).prefetch()

    def _place(self, code: Code, i: Value, j: Value) -> Pointer:
        start = i * code.integer("stride") - code.integer("shrink") * (((i + 1) * (i + 2)) >> 1)
        return code.array("out", FLOATS[self.size]) + (start + j)


@dataclass(frozen=True)
class ClosestSink(DenseSink):
    """Keeps for each j the first i at the least distance."""

    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        least, best = code.array("least", distances.element) + j, code.array("best", INT) + j
        old, index = least.load(distances.lanes, mask), best.load(distances.lanes, mask)
        better = (distances < old) | ((index < 0) & distances.ordered(distances))
        least.store(better.choose(distances, old), mask)
        best.store(better.choose(i, index), mask)


@dataclass(frozen=True)
class SumSink(DenseSink):
    """Adds each distance to `sums[cells[i] * stride + j]`, in float64."""

    def take(self, code: Code, i: Value, j: Value, distances: Value, mask: Value | None) -> None:
        sums = code.array("sums", DOUBLE) + (code.array("cells", INT)[i] * code.integer("stride") + j)
        sums.store(sums.load(distances.lanes, mask) + distances.to(DOUBLE), mask)


@dataclass(frozen=True)
class WithinSink(LimitedSink):
    """Lists the pairs at most `radius` apart. `found` counts them all, even once the `room` is full."""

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


@dataclass(frozen=True)
class NearestSink(LimitedSink):
    """Keeps the k nearest for each i and, if `both`, for each j. If `grouped`, it skips a row's own group."""

    both: bool
    grouped: bool
    #: Whether the rows of Y are out of their order, and go by `y_names`.
    renamed: bool
    pooled: bool
    #: Whether the lists start with a largest distance, from which the limits must first be set.
    seeded: bool = False

    def begin(self, code: Code, element: Type, as_limit: Callable[[Value], Value]) -> None:
        for side, index in (("x", "i"), ("y", "j"))[: self.seeded * (1 + self.both)]:
            with code.loop(code.integer(f"{index}_start"), code.integer(f"{index}_stop")) as row:
                bar = inline(code, ShortlistArrays.bar, self._lists(code, side, element), row).to(element)
                code.array(f"{side}_limits", element)[row] = as_limit(bar)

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
        def tighten(side: str, row: Value, farthest: Value) -> None:
            code.array(f"{side}_limits", distance.element)[row] = as_limit(farthest.to(distance.element))

        name = code.array("y_names", INT)[j] if self.renamed else j
        groups = (code.array(f"{side}_groups", INT)[row] for side, row in (("x", i), ("y", j)))
        with code.when(~Value.equals(*groups)) if self.grouped else nullcontext():
            for side, row, other in [("x", i, name), ("y", j, i)][: 1 + self.both]:
                lists, on_lower_bar = self._lists(code, side, distance.element), Emitter(partial(tighten, side, row))
                inline(code, ShortlistArrays.offer, lists, row, widened(distance), other, on_lower_bar)

    def _lists(self, code: Code, side: str, element: Type) -> ShortlistArrays:
        kinds = {"distances": element, "indices": INT, "counts": INT, "bars": element}
        arrays = (Array.at(code.array(f"{side}_{name}", kind)) for name, kind in kinds.items())
        return ShortlistArrays._make([self.pooled, *map(code.integer, ("k", "room", "cycle", "leap")), *arrays])
