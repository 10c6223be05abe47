"""How direct answers compare with those of MS MARCO's judges."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from qgcore.datasets.marco import Record
from qgcore.metrics.answers import answer_tokens, token_f1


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
