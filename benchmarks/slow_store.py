"""An object store in a local folder, whose requests each take as long as a cloud's. It lies below the file layer."""

import math
import os
import threading
import time
import uuid
from pathlib import Path
from typing import Any, ClassVar

import fsspec

PROTOCOL = "slow"

_NAMES_A_PAGE = 1000  # of a listing, on GCS and S3


class Traffic:
    """A count of requests, and of the time during which at least one was under way."""

    def __init__(self, request_seconds: float = 0.0) -> None:
        self.requests = 0
        self.waiting_seconds = 0.0
        self._request_seconds = request_seconds
        self._busy_until = 0.0
        self._lock = threading.Lock()

    def request(self) -> None:
        with self._lock:
            end = time.perf_counter() + self._request_seconds
            self.requests += 1
            self.waiting_seconds += min(self._request_seconds, end - self._busy_until)
            self._busy_until = end
        time.sleep(self._request_seconds)


class SlowStore(fsspec.AbstractFileSystem):
    """The store. As in a cloud's, a folder exists only while it holds a file."""

    protocol = PROTOCOL
    root: ClassVar[Path]
    traffic: ClassVar[Traffic] = Traffic()

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        self.traffic.request()
        return self._info(path)

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[dict[str, Any]]:
        self.traffic.request()
        entries = [self._info(f"{path}/{name}") for name in os.listdir(self._local(path))]
        for _page in range(1, math.ceil(len(entries) / _NAMES_A_PAGE)):
            self.traffic.request()
        return entries

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        self.traffic.request()
        with open(self._local(path), "rb") as file:
            file.seek(start or 0)
            return file.read(-1 if end is None else end - (start or 0))

    def pipe_file(self, path: str, value: bytes, **_: Any) -> None:
        self.traffic.request()
        self._put(path, value)

    def put_file(self, lpath: str, rpath: str, **_: Any) -> None:
        self.pipe_file(rpath, Path(lpath).read_bytes())

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        self.traffic.request()
        self._put(path2, (self.root / path1).read_bytes())

    def rm_file(self, path: str) -> None:
        self.traffic.request()
        os.remove(self._local(path))

    def _local(self, path: str) -> str:
        return f"{self.root}/{path}"

    def _info(self, path: str) -> dict[str, Any]:
        local = self._local(path)
        if os.path.isdir(local):
            if not any(names for _, _, names in os.walk(local)):
                raise FileNotFoundError(path)
            return {"name": path, "type": "directory", "size": 0}
        return {"name": path, "type": "file", "size": os.path.getsize(local)}

    def _put(self, path: str, data: bytes) -> None:
        upload = self.root / uuid.uuid4().hex
        upload.write_bytes(data)
        os.renames(upload, self._local(path))


fsspec.register_implementation(PROTOCOL, SlowStore, clobber=True)
