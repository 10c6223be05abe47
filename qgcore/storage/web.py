"""Reading files from a web server. fsspec's client would report a 403, a 429 or a 503 as a missing file.

A file is fetched a range at a time, so no connection is held while its bytes are worked on. Servers are asked as
Wikimedia's wants to be asked: by name, and over few connections.
"""

import hashlib
import html
import io
import logging
import os
import re
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from importlib.metadata import version
from itertools import cycle
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from qgcore.errors import InputError, StoreError
from qgcore.redaction import redact
from qgcore.storage.retries import retried

if TYPE_CHECKING:
    import httpx

CONTACT = "PIVOTQA_CONTACT"  # the environment variable that holds the user's address
MAX_CONNECTIONS = 2  # to one host. Wikimedia allows 3 an address, and may still be counting one that has just closed

_CONTACT_HOST = "PIVOTQA_CONTACT_HOST"  # the mirror that gets the address too, as child processes learn it
_WIKIMEDIA_HOST = re.compile(
    r"(?:.+\.)?(?:wiki(?:media|pedia|books|data|news|quote|source|versity|voyage)|wiktionary|mediawiki)\.org"
)
_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.02
_MIN_RANGE_BYTES = 1 << 22  # each range costs a new connection
_LINK = re.compile(r"""href=["']([^"'?#]+)["']""", re.IGNORECASE)
_CLOSED = "the connection closed in mid-file"


# The contact address


def contact() -> str:
    """Return the address that Wikimedia's hosts and the named mirror are sent, or an empty string."""
    return checked_contact(os.environ.get(CONTACT, ""), CONTACT)


def set_contact(address: str, mirror: str | None = None) -> None:
    """Set the address, and any URL of the mirror that also gets it, for this process and those that it starts."""
    if address:
        os.environ[CONTACT] = address
    if mirror:
        os.environ[_CONTACT_HOST] = _host_and_port(mirror)


def checked_contact(address: str, setting: str) -> str:
    """Refuse an address that cannot stand in a header."""
    if not (address.isascii() and address.strip().isprintable()):
        raise InputError(f"{setting} is {address!r}; give an email address or a URL, in ASCII and on one line")
    return address.strip()


def user_agent(url: str) -> str:
    """Return the User-Agent for a URL. It holds the contact only for Wikimedia's hosts and the named mirror."""
    agent = f"pivotqa/{version('pivotqa')}"
    return f"{agent} ({contact()})" if _wants_contact(url) and contact() else agent


def _wants_contact(url: str) -> bool:
    is_wikimedia = _WIKIMEDIA_HOST.fullmatch(urlsplit(url).hostname or "")
    return bool(is_wikimedia) or _host_and_port(url) == os.environ.get(_CONTACT_HOST)


def _host_and_port(url: str) -> str:
    return re.sub(r":(?:80|443)$", "", urlsplit(url).netloc.rpartition("@")[2].lower())


# Files and folders


def info(url: str) -> dict[str, Any]:
    """Describe a file as fsspec would."""
    probe = retried(url, partial(_probe, url))
    if probe.reply:
        probe.reply.close()
    return {"name": url, "type": "file", "size": probe.size, "ETag": probe.version}


def ls(folder: str, query: str) -> list[dict[str, Any]]:
    """List, as fsspec would, the files and folders that a folder's index page links to."""
    folder = folder.rstrip("/") + "/"
    links = [urljoin(folder, html.unescape(link)) for link in _LINK.findall(read_page(folder + query) or "")]
    names = [link.removeprefix(folder) for link in links if link.startswith(folder)]
    return [
        {"name": folder + unquote(name), "type": "directory" if name.endswith("/") else "file", "size": None}
        for name in names
        if name and "/" not in name[:-1]
    ]


def read_page(url: str) -> str | None:
    """Return a page's text, or None if the server says that there is no such page."""
    try:
        with open_file(url) as file:
            return file.read().decode("utf-8-sig", errors="replace")
    except FileNotFoundError:
        return None


def open_file(url: str, block_size: int = 0) -> IO[bytes]:
    """Open a file for reading. After a dropped connection, reading goes on from where it was."""
    probe = retried(url, partial(_probe, url))
    if probe.reply or probe.size is None:
        return io.BufferedReader(_StreamedFile(url, probe))

    def fetch(start: int, end: int) -> bytes:
        with _connection_slot(url), closing(_resume(url, probe.version, start, end)) as reply:
            return reply.read_available(end - start)

    return io.BufferedReader(RemoteFile(url, probe.size, fetch), max(block_size, _MIN_RANGE_BYTES))


class RemoteFile(io.RawIOBase):
    """A seekable file on a web server or in an object store.

    `fetch(start, end)` makes one request for that range, and may return only its first bytes. It is retried.
    """

    def __init__(self, url: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._url = url
        self._size = size
        self._fetch = fetch
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(partial(self._take, self._size), b""))

    def _take(self, count: int) -> bytes:
        end = min(self._position + count, self._size)
        if end <= self._position:
            return b""
        data = retried(self._url, partial(self._fetch, self._position, end))
        self._position += len(data)
        return data


