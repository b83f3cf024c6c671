"""From a tile's sums to its sink: finishing each distance, redoing inexact pairs, and counting undefined ones."""

import math
from collections.abc import Callable
from enum import IntEnum
from functools import reduce
from operator import or_

from distal.compiler.builder import DOUBLE, FLOATS, INT, Code, Pointer, Value, Variable
from distal.formulas.expression import ONE, Expr, node
from distal.pairwise.along import Along
from distal.pairwise.emit import Scope, fraction
from distal.pairwise.plan import Plan
from distal.pairwise.sinks import DenseSink, LimitedSink
from distal.pairwise.variants import ranked_by

#: A limit is widened by this much, to cover the rounding of the finish that it skips.
_SLACK = {4: 2e-5, 8: 1e-12}


class Pairs(IntEnum):
    """Which pairs (i, j) of a block count."""

    ALL = 0
    DISTINCT = 1
    #: Those with i < j.
    UPPER = 2


class Counters(IntEnum):
    """The places in a thread's `counters`: its undefined pairs, the two rows of the first, and its redone pairs."""

    UNDEFINED = 0
    ROW = 1
    OTHER = 2
    REDONE = 3


#: Gives the address of a sum, for the first pair of a run along j.
SumFinder = Callable[[Expr], Pointer]


