"""Direct answers (the paper's Figure 2): the gate, then a reader over the passages, then one answer or none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from qgcore.datasets.marco import Record
from qgcore.datasets.queries import Query
from qgcore.errors import InputError
from qgcore.gate.model import Gate
from qgcore.metrics.answers import answer_tokens, token_f1
from qgcore.progress import Progress
from qgcore.reader.prediction import load_reader, predict
from qgcore.runtime import devices
from qgcore.storage import hub

MAX_PASSAGE_CHARACTERS = 1_000_000  # summed over one query's passages

_FIELDS = ("query", "answer", "reason", "gate_score", "confidence", "passage", "passage_index", "answer_start")


class Answerer:
    """A reader behind a gate. With "none" for the gate, every query reaches the reader."""

    def __init__(self, reader: str, gate: str, device_name: str) -> None:
        hardware = devices.choose(device_name)
        self._gate = None if gate == "none" else Gate(gate, hardware)
        self._reader = load_reader(hub.pin(reader), hardware)
        self._reader.windowing = replace(self._reader.windowing, question_tokens=None)  # a query may be long

    def answers(
        self, queries: Sequence[Query], min_confidence: float, progress: Progress | None = None
    ) -> list[dict[str, Any]]:
        """Answer each query from its passages. A result without an answer has a reason."""
        for query in queries:
            if sum(map(len, query.passages or ())) > MAX_PASSAGE_CHARACTERS:
                limit = f"{MAX_PASSAGE_CHARACTERS:,}"
                raise InputError(f"{query.text!r} has over {limit} characters of passages; give fewer")
        scores = self._gate.scores(queries) if self._gate else [None] * len(queries)
        results = []
        for query, score in zip(queries, scores, strict=True):
            result: dict[str, Any] = dict.fromkeys(_FIELDS) | {"query": query.text, "gate_score": score}
            if self._gate and score is not None and score < self._gate.threshold:
                result["reason"] = "unanswerable_query"
            else:
                result |= self._read_passages(query, min_confidence)
            results.append(result)
            if progress:
                progress.advance(1)
        return results

    def _read_passages(self, query: Query, min_confidence: float) -> dict[str, Any]:
        passages = query.passages or ()
        spans = predict(self._reader, [(query.text, passage) for passage in passages])
        if not any(span.text for span in spans):
            return {"reason": "no_passages"}
        answered = [index for index, span in enumerate(spans) if span.margin > self._reader.no_answer_threshold]
        if not answered:
            return {"reason": "no_answer"}
        best_index = max(answered, key=lambda index: spans[index].logit)
        best = spans[best_index]
        if best.confidence < min_confidence:
            return {"reason": "low_confidence", "confidence": best.confidence}
        return {
            "answer": best.text,
            "confidence": best.confidence,
            "passage": passages[best_index],
            "passage_index": best_index,
            "answer_start": best.start,
        }


def summarize_answers(records: Sequence[Record], results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Compare direct answers with those of MS MARCO's judges, in percent, over the queries that both answered."""
    summary: dict[str, Any] = {"queries": len(records), **Counter(result["reason"] or "answered" for result in results)}
    judged = [(record, result) for record, result in zip(records, results, strict=True) if record.answers is not None]
    unanswerable = [result for record, result in judged if not record.answers]
    if unanswerable:
        answered = sum(result["reason"] is None for result in unanswerable)
        summary["judged_unanswerable"] = {"queries": len(unanswerable), "answered": answered}
    scores = [_score_answer(record, result) for record, result in judged if record.answers and result["answer"]]
    if scores:
        summary |= {name: 100 * fmean(row[name] for row in scores) for name in scores[0]}
    return summary


def _score_answer(record: Record, result: dict[str, Any]) -> dict[str, float]:
    predicted = answer_tokens(result["answer"])
    golds = [answer_tokens(answer) for answer in record.answers or ()]
    index = result["passage_index"]
    return {
        "exact_match": float(predicted in golds),
        "f1": max(token_f1(predicted, gold) for gold in golds),
        "in_a_selected_passage": float(any(record.selected[index : index + 1])),
    }
