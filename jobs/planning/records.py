"""The record that a running command keeps in its output folder, from which `status` reads its progress.

Each process has a file of its own, since machines may share a folder. A command that finishes leaves none behind.
"""

import json
import math
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from qgcore.build.activity import SILENT_SECONDS, describe_failure, is_alive, sign_of_life
from qgcore.progress import Report, listening, log
from qgcore.storage import files
from qgcore.storage.retries import best_effort

Record = dict[str, Any]

_PREFIX = ".pivotqa-status-"  # and no suffix, so that it never counts among a model's files
_WRITE_SECONDS = {"local": 2.0, "remote": 15.0}
_WAIT_SECONDS = 10.0


def read_records(folder: str) -> dict[str, Record]:
    """Read a folder's records by their URLs, the newest last. One whose process has died is `stopped`."""
    records = {}
    for name in files.listing(folder):
        if name.startswith(_PREFIX):
            with suppress(FileNotFoundError, ValueError):  # its command has just finished, or the power was cut
                record = json.loads(files.read_bytes(f"{folder}/{name}"))
                is_silent = time.time() - record["time"] >= SILENT_SECONDS  # its number may be another process's now
                has_died = record["state"] == "running" and (is_silent or not is_alive(record))
                records[f"{folder}/{name}"] = record | {"state": "stopped"} if has_died else record
    return dict(sorted(records.items(), key=lambda item: item[1]["time"]))


def is_busy(folder: str) -> bool:
    """Tell whether a process is working on a folder."""
    return any(record["state"] == "running" for record in read_records(folder).values())


class _Recorder:
    """This process's record in one folder."""

    def __init__(self, folder: str) -> None:
        self.folder = files.absolute(folder)
        self.url = f"{self.folder}/{_PREFIX}{uuid.uuid4().hex[:12]}"
        self.progress: Record | None = None  # None until the work begins
        self._interval = _WRITE_SECONDS["remote" if "://" in self.folder else "local"]
        self._last_written = -math.inf
        self._made_folder = False

    def announce(self) -> None:
        """Write the record before the first stage, which may be minutes of reading and tokenizing away."""
        with best_effort():
            self._made_folder = not files.exists(self.folder)
            self.write("running", stage="starting")

    def hear(self, report: Report) -> None:
        is_new_stage = not self.progress or self.progress.get("stage") != report.stage
        self.progress = report.shown()
        if is_new_stage or time.monotonic() - self._last_written >= self._interval:
            with best_effort():
                self.write("running")

    def write(self, state: str, **details: Any) -> None:
        self._last_written = time.monotonic()
        files.write_json(self.url, {"state": state, **details, **(self.progress or {}), **sign_of_life()})

    def others(self, *, running: bool) -> list[str]:
        records = read_records(self.folder)
        return [url for url in records if url != self.url and (records[url]["state"] == "running") == running]

    def end(self, error: BaseException | None) -> None:
        """Remove the records of earlier runs, and keep this one only if its work is unfinished."""
        with best_effort():
            if error and self.progress is None:  # a command that was refused leaves the folder as it found it
                self._remove()
                if self._made_folder and not files.listing(self.folder):
                    files.remove(self.folder)
                return
            for url in self.others(running=False):
                files.remove_file(url)
            if isinstance(error, Exception):
                self.write("failed", failure=describe_failure(error).message)
            elif error:
                self.write("stopped")
            else:
                self._remove()

    def _remove(self) -> None:
        if self._last_written > -math.inf:
            files.remove_file(self.url)

    def wait_for_turn(self) -> None:
        """Write the record and then look for others, so that two which start together cannot both go on."""
        self.progress = {}
        self.write("running")
        if self.others(running=True):
            log.info("%s: another process is working on it, so this one waits", self.folder)
        while self.others(running=True):
            files.remove_file(self.url)
            time.sleep(random.SystemRandom().uniform(0.5, 1) * _WAIT_SECONDS)
            self.write("running")


@contextmanager
def recording(folder: str, *, announce: bool = False, alone: bool = False) -> Iterator[None]:
    """Keep the progress of the block's work in a folder. It starts with the first stage, or at once with `announce`.

    With `alone`, first wait until no other process is recording there.
    """
    recorder = _Recorder(folder)
    try:
        if announce:
            recorder.announce()
        if alone:
            recorder.wait_for_turn()
        with listening(recorder.hear):
            yield
    except BaseException as error:
        recorder.end(error)
        raise
    recorder.end(None)
