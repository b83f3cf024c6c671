"""A source whose distances are computed by Dask tasks, one for each pair of blocks of rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import product
from typing import Any, Self, TypeVar, cast

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.cluster_distances import ClusterDistances, swept_like
from distal.cluster.kmeans.kmeans import best_starts, coordinates, kmeans
from distal.cluster.kmeans.point_blocks import cut, floors_pay, sampled
from distal.engine.local import Rows
from distal.engine.machine import in_units, require_memory
from distal.engine.matrices import allocate, row_start
from distal.engine.options import Options
from distal.engine.search.nearest import Groups, Neighbours, Shortlists
from distal.engine.search.ordering import Found, by_position
from distal.engine.search.within import joined, require_room
from distal.engine.source import Floats, Positions, Source, one_table
from distal.engine.sweep import progress, spans
from distal.errors import option, warn
from distal.remote import sweeps
from distal.remote.remote_points import RemotePoints
from distal.remote.remote_rows import RemoteBlock, RemoteRows
from distal.remote.tasks import Future, Workers

T = TypeVar("T")

#: A matrix past this size is gathered with a warning.
_WARNED_MATRIX_BYTES = 1 << 30


class DaskSource(Source):
    """Rows in blocks on Dask workers. All blocks share one fit, so the answers are those of one machine."""

    def __init__(self, remote: RemoteRows, options: Options, labels: Any) -> None:
        self.remote, self.options, self.labels = remote, options, labels
        self.measure, self.dtype, self.symmetric = remote.like.measure, remote.like.dtype, remote.like.symmetric
        self.local = remote.held is not None
        #: Whether these are a small part of a fit, whose distances are quicker to compute here than to send for.
        self._small = False
        self._lacking: list[Floats] = []

    @classmethod
    def of(cls, rows: Rows, workers: Workers) -> Self:
        """Take rows of this process. They are sent when the first distance is asked for."""
        return cls(RemoteRows.holding(workers, rows), rows.options, rows.labels)

    def __len__(self) -> int:
        return self.remote.length

    def fetch(self, positions: Positions) -> Rows:
        """Return some rows to this process."""
        return self.remote.fetch(positions).with_options(self.options)

    def _here(self) -> Rows:
        held = self.remote.held
        return self.fetch(np.arange(len(self))) if held is None else held.with_options(self.options)

    def take(self, positions: Positions) -> Self:
        positions = np.asarray(positions, np.intp)
        few = len(positions) <= tuning.LOCAL_ROWS and len(positions) * self.remote.row_bytes <= tuning.LOCAL_BYTES
        labels = positions if self.labels is None else self.labels[positions]
        part = type(self)(self.remote.take(positions, fetched=few), self.options, labels)
        part._small = few and (self._small or 2 * len(positions) <= len(self))
        return part

    def adopt(self, values: Any, labels: Any = None) -> Self:
        return self.of(self.remote.like.with_options(self.options).adopt(values, labels), self.remote.workers)

    def without(self, column: int) -> Self:
        rest = self.of(self._here().without(column), self.remote.workers)
        rest._small = True
        return rest

    def _cross(self, name: str, call: Callable[[Any, Rows], Any], x: RemoteBlock, y: RemoteBlock) -> Future:
        if x is y:
            return self.remote.submit(f"{name}_within_block", partial(call, None), self.options, y.rows)
        return self.remote.submit(name, call, self.options, x.rows, y.rows)

    def _sweep(
        self, name: str, call_for: Callable[..., Callable[[Any, Rows], T]], queries: Self | None, both: bool
    ) -> Iterator[tuple[RemoteBlock, RemoteBlock, T]]:
        """Run a task for each pair of blocks. Among the rows themselves, a pair comes once unless `both`."""
        pairs: Iterable[tuple[RemoteBlock, RemoteBlock]]
        own = self.remote.blocks
        if queries is None:
            # Outwards from the diagonal, so that each block's first results are in before most of its tasks start.
            gaps = range(len(own)) if not both else sorted(range(1 - len(own), len(own)), key=abs)
            pairs = ((own[i], own[i + gap]) for gap in gaps for i in range(len(own)) if 0 <= i + gap < len(own))
            count = len(own) ** 2 if both else len(own) * (len(own) + 1) // 2
        else:
            asking = [RemoteBlock(*block) for block in queries.remote.blocks]  # never the same objects as `own`
            pairs, count = product(asking, own), len(asking) * len(own)
        jobs = (((x, y), self._cross(name, call_for(x, y), x, y)) for x, y in pairs)
        with one_table() if queries is None else nullcontext(), progress(self.options, name, count) as advance:
            for (x, y), result in self.remote.workers.stream(jobs):
                advance(1)
                yield x, y, result

    def _both_small(self, other: Self | None) -> bool:
        return self._small and (other is None or other._small)

    def nearest(self, k: int, queries: Self | None = None, groups: Groups = None) -> Neighbours:
        if self._both_small(queries):
            return self._here().nearest(k, None if queries is None else queries._here(), groups)
        count, mutual = len(self if queries is None else queries), queries is None
        mutual = mutual and (groups is None or np.array_equal(*groups))
        best = Shortlists(self, count, k)

        def call_for(x: RemoteBlock, y: RemoteBlock) -> Any:
            # Given each row's k-th nearest distance so far, a task keeps few candidates, so it has less to merge.
            ceilings = (best.ceilings(x.place), best.ceilings(y.place)) if mutual and x is not y else None
            return partial(sweeps.nearest, k, groups and (groups[0][x.place], groups[1][y.place]), ceilings)

        for x, y, lists in self._sweep("nearest", call_for, queries, both=not mutual):
            for (asking, asked), found in zip(((x, y), (y, x)), lists, strict=False):
                best.take_in(asking.span.start, found, asked.span.start)
        return best.sorted()

    def closest(self, centres: Self) -> Neighbours:
        if self._both_small(centres):
            return self._here().closest(centres._here())
        best = Shortlists(self, len(self), 1)
        for x, y, found in self._sweep("closest", lambda *_: sweeps.closest, centres, both=False):
            best.take_in(y.span.start, found, x.span.start)
        positions, distances = best.sorted()
        return positions[:, 0], distances[:, 0]

    def within(self, radius: float, queries: Self | None = None) -> Found:
        if self._both_small(queries):
            return self._here().within(radius, None if queries is None else queries._here())
        parts: list[Found] = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, self.dtype))]
        call, count = lambda x, y: y.within(radius, x), 0
        for x, y, (first, second, distances) in self._sweep("within", lambda *_: call, queries, both=False):
            require_room(count := count + len(first), radius, in_order=False)
            parts.append((first + x.span.start, second + y.span.start, distances))
        return by_position(*joined(parts))

    def sums(self, cells: Positions, reduce: Callable[[slice, Floats], Floats]) -> Floats:
        if self._small:
            return self._here().sums(cells, reduce)
        blocks, workers, n_cells = self.remote.blocks, self.remote.workers, int(cells.max()) + 1
        bands = [
            (y, band) for y in blocks for band in spans(len(y.span), max(1, tuning.SENT_SUMS_BYTES // (8 * n_cells)))
        ]
        reducer, results = workers.put(reduce), {}

        def relay(y: RemoteBlock, band: range) -> tuple[int, Future]:
            """A band's sums pass from one block to the next, so that no worker needs all the rows at once."""
            sums, start = list[Future](), y.span[band.start]
            for x in blocks:
                call = partial(sweeps.added, n_cells, cells[x.place], band, y.span.start - x.span.start)
                sums = [self.remote.submit("sums", call, self.options, x.rows, y.rows, *sums)]
            rows = slice(start, start + len(band))
            return start, workers.submit("reduce", lambda reduce, sums: reduce(rows, sums.T), reducer, *sums)

        with one_table(), progress(self.options, "sums", len(bands)) as advance:
            for start, result in workers.stream(relay(*band) for band in bands):
                results[start] = result
                advance(1)
        return np.concatenate([results[start] for start in sorted(results)])

    def crossed(
        self, call: Callable[..., T], size: int, pairs: Iterable[tuple[int, int]], queries: Self | None = None
    ) -> Iterator[tuple[int, int, T]]:
        own = self.remote.cut(spans(len(self), size))
        asking = own if queries is None else queries.remote.cut(spans(len(queries), size))
        jobs = (((i, j), self._cross("matrix", partial(call, i, j), asking[i], own[j])) for i, j in pairs)
        with one_table() if queries is None else nullcontext():
            for (i, j), result in self.remote.workers.stream(jobs):
                yield i, j, result

    def _gathered(self, queries: Self | None, mirrored: bool) -> Iterator[tuple[range, range, Floats]]:
        """Yield the matrix in blocks: all of them or, if `mirrored`, those of the upper triangle."""
        size = tuning.SENT_BLOCK_ROWS
        across, down = spans(len(self), size), spans(len(self if queries is None else queries), size)
        pairs = [(i, j) for i in range(len(down)) for j in range(i if mirrored else 0, len(across))]
        with progress(self.options, "matrix", len(pairs)) as advance:
            for i, j, block in self.crossed(lambda _i, _j, x, y: y.matrix(x), size, pairs, queries):
                advance(1)
                yield down[i], across[j], block

    def _allocated(self, shape: tuple[int, ...], out: Floats | None) -> Floats:
        out = allocate(shape, self.dtype, out)
        if out.nbytes > _WARNED_MATRIX_BYTES and not isinstance(self.remote.like, ClusterDistances):
            warn(
                f"this needs the whole matrix, so the workers send all {in_units(out.nbytes)} of it to this process. "
                "write, nearest, within, kmeans, kcenter and butina need none."
            )
        return out

    def matrix(self, queries: Self | None = None, out: Floats | None = None) -> Floats:
        if self._both_small(queries):
            return self._here().matrix(None if queries is None else queries._here(), out)
        out = self._allocated((len(self if queries is None else queries), len(self)), out)
        mirrored = queries is None and self.symmetric
        for rows, columns, block in self._gathered(queries, mirrored):
            out[rows.start : rows.stop, columns.start : columns.stop] = block
            if mirrored and rows != columns:
                out[columns.start : columns.stop, rows.start : rows.stop] = block.T
        return out

    def condensed(self, out: Floats | None = None) -> Floats:
        if self._small:
            return self._here().condensed(out)
        out = self._allocated(((n := len(self)) * (n - 1) // 2,), out)
        for rows, columns, block in self._gathered(None, mirrored=True):
            for row, distances in zip(rows, block, strict=True):
                left, start = max(columns.start, row + 1), row_start(row, n)
                out[start + left : start + columns.stop] = distances[left - columns.start :]
        return out

    def _among(self, first: Positions, second: Positions) -> tuple[Rows, Positions, Positions]:
        """Return the rows of some pairs, and the pairs' positions among them."""
        if self.local:
            return self._here(), first, second
        rows, places = np.unique(np.r_[first, second], return_inverse=True)
        return self.fetch(rows), places[: len(first)], places[len(first) :]

    def paired(self, first: Positions, second: Positions) -> Floats:
        runs = max(1, int(len(first) * self.remote.row_bytes / tuning.LOCAL_BYTES))
        parts = map(self._among, np.array_split(first, runs), np.array_split(second, runs))
        return np.concatenate([Rows.paired(*part) for part in parts])

    def terms(self, first: Positions, second: Positions) -> Floats | None:
        return Rows.terms(*self._among(first, second))

    def lacking(self) -> Floats:
        if not self.remote.like.facts.gaps:
            return np.zeros(len(self))
        if not self._lacking:
            self._lacking = [self._here().lacking()] if self.local else self.each(Rows.lacking)
        return np.concatenate(self._lacking)

    def points(self) -> Floats | None:
        if not self.local and self.remote.like.points() is None:
            return None
        advice = f"{option('method', 'kmeans')} leaves them on the workers."
        require_memory(32 * len(self) * self.remote.like.fitted.n_columns, f"gathering {len(self):,} rows", advice)
        return self._here().points()

    def gapped_points(self) -> Floats | None:
        return self._here().gapped_points()

    def each(self, call: Callable[[Any], T]) -> list[T]:
        remote = self.remote
        return remote.workers.gather([remote.submit("each", call, self.options, block.rows) for block in remote.blocks])


@swept_like.register
def _swept_like(source: DaskSource, clusters: ClusterDistances) -> Source:
    # Clusters have all that a sweep asks of rows, and a block of them travels with its rows.
    return clusters if source._small else DaskSource.of(cast(Rows, clusters), source.remote.workers)


@kmeans.register
def _kmeans(source: DaskSource, ks: list[int], seed: int, restarts: int | None, **own: int) -> list[Any]:
    coordinates(source.fetch(np.array([source.lacking().argmax()])))  # Refuses gaps, or the measure, before any work.
    remote, options, sample = source.remote, source.options, coordinates(source.fetch(sampled(len(source))))
    if len(runs := cut(len(source), sample.shape[1], max(ks))) > 2:
        points = RemotePoints(remote, options, runs, sample, floors_pay(len(source), sample.shape[1], max(ks)))
        return best_starts(points, ks, seed, restarts, options, **own)
    # A step on so few points is far shorter than a trip to a worker, so all the steps are one task.
    call, whole = partial(kmeans, ks=ks, seed=seed, restarts=restarts, **own), remote.cut([range(len(source))])[0]
    return list(remote.workers.gather([remote.submit("kmeans", call, options, whole.rows)])[0])
