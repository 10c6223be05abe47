"""Local worker processes that never outlive their launcher."""

import logging
import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import grpc
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker import sdk_worker_main
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from qgcore.errors import INTERRUPTED
from qgcore.progress import log

_WATCH_SECONDS = 0.2


def runner(gpu_shares: Sequence[tuple[str, float]] = (), *, needs_only_beam: bool) -> FnApiRunner:
    """Beam's own workers would answer Ctrl-C with tracebacks, and work on for hours after their launcher was killed."""
    program = [
        "import os, signal, sys",
        "signal.signal(signal.SIGINT, signal.SIG_DFL)",
        # Before any import, since one that logs leaves a handler on the stream, and Beam then logs at INFO.
        "pass" if log.isEnabledFor(logging.DEBUG) else "sys.stdout = sys.stderr = open(os.devnull, 'w')",
        f"sys.path.append({str(Path(__file__).parent.parent)!r})",  # for a checkout that is not installed
        "from qgcore.runtime.imports import without_optional_packages",
        f"{'with without_optional_packages(): ' if needs_only_beam else ''}from {__name__} import work",
        f"work({os.getpid()}, {[tuple(share) for share in gpu_shares]!r})",
    ]
    command = "exec " + shlex.join([sys.executable, "-P", "-c", "\n".join(program)])
    return FnApiRunner(default_environment=SubprocessSDKEnvironment.from_command_string(command))


def work(launcher: int, gpu_shares: Sequence[tuple[str, float]]) -> NoReturn:
    if gpu_shares:
        from qgcore.runtime import devices

        number = int(os.environ["WORKER_ID"].removeprefix("worker_"))  # Beam numbers a job's workers in a row
        devices.keep_to(devices.Share(*gpu_shares[number % len(gpu_shares)]))
    _serve(launcher)


def _serve(launcher: int) -> NoReturn:
    def watch() -> None:
        while os.getppid() == launcher:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    os.environ.pop("LOGGING_API_SERVICE_DESCRIPTOR", None)  # Beam would relay each record as an escaped protobuf
    logging.basicConfig(format=f"worker {os.getpid()}: %(name)s: %(message)s", force=True)
    logging.getLogger("qgcore").setLevel(logging.DEBUG)
    sys.stdout = sys.stderr  # standard output is for the command's result
    sdk_worker_main.main(sys.argv)
    os._exit(0)  # a library that crashes while Python shuts down would pass for a death


@contextmanager
def supervising() -> Iterator[None]:
    """Ends the process on Ctrl-C, or when a worker dies.

    The runner would first wait for its other workers, and for ever for one that died before it had connected.
    """
    usual_hook = threading.excepthook

    def on_thread_error(failure: threading.ExceptHookArgs) -> None:
        if failure.thread and failure.thread.name == "run_worker":
            if str(failure.exc_value).endswith(f"code {-signal.SIGINT}"):  # Ctrl-C may be seen here first
                _exit(INTERRUPTED, 130)
            remedy = "if memory ran out, lower --workers; --verbose shows its output. The same command resumes the run"
            _exit(f"a worker died ({failure.exc_value}); {remedy}", 1)
        if not isinstance(failure.exc_value, grpc.RpcError):  # a dead worker's closed channel
            usual_hook(failure)

    threading.excepthook = on_thread_error
    usual_handler = signal.signal(signal.SIGINT, lambda *_: _exit(INTERRUPTED, 130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual_handler)
        threading.excepthook = usual_hook


def _exit(cause: str, status: int) -> NoReturn:
    """A run may be cut at any moment, so nothing needs tidying."""
    log.error("pivotqa: %s", cause)
    os._exit(status)
