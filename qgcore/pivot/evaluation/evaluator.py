"""Judging a generator on gold questions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from qgcore.datasets.squad import Question
from qgcore.errors import InputError
from qgcore.metrics import copying, overlap
from qgcore.metrics.answers import answer_tokens
from qgcore.pivot.evaluation import generator_outputs
from qgcore.pivot.evaluation.generator_outputs import GeneratorOutput, Offsets, TextSpan
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import Decoding, ModelShape
from qgcore.progress import Progress
from qgcore.reader.model import Reader
from qgcore.reader.prediction import predict
from qgcore.text import sentence_starts


class _Pair(NamedTuple):
    question: str
    context: str
    answer: str  # empty if the model gives none


@dataclass(frozen=True)
class GeneratorEvaluator:
    """Scores generators, and the gold questions themselves, on one set of questions."""

    questions: Sequence[Question]
    given: str  # what a model gets besides the paragraph: the answer ("gold"), its "sentence", or nothing ("free")
    decoding: Decoding
    reader: Reader | None  # for the round trip

    def gold(self) -> dict[str, Any]:
        """Compute the same figures for the set's own questions, and for a random pivot."""
        scores = self._score_pairs([_Pair(gold.text, gold.context, gold.answers[0].text) for gold in self.questions])
        if self.given != "gold":
            scores["random_pivot"] = self._score_pivots(overlap.random_pivots(self._answer_masks()))
        return scores

    def evaluate(self, model: PivotModel) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Return a model's scores, and its questions, each with the id of the first gold question of its target."""
        first_ids: dict[TextSpan, str] = {}
        for gold in self.questions:
            first_ids.setdefault(self._target(gold), gold.id)
        by_target = dict(zip(first_ids, self._run(model, list(first_ids)), strict=True))
        rows: list[dict[str, Any]] = [
            {
                "id": first_ids[target],
                "context": target.context,
                "question": question,
                "answer": target.context[slice(*answer)] if answer else None,
                "answer_start": answer[0] if answer else None,
            }
            for target, output in by_target.items()
            for question, answer in output.questions
        ]
        outputs = [by_target[self._target(gold)] for gold in self.questions]
        scores: dict[str, Any] = {}
        if model.shape.asks:
            sources = [self._target(gold) if self.given == "free" else sentence_of(gold) for gold in self.questions]
            hypotheses = [overlap.tokenized(output.questions[0][0]) if output.questions else "" for output in outputs]
            references = [overlap.tokenized(gold.text) for gold in self.questions]
            scores |= overlap.overlap_scores(hypotheses, references, sources)
            scores |= self._score_pairs([_Pair(row["question"], row["context"], row["answer"] or "") for row in rows])
        if model.shape.has_pivot and self.given != "gold":
            masks = [self._word_mask(gold, output.pivot) for gold, output in zip(self.questions, outputs, strict=True)]
            scores["pivot"] = self._score_pivots(masks)
            scores["pivot"]["share_of_words"] = 100 * sum(map(sum, masks)) / max(1, sum(map(len, masks)))
        return scores, rows

    def _target(self, question: Question) -> TextSpan:
        """Return the stretch of a question's context that the model is pointed to."""
        if self.given == "gold":
            return TextSpan(question.context, *_answer_offsets(question))
        if self.given == "sentence":
            return sentence_of(question)
        return TextSpan(question.context, 0, len(question.context))

    def _run(self, model: PivotModel, targets: list[TextSpan]) -> list[GeneratorOutput]:
        if self.given == "gold":
            return generator_outputs.with_gold_answers(model, targets, self.decoding)
        if not model.shape.scores_spans:
            return generator_outputs.with_induced_pivots(model, targets, self.decoding)
        if self.given == "sentence":
            return generator_outputs.with_pivots_within(model, targets, self.decoding)
        return generator_outputs.with_free_pivots(model, targets, self.decoding)

    def _score_pairs(self, pairs: list[_Pair]) -> dict[str, Any]:
        """Measure the mix of kinds, and the round trip: how often the reader gives back exactly the answer."""
        answered = [pair for pair in pairs if pair.answer]
        scores: dict[str, Any] = {"questions": len(pairs)}
        if self.reader and answered:
            progress = Progress("answering", "questions", len(answered))
            predictions = predict(self.reader, [(pair.question, pair.context) for pair in answered], progress)
            progress.finish()
            scores["round_trip"] = 100 * fmean(
                answer_tokens(prediction.text) == answer_tokens(pair.answer)
                for prediction, pair in zip(predictions, answered, strict=True)
            )
        return scores | copying.mix([pair.question for pair in pairs], [pair.answer for pair in answered])

    def _score_pivots(self, masks: Sequence[Sequence[bool]]) -> dict[str, Any]:
        """Score pivots (Eq. 14) against each question's own answer, and against all the answers of its target."""
        answers = defaultdict(list)
        for gold in self.questions:
            answers[self._target(gold)].append(_answer_offsets(gold))
        all_answers = [self._word_mask(gold, answers[self._target(gold)]) for gold in self.questions]
        scores = overlap.pivot_scores(masks, self._answer_masks())
        return scores | {"all_answers": overlap.pivot_scores(masks, all_answers)}

    def _word_mask(self, question: Question, spans: Sequence[Offsets]) -> list[bool]:
        """Tell for each word of a question's target whether it lies in one of the spans."""
        target = self._target(question)
        return overlap.mark_words(question.context, (target.start, target.end), spans)

    def _answer_masks(self) -> list[list[bool]]:
        return [self._word_mask(gold, [_answer_offsets(gold)]) for gold in self.questions]


def _answer_offsets(question: Question) -> Offsets:
    return question.answers[0].start, question.answers[0].end


def sentence_of(question: Question) -> TextSpan:
    """Find the sentence in which a question's answer begins."""
    starts = [*sentence_starts(question.context), len(question.context)]
    index = bisect_right(starts, question.answers[0].start)
    return TextSpan(question.context, starts[index - 1], starts[index])


def require_fit(name: str, shape: ModelShape, given: str) -> None:
    """Refuse to give gold answers to a variant that cannot ask about them."""
    if given == "gold" and not (shape.asks and shape.has_pivot):
        raise InputError(f"{name}: is the {shape.variant} variant, which takes no answer; use --pivot sentence or free")
