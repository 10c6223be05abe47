"""The paragraphs of one split."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qgcore.corpus import schema
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs import folders, gold, rows
from qgcore.inputs.choice import Choice
from qgcore.inputs.documents import paragraphs as documents
from qgcore.inputs.finding import PASSED_OVER
from qgcore.inputs.splits import Split
from qgcore.paragraph import Paragraph
from qgcore.storage.text_files import WrongEncoding

READ, UNREAD = "files_read", "files_unread"  # groups of counts by folder, for the check that most of each was read


class Reading(NamedTuple):
    text_column: str | None = None
    encoding: str | None = None
    passage_words: int = 0  # 0: each block of a document is a paragraph
    choice: Choice | None = None
    answers_column: str | None = None


def read_split(
    split: Split, reading: Reading, counters: Counters, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    """What gives no paragraph is counted. `on_bytes` hears of each stretch of a dump that is read."""
    if split.dump:
        from qgcore.wiki.articles import read_paragraphs  # the wikitext parser loads only for dumps

        yield from read_paragraphs(
            split.dump, counters, on_bytes, reading.choice.takes_page if reading.choice else None
        )
        return
    for paragraph in _read_files(split, reading, counters, on_bytes):
        if reading.choice and not reading.choice.takes_title(paragraph.title, counters):
            counters.add("paragraphs", "not_chosen")
        else:
            yield paragraph


def _read_files(
    split: Split, reading: Reading, counters: Counters, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    if split.kind == "gold":
        yield from gold.read_paragraphs(split.urls, counters)
    elif split.shard:
        yield from (Paragraph(**row) for row in split.shard.read_rows(schema.PARAGRAPHS.names[1:]))
    else:
        for url in split.urls:
            folder = next((folder for folder in split.folders if url.startswith(f"{folder}/")), None)
            yield from (
                _read_found(url, folder, split, reading, counters) if folder else _read(url, split, reading, counters)
            )
            on_bytes(0)  # shows that the worker lives


def _read(url: str, split: Split, reading: Reading, counters: Counters) -> Iterator[Paragraph]:
    name = url.removeprefix(split.root)
    try:
        if split.kind == "rows":
            yield from rows.read_paragraphs(
                url, name, reading.text_column, counters, split.rows, reading.encoding, reading.answers_column
            )
        else:
            yield from documents.read_paragraphs(url, name, counters, reading.passage_words, reading.encoding)
    except WrongEncoding as error:
        raise InputError(f"{error}, or name its encoding with --encoding, such as cp1252 or utf-16") from error


def _read_found(url: str, folder: str, split: Split, reading: Reading, counters: Counters) -> Iterator[Paragraph]:
    """A folder's file is read whole or not at all, and does not stop the others."""
    if split.kind == PASSED_OVER:
        reason, example = folders.passed_over(url, folder) or (folders.UNREADABLE, url)
        counters.add("pages", reason, example=example)
        counters.add(UNREAD, folder, reason != folders.NOT_TEXT)
        return
    try:
        if split.kind == "rows" and not split.rows:  # a table that is cut into spans has been read through already
            deque(_read(url, split, reading, Counters()), maxlen=0)
        paragraphs = _read(url, split, reading, counters)
        paragraphs = paragraphs if split.kind == "rows" else iter(list(paragraphs))
    except InputError as error:
        counters.add("pages", folders.UNREADABLE, example=str(error))
        counters.add(UNREAD, folder)
        return
    yield from paragraphs
    counters.add(READ, folder, not (split.rows and split.rows.start))
