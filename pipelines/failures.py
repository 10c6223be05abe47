"""From a runner's exception to one line for the user, and a file that holds the traceback."""

import re
import tempfile
from dataclasses import replace

from qgcore.build import activity
from qgcore.build.commit_log import ClaimLost, CommitLog
from qgcore.errors import InputError, PivotQAError
from qgcore.storage import files
from qgcore.storage.retries import best_effort

_STEP = re.compile(r" \[while running '.*")  # Beam's addition to a message
_OWN_ERROR = re.compile(r"^qgcore\.[\w.]+: (.*)", re.MULTILINE)


def is_interrupt(error: Exception) -> bool:
    """Beam turns a Ctrl-C within a step into an error of that step."""
    return str(error).strip().rpartition("\n")[2].startswith("KeyboardInterrupt")


def explained(log: CommitLog, error: Exception) -> PivotQAError:
    """It is also recorded in the folder, for `status`."""
    failure = _from_runner(error)
    try:
        with best_effort():
            log.require_claim()
            failure = activity.read_failure(log) or failure
    except ClaimLost as lost:
        return lost
    activity.record_failure(log, failure)
    if failure.is_bad_input:
        return InputError(failure.message)
    return PivotQAError(f"{failure.message}. The traceback is in {_save(log, failure.traceback)}")


def _from_runner(error: Exception) -> activity.Failure:
    """A worker that could not record its error, as on a full disk, has it at the end of the runner's."""
    failure = activity.failure_of(error)
    if "Traceback (most recent call last)" in (text := str(error).strip()):
        own = _OWN_ERROR.findall(text)
        failure = replace(failure, message=own[-1] if own else f"the job failed ({text.splitlines()[-1][:400]})")
    return replace(failure, message=_STEP.sub("", failure.message))


def _save(log: CommitLog, traceback: str) -> str:
    """In the job's folder, or on this machine if it is that folder's store which fails."""
    data = traceback.encode(errors="backslashreplace")
    with best_effort():
        files.write_bytes(url := log.url(f"{activity.LAUNCH}/traceback.txt"), data)
        return url
    with best_effort(), tempfile.NamedTemporaryFile(prefix="pivotqa-", suffix=".txt", delete=False) as file:
        file.write(data)
        file.flush()
        return file.name
    return "no file, as none could be written; --verbose shows it"