class _StreamedFile(io.RawIOBase):
    """A file on a server that ignores ranges, which can only be read from its start."""

    def __init__(self, url: str, probe: "_Probe") -> None:
        self._url = url
        self._size, self._version, self._reply = probe
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._size is not None and self._position >= self._size:
            return 0
        data = retried(self._url, partial(self._receive, len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _receive(self, count: int) -> bytes:
        try:
            self._reply = self._reply or _resume(self._url, self._version, self._position)
            data = self._reply.read(count)
            if not data and self._size is not None:
                raise ConnectionError(_CLOSED)
        except Exception:
            self._disconnect()
            raise
        return data

    def _disconnect(self) -> None:
        if self._reply:
            self._reply.close()
        self._reply = None


# Requests


class _Reply:
    """A response whose body has not been read yet, with the client that holds its connection."""

    def __init__(self, client: "httpx.Client", response: "httpx.Response") -> None:
        self.is_range = response.status_code == 206
        self.version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        size = response.headers.get("Content-Range" if self.is_range else "Content-Length", "").rpartition("/")[2]
        self.file_size = int(size) if size.isdecimal() else None
        self._client = client
        self._chunks = response.iter_raw()
        self._unread = b""

    def read(self, count: int) -> bytes:
        """Return up to `count` of the next bytes, or none at the end of the body."""
        chunk = self._unread or next(self._chunks, b"")
        self._unread = chunk[count:]
        return chunk[:count]

    def read_available(self, count: int) -> bytes:
        """Return the next `count` bytes, or as many as arrive before the connection breaks, if any do."""
        import httpx

        data = bytearray()
        try:
            while len(data) < count and (chunk := self.read(count - len(data))):
                data += chunk
        except httpx.TransportError:
            if not data:
                raise
        if not data:
            raise ConnectionError(_CLOSED)
        return bytes(data)

    def close(self) -> None:
        self._client.close()


class _Probe(NamedTuple):
    """What a request for a file's first byte shows."""

    size: int | None  # a server need not tell
    version: str | None
    reply: _Reply | None  # left open if the server ignores ranges, and so is sending the whole file


def _probe(url: str) -> _Probe:
    with _connection_slot(url):
        reply = _get(url, 0, 1)
        if not reply.is_range:
            return _Probe(reply.file_size, reply.version, reply)
        reply.close()
        return _Probe(reply.file_size, reply.version, None)


def _resume(url: str, file_version: str | None, start: int, end: int | None = None) -> _Reply:
    """Return a reply whose next byte is the one at `start`, of the same version of the file."""
    reply = _get(url, start, end)
    try:
        if reply.version != file_version:
            raise StoreError(f"{redact(url)}: changed on its server while it was read; run the command again")
        to_skip = 0 if reply.is_range else start
        while to_skip:
            to_skip -= len(reply.read_available(min(to_skip, _MIN_RANGE_BYTES)))
    except Exception:
        reply.close()
        raise
    return reply


def _get(url: str, start: int | None = None, end: int | None = None) -> _Reply:
    """Request the bytes in [start, end). Each request has its own client, since a client does not survive a fork."""
    import httpx  # it takes longer to load than `--help` may

    def identify(request: httpx.Request) -> None:  # called again after each redirect, which may lead to another host
        request.headers["User-Agent"] = user_agent(str(request.url))

    logging.getLogger("httpx").addFilter(_redact_record)
    headers = {"Accept-Encoding": "identity"}
    if start is not None:
        headers["Range"] = f"bytes={start}-{'' if end is None else end - 1}"
    client = httpx.Client(verify=_tls_context(), timeout=_TIMEOUT_SECONDS, event_hooks={"request": [identify]})
    try:
        response = client.send(client.build_request("GET", url, headers=headers), stream=True, follow_redirects=True)
    except BaseException as error:
        client.close()
        if isinstance(error, httpx.InvalidURL | httpx.UnsupportedProtocol):
            raise InputError(f"{redact(url)}: is not a valid address; check it") from None
        raise
    if response.is_success:
        return _Reply(client, response)
    client.close()
    if response.status_code in (404, 410):
        raise FileNotFoundError(redact(url))
    if response.status_code == 416 and start == 0:  # an empty file has no first byte
        return _get(url)
    if response.status_code == 403 and _wants_contact(url) and not contact():
        remedy = f"Wikimedia's sites want a contact: set {CONTACT}, or schedule.contact, to your email address"
        raise StoreError(f"{redact(url)}: the request was refused (HTTP 403); check the access to it. {remedy}")
    raise httpx.HTTPStatusError(f"HTTP {response.status_code}", request=response.request, response=response)


@cache
def _tls_context() -> ssl.SSLContext:
    """Load the system's certificates once. httpx's own bundle would lack a company's."""
    return ssl.create_default_context()


def _redact_record(record: logging.LogRecord) -> bool:
    """Take the secrets out of the URL that httpx logs for each request."""
    record.msg = redact(record.getMessage())
    record.args = ()
    return True


@contextmanager
def _connection_slot(url: str) -> Iterator[None]:
    """Wait until fewer than MAX_CONNECTIONS of this user's threads and processes are connected to the URL's host."""
    import filelock  # it loads asyncio

    name = hashlib.sha256(f"{os.path.expanduser('~')} {urlsplit(url).hostname}".encode()).hexdigest()[:16]
    for slot in cycle(range(MAX_CONNECTIONS)):
        try:
            lock = filelock.FileLock(f"{tempfile.gettempdir()}/pivotqa-{name}-{slot}.lock").acquire(blocking=False)
            break
        except filelock.Timeout:
            time.sleep(_POLL_SECONDS)
    with lock:
        yield
