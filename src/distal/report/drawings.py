"""What the page's script draws: the map, the tree, the heat maps and each row's neighbours."""

from typing import Any

import numpy as np

from distal.analysis.pcoa import Projection, pcoa
from distal.analysis.sampling import lenient, sample_rows
from distal.analysis.wording import figure, printable
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.preconditions import defined
from distal.clustered import ClusteredTable
from distal.engine.source import MAX_MISSING_FOR_NEIGHBOUR, Floats, Positions
from distal.measured import MeasuredTable
from distal.plot.abbreviation import abbreviated
from distal.plot.arrangement import Arrangement, extent, in_leaf_order, thinned
from distal.plot.colours import SEQUENTIAL, Groups
from distal.plot.data_map import data_map
from distal.plot.strips import Strip
from distal.report import limits
from distal.report.packing import packed, packed_texts, roughly

#: Characters in a name beside a figure.
_NAME_LENGTH = 26


def arranged(clustering: ClusteredTable) -> Arrangement:
    """Order all rows by the clustering's tree or else, with similar rows together, for the script to group."""
    space, source = clustering.space, defined(clustering.space.source)
    if (tree := clustering.tree) is not None:
        return Arrangement(space, tree.order, in_leaf_order(tree), tree.method, None)
    order = sample_rows(len(space), limits.ORDERED_ROWS)
    if len(order) > 2:
        order = order[Tree(quiet_linkage(source.take(order), "average"), "average", source).order]
    if len(order) < len(space):  # Each row goes beside the nearest in the sample.
        order = np.argsort(source.closest(source.take(order))[0], kind="stable")
    return Arrangement(space, order, None, clustering.method, None)


def tree_record(linkage: Floats | None) -> dict[str, Any] | None:
    """Return a tree whose leaves are numbered from left to right."""
    if linkage is None or not len(linkage):
        return None
    return {"left": packed(linkage[:, 0]), "right": packed(linkage[:, 1]), "heights": roughly(linkage[:, 2])}


def short_names(labels: Any) -> Any:
    """Return, by position, the short form of each name that is too long for a figure."""
    long = {at: text for at, text in enumerate(map(str, labels.tolist())) if len(text) > _NAME_LENGTH}
    return packed_texts(dict(zip(long, abbreviated(long.values(), _NAME_LENGTH), strict=True)))


def map_record(space: MeasuredTable) -> dict[str, Any]:
    """Return the first two principal coordinates. Many rows go on the axes of a sample, and any left out get NaN."""
    source, n = defined(space.source), len(space)
    quick = space.measure.geometry == "E" and 0 < len(space.columns) <= 500 and not source.lacking().any()
    most = limits.MAP_ROWS if quick else limits.AXIS_ROWS
    rows = sample_rows(
        n, int(np.clip(limits.PLACING_TERMS / most / limits.terms_per_pair(space), most, limits.MAP_ROWS))
    )
    fitted = source.take(rows[sample_rows(len(rows), most)])
    ordination, points = pcoa(fitted, min(2, n)), np.full((2, n), np.nan)
    detail = extent(len(rows), n)
    if len(fitted) < len(rows):
        points[:, rows] = Projection(fitted, ordination).of_rows(source.take(rows), fitted).T
        detail += f", on the axes of {len(fitted):,}"
    else:
        points[:, rows] = ordination.points.T
    if ordination.most_negative < -0.01 * ordination.eigenvalues[0]:
        detail += f"; lowest eigenvalue {ordination.most_negative / ordination.eigenvalues[0]:.0%} of the first"
    # Steps of 1 in 65,536 of the map's width are finer than its closest zoom shows.
    points -= np.nanmin(points, axis=1, keepdims=True)
    points = np.rint(points / (np.nanmax(points) or 1) * 65535)
    titles = [f"PCo{axis + 1} ({share:.1%})" for axis, share in enumerate(ordination.explained)]
    return {"x": packed(points[0], "float32"), "y": packed(points[1], "float32"), "titles": titles, "detail": detail}


