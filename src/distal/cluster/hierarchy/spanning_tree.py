"""A minimum spanning tree from searches for neighbours, with no matrix: single linkage, HDBSCAN and DBSCAN.

With `cores`, an edge is as long as the largest of its distance and its two rows' core distances.
"""

import math
from collections.abc import Callable

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.boruvka import (
    Forest,
    Leads,
    join_components,
    link_pairs,
    named_by_first_rows,
    offer_leads,
    offer_listed,
)
from distal.cluster.partition import members
from distal.cluster.preconditions import is_boxed, too_large, unit_of
from distal.compiler.kernel import Doubles, Ints
from distal.engine.search.graph import NeighbourGraph, neighbour_graph
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress, spans
from distal.formulas.sphere import radius_of

Edges = tuple[Ints, Doubles]

#: Coordinates within this many powers of two from 1 have differences whose squares neither overflow nor underflow.
_SAFE_EXPONENT = 450


def spanning_tree(source: Source, cores: Doubles | None = None, listed: NeighbourGraph | None = None) -> Edges:
    """Return the two rows of each edge, and its length. From an inexact list of neighbours, the tree is inexact too."""
    n = len(source)
    cores = np.zeros(n) if cores is None else cores
    if (points := _few_coordinates(source)) is not None:
        pairs = _pairs_among_points(source, points, cores, np.arange(n), math.inf)
        lengths = np.maximum(source.paired(*pairs.T), np.maximum(*cores[pairs.T]))
    else:
        listed = listed or neighbour_graph(source, min(tuning.SPANNING_NEIGHBOURS, n - 1))
        pairs, lengths = _Searches(source, cores, np.arange(n), listed).edges()
    if len(pairs) < n - 1 or not lengths.max() < math.inf:
        raise too_large()
    return pairs, lengths


def linked_groups(source: Source, radius: float, groups: Positions, among: Positions) -> Positions:
    """Join groups wherever two of these rows are at most `radius` apart. Each row's group is named by its first row."""
    # With these cores, any edge within the radius is as good as another, so a search can stop at the first.
    groups, cores = groups.copy(), np.full(len(among), min(radius, 2.0**_SAFE_EXPONENT))
    if not (component := named_by_first_rows(groups[among])).any():
        return groups
    source = source if len(among) == len(source) else source.take(among)
    if (points := _few_coordinates(source)) is not None:
        # Coordinates round otherwise than the measure, which decides the pairs that are at about the radius.
        doubt = max(1e-7, 100 * float(np.finfo(source.dtype).eps))
        pairs = _pairs_among_points(source, points, cores * (1 - doubt), component, radius * (1 + doubt))
        within = source.paired(*pairs.T) <= radius
        link_pairs(among[pairs[within]], groups)
        if within.all():
            return groups
    pairs, lengths = _Searches(source, cores, named_by_first_rows(groups[among]), None, radius).edges()
    link_pairs(among[pairs[lengths <= radius]], groups)
    return groups


def has_few_coordinates(source: Source) -> bool:
    """Tell whether the rows are points with so few coordinates that packets of them are the quickest search."""
    if len(source) < tuning.PACKET_ROWS or not source.local or source.lacking().any():
        return False
    columns = math.inf if (one := source.take(np.arange(1)).points()) is None else one.shape[1]
    return columns <= tuning.PACKET_COLUMNS and len(source) >= tuning.PACKET_GROWTH**columns


def _few_coordinates(source: Source) -> Floats | None:
    if not has_few_coordinates(source) or (points := source.points()) is None:
        return None
    return points if np.isfinite(points).all() and np.abs(np.frexp(points)[1]).max() <= _SAFE_EXPONENT else None


def _squared_chords(source: Source, distances: Doubles) -> Doubles:
    """Return the squared distances between `points` that these distances stand for."""
    if source.measure.geometry == "arc":
        diameter = 2 * radius_of(source.measure)
        distances = diameter * np.sin(np.minimum(distances / diameter, math.pi / 2))
    with np.errstate(over="ignore"):
        return distances if source.measure.geometry == "E2" else np.square(distances)


