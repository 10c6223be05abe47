"""The cores and the memory that this process may use, and keeping torch within them. This file loads without torch."""

import ctypes
import math
import os
import platform
import sys
from pathlib import Path

from qgcore.errors import require_at_least

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Count the cores that the process may run on, within a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _cpu_quota() or cores))


def usable_threads() -> int:
    """Return the threads for one process: the usable cores, or fewer if OMP_NUM_THREADS says so."""
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if given.isdecimal() and int(given) > 0:
        return min(usable_cores(), int(given))
    return usable_cores()


def usable_memory() -> int:
    """Return the bytes of the machine's memory, within a container's limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else sys.maxsize]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # of cgroups' versions 2 and 1
        if (_CGROUPS / name).exists() and (limit := (_CGROUPS / name).read_text().strip()).isdecimal():
            limits.append(int(limit))
    return min(limits)


def release_free_memory() -> None:
    """Give freed memory back to the system. glibc keeps the holes that tensors of changing sizes leave in its heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def limit_threads(threads: int | None) -> None:
    """Set the threads of this process and of the workers that it starts. None means all that are usable.

    Only a command does this. A library call leaves its caller's settings alone.
    """
    require_at_least(1, threads=threads)
    threads = threads or usable_threads()
    os.environ["OMP_NUM_THREADS"] = str(threads)
    os.environ.setdefault("RAYON_NUM_THREADS", str(threads))  # the tokenizers read this one
    # A thread that spins while it waits takes the core from the one that it waits for, if the machine is busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)


def _cpu_quota() -> int | None:
    """Return a container's CPU quota in whole cores, or None if there is none."""
    # Version 2 of cgroups has the quota and its period in one file, and version 1 in two.
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (_CGROUPS / names[0]).exists():
            quota, period = " ".join((_CGROUPS / name).read_text() for name in names).split()
            return math.ceil(int(quota) / int(period)) if quota.isdecimal() else None
    return None
