"""Finding the inputs of a corpus: the files that paths, patterns and folders name, and the kind of each."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qgcore.corpus.manifest import DATA_CARD, MANIFEST, REPORT, TABLES, WORK, read_manifest
from qgcore.errors import InputError
from qgcore.inputs import rows
from qgcore.inputs.documents.formats import FORMATS, require_library
from qgcore.progress import log
from qgcore.storage import files, formats, outputs
from qgcore.storage.text_files import WrongEncoding
from qgcore.wiki.dump.cirrus import is_cirrus_dump
from qgcore.wiki.dump.index import is_index

PASSED_OVER = "passed_over"  # the kind of a file that is only counted

# Why a file is passed over. Only the last two are a loss.
HIDDEN = "hidden_file"
OTHER_CORPUS = "other_corpus"
DRAFT = "draft"
NOT_TEXT = "not_text"
OTHER_FORMAT = "other_format"
UNREADABLE = "unreadable"

_REMEDIES = {
    **dict.fromkeys((".7z", ".rar", ".tar", ".tgz"), "unpack it, and give what it holds"),
    **dict.fromkeys((".doc", ".odt", ".rtf", ".ppt", ".pptx"), "save it as .docx, PDF, HTML or text"),
    **dict.fromkeys((".adoc", ".asciidoc", ".tex", ".org"), "convert it to HTML or Markdown"),
    **dict.fromkeys((".xls", ".xlsx", ".ods"), "save it as CSV"),
}
_NOT_TEXT_NAME = re.compile(
    r".*\.(?:a?png|avif|bmp|gif|heic|ico|jpe?g|svgz?|tiff?|webp|eps|psd|drawio|excalidraw|dot|puml|mmd"
    r"|avi|m4[av]|mkv|mov|mp[34]|ogg|wav|webm|cast|eot|[ot]tf|woff2?"
    r"|s?css|sass|less|[cm]?[jt]sx?|map|vue|svelte|astro|wasm|webmanifest|j2|jinja2?|inv|doctree|pickle|[mp]o|pot"
    r"|py[ci]?|sh|bat|ps1|c|cc|cpp|h|hpp|cs|go|java|kt|php|rb|rs|sql|swift|cfg|conf|ini|lock|toml|ya?ml)"
    r"|~\$.*|makefile|dockerfile|gemfile|cname|sitemap\.xml|(?:robots|cmakelists|constraints|[\w-]*requirements[\w-]*)\.txt"
    r"|(?:package(?:-lock)?|[jt]sconfig|manifest|search_index|_\w+)\.json"
)
_DRAFTS = "/_drafts/"  # the folder that Jekyll does not publish
_SHARD = rf"(?:{'|'.join(TABLES)})/shard-\d{{6,}}\.parquet"
_TOP_FILES = "|".join(map(re.escape, (MANIFEST, REPORT, DATA_CARD, WORK)))
_CORPUS_FILE = re.compile(rf"(?P<corpus>.*?)/(?:(?P<shard>{_SHARD})|{_TOP_FILES})")  # a path that a job writes
_README = "/README.md"
_DATA_CARD_LINE = re.compile(rb"^Built on \S+ by pivotqa ", re.MULTILINE)


@dataclass(frozen=True)
class Input:
    """A file, or a corpus's folder, that a job reads."""

    url: str
    kind: str  # dump, corpus, rows, document, gold or PASSED_OVER
    stamp: str  # its `files.file_version`
    checksum: str | None = None  # of its content, once a run has claimed it
    folder: str | None = None  # in which it was found, if it was not named
    # Once a run has claimed it, what else decides its paragraphs. If it is passed over, the `reason` and an `example`.
    reading: dict[str, Any] | None = None


