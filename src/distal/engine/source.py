"""What clustering, diagnosis and plots know of distances: rows under a measure, wherever they are held."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal.compiler.kernel import Floats as Floats
from distal.engine.options import Options
from distal.errors import DistalError, option
from distal.formulas.measure import Measure

T = TypeVar("T")
Positions = NDArray[np.intp]

#: A row with many gaps looks close to everything. These are the shares of its columns that a row may lack and still
#: be a medoid, centre or pick, and still be another row's neighbour.
MAX_MISSING_FOR_CENTRE, MAX_MISSING_FOR_NEIGHBOUR = 0.25, 0.5


class UndefinedPairError(DistalError):
    """A pair of rows has no distance. `rows` names them, and there are `more`; `in_blocks`, only some are counted."""

    def __init__(self, measure: str, rows: tuple[str, ...], cause: str, more: int, in_blocks: bool = False) -> None:
        self.fields = measure, rows, cause, more, in_blocks
        pair = (" and " if in_blocks else " and the other table's ").join(rows)
        count = "So it is for at least" if in_blocks else "It is undefined for"
        super().__init__(
            f"{measure} is undefined for {pair}: {cause}. "
            + (f"{count} {more:,} more pair{'s' * (more > 1)}. " if more else "")
            + f"Remove one of the rows, or give such pairs a distance with {option('undefined', 1)}."
        )


@contextmanager
def one_table() -> Iterator[None]:
    """Within this block, the queries and the rows are parts of the same table."""
    try:
        yield
    except UndefinedPairError as error:
        raise UndefinedPairError(*error.fields[:4], in_blocks=True) from None


class Source(ABC):
    """Rows under a measure. No method holds more than its own result, and threads change no bit of any.

    `queries` and `centres` come from this source's `adopt` or `take`. An undefined pair raises, naming its rows, or
    gets `options.undefined`.
    """

    measure: Measure
    options: Options
    dtype: np.dtype[Any]
    #: Names of the rows for messages, indexed by position; None stands for the positions themselves.
    labels: Any
    #: Whether the rows are in this process, so that it could hold their matrix.
    local: bool = True
    #: Whether one triangle stands for both.
    symmetric: bool = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, positions: Positions) -> Self:
        """Return some of the rows, under the same fitted measure."""

    @abstractmethod
    def adopt(self, values: Any, labels: Any = None) -> Self:
        """Check new rows, which have the fitted columns in their order, and put them under the same fitted measure."""

    @abstractmethod
    def condensed(self, out: Floats | None = None) -> Floats:
        """Return the distance of each pair, in SciPy's order. The array is the caller's to change."""

    @abstractmethod
    def matrix(self, queries: Self | None = None, out: Floats | None = None) -> Floats:
        """Return the square matrix or, with `queries`, their rows by these rows."""

    @abstractmethod
    def paired(self, first: Positions, second: Positions) -> Floats:
        """Return the distance from row `first[i]` to row `second[i]`, for each i."""

    @abstractmethod
    def nearest(
        self,
        k: int,
        queries: Self | None = None,
        groups: tuple[Positions, Positions] | None = None,
    ) -> tuple[Positions, Floats]:
        """Return the positions and distances of each query's k nearest rows: nearest first, ties by lower position.

        Without `queries` the rows query each other, and none is its own neighbour. `groups` has a number for each
        query and one for each row, and a query skips the rows of its own group. Places left over hold -1 and NaN.
        """

    @abstractmethod
    def closest(self, centres: Self) -> tuple[Positions, Floats]:
        """Return each row's nearest centre and the distance to it: `nearest` turned round, for few centres."""

    @abstractmethod
    def within(self, radius: float, queries: Self | None = None) -> tuple[Positions, Positions, Floats]:
        """Return query, row and distance of each pair at most `radius` apart, sorted by query and then by row.

        Without `queries` each pair of rows comes once, the lower position first.
        """

    @abstractmethod
    def sums(self, cells: Positions, reduce: Callable[[slice, Floats], Floats]) -> Floats:
        """Sum each row's distances to the other rows of each cell; `cells` numbers the rows' cells from 0.

        `reduce(rows, sums)` gets a slice of the rows and their float64 sums, rows by cells, and returns what is to be
        kept of each row. It may run on any thread or worker. The results are joined along the first axis.
        """

    @abstractmethod
    def lacking(self) -> Floats:
        """Return the share of the measured columns that each row lacks."""

    @abstractmethod
    def points(self) -> Floats | None:
        """Return float64 coordinates whose Euclidean distance is the measure (E), or whose squared distance is (E2).

        None if the measure is neither, or if the rows have gaps, are too many to hold densely or are not at hand.
        """

    def gapped_points(self) -> Floats | None:
        """Like `points`, but rows may have gaps: a coordinate that comes from a gap is NaN."""
        return self.points()

    def terms(self, first: Positions, second: Positions) -> Floats | None:
        """Return each measured column's part in these pairs, or None if the measure does not add up over columns.

        A pair's parts add up to its distance, or to the power of it that is a sum, times one factor for all pairs.
        """
        return None

    def fetch(self, positions: Positions) -> "Source":
        """Return a few of the rows as a source that is measured in this process."""
        return self.take(positions)

    def without(self, column: int) -> Self:
        """Return the rows with one of the measured columns left out."""
        raise DistalError("these distances do not come from columns at hand. Fit the table that they were made from.")

    def with_options(self, options: Options) -> Self:
        """Return the same rows under other options for undefined pairs, threads and progress."""
        twin = copy(self)
        twin.options = options
        return twin

    def with_undefined(self, distance: float | str) -> Self:
        """Return the same rows with another distance for undefined pairs, or "raise"."""
        return self.with_options(replace(self.options, undefined=distance))

    def each(self, call: Callable[[Any], T]) -> list[T]:
        """Return a call's result for each block of the rows, in order. It gets a local source, where that is."""
        return [call(self)]

    def crossed(
        self, call: Callable[..., T], size: int, pairs: Iterable[tuple[int, int]], queries: Self | None = None
    ) -> Iterator[tuple[int, int, T]]:
        """Yield i, j and `call(i, j, x, y)` for each pair, in any order, with the rows cut into runs of `size`.

        x is run i of the queries, and y is run j of these rows, both as local sources. x is None if they are one run.
        """

        def run(source: Self, number: int) -> Self:
            return source.take(np.arange(number * size, min((number + 1) * size, len(source))))

        with one_table() if queries is None else nullcontext():
            for i, j in pairs:
                x = None if queries is None and i == j else run(self if queries is None else queries, i)
                yield i, j, call(i, j, x, run(self, j))

    def candidates(self, limit: float) -> Positions:
        """Return the rows that lack at most `limit` of their columns, or all rows if most lack more."""
        fit = np.flatnonzero(self.lacking() <= limit)
        return fit if 2 * len(fit) >= len(self) else np.arange(len(self))
