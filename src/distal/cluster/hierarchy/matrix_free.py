"""The merges of a tree whose matrix is too large. Rounds merge the clusters until theirs is not.

Each round sweeps the pairs of rows, and folds their distances into costs between clusters. Most rounds list each
cluster's nearest, which about halves the clusters. Where one cluster takes in the others one by one, lists prove few
merges. A round then grows the tree of the clusters that merge first, from a matrix of just those.
"""

from collections.abc import Iterator

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.candidates import TIED, Candidates
from distal.cluster.hierarchy.cluster_distances import ClusterDistances, Members, swept_like
from distal.cluster.hierarchy.condensed_matrix import padded_cells
from distal.cluster.hierarchy.lance_williams import Clusters, Merges, Rule
from distal.cluster.hierarchy.lazy_round import merge_lazily
from distal.cluster.hierarchy.rounds import all_merges
from distal.cluster.preconditions import too_large
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.engine.machine import require_memory
from distal.engine.source import Positions, Source
from distal.engine.sweep import progress, spans
from distal.engine.tiled import TiledSource
from distal.errors import DistalError, option

#: The most rows that are swept. So many take an hour or more on a few cores, and the time grows as their square.
MAX_SWEPT_ROWS = 1_000_000


def swept_merges(source: Source, rule: Rule, sizes: Floats, scale: float, most: int) -> Iterator[Merges]:
    """Yield each round's merges, with no matrix of over `most` clusters. Each row stands for so many equal ones.

    Under Ward's rule the distances are multiplied by `scale`, and squared.
    """
    if (n := len(source)) > MAX_SWEPT_ROWS:
        raise DistalError(
            f"{rule.name} linkage measures every pair of these rows several times, so it takes at most "
            f"{MAX_SWEPT_ROWS:,} distinct rows, and there are {n:,}. Give a sample, or use "
            f"{option('method', 'single')} or {option('method', 'kmedoids')}."
        )
    clusters = Clusters.of(rule, sizes)
    require_memory(
        4 * most**2, f"the distances between {most:,} clusters", f"Free some, or use {option('method', 'kmedoids')}."
    )
    rows = source if isinstance(source, TiledSource) else source.fetch(np.arange(n))
    assert isinstance(rows, TiledSource)
    weights = clusters.size.copy() if rule.by_size else np.ones(n)
    costs, by_lists = _measured(rows, np.arange(n + 1), weights, clusters, scale), True
    while (count := len(costs)) > most:
        if by_lists:
            candidates = _of_rows(source, clusters, scale) if count == n else _of_clusters(source, costs, clusters)
            merges = merge_lazily(clusters, candidates, costs)
            floors = np.minimum(candidates.bound, candidates.costs[:, 0])
            del candidates
            if not len(merges[1]):
                raise too_large()
        else:
            merges = _lowest_merges(source, costs, clusters, np.argsort(floors, kind="stable")[:most])
        yield merges
        is_enough = len(merges[1]) >= tuning.SWEPT_MERGES_SHARE * most
        by_lists, kept = by_lists == is_enough, clusters.survivors()
        costs, clusters = _regrouped(costs, clusters)
        floors = floors[kept]
    # A cluster that takes in the others one by one then meets them along the rows of the matrix, not down its columns.
    pairs, heights = _tree_of(source, costs, clusters, np.argsort(floors, kind="stable"))
    yield clusters.leaf[pairs], heights


def _measured(rows: TiledSource, starts: Ints, weights: Doubles, clusters: Clusters, scale: float) -> ClusterDistances:
    members = Members(starts, weights, clusters.size, clusters.spread, clusters.ward_weight)
    return ClusterDistances(rows, members, clusters.rule, scale)


