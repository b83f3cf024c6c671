"""Running tasks on threads, with Ctrl-C and a progress bar.

The calling thread works too. Kernel calls are short, so it hears Ctrl-C between two of them and stops the others.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from distal import tuning
from distal.compiler.jit import Call
from distal.engine.machine import cores
from distal.engine.options import Options
from distal.engine.thread_pool import ThreadPool

T = TypeVar("T")

_in_bar: ContextVar[bool] = ContextVar("in_bar", default=False)
_failures: ContextVar[list[BaseException] | None] = ContextVar("failures", default=None)


class _Stopped(Exception):
    """Another task has failed, so this one need not finish."""


def checkpoint() -> None:
    """Give up a long task here if its sweep has been interrupted."""
    if _failures.get():
        raise _Stopped


def thread_count(options: Options) -> int:
    """Return the threads that a sweep may use. Within a task, that is one."""
    return 1 if _failures.get() is not None else options.threads or cores()


def repaid_threads(options: Options, nanoseconds: float) -> int:
    """Return the threads to cut up a job for: those allowed, or fewer if so much work would not repay them."""
    return int(min(thread_count(options), max(2, nanoseconds / tuning.EXTRA_THREAD_NS)))


class _Bar:
    def __init__(self, wanted: bool | None, label: str, total: float) -> None:
        self._wanted, self._label, self._total, self._done = wanted, label, total, 0.0
        self._due = time.monotonic() + (0 if wanted else tuning.PROGRESS_SECONDS)
        self._lock = threading.Lock()
        self.display: Any = None

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + 0.1
                self._draw()

    def close(self) -> None:
        if self.display is not None:
            self._draw()
            self.display.stop()

    def _draw(self) -> None:
        if self.display is None:
            if not (self._wanted or "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
                return
            from rich.console import Console
            from rich.progress import Progress

            keep = {"redirect_stdout": False, "redirect_stderr": False, "auto_refresh": False}
            self.display = Progress(console=Console(stderr=True), transient=not self._wanted, **keep)  # type: ignore[arg-type]
            self.display.add_task(self._label or "Measuring", total=self._total)
            self.display.start()
        self.display.update(self.display.task_ids[0], completed=self._done, refresh=True)


@contextmanager
def progress(options: Options, label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Give `advance(amount)`, which shows a bar once the work has taken a second. Only the outermost bar shows."""
    if options.progress is False or _in_bar.get():
        yield lambda _: None
        return
    bar, token = _Bar(options.progress, label, total), _in_bar.set(True)
    try:
        yield bar.advance
    finally:
        _in_bar.reset(token)
        bar.close()


def run(
    tasks: Sequence[Callable[[], T]], options: Options, *, label: str = "", sizes: Sequence[float] | None = None
) -> list[T]:
    """Return the tasks' results, in order. They start in order too. `sizes` weighs them for the bar."""
    if len(tasks) <= 1 and not options.progress:
        return [task() for task in tasks]
    results: list[Any] = [None] * len(tasks)
    pending, failures = iter(range(len(tasks))), list[BaseException]()

    def work() -> None:
        _failures.set(failures)
        try:
            for index in pending:
                checkpoint()
                results[index] = tasks[index]()
                advance(sizes[index] if sizes else 1)
        except BaseException as failure:
            failures.append(failure)

    with (
        progress(options, label, sum(sizes) if sizes else len(tasks)) as advance,
        ThreadPool.of(thread_count(options)) as pool,
    ):
        try:
            pool.work(work, len(tasks))
        except BaseException as interruption:
            failures.append(interruption)
        if failures:
            raise failures[0]
    return results


def spans(count: int, size: int) -> list[range]:
    """Cut the positions below `count` into runs of `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def run_spans(call: Callable[[range], T], count: int, nanoseconds: float, options: Options) -> list[T]:
    """Run a call over the positions below `count`, each of which takes about so long, in as many spans as pay."""
    if count * nanoseconds < tuning.THREAD_NS:
        return [call(range(count))]
    threads = repaid_threads(options, count * nanoseconds)
    size = max(1, min(-(-count // (2 * threads)), int(2 * tuning.CALL_NS / nanoseconds)))
    return run([partial(call, span) for span in spans(count, size)], options)


def run_calls(calls: Sequence[Call], nanoseconds: float, options: Options) -> None:
    """Make calls of one kernel, in any order. Together they take about so long."""
    if len(calls) < 2 or nanoseconds < tuning.KERNEL_THREAD_NS or (threads := thread_count(options)) < 2:
        for call in calls:
            checkpoint()
            call()
    elif nanoseconds > threads * tuning.CALL_NS:
        run(calls, options)
    else:
        with ThreadPool.of(threads) as pool:
            pool.call(calls)


def kernel_spans(count: int, nanoseconds: float, options: Options) -> list[range]:
    """Cut positions that each take a kernel about so long into as many spans as pay."""
    if count * nanoseconds < tuning.KERNEL_THREAD_NS:
        return [range(count)]
    threads = repaid_threads(options, count * nanoseconds)
    size = max(-(-count // (3 * threads)), tuning.KERNEL_THREAD_NS / 2 / nanoseconds)
    return spans(count, max(1, int(min(size, tuning.CALL_NS / nanoseconds))))


def run_kernel(bind: Callable[[range], Call], count: int, nanoseconds: float, options: Options) -> None:
    """Call a kernel on spans of the positions below `count`, each of which takes about so long."""
    run_calls([bind(span) for span in kernel_spans(count, nanoseconds, options)], count * nanoseconds, options)
