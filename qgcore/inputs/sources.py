"""The inputs of a corpus: what kind each is, how it splits, and its paragraphs."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from qgcore.build.commit_log import WORK
from qgcore.build.settings import ExtractSettings
from qgcore.corpus.reading import DATA_CARD, MANIFEST, read_manifest, table_urls
from qgcore.corpus.schema import TABLES
from qgcore.errors import InputError
from qgcore.inputs import documents, rows
from qgcore.paragraph import Paragraph
from qgcore.storage import files, formats
from qgcore.storage.parquet import read_rows
from qgcore.tally import Tally
from qgcore.wiki.dump.splits import DumpSplit, is_index, plan_splits

_DOCUMENTS_A_SPLIT = 200
_UNREAD = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".xls", ".xlsx", ".ods")


@dataclass(frozen=True)
class Input:
    url: str
    kind: str  # dump, corpus, rows or document
    stamp: str


@dataclass(frozen=True)
class Split:
    """A part of the input that one worker reads."""

    name: str
    kind: str
    urls: tuple[str, ...]
    size: int  # bytes as stored; 0 if a server does not tell
    dump: DumpSplit | None = None
    root: str = ""  # the folder that holds all of the user's files, which their documents' ids leave out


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


def split_inputs(inputs: Sequence[Input]) -> list[Split]:
    own = posixpath.commonprefix([source.url for source in inputs if source.kind in ("rows", "document")])
    splits: list[Split] = []

    def add(kind: str, urls: Sequence[str], size: int, dump: DumpSplit | None = None) -> None:
        splits.append(Split(f"{len(splits):06}", kind, tuple(urls), size, dump, own[: own.rfind("/") + 1]))

    for kind, group in groupby(inputs, lambda source: source.kind):
        urls = [source.url for source in group]
        if kind == "corpus":
            urls = [url for folder in urls for url in table_urls(folder, "paragraphs")]
        step = _DOCUMENTS_A_SPLIT if kind == "document" else 1
        for some in (urls[at : at + step] for at in range(0, len(urls), step)):
            size = sum(map(files.size, some))
            if kind != "dump":
                add(kind, some, size)
                continue
            for dump in plan_splits(some[0]):
                add(kind, some, (dump.end or size) - dump.start, dump)
    return splits


def read_split(
    split: Split, settings: ExtractSettings, tally: Tally, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    """The paragraphs that it does not yield are counted. `on_bytes` hears of each stretch of a dump that is read."""
    fewest, most = settings.word_limits(split.kind)
    for paragraph in _paragraphs(split, settings, tally, on_bytes):
        # The wikitext cleaner leaves single spaces, which are quicker to count.
        words = paragraph.text.count(" ") + 1 if split.dump else len(paragraph.text.split())
        if fewest <= words <= most:
            yield paragraph
        else:
            tally.add("paragraphs", "too_short" if words < fewest else "too_long")


def _paragraphs(
    split: Split, settings: ExtractSettings, tally: Tally, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    for url in split.urls:
        if split.dump:
            from qgcore.wiki.articles import read_paragraphs  # the wikitext parser loads only for dumps

            yield from read_paragraphs(split.dump, tally, on_bytes)
        elif split.kind == "rows":
            yield from rows.read_paragraphs(url, url.removeprefix(split.root), settings.text_column, tally)
        elif split.kind == "document":
            yield from documents.read_paragraphs(url, url.removeprefix(split.root), tally)
        else:
            yield from (Paragraph(**row) for row in read_rows(url, list(Paragraph._fields)))
