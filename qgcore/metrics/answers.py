"""Exact match and F1 of answers: by SQuAD's rules, or by MLQA's where the text has no spaces between words."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import regex

from qgcore.datasets.squad import Question, has_unanswerable, read_test_set
from qgcore.errors import InputError
from qgcore.metrics.language import is_unspaced, split_unspaced
from qgcore.progress import log
from qgcore.storage import text_files

MEASURES = ("exact_match", "f1")

_NO_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ANY_PUNCTUATION = regex.compile(r"\p{P}")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def answer_tokens(text: str) -> list[str]:
    """Split an answer as SQuAD's scorer does: in lower case, without punctuation or articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_NO_ASCII_PUNCTUATION)).split()


def _character_tokens(text: str) -> list[str]:
    """Split an answer as MLQA's scorer splits Chinese: into characters, apart from words in other scripts."""
    return split_unspaced(_ANY_PUNCTUATION.sub("", text.lower().translate(_NO_ASCII_PUNCTUATION)))


def token_f1(predicted: Sequence[str], gold: Sequence[str]) -> float:
    """Compute the F1 of two bags of tokens, from 0 to 1."""
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold)) if shared else 0.0


def agreement(answer: str, other: str) -> float:
    """Compute the F1 of two answers. Equal texts agree even if they hold no word."""
    if answer == other:
        return 1.0
    tokenize = _character_tokens if is_unspaced(answer) or is_unspaced(other) else answer_tokens
    return token_f1(tokenize(other), tokenize(answer))


def score_answer(question: Question, prediction: str, *, version2: bool) -> tuple[float, float]:
    """Compute one prediction's exact match and F1, from 0 to 1. Under SQuAD 2.0's rules, "" means "no answer"."""
    tokenize = _character_tokens if is_unspaced(question.context) else answer_tokens
    predicted = tokenize(prediction)
    golds = [tokenize(answer.text) for answer in question.answers]
    if version2:
        golds = [gold for gold in golds if gold] or [[]]
        if predicted in golds:
            return 1.0, 1.0
    return float(predicted in golds), max(token_f1(predicted, gold) for gold in golds)


def question_scores(
    questions: Sequence[Question], predictions: Mapping[str, str], *, version2: bool
) -> list[tuple[float, float]]:
    """Compute each question's exact match and F1, from 0 to 1. A question without a prediction scores 0."""
    return [
        score_answer(question, predictions[question.id], version2=version2) if question.id in predictions else (0, 0)
        for question in questions
    ]


def scoring_notes(questions: Sequence[Question]) -> dict[str, int]:
    """Count, for a result, the questions that are scored by characters. If there are none, the result says nothing."""
    count = sum(is_unspaced(question.context) for question in questions)
    return {"scored_by_characters": count} if count else {}


def score(questions: Sequence[Question], predictions: Mapping[str, str], *, version2: bool) -> dict[str, Any]:
    """Score predictions in percent. Under SQuAD 2.0's rules, answerable and unanswerable questions also score apart."""

    def means(group: Sequence[Question]) -> dict[str, Any]:
        exact, f1 = zip(*question_scores(group, predictions, version2=version2), strict=True)
        return {"exact_match": 100 * sum(exact) / len(group), "f1": 100 * sum(f1) / len(group), "questions": len(group)}

    result = means(questions)
    result["missing"] = sum(question.id not in predictions for question in questions)
    if version2:
        groups = {
            "answerable": [question for question in questions if question.answers],
            "unanswerable": [question for question in questions if not question.answers],
        }
        result |= {name: means(group) for name, group in groups.items() if group}
    return result | scoring_notes(questions)


def score_files(gold: str, predictions: str) -> dict[str, Any]:
    """Score a JSON file of answers, keyed by question id, against a file of gold questions."""
    questions = read_test_set(gold)
    answers = text_files.read_json(predictions)
    if not isinstance(answers, dict) or not all(isinstance(text, str) for text in answers.values()):
        raise InputError(f'{predictions}: is not a predictions file; give a JSON object {{"question id": "answer"}}')
    result = score(questions, answers, version2=has_unanswerable(questions))
    if result["missing"] == len(questions):
        raise InputError(f"{predictions}: answers none of the question ids in {gold}; give the matching files")
    if result["missing"]:
        log.warning("%s: has no answer for %d questions, which score 0", predictions, result["missing"])
    return result
