"""From the files and flags of a command to a fitted space."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from distal.cli import flags
from distal.cli.options import Columns, Common, Reading, Running
from distal.errors import DistalError
from distal.files.reading import read_table
from distal.files.reshaping import as_matrix, column_named, transposed
from distal.files.sheet import Sheet
from distal.files.stores import is_store
from distal.fitting import fit, precomputed
from distal.intake import CELL_OPTIONS, unread
from distal.space import Space
from distal.tables import tokens

_FOR_ROWS = ("metric", "scale", "weights", "types", "absent", "missing", "min_overlap", "keep", "scheduler", "workers")


def read(
    path: str,
    columns: Columns,
    reading: Reading,
    unmeasured: Collection[str] = (),
    categories: Collection[str] = (),
    measured: Collection[str] | None = None,
) -> Sheet:
    """Read a table, and turn it round if asked. Only the `measured` columns, if they are known, must be sound."""
    keep = [*(columns.keep or ()), *flags.split(columns.keep), *unmeasured]
    measured = None if columns.transpose else measured
    sheet = read_table(path, id=columns.id, keep=keep, categories=categories, measured=measured, **reading.keywords())
    return transposed(sheet, columns.id, _kept(columns, sheet)) if columns.transpose else sheet


def collection(path: str, columns: Columns, running: Running) -> Any:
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


def _kept(columns: Columns, *sheets: Sheet) -> list[str]:
    """Return the names in --keep. A comma parts two, unless a column has it in its name."""
    known = {tokens.column_key(name) for sheet in sheets for name in sheet.frame.columns} if columns.keep else set()
    groups = ([value] if tokens.column_key(value) in known else flags.split([value]) for value in columns.keep or ())
    return [name for group in groups for name in group]


def roles(columns: Columns, *sheets: Sheet) -> dict[str, Any]:
    """Return `id` and `keep` for `fit`. Turning a table round has used them up."""
    return {} if columns.transpose else {"id": columns.id, "keep": _kept(columns, *sheets)}


def read_new(path: str, space: Space, columns: Columns, reading: Reading) -> Sheet:
    """Read new rows for a saved fit, as the fitted ones were read."""
    fitted = {name: space.choices[name] for name in CELL_OPTIONS if name in space.choices}
    numbers = [name for name, type in space.types.items() if type == "numeric"]
    sheet = read(
        path,
        replace(columns, id=columns.id or (None if columns.transpose else space.choices.get("id"))),
        replace(reading, **(fitted | reading.keywords())),
        categories=[name for name, type in space.types.items() if type != "numeric"],
        measured=None if "absent" in space.choices or not space.columns else numbers,
    )
    if not columns.id or columns.transpose:
        return sheet
    return replace(sheet, frame=sheet.frame.set_index(column_named(sheet.frame, columns.id)))


def fit_options(common: Common) -> dict[str, Any]:
    """Return the keywords that the flags give `fit`, but for the columns' roles."""
    return common.measuring.keywords() | common.running.keywords(common.out.quiet)


def read_for_fit(path: str, common: Common, options: dict[str, Any]) -> Sheet:
    """Read the table that `options` will be fitted to."""
    return read(path, common.columns, common.reading, unread((), None, options.get("weights")), _categories(options))


def _categories(options: dict[str, Any]) -> list[str]:
    return [name for name, type in options.get("types", {}).items() if type != "numeric"]


def fitted(path: str, common: Common) -> Space:
    """Fit one file."""
    return fitted_with(path, None, common)[0]


def fitted_with(
    path: str, other: str | None, common: Common, *, writes_similarity: bool = False
) -> tuple[Space, Sheet | None]:
    """Fit a file, and read the rows that are to be compared with it."""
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
    if (rows := collection(path, common.columns, common.running)) is not None:
        new = None if other is None else read(other, common.columns, common.reading, (), _categories(options))
        more_columns = () if new is None else list(new.frame.columns)
        return fit(rows, metric, new_columns=more_columns, **roles(common.columns), **options), new
    sheet = read_for_fit(path, common, options)
    if other is None:
        return fit(sheet, metric, **roles(common.columns, sheet), **options), None
    kept = _kept(common.columns, sheet)
    kinds = {str(name): dtype.kind for name, dtype in sheet.frame.dtypes.items() if name not in kept}
    measured = None if "absent" in options else [name for name, kind in kinds.items() if kind in "iufM"]
    # Text that repeats is a category; the rest may be labels, and stays as typed.
    words = [name for name, kind in kinds.items() if kind == "O" and not _names_rows(sheet, name)]
    new = read(other, common.columns, common.reading, (), words + _categories(options), measured)
    return fit(sheet, metric, new_columns=list(new.frame.columns), **roles(common.columns, sheet, new), **options), new


def _names_rows(sheet: Sheet, name: str) -> bool:
    return tokens.nearly_unique(sheet.frame[name].nunique(), len(sheet.frame))


def _precomputed(path: str, common: Common) -> Space:
    asked = vars(common.columns) | vars(common.measuring) | vars(common.running)
    if given := [name for name in _FOR_ROWS if asked[name] is not None]:
        raise DistalError(f"{flags.as_flag(given[0], ...)} does not apply to --precomputed distances. Leave it out.")
    similarity, options = common.measuring.similarity, fit_options(common)
    if is_store(path):
        return precomputed(path, similarity=similarity, **options)
    sheet = read_table(path, id=common.columns.id, **common.reading.keywords())
    return precomputed(as_matrix(sheet, similarity), similarity=similarity, **options)
