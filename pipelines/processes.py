"""Local worker processes that never outlive their launcher."""

import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker import sdk_worker_main
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from qgcore.errors import INTERRUPTED, PivotQAError
from qgcore.progress import log

_WATCH_SECONDS = 0.2
_NOTICE_SECONDS = 5.0  # for Beam to notice a worker's death


class WorkerDied(PivotQAError):
    pass


def runner() -> FnApiRunner:
    """Beam's own workers would answer Ctrl-C with tracebacks, and work on for hours after their launcher was killed."""
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
        f"sys.path.append({str(Path(__file__).parent.parent)!r}); "  # for a checkout that is not installed
        f"import {__name__} as p; p.work({os.getpid()})"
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
    """When a worker is killed, Beam's threads print tracebacks, and its own error speaks only of a closed channel.

    For one that dies before it has connected, Beam would wait for ever.
    """
    deaths, usual, ended = list[WorkerDied](), threading.excepthook, threading.Event()

    def give_up() -> None:
        if not ended.wait(_NOTICE_SECONDS):
            _exit(deaths[0], 1)

    def note(failure: threading.ExceptHookArgs) -> None:
        if failure.thread and failure.thread.name == "run_worker":
            remedy = "if memory ran out, lower --workers. The same command resumes the run"
            deaths.append(WorkerDied(f"a worker died ({failure.exc_value}); {remedy}"))
            if len(deaths) == 1:
                threading.Thread(target=give_up, daemon=True).start()
        elif not isinstance(failure.exc_value, grpc.RpcError):
            usual(failure)

    threading.excepthook = note
    try:
        yield
    except Exception as error:
        if deaths:
            raise deaths[0] from error
        raise
    finally:
        ended.set()
        threading.excepthook = usual


@contextmanager
def _exiting_on_interrupt() -> Iterator[None]:
    """The runner would first wait for its workers."""
    usual = signal.signal(signal.SIGINT, lambda *_: _exit(INTERRUPTED, 130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _exit(cause: object, status: int) -> None:
    """A run may be cut at any moment, so nothing needs tidying."""
    log.error("pivotqa: %s", cause)
    os._exit(status)
