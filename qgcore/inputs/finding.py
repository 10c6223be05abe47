"""Finding the inputs of a corpus: the files that paths, patterns and folders name, and the kind of each."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from qgcore.corpus.manifest import DATA_CARD, MANIFEST, TABLES, WORK, read_manifest
from qgcore.errors import InputError
from qgcore.inputs import documents, rows
from qgcore.progress import log
from qgcore.storage import files, formats
from qgcore.wiki.dump.index import is_index

_UNREAD = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".xls", ".xlsx", ".ods")


@dataclass(frozen=True)
class Input:
    url: str
    kind: str  # dump, corpus, rows, document or gold
    stamp: str
    checksum: str | None = None  # of its content, once a run has claimed it


def find_inputs(patterns: Sequence[str], output: str, *, dumps_only: bool) -> list[Input]:
    urls = dict.fromkeys(url for pattern in patterns for url in files.expand(pattern))
    if not urls:
        raise InputError("there is no input; give a dump, a folder written by `extract`, or your own text")
    found = dict.fromkeys(source for url in urls for source in _identify(url, output, dumps_only))
    indexes = [source.url for source in found if source.kind != "corpus" and is_index(source.url)]
    if not (inputs := [source for source in found if source.url not in indexes]):
        raise InputError(f"{indexes[0]}: is a dump's index; give the dump itself")
    for url in indexes:
        log.info("%s: passed over, since it is a dump's index", url)
    return inputs


def _identify(url: str, output: str, dumps_only: bool) -> list[Input]:
    if url == output:
        raise InputError(f"{output}: is both an input and the output; choose another output folder")
    if url.startswith(tuple(f"{output}/{table}/" for table in TABLES)):
        raise InputError(f"{url}: is part of the output, which would replace it; choose another output folder")
    if not files.is_folder(url):
        return [Input(url, "dump" if dumps_only else _kind(url), files.stamp(url))]
    if dumps_only:
        raise InputError(f"{url}: is a folder; give a dump, or a pattern such as '{url}/*.xml*'")
    if files.exists(f"{url}/{WORK}") or files.exists(f"{url}/{MANIFEST}"):
        return [Input(url, "corpus", formats.digest(read_manifest(url)["shards"]))]
    return [Input(name, "document", files.stamp(name)) for name in _documents_in(url, output)]


def _documents_in(folder: str, output: str) -> list[str]:
    """Less hidden files, and the reports of corpora."""
    urls = files.walk(folder)
    corpora = (f"{output}/", *(url.removesuffix(DATA_CARD) for url in urls if posixpath.basename(url) == DATA_CARD))
    urls = [url for url in urls if not url.startswith(corpora)]
    others = [url for url in urls if files.suffix(url) not in documents.SUFFIXES]
    if "://" not in folder:
        for url in others:
            files.info(url)  # refuses a broken link, which may have led to a folder of documents
    if len(others) == len(urls):
        remedy = f"give a pattern such as '{folder}/*'"
        raise InputError(f"{folder}: is no corpus, and holds no text, Markdown or HTML; {remedy}")
    if others:
        log.info(
            "%s: passed over %d files that are no text, Markdown or HTML, such as %s", folder, len(others), others[0]
        )
    return [url for url in urls if files.suffix(url) in documents.SUFFIXES]


def _kind(url: str) -> str:
    suffix = files.suffix(url)
    if suffix in _UNREAD:
        raise InputError(f"{url}: {suffix} files are not read; save it as text, Markdown, HTML or CSV")
    return "rows" if suffix in rows.SUFFIXES else "document" if suffix in documents.SUFFIXES else "dump"
