"""Ward's tree from neighbour graphs at a stated recall.

It grows in the rounds of the exact tree, and takes each round's lists to be complete. Every round searches the
clusters' centres anew, so it does not matter that a graph is in pieces. Once an exact search is as fast, the rest of
the tree is exact. A merge always costs what it adds to the sum of squares, though a cheaper one may have been missed.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.candidates import Candidates, from_neighbours
from distal.cluster.hierarchy.lance_williams import RULES, Clusters, Merges, joined_merges
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.numbering import linkage_of
from distal.cluster.hierarchy.rounds import all_merges, merge_round
from distal.cluster.hierarchy.ward_rotations import mended
from distal.cluster.preconditions import unit_of
from distal.compiler.kernel import Doubles, Floats, Ints
from distal.engine.local import euclidean_rows
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.rows.equal_rows import coinciding_rows
from distal.engine.search.graph import NeighbourGraph, approximate_graph
from distal.engine.source import Source
from distal.engine.sweep import run
from distal.errors import option, warn
from distal.tables.table import row_blocks

_WARD = RULES["ward"]
#: The clusters on each one's list.
_LISTED = 15
#: Past this ratio of the largest coordinate to a usual one, only the exact tree's care keeps the squares in range.
_WIDEST_RANGE = 2.0**100


def ward_on_graph(source: Source, recall: float, seed: int) -> tuple[Floats, NeighbourGraph | None]:
    """Return SciPy's Z, and a graph without lists that has the rounds' least recall; or None, if the tree is exact."""
    grown = _grown(source, recall, seed) if len(source) > tuning.SQUARE_ROWS and _has_centres(source) else None
    return grown or (quiet_linkage(source, "ward"), None)


def _has_centres(source: Source) -> bool:
    """Tell whether the rows are points of a Euclidean space. If not, and they are many, say that recall is no help."""
    geometry, gaps = source.measure.geometry, source.lacking().any()
    if geometry == "E" and not gaps:
        return True
    if geometry != "arc" and not source.measure.is_precomputed and len(source) > tuning.CENTRED_MATRIX_ROWS:
        cause = "rows with gaps have" if geometry == "E" else f"under {source.measure.name} there are"
        fix = "Fill the gaps" if geometry == "E" else "Use a Euclidean measure, such as chord for cosine"
        warn(
            f"{cause} no centres for ward to search, so {option('recall')} saves no time and the tree is exact. {fix}."
        )
    return False


def _centres(source: Source, rows: Ints) -> tuple[Doubles, float] | None:
    """Return these rows' coordinates about their median and in a unit near the largest, and that unit."""
    if (sample := source.take(rows[:: 1 + len(rows) // 64]).points()) is None:
        return None
    shape, origin = (len(rows), sample.shape[1]), np.median(sample, axis=0)
    if shape[1] > len(rows) / 2:
        return None
    require_memory(24 * shape[0] * shape[1], f"the centres of {len(rows):,} clusters", "Use fewer columns.")
    centres, blocks = np.empty(shape), list(row_blocks(shape, 1, tuning.KERNEL_BLOCK_CELLS))

    def place(block: slice) -> float:
        if (points := source.take(rows[block]).points()) is None:
            return math.inf
        with np.errstate(over="ignore"):
            return float(np.abs(np.subtract(points, origin, out=centres[block])).max())

    largest = np.array(run([partial(place, block) for block in blocks], source.options))
    with np.errstate(over="ignore"):
        if not largest.max() < _WIDEST_RANGE * np.median(np.abs(sample - origin).max(axis=1)):
            return None
    unit = unit_of(largest)
    run([partial(np.divide, centres[block], unit, centres[block]) for block in blocks], source.options)
    return centres, unit


def _grown(source: Source, recall: float, seed: int) -> tuple[Doubles, NeighbourGraph] | None:
    n, equal = len(source), coinciding_rows(source)
    leaves, sizes = (np.arange(n), np.ones(n)) if equal is None else (equal.firsts, equal.counts.astype(float))
    if (merged := _merged(source, leaves, sizes, recall, seed)) is None:
        return None
    placed = _centres(source, leaves)  # The rounds have overwritten theirs.
    assert placed
    pairs, costs = mended(merged[0], placed[0], sizes, source.options)
    rounds = [(leaves[pairs], np.sqrt(costs) * placed[1])]
    if equal is not None:
        rounds.insert(0, (np.column_stack(equal.repeats()), np.zeros(n - len(leaves))))
    no_lists = np.empty((n, 0), np.intp), np.empty((n, 0))
    return linkage_of(*joined_merges(rounds)), NeighbourGraph(*no_lists, merged[1], exact=False)


def _merged(source: Source, rows: Ints, sizes: Doubles, recall: float, seed: int) -> tuple[Merges, float] | None:
    """Return the merges of these rows and the least recall of a round, or None if no round would be approximate."""
    if (placed := _centres(source, rows)) is None:
        return None
    clusters, options = Clusters.of(_WARD, sizes, points=placed[0]), source.options
    # As in the exact tree, centres are searched in float32 for as long as that tells the nearest apart.
    rounds, recalls, dtypes = list[Merges](), list[float](), [np.dtype(np.float32), np.dtype(np.float64)]
    while dtypes and (listed := _candidates(clusters, replace(options, dtype=dtypes[0]), recall, seed)):
        rounds.append(merge_round(clusters, listed[0], False, options))
        recalls.append(listed[1])
        del listed
        if len(rounds[-1][1]) < tuning.MERGED_SHARE * len(clusters.size):
            dtypes.pop(0)
        clusters = _contracted(clusters)
    if not rounds:
        return None
    return joined_merges([*rounds, all_merges(clusters, options, rough=len(dtypes) == 2)]), min(recalls)


def _candidates(clusters: Clusters, options: Options, recall: float, seed: int) -> tuple[Candidates, float] | None:
    """Return the clusters' lists and their recall, or None if an exact search is as fast."""
    centres, sizes = clusters.anchors, clusters.size if clusters.size.max() > 1 else None
    sweep = replace(options, undefined="raise", min_overlap=None)
    rows = euclidean_rows(centres.astype(options.dtype, copy=False), sweep, sizes=sizes)
    if (graph := approximate_graph(rows, _LISTED, recall, seed)) is None:
        return None
    return from_neighbours(clusters, centres, graph.indices, graph.distances), graph.recall


def _contracted(clusters: Clusters) -> Clusters:
    """Return the clusters that are left. Their centres move up within the old array, since a copy would be large."""
    kept, centres = clusters.survivors(), clusters.anchors
    for block in row_blocks((len(kept), centres.shape[1])):
        centres[: len(kept)][block] = centres[kept[block]] + clusters.offsets[kept[block]]
    rest = Clusters.of(_WARD, clusters.size[kept], points=centres[: len(kept)])
    return rest._replace(leaf=clusters.leaf[kept], height=clusters.height[kept])
