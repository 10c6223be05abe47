"""Fetching a file over HTTP against its published checksum."""

import hashlib
import urllib.request
from collections.abc import Iterator
from importlib.metadata import version
from typing import IO

from qgcore.storage import files

_TIMEOUT_SECONDS = 120
_CHUNK_BYTES = 1 << 20


def copy(url: str, target: str, algorithm: str, checksum: str) -> None:
    """The copy appears only once it matches its checksum, so one that is there is not fetched again."""

    def checked_chunks() -> Iterator[bytes]:
        digest = hashlib.new(algorithm)
        with open_url(url) as response:
            while chunk := response.read(_CHUNK_BYTES):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != checksum:
            raise OSError(f"{url}: the download does not match its published checksum")

    if not files.exists(target):
        files.write_chunks(target, checked_chunks(), pack=False)


def open_url(url: str) -> IO[bytes]:
    agent = f"pivotqa/{version('pivotqa')}"  # Wikimedia wants one
    return urllib.request.urlopen(urllib.request.Request(url, headers={"User-Agent": agent}), timeout=_TIMEOUT_SECONDS)
