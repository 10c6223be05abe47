"""Files of queries, with labels or without: CSV, TSV and JSON Lines, or a query a line."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from qgcore.errors import InputError
from qgcore.storage import files, tables, text_files

MAX_QUERY_CHARACTERS = 1000

_QUERY_COLUMNS = ("query", "question", "text")
_ID_COLUMNS = ("query_id", "id")
_LABEL_COLUMNS = ("answerable", "label", "answerability")
_CLASS_NAMES = {"answerable": True, "unanswerable": False, "not_answerable": False}
_TABLE_SUFFIXES = (".json", *text_files.JSON_LINES, ".csv", ".tsv")


class Query(NamedTuple):
    """A search query, with any passages that were retrieved for it."""

    text: str
    passages: tuple[str, ...] | None = None  # the search engine's, best first
    id: str = ""


class Labelled(NamedTuple):
    """A query, and whether it can be answered directly."""

    query: Query
    answerable: bool
    group: str  # scores are also given for each group


def read_queries(url: str) -> list[Query]:
    """Read a table of queries, or a text file with one a line."""
    if files.suffix(url) in _TABLE_SUFFIXES:
        queries = [query_of(row, place) for place, row in read_rows(url, [_QUERY_COLUMNS])]
    else:
        lines = enumerate(text_files.read_lines(url), 1)
        queries = [query_of({"query": line}, f"{url}: line {number}") for number, line in lines if line.strip()]
    if not queries:
        raise InputError(f"{url}: holds no queries; give one a line")
    return queries


def read_labels(url: str, known: Sequence[Query] = ()) -> list[Labelled]:
    """Read labelled queries of both classes. A row may name one of the `known` queries by its id, without a text."""
    if files.suffix(url) not in _TABLE_SUFFIXES:
        raise InputError(f"{url}: is not named .csv, .tsv or .jsonl; save the labels as one of those")
    by_id = {query.id: query for query in known if query.id}
    labelled = []
    for place, row in read_rows(url, [(*_QUERY_COLUMNS, "query_id"), _LABEL_COLUMNS]):
        query_id = _first_cell(row, _ID_COLUMNS)
        if _first_cell(row, _QUERY_COLUMNS) or not query_id:
            query = query_of(row, place)
        elif query_id in by_id:
            query = by_id[query_id]
        else:
            raise InputError(f"{place}: has only the id {query_id}; give --queries a file with that id and its query")
        label = _first_cell(row, _LABEL_COLUMNS)
        answerable = _CLASS_NAMES.get(tables.column_key(label))
        if answerable is None:
            answerable = tables.yes_or_no(label, f"{place}: the label")
        labelled.append(Labelled(query, answerable, _first_cell(row, ["group"])))
    if not labelled:
        raise InputError(f"{url}: has no queries; give some of both classes")
    if len({row.answerable for row in labelled}) == 1:
        only_class = "answerable" if labelled[0].answerable else "unanswerable"
        raise InputError(f"{url}: has only {only_class} queries; give some of both classes")
    return labelled


def read_rows(url: str, required: tables.RequiredColumns) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row of a table of queries, after its place for a message."""
    suffix = files.suffix(url)
    if suffix == ".json":
        raise InputError(f"{url}: is not read as .json; give a query a line, and name the file .jsonl")
    rows = text_files.read_json_lines(url) if suffix in text_files.JSON_LINES else tables.read_table(url, required)
    for line, row in rows:
        if not isinstance(row, dict):
            raise InputError(f'{url}: line {line} is not an object; write it as {{"query": ...}}')
        yield f"{url}: line {line}", {tables.column_key(key): value for key, value in row.items()}


def query_of(row: dict[str, Any], place: str) -> Query:
    """Validate a row and make a query of it. `place` names the row in a message."""
    text = " ".join(_first_cell(row, _QUERY_COLUMNS).encode(errors="replace").decode().split())
    if not text:
        raise InputError(f"{place}: the query is empty; write one")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise InputError(f"{place}: the query has over {MAX_QUERY_CHARACTERS:,} characters; shorten it")
    return Query(text, _passages(row.get("passages"), place), _first_cell(row, _ID_COLUMNS))


def _passages(cell: Any, place: str) -> tuple[str, ...] | None:
    """Read a list of texts or of MS MARCO's objects, Hugging Face's columns of them, or a text with one a line."""
    if cell in (None, ""):
        return None
    if isinstance(cell, str):
        cell = cell.splitlines()
    elif isinstance(cell, dict):
        cell = cell.get("passage_text")
    texts = []
    for passage in cell if isinstance(cell, list | tuple) else [cell]:
        text = passage.get("passage_text", passage.get("text")) if isinstance(passage, dict) else passage
        if not isinstance(text, str):
            raise InputError(f"{place}: the passages are not texts; give a list of strings")
        texts.append(text.encode(errors="replace").decode())
    return tuple(texts)


def _first_cell(row: dict[str, Any], columns: Sequence[str]) -> str:
    return next((str(row[name]).strip() for name in columns if row.get(name) not in (None, "")), "")
