"""The one file layer. Every path is an fsspec URL, and may be compressed."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from glob import has_magic
from typing import Any, TypeAlias

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import compressions, infer_compression

from qgcore.errors import InputError

FileSystem: TypeAlias = fsspec.AbstractFileSystem

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcp", "gcs": "gcp"}
_CLIENTS = ("aiobotocore", "aiohttp", "botocore", "gcsfs", "google")


def is_store_failure(error: BaseException) -> bool:
    """The stores' clients raise errors of their own beside OSError."""
    return isinstance(error, OSError) or type(error).__module__.partition(".")[0] in _CLIENTS


def locate(url: str) -> tuple[FileSystem, str]:
    """The file system and the path within it. Call it where the file is used: cloud clients do not survive a fork."""
    try:
        fs, path = fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        extra = _EXTRAS.get(url.partition("://")[0])
        remedy = f"install pivotqa with its '{extra}' extra" if extra else "check the URL"
        raise InputError(f"{url}: {error}; {remedy}") from error
    fs.invalidate_cache()  # a cached listing would hide other workers' files
    if url.partition("://")[0] in _EXTRAS:  # a folder typed with a last slash must not become another key
        path = "/".join(filter(None, path.split("/")))
    return fs, path


def absolute(url: str) -> str:
    """A name for `url` that holds in any working directory."""
    return _url_of(*locate(url))


def _url_of(fs: FileSystem, path: str) -> str:
    return path if isinstance(fs, LocalFileSystem) else fs.unstrip_protocol(path)


def exists(url: str) -> bool:
    fs, path = locate(url)
    return fs.exists(path)


def expand(pattern: str) -> list[str]:
    """The files or folders that a path or glob names, in order."""
    fs, path = locate(pattern)
    if fs.exists(path):
        return [_url_of(fs, path)]
    if not has_magic(path):
        raise InputError(f"{pattern}: no such file or folder; check the path")
    if not (matches := fs.glob(path)):
        raise InputError(f"{pattern}: the pattern matches no file; check the folder and the pattern")
    return [_url_of(fs, match) for match in sorted(matches)]


def names_in(folder: str) -> list[str]:
    """The names in a folder, in order, less hidden ones; none if there is no such folder."""
    fs, path = locate(folder)
    try:
        names = [os.path.basename(entry) for entry in fs.ls(path, detail=False)] if fs.isdir(path) else []
    except FileNotFoundError:
        return []
    return sorted(name for name in names if not name.startswith("."))


def size(url: str) -> int:
    fs, path = locate(url)
    return fs.size(path) or 0


def stamp(url: str) -> str:
    """Changes when the file does, at no cost of reading it."""
    fs, path = locate(url)
    info = fs.info(path)
    version = next((info[key] for key in ("ETag", "etag", "mtime", "Last-Modified") if info.get(key)), None)
    return f"{info.get('size')} bytes, version {version}"


def suffix(url: str) -> str:
    """The ending that tells the format, in lower case: ".json" for "dev.JSON.xz"."""
    stem, ending = os.path.splitext(url.lower())
    return os.path.splitext(stem)[1] if ending[1:] in compressions else ending


def read_bytes(url: str) -> bytes:
    fs, path = locate(url)
    return fs.cat_file(path)


def write_bytes(url: str, data: bytes) -> None:
    """Write a file that appears whole or not at all, replacing any that is there."""
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        with _local_draft(path, [data]) as draft:
            os.replace(draft, path)
    else:  # an object store shows an upload only once it is complete
        fs.pipe_file(path, data)


def write_chunks(url: str, chunks: Iterable[bytes], *, pack: bool = True) -> None:
    """As `write_bytes`, in flat memory. With `pack`, compressed if the name says so."""
    (fs, path), codec = locate(url), infer_compression(url) if pack else None
    if isinstance(fs, LocalFileSystem):
        with _local_draft(path, chunks, codec) as draft:
            os.replace(draft, path)
    else:
        with tempfile.TemporaryDirectory() as folder, _local_draft(f"{folder}/file", chunks, codec) as draft:
            fs.put_file(draft, path)


def require_writable(folder: str) -> None:
    """Fail now, and not after hours of work."""
    probe = f"{folder}/.{uuid.uuid4().hex}"
    write_bytes(probe, b"")
    remove(probe)


def move_once(source: str, target: str) -> None:
    """Move a file, unless it has been moved. The target appears whole."""
    (fs, old), (_, new) = locate(source), locate(target)
    try:
        if isinstance(fs, LocalFileSystem):
            os.makedirs(os.path.dirname(new), exist_ok=True)
            os.replace(old, new)
        else:  # every store can copy, and not every one can move
            fs.cp_file(old, new)
            fs.rm_file(old)
    except FileNotFoundError:
        if not exists(target):
            raise


def remove(url: str) -> None:
    """Delete a file or a folder, if it is there."""
    fs, path = locate(url)
    with suppress(FileNotFoundError):
        fs.rm(path, recursive=True)


def write_json(url: str, value: Any) -> None:
    """Compressed if the name says so."""
    write_chunks(url, [json_bytes(value)])


def write_json_lines(url: str, rows: Iterable[Any]) -> None:
    write_chunks(url, (json_bytes(row, indent=None) for row in rows))


def write_json_once(url: str, value: Any) -> Any:
    """Create a JSON file unless it exists, and return what it holds: of several writers, the first wins."""
    fs, path = locate(url)
    with suppress(FileExistsError):
        if isinstance(fs, LocalFileSystem):
            with _local_draft(path, [json_bytes(value)]) as draft:
                os.link(draft, path)  # unlike a rename, fails if the name is taken
        else:
            fs.pipe_file(path, json_bytes(value), mode="create")
    return json.loads(read_bytes(url))


def json_bytes(value: Any, indent: int | None = 1) -> bytes:
    # A lone surrogate, as an error message may quote, becomes its JSON escape.
    return (json.dumps(value, ensure_ascii=False, indent=indent) + "\n").encode(errors="backslashreplace")


@contextmanager
def _local_draft(path: str, chunks: Iterable[bytes], codec: str | None = None) -> Iterator[str]:
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(draft, "wb") as stored, fsspec.compression.compr[codec](stored, mode="wb") as file:
            file.writelines(chunks)
        yield draft
    except (NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); choose another output") from error
    except FileExistsError as error:
        if os.path.isdir(folder):
            raise
        raise InputError(f"{folder}: is a file, not a folder; choose another output") from error
    finally:
        with suppress(OSError):
            os.remove(draft)
