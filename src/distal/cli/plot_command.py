"""The command `distal plot`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any

from distal.cli import flags, messages
from distal.cli.option_groups import ClusterFlags, Common, File, Output
from distal.cli.parsing import Flag
from distal.errors import DistalError, option

#: For each ending, the entries that would otherwise make two runs' files differ, by the time in them.
_UNDATED: dict[str, dict[str, None]] = {".pdf": {"CreationDate": None}, ".png": {}, ".svg": {"Date": None}}
_DPI_RANGE = range(30, 1201)
#: The most pixels in a figure. Drawing them takes about 2 GB.
_MAX_PIXELS = 200_000_000

_figure = partial(Flag, heading="figure")


@dataclass(frozen=True)
class FigureFlags:
    """The options of `Space.plot`."""

    colour: Annotated[
        str | None, _figure("Colour a map, or a tree's leaves, by this column.", "COLUMN", ("--colour", "--color"))
    ] = None
    column_tree: Annotated[bool, _figure("data: order the columns by a tree too.")] = False
    column_metadata: Annotated[str | None, _figure("data: a table that describes the columns.", "FILE")] = None
    strips: Annotated[list[str] | None, _figure("data: a column to draw as a strip. Repeatable.", "COLUMN")] = None
    mark: Annotated[list[str] | None, _figure("data: name only this row. Repeatable.", "LABEL")] = None
    stability: Annotated[bool, _figure("data: give each cluster's stability in the legend.")] = False
    limits: Annotated[str | None, _figure("The ends of a heat map's colour scale, as -3,3.", "LOW,HIGH")] = None
    cmap: Annotated[str | None, _figure("A heat map's colours, by matplotlib's name.", "NAME")] = None
    log: Annotated[bool, _figure("dendrogram: put the heights on a log axis.")] = False
    support: Annotated[int | None, _figure("Label a tree from so many resamples of the columns.", "N")] = None
    optimal_ordering: Annotated[bool, _figure("Turn the branches so that adjacent leaves are closest.")] = False
    perplexity: Annotated[float | None, _figure("The neighbours that tsne heeds. By default, 30.", "X")] = None
    names: Annotated[bool | None, _figure("Name every row, or none. By default, if they are few.")] = None

    def keywords(self) -> dict[str, Any]:
        """Return what was given, as `plot` takes it."""
        given = {name: value for name, value in vars(self).items() if value != getattr(FigureFlags, name)}
        if self.limits is not None:
            ends = [flags.number("limits", end) for end in self.limits.replace("..", ",").split(",")]
            given["limits"] = ends[0] if len(ends) == 1 else tuple(ends)
        return given | {name: flags.split(given[name]) for name in ("strips", "mark") if name in given}


@dataclass(frozen=True)
class _FigureOutput(Output):
    output: Annotated[
        str | None, Flag("Write the figure as .pdf, .png or .svg.", "FIGURE.pdf", ("-o", "--output"), "output")
    ] = None


@dataclass(frozen=True)
class _PlotFlags(Common):
    out: _FigureOutput


def plot(
    file: File,
    kind: Annotated[
        str,
        Flag(
            "data, heatmap, dendrogram, nj, pcoa, nmds, tsne, shares, silhouette or scores.",
            "KIND",
            positional=True,
            suggestions="distal.plot.figures:KINDS",
        ),
    ],
    title: Annotated[str | None, _figure("The figure's title. '' leaves it out.", "TEXT")] = None,
    dpi: Annotated[
        int, Flag("Dots per inch, of a PNG or a heat map's cells. By default, 300.", "N", (), "output")
    ] = 300,
    table: Annotated[str | None, Flag("Write the rows with their clusters too.", "P.csv", (), "output")] = None,
    *,
    figure: FigureFlags,
    clusters: ClusterFlags,
    common: _PlotFlags,
) -> None:
    """Draw a figure: a heat map, a tree or a map of the rows.

    Examples:
      distal plot usarrests.csv dendrogram -k 4 -o tree.pdf
      distal plot penguins.csv pcoa --keep species --colour species -o map.svg
      distal plot genes.csv data --metric pearson --method average -k 5 --stability \\
          --column-tree --column-metadata samples.csv -o genes.pdf

    The rows are clustered first if -k, --cutoff or another option asks for clusters.
    """
    from distal.cli import inputs, outputs
    from distal.cluster.hierarchy.lance_williams import RULES
    from distal.cluster.methods import method_name
    from distal.files.write.writing import write_table
    from distal.overwriting import refuse_inputs
    from distal.plot.figures import checked_kind
    from distal.plot.strips import is_cluster

    path = _checked_target(common.out.output, dpi)
    if (clusters.method or "").lower() == "nj" and checked_kind(kind).needs_tree:  # As `distal tree` spells it.
        kind, clusters = "nj", replace(clusters, method=None)
    options, request = figure.keywords(), clusters.keywords()
    chosen = checked_kind(kind, options)
    # The figure takes these for its own tree or map, unless the rows are clustered.
    shared = [name for name in ("method", "restarts", "recall") if name in chosen.options]
    if clusters.method is not None and method_name(clusters.method) not in RULES:
        shared = []
    asked = [name for name, value in request.items() if value is not None and name not in ("seed", *shared)]
    outputs.check([file, figure.column_metadata], Output(), [table], [path])
    result: Any = (space := inputs.fitted(file, common))
    refuse_inputs(space.inputs, *filter(None, (path, table)))
    if asked or chosen.needs_clusters or figure.stability or table or is_cluster(space, figure.colour):
        if chosen.needs_tree and clusters.method is None and space.measure.geometry != "E":
            request["method"] = "average"  # The default would give a partition.
        result = space.cluster(**request)
    else:
        options |= {name: request[name] for name in shared if request[name] is not None}
    options |= {"seed": clusters.seed} if "seed" in chosen.options else {}
    _save(result.plot(kind, title=title, **options), path, dpi)
    if table:
        write_table(_with_stability(result) if figure.stability else result.table, table)
    messages.tell(result.notes, common.out.quiet)
    if outputs.watched(common.out):
        messages.say(f"Wrote {path}.")


def _checked_target(path: str | None, dpi: int) -> str:
    if path is None or PurePath(path).suffix.lower() not in _UNDATED:
        cause = "a figure needs a file" if path is None else f"the ending of {path!r} names no format for a figure"
        raise DistalError(f"{cause}. Give one that ends in .pdf, .png or .svg, as in -o figure.pdf.")
    if dpi not in _DPI_RANGE:
        raise DistalError(f"{option('dpi', dpi)} is out of range. Give from {_DPI_RANGE[0]} to {_DPI_RANGE[-1]:,}.")
    return path


def _save(figure: Any, path: str, dpi: int) -> None:
    from distal.files.atomic import replacing

    ending, area = PurePath(path).suffix.lower(), float(figure.get_size_inches().prod())
    if area * dpi**2 > _MAX_PIXELS:
        raise DistalError(
            f"the figure is too large to draw at {dpi} dots per inch. "
            f"Give {option('dpi', int((_MAX_PIXELS / area) ** 0.5))}, or name fewer rows."
        )
    with replacing(path) as draft:
        figure.savefig(draft, format=ending[1:], dpi=dpi, metadata=_UNDATED[ending])


def _with_stability(result: Any) -> Any:
    from distal.cluster.profile import with_columns

    return with_columns(result.table, {"stability": result.stability.reindex(result.labels).to_numpy()})
