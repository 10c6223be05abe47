"""Tables with a paragraph a row: JSON Lines, JSON, SQuAD's JSON, Parquet, CSV and TSV."""

import math
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.answers import locate_answers
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, PASSAGE_WORDS, Paragraph, Span
from qgcore.redaction import redact, redact_link
from qgcore.storage import files, json_stream, parquet, tables, text_files
from qgcore.storage.text_files import BadRow
from qgcore.text import passage_spans

SUFFIXES = (*text_files.JSON_LINES, ".json", ".parquet", ".csv", ".tsv")

_TEXT_COLUMNS = ("text", "context")
_ID_COLUMNS = ("document_id", "id", "_id")
_NAME_THE_COLUMN = "name the text's column with --text-column"
_CHECK_THE_ANSWERS = "check --answers-column"
_SHOWN_CHARACTERS = 60  # of an answer
_BATCH_ROWS = 256
_BATCH_CHARACTERS = 10_000_000


@dataclass(frozen=True)
class TableOptions:
    """How to read a table."""

    text_column: str | None = None
    encoding: str | None = None
    answers_column: str | None = None
    passage_words: int = PASSAGE_WORDS  # of the passages into which a long row is cut

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (tables.column_key(self.text_column),) if self.text_column else _TEXT_COLUMNS


@dataclass(frozen=True)
class RowSpan:
    """A part of a table: a range of a JSON Lines file's bytes, or of a Parquet file's row groups."""

    start: int
    end: int
    first: int = 1  # the number of its first line or row
    earlier: tuple[tuple[str, int], ...] = ()  # its documents that began before it, with their paragraphs so far


@dataclass(frozen=True)
class MissingText(BadRow):
    """A row that has no text's field, as when the column has another name."""


@dataclass(frozen=True)
class EmptyText(MissingText):
    """A row whose text is blank. Tables often have some, so it is counted apart from the bad rows."""


class Row(NamedTuple):
    """One row of a table."""

    number: int  # of its first line, or of the row where a file has no lines
    content: Paragraph | BadRow  # a paragraph has no position yet, and its document's id may be empty
    cells: Any


class DocumentLengths:
    """The number of paragraphs so far of each document in a table, in which every row may be a document.

    A document takes 12 bytes, a tenth of what it would in a dict: a 64-bit hash of its id, and a count.
    """

    def __init__(self) -> None:
        # Sorted hashes with their counts. Each run is under half as long as the one before, so there are few.
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, lengths: Mapping[str, int]) -> dict[str, int]:
        """Count more paragraphs, and return the earlier counts of the documents that already had some."""
        hashes = np.fromiter(map(hash, lengths), np.int64)
        added = np.fromiter(lengths.values(), np.int32)
        earlier = np.zeros_like(added)
        for run_hashes, run_counts in self._runs:
            places = run_hashes.searchsorted(hashes)
            is_known = run_hashes.take(places, mode="clip") == hashes
            earlier[is_known] = run_counts[places[is_known]]
            run_counts[places[is_known]] += added[is_known]
        is_new = earlier == 0
        if is_new.any():
            self._add_run(hashes[is_new], added[is_new])
        return {document: length for document, length in zip(lengths, earlier.tolist(), strict=True) if length}

    def _add_run(self, hashes: np.ndarray, counts: np.ndarray) -> None:
        while self._runs and len(self._runs[-1][0]) <= 2 * len(hashes):
            older_hashes, older_counts = self._runs.pop()
            hashes = np.concatenate([older_hashes, hashes])
            counts = np.concatenate([older_counts, counts])
        order = hashes.argsort()
        self._runs.append((hashes[order], counts[order]))


# A table as the input of a corpus


