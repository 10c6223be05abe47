"""Timing code, and running a contender in a process of its own, so that its time and memory are its own."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from qgcore.errors import InputError, PivotQAError

Result = TypeVar("Result")

MB = 1e6
SAMPLE_FOLDER = Path(__file__).parents[1] / "jobs" / "sample"  # the demo's data
SAMPLE_QUESTIONS = str(SAMPLE_FOLDER / "train.json")
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    """What a command cost, start-up included."""

    seconds: float
    cpu_seconds: float  # of the process and of all that it waited for
    peak_mb: float  # of the largest of those processes


def require_packages(*names: str) -> None:
    """Refuse to start a comparison whose peers are not installed."""
    for name in names:
        if find_spec(name) is None:
            raise InputError(f"{name} is not installed; install pivotqa with its 'bench' extra")


def measure_command(module: str, *arguments: object) -> Usage:
    """Run `python -m module` to its end. A command that fails is an error, since it has no speed."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)  # unlike getrusage, this gives one child's own peak
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            output.seek(0)
            last_line = output.read().strip().rpartition("\n")[2]
            raise PivotQAError(f"python -m {module} exited with {child.returncode}: {last_line}")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _RSS_UNIT / MB)


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function in a fresh interpreter, which imports only that function's module."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds(work: Callable[[], object]) -> float:
    """Time a call by the clock."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cpu_seconds(work: Callable[[], object]) -> float:
    """Time a call by this process's CPU time."""
    started = time.process_time()
    work()
    return time.process_time() - started


def peak_memory_mb() -> int:
    """Return this process's peak resident memory."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would also count the parent's memory
        return round(int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / MB)
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT / MB)
