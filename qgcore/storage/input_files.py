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

_BLOCK_BYTES = 1 << 20
_READ_BYTES = 1 << 16
_BAD_PATH = (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO)


def open_stored(url: str, block_size: int = _BLOCK_BYTES) -> IO[bytes]:
    """The bytes as they are stored."""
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


def with_seeking(file: IO[bytes]) -> IO[bytes]:
    """For a format that is read from its end, from a server that only sends whole files."""
    return file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def open_unpacked(url: str, start: int = 0, end: int | None = None) -> Iterator[IO[bytes]]:
    """The bytes, unpacked if the name says so. Only a plain file can be read by range."""
    with open_stored(url) as stored:
        if start:
            stored.seek(start)
        with io.BufferedReader(_Unpacker(url, stored, None if end is None else end - start), _READ_BYTES) as file:
            yield file


class _Unpacker(io.RawIOBase):
    """Gives at most `limit` bytes."""

    def __init__(self, url: str, stored: IO[bytes], limit: int | None) -> None:
        self._url, self._stored, self._left, self._codec = url, stored, limit, compression(url)
        with self._naming_damage():
            if self._codec == "zip":
                self._content = _only_member(url, zipfile.ZipFile(with_seeking(stored)))
            else:
                self._content = fsspec.compression.compr[self._codec](stored, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._naming_damage():
            data = self._content.read(len(buffer) if self._left is None else min(len(buffer), self._left))
            # These two take a corrupt stream after a good one for the end of the file.
            if not data and self._codec in ("bz2", "xz") and self._stored.read(1):
                raise OSError("a later compressed stream is corrupt")
        if self._left is not None:
            self._left -= len(data)
        buffer[: len(data)] = data
        return len(data)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        """Each codec has errors of its own."""
        try:
            yield
        except Exception as error:
            failing_disk = getattr(error, "errno", None) not in (None, errno.EINVAL)  # a bad zip seeks before its start
            if isinstance(error, PivotQAError) or is_out_of_memory(error) or failing_disk:
                raise
            raise InputError(f"{self._url}: cannot be read ({error}); check that it is whole") from error


def _only_member(url: str, archive: zipfile.ZipFile) -> IO[bytes]:
    """Folders, and the hidden files that macOS adds, do not count."""
    names = [
        name for name in archive.namelist() if not name.endswith("/") and "/." not in f"/{name.removeprefix('./')}"
    ]
    if len(names) != 1:
        raise InputError(f"{url}: holds {len(names)} files, and not one; unpack it, and give the files")
    return archive.open(names[0])
