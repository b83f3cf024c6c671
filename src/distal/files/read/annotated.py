"""A sheet whose source has said what its columns are for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distal.engine.machine import require_memory
from distal.files.read.sheet import Sheet
from distal.tables.bits import Bits
from distal.tables.table import InputRows, Table, as_table, is_sparse


@dataclass(frozen=True)
class AnnotatedSheet(Sheet):
    """A sheet, with what a known format or an AnnData object declares of it. A plain table declares nothing."""

    #: The column that labels the rows, and those that describe them.
    id: str | None = None
    keep: tuple[str, ...] = ()
    #: Whether all the other columns are measurements, even those with names such as "ID_1".
    all_measured: bool = False
    #: The measurements, where they come as an array, a sparse matrix or `Bits`. The frame then only describes the rows.
    values: Any = None
    value_names: Sequence[str] | None = None
    #: What describes the measured columns, indexed by their names. It is kept once they are turned into rows.
    column_annotations: pd.DataFrame | None = None
    #: Whether `values` are the distances between the rows.
    holds_distances: bool = False
    is_transposed: bool = False
    #: Whether the frame is the user's own, whose index the results keep.
    is_users_frame: bool = False

    @classmethod
    def of(cls, sheet: Sheet) -> Self:
        """Return any sheet as one of these."""
        return sheet if isinstance(sheet, cls) else cls(**vars(sheet))

    @classmethod
    def beside(cls, values: Any, about: pd.DataFrame, names: Iterable[Any] | None = None, **fields: Any) -> Self:
        """Return a matrix as a sheet. `about` has the rows' labels for its index, and the columns to keep."""
        unique = None if names is None else numbered(names)
        about = about.set_axis(numbered(about.columns, unique or ()), axis=1)
        return cls(about, keep=tuple(about.columns), all_measured=True, values=values, value_names=unique, **fields)

    @property
    def columns(self) -> list[str]:
        """The names of all the columns that have one."""
        return [*map(str, self.frame.columns), *(self.value_names or ())]

    def merged(self) -> Self:
        """Return the sheet with its `values` as columns of the frame."""
        if (values := self.values) is None:
            return self
        if not isinstance(values, np.ndarray):
            instead = "Leave out the options that need a column for each."
            require_memory(16 * values.shape[0] * values.shape[1], "a dense copy of the rows", instead)
            values = values.unpacked() if isinstance(values, Bits) else values.toarray()
        names = self.value_names or [str(position) for position in range(values.shape[1])]
        parts = [
            self.frame.reset_index(drop=True),
            pd.DataFrame(values, columns=pd.Index(list(names), dtype=object), copy=False),
        ]
        return replace(self, frame=pd.concat(parts, axis=1).set_axis(self.frame.index), values=None, value_names=None)

    def labelled(self, name: str) -> Table:
        """Return the table of sparse rows or bits, with one of the describing columns for its labels."""
        return replace(replace(self, frame=self.frame.set_index(name)).table(), given=self._given())

    def table(self) -> Table:
        """Return the table, for a fit or as new rows. Sparse rows and bits stay so, with the frame beside them."""
        if not (is_sparse(self.values) or isinstance(self.values, Bits)):
            return replace(Sheet.table(self.merged()), given=self._given())
        index, about = self.frame.index, self.frame.reset_index(drop=True)
        labels = None if isinstance(index, pd.RangeIndex) else index
        annotations = about if about.shape[1] else None
        return replace(as_table(self.values), labels=labels, names=self.value_names, annotations=annotations)

    def _given(self) -> InputRows | None:
        return InputRows(len(self.frame), index=self.frame.index, columns=self.keep) if self.is_users_frame else None


def numbered(names: Iterable[Any], taken: Iterable[str] = ()) -> list[str]:
    """Return names as text, with a number after each repeat, since a column needs a name of its own.

    >>> numbered(["a", "b", "a", 7], taken=["b"])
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
