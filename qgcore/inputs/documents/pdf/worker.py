"""Run PDFium in a process of its own, with limits on time and memory.

A few kilobytes of PDF can unpack to gigabytes or draw for hours. PDFium cannot be interrupted, aborts when memory runs
out and is not thread-safe, so only a separate process can contain it. Each process is kept for the next file.
"""

import atexit
import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import IO

from qgcore.errors import InputError, PivotQAError
from qgcore.inputs.documents.pdf.lines import make_lines
from qgcore.inputs.documents.pdf.page import Page

# The limits grow with the file, so that they stop a small file quickly and leave a large one alone.
BASE_SECONDS = 5.0  # of CPU time
_SMALL_FILE_BYTES = 60_000
_BYTES_PER_FILE_SECOND = 5_000
_BYTES_PER_PAGE_SECOND = 500_000
_BASE_MEMORY = 2_000_000_000

_idle_workers: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()


def write_pages(data: bytes, spool: IO[bytes]) -> str:
    """Write each page of a PDF to `spool` as a pickle, and return the title in the file's metadata."""
    try:
        process = _idle_workers.get_nowait()
    except queue.Empty:
        process = _start()
    assert process.stdin
    assert process.stdout
    pages_read = 0
    try:
        pickle.dump((data, BASE_SECONDS), process.stdin)
        process.stdin.flush()
        reply = pickle.load(process.stdout)
        while isinstance(reply, Page):
            pickle.dump(reply, spool)
            pages_read += 1
            reply = pickle.load(process.stdout)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
        _stop(process)
        raise InputError(
            f"takes too much time or memory to read, at page {pages_read + 1}; print it to a new PDF, or split it"
        ) from error
    except BaseException:
        _stop(process)
        raise
    _idle_workers.put(process)
    if isinstance(reply, Exception):
        raise reply
    return reply


def _start() -> subprocess.Popen[bytes]:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


@atexit.register
def _stop_idle_workers() -> None:
    while not _idle_workers.empty():
        _stop(_idle_workers.get())


def serve() -> None:
    """Answer each PDF on standard input with its pages, and then with its title or an error."""
    while True:
        data, base_seconds = pickle.load(sys.stdin.buffer)
        try:
            for reply in _read(data, base_seconds):
                pickle.dump(reply, sys.stdout.buffer)
                sys.stdout.buffer.flush()
        except MemoryError:
            return
        except Exception as error:  # PDFium's own errors cannot be unpickled
            pickle.dump(error if isinstance(error, PivotQAError) else RuntimeError(str(error)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _read(data: bytes, base_seconds: float) -> Iterator[Page | str]:
    from qgcore.inputs.documents.pdf import drawing, visibility, words  # only this process loads PDFium

    deadline = time.process_time() + base_seconds + max(0, len(data) - _SMALL_FILE_BYTES) / _BYTES_PER_FILE_SECOND
    page_seconds = base_seconds + len(data) / _BYTES_PER_PAGE_SECOND
    memory = _BASE_MEMORY + 4 * len(data)
    _set_limits(page_seconds, memory)
    with words.open_document(data) as document:
        outline = words.read_outline(document)
        for index in range(len(document)):
            _set_limits(min(page_seconds, deadline - time.process_time()), memory)
            with contextlib.closing(document[index]) as pdf_page:
                text = words.PageText(pdf_page)
                is_picture = visibility.mark_hidden(text)
                lines, left_out = make_lines(text.words, drawing.find_pictures(text))
                page_drawing = drawing.read_drawing(text)
            yield Page(index + 1, text.height, lines, left_out, outline.get(index, []), is_picture, page_drawing)
        yield document.get_metadata_value("Title")


def _set_limits(seconds: float, memory: int) -> None:
    """Have the system end this process after so much more CPU time, and refuse it more bytes of memory."""
    if sys.platform == "win32":
        return
    import resource

    signal.setitimer(signal.ITIMER_PROF, max(seconds, 0.001))
    _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    with contextlib.suppress(ValueError):  # a lower limit is already in force, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (memory, hard_limit))
