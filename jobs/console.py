"""What the command line writes to standard error: progress, messages, and the libraries' logs only if asked."""

import gc
import io
import logging
import math
import os
import sys
import time
import warnings

from huggingface_hub import constants as hub_constants

from qgcore.progress import log
from qgcore.redaction import redact

_LOGGED_PROGRESS_SECONDS = 15.0
_MAX_BAR_COLUMNS = 24
_MIN_TASK_COLUMNS = 10  # a long task's name is cut, so that the time left stays in view
# These are set in the environment, so that worker processes are quiet too. A user's own values stand.
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "GRPC_VERBOSITY": "NONE",
    "PYTHONWARNINGS": "ignore",
}


class ProgressBar:
    """One line of progress on a terminal. rich loads only here, since it would slow the start of every command."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()
        self._console.show_cursor()  # a killed process could not give it back

    def draw(self, line: str, share: float | None) -> None:
        """Redraw the line. `share` is how much of the work is done, if that is known."""
        from rich.progress_bar import ProgressBar as Bar
        from rich.table import Table
        from rich.text import Text

        bar_columns = min(_MAX_BAR_COLUMNS, self._console.width // 5)
        bar = Bar(None if share is None else 1.0, share or 0.0, width=bar_columns)
        task, separator, figures = line.rpartition(": ")
        text = Text(task)  # a Text is never read as markup
        text.truncate(max(_MIN_TASK_COLUMNS, self._console.width - bar_columns - len(figures) - 3), overflow="ellipsis")
        row = Table.grid(padding=(0, 1), expand=True)
        row.add_column()
        row.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
        row.add_row(bar, text.append(separator + figures))
        self._live.update(row, refresh=True)

    def clear(self) -> None:
        self._live.stop()


class ConsoleHandler(logging.Handler):
    """Writes log records. Progress is a bar on a terminal, and an occasional line anywhere else."""

    def __init__(self) -> None:
        super().__init__()
        self.verbose = False
        self._bar: ProgressBar | None = None
        self._last_write = -math.inf

    def emit(self, record: logging.LogRecord) -> None:
        if not self.verbose and record.name != log.name:
            return
        if not getattr(record, "progress", False):
            self._write(record)
        elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._bar = self._bar or ProgressBar()
            self._bar.draw(printable(redact(record.getMessage())), getattr(record, "share", None))
        elif time.monotonic() - self._last_write >= _LOGGED_PROGRESS_SECONDS:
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
        sys.stderr.write("".join(f"{printable(redact(line))}\n" for line in lines))
        sys.stderr.flush()
        self._last_write = time.monotonic()


_handler = ConsoleHandler()


def set_up() -> None:
    """Prepare the process for a command: its logging, its output streams and its memory."""
    if "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
        hub_constants.HF_HUB_DISABLE_PROGRESS_BARS = True  # this process read the variable when it imported them
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch: page faults cost a tenth of its time
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the time that imports do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    logging.root.addHandler(_handler)  # which also keeps a library's `basicConfig` from adding its own
    log.handlers = [_handler]
    log.propagate = False
    log.setLevel(logging.INFO)


def is_command_line() -> bool:
    """Tell whether this process is the `pivotqa` command, and not a program that calls the library."""
    return _handler in log.handlers


def set_verbose(verbose: bool) -> None:
    """Show or hide the libraries' logs. Call it before they load, since they read the environment then."""
    _handler.verbose = verbose
    logging.root.setLevel(logging.INFO if verbose else logging.WARNING)
    for logger in (log, logging.getLogger("qgcore")):
        logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    if not verbose:
        for name, value in _QUIET.items():
            os.environ.setdefault(name, value)
        if not sys.warnoptions:
            warnings.simplefilter("ignore")


def clear_progress() -> None:
    """Erase the progress bar, if one is showing."""
    _handler.clear()


def printable(text: str) -> str:
    """Make one line of a text, with no character by which it could steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)
