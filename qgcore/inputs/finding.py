"""Finding the inputs of a corpus: the files that paths, patterns and folders name, and the kind of each."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qgcore.corpus.manifest import TABLES, read_manifest
from qgcore.errors import InputError
from qgcore.inputs import folders, rows
from qgcore.inputs.documents.formats import FORMATS, require_library
from qgcore.progress import log
from qgcore.storage import files, formats
from qgcore.storage.text_files import WrongEncoding
from qgcore.wiki.dump.index import is_index

PASSED_OVER = "passed_over"  # the kind of a folder's file that is only counted

_REMEDIES = {
    **dict.fromkeys((".7z", ".rar", ".tar", ".tgz"), "unpack it, and give what it holds"),
    **dict.fromkeys((".doc", ".odt", ".rtf", ".epub", ".ppt", ".pptx"), "save it as .docx, PDF, HTML or text"),
    **dict.fromkeys((".adoc", ".asciidoc", ".tex", ".org", ".ipynb"), "convert it to HTML or Markdown"),
    **dict.fromkeys((".xls", ".xlsx", ".ods"), "save it as CSV"),
}


@dataclass(frozen=True)
class Input:
    url: str
    kind: str  # dump, corpus, rows, document, gold or PASSED_OVER
    stamp: str
    checksum: str | None = None  # of its content, once a run has claimed it
    folder: str | None = None  # in which it was found, if it was not named
    reading: dict[str, Any] | None = None  # once a run has claimed it: what else decides its paragraphs


def find_inputs(patterns: Sequence[str], output: str) -> list[Input]:
    urls = dict.fromkeys(url for pattern in patterns for url in files.expand(pattern))
    if not urls:
        raise InputError("there is no input; give a dump, a folder written by `extract`, or your own text")
    found = {source.url: source for url in urls for source in _identify(url, output)}
    indexes = [url for url, source in found.items() if source.kind in ("dump", "document") and _is_index(url)]
    inputs = [source for url, source in found.items() if url not in indexes]
    if all(source.kind == PASSED_OVER for source in inputs):
        raise InputError(f"{indexes[0]}: is a dump's index; give the dump itself")
    for url in indexes:
        log.info("%s: passed over, since it is a dump's index", url)
    return sorted(inputs, key=lambda source: source.kind == PASSED_OVER)


def _identify(url: str, output: str) -> list[Input]:
    if url == output:
        raise InputError(f"{output}: is both an input and the output; choose another output folder")
    if url.startswith(tuple(f"{output}/{table}/" for table in TABLES)):
        raise InputError(f"{url}: is part of the output, which would replace it; choose another output folder")
    if not files.is_folder(url):
        return [Input(url, _kind(url), files.file_version(url))]
    if folders.is_corpus(url):
        return [Input(url, "corpus", formats.digest(read_manifest(url)["shards"]))]
    return _inputs_in(url, output)


def _inputs_in(folder: str, output: str) -> list[Input]:
    """Its documents come together, so that they share splits."""
    verdicts = {url: folders.passed_over(url, folder) for url in folders.files_in(folder, output)}
    others = [verdict for verdict in verdicts.values() if verdict]
    if len(others) == len(verdicts):
        if faults := [example for reason, example in others if reason == folders.UNREADABLE]:
            raise InputError(faults[0])
        held = f" but {len(others):,} other files, such as {others[0].example}" if others else ""
        remedy = f"for dumps, give a pattern such as '{folder}/*.xml*'"
        raise InputError(f"{folder}: is no corpus, and holds no document or table{held}; {remedy}")
    shown = folders.printable_name(folder)
    for reason, count in Counter(reason for reason, _ in others).items():
        examples = ", ".join([example for own, example in others if own == reason][:3])
        log.info("%s: passed over %d files as %s, such as %s", shown, count, reason, examples.replace(f"{shown}/", ""))
    inputs = [
        Input(url, PASSED_OVER, "", folder=folder)
        if verdict
        else Input(url, _kind(url), files.file_version(url), None, folder)
        for url, verdict in verdicts.items()
    ]
    return sorted(inputs, key=lambda source: source.kind != "document")


def _kind(url: str) -> str:
    if (suffix := files.suffix(url)) in _REMEDIES:
        raise InputError(f"{url}: {suffix} files are not read; {_REMEDIES[suffix]}")
    if suffix in FORMATS:
        require_library(url)
        return "document"
    return "rows" if suffix in rows.SUFFIXES else "dump"


def _is_index(url: str) -> bool:
    with suppress(WrongEncoding):  # an index is UTF-8, and "price-index.txt" need not be
        return is_index(url)
    return False
