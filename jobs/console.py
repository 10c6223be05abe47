"""What the command line writes to standard error: progress, messages, and the libraries' logs only if asked."""

import gc
import io
import logging
import math
import os
import sys
import time
import warnings
from typing import TYPE_CHECKING

from huggingface_hub import constants as hub_constants

from qgcore.progress import log
from qgcore.storage.locations import redact

if TYPE_CHECKING:
    from jobs.progress_bar import ProgressBar

_LOGGED_PROGRESS_SECONDS = 15.0

# Set in the environment, so that worker processes are quiet too. A user's own values stand.
_QUIET = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_VERBOSITY": "error", "GRPC_VERBOSITY": "NONE"}
_QUIET |= {"PYTHONWARNINGS": "ignore"}


class ConsoleHandler(logging.Handler):
    """Progress is a bar on a terminal, and a line now and then anywhere else."""

    def __init__(self) -> None:
        super().__init__()
        self.verbose = False
        self._bar: ProgressBar | None = None
        self._written = -math.inf

    def emit(self, record: logging.LogRecord) -> None:
        if not self.verbose and record.name != log.name:
            return
        if not getattr(record, "progress", False):
            self._write(record)
        elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._draw(record)
        elif time.monotonic() - self._written >= _LOGGED_PROGRESS_SECONDS:
            self._write(record)

    def clear(self) -> None:
        if self._bar:
            self._bar.clear()
            self._bar = None

    def _write(self, record: logging.LogRecord) -> None:
        self.clear()
        lines = [record.getMessage() if record.name == log.name else f"{record.name}: {record.getMessage()}"]
        if self.verbose and record.exc_info:
            lines += logging.Formatter().formatException(record.exc_info).splitlines()
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))
        sys.stderr.flush()
        self._written = time.monotonic()

    def _draw(self, record: logging.LogRecord) -> None:
        from jobs.progress_bar import ProgressBar  # rich would slow every command's start, --help's too

        self._bar = self._bar or ProgressBar()
        self._bar.draw(printable(record.getMessage()), getattr(record, "share", None))


_handler = ConsoleHandler()


def set_up() -> None:
    if "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
        hub_constants.HF_HUB_DISABLE_PROGRESS_BARS = True  # this process read the variable when it imported them
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch: page faults cost a tenth of its time
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the time that imports do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    logging.root.addHandler(_handler)  # which also keeps a library's `basicConfig` from adding its own
    log.handlers, log.propagate = [_handler], False
    log.setLevel(logging.INFO)


def set_verbose(verbose: bool) -> None:
    """Call it before the libraries load, since they read the environment then."""
    _handler.verbose = verbose
    logging.root.setLevel(logging.INFO if verbose else logging.WARNING)
    for own in (log, logging.getLogger("qgcore")):
        own.setLevel(logging.DEBUG if verbose else logging.INFO)
    if not verbose:
        for name, value in _QUIET.items():
            os.environ.setdefault(name, value)
        if not sys.warnoptions:
            warnings.simplefilter("ignore")


def clear_progress() -> None:
    _handler.clear()


def printable(text: str) -> str:
    """One line, in which a user's text cannot steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in redact(text))
