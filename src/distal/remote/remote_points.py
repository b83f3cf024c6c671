"""The points of k-means on a cluster. They are in the same blocks as on one machine, so every sum rounds the same."""

from collections.abc import Callable
from copy import copy
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from distal.cluster.kmeans.kmeans import coordinates
from distal.cluster.kmeans.point_blocks import Frame, PointBlock, Points
from distal.cluster.preconditions import unit_of
from distal.engine.local import Rows
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.remote.remote_rows import RemoteRows

T = TypeVar("T")
#: Some blocks after a step, and what the step returned for each.
Stage = tuple[list[PointBlock], list[Any]]


def _first_stage(frame: Frame, floored: bool, runs: list[range], rows: Rows) -> Stage:
    points, start = np.ascontiguousarray(coordinates(rows)), runs[0].start
    return [PointBlock(points[run.start - start : run.stop - start], frame, floored=floored) for run in runs], []


def _stepped(step: Callable[..., Any], arguments: tuple[Any, ...], stage: Stage) -> Stage:
    """Run a step on copies of the blocks. A task leaves its input alone, so that Dask may run it again."""
    blocks = list(map(copy, stage[0]))
    return blocks, [step(block, *arguments) for block in blocks]


class RemotePoints(Points):
    """Blocks on the workers, several to a task."""

    def __init__(self, rows: RemoteRows, options: Options, runs: list[range], sample: Floats, floored: bool) -> None:
        self._rows, self._options, self._workers = rows, options, rows.workers
        self.shape: tuple[int, ...] = (rows.length, sample.shape[1])
        # A step is short, so there are no more tasks than threads, as long as their rows fit.
        count = max(self._workers.threads(), int(np.ceil(rows.length / rows.longest)))
        groups = [runs[len(runs) * i // count : len(runs) * (i + 1) // count] for i in range(count)]
        groups = list(filter(None, groups))
        shares = rows.cut(range(group[0].start, group[-1].stop) for group in groups)
        units = [rows.submit("unit", lambda part: unit_of(coordinates(part)), options, share.rows) for share in shares]
        self.frame = Frame.of(sample, max(self._workers.gather(units)))
        self._first = self._stages = [
            rows.submit("points", partial(_first_stage, self.frame, floored, group), options, share.rows)
            for group, share in zip(groups, shares, strict=True)
        ]

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        # These two steps need no earlier one. Restarting the chain of tasks means less to redo if a worker is lost.
        stages, submit = (
            self._first if step in (PointBlock.forget, PointBlock.closest) else self._stages,
            self._workers.submit,
        )
        self._stages = [submit("step", partial(_stepped, step, arguments), stage) for stage in stages]
        results = self._workers.gather([submit("result", itemgetter(1), stage) for stage in self._stages])
        return [result for share in results for result in share]

    def at(self, positions: Positions) -> Floats:
        return self.frame.placed(coordinates(self._rows.fetch(positions).with_options(self._options)))
