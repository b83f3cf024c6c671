"""SciPy's linkage matrix for any source, by the route that suits the method and the rows.

Trees grow in rounds. A round lists the nearest few of every cluster in one sweep, makes all the merges that those
lists prove right, and contracts. Once a round merges few (ties, long chains), the rest is done by searching, which
keeps the worst case quadratic.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.candidates import from_centres
from distal.cluster.hierarchy.condensed_matrix import contract, from_cells, padded_cells
from distal.cluster.hierarchy.lance_williams import RULES, Clusters, Merges, Rule
from distal.cluster.hierarchy.rounds import merge_round
from distal.cluster.hierarchy.spanning_tree import spanning_tree
from distal.cluster.hierarchy.square_matrix import merge_all
from distal.cluster.hierarchy.union_find import root
from distal.cluster.methods import ALIASES
from distal.cluster.preconditions import check_own_measure, defined, too_large, unit_of
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.engine.local import euclidean_rows
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.source import Source
from distal.engine.sweep import run
from distal.errors import DistalError, named, option, unknown, warn

#: Centred rules square the distances, in a unit near the largest. Where the least then underflow, the unit is lowered
#: by this factor, which leaves the largest square just room for its sums in float64.
_WIDENING = 2.0**-480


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
    if rule.combine == "least" and n > tuning.SQUARE_SINGLE_ROWS:
        pairs, heights = spanning_tree(source)
    else:
        pairs, heights = _centred_merges(source, rule) if rule.centred else _merges(source, rule, False)[0]
    if len(heights) < n - 1 or not heights.max() < np.inf:
        raise too_large()
    order = np.arange(n - 1) if rule.inverts else np.argsort(heights, kind="stable")
    linkage = np.empty((n - 1, 4))
    label_merges(pairs, heights, order, np.arange(2 * n - 1), linkage)
    return linkage


@kernel
def label_merges(pairs: Ints, heights: Doubles, order: Ints, parent: Ints, linkage: Doubles) -> None:
    """Fill in SciPy's matrix, given one row from each side of every merge. `parent` counts from 0 up to 2n - 1."""
    n = len(linkage) + 1
    for step in range(n - 1):
        merge = order[step]
        a, b = root(parent, pairs[merge, 0]), root(parent, pairs[merge, 1])
        parent[a] = parent[b] = n + step
        size = (1.0 if a < n else linkage[a - n, 3]) + (1.0 if b < n else linkage[b - n, 3])
        for column, value in enumerate((min(a, b), max(a, b), heights[merge], size)):
            linkage[step, column] = value


def _centred_merges(source: Source, rule: Rule) -> Merges:
    """Return the merges with their heights, which are the roots of their costs."""
    for wide in (False, True):
        (pairs, costs), unit = _merges(source, rule, wide)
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


def _merges(source: Source, rule: Rule, wide: bool) -> tuple[Merges, float]:
    """Return the merges and, for a centred rule, the unit of the distances that were squared."""
    n, options = len(source), source.options
    if n <= tuning.SQUARE_ROWS:
        cells = source.condensed()
        unit = _unit(cells.max(keepdims=True), wide) if rule.centred else np.inf
        return merge_all(Clusters.of(rule, n, cells=cells), options, 1 / unit), unit
    if (points := _points(source, rule)) is not None:
        unit = _unit(points, wide)
        clusters = Clusters.of(rule, n, points=np.divide(points, unit, order="C"))
    else:
        cells = _cells(source, rule, np.dtype(float) if wide else source.dtype)
        unit = _square(cells, wide, options) if rule.centred else 1.0
        clusters = Clusters.of(rule, n, cells=cells)
    pairs, costs = map(np.concatenate, zip(*_rounds(clusters, options, rough=not wide), strict=True))
    return (pairs, costs), unit


def _unit(values: Floats, wide: bool) -> float:
    return max(unit_of(values) * (_WIDENING if wide else 1), 2.0**-1000)


def _points(source: Source, rule: Rule) -> Any:
    """Return coordinates, if the rule can work on them and they are quicker or far smaller than the matrix."""
    if not rule.centred or source.measure.geometry != "E" or (points := source.points()) is None:
        return None
    n, columns = points.shape
    if rule.ward:
        widest = (n - 1) / 2
    else:
        widest = n / tuning.CENTROID_ROWS_PER_COLUMN if n <= tuning.SQUARE_CENTROID_ROWS else tuning.CENTROID_COLUMNS
    return points if columns <= widest or n > tuning.CENTRED_MATRIX_ROWS else None


def _cells(source: Source, rule: Rule, dtype: np.dtype[Any]) -> Floats:
    n = len(source)
    require_memory(
        1.05 * n * (n - 1) / 2 * (dtype.itemsize + source.dtype.itemsize * (dtype != source.dtype)),
        f"the distances that {rule.name} linkage needs between {n:,} rows",
        "Single linkage needs no matrix, nor does Ward on complete rows under a Euclidean measure; "
        f"{option('method', 'kmedoids')} samples.",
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


def _rounds(clusters: Clusters, options: Options, rough: bool) -> Iterator[Merges]:
    """Yield each round's merges. Coordinates are swept `rough`, in float32, while that tells the nearest apart."""
    rule, from_matrix = clusters.rule, not clusters.from_centres
    rough, searches = rough and not from_matrix, rule.inverts
    while (n := len(clusters.size)) > 1:
        if from_matrix and n <= (tuning.SQUARE_CENTROID_ROWS if rule.inverts else tuning.SQUARE_ROWS):
            yield merge_all(clusters, options)
            return
        searches = searches or n <= tuning.SEARCHED_CLUSTERS
        length = 3 if rule.inverts else min(max(n // 1000, 4), 16)
        listed = from_cells if from_matrix else partial(from_centres, rough=rough)
        yield (merges := merge_round(clusters, listed(clusters, length, options), searches, options))
        if searches:
            return
        clusters = contract(clusters, options) if from_matrix else clusters.renumbered(clusters.survivors())
        if len(merges[1]) < tuning.MERGED_SHARE * n:
            rough, searches = False, not rough
