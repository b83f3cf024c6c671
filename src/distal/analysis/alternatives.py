"""The measures and scalings that `compare` tries, and the table that it tries them on."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.wording import titled
from distal.engine.source import Positions
from distal.formulas.measure import Measure
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bits import Bits

#: The measures and scalings that are tried by default, by kind of table.
_NUMERIC = (
    ("euclidean", "zscore"),
    ("euclidean", "range"),
    ("euclidean", "robust"),
    ("euclidean", "none"),
    ("manhattan", "zscore"),
    ("manhattan", "range"),
    ("chebyshev", "zscore"),
    ("cosine", "zscore"),
)
_PROFILES = (("pearson", "none"), ("spearman", "none"))
_AMOUNTS = (("canberra", "none"), ("braycurtis", "none"))
_BINARY = ("jaccard", "hamming", "ochiai", "simpson", "braunblanquet")
_SPARSE = (("euclidean", "none"), ("manhattan", "none"), ("cosine", "none"), ("jaccard", "presence"))
#: A correlation over fewer columns than this says next to nothing.
_MIN_CORRELATED_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class Choice:
    """A measure and a scaling."""

    measure: Measure
    scale: str | tuple[str, ...]
    #: The columns that it can measure, if not all.
    columns: list[str] | None = None

    @property
    def scaling(self) -> str:
        """The scaling, in one word."""
        return self.scale if isinstance(self.scale, str) else "+".join(self.scale)

    @property
    def name(self) -> str:
        """What the results call it."""
        scaling = "" if self.scale == "none" else f", {self.scaling}"
        return f"{titled(self.measure)}{scaling}{' (numeric columns)' if self.columns else ''}"


def default_choices(
    first: tuple[str, str], cells: Any, types: Collection[str], scales: list[Any] | None
) -> list[tuple[str, Any]]:
    """Return the measures that suit such a table, each with its usual scalings or with each of those given.

    `first` is the measure and the scaling that `fit` takes by default.
    """
    pairs: list[tuple[str, Any]]
    if isinstance(cells, AlignedSequences):
        pairs = [("hamming", "none")]
    elif isinstance(cells, Bits) or set(types) <= {"binary", "asymmetric"}:
        pairs = [(name, "none") for name in _BINARY]
    elif not isinstance(cells, pd.DataFrame):
        pairs = list(_SPARSE)
    elif list(types) == ["text"]:
        pairs = [("gower", "none"), ("levenshtein", "none"), ("jaro_winkler", "none")]
    elif set(types) == {"numeric"}:
        long, amounts = cells.shape[1] >= _MIN_CORRELATED_COLUMNS, not (cells < 0).any(axis=None)
        pairs = [*_NUMERIC, *_PROFILES * long, *_AMOUNTS * amounts]
    else:
        pairs = [("gower", "none"), *(_NUMERIC[::2] if "numeric" in types else ())]
    pairs = list(dict.fromkeys([first, *pairs]))
    return list(product(dict.fromkeys(name for name, _ in pairs), scales)) if scales else pairs


def rows_of(cells: Any, positions: Positions) -> Any:
    """Return some rows of a frame, of `Bits` or of a sparse matrix."""
    return cells.iloc[positions] if isinstance(cells, pd.DataFrame) else cells[positions]


def shuffled(cells: Any) -> Any:
    """Return the table with each column permuted on its own, which keeps the values and destroys any clusters."""
    rng = np.random.default_rng(0)
    if isinstance(cells, AlignedSequences):
        return AlignedSequences(rng.permuted(cells.packed, axis=0), cells.alphabet)
    if isinstance(cells, Bits):
        return Bits.from_dense(rng.permuted(cells.unpacked(), axis=0))
    if isinstance(cells, pd.DataFrame):
        return pd.DataFrame(rng.permuted(cells.to_numpy(), axis=0), cells.index, cells.columns).infer_objects()
    columns = cells.tocsc(copy=True)
    for start, stop in zip(columns.indptr[:-1].tolist(), columns.indptr[1:].tolist(), strict=True):
        if stop > start:
            columns.indices[start:stop] = np.sort(rng.choice(cells.shape[0], stop - start, replace=False))
    return columns.tocsr()
