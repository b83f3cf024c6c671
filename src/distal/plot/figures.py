"""The figures of a space and of a clustering, by name."""

from collections.abc import Callable, Mapping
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


def plot_space(space: MeasuredTable, kind: str, ax: Axes | None, **options: Any) -> Figure:
    """Draw a figure of a space, on `ax` or on a new figure, and return the figure."""
    kind = _checked(kind, {name: None for name in options if name != "method"})
    if kind not in SPACE_KINDS:
        raise DistalError(f"a {kind} plot needs clusters. Use space.cluster().plot({kind!r}).")
    if kind in _ORDERED:
        method = options.pop("method", None)
        return _finished(_ORDERED[kind](arrange_space(space, method), ax, **options))
    _checked(kind, options)
    return _finished(charts.scatter(space, None, ax) if kind == "pcoa" else charts.shares(space, ax))


def plot_clustering(clustering: ClusteredTable, kind: str, ax: Axes | None, **options: Any) -> Figure:
    """Draw a figure of a clustering, on `ax` or on a new figure, and return the figure."""
    match kind := _checked(kind, options):
        case "silhouette":
            return _finished(charts.silhouettes(clustering, widths(clustering), ax, **options))
        case "scores":
            return _finished(charts.scores(clustering, ax))
        case "pcoa":
            return _finished(charts.scatter(clustering.space, clustering, ax))
        case "shares":
            return _finished(charts.shares(clustering.space, ax))
    return _finished(_ORDERED[kind](arrange_clusters(clustering), ax, **options))


def _checked(kind: str, options: Mapping[str, Any]) -> str:
    name = str(kind).lower()
    if (name := _ALIASES.get(name, name)) not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    for given in options:
        if given not in _OPTIONS.get(name, ()):
            raise unknown(f"option of a {name} plot", given, ("ax", *_OPTIONS.get(name, ())))
    return name


def _finished(ax: Axes) -> Figure:
    warn_of_placeholders([ax])
    return figure_of(ax)
