"""Sets of equal rows. All rows of a set are equally far from any other row, so one can stand for them.

Rows are hashed, and those that share a hash are then compared, so a collision costs time and changes no distance.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from distal.engine.rows.held import HeldRows
from distal.engine.source import Positions, Source
from distal.formulas.sequences import Sequences
from distal.tables.ragged import Ragged
from distal.tables.table import is_sparse, row_blocks

Hashes = NDArray[np.uint64]

#: So many columns tell most tables' rows apart, and the rest are then not read.
_GLANCED_COLUMNS = 8
#: Values that are gathered to be compared at once, and the fewest rows.
_COMPARED_VALUES, _COMPARED_ROWS = 1 << 21, 256


class EqualRows(NamedTuple):
    """The rows in sets, which are numbered in the order of their first rows. A row with no equal is a set of one."""

    #: Each set's first row, and how many rows it has.
    firsts: Positions
    counts: Positions
    #: Each row's set.
    sets: Positions

    @classmethod
    def led_by(cls, leaders: Positions) -> Self | None:
        """Take the first row of each row's set. Return None if every row is alone."""
        leads = leaders == np.arange(len(leaders))
        if leads.all():
            return None
        sets = (np.cumsum(leads) - 1)[leaders]
        return cls(np.flatnonzero(leads), np.bincount(sets), sets)

    def repeats(self) -> tuple[Positions, Positions]:
        """Return, for each row that equals an earlier one, the first row of its set; and those rows, ascending."""
        leaders = self.firsts[self.sets]
        later = np.flatnonzero(leaders != np.arange(len(leaders)))
        return leaders[later], later


def equal_rows(source: Source) -> EqualRows | None:
    """Return the sets of rows with the same values and gaps, or None if there are no two such, or no values.

    The rows of a set need not be at distance 0: their distance may be undefined, and some measures never give 0.
    """
    if isinstance(source, HeldRows):
        return source.remembered("equal rows", partial(_found, source))
    return _found(source)


def coinciding_rows(source: Source) -> EqualRows | None:
    """Like `equal_rows`, but only the sets whose rows are at distance 0 from each other are kept together."""
    if (equal := equal_rows(source)) is None:
        return None
    later = equal.repeats()[1]
    seconds = equal.firsts.copy()
    seconds[equal.sets[later]] = later
    shared = equal.counts > 1
    apart = np.zeros(len(shared), bool)
    apart[shared] = source.with_undefined(np.nan).paired(equal.firsts[shared], seconds[shared]) != 0
    if not apart.any():
        return equal
    return EqualRows.led_by(np.where(apart[equal.sets], np.arange(len(source)), equal.firsts[equal.sets]))


def _found(source: Source) -> EqualRows | None:
    if source.measure.is_precomputed or len(source) < 2:
        return None
    for glance in (True, False):
        hashes = np.concatenate(source.each(partial(_row_hashes, glance=glance)))
        if (np.diff(np.sort(hashes)) != 0).all():
            return None
    order = np.argsort(hashes)
    starts = np.flatnonzero(np.r_[True, np.diff(hashes[order]) != 0])
    leaders = np.empty(len(order), np.intp)
    leaders[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    later = np.flatnonzero(leaders != np.arange(len(leaders)))
    for block in row_blocks((len(later), _width(source.fetch(later[:1]))), _COMPARED_ROWS, _COMPARED_VALUES):
        rows = later[block]
        unlike = rows[~_alike(source.fetch(rows), source.fetch(leaders[rows]))]
        leaders[unlike] = unlike
    return EqualRows.led_by(leaders)


def _parts(rows: Any) -> list[NDArray[Any] | Sequences]:
    """Return all that a distance can depend on, as tables and as sequences with one for each row."""
    values, sizes = rows.values, [] if rows.sizes is None else [rows.sizes[:, None]]
    if is_sparse(values):
        return [Sequences(values.indices, values.indptr), Sequences(values.data, values.indptr), *sizes]
    if isinstance(values, Ragged):
        return [values.numbers, *values.sequences.values(), *sizes]
    return [_flat(getattr(values, "packed", values)), *sizes]


def _width(row: Any) -> int:
    return sum(part.items.size if isinstance(part, Sequences) else part.size for part in _parts(row))


def _flat(values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(len(values), int(np.prod(values.shape[1:])))


def _words(values: NDArray[Any]) -> NDArray[np.uint32 | np.uint8]:
    """Return the bits of each row, with one spelling for 0 and one for a gap. Objects go by their identity."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.inf, values + 0.0)
    elif values.dtype.hasobject:
        values = np.frompyfunc(id, 1, 1)(values).astype(np.int64)
    values = np.ascontiguousarray(_flat(values))
    return values.view(np.uint8 if values.shape[1] * values.itemsize % 4 else np.uint32)


def _scrambled(numbers: Hashes) -> Hashes:
    """Spread each bit over all 64, as SplitMix64 does (Steele, Lea and Flood, 2014)."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))


def _table_hashes(values: NDArray[Any]) -> Hashes:
    hashes, keys = np.zeros(len(values), np.uint64), None
    for block in row_blocks(_flat(values).shape):
        words = _words(values[block])
        keys = _scrambled(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) if keys is None else keys
        hashes[block] = words @ keys
    return hashes


def _by_sequence(per_item: NDArray[Any], starts: NDArray[Any]) -> Hashes:
    """Sum a number of each item over its sequence."""
    totals = np.zeros(len(per_item) + 1, np.uint64)
    np.cumsum(per_item, out=totals[1:], dtype=np.uint64)
    return totals[starts[1:]] - totals[starts[:-1]]  # type: ignore[no-any-return]


def _row_hashes(rows: Any, glance: bool) -> Hashes:
    """Hash each row. A `glance` reads only some columns of a table of floats."""
    hashes = np.zeros(len(rows), np.uint64)
    for part in _parts(rows):
        if isinstance(part, Sequences):
            places = np.arange(1, len(part.items) + 1) - np.repeat(part.starts[:-1], part.lengths)
            items = _scrambled(_table_hashes(part.items) + _scrambled(places.astype(np.uint64)))
            hashes = _scrambled(hashes + _by_sequence(items, part.starts))
        else:
            step = 1 + part.shape[1] // _GLANCED_COLUMNS if glance and part.dtype.kind == "f" else 1
            hashes = _scrambled(hashes + _table_hashes(part[:, ::step]))
    return hashes


def _alike(first: Source, second: Source) -> NDArray[np.bool_]:
    """Tell, for each row of one source, whether it equals the row in that place of another."""
    alike = np.ones(len(first), bool)
    for one, other in zip(_parts(first), _parts(second), strict=True):
        if isinstance(one, Sequences) and isinstance(other, Sequences):
            alike &= one.lengths == other.lengths
            one, other = one[alike], other[alike]
            alike[alike] = _by_sequence((_words(one.items) != _words(other.items)).any(axis=1), one.starts) == 0
        else:
            alike &= (_words(np.asarray(one)) == _words(np.asarray(other))).all(axis=1)
    return alike
