"""A source whose every answer is a sweep of its tiles."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from math import isqrt, nan
from typing import Self

import numpy as np

from distal import tuning
from distal.engine import matrices, sums
from distal.engine.search import nearest, within
from distal.engine.source import Floats, Positions, Source, UndefinedPairError
from distal.engine.tiles import Tiles
from distal.errors import named
from distal.pairwise.epilogue import Pairs


class TiledSource(Source):
    """Rows held in this process."""

    @abstractmethod
    def tiles(self, queries: Self) -> Tiles:
        """Return the distances from the queries to these rows."""

    def _check_rows(self) -> None:
        """Raise if some row has no distance to any other."""

    @abstractmethod
    def _cause(self, queries: Self, query: int, row: int) -> str:
        """Say why a pair is undefined."""

    @contextmanager
    def _sweep(self, queries: Self | None, twice: bool = False) -> Iterator[Tiles]:
        """Give the tiles, and then raise if any pair was undefined. The sweep may meet each pair `twice`."""
        asking = self if queries is None else queries
        tiles = self.tiles(asking)
        if self.options.undefined == "raise":
            tiles.on_undefined = lambda: asking._check_rows() or self._check_rows()
        yield tiles
        if tiles.undefined and self.options.undefined == "raise":
            query, row, _ = min(tiles.undefined)
            more = -(-sum(count for *_, count in tiles.undefined) // (1 + twice)) - 1
            rows: tuple[str, ...] = (named("row", [query, row], self.labels),)
            if queries is not None:
                rows = named("row", [query], queries.labels), named("row", [row], self.labels)
            raise UndefinedPairError(self.measure.name, rows, self._cause(asking, query, row), more)

    def condensed(self, out: Floats | None = None) -> Floats:
        out = matrices.allocate((len(self) * (len(self) - 1) // 2,), self.dtype, out)
        with self._sweep(None) as tiles:
            matrices.condensed(tiles, out)
        return out

    def matrix(self, queries: Self | None = None, out: Floats | None = None) -> Floats:
        out = matrices.allocate((len(self if queries is None else queries), len(self)), self.dtype, out)
        with self._sweep(queries, twice=queries is None and not self.symmetric) as tiles:
            if queries is not None:
                matrices.rectangle(tiles, out)
                return out
            if self.symmetric:
                matrices.square(tiles, out)
            else:
                matrices.rectangle(tiles, out, Pairs.DISTINCT)
        np.fill_diagonal(out, 0)
        return out

    def paired(self, first: Positions, second: Positions) -> Floats:
        first, second = np.asarray(first, np.intp), np.asarray(second, np.intp)
        if first.shape != second.shape or any(
            p.size and not 0 <= p.min() <= p.max() < len(self) for p in (first, second)
        ):
            raise IndexError(f"pairs need two lists of one length, of positions below {len(self)}")
        with self._sweep(None) as tiles:
            return tiles.paired(first, second)

    def nearest(self, k: int, queries: Self | None = None, groups: nearest.Groups = None) -> nearest.Neighbours:
        one_triangle = queries is None and self.symmetric and (groups is None or np.array_equal(*groups))
        with self._sweep(queries, twice=queries is None and not one_triangle) as tiles:
            if one_triangle:
                return nearest.among(tiles, k, groups)
            if queries is None:
                return nearest.across(tiles, k, groups, Pairs.DISTINCT)
            # In a sorted table, each row in turn may be the nearest so far. A sample then gives distances to beat.
            step, ceilings = isqrt(len(self) // k), None
            if (
                groups is None
                and step >= 8
                and len(queries) * len(self) > tuning.SEEDED_SEARCH_PAIRS
                and self._looks_sorted
            ):
                ceilings = nearest.across(self.take(np.arange(0, len(self), step)).tiles(queries), k, None, Pairs.ALL)
            return nearest.across(tiles, k, groups, Pairs.ALL, ceilings and ceilings[1][:, -1])

    @cached_property
    def _looks_sorted(self) -> bool:
        """Whether adjacent rows are much nearer each other than others are."""
        some = np.arange(8) * (len(self) // 8)
        tiles = self.with_undefined(nan).tiles(self)
        adjacent, apart = tiles.paired(np.r_[some, some], np.r_[some + 1, some[::-1]]).reshape(2, -1)
        return bool(np.count_nonzero(2 * adjacent < apart) > 4)

    def closest(self, centres: Self) -> tuple[Positions, Floats]:
        with self._sweep(centres) as tiles:
            return nearest.closest(tiles)

    def within(self, radius: float, queries: Self | None = None) -> tuple[Positions, Positions, Floats]:
        with self._sweep(queries) as tiles:
            return within.within(tiles, float(radius), Pairs.UPPER if queries is None else Pairs.ALL)

    def sums(self, cells: Positions, reduce: Callable[[slice, Floats], Floats]) -> Floats:
        if len(cells) != len(self) or np.min(cells) < 0:
            raise IndexError("each row needs a cell, numbered from 0")
        # The choice depends on the threads, so it must change no bit. Only a built-in measure is sure not to.
        one_triangle = self.measure.builtin and self.symmetric and sums.repays_a_triangle(self.tiles(self), cells)
        with self._sweep(None, twice=not one_triangle) as tiles:
            return (sums.from_triangle if one_triangle else sums.from_square)(tiles, cells, reduce)

    def add_sums(self, held: Floats, cells: Positions, queries: Self | None = None) -> None:
        """Continue sums that other blocks began: add each query's distances to `held[its cell]`, for each row."""
        if len(cells) != len(self if queries is None else queries) or not 0 <= cells.min() <= cells.max() < len(held):
            raise IndexError("each query needs a cell, numbered from 0")
        matrices.allocate((len(held), len(self)), np.dtype(float), held)
        with self._sweep(queries, twice=queries is None) as tiles:
            sums.add(tiles, cells, held, Pairs.DISTINCT if queries is None else Pairs.ALL)
