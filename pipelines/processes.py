"""Local worker processes that never outlive their launcher."""

import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker import sdk_worker_main
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from qgcore.errors import INTERRUPTED, PivotQAError
from qgcore.progress import log

_WATCH_SECONDS = 0.2


class WorkerDied(PivotQAError):
    pass


def runner() -> FnApiRunner:
    """Beam's own workers would answer Ctrl-C with tracebacks, and work on for hours after their launcher was killed."""
    program = (
        f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); import {__name__} as p; p.work({os.getpid()})"
    )
    command = f"exec {shlex.join([sys.executable, '-P', '-c', program])}"
    return FnApiRunner(default_environment=SubprocessSDKEnvironment.from_command_string(command))


def work(launcher: int) -> None:
    def watch() -> None:
        while os.getppid() == launcher:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    # Errors reach the launcher by Beam's channels. What is left for Python to print is that the launcher has gone.
    with open(os.devnull, "w") as sys.stderr:
        sdk_worker_main.main(sys.argv)


@contextmanager
def supervising() -> Iterator[None]:
    with _exiting_on_interrupt(), _naming_a_death():
        yield


@contextmanager
def _naming_a_death() -> Iterator[None]:
    """When a worker is killed, Beam's threads print tracebacks, and its own error speaks only of a closed channel."""
    deaths, usual = [], threading.excepthook

    def note(failure: threading.ExceptHookArgs) -> None:
        if failure.thread and failure.thread.name == "run_worker":
            deaths.append(failure.exc_value)
        elif not isinstance(failure.exc_value, grpc.RpcError):
            usual(failure)

    threading.excepthook = note
    try:
        yield
    except Exception as error:
        if deaths:
            remedy = "if memory ran out, lower --workers. The same command resumes the run"
            raise WorkerDied(f"a worker died ({deaths[0]}); {remedy}") from error
        raise
    finally:
        threading.excepthook = usual


@contextmanager
def _exiting_on_interrupt() -> Iterator[None]:
    """The runner would first wait for its workers. A run may be cut at any moment, so nothing needs tidying."""

    def stop(*_: object) -> None:
        log.error("pivotqa: %s", INTERRUPTED)
        os._exit(130)

    usual = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
