"""The paper's Figure 2: the gate, then a reader over the passages, then one direct answer or none."""

from collections.abc import Sequence
from typing import Any

from qgcore.datasets.queries import Query
from qgcore.errors import InputError, require_share
from qgcore.gate.model import Gate
from qgcore.progress import Progress
from qgcore.reader.prediction import load_reader, predict
from qgcore.runtime import devices
from qgcore.storage import hub

MAX_PASSAGE_CHARACTERS = 1_000_000  # of one query, in all


class Answerer:
    def __init__(self, reader: str, gate: str, device_name: str) -> None:
        """`gate` may be "none"."""
        hardware = devices.choose(device_name)
        self._gate = None if gate == "none" else Gate(gate, hardware)
        self._reader = load_reader(hub.pin(reader), hardware)

    def answers(
        self, queries: Sequence[Query], min_confidence: float, progress: Progress | None = None
    ) -> list[dict[str, Any]]:
        require_share(min_confidence=min_confidence)
        for query in queries:
            if sum(map(len, query.passages or ())) > MAX_PASSAGE_CHARACTERS:
                raise InputError(
                    f"{query.text!r} has over {MAX_PASSAGE_CHARACTERS:,} characters of passages; give fewer"
                )
        scores = self._gate.scores(queries) if self._gate else [None] * len(queries)
        found = []
        for query, score in zip(queries, scores, strict=True):
            result = {"query": query.text, "answer": None, "reason": None, "gate_score": score}
            result |= dict.fromkeys(("confidence", "passage", "passage_index", "answer_start"))
            stopped = self._gate and score is not None and score < self._gate.about.threshold
            found.append(result | ({"reason": "unanswerable_query"} if stopped else self._read(query, min_confidence)))
            if progress:
                progress.advance(1)
        return found

    def _read(self, query: Query, min_confidence: float) -> dict[str, Any]:
        passages = query.passages or ()
        spans = predict(self._reader, [(query.text, passage) for passage in passages])
        if not any(span.text for span in spans):
            return {"reason": "no_passages"}
        if not (answering := [at for at, span in enumerate(spans) if span.margin > self._reader.no_answer_threshold]):
            return {"reason": "no_answer"}
        index = max(answering, key=lambda at: spans[at].logit)
        best = spans[index]
        if best.confidence < min_confidence:
            return {"reason": "low_confidence", "confidence": best.confidence}
        place = {"passage": passages[index], "passage_index": index, "answer_start": best.start}
        return {"answer": best.text, "confidence": best.confidence, **place}
