"""Tables with a paragraph a row: JSON Lines, JSON, SQuAD's JSON, Parquet, CSV and TSV."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, NoReturn, TypeAlias

from qgcore.errors import InputError
from qgcore.inputs.row_counts import RowCounts
from qgcore.paragraph import Paragraph
from qgcore.storage import files, json_stream, parquet, tables, text_files
from qgcore.tally import Tally

SUFFIXES = (*text_files.JSON_LINES, ".json", ".parquet", ".csv", ".tsv")

_TEXT_COLUMNS = ("text", "context")
_ID_COLUMNS = ("document_id", "id")
_NO_TEXT = "no text"
_BATCH_ROWS = 256

Report: TypeAlias = Callable[[int, str], None]  # hears of a bad row's number, and of the cause


@dataclass(frozen=True)
class RowSpan:
    """A part of a table: a range of a JSON Lines file's bytes, or of a Parquet file's row groups."""

    start: int
    end: int
    first: int = 1  # the number of its first line or row
    earlier: tuple[tuple[str, int], ...] = ()  # its documents that began before it, with their rows so far


def read_paragraphs(
    url: str, name: str, text_column: str | None, tally: Tally, span: RowSpan | None = None
) -> Iterator[Paragraph]:
    """A bad row is counted, with its line. A row with no id and no title belongs to the document `name`:line."""
    unit, last_problem, any_usable = _unit(url), "", False

    def report(number: int, cause: str) -> None:
        nonlocal last_problem
        last_problem = f"{unit} {number}: {cause}"
        tally.add("paragraphs", "bad_row", example=f"{url}, {last_problem}")

    usable = usable_rows(url, text_column, report, span, count(span.first if span else 1))
    counts = RowCounts()
    counts.add(dict(span.earlier if span else ()))
    while batch := list(islice(usable, _BATCH_ROWS)):
        any_usable = True
        positions = Counter(counts.add(Counter(paragraph.document_id for _, paragraph in batch)))
        for number, paragraph in batch:
            if document := paragraph.document_id:
                yield paragraph._replace(position=positions[document])
                positions[document] += 1
            else:
                yield paragraph._replace(document_id=f"{name}:{number}")
    if any_usable or span:  # only a file that has a usable row is cut into spans
        return
    if not last_problem:
        tally.add("pages", "empty", example=url)
        return
    remedy = "name the text's column with --text-column"
    if files.suffix(url) in text_files.JSON_LINES and _NO_TEXT not in last_problem:
        remedy = "give one JSON object a line, or name a JSON list .json"
    raise InputError(f"{url}: has no usable row ({last_problem}); {remedy}")


def usable_rows(
    url: str, text_column: str | None, report: Report, span: RowSpan | None, numbers: Iterator[int]
) -> Iterator[tuple[int, Paragraph]]:
    """Each with its number, and as yet with no position. Every line or row takes the next of `numbers`."""
    columns = (tables.column_key(text_column),) if text_column else _TEXT_COLUMNS
    for number, row in _rows(url, columns, report, span, numbers):
        try:
            yield number, paragraph_of(row, "", columns)
        except InputError as error:
            report(number, str(error))


def read_strictly(url: str, other_columns: Sequence[str]) -> Iterator[Paragraph]:
    """Where nothing keeps a count, a bad row is an InputError."""

    def refuse(number: int, cause: str) -> NoReturn:
        raise InputError(f"{url}: {_unit(url)} {number}: {cause}; mend it")

    columns = (*_TEXT_COLUMNS, *other_columns)
    for number, row in _rows(url, columns, refuse, None, count(1)):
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
    named = {tables.column_key(str(key)): value for key, value in row.items() if value not in (None, "")}
    text = _first(named, columns)
    if not isinstance(text, str) or not (text := text.strip()):
        raise InputError(f"{_NO_TEXT} in a {' or '.join(columns)} field")
    try:
        title, link = str(named.get("title", "")).strip(), str(named.get("url", "")).strip()
        own_id = str(_first(named, _ID_COLUMNS)).strip()
        (text + title + own_id + link).encode()
    except UnicodeError as error:  # JSON can escape one; Parquet cannot store it
        raise InputError("half of a surrogate pair") from error
    except RecursionError as error:
        raise InputError("a field that is nested too deep") from error
    return Paragraph(title, text, "", 0, own_id or title or document, None, link or None)


def _first(named: dict[str, Any], columns: Sequence[str]) -> Any:
    for column in columns:
        if column in named:
            return named[column]
    return ""


def _rows(
    url: str, columns: Sequence[str], report: Report, span: RowSpan | None, numbers: Iterator[int]
) -> Iterator[tuple[int, Any]]:
    kind = files.suffix(url)
    if kind in text_files.JSON_LINES:
        with text_files.open_text(url, span.start, span.end) if span else text_files.open_text(url) as file:
            yield from text_files.parse_json_lines(((next(numbers), line) for line in file), report)
    elif kind == ".parquet":
        yield from ((next(numbers), row) for row in _parquet_rows(url, columns, span))
    elif kind == ".json":
        yield from ((next(numbers), row) for row in _json_rows(url))
    else:
        yield from tables.read_table(url, [columns], report)


def _parquet_rows(url: str, columns: Sequence[str], span: RowSpan | None) -> Iterator[dict[str, Any]]:
    with parquet.open_parquet(url) as file:
        wanted = {*columns, *_ID_COLUMNS, "title", "url"}
        own = [name for name in file.schema_arrow.names if tables.column_key(name) in wanted]
    return parquet.read_rows(url, own or None, range(span.start, span.end) if span else None)


def _json_rows(url: str) -> Iterator[Any]:
    """A list of rows, or of SQuAD's articles, alone or under "data"."""
    for item in json_stream.read_items(url, "data"):
        if isinstance(item, dict) and isinstance(item.get("paragraphs"), list):
            yield from ({"title": item.get("title")} | p if isinstance(p, dict) else p for p in item["paragraphs"])
        else:
            yield item
