"""SciPy's linkage matrix for any source, by the route that suits the method and the rows.

Costs between clusters come from their centres, from a matrix, or from sweeps of their rows. Routes break ties in
different ways, so the input alone chooses among them, and never the memory that is free.
"""

from functools import partial
from math import isqrt
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.condensed_matrix import padded_cells
from distal.cluster.hierarchy.lance_williams import RULES, Clusters, Merges, Rule, joined_merges
from distal.cluster.hierarchy.matrix_free import swept_merges
from distal.cluster.hierarchy.numbering import linkage_of
from distal.cluster.hierarchy.rounds import all_merges
from distal.cluster.hierarchy.spanning_tree import has_few_coordinates, spanning_tree
from distal.cluster.hierarchy.square_matrix import merge_all
from distal.cluster.methods import ALIASES
from distal.cluster.preconditions import check_own_measure, defined, nominal_pair_cost, too_large, unit_of
from distal.compiler.kernel import Floats
from distal.engine.local import euclidean_rows
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.rows.equal_rows import coinciding_rows
from distal.engine.source import Source
from distal.engine.sweep import run
from distal.errors import DistalError, named, option, unknown, warn

#: Centred rules square the distances, in a unit near the largest. Where the least then underflow, the unit is lowered
#: by this factor, which leaves the largest square just room for its sums in float64.
_WIDENING = 2.0**-480
#: Within this factor of 1, coordinates can be brought to a unit of their own with no loss to their squared distances.
_SQUARED_RANGE = 2.0**100


def linkage_name(given: object) -> str:
    """Return the name in `RULES` for a user's spelling."""
    if (name := ALIASES.get(str(given).lower(), str(given).lower())) not in RULES:
        raise unknown("method for a tree", given, RULES)
    return name


def linkage_matrix(source: Source, method: str, trust_given: bool = True) -> Floats:
    """Return SciPy's Z. As in SciPy, a given matrix is by default trusted to be Euclidean where a method needs that."""
    method = linkage_name(method)
    if not (trust_given and source.measure.is_precomputed):
        warn_unless_euclidean(source, method)
    return quiet_linkage(source, method)


def warn_unless_euclidean(source: Source, method: str) -> None:
    """Warn if a method of `RULES` works on centres, and the measure is not known to have any."""
    if RULES[method.lower()].centred and source.measure.geometry not in ("E", "arc"):
        warn(
            f"{method} takes the distances to be Euclidean, and {source.measure.name} is not known to be. "
            f"{option('method', 'average')} suits any measure."
        )


def quiet_linkage(source: Source, method: str) -> Floats:
    """Return SciPy's Z for a method of `RULES`, without a warning about the measure."""
    n, rule, source = len(source), RULES[method], defined(source)
    if n < 2:
        raise DistalError(f"a tree joins at least 2 rows, and there {'is 1' if n else 'are none'}. Give more rows.")
    check_own_measure(source, for_a_tree=True)
    if rule.centred and source.measure.geometry == "arc":
        source, labels = euclidean_rows(np.asarray(source.points()), source.options), source.labels
        source.labels = labels
    in_packets = rule.combine == "least" and has_few_coordinates(source)  # Equal rows do not slow those.
    if n <= tuning.SQUARE_ROWS or in_packets or (equal := coinciding_rows(source)) is None:
        pairs, heights = _heights(source, rule, np.ones(n))
    else:
        pairs, heights = _heights(source.take(equal.firsts), rule, equal.counts.astype(float))
        repeats = np.column_stack(equal.repeats())
        pairs, heights = joined_merges([(repeats, np.zeros(len(repeats))), (equal.firsts[pairs], heights)])
    if len(heights) < n - 1 or not heights.max() < np.inf:
        raise too_large()
    return linkage_of(pairs, heights, as_given=rule.inverts)


def _heights(source: Source, rule: Rule, sizes: Floats) -> Merges:
    """Return the merges with their heights. Each row stands for so many equal ones."""
    if len(source) == 1:
        return np.empty((0, 2), np.intp), np.empty(0)
    if rule.combine == "least" and len(source) > tuning.SQUARE_SINGLE_ROWS:
        return spanning_tree(source)
    return _centred_merges(source, rule, sizes) if rule.centred else _merges(source, rule, sizes, False)[0]


def _centred_merges(source: Source, rule: Rule, sizes: Floats) -> Merges:
    """Return the merges with their heights, which are the roots of their costs."""
    for wide in (False, True):
        (pairs, costs), unit = _merges(source, rule, sizes, wide)
        limits = np.finfo(np.float64 if wide else source.dtype)
        least_sound = float(limits.smallest_normal / limits.eps)
        small = pairs[costs < least_sound]
        distances = source.paired(small[:, 0], small[:, 1]).astype(float) if len(small) else np.empty(0)
        if not (lost := (distances > 0) & (distances < unit * least_sound**0.5)).any():
            return pairs, np.sqrt(costs) * unit
    raise DistalError(
        f"{named('row', pairs[costs.argmax()], source.labels)} are too far apart to compare their squared distance "
        f"with that of {named('row', small[lost][0], source.labels)}. If a huge value stands for a missing one, make "
        f"it a gap; or use {option('method', 'average')}, which squares nothing."
    )


