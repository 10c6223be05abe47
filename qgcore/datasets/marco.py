"""MS MARCO's QnA records."""

from typing import Any, NamedTuple

from qgcore.datasets.queries import Query, query_of, rows_of
from qgcore.errors import InputError
from qgcore.storage import files, tables, text_files

_NO_ANSWER = "No Answer Present."  # version 2.1's; 1.1 has an empty list


class Record(NamedTuple):
    query: Query
    answers: list[str] | None  # None if it has not been judged
    selected: list[bool]  # the passages that the judge used


def read_records(url: str) -> list[Record]:
    """From JSON Lines, or from version 2.1's one object of columns."""
    if files.suffix(url) in text_files.JSON_LINES:
        rows = list(rows_of(url, []))
    elif isinstance(stored := text_files.read_json(url), dict) and all(isinstance(c, dict) for c in stored.values()):
        rows = [(f"{url}: record {k}", {n: c.get(k) for n, c in stored.items()}) for k in stored.get("query", ())]
    else:
        rows = []
    if not rows:
        raise InputError(f"{url}: holds no records; give a .jsonl file with `query` and `passages` on each line")
    return [_record(row, place) for place, row in rows]


def _record(row: dict[str, Any], place: str) -> Record:
    query, answers, passages = query_of(row, place), row.get("answers"), row.get("passages")
    if query.passages is None:
        raise InputError(f"{place}: has no `passages`; add them")
    if answers is not None:
        listed = answers if isinstance(answers, list) else [answers]
        answers = [str(answer) for answer in listed if answer not in ("", _NO_ANSWER)]
    if isinstance(passages, dict):
        if not isinstance(marks := passages.get("is_selected") or [], list):
            raise InputError(f"{place}: is_selected is not a list; give a 0 or a 1 for each passage")
    else:
        marks = [isinstance(passage, dict) and passage.get("is_selected") for passage in passages or ()]
    return Record(query, answers, [tables.yes_or_no(str(mark or 0), f"{place}: is_selected") for mark in marks])
