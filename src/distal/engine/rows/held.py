"""Checked rows in this process, and the forms of them that the routes ask for."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.engine.options import Options
from distal.engine.rows.checks import Facts, checked_facts, scan
from distal.engine.rows.fitted import Fitted
from distal.engine.rows.ranking import ranks
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import spans
from distal.errors import Picked
from distal.tables.bit_planes import BitPlanes
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged
from distal.tables.table import is_sparse

T = TypeVar("T")
Index = slice | Positions
ALL = slice(None)


class HeldRows(Source):
    """Checked `values` in the measured columns: contiguous floats, `Bits`, sparse or `Ragged` rows."""

    def __init__(
        self,
        values: Any,
        facts: Facts | None,
        fitted: Fitted,
        options: Options,
        labels: Any = None,
        sizes: Floats | None = None,
    ) -> None:
        self.values, self.fitted, self.options, self.labels = values, fitted, options, labels
        self.measure, self.dtype = fitted.measure, fitted.dtype
        #: They may be those of more rows than these.
        self.facts = facts or checked_facts(values, fitted.measure, options, labels, fitted.columns)
        #: For rows that are the means of clusters: how many points each stands for, or else their variance.
        self.sizes = sizes
        self._memory: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.values, self.facts, self.fitted, self.options, self.labels, self.sizes)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def with_options(self, options: Options) -> Self:
        twin = super().with_options(options)
        twin._memory, twin._lock = self._memory, self._lock
        return twin

    def remembered(self, key: Any, make: Callable[[], T]) -> T:
        """Return something that follows from these rows, made on first use."""
        with self._lock:
            if key not in self._memory:
                self._memory[key] = make()
            return self._memory[key]  # type: ignore[no-any-return]

    def remembers(self, key: Any) -> bool:
        """Tell whether something has been made under this key."""
        return key in self._memory

    def like(self, values: Any, fitted: Fitted) -> Self:
        """Return other checked values as rows like these."""
        sizes = None if self.sizes is None else np.ones(values.shape[0])
        return type(self)(values, None, fitted, replace(self.options, missing="pairwise"), None, sizes)

    def take(self, positions: Positions) -> Self:
        positions = np.asarray(positions, np.intp)
        labels = Picked(self.labels, positions)
        sizes = None if self.sizes is None else self.sizes[positions]
        return type(self)(self.values[positions], self.facts, self.fitted, self.options, labels, sizes)

    def dense(self, index: Index) -> NDArray[Any]:
        """Return some rows as a contiguous array. A sequence's length stands for it."""
        if isinstance(self.values, Ragged):
            return self.values.numbers[index]
        if isinstance(self.values, np.ndarray):
            return self.values[index]
        if is_sparse(self.values):
            return np.asarray(self.values[index].toarray())
        return np.asarray(self.values[index].unpacked(), bool if self.measure.function else self.dtype)

    def seen(self, index: Index) -> Floats:
        """Return some rows as the formula sees them: recoded or ranked, if it asks for that."""
        fitted = self.fitted
        if not fitted.learned and self.measure.sees != "ranks":
            return self.dense(index)

        def convert(index: Index) -> Floats:
            if not fitted.learned:
                return ranks(self.dense(index), fitted.weights, self.options)
            with np.errstate(over="ignore"):
                rows = fitted.learned.recode(self.dense(index).astype(float, copy=False))
                return np.ascontiguousarray(rows, float if fitted.rounds_rows else self.dtype)

        if not isinstance(self.values, np.ndarray):
            return convert(index)
        return self.remembered("seen", lambda: convert(ALL))[index]

    def blocks(self) -> list[slice]:
        """Cut the rows into runs that may be held densely."""
        size = max(
            1, len(self) if isinstance(self.values, np.ndarray) else tuning.DENSIFIED_VALUES // self.fitted.n_columns
        )
        return [slice(span.start, span.stop) for span in spans(len(self), size)]

    @property
    def seen_facts(self) -> Facts:
        """The facts of the rows as the formula sees them."""
        if not self.fitted.learned or not len(self):
            return self.facts
        scans = (scan(self.seen(block), self.options) for block in self.blocks())
        return self.remembered("facts", lambda: reduce(Facts.joined, scans))

    @property
    def as_bits(self) -> Bits | None:
        """The rows as bits, if they are such and the measure can count them."""
        fitted = self.fitted
        countable = fitted.weights is None and not fitted.learned and self.measure.sees == "values"
        if not countable or isinstance(self.values, Bits):
            return self.values if countable else None
        if isinstance(self.values, BitPlanes):
            return None
        # Sparse rows are packed once bits take about as little memory as they do.
        packs = (
            isinstance(self.values, np.ndarray)
            or len(self) * fitted.n_columns < tuning.PACKED_CELLS_PER_ENTRY * self.values.nnz
        )
        if not self.measure.counts_matches or not packs or self.facts.gaps or not self.facts.binary or not len(self):
            return None
        parts = (Bits.from_dense(self.dense(block)).packed for block in self.blocks())
        return self.remembered("bits", lambda: Bits(np.vstack(list(parts)), fitted.n_columns))

    def lacking(self) -> Floats:
        if not self.facts.gaps:
            return np.zeros(len(self))
        if isinstance(self.values, BitPlanes):
            return (self.fitted.n_columns - self.values.present()) / self.fitted.n_columns
        return np.concatenate([np.isnan(self.dense(block)).mean(axis=1) for block in self.blocks() or [ALL]])
