"""An object store in a local folder, whose requests fail as they are told to. It lies below the file layer."""

import os
import re
import signal
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import fsspec

Result = TypeVar("Result")

PROTOCOL = "faulty"
ERROR = "error"  # the request fails
LOST_REPLY = "lost_reply"  # it takes effect, and then fails
OUTAGE = "outage"  # it and all later ones fail
KILL_BEFORE = "kill_before"
KILL_AFTER = "kill_after"


class Request(NamedTuple):
    """One request of a launch, named so that another launch has it too."""

    kind: str  # the operation and the sort of file, such as "create out/.pivotqa/shards/shard-N.json"
    number: int  # among those of its kind in one launch, from 0


class Faults:
    """The planned faults of one launch. `on_fault` is called as each strikes."""

    def __init__(self, plan: Mapping[Request, str], on_fault: Callable[[str], None] = lambda _: None) -> None:
        self.requests: list[Request] = []
        self._plan = plan
        self._on_fault = on_fault
        self._counts = Counter[str]()
        self._down = False

    def serve(self, operation: str, path: str, act: Callable[[], Result]) -> Result:
        """Carry out a request, under the fault that is planned for it."""
        fault = None if _depends_on_timing(path) else self._next(operation, path)
        self._down |= fault == OUTAGE
        if self._down or fault == ERROR:
            raise OSError("502 Bad Gateway")  # with no errno, as gcsfs raises it
        if fault == KILL_BEFORE:
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            return act()
        finally:
            if fault == KILL_AFTER:
                os.kill(os.getpid(), signal.SIGKILL)
            if fault == LOST_REPLY:
                raise ConnectionResetError("the reply was lost")

    def _next(self, operation: str, path: str) -> str | None:
        kind = f"{operation} {re.sub(r'[0-9a-f]{32}[-0-9a-f]*|[0-9]+', 'N', path.partition('/')[2])}"
        request = Request(kind, self._counts[kind])
        self.requests.append(request)
        self._counts[kind] += 1
        fault = None if self._down else self._plan.get(request)
        if fault:
            self._on_fault(fault)
        return fault


def _depends_on_timing(path: str) -> bool:
    """Tell whether a request is for progress. Those are not numbered, so that a seed gives the same faults."""
    return threading.current_thread().name == "progress" or bool(re.search("/launch/(extract|shards|job)", path))


class FaultyStore(fsspec.AbstractFileSystem):
    """The store. As on GCS, an upload appears whole, and a folder exists only while it holds a file."""

    protocol = PROTOCOL
    root: ClassVar[Path]
    faults: ClassVar[Faults] = Faults({})

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return self.faults.serve("info", path, lambda: self._info(path))

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[dict[str, Any]]:
        def act() -> list[dict[str, Any]]:
            info = self._info(path)
            if info["type"] == "file":
                return [info]
            names = [f"{path}/{entry}" for entry in os.listdir(self.root / path)]
            return [self._info(name) for name in names if self._has(name)]

        return self.faults.serve("list", path, act)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        return self.faults.serve("read", path, lambda: (self.root / path).read_bytes()[start:end])

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **_: Any) -> None:
        self.faults.serve(mode, path, lambda: self._put(path, value, mode))

    def put_file(self, lpath: str, rpath: str, **_: Any) -> None:
        self.pipe_file(rpath, Path(lpath).read_bytes())

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        self.faults.serve("copy", path2, lambda: self._put(path2, (self.root / path1).read_bytes(), "overwrite"))

    def rm_file(self, path: str) -> None:
        self.faults.serve("delete", path, (self.root / path).unlink)

    def _has(self, path: str) -> bool:
        return (self.root / path).is_file() or any(names for _, _, names in os.walk(self.root / path))

    def _info(self, path: str) -> dict[str, Any]:
        if not self._has(path):
            raise FileNotFoundError(path)
        if (self.root / path).is_dir():
            return {"name": path, "type": "directory", "size": 0}
        return {"name": path, "type": "file", "size": (self.root / path).stat().st_size}

    def _put(self, path: str, data: bytes, mode: str) -> None:
        upload = self.root / uuid.uuid4().hex
        upload.write_bytes(data)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        try:
            (os.link if mode == "create" else os.replace)(upload, self.root / path)
        finally:
            upload.unlink(missing_ok=True)


fsspec.register_implementation(PROTOCOL, FaultyStore, clobber=True)
