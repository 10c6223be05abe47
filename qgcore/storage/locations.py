"""What a path or URL says by itself: its file system, its full name and its format."""

import os
import re
from typing import TypeAlias

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import compressions, infer_compression

from qgcore.errors import InputError
from qgcore.storage import web

FileSystem: TypeAlias = fsspec.AbstractFileSystem

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcp", "gcs": "gcp"}
_PROTOCOL = re.compile(r"([A-Za-z][\w+.-]+)://")
_LOGIN = re.compile(r"(?<=://)(?:[^/?\s]*|[^/\s:@]+:(?!\d*/)[^\s@]*)@")  # a password may hold a slash
# A question mark is also a glob's wildcard, as in "part-?.json".
_QUERY = re.compile(r"\?(?:[^\s=?/]+=.*|[\w%&-]+)$")
_QUERY_IN_TEXT = re.compile(r"""\?(?:[^\s=?/]+=[^\s"<>]*?|[\w%&-]+)(?=[:;,.')\]]*(?:[\s"<>]|$))""")


def redact(text: str) -> str:
    """Remove the login and the query, which may hold a signature, from every URL within a text."""
    before, separator, rest = text.partition("://")
    return before + _QUERY_IN_TEXT.sub("", _LOGIN.sub("", separator + rest))


def split_query(url: str) -> tuple[str, str]:
    """Split a web address before its query. The query keeps its question mark, and is empty for any other path."""
    query = _QUERY.search(url) if web.is_web(url) else None
    return (url[: query.start()], query[0]) if query else (url, "")


def base_name(url: str) -> str:
    """Return the last part of a path or URL, without its query."""
    return redact(split_query(url)[0]).rstrip("/").rpartition("/")[2] if "://" in url else os.path.basename(url)


def compression(url: str) -> str | None:
    """Return fsspec's name for the compression that a file's name announces."""
    return infer_compression(split_query(url)[0])


def locate(url: str) -> tuple[FileSystem, str]:
    """The file system and the path within it. Call it where the file is used: cloud clients do not survive a fork.

    fsspec's `url_to_fs` would split a name at "::".
    """
    protocol = found[1] if (found := _PROTOCOL.match(url)) else "file"
    if protocol in ("file", "local"):
        return LocalFileSystem(), LocalFileSystem._strip_protocol(url)
    try:
        kind = fsspec.get_filesystem_class(protocol)
        # A cached listing would hide other workers' files.
        fs = kind(**kind._get_kwargs_from_urls(url), use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = f"install pivotqa with its '{_EXTRAS[protocol]}' extra" if protocol in _EXTRAS else "check the URL"
        raise InputError(f"{url}: {error}; {remedy}") from error
    path = fs._strip_protocol(url)
    if protocol in _EXTRAS:  # a folder typed with a last slash must not become another key
        path = "/".join(filter(None, path.split("/")))
    return fs, path


def absolute(url: str) -> str:
    """A name for `url` that holds in any working directory."""
    if web.is_web(url):
        return url
    fs, path = locate(url)
    return path if is_local(fs) else fs.unstrip_protocol(path)


def suffix(url: str) -> str:
    """The ending that tells the format, in lower case: ".json" for "dev.JSON.xz"."""
    stem, ending = os.path.splitext(split_query(url)[0].lower())
    return os.path.splitext(stem)[1] if ending[1:] in compressions else ending


def is_local(fs: FileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)
