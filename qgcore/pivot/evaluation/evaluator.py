"""Judging a generator on gold questions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from qgcore.datasets.squad import Question
from qgcore.errors import InputError
from qgcore.metrics import kinds, pivots
from qgcore.metrics.answers import answer_tokens
from qgcore.metrics.overlap import overlap_scores, tokenized
from qgcore.pivot.evaluation import generator_outputs
from qgcore.pivot.evaluation.generator_outputs import GeneratorOutput, TextSpan
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import Decoding, ModelShape
from qgcore.progress import Progress
from qgcore.reader.model import Reader
from qgcore.reader.prediction import predict
from qgcore.text import sentence_starts


@dataclass(frozen=True)
class GeneratorEvaluator:
    """`given` is what the model gets besides the paragraph: the gold answer, its sentence, or nothing (free)."""

    questions: Sequence[Question]
    given: str
    decoding: Decoding
    reader: Reader | None

    def target(self, question: Question) -> TextSpan:
        answer = question.answers[0]
        if self.given == "gold":
            return TextSpan(question.context, answer.start, answer.end)
        if self.given == "sentence":
            return sentence_of(question)
        return TextSpan(question.context, 0, len(question.context))

    def gold(self) -> dict[str, Any]:
        """The same figures for the set's own questions, and for a random pivot."""
        result = self._pairs([(q.text, q.context, q.answers[0].text) for q in self.questions])
        if self.given != "gold":
            result["random_pivot"] = self._pivot_scores(pivots.random_pivots(self._answer_marks()))
        return result

    def evaluate(self, model: PivotModel) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The scores, and the generated questions, each with the id of the first gold question of its target."""
        firsts: dict[TextSpan, Question] = {}
        for question in self.questions:
            firsts.setdefault(self.target(question), question)
        outputs = dict(zip(firsts, self._outputs(model, list(firsts)), strict=True))
        rows = [
            {
                "id": firsts[target].id,
                "context": target.context,
                "question": question,
                "answer": answer and target.context[slice(*answer)],
                "answer_start": answer and answer[0],
            }
            for target, output in outputs.items()
            for question, answer in output.questions
        ]
        own = [outputs[self.target(question)] for question in self.questions]
        result: dict[str, Any] = {}
        if model.shape.asks:
            sources = [self.target(q) if self.given == "free" else sentence_of(q) for q in self.questions]
            hypotheses = [tokenized(output.questions[0][0]) if output.questions else "" for output in own]
            result |= overlap_scores(hypotheses, [tokenized(q.text) for q in self.questions], sources)
            result |= self._pairs([(row["question"], row["context"], row["answer"]) for row in rows])
        if model.shape.has_pivot and self.given != "gold":
            found = [self._marks(question, output.pivot) for question, output in zip(self.questions, own, strict=True)]
            result["pivot"] = self._pivot_scores(found)
            result["pivot"]["share_of_words"] = 100 * sum(map(sum, found)) / max(1, sum(map(len, found)))
        return result, rows

    def _outputs(self, model: PivotModel, targets: list[TextSpan]) -> list[GeneratorOutput]:
        if self.given == "gold":
            return generator_outputs.with_gold_answers(model, targets, self.decoding)
        if not model.shape.scores_spans:
            return generator_outputs.with_induced_pivots(model, targets, self.decoding)
        if self.given == "sentence":
            return generator_outputs.with_pivots_within(model, targets, self.decoding)
        return generator_outputs.with_free_pivots(model, targets, self.decoding)

    def _pairs(self, pairs: list[tuple[Any, Any, Any]]) -> dict[str, Any]:
        """Of (question, context, answer or None). Round trip: how often the reader gives exactly that answer."""
        answered = [pair for pair in pairs if pair[2]]
        result: dict[str, Any] = {"questions": len(pairs)}
        if self.reader and answered:
            progress = Progress("answering", "questions", len(answered))
            read = predict(self.reader, [pair[:2] for pair in answered], progress)
            progress.finish()
            agree = [answer_tokens(r.text) == answer_tokens(pair[2]) for r, pair in zip(read, answered, strict=True)]
            result["round_trip"] = 100 * fmean(agree)
        return result | kinds.mix([pair[0] for pair in pairs], [pair[2] for pair in answered])

    def _pivot_scores(self, found: Sequence[Sequence[bool]]) -> dict[str, Any]:
        """Against each question's own answer, and against those of all the questions that share its target."""
        answers = defaultdict(list)
        for question in self.questions:
            answers[self.target(question)].append((question.answers[0].start, question.answers[0].end))
        together = [self._marks(question, answers[self.target(question)]) for question in self.questions]
        return pivots.pivot_scores(found, self._answer_marks()) | {"all_answers": pivots.pivot_scores(found, together)}

    def _marks(self, question: Question, spans: Sequence[tuple[int, int]]) -> list[bool]:
        return pivots.marks(question.context, self.target(question)[1:], spans)

    def _answer_marks(self) -> list[list[bool]]:
        return [self._marks(q, [(q.answers[0].start, q.answers[0].end)]) for q in self.questions]


def sentence_of(question: Question) -> TextSpan:
    """The sentence in which the answer begins."""
    starts = [*sentence_starts(question.context), len(question.context)]
    index = bisect_right(starts, question.answers[0].start)
    return TextSpan(question.context, starts[index - 1], starts[index])


def require_fit(name: str, shape: ModelShape, given: str) -> None:
    if given == "gold" and not (shape.asks and shape.has_pivot):
        raise InputError(f"{name}: is the {shape.variant} variant, which takes no answer; use --pivot sentence or free")
