"""Cutting the inputs of a corpus into splits, which workers read apart."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from qgcore.corpus.shard_files import ShardFile, table_files
from qgcore.inputs.finding import PASSED_OVER, Input, require_text_name
from qgcore.inputs.row_spans import SizedSpan, plan_spans
from qgcore.inputs.rows import RowSpan
from qgcore.redaction import redact
from qgcore.storage import files
from qgcore.wiki.dump.splits import DumpSplit, plan_splits

# A split of documents is closed at either limit.
_MAX_DOCUMENTS = 200
_MAX_DOCUMENT_BYTES = 4 << 20


@dataclass(frozen=True)
class Split:
    """A part of the input that one worker reads."""

    name: str
    kind: str
    urls: tuple[str, ...]
    size: int  # bytes as stored; 0 if a server does not tell
    dump: DumpSplit | None = None
    root: str = ""  # the folder that holds all of the user's files, which their documents' ids leave out
    rows: RowSpan | None = None  # None: all of a table's
    shard: ShardFile | None = None  # of a corpus
    folders: tuple[str, ...] = ()  # in which its files were found, if they were not named
    passed_over: tuple[Input, ...] = ()  # the files that it only counts


SpanPlanner = Callable[[Input, str | None], list[SizedSpan]]  # it takes a table and the name of its text's column


def _count_rows(table: Input, text_column: str | None) -> list[SizedSpan]:
    return plan_spans(table.url, text_column)


def split_inputs(inputs: Sequence[Input], text_column: str | None, planner: SpanPlanner = _count_rows) -> list[Split]:
    """Plan the splits, in the order of the inputs. This reads a little of a dump, and all of a large table."""
    root = _common_folder([redact(source.url) for source in inputs if source.kind in ("rows", "document")])
    folder_of = {source.url: source.folder for source in inputs}
    splits: list[Split] = []
    for kind, sources in groupby(inputs, lambda source: source.kind):
        for split in _splits_of_kind(kind, list(sources), text_column, planner):
            folders = tuple(dict.fromkeys(filter(None, map(folder_of.get, split.urls))))
            splits.append(replace(split, name=f"{len(splits):06}", root=root, folders=folders))
    return splits


def _splits_of_kind(kind: str, sources: list[Input], text_column: str | None, planner: SpanPlanner) -> Iterator[Split]:
    """Yield the splits of consecutive inputs of one kind, as yet without names."""
    urls = tuple(source.url for source in sources)
    if kind == PASSED_OVER:
        yield Split("", kind, (), 0, passed_over=tuple(sources))
    elif kind == "gold":
        yield Split("", kind, urls, sum(map(files.size, urls)))
    elif kind == "document":
        yield from _document_splits(urls)
    else:
        for source in sources:
            yield from _file_splits(source, text_column, planner)


def _document_splits(urls: Sequence[str]) -> Iterator[Split]:
    start = size = 0
    for end, url in enumerate(urls, 1):
        size += files.size(url)
        if end == len(urls) or end - start == _MAX_DOCUMENTS or size >= _MAX_DOCUMENT_BYTES:
            yield Split("", "document", tuple(urls[start:end]), size)
            start = end
            size = 0


def _file_splits(source: Input, text_column: str | None, planner: SpanPlanner) -> list[Split]:
    kind = source.kind
    url = source.url
    if kind == "corpus":
        return [Split("", kind, (file.url,), file.size or 0, shard=file) for file in table_files(url, "paragraphs")]
    size = files.size(url)
    if kind == "dump":
        return [Split("", kind, (url,), (part.end or size) - part.start, dump=part) for part in plan_splits(url)]
    spans = [Split("", kind, (url,), span_size, rows=span) for span, span_size in planner(source, text_column)]
    return spans or [Split("", kind, (url,), size)]


def _common_folder(urls: list[str]) -> str:
    prefix = posixpath.commonprefix(urls)
    root = prefix[: prefix.rfind("/") + 1]
    for url in urls:
        require_text_name(url, root)
    return root