def find_inputs(patterns: Sequence[str], output: str) -> list[Input]:
    """Expand paths, globs and folders. Files that are passed over come last. The output's own files are left out."""
    if not patterns:
        raise InputError("there is no input; give a dump, a folder written by `extract`, or your own text")
    by_url = {source.url: source for pattern in patterns for source in _inputs_of_pattern(pattern, output)}
    indexes = [url for url, source in by_url.items() if source.kind in ("dump", "document") and _is_dump_index(url)]
    inputs = [source for url, source in by_url.items() if url not in indexes]
    if all(source.kind == PASSED_OVER for source in inputs):
        if indexes:
            raise InputError(f"{indexes[0]}: is a dump's index; give the dump itself")
        raise InputError(f"{patterns[0]}: matches nothing but drafts and the output; check the pattern")
    for url in indexes:
        log.info("%s: passed over, since it is a dump's index", url)
    return sorted(inputs, key=lambda source: source.kind == PASSED_OVER)


def is_corpus(folder: str) -> bool:
    """Tell whether a job wrote a folder. A web site may have a manifest.json too."""
    names = files.listing(folder).keys()
    return WORK in names or (MANIFEST in names and bool(names & {DATA_CARD, *TABLES} or len(names) == 1))


def require_text_name(url: str, root: str) -> None:
    """Refuse a name that is not UTF-8 after `root`, since that part becomes a document's id."""
    name = url.removeprefix(root)
    if printable_name(name) != name:
        raise InputError(f"{printable_name(url)}: its name is not UTF-8; rename it")


def printable_name(url: str) -> str:
    """Escape the bytes of a file's name that are not UTF-8."""
    return url.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _inputs_of_pattern(pattern: str, output: str) -> list[Input]:
    matches = files.search_pattern(pattern)
    is_glob = matches.urls != [files.absolute(pattern)]
    inputs = [_passed_over(url, None, HIDDEN) for url in matches.hidden if not _is_output_file(url, output)]
    urls = [url for url in matches.urls if not _is_output_file(url, output)]
    if not urls:
        raise InputError(f"{pattern}: is part of the output, which would replace it; choose another output folder")
    for url in urls:
        if _DRAFTS in f"{url}/" and _DRAFTS not in f"{files.absolute(pattern)}/":
            inputs += [_passed_over(draft, None, DRAFT) for draft in files.walk(url) or [url]]
        elif is_glob and posixpath.basename(url).startswith("~$"):  # Word's lock on an open document
            inputs.append(_passed_over(url, None, NOT_TEXT))
        elif not files.is_folder(url):
            inputs.append(Input(url, _kind(url), files.file_version(url)))
        elif is_glob and (outputs.is_same_file(url, output) or outputs.is_inside(url, output)):
            inputs += _inputs_in_folder(url, output)  # a rerun's pattern takes in the output that the first run made
        elif outputs.is_same_file(url, output):
            raise InputError(f"{output}: is both an input and the output; choose another output folder")
        elif is_corpus(url):
            inputs.append(Input(url, "corpus", formats.digest(read_manifest(url)["shards"])))
        else:
            folder_inputs = _inputs_in_folder(url, output)
            _require_readable_file(url, folder_inputs)
            inputs += folder_inputs
    return inputs


def _is_output_file(url: str, output: str) -> bool:
    if url.endswith(_README):
        return outputs.is_same_file(url.removesuffix(_README), output) and _is_data_card(url)
    match = _CORPUS_FILE.fullmatch(url)
    return bool(match and outputs.is_same_file(match["corpus"], output))


def _is_data_card(readme: str) -> bool:
    """Tell whether a README in a corpus's folder is pivotqa's. The user's own is a document like any other."""
    return bool(_DATA_CARD_LINE.search(files.read_bytes(readme)))


