"""What a launch of a job leaves for others to see: heartbeats while it runs, and its failure if it fails."""

import os
import socket
import tempfile
import time
import traceback
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

from qgcore.build.commit_log import ClaimLost, Commit, CommitLog
from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.progress import Report
from qgcore.redaction import redact
from qgcore.storage import files, parallel, text_files
from qgcore.storage.retries import best_effort

LAUNCH = "launch"  # the folder of these records, which each launch starts afresh
WHOLE_JOB = "job"  # in place of a phase, for the heartbeats of the launcher and of the steps between phases
SILENT_SECONDS = 600  # after which a process on another machine is taken to have stopped

_HEARTBEAT_SECONDS = 2.0
_MAX_MESSAGE_CHARACTERS = 400


@dataclass(frozen=True)
class Failure:
    """Why a launch failed, in a form that can be stored. It holds no URL's secrets."""

    message: str
    is_bad_input: bool
    traceback: str


def describe_failure(error: BaseException) -> Failure:
    if isinstance(error, PivotQAError):
        message = str(error)
    elif is_out_of_memory(error):
        message = "the machine ran out of memory; lower --workers, and the same command resumes the job"
    else:
        # A runner's own error quotes a whole traceback, whose end says the most.
        text = redact(" ".join(str(error).split()))[-_MAX_MESSAGE_CHARACTERS:]
        message = f"the job failed ({type(error).__name__}: {text})"
    return Failure(redact(message), isinstance(error, InputError), redact("".join(traceback.format_exception(error))))


def record_failure(log: CommitLog, failure: Failure) -> None:
    """Store a launch's failure, unless it has one already: later ones usually follow from the first.

    If the folder cannot be written to, the failure is kept on this machine, where a local launcher finds it.
    """
    with best_effort():
        with suppress(ClaimLost):
            log.commit(LAUNCH, "failure", asdict(failure))
        return
    with best_effort():
        short = asdict(failure) | {"traceback": failure.traceback[-2000:]}  # the disk may be nearly full
        files.write_once(_spare_failure_path(log), files.json_bytes(short))


@contextmanager
def recording_failure(log: CommitLog) -> Iterator[None]:
    """Record the error of a worker's step, since a runner hands it to the launcher only inside one of its own."""
    try:
        yield
    except Exception as error:
        record_failure(log, describe_failure(error))
        raise


def read_failure(log: CommitLog) -> Failure | None:
    """Read the failure that the last launch left in the folder."""
    stored = log.read(LAUNCH, "failure")
    return Failure(stored["message"], stored["is_bad_input"], stored["traceback"]) if stored else None


def take_spare_failure(log: CommitLog) -> Failure | None:
    """Read and remove the failure that a worker on this machine could not write to the folder."""
    path = _spare_failure_path(log)
    if not files.exists(path):
        return None
    failure = Failure(**text_files.read_json(path))
    files.remove_file(path)
    return failure


def forget_last_launch(log: CommitLog) -> None:
    log.clear(LAUNCH)
    take_spare_failure(log)


def _spare_failure_path(log: CommitLog) -> str:
    return f"{tempfile.gettempdir()}/pivotqa-failure-{log.token}.json"


def sign_of_life() -> dict[str, Any]:
    """Describe this process and this moment, for `is_alive` to judge later."""
    return {"time": time.time(), "host": socket.gethostname(), "pid": os.getpid()}


def is_alive(sign: Mapping[str, Any]) -> bool:
    """Tell whether the process that left a sign of life still runs."""
    if sign["host"] != socket.gethostname() or os.name != "posix":
        return time.time() - sign["time"] < SILENT_SECONDS
    try:
        os.kill(sign["pid"], 0)  # sends nothing
    except ProcessLookupError:
        return False
    except PermissionError:  # it is another user's process
        return True
    return True


class Heartbeat:
    """A record of how far a step has come and that its process lives, written at most every few seconds."""

    def __init__(self, log: CommitLog, phase: str, name: str) -> None:
        self._token = log.token
        self._url = log.url(f"{LAUNCH}/{phase}/{name}.json")
        self._done = 0.0
        self._report: Report | None = None
        self._started = time.monotonic()
        self._last_written = self._started

    def advance(self, amount: float) -> None:
        self._done += amount
        if time.monotonic() - self._last_written >= _HEARTBEAT_SECONDS:
            self.beat()

    def hear(self, report: Report) -> None:
        """Take the whole command's progress into the next beat, as only a launcher can."""
        self._report = report

    def beat(self) -> None:
        progress = {
            "done": self._done,
            "seconds": time.monotonic() - self._started,
            "report": self._report and self._report.shown(),
        }
        with best_effort():
            files.write_json(self._url, {"key": self._token, **progress, **sign_of_life()})
        self._last_written = time.monotonic()

    def end(self) -> None:
        with best_effort():
            files.remove_file(self._url)


def mark_alive(log: CommitLog) -> None:
    """Show that the job lives between phases. On a service, no launcher stays to do that."""
    Heartbeat(log, WHOLE_JOB, WHOLE_JOB).beat()


def heartbeats(log: CommitLog, phase: str, finished: Container[str] = ()) -> list[Commit]:
    """Read the last heartbeat of each step of a phase that is not among the finished ones."""
    names = (name for name in log.names(f"{LAUNCH}/{phase}") if name not in finished)
    return list(filter(None, parallel.thread_map(lambda name: log.read(f"{LAUNCH}/{phase}", name), names)))
