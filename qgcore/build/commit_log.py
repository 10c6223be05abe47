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

from qgcore.corpus import migration
from qgcore.corpus.manifest import FORMAT_VERSION, WORK
from qgcore.corpus.public_names import without_locations
from qgcore.errors import InputError, PivotQAError
from qgcore.storage import files, formats, parallel, text_files

RUN = "run.json"
STAGED = "staged"
SALVAGED = "salvaged"  # the committed shards of a run that could not be continued, as a corpus of their own
SELECTED = "select"
SHARDS = "shards"

Commit = dict[str, Any]
Run = dict[str, Any]


class ClaimLost(InputError):
    """Another run has taken the folder over."""


@dataclass(frozen=True)
class CommitLog:
    """The bookkeeping of one corpus folder, as the run with this token sees it."""

    folder: str
    token: str | None = None

    @property
    def work_folder(self) -> str:
        return f"{self.folder}/{WORK}"

    def url(self, path: str) -> str:
        """Locate a file within the work folder."""
        return f"{self.work_folder}/{path}"

    def read_run(self) -> Run | None:
        """Read the record of the run that holds the folder, converted if an earlier release wrote it."""
        url = self.url(RUN)
        if not files.exists(url):
            return None
        run = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
        return run if run["format_version"] == FORMAT_VERSION else migration.convert_run(run)

    def require_claim(self) -> None:
        """Raise ClaimLost unless this run still holds the folder."""
        run = self.read_run()
        if run is None or run["token"] != self.token:
            raise ClaimLost(f"{self.folder}: was taken over by another run; choose another output")

    def stage(self, data: bytes) -> str:
        """Write a file that no other attempt will touch, and return its path, which ends in its checksum."""
        path = f"{STAGED}/{uuid.uuid4().hex}-{_checksum(data)}"
        files.write_bytes(self.url(path), data)
        return path

    def is_intact(self, staged: str) -> bool:
        """Tell whether a staged file is there, and matches the checksum in its name."""
        try:
            return staged.endswith(_checksum(files.read_bytes(self.url(staged))))
        except FileNotFoundError:
            return False

    def read(self, phase: str, name: str, key: str | None = None) -> Commit | None:
        """Read a step's record, if it has one that counts."""
        try:
            return self._parse(files.read_bytes(self._record_url(phase, name)), key)
        except FileNotFoundError:
            return None

    def read_intact(
        self, phase: str, name: str, staged_files: Callable[[Commit], Iterable[str]], key: str | None = None
    ) -> Commit | None:
        """Read a step's record, to see whether it is done. One whose files are lost or damaged is withdrawn."""
        commit = self.read(phase, name, key)
        if commit is None or all(map(self.is_intact, staged_files(commit))):
            return commit
        self.withdraw(phase, name)
        return None

    def require(self, phase: str, name: str, key: str | None = None) -> Commit:
        """Read a record that must be there. It is read by name, since a listing cannot show what is missing."""
        commit = self.read(phase, name, key)
        if commit is None:
            raise PivotQAError(f"{self._record_url(phase, name)}: is missing; the same command makes it again")
        return commit

    def require_all(self, phase: str, names: Iterable[str]) -> list[Commit]:
        """Read the records of many steps, all of which must be there."""
        return parallel.thread_map(lambda name: self.require(phase, name), names)

    def commit(self, phase: str, name: str, record: Commit, key: str | None = None) -> Commit:
        """Create a step's record, and return the one that counts: this one, unless another attempt came first."""
        self.require_claim()
        first = self._parse(files.write_once(self._record_url(phase, name), self._encode(record, key)), key)
        return first or self.replace(phase, name, record, key)

    def replace(self, phase: str, name: str, record: Commit, key: str | None = None) -> Commit:
        """Write a step's record over any that is there."""
        self.require_claim()
        data = self._encode(record, key)
        files.write_bytes(self._record_url(phase, name), data)
        return json.loads(data)

    def withdraw(self, phase: str, name: str) -> None:
        """Delete a step's record, so that the step runs again."""
        self.require_claim()
        files.remove_file(self._record_url(phase, name))

    def clear(self, folder: str) -> None:
        """Delete a phase's records, or the staged files."""
        parallel.remove_folder(self.url(folder))

    def names(self, phase: str) -> list[str]:
        """List the steps of a phase that have a record, whether it counts or not."""
        return [name.removesuffix(".json") for name in files.list_names(self.url(phase))]

    def _record_url(self, phase: str, name: str) -> str:
        return self.url(f"{phase}/{name}.json")

    def _encode(self, record: Commit, key: str | None) -> bytes:
        """Serialise a record. Its examples and messages may quote an input's URL, whose secrets are left out."""
        return files.json_bytes({**without_locations(record, ()), "key": key or self.token})

    def _parse(self, data: bytes, key: str | None) -> Commit | None:
        try:
            record = json.loads(data)
        except ValueError:  # as a power cut can leave it
            return None
        return record if isinstance(record, dict) and record.get("key") == (key or self.token) else None


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
