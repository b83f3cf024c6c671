"""A second table that describes rows or columns, joined to them by their labels."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import DistalError, named, option
from distal.files.read.sheet import Sheet
from distal.tables import tokens
from distal.tables.conversion import interpreted
from distal.tables.schema import level_name
from distal.tables.table import as_table, columns_named, distinct_names
from distal.tables.transcript import released

#: How many of the labels that the metadata lacks, or has to spare, a message names.
_NAMED = 5


@dataclass(frozen=True)
class Metadata:
    """A table of descriptions, not yet joined to anything. A file's columns are as they were typed."""

    frame: pd.DataFrame
    #: What messages call it.
    title: str
    notes: list[str]
    #: The column that the file's format gives to the labels.
    id: str | None = None
    is_file: bool = False

    @property
    def has_names(self) -> bool:
        """Whether some column looks like labels, so that the positions of the rows say nothing."""
        for at, (name, cells) in enumerate(self.frame.items()):
            if (not at or name == self.id or tokens.names_rows(name)) and cells.astype(str).is_unique:
                values = interpreted(cells)
                counts = values.dtype.kind in "iu" and values.max() - values.min() == len(values) - 1
                if tokens.names_rows(name) or values.dtype.kind == "O" or counts:
                    return True
        return False

    @classmethod
    def of(cls, given: Any, name: str = "metadata") -> "Metadata":
        """Read a path, or copy a frame, a Series or a mapping of columns. `name` is the option that gave it."""
        if isinstance(given, Metadata):
            return given
        if isinstance(given, str | os.PathLike):
            from distal.files.read.reading import read_table

            given = read_table(given)
        if isinstance(given, Sheet):
            title = f"the metadata in {os.path.basename(given.origin)!r}"
            notes = [f"In {title}: {note}" for note in given.notes]
            return cls(_as_typed(given), title, notes, given.id, is_file=True)
        table = as_table(given) if np.iterable(given) else None
        if table is None or not table.is_frame:
            raise DistalError(f"{option(name)} takes a path, or a table with named columns and a label for each row.")
        return cls(table.by_label(), "the metadata", [])


def _as_typed(sheet: Sheet) -> pd.DataFrame:
    """Return a file's columns as they were typed, unless only the rest of the file tells what their numbers mean."""
    table = replace(sheet, values=None, value_names=None).table()
    typed = released(table, ()).by_label()
    for name, numbers in table.cells.select_dtypes("number").items():
        alone = interpreted(typed[str(name)].reset_index(drop=True))
        values = numbers.to_numpy(float, na_value=np.nan)
        if alone.dtype.kind not in "iuf" or not np.array_equal(alone.to_numpy(float, na_value=np.nan), values, True):
            typed[name] = numbers.array
    return typed


def join_metadata(
    metadata: Any, labels: Iterable[Any], *, noun: str = "row", name: str = "metadata"
) -> tuple[pd.DataFrame, list[str]]:
    """Return the row of the metadata for each label, in the labels' order and with a RangeIndex; and the notes.

    The metadata's own labels are in its index or in a column, which is left out of the result. A file's columns are
    as they were typed: `tables.conversion.interpreted` reads one as numbers.

    Parameters
    ----------
    metadata : path, table, Series or Metadata
    labels : sequence
        A label that the metadata lacks is an error.
    noun, name : str
        What messages call the things that have the labels, and the option that gave the metadata.

    Examples
    --------
    >>> about, notes = join_metadata({"site": ["b", "c", "a"], "soil": ["clay", "peat", "sand"]}, ["a", "b"])
    >>> about["soil"].tolist()
    ['sand', 'clay']
    >>> notes[-1]
    "Left out of the metadata, since no row has such a name: label 'c'."
    """
    source = Metadata.of(metadata, name)
    wanted = labels if isinstance(labels, pd.Index) else pd.Index(list(labels))
    texts = _texts(wanted)
    key, theirs = _labels_of(source, wanted, texts)
    frame = source.frame.drop(columns=key).reset_index(drop=True)
    if not frame.shape[1]:
        raise DistalError(f"{source.title} has labels and nothing else. Add a column that describes the {noun}s.")
    used = theirs.isin(texts)
    rows = _one_row_each(source, frame, theirs, np.flatnonzero(used))
    found = theirs[rows].get_indexer(texts)
    if (found < 0).any():
        raise _lacking(source, texts[found < 0].unique(), theirs[~used], key, noun)
    by = _key_named(key)
    notes = [*source.notes, f"Joined {source.title} by its {by}, and kept {columns_named(list(frame), 8)}."]
    if len(spare := theirs[~used & (theirs != "")]):
        left_out = named("label", range(len(spare)), spare, _NAMED)
        notes.append(f"Left out of the metadata, since no {noun} has such a name: {left_out}.")
    return frame.iloc[rows[found]].reset_index(drop=True), notes


def _texts(labels: "pd.Index[Any]") -> "pd.Index[Any]":
    """Spell labels, so that 7 is the same whether it was read as a number or as text. A gap is empty."""
    if labels.nlevels > 1:
        levels = [_texts(labels.get_level_values(level)) for level in range(labels.nlevels)]
        return pd.Index([", ".join(parts) for parts in zip(*levels, strict=True)], dtype=object)
    if labels.inferred_type in ("string", "integer", "datetime64"):
        texts = pd.Index(labels.astype(str).str.strip().str.normalize("NFC"), dtype=object)
        if texts[:1].str.endswith(".0", na=False).all() and texts.dropna().str.fullmatch(r"\d+\.0").all():
            texts = texts.str.removesuffix(".0")  # whole numbers that were written as floats
    else:
        texts = pd.Index([level_name(label).strip() for label in labels], dtype=object)
    return texts.where(labels.notna(), "")


