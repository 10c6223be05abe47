"""From paragraphs to kept and rejected pairs: the generator, then the reader, then the filters."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from qgcore import device
from qgcore.corpus import filters, schema
from qgcore.corpus.job import Generation
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.generation import Candidate, generate
from qgcore.pivot.record import folder_of
from qgcore.tally import Tally

Row = dict[str, Any]


class PairMaker:
    """Holds the models. Inference changes nothing in them, so a process's threads can share one."""

    def __init__(self, generation: Generation) -> None:
        self.settings = generation.settings
        hardware = device.choose(self.settings.device)
        self.model = load_model(folder_of(generation.model.name), generation.backbone).place(hardware, merge=True)
        self.reader = None
        if generation.reader:
            from qgcore.reader.prediction import load_reader  # transformers takes seconds to import

            self.reader = load_reader(generation.reader, hardware)

    def make(self, paragraphs: pa.Table, tally: Tally, on_progress: Callable[[float], None]) -> dict[str, pa.Table]:
        """The `pairs` and `rejected` tables, in the order of the paragraphs and of the answers within each."""
        rows, texts = paragraphs.to_pylist(), paragraphs["text"].to_pylist()
        found = defaultdict(list)
        for batch in generate(self.model, texts, self.settings):
            drafts = [
                filters.Draft(c.question, texts[c.paragraph][c.start : c.end], c.finished) for c in batch.candidates
            ]
            confidences = self._read(drafts, [texts[c.paragraph] for c in batch.candidates])
            for index, (candidate, draft) in enumerate(zip(batch.candidates, drafts, strict=True)):
                pair = _pair(rows[candidate.paragraph], candidate, draft, confidences.get(index))
                found[candidate.paragraph].append((draft, pair))
            on_progress(batch.paragraphs)

        kept: list[Row] = []
        rejected: list[Row] = []
        for index in sorted(found):
            reasons = filters.judge([draft for draft, _ in found[index]], self.settings)  # likeliest pivot first
            judged = zip((pair for _, pair in found[index]), reasons, strict=True)
            for pair, reason in sorted(judged, key=lambda item: item[0]["answers"]["answer_start"]):
                (rejected if reason else kept).append({**pair, "reason": reason})
                tally.add("pairs", reason or "kept")
        with_pairs = len({pair["paragraph_id"] for pair in kept})
        tally.add("coverage", "with_pairs", with_pairs)
        tally.add("coverage", "all_rejected", len(found) - with_pairs)
        tally.add("coverage", "no_pivot", len(rows) - len(found))
        return {
            "pairs": pa.Table.from_pylist(kept, schema.PAIRS),
            "rejected": pa.Table.from_pylist(rejected, schema.REJECTED),
        }

    def _read(self, drafts: list[filters.Draft], contexts: list[str]) -> dict[int, float]:
        """Set each well-formed draft's round trip, and return the reader's confidence by the draft's index."""
        if self.reader is None:
            return {}
        from qgcore.reader.prediction import predict

        scored = [index for index, draft in enumerate(drafts) if filters.is_well_formed(draft, self.settings)]
        answers = predict(self.reader, [(drafts[index].question, contexts[index]) for index in scored])
        for index, answer in zip(scored, answers, strict=True):
            drafts[index].round_trip = filters.round_trip_f1(drafts[index].answer, answer.text)
        return {index: answer.confidence for index, answer in zip(scored, answers, strict=True)}


def _pair(paragraph: Row, candidate: Candidate, draft: filters.Draft, confidence: float | None) -> Row:
    return {
        "id": schema.pair_id(paragraph["id"], candidate.start, candidate.end, candidate.question),
        "title": paragraph["title"],
        "context": paragraph["text"],
        "question": candidate.question,
        "answers": {"text": [draft.answer], "answer_start": [candidate.start]},
        "paragraph_id": paragraph["id"],
        "document_id": paragraph["document_id"],
        "url": paragraph["url"],
        "scores": {
            "pivot": candidate.pivot_probability,
            "question": candidate.question_score,
            "round_trip": draft.round_trip,
            "reader_confidence": confidence,
        },
    }
