"""Single linkage, which is a minimum spanning tree, from searches for neighbours: no matrix."""

import math
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.union_find import root
from distal.cluster.partition import members
from distal.cluster.preconditions import is_boxed, too_large, unit_of
from distal.compiler.kernel import Doubles, Flags, Ints, kernel
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress


class Forest(NamedTuple):
    """The edges so far, as their two rows and lengths; and each row's component, named by one of its rows."""

    pairs: Ints
    lengths: Doubles
    component: Ints


class Workspace(NamedTuple):
    """Room for `boruvka`, with a place for each row."""

    #: For each row, how far its list is used up. It starts at 0.
    place: Ints
    #: For each component: its parent in this pass; its shortest listed edge, and the row that it starts from; and the
    #: least that an edge can be from those of its rows whose lists are used up.
    parent: Ints
    start: Ints
    shortest: Doubles
    unlisted: Doubles


@kernel
def boruvka(forest: Forest, count: int, near: Ints, distances: Doubles, work: Workspace, doubtful: Flags) -> int:
    """Add edges to the `count` that there are, until no component is sure of its shortest. Return the new count.

    It goes by each row's list of `near` rows. A row is left `doubtful` if its list ends short of its component's edge.
    """
    (n, length), component, place, before = near.shape, forest.component, work.place, -1
    while count > before:
        before = count
        for row in range(n):
            work.shortest[row] = work.unlisted[row] = math.inf
            work.start[row], work.parent[row] = -1, component[row]
        for row in range(n):
            own, at = component[row], place[row]
            while at < length and (near[row, at] < 0 or component[near[row, at]] == own):
                at += 1
            place[row] = at
            if at == length:
                work.unlisted[own] = min(work.unlisted[own], distances[row, length - 1])
            elif distances[row, at] < work.shortest[own]:
                work.shortest[own], work.start[own] = distances[row, at], row
        for own in range(n):
            row = work.start[own]
            if row >= 0 and work.shortest[own] <= work.unlisted[own]:
                other = near[row, place[row]]
                ours, theirs = root(work.parent, own), root(work.parent, other)
                if ours != theirs:  # Equal lengths could close a ring.
                    work.parent[ours] = theirs
                    forest.pairs[count, 0], forest.pairs[count, 1] = row, other
                    forest.lengths[count] = work.shortest[own]
                    count += 1
        for row in range(n):
            doubtful[row] = place[row] == length and distances[row, length - 1] < work.shortest[component[row]]
            component[row] = root(work.parent, row)
    return count


def spanning_tree(source: Source) -> tuple[Ints, Doubles]:
    """Return the two rows of each edge, and its length.

    Boruvka's algorithm joins each component to its nearest for as long as lists of the rows' nearest show which that
    is. Only the rows whose lists have run out, and that could still matter, are searched again.
    """
    n, count = len(source), 0
    near, found = source.nearest(min(tuning.SPANNING_NEIGHBOURS, n - 1))
    near, distances, doubtful = np.ascontiguousarray(near), found.astype(np.float64, order="C"), np.zeros(n, bool)
    pairs, lengths, component = forest = Forest(np.empty((n - 1, 2), np.intp), np.empty(n - 1), np.arange(n))
    work = Workspace(*np.empty((3, n), np.intp), *np.empty((2, n)))
    while True:
        work.place[:] = 0
        before, count = count, boruvka(forest, count, near, distances, work, doubtful)
        if count == n - 1:
            return pairs, lengths
        if count == before:
            raise too_large()
        if n - count <= min(tuning.PRIM_COMPONENTS, n // tuning.PRIM_COMPONENT_ROWS):
            rows = _facing(source, component)
            if len(rows) ** 2 < tuning.PAIRS_PER_BOX_SEARCH * n or not is_boxed(source):
                _prim(source if len(rows) == n else source.take(rows), component[rows], pairs[count:], lengths[count:])
                pairs[count:] = rows[pairs[count:]]
                return pairs, lengths
        # The largest component need not look: each of the others finds an edge, which at least halves their number.
        rows = np.flatnonzero(doubtful & (component != np.bincount(component).argmax()))
        if 2 * len(rows) > n:
            near[:], distances[:] = source.nearest(1, None, (component, component))
        else:
            near[rows], distances[rows] = source.nearest(1, source.take(rows), (component[rows], component))


def _facing(source: Source, component: Positions) -> Positions:
    """Return the rows that could end the shortest edge between two components; all, unless there are coordinates.

    Along the line between two components' means, no pair is farther apart than it is in space. So a row is out if it
    lies farther along that line from the other component than the two most advanced rows are from each other.
    """
    numbers = np.unique(component, return_inverse=True)[1]
    if numbers.max() >= tuning.FACING_COMPONENTS or (given := source.points()) is None:
        return np.arange(len(source))
    unit, groups = unit_of(given), members(numbers)
    points = given / unit
    points -= points[0]
    means = np.array([points[rows].mean(axis=0) for rows in groups])
    along = np.einsum("ij,kj->ik", points, means)
    # Each row's advance towards each component, times the distance between their means.
    advance = along - np.take_along_axis(along, numbers[:, None], 1)
    foremost = np.array([rows[advance[rows].argmax(axis=0)] for rows in groups])
    reach = np.take_along_axis(advance, foremost, 0)
    edges, apart = (np.linalg.norm(ends - ends.swapaxes(0, 1), axis=2) for ends in (points[foremost], means[None]))
    least = -reach.T - 1.001 * edges * apart - 1e-9 * np.abs(along).max()
    np.fill_diagonal(least, np.inf)
    return np.flatnonzero((advance >= least[numbers]).any(axis=1))


def _prim(source: Source, component: Positions, pairs: Positions, lengths: Floats) -> None:
    """Join the components by growing from the largest, which measures each pair across two of them once."""
    rest, outside = np.arange(len(source)), source
    start, shortest = np.zeros(len(rest), np.intp), np.full(len(rest), np.inf)
    joining, waiting = np.bincount(component).argmax(), np.ones(len(rest), bool)
    with progress(source.options, "joining", len(lengths)) as advance:
        for edge in range(len(lengths)):
            inside = component[rest] == joining
            joined = rest[inside]
            waiting[inside], shortest[inside] = False, np.inf
            if waiting.mean() < 0.9:
                rest, start, shortest, waiting = rest[waiting], start[waiting], shortest[waiting], waiting[waiting]
                outside = source.take(rest)
            nearest, distances = outside.closest(source.take(joined))
            closer = waiting & (distances < shortest)
            start[closer], shortest[closer] = joined[nearest[closer]], distances[closer]
            end = shortest.argmin()
            pairs[edge], lengths[edge], joining = (start[end], rest[end]), shortest[end], component[rest[end]]
            advance(1)
