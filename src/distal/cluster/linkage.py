"""SciPy's linkage matrix for any source, by the route that suits the method and the rows.

Trees grow in rounds. A round lists the nearest few of every cluster in one sweep, makes all the merges that those
lists can vouch for, and contracts. Once a round merges few (ties, long chains), the rest is done by searching, which
keeps the worst case quadratic.
"""

from collections.abc import Iterator

import numpy as np

from distal.cluster import centres, square, triangle
from distal.cluster.clusters import METHODS, SINGLE, WARD, Clusters, Merges
from distal.cluster.merging import merge
from distal.cluster.rows import check_own_measure, defined, too_large, unit_of
from distal.cluster.spanning import spanning_tree
from distal.engine.machine import fits, require_memory
from distal.engine.options import Options
from distal.engine.source import Floats, Source
from distal.errors import DistalError, option, unknown, warn
from distal.kernels.cpu import host
from distal.kernels.forest import naming_kernel
from distal.kernels.jit import addresses

#: Up to this many clusters a square matrix lies in cache, and searching it beats any round.
_FEW = 1500
#: It beats the search for a spanning tree up to fewer; and up to more, the search of a triangle for the closest two.
_FEW_SINGLE, _FEW_CLOSEST = 1000, 8000
#: A round that merges less than this share of the clusters did not pay for its sweep.
_WORTHWHILE = 0.1
#: Centroid and median search all clusters after each merge. Past this many columns, cells are the quicker to read.
_NARROW = 100


def linkage_matrix(source: Source, method: str, trust_given: bool = True) -> Floats:
    """Return SciPy's Z. As in SciPy, a given matrix is by default trusted to be Euclidean where a method needs that."""
    trusted = source.measure.geometry == "E" or (trust_given and source.measure.family == "precomputed")
    if _code(method) >= WARD and not trusted:
        warn(
            f"{method} takes the distances to be Euclidean, and {source.measure.name} is not known to be. "
            f"{option('method', 'average')} suits any measure."
        )
    return _linkage(source, _code(method))


def _code(method: str) -> int:
    if not isinstance(method, str) or method.lower() not in METHODS:
        raise unknown("method for a tree", method, METHODS)
    return METHODS.index(method.lower())


def _linkage(source: Source, method: int) -> Floats:
    n, source = len(source), defined(source)
    if n < 2:
        raise DistalError(f"a tree joins at least 2 rows, and there {'is 1' if n else 'are none'}. Give more rows.")
    check_own_measure(source, for_a_tree=True)
    if method == SINGLE and n > _FEW_SINGLE:
        pairs, heights = spanning_tree(source)
    else:
        (pairs, heights), unit = _merges(source, method)
        if method >= WARD:
            heights = np.sqrt(heights) * unit
    if len(heights) < n - 1 or not heights.max() < np.inf:
        raise too_large()
    order = np.argsort(heights, kind="stable") if method <= WARD else np.arange(n - 1)
    linkage, parent = np.empty((n - 1, 4)), np.arange(2 * n - 1)
    naming_kernel(host())(
        addresses(pairs=pairs, heights=heights, order=order, parent=parent, linkage=linkage) | {"n": n}
    )
    return linkage


def _merges(source: Source, method: int) -> tuple[Merges, float]:
    """Return the merges and, where gaps are squares, the unit that keeps those in range."""
    if (n := len(source)) <= _FEW:
        cells = source.condensed()
        unit = max(unit_of(cells.max(keepdims=True)), 2.0**-1000) if method >= WARD else np.inf
        return square.merges(Clusters.of(method, n, cells=cells), source.options, 1 / unit), unit
    clusters, unit = _singletons(source, method)
    pairs, keys = map(np.concatenate, zip(*_rounds(clusters, source.options), strict=True))
    return (pairs, keys), unit


def _singletons(source: Source, method: int) -> tuple[Clusters, float]:
    """Return the rows as clusters, and the unit."""
    n = len(source)
    n_bytes = n * (n - 1) // 2 * source.dtype.itemsize
    points = source.points() if method >= WARD and source.measure.geometry == "E" else None
    if points is not None:
        width = points.shape[1]
        if (
            n > 2 * width if method == WARD else width <= (n / 200 if _in_a_square(method, n) else _NARROW)
        ) or not fits(1.1 * n_bytes):
            unit = unit_of(points)
            return Clusters.of(method, n, points=np.divide(points, unit, order="C")), unit
    require_memory(
        1.05 * n_bytes,
        f"the distances that {METHODS[method]} linkage needs between {n:,} rows",
        "Single linkage needs no matrix, nor does Ward on complete rows under a Euclidean measure; "
        f"{option('method', 'kmedoids')} samples.",
    )
    cells, unit = source.condensed(triangle.room(n, source.dtype)), 1.0
    if method >= WARD:
        unit = triangle.square(cells, source.options)
    return Clusters.of(method, n, cells=cells), unit


def _in_a_square(method: int, n: int) -> bool:
    return n <= _FEW or (method > WARD and n <= _FEW_CLOSEST and fits(13 * n * n))


def _rounds(c: Clusters, options: Options) -> Iterator[Merges]:
    # Coordinates are swept in float32 for as long as that tells the nearest apart.
    rough, search = not len(c.cells), c.method > WARD
    while (n := len(c.size)) > 1:
        if len(c.cells) and _in_a_square(c.method, n):
            yield square.merges(c, options)
            return
        search = search or n <= 30
        length = 3 if c.method > WARD else min(max(n // 1000, 4), 16)
        if len(c.cells):
            lists = triangle.nearest_lists(c, length, options)
        else:
            lists = centres.nearest_lists(c, length, options, rough)
        yield (merges := merge(c, lists, search, options))
        if search:
            return
        c = triangle.contract(c, options) if len(c.cells) else c.renumbered(c.survivors())
        if len(merges[1]) < _WORTHWHILE * n:
            rough, search = False, not rough
