"""From paragraphs to scored candidate pairs: the generator, then the reader and the gate."""

from collections.abc import Callable, Sequence

from qgcore.build.job import Generation
from qgcore.corpus import schema
from qgcore.datasets.queries import Query
from qgcore.pairs import filters
from qgcore.pairs.judging import Row, draft_of, provenance
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.generation import PivotQuestion, generate
from qgcore.pivot.metadata import folder_of
from qgcore.runtime import device


class PairMaker:
    """Holds the models. Inference changes nothing in them, so a process's threads can share one."""

    def __init__(self, generation: Generation) -> None:
        self.settings = generation.settings
        self.hardware = hardware = device.choose(self.settings.device, allow_int8=True)
        self.model = load_model(folder_of(generation.model.name), generation.backbone).place(hardware, merge=True)
        self.reader, self.tagger, self.gate = None, None, None
        if generation.reader:
            from qgcore.reader.prediction import load_reader  # transformers takes seconds to import

            self.reader = load_reader(generation.reader, hardware)
        if generation.tagger:
            from qgcore.pivot.decode.entities import Tagger

            self.tagger = Tagger(generation.tagger, hardware)
        if generation.gate:
            from qgcore.gate.model import Gate

            self.gate = Gate(generation.gate.name, device.choose(self.settings.device))

    def candidates(
        self, paragraphs: Sequence[Row], on_progress: Callable[[float], None] = lambda _: None
    ) -> list[list[Row]]:
        """Each paragraph's, not yet judged."""
        found: list[list[Row]] = [[] for _ in paragraphs]
        texts = [paragraph["text"] for paragraph in paragraphs]
        for batch in generate(self.model, texts, self.settings, self.tagger.entities(texts) if self.tagger else None):
            rows = [_row(paragraphs[candidate.paragraph], candidate) for candidate in batch.questions]
            self._score([row for row in rows if filters.is_well_formed(draft_of(row), self.settings)])
            for candidate, row in zip(batch.questions, rows, strict=True):
                found[candidate.paragraph].append(row)
            on_progress(batch.paragraphs)
        return found

    def _score(self, rows: list[Row]) -> None:
        if self.reader:
            from qgcore.reader.prediction import predict

            answers = predict(self.reader, [(row["question"], row["context"]) for row in rows])
            for row, answer in zip(rows, answers, strict=True):
                agreement = filters.round_trip_f1(row["answers"]["text"][0], answer.text)
                row["scores"] |= {"round_trip": agreement, "reader_confidence": answer.confidence}
        if self.gate:
            for row, score in zip(rows, self.gate.scores([Query(row["question"]) for row in rows]), strict=True):
                row["scores"]["standalone"] = score


def _row(paragraph: Row, candidate: PivotQuestion) -> Row:
    own_scores = {"pivot": candidate.pivot_probability, "question": candidate.question_score}
    return {
        "id": schema.pair_id(paragraph["id"], candidate.start, candidate.end, candidate.question),
        "question": candidate.question,
        "answers": {"text": [paragraph["text"][candidate.start : candidate.end]], "answer_start": [candidate.start]},
        **provenance(paragraph),
        "scores": dict.fromkeys(schema.SCORES) | own_scores,
        "reason": None if candidate.finished else "cut_off",
    }
