"""What a path or URL says by itself: its file system, its full name, its format and its secrets."""

import os
import re
from typing import TypeAlias

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import compressions, infer_compression

from qgcore.errors import InputError
from qgcore.redaction import redact

FileSystem: TypeAlias = fsspec.AbstractFileSystem

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcp", "gcs": "gcp"}  # the package's extra that each protocol needs
_PROTOCOL = re.compile(r"([A-Za-z][\w+.-]+)://")
# A question mark is also a glob's wildcard, as in "part-?.json".
_QUERY = re.compile(r"\?(?:[^\s=?/]+=.*|[\w%&-]+)$")


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def is_local(fs: FileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)


def locate(url: str) -> tuple[FileSystem, str]:
    """Return the file system of a URL and the path within it. fsspec's `url_to_fs` would split a name at "::".

    Call it where the file is used, since cloud clients do not survive a fork.
    """
    match = _PROTOCOL.match(url)
    protocol = match[1] if match else "file"
    if protocol in ("file", "local"):
        return LocalFileSystem(), LocalFileSystem._strip_protocol(url)
    try:
        fs_class = _filesystem_class(protocol)
        # A cached listing would hide other workers' files.
        fs = fs_class(**fs_class._get_kwargs_from_urls(url), use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = f"install pivotqa with its '{_EXTRAS[protocol]}' extra" if protocol in _EXTRAS else "check the URL"
        raise InputError(f"{redact(url)}: {error}; {remedy}") from error
    path = fs._strip_protocol(url)
    if protocol in _EXTRAS:  # a folder typed with a last slash must not become another key
        path = "/".join(filter(None, path.split("/")))
    return fs, path


def _filesystem_class(protocol: str) -> type[FileSystem]:
    if _EXTRAS.get(protocol) == "gcp":  # gcsfs would choose an experimental class, which no emulator can test
        from gcsfs.core import GCSFileSystem

        return GCSFileSystem
    return fsspec.get_filesystem_class(protocol)


def absolute(url: str) -> str:
    """Return a name for a file that holds in any working directory."""
    if is_web(url):
        return url
    fs, path = locate(url)
    return path if is_local(fs) else fs.unstrip_protocol(path)


def split_query(url: str) -> tuple[str, str]:
    """Split a web address before its query. The query keeps its question mark, and is empty for any other path."""
    query = _QUERY.search(url) if is_web(url) else None
    return (url[: query.start()], query[0]) if query else (url, "")


def base_name(url: str) -> str:
    """Return the last part of a path or URL, without any secret."""
    return os.path.basename(redact(split_query(url)[0]))


def suffix(url: str) -> str:
    """Return the ending that tells a file's format, in lower case: ".json" for "dev.JSON.xz"."""
    stem, ending = os.path.splitext(split_query(url)[0].lower())
    return os.path.splitext(stem)[1] if ending[1:] in compressions else ending


def compression(url: str) -> str | None:
    """Return fsspec's name for the compression that a file's name announces."""
    return infer_compression(split_query(url)[0])