def values_record(arrangement: Arrangement, column_metadata: Any) -> dict[str, Any]:
    """Return the two-way heat map. The steps of series keep their order, and so have no tree."""
    space = arrangement.space
    width = min(max(1, len(space.columns)), limits.HEAT_COLUMNS)
    found = data_map(
        arrangement,
        column_tree=not space.measure.takes_series and len(space) > 1,
        column_metadata=column_metadata,
        most_rows=min(limits.HEAT_ROWS, limits.HEAT_CELLS // width),
        most_columns=limits.HEAT_COLUMNS,
    )
    return {
        "rows": packed(found.rows),
        "cells": roughly(found.values),
        "quantity": printable(found.quantity),
        "scale": {"low": found.scale.low, "high": found.scale.high, "ramp": found.scale.ramp},
        "names": list(map(printable, found.names)),
        "shortNames": abbreviated(found.names, _NAME_LENGTH),
        "tree": tree_record(found.column_linkage),
        "rowStrips": [_strip_record(strip, slice(None)) for strip in found.row_strips],
        "columnStrips": [_strip_record(strip, found.columns) for strip in found.column_strips],
        "detail": found.extent + (f"; columns by {found.column_method}" if found.column_method else ""),
    }


def _strip_record(strip: Strip, items: Any) -> dict[str, Any]:
    """Return a key as `scripts/colours.js` has them: each item's group, or its number on a scale."""
    name, key = printable(strip.name), strip.key
    if isinstance(key, Groups):
        colours = key.colours().tolist()
        coloured = {int(group): colours[group] for group in key.shown}
        names = list(map(printable, key.names))
        return {"name": name, "codes": packed(key.codes[items]), "names": packed_texts(names), "coloured": coloured}
    scale = {"low": key.low, "high": key.high, "ramp": key.ramp}
    return {"name": name, "numbers": packed(key.numbers[items], "float32"), "scale": scale, "dates": key.dates}


def distances_record(arrangement: Arrangement) -> dict[str, Any]:
    """Return the distances among rows that are evenly spaced along the order."""
    space, rows = arrangement.space, thinned(arrangement.rows, limits.DISTANCE_ROWS)
    square = lenient(space.source).take(rows).matrix()
    known = square[np.isfinite(square)]
    # A few far rows would otherwise take the whole scale, and leave all other pairs one colour.
    top = min(float(known.max()), 1.5 * float(np.quantile(known, 0.99)) or np.inf) if known.size else 1
    return {
        "rows": packed(rows),
        "cells": roughly(square),
        "quantity": "distance",
        "scale": {"low": 0, "high": float(figure(top or 1, 3)), "ramp": SEQUENTIAL[::-1]},
        "detail": extent(len(rows), len(space)),
    }


def neighbours_record(space: MeasuredTable) -> dict[str, Any]:
    """Return the nearest rows to each row or, where that would take long, to each of a sample. -1 stands for none."""
    source, n = lenient(space.source), len(space)
    eligible = source.candidates(MAX_MISSING_FOR_NEIGHBOUR)
    count = min(limits.NEIGHBOURS if n <= limits.MANY_ROWS else limits.FEWER_NEIGHBOURS, len(eligible) - 1)
    asked = sample_rows(n, max(1, int(limits.NEIGHBOUR_TERMS / limits.terms_per_pair(space) / n)))
    rows: Positions = np.full((n, count), -1)
    distances = np.full((n, count), np.nan)
    if count and len(asked) == len(eligible) == n:
        rows, distances = source.nearest(count)
    elif count:  # Each row is a group of its own, so that it is not its own neighbour.
        found, distances[asked] = source.take(eligible).nearest(count, source.take(asked), (asked, eligible))
        rows[asked] = np.append(eligible, -1)[found]
    return {"count": count, "rows": packed(rows), "distances": roughly(distances), "asked": len(asked)}
