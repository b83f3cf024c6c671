"""The threads that help a call. They are kept for the next one, since starting them takes as long as a small job.

A pool serves one call at a time, so callers never wait for each other. Idle pools are dismissed before a fork and at
exit.
"""

import atexit
import ctypes
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Self

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import Call, MachineCode
from distal.compiler.relay import Board, give_way, relay_kernel

_idle: "defaultdict[int, list[ThreadPool]]" = defaultdict(list)


class ThreadPool:
    """Up to so many threads, the caller's among them. The helpers start as they are first needed."""

    def __init__(self, threads: int) -> None:
        self._threads, self._board = threads, (ctypes.c_int64 * len(Board))()
        self._helpers: list[tuple[threading.Thread, SimpleQueue[Callable[[], object] | None]]] = []
        self._relay: MachineCode | None = None
        self._arguments = {
            "board": ctypes.addressof(self._board),
            "give_way": give_way(),
            "patience": tuning.IDLE_POLLS,
        }
        self._arguments |= dict.fromkeys(("count", "kernel", "blocks", "size", "recalls", "thread"), 0)

    @classmethod
    def of(cls, threads: int) -> Self:
        """Return a pool that no other call has, for a `with` block."""
        try:
            return _idle[threads].pop()  # type: ignore[return-value]
        except IndexError:
            return cls(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.dismiss()
        else:
            _idle[self._threads].append(self)

    def _help(self, number: int, jobs: "SimpleQueue[Callable[[], object] | None]") -> None:
        while job := jobs.get():
            job()
            del job  # It may hold a caller's arrays.
            recalls = self._board[Board.RECALLS]
            if self._relay and jobs.empty():
                self._relay({**self._arguments, "thread": number, "recalls": recalls})

    def _queues(self, tasks: int) -> "list[SimpleQueue[Callable[[], object] | None]]":
        """Return the queues of as many helpers as so many tasks can use."""
        count = min(tasks, self._threads) - 1
        while len(self._helpers) < count:
            jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
            helper = threading.Thread(None, self._help, "distal", (len(self._helpers) + 1, jobs), daemon=True)
            helper.start()
            self._helpers.append((helper, jobs))
        return [jobs for _, jobs in self._helpers[:count]]

    def call(self, calls: Sequence[Call]) -> None:
        """Make calls of one kernel, in any order. Ctrl-C is not heard until all are over."""
        self._relay = self._relay or relay_kernel(host())
        for jobs in self._queues(len(calls)):
            if jobs.empty():
                jobs.put(int)  # It does nothing, but wakes the thread.
        blocks = b"".join([call.block for call in calls])
        posted = {"kernel": calls[0].code.address, "count": len(calls), "size": len(blocks) // len(calls)}
        self._relay({**self._arguments, **posted, "blocks": ctypes.cast(blocks, ctypes.c_void_p).value or 0})  # type: ignore[arg-type]

    def work(self, work: Callable[[], None], tasks: int) -> None:
        """Run a function that takes tasks until none is left, here and on each helper that is free in time."""
        claims = []
        for jobs in self._queues(tasks):
            claims.append(claim := threading.Lock())
            jobs.put(partial(_unless_claimed, claim, partial(copy_context().run, work)))
        self._board[Board.RECALLS] += 1
        copy_context().run(work)
        for claim in claims:
            claim.acquire()

    def dismiss(self) -> None:
        """End the helpers, once they have finished what they have begun."""
        for _, jobs in self._helpers:
            jobs.put(None)
        self._board[Board.RECALLS] += 1
        for helper, _ in self._helpers:
            helper.join()


def _unless_claimed(claim: threading.Lock, work: Callable[[], None]) -> None:
    if claim.acquire(blocking=False):
        try:
            work()
        finally:
            claim.release()


@atexit.register
def _dismiss_idle() -> None:
    for pools in list(_idle.values()):
        with suppress(IndexError):
            while True:
                pools.pop().dismiss()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_idle, after_in_child=_idle.clear)