def read_paragraphs(
    url: str, name: str, options: TableOptions, counters: Counters, span: RowSpan | None = None
) -> Generator[Paragraph, None, int]:
    """Yield the paragraphs of a table or of a span of it, count what gives none, and return the number of rows.

    A row with no id and no title belongs to the document `name`:line. A long row gives several passages.
    """
    place = f"{redact(url)}, {_unit(url)}"
    total_rows = 0
    last_usable: Row | None = None
    last_skipped: Row | None = None
    has_answers_column = False
    lengths = DocumentLengths()
    lengths.add(dict(span.earlier if span else ()))
    for batch in _batches(read_rows(url, options, span, count(span.first if span else 1))):
        total_rows += len(batch)
        passages: list[tuple[int, Paragraph]] = []
        for row in batch:
            if isinstance(row.content, BadRow):
                reason = "empty_text" if isinstance(row.content, EmptyText) else "bad_row"
                counters.add("paragraphs", reason, example=f"{place} {row.number}: {row.content.cause}")
                last_skipped = row
                continue
            last_usable = row
            paragraph = row.content
            if options.answers_column:
                has_answers_column = has_answers_column or _has_column(row.cells, [options.answers_column])
                paragraph = paragraph._replace(answers=_answer_spans(row, options, counters, place))
            if len(paragraph.text) <= MAX_PARAGRAPH_CHARACTERS:
                passages.append((row.number, paragraph))
            else:
                counters.add("split", "long_row", example=f"{place} {row.number}")
                passages += [(row.number, passage) for passage in _split_long_row(paragraph, options.passage_words)]
        for number, passage in _with_positions(passages, name, lengths):
            if options.answers_column and not passage.answers:
                counters.add("paragraphs", "no_answer", example=f"{place} {number}")
            else:
                yield passage

    if span:  # only a file that has a usable row is cut into spans
        return total_rows
    if last_usable and options.answers_column and not has_answers_column:  # JSON has no header to show this sooner
        columns = tables.format_names(last_usable.cells)
        key = tables.column_key(options.answers_column)
        raise InputError(f"{url}: has no column {key}, among {columns}; {_CHECK_THE_ANSWERS}")
    if last_skipped and not last_usable:
        raise _no_usable_row(url, last_skipped)
    if not total_rows:
        counters.add("pages", "empty", example=redact(url))
    return total_rows


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """Group rows, since their documents are looked up many at a time."""
    while True:
        batch = []
        characters = 0
        for row in islice(rows, _BATCH_ROWS):
            batch.append(row)
            characters += len(row.content.text) if isinstance(row.content, Paragraph) else 0
            if characters > _BATCH_CHARACTERS:
                break
        if not batch:
            return
        yield batch


def _with_positions(
    passages: list[tuple[int, Paragraph]], name: str, lengths: DocumentLengths
) -> Iterator[tuple[int, Paragraph]]:
    """Number a batch's passages within their documents. Each comes with its row's number."""
    positions = lengths.add(Counter(passage.document_id for _, passage in passages))
    for number, passage in passages:
        document_id = passage.document_id or f"{name}:{number}"
        position = positions.get(document_id, 0)
        positions[document_id] = position + 1
        yield number, passage._replace(document_id=document_id, position=position)


def _answer_spans(row: Row, options: TableOptions, counters: Counters, place: str) -> tuple[Span, ...]:
    """Locate a row's answers, and count each under its outcome."""
    cells = _filled_cells(row.cells)
    located = locate_answers(cells.get(tables.column_key(options.answers_column)), _first(cells, options.text_columns))
    for answer in located:
        example = f"{place} {row.number}: {answer.text[:_SHOWN_CHARACTERS]!r}"
        counters.add("answers", answer.outcome, example=None if answer.span else example)
        if answer.was_repaired:
            counters.add("offsets", "mended", example=example)
    return tuple(answer.span for answer in located if answer.span)


def _split_long_row(paragraph: Paragraph, passage_words: int) -> Iterator[Paragraph]:
    """Cut a row that is too long for the models into passages, each with the answers that lie in it."""
    for start, end in passage_spans(paragraph.text, passage_words, MAX_PARAGRAPH_CHARACTERS, paragraph.answers):
        answers = tuple((first - start, last - start) for first, last in paragraph.answers if start <= first < end)
        if end > start:
            yield paragraph._replace(text=paragraph.text[start:end], answers=answers)


def _no_usable_row(url: str, row: Row) -> InputError:
    assert isinstance(row.content, BadRow)
    remedy = _NAME_THE_COLUMN
    if files.suffix(url) in text_files.JSON_LINES and not isinstance(row.content, MissingText):
        remedy = "give one JSON object a line, or name a JSON list .json"
    return InputError(f"{url}: has no usable row ({_unit(url)} {row.number}: {row.content.cause}); {remedy}")


# Rows


def read_rows(url: str, options: TableOptions, span: RowSpan | None, numbers: Iterator[int]) -> Iterator[Row]:
    """Yield each row of a table or of a span of it, bad ones too. Every line or row takes the next of `numbers`."""
    columns = options.text_columns
    required = [columns]
    remedy = _NAME_THE_COLUMN
    if options.answers_column:
        required.append((tables.column_key(options.answers_column),))
        remedy = f"{_CHECK_THE_ANSWERS}, or {remedy}"
    for number, cells in _records(url, required, span, numbers, options.encoding, remedy):
        content = _parse_row(cells, columns)
        if isinstance(content, Paragraph) and len(content.text) > text_files.MAX_ROW_CHARACTERS:
            raise text_files.row_too_long(url)
        yield Row(number, content, cells)


def read_strictly(url: str, *, every_text_column: bool = False) -> Iterator[Paragraph]:
    """Yield the paragraphs of a table of passages. Nothing keeps a count here, so a bad row is an InputError.

    With `every_text_column`, a row that has both a `text` and a `context` gives a paragraph for each.
    """
    columns = (*_TEXT_COLUMNS, "passage_text", "passage")
    for number, cells in _records(url, [columns], None, count(1), None, "rename the text's column"):
        content = _parse_row({"text": cells} if isinstance(cells, str) else cells, columns)
        if isinstance(content, BadRow):
            raise InputError(f"{url}: {_unit(url)} {number}: {content.cause}; fix it")
        yield content
        if every_text_column and isinstance(cells, dict):
            others = (_parse_row(cells, [column]) for column in columns)
            yield from (other for other in others if isinstance(other, Paragraph) and other != content)


