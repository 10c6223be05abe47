"""Files of queries, with labels or without: CSV, TSV and JSON Lines, or a query a line."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from qgcore.errors import InputError
from qgcore.storage import files, tables, text_files

MAX_QUERY_CHARACTERS = 1000

_QUERY, _ID, _LABEL = ("query", "question", "text"), ("query_id", "id"), ("answerable", "label", "answerability")
_CLASSES = {"answerable": True, "unanswerable": False, "not_answerable": False}
_TABLES = (".json", *text_files.JSON_LINES, ".csv", ".tsv")


class Query(NamedTuple):
    text: str
    passages: tuple[str, ...] | None = None  # the search engine's, best first
    id: str = ""


class Labelled(NamedTuple):
    query: Query
    answerable: bool
    group: str  # scores are also given for each


def read_queries(url: str) -> list[Query]:
    if files.suffix(url) in _TABLES:
        queries = [query_of(row, place) for place, row in rows_of(url, [_QUERY])]
    else:
        with text_files.open_text(url) as lines:
            queries = [query_of({"query": q}, f"{url}: line {at}") for at, q in enumerate(lines, 1) if q.strip()]
    if not queries:
        raise InputError(f"{url}: holds no queries; give one a line")
    return queries


def read_labels(url: str, known: Sequence[Query] = ()) -> list[Labelled]:
    """A row may name one of the `known` queries by its id, in place of a text."""
    if files.suffix(url) not in _TABLES:
        raise InputError(f"{url}: is not named .csv, .tsv or .jsonl; save the labels as one of those")
    by_id, labelled = {query.id: query for query in known if query.id}, []
    for place, row in rows_of(url, [(*_QUERY, "query_id"), _LABEL]):
        if _first(row, _QUERY) or not (own_id := _first(row, _ID)):
            query = query_of(row, place)
        elif own_id in by_id:
            query = by_id[own_id]
        else:
            raise InputError(f"{place}: has only the id {own_id}; give --queries a file with that id and its query")
        label = _first(row, _LABEL)
        answerable = _CLASSES.get(tables.column_key(label))
        if answerable is None:
            answerable = tables.yes_or_no(label, f"{place}: the label")
        labelled.append(Labelled(query, answerable, _first(row, ["group"])))
    if len(classes := {row.answerable for row in labelled}) < 2:
        found = f"only {'' if True in classes else 'un'}answerable queries" if classes else "no queries"
        raise InputError(f"{url}: has {found}; give some of both classes")
    return labelled


def rows_of(url: str, wanted: Sequence[Sequence[str]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row, with its place for a message."""
    if (kind := files.suffix(url)) == ".json":
        raise InputError(f"{url}: is not read as .json; give a query a line, and name the file .jsonl")
    rows = text_files.read_json_lines(url) if kind in text_files.JSON_LINES else tables.read_table(url, wanted)
    for line, row in rows:
        if not isinstance(row, dict):
            raise InputError(f'{url}: line {line} is not an object; write it as {{"query": ...}}')
        yield f"{url}: line {line}", {tables.column_key(key): value for key, value in row.items()}


def query_of(row: dict[str, Any], place: str) -> Query:
    if not (text := " ".join(_first(row, _QUERY).encode(errors="replace").decode().split())):
        raise InputError(f"{place}: the query is empty; write one")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise InputError(f"{place}: the query has over {MAX_QUERY_CHARACTERS:,} characters; shorten it")
    return Query(text, _passages(row.get("passages"), place), _first(row, _ID))


def _passages(given: Any, place: str) -> tuple[str, ...] | None:
    """Texts, or MS MARCO's objects, or Hugging Face's columns of them. In a cell, one a line."""
    if given in (None, ""):
        return None
    if isinstance(given, str | dict):
        given = given.splitlines() if isinstance(given, str) else given.get("passage_text")
    listed = given if isinstance(given, list | tuple) else [given]
    texts: list[Any] = [p.get("passage_text", p.get("text")) if isinstance(p, dict) else p for p in listed]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place}: the passages are not texts; give a list of strings")
    return tuple(text.encode(errors="replace").decode() for text in texts)


def _first(row: dict[str, Any], names: Sequence[str]) -> str:
    return next((str(row[name]).strip() for name in names if row.get(name) not in (None, "")), "")
