"""Whether groups differ in spread (Anderson, 2006, Biometrics 62), as vegan's `betadisper` and `permutest` ask."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.permutation import designs
from distal.analysis.permutation.explained import projected_squares
from distal.analysis.permutation.model_terms import Term
from distal.analysis.permutation.pair_sums import reduced_blocks
from distal.analysis.permutation.shuffles import p_value, tie_tolerance
from distal.analysis.wording import aligned
from distal.compiler.kernel import Doubles
from distal.engine.source import Source
from distal.engine.sweep import progress
from distal.errors import DistalError, named

#: Groups are measured together until they have about this many rows, since each sweep has a fixed cost.
_ROWS_TOGETHER = 200


class EqualSpreadError(DistalError):
    """Within each group, all rows are equally far from the centroid, so the test has no residual."""


@dataclass(frozen=True, eq=False)
class Dispersion:
    """The result of `Space.dispersion`.

    Attributes
    ----------
    f, p : float
        The analysis of variance of the `distances`, with a p value from permutations of its residuals.
    distances : pandas.Series
        From each row to the centroid of its group, indexed as `Space.table` is.
    groups : pandas.DataFrame
        Each group's `size` and `mean_distance`.
    notes : list of str
        The warnings that were given, and any rows whose distance was taken as 0.
    """

    f: float
    p: float
    distances: "pd.Series[float]"
    groups: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([f"Dispersion: F = {self.f:.4g}, p = {self.p:.3g}", aligned(self.groups), *self.notes])


def dispersion(source: Source, term: Term, strata: Term | None, permutations: int, seed: int, index: Any) -> Dispersion:
    """Test whether the rows of some groups are further from their centroid than those of others."""
    designs.check_source(source)
    notes, shuffles = designs.check_term(term), designs.shuffles_for([term], strata, permutations, seed)
    squares = _squares_to_centroids(source, term)
    if len(negative := np.flatnonzero(squares < -1e-7 * abs(squares).max())):
        message = (
            "No points have exactly these distances, and the squared distance to the centroid is negative for "
            f"{named('row', negative, source.labels)}. It is taken as 0."
        )
        notes.append(message)
    distances, count = np.sqrt(np.maximum(squares, 0)), len(term.levels)
    means = np.bincount(term.groups, distances) / term.sizes
    residuals = distances - means[term.groups]
    if not (within := float(np.square(residuals).sum())) > 1e-20 * np.square(distances).sum():
        raise EqualSpreadError(
            f"in each group of {term.name!r} all rows are equally far from the centroid, as any two are, so their "
            "dispersion cannot be tested. That needs groups of three different rows or more."
        )
    ratio = (len(source) - count) / (count - 1)
    f = ratio * float((term.sizes * np.square(means - distances.mean())).sum()) / within
    between = projected_squares(residuals[:, None], source.options, term, np.empty((0, len(source))), shuffles)[1][
        1:, 0
    ]
    with np.errstate(divide="ignore"):
        p = p_value(f, ratio * between / np.maximum(within - between, 0), tie_tolerance(source.dtype))
    groups = pd.DataFrame({"size": term.sizes, "mean_distance": means}, term.levels.rename(term.name))
    notes += designs.few_permutations(shuffles)
    return Dispersion(f, float(p), pd.Series(distances, index, name="distance"), groups, notes)


def _squares_to_centroids(source: Source, term: Term) -> Doubles:
    """Return a row's mean d^2 to its group, less half the group's own mean. That needs no principal coordinates."""
    members, sums = np.argsort(term.groups, kind="stable"), np.zeros(len(source))
    starts = np.cumsum(term.sizes) - term.sizes
    cuts = starts[np.unique(starts // _ROWS_TOGETHER, return_index=True)[1]]
    with progress(source.options, "Dispersion", float(np.square(np.diff(cuts, append=len(source))).sum())) as advance:
        for rows in np.split(members, cuts[1:]):

            def reduce(down: range, across: range, block: Doubles, groups: Any = term.groups[rows]) -> tuple[Any, Any]:
                if groups[down[0]] != groups[across[-1]]:
                    block *= groups[down.start : down.stop, None] == groups[across.start : across.stop]
                advance(block.size * (2 - (down == across)))
                return block.sum(axis=1), block.sum(axis=0)

            for down, across, (by_row, by_column) in reduced_blocks(source.take(rows), 2, reduce):
                sums[rows[down.start : down.stop]] += by_row
                sums[rows[across.start : across.stop]] += by_column
    own = np.bincount(term.groups, sums) / (2 * np.square(term.sizes))
    return np.asarray(sums / term.sizes[term.groups] - own[term.groups])