def _labels_of(source: Metadata, wanted: "pd.Index[Any]", texts: "pd.Index[Any]") -> "tuple[list[str], pd.Index[Any]]":
    """Find the metadata's labels. Return the columns that hold them, which is none for its index, and their texts."""
    frame, index = source.frame, source.frame.index
    if wanted.nlevels > 1 and all(wanted.names):
        names = list(map(str, wanted.names))
        if set(names) <= set(frame.columns):
            return names, _texts(pd.MultiIndex.from_frame(frame[names]))
        if set(index.names) == set(wanted.names):
            return [], _texts(index.reorder_levels(wanted.names))  # type: ignore[attr-defined]
    same_name = [name for name in frame.columns if wanted.name and _loose(name) == _loose(str(wanted.name))]
    identifiers, nouns = (filter(test, frame.columns) for test in (tokens.is_identifier, tokens.names_rows))
    likely = [name for name in (source.id, *same_name, *identifiers, frame.columns[0], *nouns) if name is not None]
    if texts.str.fullmatch(r"\d{0,6}").all():
        # Any column of whole numbers might hold these by chance, so only the likeliest is tried.
        keys = [[next((name for name in likely if name in same_name or frame[name].is_unique), likely[0])]]
        if not source.has_names and not same_name:
            integers = frame.select_dtypes("integer").columns
            keys += [[name] for name in integers if {*frame[name].astype(str)} == {*texts}]
    else:
        keys = [[name] for name in dict.fromkeys([*likely, *frame.columns])]
    # Bare numbers in an index may only count the rows, or be left over from sorting them.
    is_bare = index.name is None and index.inferred_type == "integer"
    keys = keys if is_bare else [[], *keys]
    distinct, tried = texts.unique(), []
    for key in keys:
        tried.append((key, theirs := _texts(pd.Index(frame[key[0]], tupleize_cols=False) if key else index)))
        if distinct.isin(theirs).all() or (key and key[0] in same_name and distinct.isin(theirs).any()):
            return key, theirs
    named_otherwise = source.has_names and any(distinct.isin(theirs).any() for _, theirs in tried)
    only_counts = index.equals(pd.RangeIndex(len(index))) and (source.is_file or source.has_names or bool(wanted.name))
    if is_bare and not (named_otherwise or only_counts):
        tried.append(([], _texts(index)))
    loose = distinct.map(_loose)
    return max(tried, key=lambda candidate: int(loose.isin(candidate[1].unique().map(_loose)).sum()))


def _loose(label: str) -> str:
    """Return what a label keeps through a spreadsheet, R's `make.names` or a second typing.

    >>> _loose("007") == _loose("7.0") == _loose("X7"), _loose("Site-01") == _loose("site 1")
    (True, True)
    """
    plain = re.sub(r"^x(?=\d)|(?<=\d)\.0$|[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label).casefold())
    return " ".join(
        part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\D)[\W_]+", "", plain))
    )


def _one_row_each(
    source: Metadata, frame: pd.DataFrame, theirs: "pd.Index[Any]", rows: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Leave out the rows that repeat another. Refuse two that have one label and differ."""
    rows = rows[theirs[rows] != ""]
    if not theirs[rows].has_duplicates:
        return rows
    rows = rows[~frame.iloc[rows].astype(str).set_axis(theirs[rows]).reset_index(allow_duplicates=True).duplicated()]
    if len(repeated := theirs[rows][theirs[rows].duplicated()].unique()):
        raise DistalError(
            f"{source.title} has more than one row for {named('label', range(len(repeated)), repeated)}, and they "
            "differ. Give each label one row."
        )
    return rows


def _lacking(
    source: Metadata, lacking: "pd.Index[Any]", spare: "pd.Index[Any]", key: list[str], noun: str
) -> DistalError:
    if "" in lacking:
        return DistalError(f"a {noun} has no label, so {source.title} cannot be joined to it. Give each one a label.")
    message = f"{source.title} lacks {named(noun, range(len(lacking)), lacking, _NAMED)}."
    by_key = {_loose(label): label for label in spare}
    near = [f"{by_key[_loose(label)]!r} for {label!r}" for label in lacking if _loose(label) in by_key]
    where, spare = _key_named(key), spare[spare != ""].unique()
    if near:
        more = ", and so on" if len(near) > _NAMED else ""
        return DistalError(f"{message} Its {where} has {', '.join(near[:_NAMED])}{more}. Spell them alike in both.")
    if len(spare):
        message += f" Its {where} has {named('label', range(len(spare)), spare)}, which no {noun} has."
    return DistalError(" ".join([message, "Add what it lacks, or leave that out of the data.", *source.notes]))


def _key_named(key: list[str]) -> str:
    return "index" if not key else "unnamed column" if key == [""] else columns_named(key)


def beside(about: pd.DataFrame, taken: pd.DataFrame | None, names: Iterable[str]) -> tuple[pd.DataFrame, list[str]]:
    """Drop the joined columns that `taken` has already, and rename those among `names`. Return the notes too."""
    shared = [] if taken is None else [name for name in about.columns if name in taken.columns]
    repeats = [n for n in shared if taken is not None and _texts(pd.Index(about[n])).equals(_texts(pd.Index(taken[n])))]
    about = about.drop(columns=repeats)
    renamed = dict(zip(about.columns, distinct_names(about.columns, names), strict=True))
    notes = [
        f"The data has a column {old!r} too, so the metadata's is kept as {new!r}."
        for old, new in renamed.items()
        if old != new
    ]
    return about.rename(columns=renamed), notes
