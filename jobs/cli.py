"""The `pivotqa` command: running what was typed, printing its result, and reporting a failure in one line."""

import json
import os
import sys
import tempfile
import traceback
from collections.abc import Sequence

from jobs import console
from jobs.parser import Invocation, installed_version, parse
from qgcore.errors import INTERRUPTED, InputError, PivotQAError, is_out_of_memory
from qgcore.progress import log
from qgcore.redaction import redact
from qgcore.runtime.threads import limit_threads
from qgcore.storage.retries import is_store_failure

_SHOWN_CHARACTERS = 200  # of an unexpected error's own message


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its status: 0 if done, 1 if it failed, 2 for bad input, 130 if interrupted."""
    console.set_up()
    try:
        invocation = parse(sys.argv[1:] if argv is None else argv)
        if invocation is None:
            return 0
        text = _run(invocation)
    except KeyboardInterrupt:
        log.debug("interrupted here:", exc_info=True)
        log.error("pivotqa: %s", INTERRUPTED)
        return 130
    except Exception as error:
        log.debug("failed here:", exc_info=True)
        log.error("pivotqa: %s", _explain(error))
        return 2 if isinstance(error, InputError) else 1
    finally:
        console.clear_progress()
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under `| head`; Python would flush once more at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def _run(invocation: Invocation) -> str:
    """Run the command, and return its result as it is to be printed."""
    console.set_verbose(invocation.verbose)
    if "threads" not in invocation.values:
        limit_threads(None)  # unlike a call from Python, the command line owns its process
    result = invocation.command.run(invocation.values)
    if isinstance(result, list):
        return "\n".join(map(json.dumps, result))
    return json.dumps(result, indent=1) if invocation.as_json else invocation.command.format(result)


def _explain(error: Exception) -> str:
    if isinstance(error, PivotQAError):
        return str(error)
    if is_out_of_memory(error):
        return "the machine ran out of memory; free some, or use fewer workers, a smaller batch or a smaller model"
    if is_store_failure(error):
        return f"a disk, store or server failed ({error}); the same command goes on from the last saved work"
    cause = redact(f"{type(error).__name__}: {error}")[:_SHOWN_CHARACTERS]
    return f"unexpected error ({cause}); {_save_traceback(error)}"


def _save_traceback(error: Exception) -> str:
    """Write the traceback to a temporary file, and return the words that say where it is."""
    text = "".join([f"pivotqa {installed_version()} on Python {sys.version}\n", *traceback.format_exception(error)])
    try:
        with tempfile.NamedTemporaryFile(prefix="pivotqa-error-", suffix=".txt", delete=False) as file:
            file.write(redact(text).encode(errors="backslashreplace"))
    except OSError:
        return "pass --verbose to see its traceback"
    return f"its traceback is in {file.name}"
