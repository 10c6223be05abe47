"""What the command line prints: progress on standard error, the result on standard output, and no library's chatter."""

import gc
import io
import logging
import math
import os
import shutil
import sys
import time
import warnings
from typing import Any

from qgcore.progress import log

_LOGGED_PROGRESS_SECONDS = 15.0

# Set in the environment, so that worker processes are quiet too. A user's own values stand.
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "GRPC_VERBOSITY": "NONE",
    "PYTHONWARNINGS": "ignore",
}


class ProgressHandler(logging.Handler):
    """Redraws one line of progress on a terminal; in a log file, writes a line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._written = -math.inf

    def emit(self, record: logging.LogRecord) -> None:
        line, passing = printable(record.getMessage()), getattr(record, "progress", False)
        if sys.stderr.isatty():
            sys.stderr.write("\r\x1b[K" + (line[: shutil.get_terminal_size().columns - 1] if passing else f"{line}\n"))
        elif not passing or time.monotonic() - self._written >= _LOGGED_PROGRESS_SECONDS:
            sys.stderr.write(f"{line}\n")
            self._written = time.monotonic()
        sys.stderr.flush()


def set_up() -> None:
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch: page faults cost a tenth of its time
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the time that imports do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    if not logging.root.handlers:
        logging.root.addHandler(logging.NullHandler())
    log.handlers, log.propagate = [ProgressHandler()], False
    log.setLevel(logging.INFO)


def printable(text: str) -> str:
    """One line, in which a user's text cannot steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def outline(value: dict[str, Any], indent: str = "") -> str:
    """A result as indented `name: value` lines."""
    lines = []
    for name, item in value.items():
        label = f"{indent}{printable(name)}:"
        if item in (None, [], {}):
            continue
        if isinstance(item, dict):
            lines += [label, outline(item, indent + "  ")]
        elif isinstance(item, list) and isinstance(item[0], dict):
            lines += [label, "\n\n".join(outline(entry, indent + "  ") for entry in item)]
        elif isinstance(item, list):
            lines.append(f"{label} {printable('; '.join(map(str, item)))}")
        else:
            lines.append(f"{label} {f'{item:.6g}' if isinstance(item, float) else printable(str(item))}")
    return "\n".join(lines)
