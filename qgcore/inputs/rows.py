"""Tables with a paragraph a row: JSON Lines, JSON, SQuAD's JSON, Parquet, CSV and TSV."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import Any, NamedTuple, NoReturn, TypeAlias

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs import answers
from qgcore.inputs.row_counts import RowCounts
from qgcore.paragraph import Paragraph
from qgcore.storage import files, json_stream, parquet, tables, text_files

SUFFIXES = (*text_files.JSON_LINES, ".json", ".parquet", ".csv", ".tsv")

_TEXT_COLUMNS = ("text", "context")
_ID_COLUMNS = ("document_id", "id", "_id")
_NO_TEXT = "no text"
_NAME_THE_COLUMN = "name the text's column with --text-column"
_NAME_THE_ANSWERS = "check --answers-column"
_SHOWN_CHARACTERS = 60  # of an answer
_BATCH_ROWS = 256

Report: TypeAlias = Callable[[int, str], None]  # hears of a bad row's number, and of the cause


@dataclass(frozen=True)
class RowSpan:
    """A part of a table: a range of a JSON Lines file's bytes, or of a Parquet file's row groups."""

    start: int
    end: int
    first: int = 1  # the number of its first line or row
    earlier: tuple[tuple[str, int], ...] = ()  # its documents that began before it, with their rows so far


class UsableRow(NamedTuple):
    number: int
    paragraph: Paragraph  # as yet with no position
    cells: dict[str, Any]


def read_paragraphs(
    url: str,
    name: str,
    text_column: str | None,
    counters: Counters,
    span: RowSpan | None = None,
    encoding: str | None = None,
    answers_column: str | None = None,
) -> Iterator[Paragraph]:
    """A bad row is counted, with its line. A row with no id and no title belongs to the document `name`:line.

    With `answers_column`, a row that has no usable answer is counted too.
    """
    unit, last_problem, any_usable = _unit(url), "", False

    def report(number: int, cause: str) -> None:
        nonlocal last_problem
        last_problem = f"{unit} {number}: {cause}"
        counters.add("paragraphs", "bad_row", example=f"{url}, {last_problem}")

    usable = usable_rows(url, text_column, report, span, count(span.first if span else 1), encoding, answers_column)
    if answers_column:
        usable = _with_answers(usable, url, text_column, answers_column, counters, is_whole=span is None)
    counts = RowCounts()
    counts.add(dict(span.earlier if span else ()))
    while batch := list(islice(usable, _BATCH_ROWS)):
        any_usable = True
        positions = Counter(counts.add(Counter(paragraph.document_id for _, paragraph, _ in batch)))
        for number, paragraph, _ in batch:
            if document := paragraph.document_id:
                paragraph = paragraph._replace(position=positions[document])
                positions[document] += 1
            else:
                paragraph = paragraph._replace(document_id=f"{name}:{number}")
            if answers_column and not paragraph.answers:
                counters.add("paragraphs", "no_answer", example=f"{url}, {unit} {number}")
            else:
                yield paragraph
    if any_usable or span:  # only a file that has a usable row is cut into spans
        return
    if not last_problem:
        counters.add("pages", "empty", example=url)
        return
    remedy = _NAME_THE_COLUMN
    if files.suffix(url) in text_files.JSON_LINES and _NO_TEXT not in last_problem:
        remedy = "give one JSON object a line, or name a JSON list .json"
    raise InputError(f"{url}: has no usable row ({last_problem}); {remedy}")


def usable_rows(
    url: str,
    text_column: str | None,
    report: Report,
    span: RowSpan | None,
    numbers: Iterator[int],
    encoding: str | None = None,
    answers_column: str | None = None,
) -> Iterator[UsableRow]:
    """Every line or row takes the next of `numbers`."""
    columns, remedy = _text_columns(text_column), _NAME_THE_COLUMN
    wanted = [columns]
    if answers_column:
        wanted, remedy = [columns, (tables.column_key(answers_column),)], f"{_NAME_THE_ANSWERS}, or {remedy}"
    for number, row in _rows(url, wanted, report, span, numbers, encoding, remedy):
        try:
            yield UsableRow(number, paragraph_of(row, "", columns), row)
        except InputError as error:
            report(number, str(error))


def _text_columns(named: str | None) -> tuple[str, ...]:
    return (tables.column_key(named),) if named else _TEXT_COLUMNS


def _with_answers(
    usable: Iterator[UsableRow], url: str, text_column: str | None, column: str, counters: Counters, *, is_whole: bool
) -> Iterator[UsableRow]:
    """JSON has no header, so only the end of a whole file shows that no row has the column."""
    key, unit, has_column, row = tables.column_key(column), _unit(url), False, None

    def note(number: int, outcome: str, answer: str) -> None:
        example = None if outcome == answers.FOUND else f"{url}, {unit} {number}: {answer[:_SHOWN_CHARACTERS]!r}"
        counters.add("offsets" if outcome == answers.MENDED else "answers", outcome, example=example)

    for row in usable:
        has_column = has_column or any(tables.column_key(str(name)) == key for name in row.cells)
        named = _named(row.cells)
        spans = answers.answer_spans(
            named.get(key), _first(named, _text_columns(text_column)), partial(note, row.number)
        )
        yield row._replace(paragraph=row.paragraph._replace(answers=spans))
    if row and is_whole and not has_column:
        raise InputError(f"{url}: has no column {key}, among {tables.format_names(row.cells)}; {_NAME_THE_ANSWERS}")


def read_strictly(url: str, other_columns: Sequence[str]) -> Iterator[Paragraph]:
    """Where nothing keeps a count, a bad row is an InputError."""

    def refuse(number: int, cause: str) -> NoReturn:
        raise InputError(f"{url}: {_unit(url)} {number}: {cause}; mend it")

    columns = (*_TEXT_COLUMNS, *other_columns)
    for number, row in _rows(url, [columns], refuse, None, count(1), None, "rename the text's column"):
        try:
            yield paragraph_of({"text": row} if isinstance(row, str) else row, "", columns)
        except InputError as error:
            refuse(number, str(error))


def _unit(url: str) -> str:
    return "row" if files.suffix(url) in (".json", ".parquet") else "line"


def paragraph_of(row: Any, document: str, columns: Sequence[str] = _TEXT_COLUMNS) -> Paragraph:
    """`document` stands in where the row has neither an id nor a title."""
    if not isinstance(row, dict):
        raise InputError("not an object with named fields")
    named = _named(row)
    text = _first(named, columns)
    if not isinstance(text, str) or not (text := text.strip()):
        has_column = any(tables.column_key(str(key)) in columns for key in row)
        others = "" if has_column or not row else f", among {tables.format_names(row)}"
        raise InputError(f"{_NO_TEXT} in a {' or '.join(columns)} field{others}")
    try:
        title, link = _as_text(named.get("title", "")), _as_text(named.get("url", ""))
        own_id = _as_text(_first(named, _ID_COLUMNS))
        (text + title + own_id + link).encode()
    except UnicodeError as error:  # JSON can escape one; Parquet cannot store it
        raise InputError("half of a surrogate pair") from error
    except RecursionError as error:
        raise InputError("a field that is nested too deep") from error
    return Paragraph(title, text, "", 0, own_id or title or document, None, link or None)


def _named(row: dict[str, Any]) -> dict[str, Any]:
    return {tables.column_key(str(key)): value for key, value in row.items() if not _is_missing(value)}


def _is_missing(value: Any) -> bool:
    """pandas writes a missing value as NaN."""
    return value in (None, "") or (isinstance(value, float) and math.isnan(value))


def _as_text(value: Any) -> str:
    """pandas also turns the other ids of that column into floats. MongoDB writes an id as {"$oid": ...}."""
    if isinstance(value, list | dict):
        return ", ".join(map(_as_text, value.values() if isinstance(value, dict) else value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _first(named: dict[str, Any], columns: Sequence[str]) -> Any:
    for column in columns:
        if column in named:
            return named[column]
    return ""


def _rows(
    url: str,
    wanted: Sequence[Sequence[str]],
    report: Report,
    span: RowSpan | None,
    numbers: Iterator[int],
    encoding: str | None,
    remedy: str,
) -> Iterator[tuple[int, Any]]:
    """A table must have one column of each group in `wanted`, and `remedy` is for one that does not."""
    kind = files.suffix(url)
    if kind in text_files.JSON_LINES:
        start, end = (span.start, span.end) if span else (0, None)
        rows = text_files.parse_json_lines(
            (next(numbers), line) for line in text_files.read_lines(url, start, end, encoding)
        )
        yield from _reported(rows, report)
    elif kind == ".parquet":
        yield from ((next(numbers), row) for row in _parquet_rows(url, wanted, span, remedy))
    elif kind == ".json":
        yield from ((next(numbers), row) for row in _json_rows(url, encoding))
    else:
        yield from _reported(tables.read_rows(url, wanted, encoding, remedy), report)


def _reported(rows: Iterator[tuple[int, Any]], report: Report) -> Iterator[tuple[int, Any]]:
    for number, row in rows:
        if isinstance(row, text_files.BadRow):
            report(number, row.cause)
        else:
            yield number, row


def _parquet_rows(
    url: str, wanted: Sequence[Sequence[str]], span: RowSpan | None, remedy: str
) -> Iterator[dict[str, Any]]:
    with parquet.open_parquet(url) as file:
        names = file.schema_arrow.names
    for columns in wanted:
        if not any(tables.column_key(name) in columns for name in names):
            raise InputError(
                f"{url}: has no column {' or '.join(columns)}, among {tables.format_names(names)}; {remedy}"
            )
    own = [name for name in names if tables.column_key(name) in (*chain(*wanted), *_ID_COLUMNS, "title", "url")]
    return parquet.read_rows(url, own, range(span.start, span.end) if span else None)


def _json_rows(url: str, encoding: str | None) -> Iterator[Any]:
    """A list of rows, or of SQuAD's articles, alone or under "data"."""
    for item in json_stream.read_items(url, "data", encoding):
        if isinstance(item, dict) and isinstance(item.get("paragraphs"), list):
            yield from ({"title": item.get("title")} | p if isinstance(p, dict) else p for p in item["paragraphs"])
        else:
            yield item
