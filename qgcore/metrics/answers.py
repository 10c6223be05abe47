"""How far two answers agree, by SQuAD's rules."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from qgcore.datasets.squad import Question, has_unanswerable, read_test_set
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.storage import text_files

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def answer_tokens(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def token_f1(predicted: Sequence[str], gold: Sequence[str]) -> float:
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold)) if shared else 0.0


def agreement(answer: str, other: str) -> float:
    """Their F1. Equal texts agree even if they hold no word."""
    return 1.0 if answer == other else token_f1(answer_tokens(other), answer_tokens(answer))


MEASURES = ("exact_match", "f1")


def question_scores(
    questions: Sequence[Question], predictions: Mapping[str, str], *, version2: bool
) -> list[tuple[float, float]]:
    """Each one's MEASURES, from 0 to 1; with no prediction, 0. Under 2.0's rules, "" says "no answer"."""

    def measured(question: Question) -> tuple[float, float]:
        predicted = answer_tokens(predictions[question.id])
        golds = [answer_tokens(answer.text) for answer in question.answers]
        if version2:
            golds = [gold for gold in golds if gold] or [[]]
        exact = predicted in golds
        return float(exact), 1.0 if version2 and exact else max(token_f1(predicted, gold) for gold in golds)

    return [measured(question) if question.id in predictions else (0.0, 0.0) for question in questions]


def score(questions: Sequence[Question], predictions: Mapping[str, str], *, version2: bool) -> dict[str, Any]:
    """Percentages over all questions, and under 2.0's rules over the answerable and the unanswerable apart."""

    def means(some: Sequence[Question]) -> dict[str, Any]:
        columns = zip(MEASURES, zip(*question_scores(some, predictions, version2=version2), strict=True), strict=True)
        return {name: 100 * sum(column) / len(some) for name, column in columns} | {"questions": len(some)}

    result = means(questions) | {"missing": sum(q.id not in predictions for q in questions)}
    for name, has_answer in (("answerable", True), ("unanswerable", False)):
        if version2 and (some := [q for q in questions if bool(q.answers) == has_answer]):
            result[name] = means(some)
    return result


def score_files(gold: str, predictions: str) -> dict[str, Any]:
    questions, answers = read_test_set(gold), text_files.read_json(predictions)
    if not isinstance(answers, dict) or not all(isinstance(text, str) for text in answers.values()):
        raise InputError(f'{predictions}: is not a predictions file; give a JSON object {{"question id": "answer"}}')
    result = score(questions, answers, version2=has_unanswerable(questions))
    if result["missing"] == len(questions):
        raise InputError(f"{predictions}: answers none of the question ids in {gold}; give the matching files")
    if result["missing"]:
        log.warning("%s: has no answer for %d questions, which score 0", predictions, result["missing"])
    return result
