"""ANOSIM (Clarke, 1993) and Mantel's test (1967). Both hold every distance, to rank them or to look them up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distal.analysis.permutation import designs
from distal.analysis.permutation.pair_sums import Weights, check_defined, permuted_sums
from distal.analysis.permutation.shuffles import Shuffles, p_value, tie_tolerance
from distal.analysis.permutation.terms import Term
from distal.compiler.kernel import Doubles, Floats, Int32s, Ints, kernel
from distal.compiler.vectors import prefetch
from distal.engine.machine import require_memory
from distal.engine.matrices import row_start
from distal.engine.precomputed import Precomputed
from distal.engine.source import Positions, Source
from distal.engine.sweep import progress, run, spans
from distal.errors import DistalError, unknown
from distal.formulas.catalogue import GIVEN, resolve

_METHODS = ("pearson", "spearman")
#: Columns of one matrix, and permutations, that are taken together. Those parts of both stay in the last cache.
_COLUMNS, _ORDERS = 512, 1024
#: Pairs in one call of the kernel, which is about 10 ms.
_CALL_PAIRS = 1 << 24
#: Running sums, which hide the latency of an addition.
_SUMS = 4


@dataclass(frozen=True)
class Correlation:
    """The result of `Space.anosim` and `Space.mantel`.

    Attributes
    ----------
    test : str
    r : float
        From -1 to 1, and about 0 if there is no relation.
    p : float
        The share of the permutations whose r is at least as large.
    notes : list of str
        The warnings that were given.
    """

    test: str
    r: float
    p: float
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([f"{self.test}: r = {self.r:.4g}, p = {self.p:.3g}", *self.notes])


@kernel
def average_ranks(values: Doubles, order: Ints) -> None:
    """Replace the values, which `order` sorts, by their ranks from 1. Ties share the mean of theirs."""
    start = 0
    while start < len(order):
        prefetch(values, order[min(start + 16, len(order) - 1)])
        value, stop = values[order[start]], start + 1
        while stop < len(order) and values[order[stop]] == value:
            stop += 1
        for at in range(start, stop):
            values[order[at]] = (start + stop + 1) / 2
        start = stop


def _condensed(source: Source, ranked: bool) -> Doubles:
    """Return the distances or their ranks. Refuse them if they are undefined, or all equal."""
    distances: Floats = source.condensed().astype(np.float64, copy=False)
    n = len(source)

    def pair(at: Positions) -> list[int]:
        row = int(np.searchsorted(row_start(np.arange(n), n) + np.arange(n) + 1, at[0], "right")) - 1
        return [row, at[0] - row_start(row, n)]

    check_defined(distances, pair, source)
    if distances.min() == distances.max():
        raise DistalError(f"every distance is {distances[0]:g}, so there is nothing to test.")
    if ranked:
        average_ranks(distances, np.argsort(distances))
    return distances


def _held(distances: Doubles, like: Source) -> Source:
    options = replace(like.options, dtype=None)
    return Precomputed(distances, len(like), resolve(GIVEN[False]), options, like.labels)


def anosim(source: Source, term: Term, strata: Term | None, permutations: int, seed: int) -> Correlation:
    """Compare the mean rank of the distances between groups with that of the distances within them."""
    designs.check_source(source)
    notes, shuffles = designs.check_term(term), designs.shuffles_for([term], strata, permutations, seed)
    pairs, inside = len(source) * (len(source) - 1) // 2, int((term.sizes * (term.sizes - 1)).sum()) // 2
    require_memory(16 * pairs, f"ranking {pairs:,} distances", "Use permanova, which needs no matrix.")
    weights = Weights.within(term.groups, np.ones(len(term.levels)))
    total, sums = permuted_sums(_held(_condensed(source, True), source), 1, [weights], shuffles, "ANOSIM")
    r = ((total - sums[:, 0]) / (pairs - inside) - sums[:, 0] / inside) / (pairs / 2)
    notes += designs.few_permutations(shuffles, [term])
    return Correlation("ANOSIM", float(r[0].clip(-1, 1)), float(p_value(r[0], r[1:], 1e-12)), notes)


@kernel
def cross_products(
    first: Doubles,
    starts: Ints,
    second: Doubles,
    orders: Int32s,
    places: Int32s,
    rows: range,
    span: range,
    sums: Doubles,
) -> None:
    """Add to `sums[p]` first[i, j] * second[order[i], order[j]], for i < j in the span and order[i] among the rows.

    `first` is condensed, with (i, j) at starts[i] + j. `places[a, p]` is the i that order p takes to a. Going by the
    rows of `second` keeps the one that is read at random in the first-level cache.
    """
    for a in rows:
        line, own = second[a], places[a]
        for p in range(len(orders)):
            i, order = own[p], orders[p]
            start, low = starts[i], max(i + 1, span.start)
            if low < span.stop:
                whole, totals = span.stop - (span.stop - low) % _SUMS, [0.0 for _ in range(_SUMS)]
                for j in range(low, whole, _SUMS):
                    totals = [totals[k] + first[start + j + k] * line[order[j + k]] for k in range(_SUMS)]
                total = 0.0
                for j in range(whole, span.stop):
                    total += first[start + j] * line[order[j]]
                for part in totals:
                    total += part
                sums[p] += total


@kernel
def invert_orders(orders: Int32s, places: Int32s) -> None:
    """Note where each order has each row."""
    for first in range(0, len(orders), 16):
        for i in range(orders.shape[1]):
            for p in range(first, min(first + 16, len(orders))):
                places[orders[p, i], p] = i


def mantel(
    source: Source, other: Source, method: str, strata: Term | None, permutations: int, seed: int
) -> Correlation:
    """Correlate two sets of distances between the same rows, in the same order."""
    if method not in _METHODS:
        raise unknown("method", method, _METHODS)
    for each in (source, other):
        designs.check_source(each)
    n = len(source)
    shuffles = Shuffles(np.arange(n), strata and strata.groups, permutations, seed)
    if shuffles.arrangements == 1:
        raise DistalError("each stratum has one row, so there is no possible permutation. Give larger strata.")
    require_memory(12 * n * n, f"Mantel's test on {n:,} rows", "Test a sample of the rows.")
    distances = _condensed(other, method == "spearman")
    second = _held(distances, source).matrix()
    second -= (mean := distances.mean())
    length = _centred_length(distances, mean)
    del distances
    first = _condensed(source, method == "spearman")
    first /= length * _centred_length(first, first.mean())
    with progress(source.options, "Mantel", (permutations + 1) * n * n / 2) as advance:
        batches = (orders[at : at + _ORDERS] for orders in shuffles.batches() for at in range(0, len(orders), _ORDERS))
        r = np.concatenate([_products(first, second, orders, source, advance) for orders in batches])
    p = p_value(r[0], r[1:], tie_tolerance(source.dtype, other.dtype) / 100)
    return Correlation("Mantel", float(r[0].clip(-1, 1)), float(p), designs.few_permutations(shuffles))


def _centred_length(values: Doubles, mean: float) -> float:
    """Centre the values where they are, and return the root of their sum of squares."""
    values -= mean
    return float(np.einsum("i,i", values, values)) ** 0.5


def _products(
    first: Doubles, second: Doubles, orders: Int32s, source: Source, advance: Callable[[float], None]
) -> Doubles:
    n = len(second)
    places, starts = np.empty((n, len(orders)), np.int32), row_start(np.arange(n), n)
    invert_orders(orders, places)

    def task(span: range, rows: range) -> Doubles:
        sums = np.zeros(len(orders))
        cross_products(first, starts, second, orders, places, rows, span, sums)
        advance(len(rows) * len(orders) * len(span) * (span.start + span.stop) / 2 / n)
        return sums

    total = np.zeros(len(orders))
    for span in spans(n, _COLUMNS):
        bands = spans(n, max(1, _CALL_PAIRS * n // (len(orders) * len(span) * span.stop)))
        total += np.sum(run([partial(task, span, rows) for rows in bands], source.options), axis=0)
    return total