class Epilogue:
    """Emits what follows the sums. Rows are numbered as in their whole tables, and j runs up to `j_stop`."""

    def __init__(self, code: Code, plan: Plan, lanes: int = 0) -> None:
        self.code, self.plan = code, plan
        self.element, self.lanes = FLOATS[plan.size], lanes or code.cpu.vector_bytes // plan.size
        self._key, self._undo = ranked_by(plan.distance)

    def _counters(self) -> Pointer:
        return self.code.array("counters", INT) + self.code.thread * len(Counters)

    def _stat(self, leaf: Expr, i: Value, j: Value, lanes: int | None = None) -> Value:
        stats = self.code.array(leaf.op, self.element) + self.code.integer(f"{leaf.op}_stride") * int(leaf.tag)
        return stats[i] if leaf.op == "x_stats" else (stats + j).load(lanes)

    def _scope(self, sums: SumFinder, i: Value, j: Value, offset: Value | int, lanes: int | None) -> Scope:
        def leaf(expr: Expr) -> Value:
            is_stat = expr.op in ("x_stats", "y_stats")
            return self._stat(expr, i, j + offset, lanes) if is_stat else (sums(expr) + offset).load(lanes)

        return Scope(self.code, self.element, lanes, leaf)

    def _redone(self, i: Value, j: Value) -> Value:
        """Work a pair out again from the rows as given. Without a careful formula it is NaN, for the caller to redo."""
        if self.plan.careful is None:
            return self.code.constant(math.nan, self.element)
        code, given = self.code, FLOATS[self.plan.given_size]
        columns = code.integer("columns")

        def find(leaf: Expr) -> Pointer:
            if leaf.op not in ("x", "y"):
                return code.array(f"exact_{leaf.op}", DOUBLE)
            return code.array(f"{leaf.op}_given", given) + (i if leaf.op == "x" else j) * columns

        self._counters()[Counters.REDONE] += 1
        along = Along(code, DOUBLE, columns, find)
        return along.numbers(self.plan.careful, stat=lambda leaf: self._stat(leaf, i, j))[0].to(self.element)

    def _undefined(self, i: Value, j: Value) -> Value:
        """Count an undefined pair, record it if it is the first, and return the distance that such pairs get."""
        counters = self._counters()
        count, row, other = counters[Counters.UNDEFINED], counters[Counters.ROW], counters[Counters.OTHER]
        first = count.equals(0) | (i < row) | (i.equals(row) & (j < other))
        counters[Counters.UNDEFINED] = count + 1
        counters[Counters.ROW], counters[Counters.OTHER] = first.choose(i, row), first.choose(j, other)
        return self.code.real("fill").to(self.element)

    def one(self, sums: SumFinder, i: Value, j: Value, offset: Value | int = 0) -> Value:
        """Return the distance of the pair (i, j + offset)."""
        scope = self._scope(sums, i, j, offset, None)
        distance = Variable(scope.number(self.plan.distance))
        if self.plan.suspect is not None:
            with self.code.when(scope.condition(self.plan.suspect), likely=False):
                distance.value = self._redone(i, j + offset)
        with self.code.when(~distance.value.ordered(distance.value), likely=False):
            distance.value = self._undefined(i, j + offset)
        return distance.value

    def begin(self, sink: DenseSink | LimitedSink) -> None:
        """Let the sink get ready for a block."""
        if isinstance(sink, LimitedSink):
            sink.begin(self.code, self.element, self._as_limit)

    def run(self, sink: DenseSink | LimitedSink, sums: SumFinder, i: Value, j: Value, width: int) -> None:
        """Hand the sink the pairs from (i, j) to (i, j + width)."""
        if isinstance(sink, LimitedSink):
            self._run_near(sink, sums, i, j, width)
        else:
            self._run_every(sink, sums, i, j, width)

    def _counted(self, i: Value, j: Value) -> Value:
        pairs = self.code.integer("pairs")
        return (j < self.code.integer("j_stop")) & (
            (j > i) | pairs.equals(Pairs.ALL) | ((j < i) & (pairs < Pairs.UPPER))
        )

    def _as_limit(self, distance: Value) -> Value:
        limit = self._undo(node("limit") + abs(node("limit")) * _SLACK[self.plan.size])
        return Scope(self.code, self.element, None, lambda _: distance).number(limit)

    def keys(self, sums: SumFinder, i: Value, j: Value) -> Value:
        """Return a vector of values that rank pairs as their distances do."""
        return self._scope(sums, i, j, 0, self.lanes).number(self._key)

    def limits(self, sink: LimitedSink, i: Value, j: Value) -> Value:
        """Return the keys past which a sink has no use for these pairs."""
        return sink.limit(self.code, self.element, i, j, self.lanes, self._as_limit)

    def _run_near(self, sink: LimitedSink, sums: SumFinder, i: Value, j: Value, width: int) -> None:
        code, hits = self.code, self.code.constant(0)
        for offset in range(0, width, self.lanes):
            scope = self._scope(sums, i, j, offset, self.lanes)
            limit = self.limits(sink, i, j + offset)
            above, below = fraction(self._key) if self.plan.builtin else (self._key, ONE)
            hit = ~(scope.number(above) > (limit if below is ONE else limit * scope.number(below)))
            if self.plan.suspect is not None:
                hit |= scope.condition(self.plan.suspect) & (limit > -math.inf)
            hits |= hit.mask() << offset
        with code.each_bit(hits) as lane, code.when(self._counted(i, j + lane), likely=True):
            sink.take(code, i, j + lane, self.one(sums, i, j, lane), self._as_limit)

    def _run_every(self, sink: DenseSink, sums: SumFinder, i: Value, j: Value, width: int) -> None:
        code, lanes, pairs, stop = self.code, self.lanes, self.code.integer("pairs"), self.code.integer("j_stop")
        # Two bounds on i, shared by the whole tile, tell whether every pair of this run counts.
        whole, never = j + width <= stop, 1 << 62
        before = whole.choose(pairs.equals(Pairs.ALL).choose(never, j), 0)
        inside = (i < before) | (i >= (whole & (pairs < Pairs.UPPER)).choose(j + width, never))
        patch, left = code.stack(self.element, lanes), Variable((stop - j).at_most(width))

        def finished(offset: Value | int) -> tuple[Value, Value]:
            scope = self._scope(sums, i, j, offset, lanes)
            distances = scope.number(self.plan.distance)
            suspect = ~distances.ordered(distances)
            return distances, suspect if self.plan.suspect is None else suspect | scope.condition(self.plan.suspect)

        if width > lanes:
            # Nearly every run is complete and has no suspect pair, and then takes a single test.
            with code.when(inside, likely=True):
                vectors, suspects = zip(*map(finished, range(0, width, lanes)), strict=True)
                with code.when(reduce(or_, suspects).mask().equals(0), likely=True):
                    for index, distances in enumerate(vectors):
                        sink.take(code, i, j + index * lanes, distances, None)
                    left.value = code.constant(0)
        with code.loop(0, left.value, lanes) as offset:
            (distances, suspect), at = finished(offset), j + offset
            plain = inside & suspect.mask().equals(0)
            with code.when(plain, likely=True):
                sink.take(code, i, at, distances, None)
            with code.when(~plain, likely=False):
                above, below = ~code.lanes_below(i + 1 - at, lanes), code.lanes_below(i - at, lanes)
                counted = above | pairs.equals(Pairs.ALL) | (below & (pairs < Pairs.UPPER))
                counted &= code.lanes_below(stop - at, lanes)
                patch.store(distances)
                with code.each_bit((suspect & counted).mask()) as lane:
                    patch[lane] = self.one(sums, i, j, offset + lane)
                sink.take(code, i, at, patch.load(lanes), counted)
