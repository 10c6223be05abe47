"""Running a graph on local worker processes that never outlive the run.

Beam's own workers would answer Ctrl-C with tracebacks, and work on for hours after their launcher was killed. Its
runner would wait for the other workers after one had died, and for ever for one that died before it had connected.
"""

import json
import logging
import os
import queue
import shlex
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import grpc
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from pipelines import worker
from qgcore.errors import PivotQAError
from qgcore.progress import log

_WORKER_THREAD = "run_worker"  # Beam's name for the thread that waits for a worker process

# Beam takes its "in_memory" mode for one process, and would tell a program that calls pivotqa to choose another.
logging.getLogger(FnApiRunner.__module__).addFilter(lambda record: "direct_running_mode" not in str(record.msg))


def run_with_workers(run_graph: Callable[[FnApiRunner], None], gpu_shares: Sequence[tuple[str, float]]) -> None:
    """Call `run_graph` with a runner that starts worker processes, and raise at once on Ctrl-C or a worker's death.

    The runner cannot be stopped, so it runs in a thread, which is then abandoned. Its workers end when the lifeline, a
    temporary folder, is removed.
    """
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    usual_hook = threading.excepthook

    with tempfile.TemporaryDirectory(prefix="pivotqa-", ignore_cleanup_errors=True) as lifeline:
        settings = {
            "launcher": os.getpid(),
            "lifeline": lifeline,
            "gpu_shares": [list(share) for share in gpu_shares],
            "verbose": log.isEnabledFor(logging.DEBUG),
        }
        command = "exec " + shlex.join([sys.executable, "-P", worker.__file__, json.dumps(settings)])

        def run() -> None:
            try:
                run_graph(FnApiRunner(default_environment=SubprocessSDKEnvironment.from_command_string(command)))
            except BaseException as error:
                outcomes.put(error)
            else:
                outcomes.put(None)

        def on_thread_error(failure: threading.ExceptHookArgs) -> None:
            if failure.thread and failure.thread.name == _WORKER_THREAD:
                remedy = "if memory ran out, lower --workers; --verbose shows its output. The same command resumes it"
                outcomes.put(PivotQAError(f"a worker died ({failure.exc_value}); {remedy}"))
            elif not isinstance(failure.exc_value, grpc.RpcError):  # that is a dead worker's closed channel
                usual_hook(failure)

        threading.excepthook = on_thread_error
        threading.Thread(target=run, name="runner", daemon=True).start()
        error = _wait_for(outcomes)
        if Path(lifeline, worker.INTERRUPTED).exists():
            raise KeyboardInterrupt
    if error:
        raise error  # the hook stays, since the abandoned runner's threads have yet to miss their workers
    threading.excepthook = usual_hook


def _wait_for(outcomes: "queue.SimpleQueue[BaseException | None]") -> BaseException | None:
    """Wait in short spells, since a signal that another thread receives does not wake this one."""
    while True:
        with suppress(queue.Empty):
            return outcomes.get(timeout=0.2)
