"""A corpus folder's bookkeeping: staged files, and the commit records that make them count.

An attempt at a step writes its files under names of its own, then tries to create the step's commit record. The first
record wins and names its files, so attempts may repeat and overlap. A record counts only under the key that it was
written with, which is usually the token of the run that holds the folder.
"""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from qgcore.corpus.manifest import FORMAT_VERSION, WORK
from qgcore.errors import InputError, PivotQAError
from qgcore.storage import files, formats, parallel, text_files

RUN, STAGED = "run.json", "staged"
SELECTED, SHARDS = "select", "shards"  # phases of whose records the code before them asks

Commit = dict[str, Any]


class ClaimLost(InputError):
    """Another run has taken the folder over."""


@dataclass(frozen=True)
class CommitLog:
    folder: str
    token: str | None = None  # of the run

    def url(self, path: str) -> str:
        return f"{self.folder}/{WORK}/{path}"

    def read_run(self) -> dict[str, Any] | None:
        """The record of the run that holds the folder."""
        if not files.exists(url := self.url(RUN)):
            return None
        return formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)

    def require_claim(self) -> None:
        if (run := self.read_run()) is None or run.get("token") != self.token:
            raise ClaimLost(f"{self.folder}: was taken over by another run; choose another output")

    def stage(self, data: bytes) -> str:
        """Write a file that no other attempt will touch, and return its path, which ends in its checksum."""
        path = f"{STAGED}/{uuid.uuid4().hex}-{_checksum(data)}"
        files.write_bytes(self.url(path), data)
        return path

    def is_sound(self, staged: str) -> bool:
        try:
            data = files.read_bytes(self.url(staged))
        except FileNotFoundError:
            return False
        return staged.partition("-")[2] in (_checksum(data), "")

    def read(self, phase: str, name: str, key: str | None = None) -> Commit | None:
        try:
            return self._own(files.read_bytes(self._record_url(phase, name)), key)
        except FileNotFoundError:
            return None

    def read_sound(
        self, phase: str, name: str, staged_files: Callable[[Commit], Iterable[str]], key: str | None = None
    ) -> Commit | None:
        """For a step that asks whether it is done. A record whose files are lost or damaged is withdrawn."""
        commit = self.read(phase, name, key)
        if commit is None or all(map(self.is_sound, staged_files(commit))):
            return commit
        self.withdraw(phase, name)
        return None

    def require(self, phase: str, name: str, key: str | None = None) -> Commit:
        """For a step that builds on another. It goes by name, since a listing cannot show what is missing."""
        if (commit := self.read(phase, name, key)) is None:
            raise PivotQAError(f"{self._record_url(phase, name)}: is missing; the same command makes it again")
        return commit

    def require_all(self, phase: str, names: Iterable[str]) -> list[Commit]:
        return parallel.thread_map(lambda name: self.require(phase, name), names)

    def commit(self, phase: str, name: str, record: Commit, key: str | None = None) -> Commit:
        """The record that counts: this one, unless another attempt came first."""
        self.require_claim()
        data = files.json_bytes({**record, "key": key or self.token})
        first = self._own(files.write_once(self._record_url(phase, name), data), key)
        return first or self.replace(phase, name, record, key)

    def replace(self, phase: str, name: str, record: Commit, key: str | None = None) -> Commit:
        self.require_claim()
        data = files.json_bytes({**record, "key": key or self.token})
        files.write_bytes(self._record_url(phase, name), data)
        return json.loads(data)

    def withdraw(self, phase: str, name: str) -> None:
        self.require_claim()
        files.remove_file(self._record_url(phase, name))

    def clear(self, folder: str) -> None:
        """Delete a phase's records, or the staged files."""
        parallel.remove_folder(self.url(folder))

    def names(self, phase: str) -> list[str]:
        """Of the records that are there, whether they count or not."""
        return [name.removesuffix(".json") for name in files.list_names(self.url(phase))]

    def _record_url(self, phase: str, name: str) -> str:
        return self.url(f"{phase}/{name}.json")

    def _own(self, data: bytes, key: str | None) -> Commit | None:
        try:
            record = json.loads(data)
        except ValueError:  # as a power cut can leave it
            return None
        return record if isinstance(record, dict) and record.get("key") == (key or self.token) else None


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
