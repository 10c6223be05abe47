"""The one file layer. A path is local, or the URL of a store or a web server.

Absence is proved, never assumed. fsspec's `exists`, `isdir`, `find`, `glob` and `rm` take any error for "not there",
so only single requests are made here. Each is retried, and a failure that lasts is a StoreError.
"""

import hashlib
import io
import json
import os
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import suppress
from glob import has_magic
from typing import IO, Any, TypeAlias

from fsspec.utils import infer_compression

from qgcore.errors import InputError, StoreError
from qgcore.storage import local, trees, web
from qgcore.storage.locations import FileSystem, absolute, is_local, locate, split_query
from qgcore.storage.locations import suffix as suffix
from qgcore.storage.remote_file import RemoteFile
from qgcore.storage.retries import retried

Info: TypeAlias = dict[str, Any]  # fsspec's: name, type, size, and what else the store tells

_BLOCK_BYTES = 1 << 20


# Looking


def info(url: str) -> Info | None:
    """None only if the store says that there is nothing of that name."""
    try:
        return _info(url)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _info(url: str) -> Info:
    if web.is_web(url):
        return web.info(url)
    fs, path = locate(url)
    return local.info(path) if is_local(fs) else retried(url, lambda: fs.info(path))


def exists(url: str) -> bool:
    return info(url) is not None


def is_folder(url: str) -> bool:
    """Nothing on a web server is."""
    return (info(url) or {}).get("type") == "directory"


def size(url: str) -> int:
    """0 if a server does not tell."""
    return _info(url)["size"] or 0


def file_version(url: str) -> str:
    """Changes when the file does, at no cost of reading it."""
    found = _info(url)
    version = next((found[key] for key in ("ETag", "etag", "mtime", "Last-Modified") if found.get(key)), None)
    return f"{found.get('size')} bytes, version {version}"


def checksum(url: str) -> str | None:
    """Changes only when the content does. A local file is read for it; a store may tell one of its own."""
    if web.is_web(url):
        return None
    fs, path = locate(url)
    if is_local(fs):
        with open(path, "rb") as file:
            return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    found = _info(url)
    return next((f"{key} {found[key]}" for key in ("crc32c", "md5Hash") if found.get(key)), None)


def listing(folder: str) -> dict[str, Info]:
    """What a folder holds, by name and in order; nothing if there is no such folder."""
    try:
        if web.is_web(folder):
            path, query = split_query(folder)
            entries = web.ls(path, query)
        else:
            fs, path = locate(folder)
            entries = local.ls(path) if is_local(fs) else retried(folder, lambda: fs.ls(path, detail=True))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    # A store lists a file, or a folder's marker, as its own content.
    inside = {entry["name"].rstrip("/"): entry for entry in entries if entry["name"].strip("/") != path.strip("/")}
    return dict(sorted((name.rpartition("/")[2], entry) for name, entry in inside.items()))


def list_names(folder: str) -> list[str]:
    """The names in a folder, in order, less hidden ones."""
    return [name for name in listing(folder) if not name.startswith(".")]


def walk(folder: str, *, hidden: bool = False) -> list[str]:
    """Every file below a folder, in order. Links to folders are followed."""
    return sorted(url for url, kind in trees.below(listing, absolute(folder), hidden) if kind != "directory")


def expand(pattern: str) -> list[str]:
    """The files or folders that a path or glob names, in order."""
    if exists(url := absolute(pattern)):
        return [url]
    url, query = split_query(url)
    if not has_magic(url):
        raise InputError(f"{pattern}: no such file or folder; check the path")
    if not (matches := trees.matches(lambda folder: listing(folder + query), url)):
        raise InputError(f"{pattern}: the pattern matches no file; check the folder and the pattern")
    return [match + query for match in matches]


# Reading


def open_bytes(url: str, block_size: int = _BLOCK_BYTES) -> IO[bytes]:
    """A store is asked for `block_size` bytes at a time. The file is not seekable if a web server ignores ranges."""
    if web.is_web(url):
        return web.open_file(url, block_size)
    fs, path = locate(url)
    if is_local(fs):
        return open(path, "rb")
    if (found := _info(url))["type"] == "directory":
        raise IsADirectoryError(url)

    def fetch(start: int, end: int) -> bytes:
        if len(data := fs.cat_file(path, start=start, end=end)) != end - start:
            raise ConnectionError(f"got {len(data):,} bytes of {end - start:,}")
        return data

    return io.BufferedReader(RemoteFile(found["size"], lambda *span: retried(url, lambda: fetch(*span))), block_size)


