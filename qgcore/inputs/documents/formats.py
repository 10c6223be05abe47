"""The formats of documents. A reader and its libraries load only when a file needs them."""

from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.inputs.documents.blocks import Block
from qgcore.storage import files, text_files
from qgcore.storage.input_files import open_unpacked

VERSION = 3  # raise it whenever a document would give other passages

MAX_CHARACTERS = 50_000_000
MAX_BYTES = 500_000_000  # of a format that holds pictures too


class Format(NamedTuple):
    reader: str  # a module of this package, whose `read_blocks` takes the file's content
    most_bytes: int | None = None  # None: the content is text. Otherwise the reader's library decodes the bytes
    extra_library: str | None = None


FORMATS = {
    ".txt": Format("plain"),
    **dict.fromkeys((".md", ".markdown"), Format("markdown")),
    ".mdx": Format("mdx"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), Format("web_page", MAX_CHARACTERS)),
    ".rst": Format("rst", extra_library="docutils"),
    ".pdf": Format("pdf", MAX_BYTES, "pypdfium2"),
    ".docx": Format("word", MAX_BYTES, "mammoth"),
}


def require_library(url: str) -> None:
    suffix = files.suffix(url)
    if (library := FORMATS[suffix].extra_library) and not find_spec(library):
        raise InputError(f"{url}: {suffix} files need {library}; install pivotqa with its 'documents' extra")


def read_blocks(url: str, encoding: str | None) -> list[Block]:
    """Any fault of the file is an InputError that names it."""
    require_library(url)
    form = FORMATS[files.suffix(url)]
    reader = import_module(f"{__package__}.{form.reader}")
    content = _bytes(url, form.most_bytes) if form.most_bytes else _text(url, encoding)
    try:
        return list(reader.read_blocks(content))
    except PivotQAError as error:
        raise InputError(f"{url}: {error}") from error
    except Exception as error:  # each library has errors of its own
        if is_out_of_memory(error):
            raise
        raise InputError(f"{url}: cannot be parsed ({str(error)[:100]}); check that it is whole") from error


def _bytes(url: str, most: int) -> bytes:
    with open_unpacked(url) as file:
        if len(data := file.read(most + 1)) > most:
            raise InputError(f"{url}: has over {most:,} bytes; split it")
    return data


def _text(url: str, encoding: str | None) -> str:
    with text_files.open_text(url, encoding=encoding) as file:
        if len(text := file.read(MAX_CHARACTERS + 1)) > MAX_CHARACTERS:
            raise InputError(f"{url}: has over {MAX_CHARACTERS:,} characters; split it, or give JSON Lines")
    if text.count("\0") > len(text) / 10:  # UTF-16 with no mark, or no text at all
        raise text_files.wrong_encoding(url, encoding)
    return text.replace("\0", " ")
