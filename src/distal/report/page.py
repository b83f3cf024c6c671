"""One HTML page about a clustering, which needs no network and no other file."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes

from distal.analysis.shares import has_shares
from distal.analysis.wording import cells, counted, printable
from distal.cluster.methods import METHODS
from distal.cluster.profile import typical_values
from distal.clustered import ClusteredTable
from distal.errors import Caution, DistalError
from distal.files.atomic import replacing
from distal.overwriting import refuse_inputs
from distal.plot import charts, heatmaps, summary
from distal.plot.arrangement import arrange_clusters
from distal.plot.canvas import Picture, figure_of
from distal.plot.colours import Groups
from distal.plot.lettering import warn_of_placeholders
from distal.plot.trees import dendrogram
from distal.version import __version__

#: The page lists at most this many clusters, columns and cells, which keeps it small enough to send and quick to open.
_MAX_CLUSTERS, _MAX_COLUMNS, _MAX_CELLS = 100, 100, 600_000
#: Rows of the table that show before "more" is asked for.
_ROWS_PER_PAGE = 200
#: Figures have more pixels than the page gives them, to stay sharp on fine screens and in print.
_DPI, _CSS_DPI = 160, 104
#: Shares by leaving out one column at a time are not worth the wait past this many columns.
_MAX_SHARE_COLUMNS = 500
_CAPTIONS = {
    "heatmap": "Each cell is the distance between two rows. Good clusters are dark squares on the diagonal.",
    "data": "The values from which the distances were taken, after any scaling. Grey cells are gaps.",
    "dendrogram": "Rows that join further to the right are more alike.",
    "pcoa": "The plane that best keeps the distances. Each axis is labelled with its share of the eigenvalues' sum.",
    "scores": "The k that was taken is marked, and the notes say why. Where others come close, they are about as good.",
    "silhouette": "A row near 1 sits well in its cluster. One below 0 is nearer, on average, to another cluster.",
    "shares": "A column with a large share has a large say in the clusters. Scaling and weights change the shares.",
}


def write_report(clustering: ClusteredTable, path: str | PathLike[str], command: str | None = None) -> None:
    """Write the page. `command` repeats the result; by default it is the Python that does."""
    refuse_inputs(clustering.space.inputs, path)
    with replacing(path) as draft:
        space, widths = clustering.space, summary.widths(clustering)
        groups = Groups.of_clusters(clustering.labels)
        told = [note for note in clustering.notes if note != clustering.verdict_reason]
        notes = [note for note in told if not isinstance(note, Caution)]
        pages = Environment(
            loader=PackageLoader("distal.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        pages.filters["printable"] = printable
        page = pages.get_template("report.html").render(
            title=counted(clustering.k, "cluster") + f" in {printable(space.file_name) or counted(len(space), 'row')}",
            lead=f"{summary.size(space)}, clustered by {clustering.method}, under {summary.measured(space)}.",
            verdict=clustering.verdict,
            reason=clustering.verdict_reason,
            cautions=[note for note in told if isinstance(note, Caution)],
            facts=_facts(clustering, widths),
            key=groups.key(),
            colours=groups.colours().tolist(),
            clusters=_clusters(clustering, widths),
            profile=_profile(clustering, groups),
            images=list(_images(clustering, widths, notes)),
            rows=_rows(clustering, widths),
            k=clustering.k,
            n=len(space),
            page=_ROWS_PER_PAGE,
            notes=notes,
            choices={name: _spelled(value) for name, value in {**space.choices, **clustering.choices}.items()},
            command=command or _python(clustering),
            version=__version__,
        )
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _facts(clustering: ClusteredTable, widths: summary.Widths | None) -> list[tuple[str, str, str]]:
    """Return the name, value and gloss of each headline figure."""
    space, sizes = clustering.space, clustering.sizes
    kept = f", {len(space.kept):,} kept" if space.kept else ""
    columns = f"{counted(len(space.columns), 'column')} measured{kept}" if space.columns else "a matrix of distances"
    score, gloss = "none", "it needs from 2 to n - 1 clusters"
    if widths is not None:
        score = f"{widths.values.mean():.2f}"
        gloss = "on a scale from -1 to 1" + ("" if len(widths.rows) == sizes.sum() else ", in a sample")
    return [
        ("Rows", f"{len(space):,}", columns),
        ("Clusters", f"{clustering.k:,}", f"of {sizes.min():,} to {sizes.max():,} rows"),
        ("Mean silhouette", score, gloss),
        ("Measure", printable(space.measure.name).replace("_", " "), f"with {clustering.method}"),
    ]


def _clusters(clustering: ClusteredTable, widths: summary.Widths | None) -> list[dict[str, Any]]:
    table = summary.overview(clustering, _MAX_CLUSTERS)
    if widths is not None:
        table["silhouette"] = pd.Series(widths.values).groupby(clustering.labels[widths.rows]).mean()
    return cast(list[dict[str, Any]], table.reset_index().to_dict("records"))


def _profile(clustering: ClusteredTable, groups: Groups) -> dict[str, Any]:
    """Return the profiles of the clusters that have their own colour, with a line for each column."""
    space, names = clustering.space, _listed(clustering)
    found = typical_values(space.interpreted_table, space.types, clustering.labels, space.places)
    profile, shares = (frame.iloc[groups.shown] for frame in found)
    deviations = summary.deviations(clustering).iloc[groups.shown]
    lines = [
        (printable(name), name in space.kept, _profile_line(clustering, name, profile[name], shares, deviations))
        for name in names[:_MAX_COLUMNS]
    ]
    return {"clusters": groups.shown.tolist(), "lines": lines, "more": len(names) - len(lines)}


def _profile_line(
    clustering: ClusteredTable, name: str, line: "pd.Series[Any]", shares: pd.DataFrame, deviations: pd.DataFrame
) -> list[tuple[str, float, float]]:
    """Return each cell's text, its deviation from the mean of all rows, and for a category the share that has it."""
    given, zeros = clustering.space.interpreted_table[name], [0.0] * len(line)
    if name in shares:
        return list(zip(cells(line), zeros, shares[name], strict=True))
    if name not in deviations:
        return list(zip(cells(line), zeros, zeros, strict=True))
    # Three digits of the column's range are enough to tell its means apart.
    if 1e-12 < (span := float(given.max()) - float(given.min())) < np.inf:
        line = line.astype(float).round(max(0, 3 - int(np.ceil(np.log10(span / 5)))))
    return list(zip(cells(line, 6), deviations[name].fillna(0), zeros, strict=True))


