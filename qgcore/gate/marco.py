"""MS MARCO's QnA records, and how direct answers compare with those of its judges."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from qgcore import files, tables
from qgcore.errors import InputError
from qgcore.evaluation.answers import answer_tokens, token_f1
from qgcore.gate.queries import Query, query_of, rows_of

_NO_ANSWER = "No Answer Present."  # version 2.1's; 1.1 has an empty list


class Record(NamedTuple):
    query: Query
    answers: list[str] | None  # None if it has not been judged
    selected: list[bool]  # the passages that the judge used


def read_records(url: str) -> list[Record]:
    """From JSON Lines, or from version 2.1's one object of columns."""
    if files.suffix(url) in files.JSON_LINES:
        rows = list(rows_of(url, []))
    elif isinstance(stored := files.read_json(url), dict) and all(isinstance(c, dict) for c in stored.values()):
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
        marks = passages.get("is_selected", ())
    else:
        marks = [isinstance(passage, dict) and passage.get("is_selected") for passage in passages or ()]
    return Record(query, answers, [tables.yes_or_no(str(mark or 0), f"{place}: is_selected") for mark in marks])


def summary(records: Sequence[Record], results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Scores are in percent, over the queries that both the judges and the reader answered."""
    found: dict[str, Any] = {"queries": len(records), **Counter(result["reason"] or "answered" for result in results)}
    pairs = [(record, result) for record, result in zip(records, results, strict=True) if record.answers is not None]
    if unanswerable := [result for record, result in pairs if not record.answers]:
        found["judged_unanswerable"] = {
            "queries": len(unanswerable),
            "answered": sum(not r["reason"] for r in unanswerable),
        }
    if both := [_compared(record, result) for record, result in pairs if record.answers and result["answer"]]:
        names = "exact_match", "f1", "in_a_selected_passage"
        found |= {name: 100 * fmean(column) for name, column in zip(names, zip(*both, strict=True), strict=True)}
    return found


def _compared(record: Record, result: dict[str, Any]) -> tuple[bool, float, bool]:
    own, golds = answer_tokens(result["answer"]), list(map(answer_tokens, record.answers or ()))
    at = result["passage_index"]
    return own in golds, max(token_f1(own, gold) for gold in golds), any(record.selected[at : at + 1])