def _inputs_in_folder(folder: str, output: str) -> list[Input]:
    """Classify a folder's files. Its documents come first, so that they share splits.

    Of the output, or another corpus within the folder, only the files that a job writes are left out.
    """
    matches = files.search_folder(folder)
    job_files = {match[0]: match for match in map(_CORPUS_FILE.fullmatch, matches.urls + matches.hidden) if match}
    corpora = {match["corpus"] for url, match in job_files.items() if match["shard"] or url.endswith((DATA_CARD, WORK))}
    corpora.discard(folder)
    output_names = {match["corpus"] for match in job_files.values() if outputs.is_same_file(match["corpus"], output)}
    left_out = {url for url, match in job_files.items() if match["corpus"] in corpora | output_names}
    readmes = {corpus + _README for corpus in corpora | output_names}.intersection(matches.urls)
    left_out.update(filter(_is_data_card, readmes))

    inputs = [_classify(url, folder) for url in matches.urls if url not in left_out]
    inputs += [_passed_over(url, folder, OTHER_CORPUS) for url in sorted(corpora - output_names)]
    inputs += [_passed_over(url, folder, HIDDEN) for url in matches.hidden if url not in left_out]
    _log_passed_over(folder, inputs)
    return sorted(inputs, key=lambda source: source.kind != "document")


def _classify(url: str, folder: str) -> Input:
    """Decide, short of reading it, whether a file in a folder is read."""
    suffix = files.suffix(url)
    is_local = "://" not in url
    try:
        if is_local:
            files.info(url)  # refuses a broken link, which may have led to a folder of documents
        if _DRAFTS in url.removeprefix(folder):
            return _passed_over(url, folder, DRAFT)
        if _NOT_TEXT_NAME.fullmatch(posixpath.basename(url).lower().removesuffix(".gz")):
            return _passed_over(url, folder, NOT_TEXT)
        if suffix not in FORMATS and suffix not in rows.SUFFIXES:
            return _passed_over(url, folder, OTHER_FORMAT)
        require_text_name(url, folder)
        if is_local and not (os.path.isfile(url) and os.access(url, os.R_OK)):
            raise InputError(f"{url}: cannot be opened; check its permissions")
        return Input(url, _kind(url), files.file_version(url), folder=folder)
    except InputError as error:
        return _passed_over(url, folder, UNREADABLE, str(error))


def _passed_over(url: str, folder: str | None, reason: str, example: str | None = None) -> Input:
    return Input(url, PASSED_OVER, "", None, folder, {"reason": reason, "example": printable_name(example or url)})


def _examples_by_reason(inputs: list[Input]) -> dict[str, list[str]]:
    examples = defaultdict(list)
    for source in inputs:
        if source.kind == PASSED_OVER and source.reading:
            examples[source.reading["reason"]].append(source.reading["example"])
    return examples


def _log_passed_over(folder: str, inputs: list[Input]) -> None:
    shown = printable_name(folder)
    for reason, examples in _examples_by_reason(inputs).items():
        names = ", ".join(examples[:3]).replace(f"{shown}/", "")
        log.info("%s: passed over %d files as %s, such as %s", shown, len(examples), reason, names)


def _require_readable_file(folder: str, inputs: list[Input]) -> None:
    if any(source.kind != PASSED_OVER for source in inputs):
        return
    faults = _examples_by_reason(inputs).get(UNREADABLE)
    if faults:
        raise InputError(faults[0])
    others = f" but {len(inputs):,} other files, such as {printable_name(inputs[0].url)}" if inputs else ""
    remedy = f"for dumps, give a pattern such as '{folder}/*.xml*'"
    raise InputError(f"{folder}: is no corpus, and holds no document or table{others}; {remedy}")


def _kind(url: str) -> str:
    suffix = files.suffix(url)
    if suffix in FORMATS:
        require_library(url)
        return "document"
    if suffix in _REMEDIES:
        raise InputError(f"{url}: {suffix} files are not read; {_REMEDIES[suffix]}")
    if is_cirrus_dump(url):
        return "dump"
    return "rows" if suffix in rows.SUFFIXES else "dump"


def _is_dump_index(url: str) -> bool:
    with suppress(WrongEncoding):  # an index is UTF-8, and "price-index.txt" need not be
        return is_index(url)
    return False
