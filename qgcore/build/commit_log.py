"""A corpus folder's bookkeeping: staged files and the commit records that make them count.

An attempt at a step writes its files under names of its own, then tries to create the step's commit record. The first
record wins and names its files, so attempts may repeat and overlap.
"""

import json
import time
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from qgcore.corpus.reading import WORK
from qgcore.errors import InputError, PivotQAError
from qgcore.storage import files, text_files

_HEARTBEAT_SECONDS = 2.0

Commit = dict[str, Any]


@dataclass(frozen=True)
class Store:
    folder: str

    def url(self, path: str) -> str:
        return f"{self.folder}/{WORK}/{path}"

    def stage(self, data: bytes) -> str:
        """Write a file that no other attempt will touch, and return its path for a commit record."""
        path = f"staged/{uuid.uuid4().hex}"
        files.write_bytes(self.url(path), data)
        return path

    def commit(self, phase: str, name: str, record: Commit) -> Commit:
        """The record that counts: this one, unless another attempt came first."""
        return json.loads(files.write_once(self.url(f"{phase}/{name}.json"), files.json_bytes(record)))

    def committed(self, phase: str, name: str) -> Commit | None:
        url = self.url(f"{phase}/{name}.json")
        return text_files.read_json(url) if files.exists(url) else None

    def names(self, phase: str) -> list[str]:
        return [name.removesuffix(".json") for name in files.names_in(self.url(phase))]

    def commits(self, phase: str) -> Iterator[Commit]:
        return (text_files.read_json(self.url(f"{phase}/{name}.json")) for name in self.names(phase))

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """A runner hands the launcher a worker's error as a traceback; this leaves the plain message for it."""
        try:
            yield
        except PivotQAError as error:
            failure = {"message": str(error), "input": isinstance(error, InputError)}
            with suppress(OSError):
                files.write_json(self.url("failure.json"), failure)
            raise

    def failure(self) -> PivotQAError | None:
        if not files.exists(self.url("failure.json")):
            return None
        stored = text_files.read_json(self.url("failure.json"))
        return (InputError if stored["input"] else PivotQAError)(stored["message"])

    def forget_last_launch(self) -> None:
        files.remove(self.url("failure.json"))
        files.remove(self.url("heartbeats"))

    def heartbeats(self, phase: str, finished: Container[str]) -> float:
        """How far the running steps of a phase have come, in all."""
        running = [name for name in self.names(f"heartbeats/{phase}") if name not in finished]
        return sum(text_files.read_json(self.url(f"heartbeats/{phase}/{name}.json")) for name in running)


class Heartbeat:
    """Tells the launcher how far a step has come, at most every few seconds."""

    def __init__(self, store: Store, phase: str, name: str) -> None:
        self._url = store.url(f"heartbeats/{phase}/{name}.json")
        self._done, self._written = 0.0, time.monotonic()

    def advance(self, amount: float) -> None:
        self._done += amount
        if time.monotonic() - self._written >= _HEARTBEAT_SECONDS:
            with suppress(OSError):  # it only shows progress
                files.write_json(self._url, self._done)
            self._written = time.monotonic()
