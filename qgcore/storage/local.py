"""This machine's files. fsspec's client would leave what it cannot examine out of a listing."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fsspec

from qgcore.errors import InputError

_BAD_PATH = (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG)


def info(path: str) -> dict[str, Any]:
    """Describe a file or folder as fsspec would."""
    try:
        with _naming_a_bad_path(path):
            status = os.stat(path)
    except FileNotFoundError as error:
        if os.path.islink(path):
            raise InputError(f"{path}: is a link to a file that is gone; fix the link, or remove it") from error
        raise
    kind = "directory" if stat.S_ISDIR(status.st_mode) else "file"
    return {"name": path, "type": kind, "size": status.st_size, "mtime": status.st_mtime}


def ls(path: str) -> list[dict[str, Any]]:
    """List a folder. A broken link is listed as a file, so that whoever reads it names it."""
    entries = []
    with _naming_a_bad_path(path):
        names = os.listdir(path)
    for name in names:
        child = os.path.join(path, name)
        try:
            entries.append(info(child))
        except InputError:
            entries.append({"name": child, "type": "file", "size": 0})
        except FileNotFoundError:  # another worker has just moved it
            continue
    return entries


def remove_folder(path: str) -> None:
    """Delete a folder. Another launch of the same job may be removing it too, or adding to it."""
    try:
        shutil.rmtree(path)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
            raise


@contextmanager
def draft(path: str, chunks: Iterable[bytes], codec: str | None = None) -> Iterator[str]:
    """Write the chunks to a hidden file beside `path`, for the caller to rename or link."""
    folder = os.path.dirname(path)
    hidden = os.path.join(folder, f".draft-{uuid.uuid4().hex}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(hidden, "wb") as stored, fsspec.compression.compr[codec](stored, mode="wb") as file:
            file.writelines(chunks)
        yield hidden
    except (NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); choose another output") from error
    except FileExistsError as error:
        if os.path.isdir(folder):
            raise
        raise InputError(f"{folder}: is a file, not a folder; choose another output") from error
    finally:
        with suppress(OSError):
            os.remove(hidden)


@contextmanager
def _naming_a_bad_path(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in _BAD_PATH:
            raise InputError(f"{path}: cannot be examined ({error.strerror}); check the path") from error
        raise
