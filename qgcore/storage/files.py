"""The one file layer. A path is local, or the URL of an object store or a web server.

Absence is proved, never assumed. fsspec's `exists`, `isdir`, `find`, `glob` and `rm` take any error for "not there",
so only single requests are made here. Each is retried, and a failure that lasts is a StoreError.
"""

import hashlib
import io
import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from glob import has_magic
from typing import IO, Any, NamedTuple, TypeAlias

from qgcore.errors import InputError, StoreError
from qgcore.progress import log
from qgcore.redaction import is_signed, redact
from qgcore.storage import local, web
from qgcore.storage.locations import FileSystem, absolute, compression, is_local, is_web, locate, split_query
from qgcore.storage.locations import suffix as suffix
from qgcore.storage.retries import retried

Info: TypeAlias = dict[str, Any]  # fsspec's: name, type, size, and whatever else the store tells

BLOCK_BYTES = 1 << 20
_DOWNLOAD_BYTES = 1 << 24  # each is a request


# Looking at a file


def info(url: str) -> Info | None:
    """Describe a file or folder. Return None only if the store says that there is nothing of that name."""
    try:
        return _info(url)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _info(url: str) -> Info:
    if is_web(url):
        return web.info(url)
    fs, path = locate(url)
    return local.info(path) if is_local(fs) else retried(url, lambda: fs.info(path))


def exists(url: str) -> bool:
    return info(url) is not None


def is_folder(url: str) -> bool:
    """Tell whether a path is a folder. Nothing on a web server is."""
    return (info(url) or {}).get("type") == "directory"


def size(url: str) -> int:
    """Return a file's size in bytes, or 0 if its server does not tell."""
    return _info(url)["size"] or 0


def file_version(url: str) -> str:
    """Return a string that usually changes when the file does, without reading the file."""
    details = _info(url)
    version = next((details[key] for key in ("ETag", "etag", "mtime", "Last-Modified") if details.get(key)), None)
    return f"{details.get('size')} bytes, version {version}"


def checksum(url: str) -> str | None:
    """Return a string that changes exactly when the content does, or None where `file_version` already is one.

    A local file is read for it, and so is one whose web server sends no validator. A store may tell its own.
    """
    details = _info(url)
    must_read = not details["ETag"] if is_web(url) else is_local(locate(url)[0])
    if must_read:
        with open_bytes(url) as file:
            return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}"  # type: ignore[call-overload]
    query = split_query(url)[1]
    if query and not is_signed(query):  # it may choose the content, and the input's stored name leaves it out
        return f"{file_version(url)}, query {hashlib.sha256(query.encode()).hexdigest()[:16]}"
    return next((f"{key} {details[key]}" for key in ("crc32c", "md5Hash") if details.get(key)), None)


# Folders and patterns


class Matches(NamedTuple):
    """The paths that a search of folders takes, in order, and the hidden files and folders that it leaves out."""

    urls: list[str]
    hidden: list[str]


def listing(folder: str) -> dict[str, Info]:
    """Return what a folder holds, by name and in order. It is empty if there is no such folder."""
    try:
        if is_web(folder):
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
    """Return the names in a folder, in order, without hidden ones."""
    return [name for name in listing(folder) if not name.startswith(".")]


def walk(folder: str, *, hidden: bool = False) -> list[str]:
    """Return every file below a folder, in order. Links to folders are followed."""
    if not hidden:
        return search_folder(folder).urls
    return sorted(url for url, is_dir in _descend(absolute(folder), "", enter_hidden=True) if not is_dir)


def search_folder(folder: str) -> Matches:
    """Find the visible files below a folder. A hidden folder is not entered."""
    matches = Matches([], [])
    for url, is_dir in sorted(_descend(absolute(folder), "", enter_hidden=False)):
        if is_hidden(url):
            matches.hidden.append(url)
        elif not is_dir:
            matches.urls.append(url)
    return matches


def expand(pattern: str) -> list[str]:
    """Return the files or folders that a path or glob names, in order."""
    return search_pattern(pattern).urls


def search_pattern(pattern: str) -> Matches:
    """Match a path or glob. As in a shell, only a part that starts with a dot matches a hidden name."""
    url = absolute(pattern)
    if exists(url):
        return Matches([url], [])
    url, query = split_query(url)
    if not has_magic(url):
        raise InputError(f"{redact(pattern)}: no such file or folder; check the path")
    parts = url.split("/")
    first_wildcard = next(index for index, part in enumerate(parts) if has_magic(part))
    matches = Matches([], [])
    for match, is_left_out in sorted(
        set(_glob("/".join(parts[:first_wildcard]) or "/", parts[first_wildcard:], query))
    ):
        (matches.hidden if is_left_out else matches.urls).append(match + query)
    if matches.urls and matches.hidden:
        log.info(
            "%s: passed over %d hidden files and folders, such as %s", pattern, len(matches.hidden), matches.hidden[0]
        )
    if not matches.urls:
        remedy = "check the folder and the pattern"
        if matches.hidden:
            remedy = f"hidden ones, such as {redact(matches.hidden[0])}, count only if the pattern names them"
        raise InputError(f"{redact(pattern)}: the pattern matches no file; {remedy}")
    return matches


def is_hidden(url: str) -> bool:
    return split_query(url)[0].rpartition("/")[2].startswith(".")