def read_bytes(url: str, start: int = 0, end: int | None = None) -> bytes:
    if not web.is_web(url):
        fs, path = locate(url)
        if not is_local(fs):
            return retried(url, lambda: fs.cat_file(path, start=start or None, end=end))
    with open_bytes(url) as file:
        if start:
            file.seek(start)
        return file.read(-1 if end is None else end - start)


# Writing. A file appears whole or not at all: an object store shows an upload only once it is complete.


def write_bytes(url: str, data: bytes) -> None:
    """Write a file, replacing any that is there."""
    fs, path = _locate_output(url)
    if is_local(fs):
        with local.draft(path, [data]) as draft:
            os.replace(draft, path)
    else:
        retried(url, lambda: fs.pipe_file(path, data))


def write_chunks(url: str, chunks: Iterable[bytes], *, pack: bool = True) -> None:
    """As `write_bytes`, in flat memory. With `pack`, compressed if the name says so."""
    (fs, path), codec = _locate_output(url), infer_compression(url) if pack else None
    if is_local(fs):
        with local.draft(path, chunks, codec) as draft:
            os.replace(draft, path)
    else:
        with tempfile.TemporaryDirectory() as folder, local.draft(f"{folder}/file", chunks, codec) as draft:
            retried(url, lambda: fs.put_file(draft, path))


def write_once(url: str, data: bytes) -> bytes:
    """Create a file unless it exists, and return what it holds: of several writers, the first wins."""
    fs, path = _locate_output(url)
    try:
        if is_local(fs):
            with local.draft(path, [data]) as draft:
                os.link(draft, path)  # unlike a rename, fails if the name is taken
        elif not exists(url):  # some stores' clones ignore the condition
            retried(url, lambda: fs.pipe_file(path, data, mode="create"))
    except (FileExistsError, StoreError):  # others word a lost race as an error of their own
        if not exists(url):
            raise
    return read_bytes(url)


def write_json(url: str, value: Any) -> None:
    """Compressed if the name says so."""
    write_chunks(url, [json_bytes(value)])


def write_json_lines(url: str, rows: Iterable[Any]) -> None:
    write_chunks(url, (json_bytes(row, indent=None) for row in rows))


def json_bytes(value: Any, indent: int | None = 1) -> bytes:
    # A lone surrogate, as an error message may quote, becomes its JSON escape.
    return (json.dumps(value, ensure_ascii=False, indent=indent) + "\n").encode(errors="backslashreplace")


def require_writable(folder: str) -> None:
    """Fail now, and not after hours of work."""
    probe = f"{folder}/.{uuid.uuid4().hex}"
    write_bytes(probe, b"")
    remove_file(probe)


def move_once(source: str, target: str) -> None:
    """Move a file, unless it has been moved. With neither there, it is a FileNotFoundError."""
    (fs, old), (_, new) = locate(source), _locate_output(target)
    try:
        if is_local(fs):
            os.makedirs(os.path.dirname(new), exist_ok=True)
            os.replace(old, new)
        else:  # every store can copy, and not every one can move
            retried(source, lambda: fs.cp_file(old, new))
            remove_file(source)
    except FileNotFoundError:
        if not exists(target):
            raise


def remove_file(url: str) -> None:
    """Delete a file, if it is there."""
    fs, path = locate(url)
    with suppress(FileNotFoundError):
        if is_local(fs):
            os.remove(path)
        else:
            retried(url, lambda: fs.rm_file(path))


def remove(url: str) -> None:
    """Delete a file or a folder, if it is there."""
    fs, path = locate(url)
    if not (found := info(url)):
        return
    if found["type"] != "directory":
        remove_file(url)
    elif is_local(fs):
        local.remove_folder(path)
    else:
        for file in walk(url, hidden=True):
            remove_file(file)


def _locate_output(url: str) -> tuple[FileSystem, str]:
    if web.is_web(url):
        raise InputError(f"{url}: is on a web server, which cannot be written to; choose another output")
    return locate(url)
