"""The options that commands share, declared once. A command takes a group by naming it as a parameter's type."""

from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Annotated, Any

from distal.cli import flags
from distal.cli.parsing import Flag
from distal.cluster.methods import METHODS
from distal.errors import DistalError

MEASURES = "distal.formulas.catalogue:CATALOGUE"

#: Holds what must be closed when the command ends, such as a Dask client.
resources: ContextVar[ExitStack] = ContextVar("resources")

File = Annotated[
    str, Flag("A table: CSV, xlsx, Parquet, .h5ad, GCT and more. - reads standard input.", "FILE", positional=True)
]
Other = Annotated[
    str | None, Flag("More rows, matched to FILE's columns by name and scaled as FILE is.", "OTHER", positional=True)
]
Model = Annotated[str, Flag("What `distal cluster --save` wrote.", "MODEL", positional=True)]

_column = partial(Flag, heading="columns")
_measure = partial(Flag, heading="measure")
_reading = partial(Flag, heading="reading, where what is inferred is wrong")
_running = partial(Flag, heading="running")
_output = partial(Flag, heading="output")


@dataclass(frozen=True)
class ColumnFlags:
    """Which columns are measured."""

    id: Annotated[str | None, _column("The column that names the rows.", "COLUMN")] = None
    keep: Annotated[list[str] | None, _column("Carry a column along unmeasured. Repeatable.", "COLUMN")] = None
    transpose: Annotated[bool, _column("Compare the columns, not the rows.")] = False


@dataclass(frozen=True)
class Measuring:
    """The options of `fit` and `precomputed` that say what a distance is."""

    metadata: Annotated[str | None, _column("A table that describes the rows: joined by label, kept.", "FILE")] = None
    metric: Annotated[
        list[str] | None,
        _measure("Any of `distal metrics`. By default, one that suits the columns.", "NAME", suggestions=MEASURES),
    ] = None
    scale: Annotated[
        list[str] | None,
        _measure(
            "auto, zscore, range, robust, rank, log1p, proportion, clr, none and more. By column: spend=log1p,zscore.",
            "NAME",
            suggestions="distal.tables.scaling:SCALES",
        ),
    ] = None
    pseudocount: Annotated[float | None, _measure("Added to each value by clr and aitchison. 0 by default.", "X")] = (
        None
    )
    weights: Annotated[list[str] | None, _measure("By name (age=2), in order (1,2,1), or variance.", "W")] = None
    types: Annotated[
        list[str] | None,
        _measure("numeric, nominal, ordinal, binary, asymmetric, text, or levels: 'size=S<M<L'.", "COLUMN=TYPE"),
    ] = None
    param: Annotated[list[str] | None, _measure("One of the measure's own options, as p=3.", "NAME=VALUE")] = None
    missing: Annotated[str | None, _measure("For gaps: pairwise (the default), drop or raise.", "RULE")] = None
    min_overlap: Annotated[int | None, _measure("The fewest columns that a pair must share.", "N")] = None
    undefined: Annotated[str | None, _measure("Give undefined pairs this distance, not an error.", "D")] = None
    absent: Annotated[float | None, _measure("The value of a column that one table lacks.", "VALUE")] = None
    precomputed: Annotated[bool, _measure("FILE is a matrix of distances, or a list of pairs.")] = False
    similarity: Annotated[
        bool,
        _measure("With --precomputed, FILE holds similarities; else `matrix` writes them."),
    ] = False
    dtype: Annotated[str | None, _running("float64, or float32 for speed and half the memory.", "TYPE")] = None

    def keywords(self) -> dict[str, Any]:
        """Return what was given, as `fit` takes it; `metric` is a list."""
        undefined = self.undefined if self.undefined in (None, "raise") else flags.number("undefined", self.undefined)
        found = {
            "metric": flags.split(self.metric) or None,
            "scale": flags.scale(self.scale),
            "weights": flags.weights(self.weights),
            "types": flags.types(self.types),
            "undefined": undefined,
            **{name: getattr(self, name) for name in ("missing", "min_overlap", "absent", "dtype", "metadata")},
        }
        params = flags.params(self.param)
        params |= {} if self.pseudocount is None else {"pseudocount": self.pseudocount}
        flagged = (field.name for group in (ColumnFlags, ReadingFlags, Running) for field in fields(group))
        for name in params.keys() & {*found, *flagged, *_RESERVED}:
            raise DistalError(f"{name!r} is not an option of a measure, so --param does not take it.")
        return _given(found) | params


#: Parameters of `fit`, `precomputed` and `compare` that have no flag of their own in a group.
_RESERVED = ("data", "matrix", "labels", "similarity", "new_columns", "client", "metrics", "scales", "target", "k")


