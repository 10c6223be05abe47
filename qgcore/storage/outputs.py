"""The two rules for what a command writes: an input is never an output, and existing work needs `overwrite`."""

import os
import posixpath
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations, zip_longest

from qgcore.errors import InputError
from qgcore.storage import files
from qgcore.storage.input_files import open_unpacked

_CHUNK_BYTES = 1 << 20


def resolve(url: str) -> str:
    """Return the name of a file or folder with its links and dots resolved. It need not exist."""
    url = files.absolute(url)
    protocol, separator, path = url.rpartition("://")
    return protocol + separator + posixpath.normpath(path) if separator else os.path.realpath(url)


def is_same_file(first: str, second: str) -> bool:
    """Tell whether two names lead to one file or folder, through any link or spelling."""
    first, second = resolve(first), resolve(second)
    if first == second:
        return True
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def is_inside(url: str, folder: str) -> bool:
    """Tell whether a file or folder lies anywhere below `folder`."""
    return resolve(url).startswith(resolve(folder).rstrip("/") + "/")


def require_distinct(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Refuse an output that is also an input or another output. No flag lifts this rule."""
    outputs = list(outputs)
    for source in inputs:
        for output in outputs:
            if is_same_file(source, output):
                raise InputError(f"{output}: is both an input and an output; choose another output")
    for first, second in combinations(outputs, 2):
        if is_same_file(first, second):
            raise InputError(f"{second}: is named for two outputs; give each its own name")


def already_exists(url: str, content: str = "other content") -> InputError:
    """Build the error for an output that would replace existing work."""
    return InputError(f"{url}: already holds {content}; choose another output, or pass --overwrite")


class OutputFiles:
    """The files that one command writes. They wait in a temporary folder until all of them are known to be safe."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._drafts: dict[str, str] = {}

    def write(self, url: str, chunks: Iterable[bytes]) -> None:
        """Stage the content of a file. It is compressed on publishing if its name says so."""
        self._drafts[url] = f"{self._scratch}/{len(self._drafts)}"
        files.write_chunks(self._drafts[url], chunks)

    def publish(self, *, overwrite: bool) -> None:
        """Write the staged files. One that already has this content is left alone, so a rerun does nothing."""
        changed = [url for url, draft in self._drafts.items() if not _has_content(url, draft)]
        for url in changed:
            if files.is_folder(url):
                raise InputError(f"{url}: is a folder; give the name of a file")
            if not overwrite and files.exists(url):
                raise already_exists(url)
        for url in changed:
            files.write_chunks(url, _read_chunks(self._drafts[url]))


@contextmanager
def output_files(*, overwrite: bool) -> Iterator[OutputFiles]:
    """Collect a command's files, and publish them at the end of the block. If one is refused, none is written."""
    with tempfile.TemporaryDirectory(prefix="pivotqa-") as scratch:
        staged = OutputFiles(scratch)
        yield staged
        staged.publish(overwrite=overwrite)


def write_output(url: str, chunks: Iterable[bytes], *, overwrite: bool) -> None:
    """Write a single file under the rules of `output_files`."""
    with output_files(overwrite=overwrite) as staged:
        staged.write(url, chunks)


def _has_content(url: str, draft: str) -> bool:
    if not files.exists(url):
        return False
    try:
        return all(old == new for old, new in zip_longest(_read_chunks(url), _read_chunks(draft)))
    except InputError:  # what cannot be unpacked is not the same content
        return False


def _read_chunks(url: str) -> Iterator[bytes]:
    with open_unpacked(url) as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
