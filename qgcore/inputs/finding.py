"""Finding the inputs of a corpus: the files that paths, patterns and folders name, and the kind of each."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from qgcore.corpus.reading import DATA_CARD, MANIFEST, WORK, read_manifest
from qgcore.corpus.schema import TABLES
from qgcore.errors import InputError
from qgcore.inputs import documents, rows
from qgcore.storage import files, formats
from qgcore.wiki.dump.splits import is_index

_UNREAD = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".xls", ".xlsx", ".ods")


@dataclass(frozen=True)
class Input:
    url: str
    kind: str  # dump, corpus, rows or document
    stamp: str


def find_inputs(patterns: Sequence[str], output: str, *, dumps_only: bool) -> list[Input]:
    urls = dict.fromkeys(url for pattern in patterns for url in files.expand(pattern))
    if not urls:
        raise InputError("there is no input; give a dump, a folder written by `extract`, or your own text")
    inputs = [found for url in urls if not is_index(url) for found in _identify(url, output, dumps_only)]
    if not inputs:
        raise InputError(f"{next(iter(urls))}: is a dump's index; give the dump itself")
    return list(dict.fromkeys(inputs))


def _identify(url: str, output: str, dumps_only: bool) -> list[Input]:
    if url == output:
        raise InputError(f"{output}: is both an input and the output; choose another output folder")
    if url.startswith(tuple(f"{output}/{table}/" for table in TABLES)):
        raise InputError(f"{url}: is part of the output, which would replace it; choose another output folder")
    fs, path = files.locate(url)
    if url.startswith("http") or not fs.isdir(path):  # over HTTP, any page passes for a folder
        return [Input(url, "dump" if dumps_only else _kind(url), files.stamp(url))]
    if dumps_only:
        raise InputError(f"{url}: is a folder; give a dump, or a pattern such as '{url}/*.xml*'")
    if files.exists(f"{url}/{WORK}") or files.exists(f"{url}/{MANIFEST}"):
        return [Input(url, "corpus", formats.digest(read_manifest(url)["shards"]))]
    names = [name[len(path) :] for name in sorted(fs.find(path))]
    corpora = (f"{output}/", *{f"{url}{posixpath.dirname(name)}/" for name in names if name.endswith(f"/{DATA_CARD}")})
    visible = [url + name for name in names if "/." not in name and files.suffix(name) in documents.SUFFIXES]
    if not (own := [name for name in visible if not name.startswith(corpora)]):  # whose reports are no documents
        raise InputError(f"{url}: is no corpus, and holds no text, Markdown or HTML; give a pattern such as '{url}/*'")
    return [Input(name, "document", files.stamp(name)) for name in own]


def _kind(url: str) -> str:
    suffix = files.suffix(url)
    if suffix in _UNREAD:
        raise InputError(f"{url}: {suffix} files are not read; save it as text, Markdown, HTML or CSV")
    return "rows" if suffix in rows.SUFFIXES else "document" if suffix in documents.SUFFIXES else "dump"
