"""The one file layer. Every path is an fsspec URL, and may be compressed."""

import json
import lzma
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from glob import has_magic
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import compressions

from qgcore.errors import InputError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcp", "gcs": "gcp"}


def locate(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and the path within it. Call it where the file is used: cloud clients do not survive a fork."""
    try:
        fs, path = fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        extra = _EXTRAS.get(url.partition("://")[0])
        remedy = f"install pivotqa with its '{extra}' extra" if extra else "check the URL"
        raise InputError(f"{url}: {error}; {remedy}") from error
    fs.invalidate_cache()  # a cached listing would hide other workers' files
    return fs, path


def absolute(url: str) -> str:
    """A name for `url` that holds in any working directory."""
    return _url_of(*locate(url))


def _url_of(fs: fsspec.AbstractFileSystem, path: str) -> str:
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


def suffix(url: str) -> str:
    """The ending that tells the format, in lower case: ".json" for "dev.JSON.xz"."""
    stem, ending = os.path.splitext(url.lower())
    return os.path.splitext(stem)[1] if ending[1:] in compressions else ending


@contextmanager
def open_text(url: str) -> Iterator[IO[str]]:
    """Read UTF-8 text, unpacked if need be. A file that cannot be read is an InputError."""
    fs, path = locate(url)
    try:
        with fs.open(path, "rt", compression="infer", encoding="utf-8-sig") as file:
            yield file
    except FileNotFoundError as error:
        raise InputError(f"{url}: no such file; check the path") from error
    except IsADirectoryError as error:
        raise InputError(f"{url}: is a folder; give a file") from error
    except UnicodeError as error:
        raise InputError(f"{url}: is not UTF-8 text; save it as UTF-8") from error
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None) not in (None, 13):  # a failing disk or store is no fault of the file
            raise
        raise InputError(f"{url}: cannot be read ({error}); check that it is whole and readable") from error


def read_json(url: str) -> Any:
    with open_text(url) as file:
        try:
            return json.load(file)
        except json.JSONDecodeError as error:
            raise InputError(f"{url}: line {error.lineno} is not valid JSON ({error.msg}); mend it") from error


@contextmanager
def create(url: str) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all, replacing any that is there."""
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        with _local_draft(path) as draft:
            with open(draft, "wb") as file:
                yield file
            os.replace(draft, path)
    else:  # an object store shows an upload only once it is complete
        file = fs.open(path, "wb", autocommit=False)
        try:
            with file:
                yield file
        except BaseException:
            file.discard()  # type: ignore[attr-defined]
            raise
        file.commit()  # type: ignore[attr-defined]


def write_json(url: str, value: Any) -> None:
    data = _json_bytes(value)
    if codec := fsspec.utils.infer_compression(url):
        with create(url) as file, fsspec.compression.compr[codec](file, mode="wb") as packed:
            packed.write(data)
    else:
        with create(url) as file:
            file.write(data)


def write_json_once(url: str, value: Any) -> Any:
    """Create a JSON file unless it exists, and return what it holds: of several writers, the first wins."""
    fs, path = locate(url)
    try:
        if isinstance(fs, LocalFileSystem):
            with _local_draft(path) as draft:
                with open(draft, "wb") as file:
                    file.write(_json_bytes(value))
                os.link(draft, path)  # unlike a rename, fails if the name is taken
        else:
            fs.pipe_file(path, _json_bytes(value), mode="create")
    except FileExistsError:
        pass
    return read_json(url)


def _json_bytes(value: Any) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode()


@contextmanager
def _local_draft(path: str) -> Iterator[str]:
    folder, name = os.path.split(path)
    try:
        os.makedirs(folder, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror}); choose another output") from error
    draft = os.path.join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        yield draft
    finally:
        if os.path.exists(draft):
            os.remove(draft)
