"""What the operating system grants a process, and what the process gives up.

Most of it is Linux's. Elsewhere each function does what it can.
"""

import ctypes
import math
import os
import resource
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1

_libc = ctypes.CDLL(None)


def usable_cores(root: Path = Path("/")) -> int:
    """A container sees all of its host's cores, whatever its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """In cores, for this process's control group and each above it, in either version."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:
            top, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            top, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            with suppress(OSError, ValueError):  # No such group here, or a quota of "max".
                text = " ".join((top / folder / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period


def resident_bytes() -> int:
    try:
        with open("/proc/self/statm", "rb", buffering=0) as file:
            return int(file.read().split()[1]) * resource.getpagesize()
    except OSError:  # The peak is the nearest thing.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024


def return_freed_memory() -> None:
    """glibc keeps what a burst of large calls used, unless it is asked."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


def nameless_file() -> int:
    """Where it can be in memory, it never reaches a disk, and a full one does not matter."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("tokenwell")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def max_open_files() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def die_with_parent() -> None:
    """Strictly, with the parent's thread that started this process."""
    if hasattr(_libc, "prctl"):
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def step_back(pid: int) -> None:
    """Puts a process last in line for the processor, and first if memory runs out."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, 19)
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def limit_memory(max_bytes: int) -> None:
    with suppress(ValueError, OSError):  # A lower limit is in force.
        resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the corpus.
