"""The cores and the memory that this process may use."""

import math
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from distal.errors import DistalError

#: Smaller allocations are not worth asking the system about; the second size holds under a resource limit.
_UNCHECKED_BYTES, _UNCHECKED_IF_LIMITED = 64 << 20, 1 << 20
#: What a job maps after its check has passed, for each thread: a stack, and blocks to work in.
_THREAD_BYTES = 16 << 20
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
#: For versions 2 and 1 of cgroups: the files of the limit and the usage, and the prefix of subgroups' totals.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


@cache
def _groups() -> list[Path]:
    """Return the folders of this process's control groups, and of each one above them."""
    folders = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or {"cpu", "memory"}.intersection(controllers.split(",")):
            own = Path(path.lstrip("/"))
            folders += [_CGROUPS / controllers / folder for folder in (own, *own.parents)]
    return folders


def _words(group: Path, *names: str) -> list[str]:
    """Return the words of these files of a control group, or none if it lacks one."""
    try:
        return [word for name in names for word in (group / name).read_text().split()]
    except OSError:
        return []


@cache
def _core_quota() -> float:
    files = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    quotas = filter(None, (_words(group, *names) for group in _groups() for names in files))
    return min((math.ceil(int(time) / int(period)) for time, period in quotas if time.isdigit()), default=math.inf)


def _room_in_groups(resident: int) -> Iterator[int]:
    """Yield what each control group with a limit has left, after all of its processes.

    Cached files count as used, but the kernel drops them before it refuses memory.
    """
    for group in _groups():
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            # Version 2 spells no limit as "max", and version 1 as nearly 2 ** 63.
            if (limit := "".join(_words(group, limit_file))).isdigit() and int(limit) < 1 << 62:
                usage, words = _words(group, usage_file), _words(group, "memory.stat")
                statistics = dict(zip(words[::2], words[1::2], strict=False))
                cached = sum(int(statistics.get(f"{prefix}{name}_file", 0)) for name in ("active", "inactive"))
                yield int(limit) - (int(usage[0]) - cached if usage else resident)


def _resource_limits() -> dict[str, int]:
    """Return the limits set by `ulimit -v` and `ulimit -d`, by psutil's name for what each one counts."""
    if sys.platform != "linux":
        return {}
    import resource

    limits = {"vms": resource.getrlimit(resource.RLIMIT_AS)[0], "data": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    return {name: limit for name, limit in limits.items() if limit != resource.RLIM_INFINITY}


def _cores_allowed() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    if sys.platform == "win32":
        import psutil

        # A process that spans several groups of processors is told of none.
        return len(psutil.Process().cpu_affinity()) or os.cpu_count() or 1
    return os.cpu_count() or 1


@cache
def _threads_asked_at_start() -> str:
    """Return OMP_NUM_THREADS as this process was given it. Windows keeps no record of that."""
    import psutil

    return "" if sys.platform == "win32" else str(psutil.Process().environ().get("OMP_NUM_THREADS", ""))


def _threads_asked() -> str:
    """Return the user's OMP_NUM_THREADS.

    Dask sets it to 1 for the workers of a `LocalCluster`, with two other variables, and leaves all three set in the
    process that started them.
    """
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if (
        asked == "1"
        and "distributed" in sys.modules
        and {"MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"} <= os.environ.keys()
    ):
        from multiprocessing import parent_process

        return asked if parent_process() else _threads_asked_at_start()
    return asked


def cores() -> int:
    """Return how many threads to use: the least that affinity, the cgroup quota and OMP_NUM_THREADS allow."""
    allowed, asked = _cores_allowed(), _threads_asked().split(",")[0].strip()
    return int(min(allowed, _core_quota(), int(asked) if asked.isdigit() and int(asked) else allowed))


def _stated_memory() -> float | None:
    """Return the bytes that DISTAL_MEMORY grants this process in all, if it is set."""
    if not (stated := os.environ.get("DISTAL_MEMORY", "").strip()):
        return None
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(i?)B?", stated, re.IGNORECASE)):
        raise DistalError(f"DISTAL_MEMORY={stated!r} is not a size. Give one such as 24GB, or unset it.")
    return float(size[1]) * float(1024 if size[3] else 1000) ** (2 + "MGT".index(size[2].upper()))


def _room_in_machine(resident: int) -> float:
    import psutil

    if (stated := _stated_memory()) is not None:
        return stated - resident
    memory = psutil.virtual_memory()
    # macOS keeps little memory free. It compresses or swaps out any of other programs' that is not wired.
    return float(max(memory.available, memory.total - memory.wired - resident if sys.platform == "darwin" else 0))


def _room_under_limits() -> float:
    """Return what the cgroups and `ulimit` leave. Past that, the process would be killed or refused."""
    import psutil

    held = psutil.Process().memory_info()
    limited = [*_room_in_groups(held.rss), *(limit - getattr(held, name) for name, limit in _resource_limits().items())]
    return min(limited, default=math.inf) - _THREAD_BYTES * cores()


def _resident() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


def free_memory() -> int:
    """Return the bytes that this process can still take, under the machine's, the cgroup's and its own limits."""
    return int(max(0, min(_room_in_machine(_resident()), _room_under_limits())))


def fits(n_bytes: float) -> bool:
    """Tell whether this many more bytes can be held. Choose by it only between routes that give the same answer."""
    if n_bytes < _UNCHECKED_IF_LIMITED or (n_bytes < _UNCHECKED_BYTES and not _resource_limits()):
        return True
    return n_bytes <= free_memory()


def in_units(n_bytes: float) -> str:
    """Spell a size for a message.

    >>> in_units(4e12)
    '4.0 TB'
    """
    power = min(5, int(math.log10(max(n_bytes, 1)) // 3))
    return f"{n_bytes / 1000**power:,.1f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def require_memory(n_bytes: float, what: str, instead: str) -> None:
    """Refuse, before anything is allocated, what would not fit. `instead` is a sentence that gives the alternatives."""
    if fits(n_bytes):
        return
    import psutil

    # Swap may hold a little more than the machine has, but lifts no limit.
    if n_bytes <= min(_room_under_limits(), 2 * psutil.virtual_memory().total):
        instead += f" To try anyway, set DISTAL_MEMORY={math.ceil(1.25 * (n_bytes + _resident()) / 1e9)}GB."
    raise DistalError(
        f"{what} would take {in_units(n_bytes)}, and this process has {in_units(free_memory())} free. {instead}"
    )
