"""Single linkage, which is a minimum spanning tree, from searches for neighbours: no matrix."""

import numpy as np

from distal.cluster.partition import members
from distal.cluster.rows import is_boxed, too_large, unit_of
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress
from distal.kernels.cpu import host
from distal.kernels.forest import joining_kernel
from distal.kernels.jit import addresses

#: Neighbours listed for each row.
_LISTED = 12
#: Prim's algorithm costs a search a component, so it takes over only from this few, of at least this mean size.
_FEW_COMPONENTS, _LARGE = 256, 64
#: The most components that are screened pair by pair; and the pairs that cost as much as a row's search of boxes.
_FACES, _BOXED = 64, 2_000


def spanning_tree(source: Source) -> tuple[Positions, Floats]:
    """Return the two rows of each edge, and its length.

    Boruvka's algorithm joins each component to its nearest for as long as lists of the rows' nearest show which that
    is. Only the rows whose lists have run out, and that could still matter, are searched again.
    """
    n = len(source)
    near, distances = source.nearest(min(_LISTED, n - 1))
    near, distances = np.ascontiguousarray(near), distances.astype(np.float64, order="C")
    component, pairs, lengths = np.arange(n), np.empty((n - 1, 2), np.intp), np.empty(n - 1)
    edges, doubtful = np.zeros(1, np.intp), np.zeros(n, bool)
    (place, parent, start), (shortest, unlisted) = np.empty((3, n), np.intp), np.empty((2, n))
    arguments = addresses(near=near, distances=distances, component=component, pairs=pairs, lengths=lengths)
    arguments |= addresses(place=place, parent=parent, start=start, shortest=shortest, unlisted=unlisted)
    arguments |= addresses(count=edges, doubtful=doubtful) | {"n": n, "listed": near.shape[1]}
    while True:
        before, place[:] = edges[0], 0
        joining_kernel(host())(arguments)
        if (count := int(edges[0])) == n - 1:
            return pairs, lengths
        if count == before:
            raise too_large()
        if n - count <= min(_FEW_COMPONENTS, n // _LARGE):
            rows = _facing(source, component)
            if len(rows) ** 2 < _BOXED * n or not is_boxed(source):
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
    lies farther along that line from the whole other component than the two foremost rows are from each other.
    """
    numbers = np.unique(component, return_inverse=True)[1]
    if numbers.max() >= _FACES or (given := source.points()) is None:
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