def paragraph_of(cells: Any, fallback_id: str) -> Paragraph:
    """Make a paragraph of one row. `fallback_id` is its document's id if it has neither an id nor a title."""
    content = _parse_row(cells, _TEXT_COLUMNS)
    if isinstance(content, BadRow):
        raise InputError(content.cause)
    return content._replace(document_id=content.document_id or fallback_id)


def _parse_row(cells: Any, text_columns: Sequence[str]) -> Paragraph | BadRow:
    if isinstance(cells, BadRow):
        return cells
    if not isinstance(cells, dict):
        return BadRow("not an object with named fields")
    filled = _filled_cells(cells)
    text = _first(filled, text_columns)
    if not isinstance(text, str) or not text.strip():
        cause = f"no text in a {' or '.join(text_columns)} field"
        if not _has_column(cells, text_columns):
            return MissingText(f"{cause}, among {tables.format_names(cells)}" if cells else cause)
        return EmptyText(cause) if isinstance(text, str) else MissingText(cause)
    try:
        title = _as_text(filled.get("title", ""))
        link = redact_link(_as_text(filled.get("url", "")))
        document_id = redact_link(_as_text(_first(filled, _ID_COLUMNS)))
        (text + title + document_id + link).encode()
    except UnicodeError:  # JSON can escape one; Parquet cannot store it
        return BadRow("half of a surrogate pair")
    except RecursionError:
        return BadRow("a field that is nested too deep")
    return Paragraph(title, text.strip(), "", 0, document_id or title, None, link or None)


def _has_column(cells: dict[str, Any], names: Sequence[str]) -> bool:
    return not set(map(tables.column_key, names)).isdisjoint(tables.column_key(str(name)) for name in cells)


def _filled_cells(cells: dict[str, Any]) -> dict[str, Any]:
    """Return the cells that have a value, by `column_key`. pandas writes a missing value as NaN."""
    return {
        tables.column_key(str(name)): value
        for name, value in cells.items()
        if value not in (None, "") and not (isinstance(value, float) and math.isnan(value))
    }


def _first(cells: dict[str, Any], columns: Sequence[str]) -> Any:
    for column in columns:
        if column in cells:
            return cells[column]
    return ""


def _as_text(value: Any) -> str:
    """Spell an id or a title. pandas makes floats of a column's ids if one is missing; MongoDB writes {"$oid": ...}."""
    if isinstance(value, list | dict):
        return ", ".join(map(_as_text, value.values() if isinstance(value, dict) else value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


# Formats


def _unit(url: str) -> str:
    return "row" if files.suffix(url) in (".json", ".parquet") else "line"


def _records(
    url: str,
    required: tables.RequiredColumns,
    span: RowSpan | None,
    numbers: Iterator[int],
    encoding: str | None,
    remedy: str,
) -> Iterator[tuple[int, Any]]:
    """Yield each row's number with its value or a BadRow. `remedy` is for a table that lacks a required column."""
    suffix = files.suffix(url)
    if suffix in text_files.JSON_LINES:
        lines = text_files.read_lines(url, span.start if span else 0, span.end if span else None, encoding)
        return text_files.parse_json_lines((next(numbers), line) for line in lines)
    if suffix == ".parquet":
        return ((next(numbers), row) for row in _parquet_rows(url, required, span, remedy))
    if suffix == ".json":
        return ((next(numbers), row) for row in _json_rows(url, encoding))
    return tables.read_rows(url, required, encoding, remedy)


def _parquet_rows(
    url: str, required: tables.RequiredColumns, span: RowSpan | None, remedy: str
) -> Iterator[dict[str, Any]]:
    with parquet.open_parquet(url) as file:
        names = file.schema_arrow.names
    for group in required:
        if not any(tables.column_key(name) in group for name in names):
            raise InputError(f"{url}: has no column {' or '.join(group)}, among {tables.format_names(names)}; {remedy}")
    used = [name for name in names if tables.column_key(name) in (*chain(*required), *_ID_COLUMNS, "title", "url")]
    return parquet.read_rows(url, used, range(span.start, span.end) if span else None)


def _json_rows(url: str, encoding: str | None) -> Iterator[Any]:
    """Yield the rows of a list, or the paragraphs of a list of SQuAD's articles. It may stand under "data"."""
    for item in json_stream.read_items(url, "data", encoding):
        if not (isinstance(item, dict) and isinstance(item.get("paragraphs"), list)):
            yield item
            continue
        for paragraph in item["paragraphs"]:
            yield {"title": item.get("title")} | paragraph if isinstance(paragraph, dict) else paragraph
