"""Files on a web server. fsspec's client would report a 403, a 429 or a 503 as a missing file."""

import base64
import io
import urllib.error
import urllib.request
from http.client import HTTPResponse
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from qgcore.errors import StoreError
from qgcore.storage.retries import retried

_TIMEOUT_SECONDS = 120
_SKIPPED_AT_ONCE = 1 << 20


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def info(url: str) -> dict[str, Any]:
    """In fsspec's form. A server need not tell the size."""
    with WebFile(url) as file:
        return {"name": url, "type": "file", "size": file.size, "ETag": file.version}


class WebFile(io.RawIOBase):
    """After a dropped connection, reading goes on from where it was."""

    _response: HTTPResponse | None = None

    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        self._response = first = retried(url, lambda: _get(url, 0))
        self._serves_ranges = first.status == 206
        self.size, self.version = first.length, _version(first)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._serves_ranges and self.size is not None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size or 0}[whence]
        if target != self._position:
            self._disconnect()
            self._position = target
        return target

    def readinto(self, buffer: Any) -> int:
        if self.size is not None and self._position >= self.size:
            return 0
        count = retried(self._url, lambda: self._receive(buffer))
        self._position += count
        return count

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _receive(self, buffer: Any) -> int:
        try:
            count = (self._response or self._reconnect()).readinto(buffer)
            if not count and self.size is not None:
                raise ConnectionError("the connection closed in mid-file")
        except Exception:
            self._disconnect()
            raise
        return count

    def _reconnect(self) -> HTTPResponse:
        self._response = response = _get(self._url, self._position)
        if _version(response) != self.version:
            raise StoreError(f"{self._url}: changed on its server while it was read; run the command again")
        to_skip = 0 if response.status == 206 else self._position
        while to_skip:
            if not (skipped := len(response.read(min(to_skip, _SKIPPED_AT_ONCE)))):
                raise ConnectionError("the connection closed in mid-file")
            to_skip -= skipped
        return response

    def _disconnect(self) -> None:
        if self._response:
            self._response.close()
        self._response = None


def _version(response: HTTPResponse) -> str | None:
    return response.headers["ETag"] or response.headers["Last-Modified"]


def _get(url: str, start: int | None) -> HTTPResponse:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    address = quote(parts._replace(netloc=host).geturl(), safe="%/:=&?~#+!$,;'@()*[]")
    request = urllib.request.Request(address, headers={"User-Agent": f"pivotqa/{version('pivotqa')}"})
    if start is not None:
        request.add_header("Range", f"bytes={start}-")
    if login:
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(unquote(login).encode()).decode()}")
    try:
        return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code in (404, 410):
            raise FileNotFoundError(url) from error
        if error.code == 416 and start == 0:  # an empty file has no first byte
            return _get(url, None)
        raise
