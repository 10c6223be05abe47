"""Files on a web server. fsspec's client would report a 403, a 429 or a 503 as a missing file.

A file is fetched a range at a time, so no connection is held while its bytes are worked on.
"""

import html
import io
import re
from functools import partial
from http.client import HTTPResponse
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urljoin

from qgcore.errors import StoreError
from qgcore.storage.remote_file import RemoteFile
from qgcore.storage.retries import retried
from qgcore.storage.web_requests import get, taking_turn

_LEAST_RANGE_BYTES = 1 << 22  # each range costs a new connection
_SKIPPED_AT_ONCE = 1 << 20
_LINK = re.compile(r"""href=["']([^"'?#]+)["']""", re.IGNORECASE)
_CLOSED = "the connection closed in mid-file"


class _Found(NamedTuple):
    size: int | None  # a server need not tell
    version: str | None
    whole: HTTPResponse | None  # the open reply of a server that sends no ranges


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def info(url: str) -> dict[str, Any]:
    """In fsspec's form."""
    found = retried(url, lambda: _look(url))
    if found.whole:
        found.whole.close()
    return {"name": url, "type": "file", "size": found.size, "ETag": found.version}


def ls(folder: str, query: str) -> list[dict[str, Any]]:
    """In fsspec's form, the files and folders within it that its index page links to."""
    folder = folder.rstrip("/") + "/"
    with open_file(folder + query) as file:
        links = [urljoin(folder, html.unescape(link)) for link in _LINK.findall(file.read().decode(errors="replace"))]
    names = [link.removeprefix(folder) for link in links if link.startswith(folder)]
    return [
        {"name": folder + unquote(name), "type": "directory" if name.endswith("/") else "file", "size": None}
        for name in names
        if name and "/" not in name[:-1]
    ]


def open_file(url: str, block_size: int = 0) -> IO[bytes]:
    """After a dropped connection, reading goes on from where it was."""
    found = retried(url, lambda: _look(url))
    if found.whole or found.size is None:
        return io.BufferedReader(_WholeFile(url, found))

    def fetch(start: int, end: int) -> bytes:
        with taking_turn(url), _resume(url, found.version, start, end) as response:
            if not (data := response.read(end - start)):
                raise ConnectionError(_CLOSED)
        return data

    ranges = RemoteFile(found.size, lambda *span: retried(url, partial(fetch, *span)))
    return io.BufferedReader(ranges, max(block_size, _LEAST_RANGE_BYTES))


def _look(url: str) -> _Found:
    with taking_turn(url):
        response = get(url, 0, 1)
        if response.status != 206:
            return _Found(response.length, _version(response), response)
        with response:
            size = response.headers.get("Content-Range", "").rpartition("/")[2]
            return _Found(int(size) if size.isdecimal() else None, _version(response), None)


def _resume(url: str, version: str | None, start: int, end: int | None = None) -> HTTPResponse:
    """A reply whose next byte is that at `start`."""
    response = get(url, start, end)
    try:
        if _version(response) != version:
            raise StoreError(f"{url}: changed on its server while it was read; run the command again")
        to_skip = 0 if response.status == 206 else start
        while to_skip:
            if not (skipped := len(response.read(min(to_skip, _SKIPPED_AT_ONCE)))):
                raise ConnectionError(_CLOSED)
            to_skip -= skipped
    except Exception:
        response.close()
        raise
    return response


def _version(response: HTTPResponse) -> str | None:
    return response.headers["ETag"] or response.headers["Last-Modified"]


class _WholeFile(io.RawIOBase):
    """A file that can only be read from its start, over one connection."""

    def __init__(self, url: str, found: _Found) -> None:
        self._url, self._position = url, 0
        self._size, self._version, self._response = found

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._size is not None and self._position >= self._size:
            return 0
        count = retried(self._url, lambda: self._receive(buffer))
        self._position += count
        return count

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _receive(self, buffer: Any) -> int:
        try:
            self._response = self._response or _resume(self._url, self._version, self._position)
            if not (count := self._response.readinto(buffer)) and self._size is not None:
                raise ConnectionError(_CLOSED)
        except Exception:
            self._disconnect()
            raise
        return count

    def _disconnect(self) -> None:
        if self._response:
            self._response.close()
        self._response = None
