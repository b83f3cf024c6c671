"""The figures of a space and of a clustering, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.analysis.sampling import sample_rows
from distal.cluster.hierarchy.neighbour_joining import UnrootedTree, neighbour_joining
from distal.clustered import ClusteredTable
from distal.errors import DistalError, option, unknown
from distal.measured import MeasuredTable
from distal.plot import charts, heatmaps
from distal.plot.arrangement import MAX_ROWS, Arrangement, arrange_clusters, arrange_space
from distal.plot.canvas import Picture, figure_of, fit_figure, retitle
from distal.plot.data_map import data_map
from distal.plot.lettering import quiet_glyphs, warn_of_placeholders
from distal.plot.phylogram import phylogram
from distal.plot.scatter import PLANES, scatter
from distal.plot.strips import row_colours
from distal.plot.summary import widths
from distal.plot.trees import dendrogram
from distal.plot.two_way import two_way

Result = MeasuredTable | ClusteredTable

#: The most rows and columns in a heat map of the data: more than a page has dots. Fewer rows are drawn where they
#: have so many cells that taking them out of the table would be slow. A space's tree has as many rows.
_PRINTED_ROWS, _PRINTED_COLUMNS, _PRINTED_CELLS = 5000, 2000, 30_000_000


def _parts(result: Result) -> tuple[MeasuredTable, ClusteredTable | None]:
    return (result, None) if isinstance(result, MeasuredTable) else (result.space, result)


def _arranged(result: Result, most: int, options: dict[str, Any]) -> Arrangement:
    """Order the rows, and take the options that say how out of `options`."""
    method, optimal = options.pop("method", None), options.pop("optimal_ordering", False)
    if isinstance(result, MeasuredTable):
        return arrange_space(result, method, most, optimal)
    if method is not None:
        raise DistalError(f"a clustering orders its own rows. Give {option('method', method)} to cluster() instead.")
    return arrange_clusters(result, most, optimal)


def _distances(result: Result, ax: Axes | None, **options: Any) -> Axes:
    return heatmaps.distances(_arranged(result, MAX_ROWS, options), ax, **options)


def _dendrogram(result: Result, ax: Axes | None, **options: Any) -> Axes:
    return dendrogram(_arranged(result, _PRINTED_ROWS, options), ax, **options)


def _data(result: Result, ax: Axes | None, *, stability: bool = False, **options: Any) -> Axes:
    space, clustering = _parts(result)
    if stability and clustering is None:
        raise DistalError(f"{option('stability', True)} needs clusters. Use space.cluster().plot('data', ...).")
    most = min(_PRINTED_ROWS, max(MAX_ROWS, _PRINTED_CELLS // max(1, len(space.columns))))
    style = {name: options.pop(name, None) for name in ("cmap", "names", "mark")}
    optimal, order = options.get("optimal_ordering", False), _arranged(result, most, options)
    content = data_map(order, optimal_ordering=optimal, most_rows=most, most_columns=_PRINTED_COLUMNS, **options)
    shares = clustering.stability.to_numpy() if clustering and stability else None
    return two_way(content, ax, stability=shares, **style)


def _nj(
    result: Result, ax: Axes | None, *, tree: UnrootedTree | None = None, colour: Any = None, **options: Any
) -> Axes:
    space, clustering = _parts(result)
    strip, rows = row_colours(space, clustering, colour), sample_rows(len(space), len(tree or ()) or _PRINTED_ROWS)
    if tree is not None and len(tree) != len(space):
        raise DistalError(f"the tree has {len(tree):,} leaves for {len(space):,} rows. Give this space's own nj().")
    return phylogram(space, rows, tree or neighbour_joining(space.source.take(rows)), ax, strip, **options)


def _map(kind: str, result: Result, ax: Axes | None, **options: Any) -> Axes:
    return scatter(*_parts(result), ax, kind, **options)


def _shares(result: Result, ax: Axes | None) -> Axes:
    return charts.shares(_parts(result)[0], ax)


def _silhouettes(clustering: ClusteredTable, ax: Axes | None, **options: Any) -> Axes:
    return charts.silhouettes(clustering, widths(clustering), ax, **options)


class FigureKind(NamedTuple):
    """A kind of figure: `draw(result, ax, **options)`, and what it takes."""

    draw: Callable[..., Axes]
    options: tuple[str, ...] = ()
    needs_clusters: bool = False
    #: Whether a clustering must have a tree to be drawn so.
    needs_tree: bool = False


_ORDERING = ("method", "optimal_ordering", "names")
_COLUMNS = ("column_tree", "column_metadata", "strips")
KINDS = {
    "heatmap": FigureKind(_distances, (*_ORDERING, "cmap", "limits")),
    "dendrogram": FigureKind(_dendrogram, (*_ORDERING, "colour", "log", "support", "seed"), needs_tree=True),
    "nj": FigureKind(_nj, ("tree", "colour", "names", "support", "seed")),
    "data": FigureKind(_data, (*_ORDERING, *_COLUMNS, "cmap", "limits", "stability", "mark")),
    **{name: FigureKind(partial(_map, name), ("colour", "names", *own)) for name, (_, own) in PLANES.items()},
    "shares": FigureKind(_shares),
    "silhouette": FigureKind(_silhouettes, ("names",), needs_clusters=True),
    "scores": FigureKind(charts.scores, needs_clusters=True),
}
_ALIASES = {
    "distance": "heatmap",
    "distances": "heatmap",
    "matrix": "heatmap",
    "tree": "dendrogram",
    "clustermap": "data",
    "scatter": "pcoa",
    "t-sne": "tsne",
    "explain": "shares",
    "silhouettes": "silhouette",
}


def checked_kind(kind: str, options: Any = ()) -> FigureKind:
    """Return the kind of figure with this name, if it takes these options."""
    name = _ALIASES.get(str(kind).lower(), str(kind).lower())
    if name not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    for given in (given for given in options if given not in KINDS[name].options):
        if takers := [repr(other) for other, each in KINDS.items() if given in each.options]:
            raise DistalError(f"a {name} plot does not take {option(given)}. These do: {', '.join(takers)}.")
        raise unknown(f"option of a {name} plot", given, ("ax", "title", *KINDS[name].options))
    return KINDS[name]


def plot(result: Result, kind: str, ax: Axes | None, *, title: str | None = None, **options: Any) -> Figure:
    """Draw a figure of a space or a clustering, on `ax` or on a new figure, and return the figure."""
    if "color" in options:
        if "colour" in options:
            raise DistalError("color and colour are one option. Give one of them.")
        options["colour"] = options.pop("color")
    chosen = checked_kind(kind, options)
    if chosen.needs_clusters and isinstance(result, MeasuredTable):
        raise DistalError(f"a {kind} plot needs clusters. Use space.cluster().plot({kind!r}).")
    with quiet_glyphs():
        own, ax = ax is None, chosen.draw(result, ax, **options)
        if title is not None:
            retitle(ax, title)
            if own:
                fit_figure(ax)
    if not isinstance(figure := figure_of(ax), Picture):  # A picture waits to see in which format it is saved.
        warn_of_placeholders([ax])
    return figure
