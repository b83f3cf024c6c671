"""The options that commands share, declared once. A command takes a group by naming it as a parameter's type."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer

from distal.cli import flags
from distal.errors import DistalError


def _in(panel: str, help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar or " ", rich_help_panel=panel, show_default=False)


def own(help: str, metavar: str | None = None, *names: str) -> Any:
    """Declare an option of one command."""
    return _in("Options", help, metavar, *names)


def _file(help: str, metavar: str) -> Any:
    return typer.Argument(help=help, metavar=metavar, show_default=False)


File = Annotated[str, _file("A table: CSV, TSV, xlsx, xls, ods, Parquet or .npy. - reads standard input.", "FILE")]
Other = Annotated[str | None, _file("More rows, matched to FILE's columns by name and scaled as FILE is.", "OTHER")]
Model = Annotated[str, _file("What `distal cluster --save` wrote.", "MODEL")]

_COLUMNS, _MEASURE, _READING, _RUNNING, _OUTPUT = (
    "Columns",
    "Measure",
    "Reading (each is inferred)",
    "Running",
    "Output",
)


@dataclass(frozen=True)
class Columns:
    """Which columns are measured."""

    id: Annotated[str | None, _in(_COLUMNS, "The column that names the rows.", "COLUMN")] = None
    keep: Annotated[list[str] | None, _in(_COLUMNS, "Carry a column along unmeasured. Repeatable.", "COLUMN")] = None
    transpose: Annotated[bool, _in(_COLUMNS, "Compare the columns, not the rows.", None, "--transpose")] = False


@dataclass(frozen=True)
class Measuring:
    """The options of `fit` and `precomputed` that say what a distance is."""

    metric: Annotated[
        list[str] | None,
        _in(_MEASURE, "Any of `distal metrics`. By default, one that suits the columns.", "NAME"),
    ] = None
    scale: Annotated[
        list[str] | None,
        _in(_MEASURE, "zscore, zscore_sample, range, robust, shift, log1p, presence, proportion or none.", "NAME"),
    ] = None
    weights: Annotated[list[str] | None, _in(_MEASURE, "By name (age=2), in order (1,2,1), or variance.", "W")] = None
    types: Annotated[
        list[str] | None,
        _in(_MEASURE, "numeric, nominal, ordinal, binary, asymmetric, or levels: 'size=S<M<L'.", "COLUMN=TYPE"),
    ] = None
    param: Annotated[list[str] | None, _in(_MEASURE, "One of the measure's own options, as p=3.", "NAME=VALUE")] = None
    missing: Annotated[str | None, _in(_MEASURE, "For gaps: pairwise (the default), drop or raise.", "RULE")] = None
    min_overlap: Annotated[int | None, _in(_MEASURE, "The fewest columns that a pair must share.", "N")] = None
    undefined: Annotated[str | None, _in(_MEASURE, "The distance of an undefined pair, not an error.", "D")] = None
    absent: Annotated[float | None, _in(_MEASURE, "The value of a column that one table lacks.", "VALUE")] = None
    precomputed: Annotated[bool, _in(_MEASURE, "FILE is a matrix of distances.", None, "--precomputed")] = False
    similarity: Annotated[
        bool,
        _in(_MEASURE, "With --precomputed, FILE holds similarities; else `matrix` writes them.", None, "--similarity"),
    ] = False
    dtype: Annotated[str | None, _in(_RUNNING, "float64, or float32 for speed and half the memory.", "TYPE")] = None

    def keywords(self) -> dict[str, Any]:
        """Return what was given, as `fit` takes it; `metric` and `scale` are lists."""
        undefined = self.undefined if self.undefined in (None, "raise") else flags.number("undefined", self.undefined)
        found = {
            "metric": flags.split(self.metric) or None,
            "scale": flags.split(self.scale) or None,
            "weights": flags.weights(self.weights),
            "types": flags.types(self.types),
            "undefined": undefined,
            **{name: getattr(self, name) for name in ("missing", "min_overlap", "absent", "dtype")},
        }
        params = flags.params(self.param)
        for name in params.keys() & {*found, *_names(Columns), *_names(Reading), *_names(Running), *_OURS}:
            raise DistalError(f"{name!r} is not an option of a measure, so --param does not take it.")
        return _given(found) | params


#: Parameters of `fit`, `precomputed` and `compare` that have no flag of their own in a group.
_OURS = ("data", "matrix", "labels", "similarity", "new_columns", "client", "metrics", "scales", "target", "k")


@dataclass(frozen=True)
class Reading:
    """The options of `read_table`."""

    sheet: Annotated[str | None, _in(_READING, "A workbook's sheet, by name or from 1.", "NAME")] = None
    sep: Annotated[str | None, _in(_READING, "The separator: a character, tab or space.", "CHAR")] = None
    encoding: Annotated[str | None, _in(_READING, "The encoding, such as cp1251.", "NAME")] = None
    decimal: Annotated[str | None, _in(_READING, "The decimal mark: . or ,", "MARK")] = None
    dates: Annotated[str | None, _in(_READING, "How to read 01/02/2024: dmy or mdy.", "ORDER")] = None
    na: Annotated[list[str] | None, _in(_READING, "A gap's spelling, in place of the usual. Repeatable.", "TEXT")] = (
        None
    )
    header: Annotated[int | None, _in(_READING, "The line that names the columns.", "LINE")] = None
    no_header: Annotated[bool, _in(_READING, "No line names the columns.", None, "--no-header")] = False
    lines: Annotated[str | None, _in(_READING, "The lines that hold data, as 3..52 or 3..", "RANGE")] = None
    pad: Annotated[bool, _in(_READING, "Short rows lack only their last cells.", None, "--pad")] = False
    verbatim: Annotated[list[str] | None, _in(_READING, "Take a column as text, as typed.", "COLUMN")] = None

    def keywords(self) -> dict[str, Any]:
        """Return what was given, as `read_table` takes it."""
        found = vars(self) | {"header": 0 if self.no_header else self.header, "no_header": None}
        return _given(found | {"pad": self.pad or None})


@dataclass(frozen=True)
class Running:
    """Where the work runs."""

    threads: Annotated[int | None, _in(_RUNNING, "How many to use. By default, all cores.", "N")] = None
    progress: Annotated[
        bool | None, _in(_RUNNING, "A bar on long work. By default, on a terminal.", None, "--progress/--no-progress")
    ] = None

    def keywords(self, quiet: bool) -> dict[str, Any]:
        """Return what was given, as `fit` and `load` take it."""
        return _given({"threads": self.threads, "progress": False if quiet and not self.progress else self.progress})


@dataclass(frozen=True)
class Output:
    """Where the result goes."""

    output: Annotated[
        str | None,
        _in(_OUTPUT, "Write .csv, .tsv, .xlsx, .parquet, .json or .npy, not to the screen.", "OUT", "-o", "--output"),
    ] = None
    quiet: Annotated[bool, _in(_OUTPUT, "Show only the result, warnings and errors.", None, "-q", "--quiet")] = False


@dataclass(frozen=True)
class Common:
    """All the groups: what a command that fits a table takes."""

    columns: Columns
    measuring: Measuring
    out: Output
    reading: Reading
    running: Running


def _names(group: Any) -> list[str]:
    return [field.name for field in fields(group)]


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
