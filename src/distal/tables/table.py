"""A private copy of users' data: a data frame with named columns, or a matrix that is measured whole."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.errors import DistalError, named, option
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bit_planes import BitPlanes
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged, numbers_of

if TYPE_CHECKING:
    import pandas as pd

#: How many rows or columns a note names before it counts the rest.
LISTED = 30
#: From here on, float64 gives two integers one value.
EXACT_INTEGERS = 2**53


@dataclass(frozen=True, eq=False)
class InputRows:
    """Where a table's rows stood in the user's data, so that results line up with it."""

    #: The number of rows that the user gave, and the positions of the table's among them. None stands for all.
    count: int
    positions: NDArray[np.intp] | None = None
    #: If the data was a frame: its index at those positions, and the names of its columns.
    index: "pd.Index[Any] | None" = None
    columns: Sequence[str] = ()
    #: Whether the data was an array or a list, and so has neither an index nor line numbers.
    is_array: bool = False

    @property
    def taken(self) -> NDArray[np.intp]:
        """The positions of the table's rows in the data."""
        return np.arange(self.count) if self.positions is None else self.positions

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Return the record of some of the rows."""
        positions = rows if self.positions is None else self.positions[rows]
        return replace(self, positions=positions, index=None if self.index is None else self.index[rows])


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and their labels."""

    #: A pandas frame whose column names are text, or a matrix: an array with NaN for gaps, `Bits`, `Ragged` or CSR.
    cells: Any
    #: A pandas index or an array. None stands for the positions.
    labels: Any = None
    #: What messages call the columns of a matrix. None stands for the positions.
    names: Sequence[Any] | None = None
    #: How to read a frame's text: `decimal`, `dates`, `na` and `verbatim`. None where a file's reader has done so.
    rules: Mapping[str, Any] | None = field(default_factory=dict)
    #: None stands for all the rows of a file.
    given: InputRows | None = None
    #: Kept columns that stand beside the cells, such as metadata: a frame with a RangeIndex, or None.
    annotations: "pd.DataFrame | None" = None
    #: A frame's tidied columns of words in the user's own spellings, which `frame` gives back. Gaps are nulls.
    spellings: "pd.DataFrame | None" = None

    def __len__(self) -> int:
        return int(self.cells.shape[0])

    @property
    def is_frame(self) -> bool:
        """Whether the columns have names and types of their own."""
        return hasattr(self.cells, "columns")

    @property
    def named_columns(self) -> Any:
        """The columns that have names, as a frame: the cells of a frame, and the annotations. None if neither."""
        return self._annotated(self.cells) if self.is_frame else self.annotations

    def _annotated(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        import pandas as pd

        if self.annotations is None:
            return frame
        more = self.annotations[without(self.annotations.columns, frame.columns)]
        return pd.concat([frame, more.set_axis(frame.index)], axis=1)

    @property
    def input(self) -> InputRows:
        """Where the rows stood in the user's data."""
        return self.given or InputRows(len(self))

    def take(self, positions: NDArray[np.intp]) -> Self:
        """Return some of the rows, which keep their labels."""
        cells = self.cells.iloc[positions] if self.is_frame else self.cells[positions]
        labels = positions if self.labels is None else self.labels[positions]
        annotations, spellings = (
            None if part is None else part.iloc[positions].reset_index(drop=True)
            for part in (self.annotations, self.spellings)
        )
        given = self.input.take(positions)
        return replace(self, cells=cells, labels=labels, given=given, annotations=annotations, spellings=spellings)

    @cached_property
    def dtypes(self) -> dict[str, Any]:
        """The type of each column of a frame."""
        return dict(zip(self.cells.columns.tolist(), self.cells.dtypes.tolist(), strict=True))

    def column(self, name: str) -> "pd.Series[Any]":
        """Return a column of a frame, not to be changed. It is cached, since pandas is slow to look one up."""
        if name not in self._columns:
            self._columns[name] = self.cells[name]
        return self._columns[name]

    @cached_property
    def _columns(self) -> "dict[str, pd.Series[Any]]":
        return {}

    def updated(self, columns: "Mapping[str, pd.Series[Any]]") -> Self:
        """Return a frame with other cells in some of its columns."""
        changed = {name: cells for name, cells in columns.items() if cells is not self.column(name)}
        if not changed:
            return self
        frame = self.cells.copy(deep=False)
        for name, cells in changed.items():
            frame[name] = cells
        words = [name for name, cells in changed.items() if cells.dtype.kind == "O"]
        if self.rules is None or self.spellings is not None or not words:
            return replace(self, cells=frame)
        return replace(self, cells=frame, spellings=self.cells[words].mask(frame[words].isna()).reset_index(drop=True))

    def part(self, names: list[str]) -> "pd.DataFrame":
        """Return these columns of a frame, not to be changed."""
        frame: pd.DataFrame = self.cells
        return frame if frame.columns.tolist() == names else frame[names]

    def without(self, names: list[str]) -> Self:
        """Return a frame without these columns. A matrix is returned whole."""
        return replace(self, cells=self.part(without(self.cells.columns, names))) if self.is_frame else self

    def index(self) -> "pd.Index[Any]":
        """Return the labels as a pandas index."""
        import pandas as pd

        if self.labels is None:
            return pd.RangeIndex(len(self))
        return self.labels if isinstance(self.labels, pd.Index) else pd.Index(self.labels)

    def result_index(self) -> "pd.Index[Any]":
        """Return the index of a result that has these rows: that of the user's frame, or else the labels."""
        return self.index() if self.input.index is None else self.input.index

    def frame(self, copy: bool = True) -> "pd.DataFrame":
        """Return the rows for the user. Those of a frame have its index, and its column of labels back in its place."""
        import pandas as pd

        frame, index, columns = self.by_label(copy), self.input.index, list(self.input.columns)
        if self.spellings is not None:
            frame = frame.assign(**{str(name): own.array for name, own in self.spellings.items() if name in frame})
        if index is None:
            return frame
        labels, frame = frame.index, frame.reset_index(drop=True)
        name = labels.name or ("" if "" in columns and "" not in frame else None)
        if name is None and not labels.equals(index) and not labels.equals(pd.Index(self.input.taken)):
            name = "label"  # The labels came from a matrix's header, or from the option `labels`.
        are_the_index = name == index.name and name not in columns and labels.equals(index)
        if name is not None and name not in frame and not are_the_index:
            if index.name is not None and str(index.name) not in columns:  # `labelled_by` has made a column of it.
                frame = frame.drop(columns=str(index.name), errors="ignore")
            place = int(frame.columns.isin(columns[: columns.index(name)]).sum()) if name in columns else 0
            column = pd.Series(labels.to_flat_index(), name=name, copy=True)
            frame = pd.concat([frame.iloc[:, :place], column, frame.iloc[:, place:]], axis=1)
        return frame.set_axis(index.copy())

    def by_label(self, copy: bool = False) -> "pd.DataFrame":
        """Return the rows by their labels. Of bits and sparse rows it has only the annotations."""
        import pandas as pd

        if isinstance(self.cells, np.ndarray):
            names = [str(position) for position in range(self.cells.shape[1])]
            return self._annotated(pd.DataFrame(self.cells, index=self.index(), columns=names, copy=copy))
        if (columns := self.named_columns) is None:
            return pd.DataFrame(index=self.index())
        return pd.DataFrame(columns.set_axis(self.index()).set_axis(list(columns), axis=1), copy=copy)

    def place(self, row: int) -> str:
        """Name a row for a message."""
        return named("row", [row], self.labels)

    def where(self, test: Callable[[NDArray[Any]], NDArray[np.bool_]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the row and column of each cell of a matrix that passes the test, which 0 and 1 must fail."""
        if is_sparse(self.cells):
            stored = np.flatnonzero(test(self.cells.data))
            return np.searchsorted(self.cells.indptr, stored, "right") - 1, self.cells.indices[stored]
        if isinstance(self.cells, Bits) or not (passed := test(numbers_of(self.cells))).any():
            return np.empty(0, np.intp), np.empty(0, np.intp)
        rows, columns = np.nonzero(passed)
        return rows, columns

    def refuse(self, test: Callable[[NDArray[Any]], NDArray[np.bool_]], complaint: str) -> None:
        """Raise if any cell of a matrix passes the test. The complaint follows the name of the first."""
        rows, columns = self.where(test)
        if len(rows):
            more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            cell = f"{self.place(rows[0])}, {named('column', columns[:1], self.names)}"
            raise DistalError(f"the value in {cell}{more} {complaint}")


def columns_named(names: Sequence[Any], most: int = LISTED) -> str:
    """Name these columns for a message."""
    return named("column", range(len(names)), names, most)


def listed(names: Any) -> list[str]:
    """Return an option that may be absent, one value or several, as a list of text."""
    return [] if names is None else [str(name) for name in ([names] if np.isscalar(names) else names)]


def without(names: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    """Return the names that are not unwanted, in their order. There may be many thousands of both."""
    barred = set(unwanted)
    return [name for name in names if name not in barred]


def distinct_names(names: Iterable[Any], taken: Iterable[str] = ()) -> list[str]:
    """Return names as text, with a number after each repeat, since a column needs a name of its own.

    >>> distinct_names(["a", "b", "a", 7], taken=["b"])
    ['a', 'b (2)', 'a (2)', '7']
    """
    texts, counts = list(map(str, names)), dict.fromkeys(taken, 1)
    used = {*texts, *counts}
    for position, text in enumerate(texts):
        counts[text] = counts.get(text, 0) + 1
        if counts[text] > 1:
            while f"{text} ({counts[text]})" in used:
                counts[text] += 1
            texts[position] = f"{text} ({counts[text]})"
    return texts


def is_sparse(data: object) -> bool:
    """Tell whether this is a SciPy sparse matrix, without importing SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def row_blocks(shape: tuple[int, ...], least: int = 1, cells: int = tuning.NUMPY_BLOCK_CELLS) -> Iterator[slice]:
    """Yield slices of the rows that fit the cache. They depend on the shape alone, and so does any rounding."""
    step = max(least, cells // max(shape[1], 1))
    return (slice(start, start + step) for start in range(0, max(shape[0], 1), step))


def float_type(values: Any) -> np.dtype[Any]:
    """Return the type that these values are worked in: float32 for float32 or float16, else float64."""
    dtype = np.dtype(getattr(values, "dtype", bool))
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def some_columns(matrix: Any, positions: NDArray[np.intp]) -> Any:
    """Return these columns of an array, a sparse matrix, `Bits` or `Ragged` rows."""
    if isinstance(matrix, Ragged | AlignedSequences | BitPlanes):
        return matrix.columns_at(positions)
    if isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous:
        return matrix.take(positions, axis=1)
    if not isinstance(matrix, Bits):
        return matrix[:, positions]
    parts = [np.packbits(matrix[rows].unpacked().take(positions, 1), axis=1) for rows in row_blocks(matrix.shape, 256)]
    return Bits(np.concatenate(parts), len(positions))


def as_table(data: Any, *, one_row: bool = False, owned: bool = False) -> Table:
    """Copy any kind of table, so that later changes to it do not reach a fit.

    `one_row` is for new rows: flat data is then a single row, and there may be no rows at all. A pandas frame
    that is `owned` was read from a file, and is out of the user's reach already. So is a `Table`.
    """
    if isinstance(data, Table):
        table = data
    elif isinstance(data, AlignedSequences):
        table = Table(data)
    elif isinstance(data, Bits):
        table = Table(Bits(data.packed.copy(), data.n_bits))
    elif is_sparse(data):
        table = Table(canonical(data.reshape(1, -1) if one_row and data.ndim == 1 else data))
    elif (array := _numbers(data)) is not None:
        table = Table(_owned(array[None] if one_row and array.ndim == 1 else array))
    else:
        from distal.tables.frames import as_frame

        table = framed(data if owned else as_frame(data, one_row))
    if not table.cells.shape[1] or not (len(table) or one_row):
        lack = "columns" if len(table) else "rows"
        raise DistalError(f"the data has no {lack}. Give a table with one row for each thing to compare.")
    if owned or table is data:
        return table
    if table.is_frame and _has_index(data):
        return replace(table, given=InputRows(len(table), index=table.index(), columns=table.cells.columns.tolist()))
    return replace(table, given=InputRows(len(table), is_array=True))


def framed(frame: "pd.DataFrame") -> Table:
    """Return a frame as a table. Its index labels the rows, unless it only counts them."""
    import pandas as pd

    texts = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns.tolist()]
    names = pd.Index(texts, dtype=object)  # far quicker to go through than pandas' own strings
    if names.has_duplicates:
        raise DistalError(
            f"the table has more than one {named('column', np.flatnonzero(names.duplicated())[:1], names)}. "
            "Give each column a name of its own."
        )
    counts = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    cells = frame.copy(deep=False)
    cells.columns, cells.index = names, pd.RangeIndex(len(frame))
    return Table(cells, None if counts else frame.index.copy(deep=True))


def _is_frame(data: Any) -> bool:
    return any(hasattr(type(data), mark) for mark in ("columns", "to_frame", "__arrow_c_stream__"))


def _has_index(data: Any) -> bool:
    """Tell a frame or Series, or a mapping of Series, from plain lists and records."""
    return _is_frame(data) or (isinstance(data, Mapping) and any(map(_is_frame, data.values())))


def _numbers(data: Any) -> NDArray[Any] | None:
    """Return the data as an array, if it holds only numbers and has no names for them."""
    if _is_frame(data) or isinstance(data, Mapping):
        return None
    if isinstance(data, list | tuple) and _shows_text(data):
        return None  # An array would pad every string to the longest.
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise DistalError(
            "the rows differ in length. Give each row one value a column, with NaN for gaps; or, if they are series, "
            f"fit them with {option('metric', 'dtw')}."
        ) from None
    return array if array.dtype.kind in "biufc" else None


def _shows_text(rows: Sequence[Any]) -> bool:
    """Tell whether the first row or the last is a string or has one. A row at either end may be a gap."""
    ends = [*rows[:1], *rows[-1:]]
    return any(isinstance(cell, str) for row in ends for cell in (row if isinstance(row, list | tuple) else [row]))


def _check_shape(matrix: Any) -> None:
    if matrix.ndim != 2:
        advice = (
            "For one column use reshape(-1, 1); for condensed distances use distal.precomputed."
            if matrix.ndim == 1
            else "Give one row for each thing to compare, as reshape(len(data), -1) does."
        )
        raise DistalError(f"the data has shape {matrix.shape}, not rows by columns. {advice}")
    if matrix.dtype.kind == "c":
        raise DistalError("the data holds complex numbers. Give their real and imaginary parts as separate columns.")


def _owned(array: NDArray[Any]) -> NDArray[Any]:
    _check_shape(array)
    mask = getattr(array, "mask", np.False_)
    dtype = float_type(array) if array.dtype.kind == "f" or mask.any() else array.dtype.newbyteorder("=")
    owned = np.array(array, dtype, order="C")
    if mask.any():
        owned[mask] = np.nan
    return owned


def canonical(matrix: Any) -> Any:
    """Return a CSR array with sorted indices and no duplicates."""
    from scipy.sparse import csr_array

    _check_shape(matrix)
    owned = matrix.copy() if matrix.format in ("csr", "csc") else matrix.tocoo(copy=True)
    if owned.dtype != bool:  # before duplicates are summed, which could wrap an integer
        owned.data = owned.data.astype(float_type(owned), copy=False)
    rows = csr_array(owned)
    rows.sum_duplicates()
    return rows


def complete_rows(table: Table, gapped: NDArray[np.intp]) -> tuple[Table, list[str]]:
    """Leave out the rows that have gaps, and return a note that lists them."""
    if not len(gapped):
        return table, []
    if len(gapped) == len(table):
        raise DistalError(
            f"every row has a gap, so {option('missing', 'drop')} leaves none. Use {option('missing', 'pairwise')}."
        )
    note = f"Left out for gaps, as {option('missing', 'drop')} asks: {named('row', gapped, table.labels, LISTED)}."
    return table.take(np.delete(np.arange(len(table)), gapped)), [note]
