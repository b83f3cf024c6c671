"""The options that describe the rows of a fit from outside its table: `labels` and `metadata`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distal.errors import DistalError, caution, option
from distal.files.read.metadata import Metadata, beside, join_metadata
from distal.tables.alignment import per_row
from distal.tables.conversion import interpreted
from distal.tables.kept_types import check_type
from distal.tables.roles import find_columns
from distal.tables.table import Table, listed, without


def with_labels(table: Table, labels: Any) -> Table:
    """Return the table with these labels. A Series is matched to any that the rows have, and else taken in order."""
    if np.isscalar(labels):
        raise DistalError(
            f"{option('labels')} takes a label for each row. To name a column, use {option('id', labels)}."
        )
    labels = pd.Index(per_row(table, labels, "the labels") if _is_indexed(table, labels) else labels)
    if len(labels) != len(table):
        raise DistalError(f"there are {len(labels):,} labels for {len(table):,} rows. Give one for each.")
    return replace(table, labels=labels.copy(deep=True))


def _is_indexed(table: Table, labels: Any) -> bool:
    return isinstance(labels, pd.Series) and table.labels is not None


@dataclass(frozen=True)
class Description:
    """The metadata of a fit, with the types that the user gave to its columns."""

    given: Any
    metadata: Metadata
    types: dict[str, Any]

    @classmethod
    def of(cls, given: Any, data: Any, keep: Any, types: Any) -> tuple[Self, list[str], Any]:
        """Read the metadata, and return it with what `keep` and `types` say of the data's own columns."""
        metadata, own = Metadata.of(given), _column_names(data)
        asked = {str(name): type for name, type in types.items()} if isinstance(types, Mapping) else {}
        names = [*listed(keep), *asked]
        theirs = find_columns(without(names, find_columns(names, own)), metadata.frame.columns)
        taken = {theirs[name]: check_type(type) for name, type in asked.items() if name in theirs}
        if taken:
            types = {name: type for name, type in types.items() if str(name) not in theirs} or None
        return cls(given, metadata, taken), without(listed(keep), theirs), types

    def recorded_in(self, choices: dict[str, Any]) -> dict[str, Any]:
        """Return a fit's choices with the metadata and its types."""
        is_path = isinstance(self.given, str | os.PathLike)
        choices = choices | {"metadata": os.fspath(self.given) if is_path else self.metadata.frame}
        return choices | ({"types": choices.get("types", {}) | self.types} if self.types else {})

    def joined_to(self, table: Table, notes: list[str], *, from_file: bool) -> Table:
        """Return the table with the metadata's columns among its annotations."""
        if _has_labels(table, self.metadata.frame):
            labels = table.index()
            if table.input.index is None and labels.names == [None] and table.labels is not None:
                labels = labels.rename("label")  # Unlike the bare index of a frame, these are no positions.
            about, joining = join_metadata(self.metadata, labels)
        else:
            about, joining = self._in_order(table)
        columns = table.named_columns
        names = [*listed(table.names), *listed(getattr(columns, "columns", None)), *listed(table.index().name)]
        about, renaming = beside(about, columns, names)
        if from_file and not isinstance(self.given, str | os.PathLike):
            # A file's kept columns are read as numbers where they can be. A frame's text is meant as text.
            texts = [name for name, cells in about.items() if interpreted(cells) is not cells]
            about = about.astype(dict.fromkeys(texts, "category"))
        notes += joining + renaming
        parts = [about] if table.annotations is None else [table.annotations, about]
        return replace(table, annotations=pd.concat(parts, axis=1))

    def _in_order(self, table: Table) -> tuple[pd.DataFrame, list[str]]:
        """Pair rows that have no labels with metadata that has none either."""
        frame, title = self.metadata.frame, self.metadata.title
        first = frame.columns[0]
        if table.is_frame and (shared := find_columns([first], table.cells.columns)) and frame[first].is_unique:
            raise DistalError(
                f"the rows have no labels to join {title} by. If column {shared[first]!r} holds them, say "
                f"{option('id', shared[first])}."
            )
        if self.metadata.has_names or not frame.index.equals(pd.RangeIndex(table.input.count)):
            fix = f"Name their column with {option('id')}" if table.is_frame else "Pass them as labels=[...]"
            raise DistalError(f"the rows have no labels to join {title} by. {fix}.")
        note = f"Neither the rows nor {title} have labels, so they are paired in their order."
        notes = [*self.metadata.notes, caution(note) if isinstance(self.given, str | os.PathLike) else note]
        return frame.iloc[table.input.taken].reset_index(drop=True), notes


def _has_labels(table: Table, about: pd.DataFrame) -> bool:
    """Tell whether there is more to join by than the positions of the rows."""
    labels, index = table.index(), about.index
    if labels.name is None and labels.equals(pd.Index(table.input.taken)):
        # A frame's rows have its index for their labels, and the metadata may have that too, in any order.
        return index.inferred_type == "integer" and not index.equals(pd.RangeIndex(len(index))) and not _is_file(table)
    return True


def _is_file(table: Table) -> bool:
    return table.input.index is None and not table.input.is_array


def _column_names(data: Any) -> list[str]:
    names = data if isinstance(data, Mapping) else getattr(data, "column_names", getattr(data, "columns", ()))
    return [str(name) for name in names]
