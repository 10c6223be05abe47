"""Tables with a paragraph a row: JSON Lines, JSON, SQuAD's JSON, Parquet, CSV and TSV."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from qgcore.errors import InputError
from qgcore.paragraph import Paragraph
from qgcore.storage import files, parquet, tables, text_files
from qgcore.tally import Tally

SUFFIXES = (*text_files.JSON_LINES, ".json", ".parquet", ".csv", ".tsv")

_TEXT_COLUMNS = ("text", "context")
_ID_COLUMNS = ("document_id", "id")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can escape one; Parquet cannot store it


def read_paragraphs(url: str, name: str, text_column: str | None, tally: Tally) -> Iterator[Paragraph]:
    """A bad row is counted, with its line. A row with no id and no title belongs to the document `name`:line."""
    columns = (tables.column_key(text_column),) if text_column else _TEXT_COLUMNS
    unit, problems = _unit(url), list[str]()

    def report(number: int, cause: str) -> None:
        problems[1:] = [f"{unit} {number}: {cause}"]
        tally.add("paragraphs", "bad_row", example=f"{url}, {problems[-1]}")

    positions: Counter[str] = Counter()
    for number, row in _rows(url, columns, report):
        try:
            paragraph = paragraph_of(row, "", columns)
        except InputError as error:
            report(number, str(error))
            continue
        if document := paragraph.document_id:
            yield paragraph._replace(position=positions[document])
        else:
            yield paragraph._replace(document_id=f"{name}:{number}")
        positions[document] += 1
    if problems and not positions:
        raise InputError(f"{url}: has no usable row ({problems[0]}); name the text's column with --text-column")


def read_strictly(url: str, other_columns: Sequence[str]) -> Iterator[Paragraph]:
    """Where nothing keeps a count, a bad row is an InputError."""

    def refuse(number: int, cause: str) -> NoReturn:
        raise InputError(f"{url}: {_unit(url)} {number}: {cause}; mend it")

    for number, row in _rows(url, columns := (*_TEXT_COLUMNS, *other_columns), refuse):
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
    text = next((named[column] for column in columns if column in named), None)
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"no text in a {' or '.join(columns)} field")
    own_id = next((named[column] for column in _ID_COLUMNS if column in named), "")
    values = [str(value).strip() for value in (text, named.get("title", ""), own_id, named.get("url", ""))]
    if any(map(_HALF_A_CHARACTER.search, values)):
        raise InputError("half of a surrogate pair")
    text, title, own_id, link = values
    return Paragraph(title, text, "", 0, own_id or title or document, None, link or None)


def _rows(url: str, columns: Sequence[str], report: Callable[[int, str], None]) -> Iterator[tuple[int, Any]]:
    kind = files.suffix(url)
    if kind in text_files.JSON_LINES:
        return _json_lines(url, report)
    if kind == ".json":
        return enumerate(_json_rows(url), 1)
    if kind != ".parquet":
        return tables.read_table(url, [columns], report)
    with parquet.open_parquet(url) as file:
        wanted = {*columns, *_ID_COLUMNS, "title", "url"}
        own = [name for name in file.schema_arrow.names if tables.column_key(name) in wanted]
    return enumerate(parquet.read_rows(url, own or None), 1)


def _json_lines(url: str, report: Callable[[int, str], None]) -> Iterator[tuple[int, Any]]:
    with text_files.open_text(url) as file:
        yield from text_files.parse_json_lines(enumerate(file, 1), report)


def _json_rows(url: str) -> Iterator[Any]:
    """A list of rows, or of SQuAD's articles, alone or under "data"."""
    stored = text_files.read_json(url)
    items = stored.get("data") if isinstance(stored, dict) else stored
    if not isinstance(items, list):
        raise InputError(f"{url}: is neither a list of rows nor in SQuAD's format; name JSON Lines .jsonl")
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("paragraphs"), list):
            yield from ({"title": item.get("title")} | p if isinstance(p, dict) else p for p in item["paragraphs"])
        else:
            yield item