def _descend(
    folder: str, query: str, *, enter_hidden: bool, ancestors: frozenset[str] = frozenset()
) -> Iterator[tuple[str, bool]]:
    """Yield the URL of everything below a folder, and whether it is a folder."""
    resolved = folder if "://" in folder else os.path.realpath(folder)
    if resolved in ancestors:  # a link that leads back up
        return
    for name, entry in listing(folder + query).items():
        url = f"{folder.rstrip('/')}/{name}"
        is_dir = entry["type"] == "directory"
        yield url, is_dir
        if is_dir and (enter_hidden or not name.startswith(".")):
            yield from _descend(url, query, enter_hidden=enter_hidden, ancestors=ancestors | {resolved})


def _glob(folder: str, parts: list[str], query: str) -> Iterator[tuple[str, bool]]:
    """Yield each match of a pattern's parts below a folder, and whether it is left out for being hidden."""
    part, *rest = parts
    if part == "**":
        rest = rest or ["*"]
        yield from _glob(folder, rest, query)
        for url, is_dir in _descend(folder, query, enter_hidden=False):
            if is_dir and not is_hidden(url):
                yield from _glob(url, rest, query)
            elif is_dir and not (rest[0].startswith(".") and fnmatchcase(url.rpartition("/")[2], rest[0])):
                yield url, True
        return
    for name, entry in listing(folder + query).items():
        if (name != part and not fnmatchcase(name, part)) or (rest and entry["type"] != "directory"):
            continue
        url = f"{folder.rstrip('/')}/{name}"
        if name.startswith(".") and not part.startswith("."):
            yield url, True
        elif rest:
            yield from _glob(url, rest, query)
        else:
            yield url, False


# Reading


def open_bytes(url: str, block_size: int = BLOCK_BYTES) -> IO[bytes]:
    """Open a file, asking a store for `block_size` bytes at a time. It cannot seek if its server ignores ranges."""
    if is_web(url):
        return web.open_file(url, block_size)
    fs, path = locate(url)
    if is_local(fs):
        return open(path, "rb")
    details = _info(url)
    if details["type"] == "directory":
        raise IsADirectoryError(url)

    def fetch(start: int, end: int) -> bytes:
        data = fs.cat_file(path, start=start, end=end)
        if len(data) != end - start:
            raise ConnectionError(f"got {len(data):,} bytes of {end - start:,}")
        return data

    return io.BufferedReader(web.RemoteFile(url, details["size"], fetch), block_size)


def read_bytes(url: str, start: int = 0, end: int | None = None) -> bytes:
    """Read a file, or its bytes in [start, end)."""
    if not is_web(url):
        fs, path = locate(url)
        if not is_local(fs):
            return retried(url, lambda: fs.cat_file(path, start=start or None, end=end))
    with open_bytes(url) as file:
        if start:
            file.seek(start)
        return file.read(-1 if end is None else end - start)


def download(url: str, target: str, algorithm: str, expected_digest: str) -> None:
    """Copy a file unless the copy exists. It appears only once it matches its published checksum."""

    def checked_chunks() -> Iterator[bytes]:
        digest = hashlib.new(algorithm)
        with open_bytes(url, _DOWNLOAD_BYTES) as file:
            for chunk in iter(partial(file.read, _DOWNLOAD_BYTES), b""):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != expected_digest:
            raise StoreError(f"{redact(url)}: the download does not match its published checksum; try again later")

    if not exists(target):
        write_chunks(target, checked_chunks(), pack=False)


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
    """Write a file without holding it in memory. With `pack`, it is compressed if its name says so."""
    fs, path = _locate_output(url)
    codec = compression(url) if pack else None
    if is_local(fs):
        with local.draft(path, chunks, codec) as draft:
            os.replace(draft, path)
    else:
        with tempfile.TemporaryDirectory() as folder, local.draft(f"{folder}/file", chunks, codec) as draft:
            retried(url, lambda: fs.put_file(draft, path))


def write_once(url: str, data: bytes) -> bytes:
    """Create a file unless it exists, and return what it holds. Of several writers, the first wins."""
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
    """Write a JSON file, compressed if its name says so."""
    write_chunks(url, [json_bytes(value)])


def write_json_lines(url: str, rows: Iterable[Any]) -> None:
    """Write a JSON Lines file, compressed if its name says so."""
    write_chunks(url, json_lines(rows))


def json_lines(rows: Iterable[Any]) -> Iterator[bytes]:
    """Encode each row as a line of JSON."""
    return (json_bytes(row, indent=None) for row in rows)


def json_bytes(value: Any, indent: int | None = 1) -> bytes:
    """Encode a value as UTF-8 JSON. A lone surrogate, as an error message may quote, becomes its escape."""
    return (json.dumps(value, ensure_ascii=False, indent=indent) + "\n").encode(errors="backslashreplace")


def require_writable(folder: str) -> None:
    """Check that a folder can be written to now, and not after hours of work."""
    probe = f"{folder}/.{uuid.uuid4().hex}"
    write_bytes(probe, b"")
    remove_file(probe)


def move_once(source: str, target: str) -> None:
    """Move a file, unless it has been moved. With neither there, raise FileNotFoundError."""
    fs, source_path = locate(source)
    _, target_path = _locate_output(target)
    try:
        if is_local(fs):
            os.makedirs(os.path.dirname(target_path), exist_ok=True)
            os.replace(source_path, target_path)
        else:  # every store can copy, and not every one can move
            retried(source, lambda: fs.cp_file(source_path, target_path))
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
    details = info(url)
    if not details:
        return
    if details["type"] != "directory":
        remove_file(url)
    elif is_local(fs):
        local.remove_folder(path)
    else:
        for file in walk(url, hidden=True):
            remove_file(file)


def _locate_output(url: str) -> tuple[FileSystem, str]:
    if is_web(url):
        raise InputError(f"{redact(url)}: is on a web server, which cannot be written to; choose another output")
    return locate(url)
