"""ANOSIM (Clarke, 1993) and Mantel's test (1967). Both hold every distance, to rank them or to look them up."""

from dataclasses import dataclass, replace

import numpy as np

from distal.analysis.permutation import designs
from distal.analysis.permutation.cross_products import cross_products
from distal.analysis.permutation.model_terms import Term
from distal.analysis.permutation.pair_ranks import rank_in_place
from distal.analysis.permutation.pair_sums import Weights, check_defined, permuted_sums
from distal.analysis.permutation.shuffles import Shuffles, p_value, tie_tolerance
from distal.compiler.kernel import Doubles
from distal.engine.machine import require_memory
from distal.engine.matrices import row_start
from distal.engine.precomputed import Precomputed
from distal.engine.source import Positions, Source
from distal.errors import DistalError, option, unknown
from distal.formulas.catalogue import GIVEN, resolve

_METHODS = ("pearson", "spearman")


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


def _condensed(source: Source, ranked: bool) -> Doubles:
    """Return the distances or their ranks. Refuse them if they are undefined, or all equal."""
    distances = np.asarray(source.condensed(), np.float64)
    n = len(source)

    def pair(at: Positions) -> list[int]:
        row = int(np.searchsorted(row_start(np.arange(n), n) + np.arange(n) + 1, at[0], "right")) - 1
        return [row, at[0] - row_start(row, n)]

    check_defined(distances, pair, source)
    if distances.min() == distances.max():
        raise DistalError(f"every distance is {distances[0]:g}, so there is nothing to test.")
    if ranked:
        rank_in_place(distances, source.options)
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
    return Correlation("ANOSIM", float(r[0].clip(-1, 1)), float(p_value(r[0], r[1:], 1e-11)), notes)


def mantel(
    source: Source, other: Source, method: str, strata: Term | None, permutations: int, seed: int
) -> Correlation:
    """Correlate two sets of distances between the same rows, in the same order."""
    if method not in _METHODS:
        raise unknown("method", method, _METHODS)
    for each in (source, other):
        designs.check_source(each)
    n = len(source)
    shuffles = Shuffles(np.arange(n), strata.groups if strata else None, permutations, seed)
    if shuffles.arrangements == 1:
        raise DistalError("each stratum has one row, so there is no possible permutation. Give larger strata.")
    require_memory(20 * n * n, f"Mantel's test on {n:,} rows", "Test a sample of the rows.")
    second = np.asarray(_held(distances := _condensed(other, method == "spearman"), source).matrix(), np.float64)
    second -= (mean := distances.mean())
    second /= _centred_length(distances, mean)
    del distances
    first = _condensed(source, method == "spearman")
    first /= _centred_length(first, first.mean())
    r = cross_products(first, second, shuffles, source.options)
    p = p_value(r[0], r[1:], tie_tolerance(source.dtype, other.dtype) / 100)
    return Correlation("Mantel", float(r[0].clip(-1, 1)), float(p), designs.few_permutations(shuffles))


def _centred_length(values: Doubles, mean: float) -> float:
    """Centre the values where they are, and return the root of their sum of squares."""
    values -= mean
    if not (length := float(np.einsum("i,i", values, values)) ** 0.5):
        raise DistalError(f"the squared distances are too small for a float. Use {option('scale', 'zscore')}.")
    return float(length)