@dataclass(frozen=True)
class ReadingFlags:
    """The options of `read_table`."""

    sheet: Annotated[str | None, _reading("A workbook's sheet, by name or from 1.", "NAME")] = None
    layer: Annotated[
        str | None, _reading("AnnData's layer or obsm key, MetaPhlAn's rank, or mothur's label.", "NAME")
    ] = None
    sep: Annotated[str | None, _reading("The separator: a character, tab or space.", "CHAR")] = None
    encoding: Annotated[str | None, _reading("The encoding, such as cp1251.", "NAME")] = None
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,", "MARK")] = None
    dates: Annotated[str | None, _reading("How to read 01/02/2024: dmy or mdy.", "ORDER")] = None
    na: Annotated[list[str] | None, _reading("Text that means a missing value. Repeatable.", "TEXT")] = None
    header: Annotated[int | None, _reading("The line that names the columns.", "LINE")] = None
    no_header: Annotated[bool, _reading("No line names the columns.")] = False
    lines: Annotated[str | None, _reading("The lines that hold data, as 3..52 or 3..", "RANGE")] = None
    pad: Annotated[bool, _reading("Short rows lack only their last cells.")] = False
    verbatim: Annotated[list[str] | None, _reading("Take a column as text, as typed.", "COLUMN")] = None

    def keywords(self) -> dict[str, Any]:
        """Return what was given, as `read_table` takes it."""
        if self.no_header and self.header:
            raise DistalError("--header and --no-header contradict each other. Give one of them.")
        found = vars(self) | {"header": 0 if self.no_header else self.header, "no_header": None}
        return _given(found | {"pad": self.pad or None})


@dataclass(frozen=True)
class ClusterFlags:
    """The options of `Space.cluster`."""

    k: Annotated[
        str | None, Flag("How many clusters: 4, or the best of 2..8. By default, distal chooses.", "K", ("-k", "--k"))
    ] = None
    cutoff: Annotated[
        list[str] | None, Flag("Cut at this distance instead, or the radius of butina or dbscan. Repeatable.", "D")
    ] = None
    method: Annotated[str | None, Flag(", ".join(METHODS), "NAME", suggestions="distal.cluster.methods:METHODS")] = None
    seed: Annotated[int, Flag("For the methods that start at random. By default, 0.", "N")] = 0
    restarts: Annotated[int | None, Flag("How many starts those methods make.", "N")] = None
    min_size: Annotated[int | None, Flag("The fewest rows in a cluster. Rows left over get -1.", "N")] = None
    strays: Annotated[int | None, Flag("Groups of at most this many rows join their nearest cluster.", "N")] = None
    sample_weight: Annotated[str | None, Flag("A kept column of how much each row counts in kmeans.", "COLUMN")] = None
    min_samples: Annotated[int | None, Flag("For dbscan and hdbscan: the rows near a dense row.", "N")] = None
    neighbours: Annotated[int | None, Flag("For leiden: each row's links. By default, 15.", "N")] = None
    resolution: Annotated[float | None, Flag("For leiden: higher gives more clusters. By default, 1.", "X")] = None
    recall: Annotated[float | None, Flag("Go faster, on this share of the true neighbours, as 0.95.", "X")] = None
    max_steps: Annotated[int | None, Flag("For kmeans: the most steps of one start. By default, 300.", "N")] = None

    def keywords(self) -> dict[str, Any]:
        """Return the options as `Space.cluster` takes them."""
        return vars(self) | {"k": flags.counts(self.k), "cutoff": flags.cutoffs(self.cutoff)}


@dataclass(frozen=True)
class Running:
    """Where the work runs."""

    threads: Annotated[int | None, _running("How many to use. By default, all cores.", "N")] = None
    progress: Annotated[bool | None, _running("Show a bar during long work. By default, on a terminal.")] = None
    scheduler: Annotated[str | None, _running("Run on this Dask scheduler's workers.", "ADDRESS")] = None
    workers: Annotated[int | None, _running("Start this many Dask workers on this machine.", "N")] = None

    @cached_property
    def client(self) -> Any:
        """A Dask client that lasts until the command ends, if one was asked for."""
        if self.scheduler is None and self.workers is None:
            return None
        from distal.remote.connection import connected

        return resources.get().enter_context(connected(self.scheduler, self.workers, self.threads))

    def keywords(self, quiet: bool) -> dict[str, Any]:
        """Return what was given, as `fit` and `load` take it."""
        progress = False if quiet and not self.progress else self.progress
        return _given({"threads": self.threads, "progress": progress, "client": self.client})


@dataclass(frozen=True)
class Output:
    """Where the result goes."""

    output: Annotated[
        str | None,
        _output("Write .csv, .tsv, .xlsx, .parquet, .json or .npy, not to the screen.", "OUT", ("-o", "--output")),
    ] = None
    quiet: Annotated[bool, _output("Show only the result, warnings and errors.", names=("-q", "--quiet"))] = False


@dataclass(frozen=True)
class Common:
    """All the groups: what a command that fits a table takes."""

    columns: ColumnFlags
    measuring: Measuring
    out: Output
    reading: ReadingFlags
    running: Running


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
