"""The points of k-means on a cluster. They are cut as they are on one machine, so every sum rounds the same."""

from collections.abc import Callable
from copy import copy
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from distal.cluster.kmeans.kmeans import best_starts, coordinates, kmeans
from distal.cluster.kmeans.point_blocks import Frame, PointBlock, Points, cut, sampled
from distal.cluster.partition import Partition
from distal.cluster.preconditions import unit_of
from distal.engine.local import Rows
from distal.engine.source import Floats, Positions
from distal.remote.dask_source import DaskSource

T = TypeVar("T")
#: Some blocks after a step, and what the step returned for each.
Stage = tuple[list[PointBlock], list[Any]]


@kmeans.register
def _kmeans(source: DaskSource, ks: list[int], seed: int, restarts: int | None) -> list[Partition]:
    coordinates(source.fetch(np.array([source.lacking().argmax()])))  # Any refusal comes before the work.
    sample = coordinates(source.fetch(sampled(len(source))))
    runs = cut(len(source), sample.shape[1], max(ks))
    if len(runs) > 2:
        return best_starts(_Points(source, runs, sample), ks, seed, restarts, source.options)
    # A step on so few points is far shorter than a trip to a worker, so all the steps are one task.
    whole = source.submit(
        "kmeans", partial(kmeans, ks=ks, seed=seed, restarts=restarts), source.shelf.cut([range(len(source))])[0].rows
    )
    return source.shelf.workers.gather([whole])[0]  # type: ignore[no-any-return]


def _unit(rows: Rows) -> float:
    return unit_of(coordinates(rows))


def _first_stage(frame: Frame, runs: list[range], rows: Rows) -> Stage:
    points, start = np.ascontiguousarray(coordinates(rows)), runs[0].start
    return [PointBlock(points[run.start - start : run.stop - start], frame) for run in runs], []


def _stepped(step: Callable[..., Any], arguments: tuple[Any, ...], stage: Stage) -> Stage:
    """Step copies of the blocks. A task leaves its input alone, so that Dask may run it again."""
    blocks = list(map(copy, stage[0]))
    return blocks, [step(block, *arguments) for block in blocks]


class _Points(Points):
    """Blocks on the workers, several to a task."""

    def __init__(self, source: DaskSource, runs: list[range], sample: Floats) -> None:
        self._source, self._workers = source, source.shelf.workers
        self.shape: tuple[int, ...] = (len(source), sample.shape[1])
        # A step is short, so there are no more tasks than threads, as long as their rows fit.
        count = max(self._workers.threads(), int(np.ceil(len(source) / source.shelf.longest)))
        groups = [runs[len(runs) * i // count : len(runs) * (i + 1) // count] for i in range(count)]
        groups = list(filter(None, groups))
        shares = source.shelf.cut(range(group[0].start, group[-1].stop) for group in groups)
        self.frame = Frame.of(sample, max(self._workers.gather([source.submit("unit", _unit, s.rows) for s in shares])))
        self._first = self._stages = [
            source.submit("points", partial(_first_stage, self.frame, group), share.rows)
            for group, share in zip(groups, shares, strict=True)
        ]

    def each(self, step: Callable[..., T], *arguments: Any, centres: int = 1) -> list[T]:
        # These two need no earlier step. Starting afresh spares a lost worker from repeating all of those.
        stages, submit = (
            self._first if step in (PointBlock.forget, PointBlock.closest) else self._stages,
            self._workers.submit,
        )
        self._stages = [submit("step", partial(_stepped, step, arguments), stage) for stage in stages]
        results = self._workers.gather([submit("result", itemgetter(1), stage) for stage in self._stages])
        return [result for share in results for result in share]

    def at(self, positions: Positions) -> Floats:
        return self.frame.placed(coordinates(self._source.fetch(positions)))
