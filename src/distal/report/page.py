"""One HTML page about a clustering, which needs no network and no other file."""

import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from os import PathLike
from typing import Any
from zlib import crc32

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from distal.analysis.shares import explain, has_shares
from distal.analysis.wording import counted, printable
from distal.cluster.profile import free_name
from distal.clustered import ClusteredTable
from distal.errors import Caution, DistalError
from distal.files.atomic import replacing
from distal.measured import MeasuredTable
from distal.overwriting import input_files, refuse_inputs
from distal.plot import colours, summary
from distal.report import drawings, limits, repeating
from distal.report.contrasts import Contrasts
from distal.report.other_k import at_other_k, is_cut
from distal.report.packing import as_json, packed
from distal.report.page_cells import column_record
from distal.report.views import View, silhouette_widths
from distal.version import __version__

#: The columns with a bar of their own in the chart of shares.
_MAX_BARS = 12
_PALETTE = {"levels": colours.KEPT, "ramp": colours.SEQUENTIAL[2:]} | {
    name: getattr(colours, name.upper()) for name in ("ink", "muted", "faint", "gap")
}
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def write_report(
    clustering: ClusteredTable,
    path: str | PathLike[str],
    command: str | None = None,
    cuts: Sequence[ClusteredTable] = (),
    column_metadata: Any = None,
) -> None:
    """Write the page of a clustering, and of its `cuts` at any further cutoffs."""
    space = clustering.space
    described = [column_metadata] if isinstance(column_metadata, str | PathLike) else []
    refuse_inputs(space.inputs | input_files(described), path)
    with replacing(path) as draft:
        told = [note for note in clustering.notes if note != clustering.verdict_reason]
        notes = [note for note in told if not isinstance(note, Caution)]
        figures = _figures(clustering, column_metadata, notes)
        contrasts = Contrasts(space)
        every = sorted([clustering, *(cuts or at_other_k(clustering))], key=lambda each: each.k)
        widths, scored = silhouette_widths(every)
        views = [
            View(each, contrasts.ranked(each.labels)[: limits.LISTED_COLUMNS], own, _has_stability(each, clustering))
            for each, own in zip(every, widths.T, strict=True)
        ]
        with_widths = len(scored) == len(space) and any(view.silhouette is not None for view in views)
        data: dict[str, Any] = figures | {
            "n": len(space),
            "views": [view.record(with_widths) for view in views],
            "start": every.index(clustering),
            "palette": _PALETTE,
            "limits": {"listedColumns": limits.LISTED_COLUMNS, "printedCells": limits.PRINTED_CELLS},
        }
        wanted = [*_carried(space), *contrasts.ranked(clustering.labels)]
        _add_table(data, space, wanted)
        page, content = _templates().get_template("report.html"), as_json(data)
        page.stream(
            clustering=clustering,
            subject=printable(space.file_name) or counted(len(space), "row"),
            lead=f"{summary.size(space)}, clustered by {clustering.method}, under {summary.measured(space)}.",
            cautions=[note for note in told if isinstance(note, Caution)],
            notes=notes,
            views=views,
            repeats=[_repeats(each, command, each is clustering) for each in every],
            scored=len(scored),
            contrasts=contrasts,
            left_out=len(wanted) - len(data["columns"]),
            shares=_shares(space),
            data=data,
            json=content.decode(),
            edition=crc32(content),
            script=_script(),
            digest=b64encode(sha256(_script().encode()).digest()).decode(),
            version=__version__,
        ).dump(str(draft), encoding="utf-8", errors="backslashreplace")


def _figures(clustering: ClusteredTable, column_metadata: Any, notes: list[str]) -> dict[str, Any]:
    """Return each figure that this clustering has. One that cannot be drawn adds a note that says why."""
    space, arrangement = clustering.space, drawings.arranged(clustering)

    def attempted(name: str, record: Callable[[], dict[str, Any]]) -> dict[str, Any] | None:
        try:
            return record()
        except DistalError as error:
            notes.append(f"The {name} is left out: {error}")
            return None

    has_values = space.values is not None and set(space.types.values()) != {"text"}
    values = None
    if column_metadata is not None:  # What was asked for must not fail quietly.
        values = drawings.values_record(arrangement, column_metadata)
    elif has_values:
        values = attempted("heat map", lambda: drawings.values_record(arrangement, None))
    return {
        "order": packed(arrangement.rows),
        "tree": drawings.tree_record(arrangement.linkage),
        "map": attempted("map", lambda: drawings.map_record(space)),
        "values": values,
        "distances": drawings.distances_record(arrangement),
        "neighbours": drawings.neighbours_record(space),
    }


def _has_stability(each: ClusteredTable, result: ClusteredTable) -> bool:
    """Tell whether it is worth the wait. A method that takes neither k nor a tree's cutoff resamples most rows."""
    n = len(each.space)
    rows = min(n, limits.RESAMPLE_ROWS) if is_cut(each) or "k" in each.choices else n
    most = limits.STABILITY_TERMS
    if each is not result:
        rows, most = n, limits.OTHER_STABILITY_TERMS * (is_cut(each) and each.means is None)
    return 1 < each.k < len(each.clustered) and rows**2 * limits.terms_per_pair(each.space) <= most


def _add_table(data: dict[str, Any], space: MeasuredTable, names: list[Any]) -> None:
    """Add the labels, and as many of these columns as there is room for."""
    labels = space.labels.to_flat_index()
    added = [column["name"] for column in data["views"][0]["columns"]] + ["tree order"] * bool(data["tree"])
    label_name = free_name(str(labels.name or "row"), added)
    data |= {"label": column_record(label_name, labels.to_series()), "shortNames": drawings.short_names(labels)}
    schema = space.recipe.schema if space.recipe else None
    levels = {column.name: column.levels for column in (schema.columns if schema else ()) if column.type == "ordinal"}
    room, data["columns"] = limits.DATA_BYTES - len(as_json(data)), []
    for name in names[: limits.HELD_COLUMNS]:
        shown = free_name(name, [*added, *names]) if name in added else name
        record = column_record(shown, space.table[name], space.interpreted_table[name], levels.get(name, ()))
        if (room := room - len(as_json(record))) < 0:
            break
        data["columns"].append(record | {"nominal": space.types.get(name) == "nominal"})


def _carried(space: MeasuredTable) -> list[Any]:
    """Return the columns that are not measured: those that are kept, and any of weight 0."""
    schema = space.recipe.schema if space.recipe else None
    return [*space.kept, *(name for name in (schema.ignored if schema else ()) if name in space.table.columns)]


def _repeats(clustering: ClusteredTable, command: str | None, as_typed: bool) -> dict[str, str | None]:
    if command and not as_typed:
        command = repeating.command_for(command, clustering)
    return {"command": command, "python": repeating.python_for(clustering)}


def _shares(space: MeasuredTable) -> "pd.Series[float] | None":
    if not (1 < len(space.columns) <= limits.SHARE_COLUMNS and len(space) > 1 and has_shares(space.measure)):
        return None
    return explain(space.source, space.columns).round(12).nlargest(_MAX_BARS)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("distal.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "counted": counted, "commas": "{:,}".format}
    return templates


@cache
def _script() -> str:
    """Join the modules into one, each after those that it imports, since a page in one file can load no other."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        source = (files("distal.report") / "scripts" / name).read_text("utf-8")
        for imported in _IMPORT.findall(source):
            if imported not in sources:
                add(imported)
        sources[name] = _IMPORT.sub("", source)

    add("main.js")
    return "\n".join(sources.values())