def _regrouped(costs: ClusterDistances, clusters: Clusters) -> tuple[ClusterDistances, Clusters]:
    """Return the clusters that remain, with the rows of each brought together."""
    members, holders, kept = costs.members, clusters.holders(), clusters.survivors()
    parts = np.argsort(holders, kind="stable")
    rows, starts = members.rows_of(parts)
    shares = 1 if clusters.rule.by_size else np.repeat(clusters.share[parts], np.diff(starts))
    weights = members.weights[rows] * shares
    starts, rest = starts[np.append(holders[parts].searchsorted(kept), len(parts))], clusters.renumbered(kept)
    return _measured(costs.rows.take(rows), starts, weights, rest, costs.scale), rest


def _nearest(source: Source) -> tuple[Ints, Doubles]:
    near, found = source.nearest(min(tuning.SWEPT_CANDIDATES, len(source) - 1))
    return np.ascontiguousarray(near), np.where(near < 0, np.inf, found.astype(float))


def _of_clusters(source: Source, costs: ClusterDistances, clusters: Clusters) -> Candidates:
    """List each cluster's nearest."""
    near, found = _nearest(swept_like(source, costs))
    return Candidates(near, found, clusters.size[near], found[:, -1].copy())


def _of_rows(source: Source, clusters: Clusters, scale: float) -> Candidates:
    """List each row's nearest, by whichever search is quickest."""
    near, found = _nearest(source)
    if not clusters.rule.ward:
        return Candidates(near, found, clusters.size[near], found[:, -1].copy())
    # These are the costs to single rows. To one that stands for several they are lower bounds, and count as stale.
    found = np.square(found * scale) / (clusters.ward_weight[:, None] + 0.5)
    return Candidates(near, found, np.ones(near.shape), found[:, -1].copy())


def _tree_of(source: Source, costs: ClusterDistances, clusters: Clusters, some: Positions) -> Merges:
    """Return the merges of some clusters among themselves, as pairs of slots."""
    part, cells = costs.take(some), padded_cells(len(some), costs.dtype)
    # The cells hold distances, which Ward's weights have yet to turn into costs.
    part.members.ward_weight[:] = 0.5
    among = Clusters.of(clusters.rule, clusters.size[some], cells=swept_like(source, part).condensed(cells))
    among.height[:] = clusters.height[some]
    pairs, heights = all_merges(among, source.options)
    if len(heights) < len(some) - 1 or not heights.max(initial=0) < np.inf:
        raise too_large()
    return some[pairs], heights


def _lowest_merges(source: Source, costs: ClusterDistances, clusters: Clusters, some: Positions) -> Merges:
    """Merge some clusters among themselves, in place, for as long as none of the others could come first."""
    pairs, heights = _tree_of(source, costs, clusters, some)
    order = np.argsort(heights, kind="stable")
    pairs, heights = pairs[order], heights[order]
    others, outside = np.delete(np.arange(len(costs)), some), np.full(len(costs), np.inf)
    asking = swept_like(source, costs.take(some))
    with progress(source.options, "", len(others)) as advance:
        for run in spans(len(others), len(some)):
            found = swept_like(source, costs.take(others[run.start : run.stop])).nearest(1, asking)[1]
            outside[some] = np.fmin(outside[some], found[:, 0])
            advance(len(run))
    count = 0
    for run in spans(len(heights), tuning.REPLAYED_MERGES):
        if count == run.start:
            count += replay_merges(clusters, pairs[run.start : run.stop], heights[run.start : run.stop], outside)
    return clusters.leaf[pairs[:count]], heights[:count]


@kernel
def replay_merges(clusters: Clusters, pairs: Ints, heights: Doubles, outside: Doubles) -> int:
    """Make merges in order, up to the first that a cluster `outside` could come before. Return how many.

    `outside` has a lower bound on each slot's cost to all the clusters that these merges took no account of.
    """
    for merge in range(len(heights)):
        first, second = clusters.holder(pairs[merge, 0]), clusters.holder(pairs[merge, 1])
        low, high, cost = min(first, second), max(first, second), heights[merge]
        if cost > min(outside[low], outside[high]) * (1 + TIED):
            return merge
        outside[high] = clusters.least_cost(low, high, cost, outside[low], outside[high], 1.0)
        clusters.height[high] = cost
        clusters.merge_unmeasured(low, high, cost)
    return len(heights)
