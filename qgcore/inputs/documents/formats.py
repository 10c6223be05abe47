"""The table of document formats. A reader and its libraries are imported only when a file needs them."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from qgcore.errors import InputError, PivotQAError, StoreError, is_out_of_memory
from qgcore.inputs.documents.blocks import Block
from qgcore.inputs.documents.limits import MAX_BYTES, MAX_CHARACTERS, MAX_MARKUP_BYTES, max_unpacked_size
from qgcore.storage import files, text_files
from qgcore.storage.input_files import open_unpacked
from qgcore.storage.locations import compression

VERSION = 4  # raise it whenever a document would give other passages
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # as in a saved log


class Format(NamedTuple):
    """How one kind of file is read."""

    module: str  # in this package
    max_bytes: int | None = None  # if it is set, the reader takes the file's bytes; otherwise it takes its text
    extra_library: str | None = None  # what the reader imports from the `documents` extra
    function: str = "read_blocks"
    takes_url: bool = False  # the reader also takes the file's address, to find the files that it links to


FORMATS = {
    ".txt": Format("plain"),
    **dict.fromkeys((".md", ".markdown"), Format("markdown")),
    ".mdx": Format("markdown", function="read_mdx_blocks"),
    ".ipynb": Format("notebook", MAX_MARKUP_BYTES),
    **dict.fromkeys((".html", ".htm", ".xhtml"), Format("web_page", MAX_CHARACTERS, takes_url=True)),
    ".rst": Format("rst", extra_library="docutils"),
    ".pdf": Format("pdf", MAX_BYTES, "pypdfium2"),
    ".docx": Format("word", MAX_BYTES),
    ".epub": Format("epub", MAX_BYTES),
}


def require_library(url: str) -> None:
    """Refuse a file whose reader needs a library that is not installed."""
    suffix = files.suffix(url)
    library = FORMATS[suffix].extra_library
    if library and not find_spec(library):
        raise InputError(f"{url}: {suffix} files need {library}; install pivotqa with its 'documents' extra")


def read_blocks(url: str, encoding: str | None) -> list[Block]:
    """Read a document with the reader of its format. Any fault of the file is an InputError that names it."""
    require_library(url)
    file_format = FORMATS[files.suffix(url)]
    reader = getattr(import_module(f"{__package__}.{file_format.module}"), file_format.function)
    content = _read_bytes(url, file_format.max_bytes) if file_format.max_bytes else _read_text(url, encoding)
    try:
        return list(reader(content, url) if file_format.takes_url else reader(content))
    except StoreError:
        raise
    except PivotQAError as error:
        raise InputError(f"{url}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{url}: is nested too deep to read; flatten its structure") from error
    except Exception as error:  # each library has errors of its own
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error)[:100].split())
        raise InputError(f"{url}: cannot be parsed ({cause}); check that it is whole") from error


def _read_bytes(url: str, max_bytes: int) -> bytes:
    limit = _size_limit(url, max_bytes)
    with open_unpacked(url) as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{url}: has over {limit:,} bytes; {'split' if limit == max_bytes else 'unpack'} it")
    return data


def _read_text(url: str, encoding: str | None) -> str:
    limit = _size_limit(url, MAX_CHARACTERS)
    with text_files.open_text(url, encoding=encoding) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        remedy = "split it, or give JSON Lines" if limit == MAX_CHARACTERS else "unpack it"
        raise InputError(f"{url}: has over {limit:,} characters; {remedy}")
    if text.count("\0") > len(text) / 10:  # UTF-16 with no byte order mark, or no text at all
        raise text_files.wrong_encoding(url, encoding)
    return _TERMINAL_COLOUR.sub("", text).replace("\0", " ")


def _size_limit(url: str, format_limit: int) -> int:
    """Lower a format's limit for a small compressed file. A server may not tell the size."""
    packed_size = files.size(url) if compression(url) else 0
    return min(format_limit, max_unpacked_size(packed_size)) if packed_size else format_limit
