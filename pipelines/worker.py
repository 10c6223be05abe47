"""The program of a local worker process.

It runs as a script, and imports Beam and pivotqa only once it watches its launcher and has silenced its output.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

INTERRUPTED = "interrupted"  # the file in the lifeline folder by which a worker tells that it got Ctrl-C

_WATCH_SECONDS = 0.2


def main(launcher: int, lifeline: str, gpu_shares: Sequence[tuple[str, float]], verbose: bool) -> NoReturn:
    """Serve the launcher's runner until it is done, the launcher dies, or the lifeline folder is removed."""

    def on_interrupt(*_: object) -> NoReturn:
        with suppress(OSError):
            Path(lifeline, INTERRUPTED).touch()
        os._exit(130)  # a run may be cut at any moment, so nothing needs tidying

    def watch() -> NoReturn:
        while os.getppid() == launcher and os.path.isdir(lifeline):
            time.sleep(_WATCH_SECONDS)
        os._exit(0)

    signal.signal(signal.SIGINT, on_interrupt)
    threading.Thread(target=watch, daemon=True).start()
    if not verbose:  # before any import, since one that logs leaves a handler on the stream
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    sys.stdout = sys.stderr  # standard output is for the command's result
    sys.path.append(str(Path(__file__).parent.parent))  # for a checkout that is not installed

    from qgcore.runtime.imports import without_optional_packages

    with without_optional_packages():
        from apache_beam.runners.worker import sdk_worker_main

    take_gpu_share(gpu_shares)
    os.environ.pop("LOGGING_API_SERVICE_DESCRIPTOR", None)  # Beam would relay each record as an escaped protobuf
    logging.basicConfig(format=f"worker {os.getpid()}: %(name)s: %(message)s", force=True)
    logging.getLogger("qgcore").setLevel(logging.DEBUG)
    sdk_worker_main.main(sys.argv[:1])
    os._exit(0)  # a library that crashes while Python shuts down would pass for a death


def take_gpu_share(gpu_shares: Sequence[tuple[str, float]]) -> None:
    """Keep this process to its own GPU and share of memory, if the job runs on GPUs."""
    if gpu_shares:
        from qgcore.runtime import devices

        number = int(os.environ["WORKER_ID"].removeprefix("worker_"))  # Beam numbers a job's workers in a row
        devices.keep_to(devices.Share(*gpu_shares[number % len(gpu_shares)]))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
