"""What a search at a stated recall asks of the rows. `engine.local.Rows` has it, and stands above this package."""

from abc import abstractmethod
from typing import Self

from distal.engine.rows.held import HeldRows
from distal.engine.tiles import Tiles


class SearchedRows(HeldRows):
    """Rows in this process that can be searched exactly. The class serves as a type alone."""

    @abstractmethod
    def tiles(self, queries: Self) -> Tiles:
        """Return the distances from the queries to these rows."""

    @abstractmethod
    def nearest_nanoseconds(self, k: int, queries: Self | None = None) -> float:
        """Estimate how long `nearest` takes on one thread."""
