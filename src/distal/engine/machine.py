"""The cores and the memory that this process may use."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from distal.errors import DistalError

#: Smaller allocations are not worth asking the system about.
_TRIFLE = 64 << 20


def _cgroup(*names: str) -> Iterator[list[str]]:
    """Yield the words of the named files, for this process's control groups and each one above them."""
    root, listing = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for folder in (own, *own.parents):
            files = [root / controllers / folder / name for name in names]
            if all(os.access(file, os.R_OK) for file in files):
                yield [word for file in files for word in file.read_text().split()]


@cache
def _core_quota() -> float:
    quotas = (*_cgroup("cpu.max"), *_cgroup("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min((math.ceil(int(time) / int(period)) for time, period in quotas if time.isdigit()), default=math.inf)


@cache
def _memory_quotas() -> list[int]:
    return [int(limit) for (limit,) in (*_cgroup("memory.max"), *_cgroup("memory.limit_in_bytes")) if limit.isdigit()]


def cores() -> int:
    """Return how many threads to use: the least that affinity, the cgroup quota and OMP_NUM_THREADS allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(min(allowed, _core_quota(), int(asked) if asked.isdigit() and int(asked) else allowed))


def free_memory() -> int:
    """Return the bytes that this process can still take, under the machine's, the cgroup's and its own limits."""
    import psutil

    process = psutil.Process()
    held, room = process.memory_info(), [psutil.virtual_memory().available]
    room += [limit - held.rss for limit in _memory_quotas()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - held.vms)
    return max(0, int(min(room)))


def fits(n_bytes: float) -> bool:
    """Tell whether this many more bytes can be held."""
    return n_bytes < _TRIFLE or n_bytes <= free_memory()


def in_units(n_bytes: float) -> str:
    """Spell a size for a message.

    >>> in_units(4e12)
    '4.0 TB'
    """
    power = min(5, int(math.log10(max(n_bytes, 1)) // 3))
    return f"{n_bytes / 1000**power:,.1f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def require_memory(n_bytes: float, what: str, instead: str) -> None:
    """Refuse, before anything is allocated, what would not fit. `instead` is a sentence that gives the alternatives."""
    if not fits(n_bytes):
        raise DistalError(
            f"{what} would take {in_units(n_bytes)}, and this process has {in_units(free_memory())} free. {instead}"
        )
