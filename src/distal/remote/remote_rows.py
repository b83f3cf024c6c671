"""Rows in blocks on the workers: sending them, cutting them anew, and fetching some back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np

from distal import tuning
from distal.engine.local import Rows
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.rows.checks import Facts
from distal.engine.rows.held import ALL
from distal.engine.source import Positions, Source
from distal.engine.sweep import spans
from distal.remote.partitions import stacked
from distal.remote.tasks import Future, Workers, stored_bytes


class RemoteBlock(NamedTuple):
    """Consecutive rows, on some worker."""

    span: range
    rows: Future

    @property
    def place(self) -> slice:
        """Where they are in an array with an entry for each row."""
        return slice(self.span.start, self.span.stop)


def block_size(n: int, threads: int) -> int:
    """Return how many rows go in a block. There are at least eight pairs of blocks for each thread.

    >>> [block_size(n, 16) for n in (1_000, 100_000, 1_000_000, 10_000_000)]
    [1024, 6250, 32259, 78125]
    """
    count = max(ceil(sqrt(16 * max(threads, 1))), min(ceil(n / tuning.REMOTE_USUAL_ROWS), tuning.REMOTE_BLOCKS))
    return max(ceil(n / count), tuning.REMOTE_FEWEST_ROWS)


def some(positions: Any, rows: Rows) -> Rows:
    """Return some rows with only their own labels, so that the labels of the rest are not sent with them."""
    taken = rows.take(positions := np.asarray(positions, np.intp))
    taken.labels = positions if rows.labels is None else rows.labels[positions]
    return taken


def _joined(like: Rows, order: Positions | None, *parts: Rows) -> Rows:
    """Return the parts as one block, under the fit and the facts of `like`, so that all blocks round alike."""
    alike = len({type(part.values) for part in parts}) == 1
    values = stacked([part.values if alike else part.dense(ALL) for part in parts])
    labels = np.concatenate([np.arange(len(part)) if part.labels is None else part.labels for part in parts])
    rows = Rows(values, like.facts, like.fitted, like.options, labels)
    return rows if order is None else some(order, rows)


def _with_options(call: Callable[..., Any], options: Options, *inputs: Any) -> Any:
    return call(*(given.with_options(options) if isinstance(given, Source) else given for given in inputs))


@dataclass(eq=False)
class RemoteRows:
    """Rows that are `held` here and sent on first use, or that are drawn from blocks which exist on the workers."""

    workers: Workers
    length: int
    row_bytes: float
    #: A single row, which carries the fit and the `Facts` of all the rows.
    like: Rows
    held: Rows | None = None
    #: The blocks that the rows are drawn from, and their positions among those; None for all, in order.
    origin: list[RemoteBlock] | None = None
    positions: Positions | None = None

    @classmethod
    def holding(cls, workers: Workers, rows: Rows) -> "RemoteRows":
        """Take rows of this process."""
        row_bytes = stored_bytes(rows.values) / max(len(rows), 1)
        return cls(workers, len(rows), row_bytes, some(np.arange(min(1, len(rows))), rows), rows)

    @classmethod
    def assembled(cls, workers: Workers, parts: Sequence[Future], sample: Rows) -> "RemoteRows":
        """Take rows that tasks make, in runs of any length, and put them under the fit of `sample`."""
        scans = [workers.submit("scan", lambda r: (len(r), r.facts, stored_bytes(r.values)), part) for part in parts]
        lengths, facts, sizes = zip(*workers.gather(scans), strict=True)
        like, ends = some([0], sample), np.cumsum(lengths).tolist()
        like.facts = reduce(Facts.joined, facts)
        origin = [RemoteBlock(range(end - n, end), part) for n, end, part in zip(lengths, ends, parts, strict=True)]
        return cls(workers, ends[-1], sum(sizes) / ends[-1], like, None, origin)

    @cached_property
    def blocks(self) -> list[RemoteBlock]:
        """The rows in blocks of the size that suits the cluster."""
        blocks = self.cut(spans(self.length, min(block_size(self.length, self.workers.threads()), self.longest)))
        # Dropping the futures of the old blocks lets the workers free them.
        self.origin, self.positions = blocks, None
        return blocks

    @property
    def longest(self) -> int:
        """The most rows that a block may have."""
        return max(1, int(tuning.REMOTE_BLOCK_BYTES / max(self.row_bytes, 1)))

    def submit(self, name: str, call: Callable[..., Any], options: Options, *inputs: Future) -> Future:
        """Start a call on blocks. A task runs on one of its worker's threads, so it starts none of its own."""
        options = replace(options, threads=1, progress=False)
        return self.workers.submit(name, partial(_with_options, call, options), *inputs)

    def cut(self, runs: Iterable[range]) -> list[RemoteBlock]:
        """Return these runs of the rows as blocks."""
        self.like.settle()  # so that all blocks get the same form of the sums
        blocks = []
        for span in runs:
            positions = np.arange(span.start, span.stop)
            if self.held is not None:
                blocks.append(RemoteBlock(span, self.workers.put(some(positions, self.held))))
            else:
                order, parts = self._drawn(positions)
                blocks.append(
                    RemoteBlock(span, self.workers.submit("join", partial(_joined, self.like, order), *parts))
                )
        return blocks

    def _drawn(self, positions: Positions) -> tuple[Positions | None, list[Future]]:
        """Start taking rows from the blocks that have them. Return the order to put them in, and the parts."""
        assert self.origin
        wanted = self._placed(positions)
        rows, order = np.unique(wanted, return_inverse=True)
        shares = np.split(rows, np.searchsorted(rows, [block.span.start for block in self.origin[1:]]))
        parts = [
            block.rows
            if len(share) == len(block.span)
            else self.workers.submit("take", partial(some, share - block.span.start), block.rows)
            for block, share in zip(self.origin, shares, strict=True)
            if len(share)
        ]
        return None if np.array_equal(rows, wanted) else order, parts

    def _placed(self, positions: Positions) -> Positions:
        return positions if self.positions is None else self.positions[positions]

    def fetch(self, positions: Positions) -> Rows:
        """Return some rows to this process."""
        if self.held is not None or not len(positions):
            return some(positions, self.like if self.held is None else self.held)
        what = f"fetching {len(positions):,} rows from the workers"
        require_memory(3 * len(positions) * self.row_bytes, what, "Use nearest, within, write or a partition instead.")
        order, parts = self._drawn(positions)
        return _joined(self.like, order, *self.workers.gather(parts))

    def take(self, positions: Positions, fetched: bool) -> "RemoteRows":
        """Return some of the rows, which stay on the workers unless they are to be `fetched`."""
        if fetched or self.held is not None:
            return self.holding(self.workers, self.fetch(positions))
        return replace(self, length=len(positions), positions=self._placed(positions))