def _listed(clustering: ClusteredTable) -> list[str]:
    """Return the kept and measured columns that the table has. A fingerprint's bits are not among them."""
    space = clustering.space
    return [name for name in (*space.kept, *space.columns) if name in space.table.columns]


def _images(clustering: ClusteredTable, widths: summary.Widths | None, notes: list[str]) -> Iterator[dict[str, Any]]:
    """Yield each figure that this clustering has. One that cannot be drawn adds a note that says why."""
    space, order, drawn = clustering.space, arrange_clusters(clustering), []
    draws_shares = 1 < len(space.columns) <= _MAX_SHARE_COLUMNS and has_shares(space.measure)
    has_values = space.values is not None and set(space.types.values()) != {"text"}
    figures: list[tuple[str, bool, Callable[[], Axes]]] = [
        ("heatmap", True, lambda: heatmaps.distances(order)),
        ("data", has_values, lambda: heatmaps.data(order)),
        ("dendrogram", clustering.tree is not None, lambda: dendrogram(order)),
        ("pcoa", True, lambda: charts.scatter(space, clustering)),
        ("scores", clustering.chose_k, lambda: charts.scores(clustering)),
        ("silhouette", widths is not None, lambda: charts.silhouettes(clustering, widths, names=False)),
        ("shares", draws_shares, lambda: charts.shares(space)),
    ]
    for caption, draw in ((_CAPTIONS[kind], draw) for kind, applies, draw in figures if applies):
        try:
            drawn.append(ax := draw())
        except DistalError as error:
            notes.append(f"A figure is left out: {error}")
            continue
        figure = cast(Picture, figure_of(ax))
        width, height = (round(_CSS_DPI * inches) for inches in figure.get_size_inches())
        png = b64encode(figure.png(_DPI)).decode()
        yield {"title": ax.get_title("left"), "caption": caption, "png": png, "width": width, "height": height}
    warn_of_placeholders(drawn)


def _rows(clustering: ClusteredTable, widths: summary.Widths | None) -> dict[str, Any]:
    """Return the table of rows: label, cluster, silhouette, the kept columns, then the others."""
    space, table = clustering.space, clustering.space.table
    names = _listed(clustering)
    columns: list[tuple[Any, Any]] = [(space.labels.name or "row", space.labels)]
    columns.append(("cluster", pd.Series(clustering.labels)))
    if widths is not None and len(widths.rows) == len(clustering.clustered):
        columns.append(("silhouette", pd.Series(clustering.widths.round(3) + 0.0)))
    if METHODS[clustering.method].lists_centres:
        columns += [(name, clustering.table[name]) for name in ("centre", "distance")]
    columns += [(name, table[name]) for name in names[:_MAX_COLUMNS]]
    numbers = space.interpreted_table.select_dtypes("number", exclude="timedelta").columns
    shown = min(len(space), _MAX_CELLS // len(columns))
    return {
        "heads": [(printable(name), column.dtype.kind in "iuf" or name in numbers) for name, column in columns],
        "cells": zip(*(cells(column.take(np.arange(shown)), 6) for _, column in columns), strict=True),
        "shown": shown,
        "more": max(0, len(names) - _MAX_COLUMNS),
    }


def _spelled(value: Any) -> str:
    """Return an option's value as Python source."""
    if isinstance(value, np.ndarray | np.generic):
        return _spelled(value.tolist())
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, np.dtype):
        return repr(value.name)
    # A function or a measure of the user's own is spelled by its name, which is the best guess at its variable.
    name = getattr(value, "__name__", None) or getattr(value, "name", None)
    return str(name) if name else repr(value)


def _python(clustering: ClusteredTable) -> str:
    def call(first: list[str], choices: Mapping[str, Any]) -> str:
        return ", ".join(first + [f"{name}={_spelled(value)}" for name, value in choices.items()])

    space = clustering.space
    start, data = ("precomputed", "matrix") if space.values is None else ("fit", "data")
    return (
        f"space = distal.{start}({call([repr(space.file_name) if space.origin else data], space.choices)})\n"
        f"clustering = space.cluster({call([], clustering.choices)})"
    )
