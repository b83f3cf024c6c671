"""From the files and flags of a command to a fitted space."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from distal.cli import flags
from distal.cli.option_groups import ColumnFlags, Common, ReadingFlags, Running
from distal.errors import DistalError
from distal.files.matrix.stores import is_store
from distal.files.read.reshaping import column_named, transposed_like
from distal.files.read.sheet import Sheet
from distal.fitting import fit, precomputed
from distal.formulas.phylogeny import tree_file
from distal.loading import opened, opened_like
from distal.overwriting import input_files, refuse_inputs
from distal.space import Space
from distal.tables import tokens
from distal.tables.roles import find_columns
from distal.tables.table import without

#: The flags that apply to a table of rows, and not to a matrix of distances.
_FOR_ROWS = ("metric", "scale", "weights", "absent", "missing", "min_overlap", "keep", "scheduler", "workers")


def read(path: str, columns: ColumnFlags, reading: ReadingFlags, **options: Any) -> Sheet:
    """Read a table ahead of `fit`, since what a comma means in --keep depends on its columns."""
    keep = _perhaps_kept(columns)
    return cast(Sheet, opened(path, options | reading.keywords() | {"id": columns.id, "keep": keep}))


def collection(path: str, columns: ColumnFlags, running: Running) -> Any:
    """Open a folder of Parquet files or a Zarr array for the workers to read. Return None for any other path."""
    if not (folder := Path(path).expanduser()).is_dir():
        return None
    if running.client is None or columns.transpose:
        raise DistalError(
            f"cannot read {path!r}: it is a folder. Name a file; or, for a Zarr array or a folder of Parquet files, "
            "add --workers N or --scheduler ADDRESS, without --transpose."
        )
    from distal.remote.partitions import from_folder

    return from_folder(folder)


def _perhaps_kept(columns: ColumnFlags) -> list[str]:
    """Return each value of --keep both whole and split at its commas, as the columns are not yet known."""
    return [*(columns.keep or ()), *flags.split(columns.keep)]


def _kept(columns: ColumnFlags, *sheets: Sheet) -> list[str]:
    """Return the names in --keep. A comma separates two, unless a column has it in its name."""
    known = {tokens.column_key(name) for sheet in sheets for name in sheet.columns} if columns.keep else set()
    groups = ([value] if tokens.column_key(value) in known else flags.split([value]) for value in columns.keep or ())
    return [name for group in groups for name in group]


def roles(columns: ColumnFlags, *sheets: Sheet) -> dict[str, Any]:
    """Return `id`, `keep` and `transpose` for `fit`."""
    return {"id": columns.id, "keep": _kept(columns, *sheets), "transpose": columns.transpose}


def read_new(path: str, space: Space, columns: ColumnFlags, reading: ReadingFlags) -> Sheet:
    """Read new rows for a saved fit, as the fitted ones were read."""
    given = {"id": columns.id, "keep": _perhaps_kept(columns), "transpose": columns.transpose}
    options = reading.keywords() | {name: value for name, value in given.items() if value}
    sheet: Sheet = opened_like(path, space.choices, space.columns, options)
    if not columns.id or sheet.is_transposed:
        return sheet
    name = column_named(sheet.frame, columns.id)
    return replace(sheet, frame=sheet.frame.set_index(name), id=None, keep=tuple(without(sheet.keep, [name])))


def fit_options(common: Common) -> dict[str, Any]:
    """Return the keywords that the flags give `fit`, except the columns' roles."""
    options = common.measuring.keywords() | common.running.keywords(common.out.quiet)
    if output := common.out.output:
        refuse_inputs(input_files([tree_file(options.get("tree")), options.get("metadata")]), output)
    return options


def read_for_fit(path: str, common: Common, options: dict[str, Any]) -> Sheet:
    """Read the table that `options` will be fitted to."""
    metric = flags.split(common.measuring.metric)
    return read(
        path, common.columns, common.reading, metric=metric, types=options.get("types"), weights=options.get("weights")
    )


def fitted(path: str, common: Common) -> Space:
    """Fit one file."""
    return fitted_with(path, None, common)[0]


def fitted_with(
    path: str, other: str | None, common: Common, *, writes_similarity: bool = False, unmeasured: Sequence[str] = ()
) -> tuple[Space, Sheet | None]:
    """Fit a file, and read the rows that are to be compared with it. Those of `unmeasured` that it has are kept."""
    if path == other == "-":
        raise DistalError("standard input can be read only once. Give one of the tables as a file.")
    if common.measuring.precomputed:
        if other is not None:
            raise DistalError("--precomputed distances have no measure for more rows. Give the matrix alone.")
        return _precomputed(path, common), None
    options = fit_options(common)
    if common.measuring.similarity and not writes_similarity:
        raise DistalError("--similarity says what a given matrix holds. Add --precomputed, or leave it out.")
    metric, *more = options.pop("metric", [None])
    if more:
        raise DistalError("--metric names one measure here. To try several, use `distal compare`.")
    rows = collection(path, common.columns, common.running)
    sheets = [read_for_fit(path, common, options)] if rows is None else []
    new = None if other is None else read_for_fit(other, common, options)
    chosen = roles(common.columns, *sheets, *([new] if new else []))
    if unmeasured and sheets and not common.columns.transpose:
        chosen["keep"] = list(dict.fromkeys([*chosen["keep"], *find_columns(unmeasured, sheets[0].columns).values()]))
    if new and common.columns.transpose:
        new = transposed_like(new, chosen["id"], chosen["keep"], ())
    more_columns = new.columns if new else []
    return fit(sheets[0] if sheets else rows, metric, new_columns=more_columns, **chosen, **options), new


def _precomputed(path: str, common: Common) -> Space:
    asked = vars(common.columns) | vars(common.measuring) | vars(common.running)
    if given := [name for name in _FOR_ROWS if asked[name] is not None]:
        raise DistalError(f"{flags.as_flag(given[0], ...)} does not apply to --precomputed distances. Leave it out.")
    similarity, options = common.measuring.similarity, fit_options(common)
    if not is_store(path):
        options |= common.reading.keywords() | {"id": common.columns.id}
    return precomputed(path, similarity=similarity, **options)
