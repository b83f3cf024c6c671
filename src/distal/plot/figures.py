"""The figures of a space and of a clustering, by name."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.clustered import ClusteredTable
from distal.errors import DistalError, unknown
from distal.measured import MeasuredTable
from distal.plot import charts, heatmaps
from distal.plot.arrangement import arrange_clusters, arrange_space
from distal.plot.canvas import figure_of
from distal.plot.lettering import warn_of_placeholders
from distal.plot.summary import widths
from distal.plot.trees import dendrogram

_ORDERED: dict[str, Callable[..., Axes]] = {
    "heatmap": heatmaps.distances,
    "dendrogram": dendrogram,
    "data": heatmaps.data,
}
SPACE_KINDS = (*_ORDERED, "pcoa", "shares")
KINDS = (*SPACE_KINDS, "silhouette", "scores")
_ALIASES = {
    "distance": "heatmap",
    "distances": "heatmap",
    "matrix": "heatmap",
    "tree": "dendrogram",
    "clustermap": "data",
    "scatter": "pcoa",
    "explain": "shares",
    "silhouettes": "silhouette",
}
#: The options that each kind takes. A space's ordered figures also take `method`.
_OPTIONS = {"heatmap": ("cmap",), "data": ("cmap",), "silhouette": ("names",)}


def plot(result: MeasuredTable | ClusteredTable, kind: str, ax: Axes | None, **options: Any) -> Figure:
    """Draw a figure of a space or a clustering, on `ax` or on a new figure, and return the figure."""
    name = _ALIASES.get(str(kind).lower(), str(kind).lower())
    if name not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    space, clustering = (result, None) if isinstance(result, MeasuredTable) else (result.space, result)
    method = options.pop("method", None) if clustering is None and name in _ORDERED else None
    for given in options:
        if given not in _OPTIONS.get(name, ()):
            raise unknown(f"option of a {name} plot", given, ("ax", *_OPTIONS.get(name, ())))
    if name in _ORDERED:
        order = arrange_space(space, method) if clustering is None else arrange_clusters(clustering)
        ax = _ORDERED[name](order, ax, **options)
    elif name == "pcoa":
        ax = charts.scatter(space, clustering, ax)
    elif name == "shares":
        ax = charts.shares(space, ax)
    elif clustering is None:
        raise DistalError(f"a {name} plot needs clusters. Use space.cluster().plot({name!r}).")
    elif name == "scores":
        ax = charts.scores(clustering, ax)
    else:
        ax = charts.silhouettes(clustering, widths(clustering), ax, **options)
    warn_of_placeholders([ax])
    return figure_of(ax)
