"""Running a contender in a process of its own, so that its time and memory are its own."""

import multiprocessing
import os
import pkgutil
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from qgcore.errors import PivotQAError

MB = 1e6
REPEATS = 3  # of a decoder's run; the best counts
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the process and all that it waited for, start-up included
    peak_mb: float  # of the largest of them


def measure(module: str, *arguments: object, checkout: str | None = None) -> Usage:
    """Run `python -m module` to its end, from another `checkout` if one is given. A tool that fails has no speed."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.path.abspath(checkout)} if checkout else None
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=log, stderr=log, cwd=checkout, env=environment)
        _, status, usage = os.wait4(child.pid, 0)  # unlike getrusage, gives this child's own peak
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            last_line = log.read().strip().rpartition("\n")[2]
            raise PivotQAError(f"python -m {module} exited with {child.returncode}: {last_line}")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _RSS_UNIT / MB)


def apart(name: str, *calls: Sequence[Any]) -> list[Any]:
    """Call a contender, named as in "ours:pivotqa", with each of these arguments, all at once."""
    with ProcessPoolExecutor(len(calls), multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(_call, [name] * len(calls), calls))


def _call(name: str, arguments: Sequence[Any]) -> Any:
    return pkgutil.resolve_name(f"benchmarks.baselines.{name}")(*arguments)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def own_peak_mb() -> int:
    """On Linux, getrusage would also count the parent's memory."""
    if (status := Path("/proc/self/status")).exists():
        return round(int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / MB)
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT / MB)
