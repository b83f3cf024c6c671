"""How one job is timed: whole calls, warm, alternating, against the fastest peer, with the answers compared."""

import itertools
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import psutil

from benchmarks.inputs import CANCELLING, Case

_TURNS = 3
#: Ends the name of a peer that has no two-sided call, and so measures all pairs of both tables together.
STACKED = " (stacked)"


@dataclass(frozen=True)
class Side:
    """A call to time, and the untimed step that puts its result in the form that is compared."""

    run: Callable
    read: Callable = np.asarray


def largest_difference(ours, theirs):
    """Return the largest difference, relative to the largest value, or to 1e-6 if all are about 0."""
    return np.max(np.abs(ours - theirs)) / max(np.max(np.abs(theirs)), 1e-6)


@dataclass(frozen=True)
class Contest:
    """distal and its peers on one input. The first peer is the one whose answer is trusted."""

    ours: Side
    peers: dict[str, Side]
    tolerance: float
    error: Callable = largest_difference


@dataclass(frozen=True)
class Job:
    """A row of the results. The floor is the least ratio accepted; it may be a function of the case."""

    name: str
    contest: Callable[[Case], Contest]
    case: Case
    floor: float | Callable[[Case], float]


@dataclass(frozen=True)
class Result:
    """The best times of distal and its fastest peer, and how far distal's call raised the resident memory."""

    name: str
    case: Case
    floor: float
    peer: str
    theirs: float
    ours: float
    peak: int
    agrees: bool
    peer_is_exact: bool

    @property
    def ratio(self):
        return self.theirs / self.ours

    @property
    def is_like_for_like(self):
        """Whether the peer is another library doing the same job. A stacked call does several times the work."""
        return not self.peer.startswith("distal") and not self.peer.endswith(STACKED)

    @property
    def passed(self):
        return self.agrees and self.ratio >= self.floor


def race(job, seconds=1.0, limit=math.inf):
    """Time a job for about `seconds`, after heats on fewer rows that warm every side and drop the slow peers.

    The job stays at the size of a heat if the next would take its fastest peer over `limit` seconds.
    """
    sizes = [job.case.rows]
    while sizes[0] >= 90:
        sizes.insert(0, sizes[0] // 3)
    times, agreement = None, {}
    for rows in sizes:
        case = job.case.resized(rows)
        contest = job.contest(case)
        if times is None:
            for side in (contest.ours, *contest.peers.values()):
                side.run()
        else:
            contest = replace(contest, peers=_contenders(contest.peers, times, margin=3))
        answer, times = contest.ours.read(contest.ours.run()), {}
        for name, side in contest.peers.items():
            times[name], theirs = _timed(side)
            # One disturbed run must not drop the fastest peer.
            if times[name] < (3 if rows == sizes[-1] else 0.15):
                times[name] = min(times[name], _timed(side)[0])
            agreement[name] = bool(contest.error(answer, theirs) <= contest.tolerance)
        if 9 * min(times.values()) > limit:
            break
    ours, times = _alternate(contest, times, seconds)
    peer, trusted = min(times, key=times.get), next(iter(agreement))
    floor = job.floor(case) if callable(job.floor) else job.floor
    peak = _peak_growth(contest.ours.run)
    agrees = agreement[trusted] and (agreement[peer] or case.data in CANCELLING)
    return Result(job.name, case, floor, peer, times[peer], ours, peak, agrees, agreement[peer])


def _contenders(peers, times, margin):
    """Keep the peers that could still win. The 30 ms forgives a fixed cost, such as starting a pool."""
    return {name: peers[name] for name, taken in times.items() if taken < margin * min(times.values()) + 0.03}


def _alternate(contest, times, seconds):
    """Return distal's best time and each contender's. A peer that takes seconds keeps the time of its heat."""
    peers = _contenders(contest.peers, times, margin=2) if min(times.values()) < 2 * max(seconds, 1) else {}
    times, end = dict(times), time.perf_counter() + seconds
    ours = _timed(contest.ours, repeat=True)[0]
    # A virtual machine can take ten times as long over memory that it has not lately used, so one turn is too few.
    for turn in itertools.count(1):
        for name, side in peers.items():
            times[name] = min(times[name], _timed(side, repeat=True)[0])
        ours = min(ours, _timed(contest.ours, repeat=True)[0])
        if time.perf_counter() > end and turn >= _TURNS:
            break
    return ours, times


def _timed(side, repeat=False):
    """Return the seconds that a call takes, and its answer. A short call is repeated, since waking is slow."""
    _settle()
    best, end = math.inf, time.perf_counter() + 0.03 * repeat
    while True:
        start = time.perf_counter()
        result = side.run()
        stop = time.perf_counter()
        best = min(best, stop - start)
        if stop > end:
            return best, None if repeat else side.read(result)
        del result


def _settle():
    """Wait for BLAS and OpenMP threads to stop spinning: they would slow whichever side runs next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def peak_memory(process, finished):
    """Return the most resident bytes that a process is seen to hold until `finished()`."""
    peak = 0
    while not finished():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.001)
    return peak


def _peak_growth(run):
    process, held = psutil.Process(), []
    before = process.memory_info().rss
    worker = threading.Thread(target=lambda: held.append(run()))
    worker.start()
    return max(peak_memory(process, lambda: not worker.is_alive()), process.memory_info().rss, before) - before