def _pairs_among_points(source: Source, points: Floats, cores: Doubles, component: Positions, limit: float) -> Ints:
    from distal.cluster.hierarchy.packet_search import spanning_pairs

    if limit < math.inf:
        limit = math.nextafter(_squared_chords(source, np.array([limit]))[0] * (1 + 1e-12), math.inf)
    return spanning_pairs(points, _squared_chords(source, cores), component, limit, source.options)


class _Searches:
    """Boruvka's algorithm under any measure.

    Components are joined for as long as the rows' lists show which edge is shortest. Only the rows whose lists have
    run out, and that could still matter, are searched again. Edges past `limit` are not wanted.
    """

    def __init__(
        self,
        source: Source,
        cores: Doubles,
        component: Positions,
        listed: NeighbourGraph | None,
        limit: float = math.inf,
    ) -> None:
        n = len(source)
        self.source, self.cores, self.limit, self.forest = source, cores, limit, Forest.of(component)
        self.is_exact, self.offers = listed is None or listed.exact, []
        unknown = cores.copy() if self.is_exact else np.full(n, math.inf)
        if listed is not None:
            near, distances = np.ascontiguousarray(listed.indices), np.ascontiguousarray(listed.distances)
            used = np.zeros(n, np.intp)
            runs = spans(n, tuning.SORTED_PAIRS_PER_CALL // near.shape[1])
            self.offers = [offer_listed.bind(run, self.forest, near, distances, cores, used) for run in runs]
            np.fmax(unknown, distances[:, -1], out=unknown)
        self.leads = Leads(np.full(n, -1), np.zeros(n), unknown)

    def edges(self) -> Edges:
        """Return the edges that join the components."""
        forest, lacking = self.forest, math.inf
        search = self._search if self.is_exact else self._probe
        while forest.lacking():
            offer_leads(forest, self.leads)
            for offer in self.offers:
                offer()
            if not join_components(forest):
                if lacking == (lacking := forest.lacking()):
                    break
                search()
        return forest.edges()

    def _search(self) -> None:
        """Make each component but the largest sure of its shortest edge, which at least halves their number."""
        forest, unknown, source = self.forest, self.leads.unknown, self.source
        n, component, sizes = len(source), forest.component, np.bincount(forest.component)
        doubtful = (unknown < forest.shortest[component]) & (unknown <= self.limit) & (component != sizes.argmax())
        if not len(rows := np.flatnonzero(doubtful)):
            return
        is_few = forest.lacking() < min(tuning.PRIM_COMPONENTS, n // tuning.PRIM_COMPONENT_ROWS)
        if is_few and len(rows) > tuning.PRIM_COMPONENT_ROWS * forest.lacking():
            facing = _facing(source, component, self.cores)
            across = (len(facing) ** 2 - np.square(np.bincount(component[facing]), dtype=float).sum()) / 2
            searched = tuning.PAIRS_PER_BOX_SEARCH * n if is_boxed(source) else tuning.BORUVKA_SWEEPS * len(rows) * n
            if across < searched:
                with progress(source.options, "joining", forest.lacking()) as advance:
                    self._prim(facing, advance)
                return
        if 2 * len(rows) > n:
            rows, found = np.arange(n), source.nearest(1, None, (component, component))
        else:
            found = source.nearest(1, source.take(rows), (component[rows], component))
        nearest, lengths = found[0][:, 0], np.maximum(found[1][:, 0], self.cores[rows])
        # A row that is farther, but has a smaller core distance, may give a shorter edge.
        unsure = self.cores[nearest] > lengths
        again = np.flatnonzero(unsure & (lengths < forest.shortest[component[rows]]))
        nearest[again], lengths[again] = self._shortest_edges(rows[again], np.arange(n))
        unsure[again] = False
        self._note(rows[~unsure], nearest[~unsure], lengths[~unsure])
        unknown[rows] = np.fmax(unknown[rows], lengths)

    def _probe(self) -> None:
        """Find some short edges out of the pieces into which an inexact graph falls, by searching for a few rows each.

        The rows that they find search back, which brings both ends nearer to where the pieces face each other.
        """
        source, component, n = self.source, self.forest.component, len(self.source)
        pieces, budget = self.forest.lacking() + 1, tuning.PROBED_ROWS
        drawn = np.random.default_rng(0).permutation(n)
        drawn = drawn[np.argsort(component[drawn], kind="stable")]
        turn = np.arange(n) - np.searchsorted(component[drawn], component[drawn])
        rows = np.sort(drawn[turn < np.clip(budget // pieces, 1, tuning.PROBED_ROWS_PER_PIECE)])
        # Very many pieces look only among each other, and a sample of the rows.
        among = np.arange(n) if pieces <= budget else np.union1d(rows, np.arange(0, n, 1 + len(rows) // budget))
        targets = source if len(among) == n else source.take(among)
        for _ in range(2):
            nearest, distances = targets.nearest(1, source.take(rows), (component[rows], component[among]))
            nearest = among[nearest[:, 0]]
            self._note(rows, nearest, np.maximum.reduce([distances[:, 0], self.cores[rows], self.cores[nearest]]))
            rows = np.unique(nearest)

    def _note(self, rows: Positions, partners: Positions, lengths: Floats) -> None:
        self.leads.partner[rows], self.leads.length[rows] = np.where(lengths <= self.limit, partners, -1), lengths

    def _shortest_edges(self, rows: Positions, among: Positions) -> tuple[Positions, Doubles]:
        """Return each of these rows' shortest edge to one of some others, in another component, from all distances."""
        partners, lengths = np.empty(len(rows), np.intp), np.empty(len(rows))
        source, cores, component = self.source, self.cores, self.forest.component
        targets = source.take(among) if len(rows) and len(among) < len(source) else source
        for block in spans(len(rows), max(16, tuning.DISTANCES_PER_BLOCK // len(among))):
            edges = np.maximum(targets.matrix(source.take(rows[block])), cores[among])
            edges[component[rows[block], None] == component[among]] = math.inf
            partners[block], lengths[block] = among[edges.argmin(axis=1)], edges.min(axis=1)
        return partners, np.maximum(lengths, cores[rows])

    def _prim(self, rest: Positions, advance: Callable[[float], None]) -> None:
        """Join all components by growing from the largest, which measures each pair of these rows across two once."""
        source, cores, forest = self.source, self.cores, self.forest
        outside = source if len(rest) == len(source) else source.take(rest)
        start, shortest = np.zeros(len(rest), np.intp), np.full(len(rest), np.inf)
        joining, waiting = np.bincount(forest.component[rest]).argmax(), np.ones(len(rest), bool)
        for edge in range(forest.found[0], len(forest.lengths)):
            inside = forest.component[rest] == joining
            joined = rest[inside]
            waiting[inside], shortest[inside] = False, np.inf
            if waiting.mean() < 0.9:
                rest, start, shortest, waiting = rest[waiting], start[waiting], shortest[waiting], waiting[waiting]
                outside = source.take(rest)
            nearest, distances = outside.closest(source.take(joined))
            nearest, lengths = joined[nearest], np.maximum(distances, cores[rest])
            closer = waiting & (lengths < shortest)
            again = np.flatnonzero(closer & (cores[nearest] > lengths))
            nearest[again], lengths[again] = self._shortest_edges(rest[again], joined)
            closer &= lengths < shortest
            start[closer], shortest[closer] = nearest[closer], lengths[closer]
            end = shortest.argmin()
            forest.pairs[edge], forest.lengths[edge] = (start[end], rest[end]), shortest[end]
            joining = forest.component[rest[end]]
            advance(1)
        forest.found[0] = len(forest.lengths)


def _facing(source: Source, component: Positions, cores: Doubles) -> Positions:
    """Return the rows that could end the shortest edge between two components; all, unless there are coordinates.

    Along the line between two components' means, no pair is farther apart than it is in space. So a row is out if it
    lies farther along that line from the other component than the edge between the two most advanced rows is long.
    """
    numbers = np.unique(component, return_inverse=True)[1]
    if numbers.max() >= tuning.FACING_COMPONENTS or not source.local or (given := source.points()) is None:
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
    floors = cores[foremost] if source.measure.geometry != "E2" else np.sqrt(cores[foremost])
    edges = np.maximum(edges, np.maximum(floors, floors.T) / unit)
    least = -reach.T - 1.001 * edges * apart - 1e-9 * np.abs(along).max()
    np.fill_diagonal(least, np.inf)
    return np.flatnonzero((advance >= least[numbers]).any(axis=1))