def _merges(source: Source, rule: Rule, sizes: Floats, wide: bool) -> tuple[Merges, float]:
    """Return the merges and, for a centred rule, the unit of the distances that were squared."""
    n, options = len(source), source.options
    if n <= tuning.SQUARE_ROWS:
        cells = source.condensed()
        unit = _unit(cells.max(keepdims=True), wide) if rule.centred else np.inf
        return merge_all(Clusters.of(rule, sizes, cells=cells), options, 1 / unit), unit
    if (points := _points(source, rule)) is not None:
        unit = _unit(points, wide)
        clusters = Clusters.of(rule, sizes, points=np.divide(points, unit, order="C"))
        del points
        pairs, costs = all_merges(clusters, options, rough=not wide)
        return (pairs, costs if rule.centred else costs * unit**2), unit
    if (most := _matrix_rows(source, rule)) < n:
        # Under a metric, the distances from any row reach half of the largest.
        unit = _unit(source.matrix(source.take(np.arange(0, n, 1 + n // 4))), wide) if rule.centred else 1.0
        return joined_merges(swept_merges(source, rule, sizes, 1 / unit, most)), unit
    cells = _cells(source, rule, np.dtype(float) if wide else source.dtype)
    unit = _square(cells, wide, options) if rule.centred else 1.0
    return all_merges(Clusters.of(rule, sizes, cells=cells), options), unit


def _unit(values: Floats, wide: bool) -> float:
    return max(unit_of(values) * (_WIDENING if wide else 1), 2.0**-1000)


def _points(source: Source, rule: Rule) -> Any:
    """Return coordinates, if the rule can work on them and they are quicker or far smaller than the matrix."""
    geometry = "E" if rule.centred else "E2" if rule.combine == "mean" else None
    if not geometry or source.measure.geometry != geometry or (points := source.points()) is None:
        return None
    if not rule.centred and not 1 / _SQUARED_RANGE < unit_of(points) < _SQUARED_RANGE:
        return None
    n, columns = points.shape
    if not rule.inverts:
        widest = (n - 1) / 2
    else:
        widest = n / tuning.CENTROID_ROWS_PER_COLUMN if n <= tuning.SQUARE_CENTROID_ROWS else tuning.CENTROID_COLUMNS
    return points if columns <= widest or n > tuning.CENTRED_MATRIX_ROWS else None


def _matrix_rows(source: Source, rule: Rule) -> int:
    """Return the most clusters that a tree of these rows holds in a matrix."""
    n, size = len(source), source.dtype.itemsize
    if rule.inverts or rule.combine == "least" or n * n * size <= 2 * tuning.SMALL_MATRIX_BYTES:
        return n
    if source.measure.is_precomputed:
        return n if n <= tuning.CENTRED_MATRIX_ROWS else tuning.SWEPT_MATRIX_ROWS
    sample = source.fetch(np.arange(0, n, 1 + n // 512))
    if not (sample.symmetric or _is_symmetric(sample.take(np.arange(min(32, len(sample)))))):
        return n
    if nominal_pair_cost(sample) < tuning.SWEPT_PAIR_NS:
        return min(2 * n // 3, tuning.SWEPT_MATRIX_ROWS)
    return n if n * n * size <= 2 * tuning.DEAR_MATRIX_BYTES else min(n - 1, isqrt(tuning.DEAR_MATRIX_BYTES // 4))


def _is_symmetric(sample: Source) -> bool:
    """Tell whether a function gives the same both ways round. A matrix takes each pair in the order of the rows."""
    square = sample.with_undefined(0).matrix(sample)
    return bool(np.allclose(square, square.T, rtol=1e-6, atol=0))


def _cells(source: Source, rule: Rule, dtype: np.dtype[Any]) -> Floats:
    n = len(source)
    require_memory(
        1.05 * n * (n - 1) / 2 * (dtype.itemsize + source.dtype.itemsize * (dtype != source.dtype)),
        f"the distances that {rule.name} linkage needs between {n:,} rows",
        f"{option('method', 'ward')} and {option('method', 'average')} need no matrix."
        if rule.inverts
        else f"Free some, or use {option('method', 'single')} or {option('method', 'kmedoids')}.",
    )
    cells = padded_cells(n, dtype)
    if dtype == source.dtype:
        return source.condensed(cells)
    cells[:] = source.condensed()
    return cells


def _square(cells: Floats, wide: bool, options: Options) -> float:
    """Square the distances in place, and return their unit."""
    pieces = np.array_split(cells, 1 + len(cells) // tuning.CACHED_VALUES)
    unit = _unit(np.array(run([piece.max for piece in pieces], options)), wide)

    def square(piece: Floats) -> None:
        np.square(np.divide(piece, unit, out=piece), out=piece)

    run([partial(square, piece) for piece in pieces], options)
    return unit
