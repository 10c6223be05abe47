"""Opening a file to read. One that is missing, unreadable or badly packed is an InputError that names it."""

import errno
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import fsspec

from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.storage import files
from qgcore.storage.locations import compression

# Prose unpacks to under 10 times its stored size, and questions that each repeat a long context to under 150 times.
MAX_PACKING_RATIO = 250
UNCHECKED_BYTES = 32_000_000  # any file may unpack to this much
UNCHECKED_ROWS = 200_000  # and to this many lines or JSON objects

_READ_BYTES = 1 << 16
_READ_AHEAD_FACTOR = 200
_BAD_PATH = (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO)


def open_stored(url: str, block_size: int = files.BLOCK_BYTES) -> IO[bytes]:
    """Open a file's bytes as they are stored."""
    try:
        return files.open_bytes(url, block_size)
    except (FileNotFoundError, NotADirectoryError) as error:
        files.info(url)  # names a link that leads nowhere
        raise InputError(f"{url}: no such file; check the path") from error
    except IsADirectoryError as error:
        raise InputError(f"{url}: is a folder; give a file") from error
    except OSError as error:
        if error.errno not in _BAD_PATH:  # a failing disk is no fault of the file
            raise
        raise InputError(f"{url}: cannot be opened ({error.strerror}); give a readable file") from error


@contextmanager
def open_unpacked(url: str, start: int = 0, end: int | None = None) -> Iterator[IO[bytes]]:
    """Open a file's bytes, unpacked if its name says so. Only a plain file can be read by range."""
    with open_stored(url) as stored:
        if start:
            stored.seek(start)
        with io.BufferedReader(_Unpacker(url, stored, None if end is None else end - start), _READ_BYTES) as file:
            yield file


def with_seeking(file: IO[bytes]) -> IO[bytes]:
    """Make a file seekable, for a format that is read from its end and a server that only sends whole files."""
    return file if file.seekable() else io.BytesIO(file.read())


def require_plausible_size(url: str, unpacked_bytes: int, stored_bytes: int, rows: int = 0) -> None:
    """Refuse a small file that unpacks to so much that it could exhaust the machine."""
    is_large = unpacked_bytes > UNCHECKED_BYTES
    if (is_large or rows > UNCHECKED_ROWS) and unpacked_bytes > MAX_PACKING_RATIO * stored_bytes:
        size = f"{UNCHECKED_BYTES:,} bytes" if is_large else f"{UNCHECKED_ROWS:,} rows"
        raise InputError(
            f"{url}: unpacks to over {size} and over {MAX_PACKING_RATIO} times its size, "
            "which is the limit; check its content, and give it as an uncompressed text file if it is meant"
        )


class _Unpacker(io.RawIOBase):
    """The unpacked content of a stored file, up to `limit` bytes.

    The start of a packed file is unpacked well ahead of its reader, so that one of millions of tiny rows is refused
    before they are parsed.
    """

    def __init__(self, url: str, stored: IO[bytes], limit: int | None) -> None:
        self._url = url
        self._stored = stored
        self._limit = limit
        self._codec = compression(url)
        self._ahead = bytearray()
        self._unpacked_bytes = 0
        self._rows = 0  # counted only up to UNCHECKED_ROWS
        self._damage: InputError | None = None  # raised once what came before it has been read
        with self._naming_damage():
            if self._codec == "zip":
                self._content = _open_only_member(url, zipfile.ZipFile(with_seeking(stored)))
            else:
                self._content = fsspec.compression.compr[self._codec](stored, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        delivered = self._unpacked_bytes - len(self._ahead)
        goal = min(_READ_AHEAD_FACTOR * delivered, UNCHECKED_BYTES + 1) if self._codec else 0
        while (not self._ahead or self._unpacked_bytes < goal) and self._unpack_more():
            if self._codec:
                require_plausible_size(self._url, self._unpacked_bytes, self._stored.tell(), self._rows)
        if self._damage and not self._ahead:
            raise self._damage
        count = min(len(buffer), len(self._ahead))
        buffer[:count] = self._ahead[:count]
        del self._ahead[:count]
        return count

    def _unpack_more(self) -> bool:
        """Add to what is ahead of the reader, and tell whether there was any more."""
        if self._damage:
            return False
        count = _READ_BYTES if self._limit is None else min(_READ_BYTES, self._limit - self._unpacked_bytes)
        try:
            with self._naming_damage():
                data = self._content.read(count)
                # These two take a corrupt stream after a good one for the end of the file.
                if not data and self._codec in ("bz2", "xz") and self._stored.read(1):
                    raise OSError("a later compressed stream is corrupt")
        except InputError as damage:
            self._damage = damage
            return False
        self._ahead += data
        self._unpacked_bytes += len(data)
        if self._codec and self._rows <= UNCHECKED_ROWS:
            self._rows += data.count(b"\n") + data.count(b"},")
        return bool(data)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        """Turn the errors of any codec into one that names the file."""
        try:
            yield
        except Exception as error:
            failing_disk = getattr(error, "errno", None) not in (None, errno.EINVAL)  # a bad zip seeks before its start
            if isinstance(error, PivotQAError) or is_out_of_memory(error) or failing_disk:
                raise
            raise InputError(f"{self._url}: cannot be read ({error}); check that it is whole") from error


def _open_only_member(url: str, archive: zipfile.ZipFile) -> IO[bytes]:
    """Open the one file of an archive. Folders, and the hidden files that macOS adds, do not count."""
    members = [
        member
        for member in archive.infolist()
        if not member.filename.endswith("/") and "/." not in f"/{member.filename.removeprefix('./')}"
    ]
    if len(members) != 1:
        raise InputError(f"{url}: holds {len(members)} files, and not one; unpack it, and give the files")
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile unpacks others unbounded
        raise InputError(f"{url}: is not packed with Deflate, as zip files usually are; unpack it, and give the file")
    return archive.open(members[0])
