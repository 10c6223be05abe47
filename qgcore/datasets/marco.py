"""MS MARCO's QnA records."""

from typing import Any, NamedTuple

from qgcore.datasets.queries import Query, query_of, read_rows
from qgcore.errors import InputError
from qgcore.storage import files, tables, text_files

_NO_ANSWER = "No Answer Present."  # version 2.1's; 1.1 has an empty list


class Record(NamedTuple):
    """A query with its passages, and what a judge made of them."""

    query: Query
    answers: list[str] | None  # None if it has not been judged
    selected: list[bool]  # for each passage, whether the judge used it


def read_records(url: str) -> list[Record]:
    """Read JSON Lines, or version 2.1's one object of columns."""
    rows = list(read_rows(url, [])) if files.suffix(url) in text_files.JSON_LINES else _rows_of_columns(url)
    if not rows:
        raise InputError(f"{url}: holds no records; give a .jsonl file with `query` and `passages` on each line")
    return [_record(row, place) for place, row in rows]


def _rows_of_columns(url: str) -> list[tuple[str, dict[str, Any]]]:
    columns = text_files.read_json(url)
    if not isinstance(columns, dict) or not all(isinstance(column, dict) for column in columns.values()):
        return []
    return [
        (f"{url}: record {key}", {name: column.get(key) for name, column in columns.items()})
        for key in columns.get("query", ())
    ]


def _record(row: dict[str, Any], place: str) -> Record:
    query = query_of(row, place)
    if query.passages is None:
        raise InputError(f"{place}: has no `passages`; add them")
    answers = row.get("answers")
    if answers is not None:
        answers = answers if isinstance(answers, list) else [answers]
        answers = [str(answer) for answer in answers if answer not in ("", _NO_ANSWER)]
    passages = row["passages"]
    if isinstance(passages, dict):
        marks = passages.get("is_selected") or []
        if not isinstance(marks, list):
            raise InputError(f"{place}: is_selected is not a list; give a 0 or a 1 for each passage")
    else:
        marks = [isinstance(passage, dict) and passage.get("is_selected") for passage in passages]
    return Record(query, answers, [tables.yes_or_no(str(mark or 0), f"{place}: is_selected") for mark in marks])
