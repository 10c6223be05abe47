"""Reading the paragraphs of one split that the user wants, and counting the others."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs import finding, gold, rows
from qgcore.inputs.choice import Choice, Criterion
from qgcore.inputs.documents.paragraphs import body, read_document
from qgcore.inputs.exclusion import BY_TEXT, Exclusions
from qgcore.inputs.splits import Split
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, PASSAGE_WORDS, Paragraph
from qgcore.redaction import redact
from qgcore.storage.text_files import WrongEncoding
from qgcore.text import count_words
from qgcore.wiki.dump.pages import Page
from qgcore.wiki.errors import DamagedDump


class ReadOptions(NamedTuple):
    """How to read a split, and which of its paragraphs to keep."""

    text_column: str | None = None
    encoding: str | None = None
    answers_column: str | None = None
    passage_words: int = 0  # 0: each block of a document is a paragraph
    min_words: float = 0
    max_words: float = math.inf
    choice: Choice | None = None
    exclusions: Exclusions | None = None
    keep_all: bool = False  # whether existing pairs keep their paragraphs at any length, and their repeats


@dataclass
class SplitReport:
    """What reading a split found, beside its paragraphs and its counts. `asdict` gives plain JSON values."""

    damage: list[str] = field(default_factory=list)  # why a dump ended early
    table_rows: int = 0  # bad ones too
    chosen_by: list[Criterion] = field(default_factory=list)
    files_read: dict[str, int] = field(default_factory=dict)  # by folder
    files_unread: dict[str, list[str]] = field(default_factory=dict)  # by folder, the cause for each
    documents: list[dict[str, Any]] = field(default_factory=list)  # each one's DocumentSummary


class SplitReader:
    """Reads one split. Its `report` is complete once `paragraphs()` has been read to the end.

    `on_bytes` hears of each stretch of a dump that is read, and of each file, which shows that the worker lives.
    """

    def __init__(self, split: Split, options: ReadOptions, counters: Counters, on_bytes: Callable[[int], None]) -> None:
        self.report = SplitReport()
        self._split = split
        self._options = options
        self._counters = counters
        self._on_bytes = on_bytes
        self._chosen_by: set[Criterion] = set()

    def paragraphs(self) -> Iterator[Paragraph]:
        """Yield the paragraphs to keep, in order."""
        paragraphs = self._read_dump() if self._split.dump else filter(self._is_chosen, self._read_files())
        if not self._options.keep_all:
            paragraphs = filter(self._has_wanted_length, paragraphs)
        if self._options.exclusions:
            paragraphs = self._without_excluded(paragraphs, self._options.exclusions)
        yield from paragraphs
        self.report.chosen_by = sorted(self._chosen_by)

    # Reading

    def _read_dump(self) -> Iterator[Paragraph]:
        from qgcore.wiki.articles import read_paragraphs  # the wikitext parser loads only for dumps

        assert self._split.dump
        takes_page = self._takes_page if self._options.choice else None
        try:
            yield from read_paragraphs(self._split.dump, self._counters, self._on_bytes, takes_page)
        except DamagedDump as error:  # what came before it is kept, so that --allow-partial need not read it again
            self.report.damage.append(redact(str(error)))

    def _read_files(self) -> Iterator[Paragraph]:
        split = self._split
        if split.kind == finding.PASSED_OVER:
            self._count_passed_over()
        elif split.kind == "gold":
            yield from gold.read_paragraphs(split.urls, self._counters, self._options.keep_all)
        elif split.shard:
            for row in split.shard.read_rows():
                del row["id"]
                yield Paragraph(**row)
        else:
            for url in split.urls:
                folder = next((folder for folder in split.folders if url.startswith(f"{folder}/")), None)
                yield from self._read_folder_file(url, folder) if folder else self._read_file(url)
                self._on_bytes(0)

    def _count_passed_over(self) -> None:
        for source in self._split.passed_over:
            assert source.reading
            reason = source.reading["reason"]
            example = redact(source.reading["example"])
            if reason in (finding.HIDDEN, finding.OTHER_CORPUS):
                self._counters.add("left_out", reason)
                continue
            self._counters.add("pages", reason, example=example)
            if reason in (finding.OTHER_FORMAT, finding.UNREADABLE) and source.folder:
                cause = f"{example}: this format is not read" if reason == finding.OTHER_FORMAT else example
                self.report.files_unread.setdefault(source.folder, []).append(cause)

    def _read_folder_file(self, url: str, folder: str) -> Iterator[Paragraph]:
        """Read a file that was found in a folder whole or not at all, so that it does not stop the others."""
        span = self._split.rows
        try:
            if self._split.kind == "document":
                paragraphs = iter(list(self._read_file(url)))
            else:
                paragraphs = self._read_file(url)
                if not span:  # a table that is cut into spans has been read through already
                    deque(SplitReader(self._split, self._options, Counters(), self._on_bytes)._read_file(url), maxlen=0)
        except InputError as error:
            self._counters.add("pages", finding.UNREADABLE, example=redact(str(error)))
            self.report.files_unread.setdefault(folder, []).append(redact(str(error)))
            return
        yield from paragraphs
        if not span or span.start == 0:
            self.report.files_read[folder] = self.report.files_read.get(folder, 0) + 1

    def _read_file(self, url: str) -> Iterator[Paragraph]:
        options = self._options
        name = redact(url).removeprefix(self._split.root)
        try:
            if self._split.kind == "rows":
                table_rows = yield from self._read_table(url, name)
                self.report.table_rows += table_rows
            else:
                document = read_document(url, name, self._counters, options.passage_words, options.encoding)
                self.report.documents.append(document.summary._asdict())
                yield from document.paragraphs
        except WrongEncoding as error:
            raise InputError(f"{error}, or name its encoding with --encoding, such as cp1252 or utf-16") from error

    def _read_table(self, url: str, name: str) -> Generator[Paragraph, None, int]:
        options = self._options
        passage_words = options.passage_words or PASSAGE_WORDS
        table_options = rows.TableOptions(options.text_column, options.encoding, options.answers_column, passage_words)
        return rows.read_paragraphs(url, name, table_options, self._counters, self._split.rows)

    # Choosing

    def _takes_page(self, page: Page) -> bool:
        assert self._options.choice
        criteria = self._options.choice.met_by_page(page)
        self._chosen_by.update(criteria)
        return bool(criteria)

    def _is_chosen(self, paragraph: Paragraph) -> bool:
        if not self._options.choice:
            return True
        criteria = self._options.choice.met_by_title(paragraph.title)
        self._chosen_by.update(criteria)
        if not criteria:
            self._counters.add("paragraphs", "not_chosen")
        return bool(criteria)

    def _has_wanted_length(self, paragraph: Paragraph) -> bool:
        text = body(paragraph) if self._split.kind == "document" else paragraph.text
        words = count_words(text, single_spaced=bool(self._split.dump))
        if words < self._options.min_words:
            self._counters.add("paragraphs", "too_short")
            return False
        if words > self._options.max_words or len(paragraph.text) > MAX_PARAGRAPH_CHARACTERS:
            self._counters.add("paragraphs", "too_long")
            return False
        return True

    def _without_excluded(self, paragraphs: Iterator[Paragraph], exclusions: Exclusions) -> Iterator[Paragraph]:
        """Leave out what --exclude names. A paragraph waits for the next, since a cut may part a test text."""
        waiting: Paragraph | None = None
        waiting_reason = None
        for paragraph in paragraphs:
            is_article = bool(self._split.dump) or paragraph.revision_id is not None
            reason = exclusions.reason(paragraph.title, paragraph.text, is_article=is_article)
            is_next = waiting and waiting.document_id == paragraph.document_id and not is_article
            if waiting and is_next and exclusions.index.is_cut_between(waiting.text, body(paragraph)):
                waiting_reason = waiting_reason or BY_TEXT
                reason = reason or BY_TEXT
            yield from self._unless_excluded(waiting, waiting_reason)
            waiting = paragraph
            waiting_reason = reason
        yield from self._unless_excluded(waiting, waiting_reason)

    def _unless_excluded(self, paragraph: Paragraph | None, reason: str | None) -> Iterator[Paragraph]:
        if reason:
            self._counters.add("paragraphs", reason)
        elif paragraph:
            yield paragraph
