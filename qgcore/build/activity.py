"""What a launch of a job leaves for others to see: heartbeats while it runs, and its failure if it fails."""

import os
import socket
import time
import traceback
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass

from qgcore.build.commit_log import SHARDS, ClaimLost, Commit, CommitLog
from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.storage import files, parallel
from qgcore.storage.retries import best_effort

LAUNCH = "launch"  # the folder of these records, which each launch starts afresh
WHOLE_JOB = "job"  # in place of a phase, for the heartbeats of the launcher and of the steps between phases

_HEARTBEAT_SECONDS = 2.0


@dataclass(frozen=True)
class Failure:
    message: str
    is_bad_input: bool
    traceback: str


def failure_of(error: Exception) -> Failure:
    if isinstance(error, PivotQAError):
        message = str(error)
    elif is_out_of_memory(error):
        message = "the machine ran out of memory; lower --workers, and the same command resumes the job"
    else:
        message = f"the job failed ({type(error).__name__}: {' '.join(str(error).split())[:400]})"
    return Failure(message, isinstance(error, InputError), "".join(traceback.format_exception(error)))


def record_failure(log: CommitLog, failure: Failure) -> None:
    """The first stands: later ones usually follow from it."""
    with best_effort(), suppress(ClaimLost):
        log.commit(LAUNCH, "failure", asdict(failure))


@contextmanager
def recording_failure(log: CommitLog) -> Iterator[None]:
    """A runner hands the launcher a worker's error inside one of its own; this leaves the plain one for it."""
    try:
        yield
    except Exception as error:
        record_failure(log, failure_of(error))
        raise


def read_failure(log: CommitLog) -> Failure | None:
    stored = log.read(LAUNCH, "failure")
    return Failure(stored["message"], stored["is_bad_input"], stored["traceback"]) if stored else None


def can_replace_failed_run(stopped: CommitLog) -> bool:
    """A run that is known to have stopped on bad input, with no shard made, makes way for the mended one.

    Nothing is deleted: its commits count no more, but for those of splits whose files have not changed.
    """
    failure = read_failure(stopped)
    return bool(failure and failure.is_bad_input) and not stopped.names(SHARDS)


def forget_last_launch(log: CommitLog) -> None:
    log.clear(LAUNCH)


class Heartbeat:
    """Tells how far a step has come, and that its process lives, at most every few seconds."""

    def __init__(self, log: CommitLog, phase: str, name: str) -> None:
        self._log, self._url = log, log.url(f"{LAUNCH}/{phase}/{name}.json")
        self._done, self._written = 0.0, time.monotonic()

    def advance(self, amount: float) -> None:
        self._done += amount
        if time.monotonic() - self._written >= _HEARTBEAT_SECONDS:
            self.beat()

    def beat(self) -> None:
        process = {"host": socket.gethostname(), "pid": os.getpid()}
        with best_effort():
            files.write_json(self._url, {"key": self._log.token, "done": self._done, "time": time.time(), **process})
        self._written = time.monotonic()

    def end(self) -> None:
        with best_effort():
            files.remove_file(self._url)


def mark_alive(log: CommitLog) -> None:
    """On a service, no launcher stays to show that the job lives while no worker's step does."""
    Heartbeat(log, WHOLE_JOB, WHOLE_JOB).beat()


def heartbeats(log: CommitLog, phase: str, finished: Container[str] = ()) -> list[Commit]:
    """The last of each step that is not `finished`."""
    names = (name for name in log.names(f"{LAUNCH}/{phase}") if name not in finished)
    return list(filter(None, parallel.thread_map(lambda name: log.read(f"{LAUNCH}/{phase}", name), names)))
