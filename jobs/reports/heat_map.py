"""The paper's Figure 3: each word shaded by its probability of being in the pivot."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from qgcore.datasets.splits import whole_paragraphs
from qgcore.datasets.squad import Answer, Question
from qgcore.pivot.evaluation.generator_outputs import TextSpan, word_pivot_probabilities
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.report.render import write_page

_QUESTIONS = 60


def write_heat_map(url: str, model: PivotModel, questions: Sequence[Question]) -> None:
    answers: dict[str, list[Answer]] = defaultdict(list)
    for question in whole_paragraphs(questions, _QUESTIONS):
        answers[question.context].append(question.answers[0])
    paragraphs = []
    for text, own in answers.items():
        pieces, done = [], 0
        for (start, end), g in word_pivot_probabilities(model, TextSpan(text, 0, len(text))):
            gold = any(start < answer.end and answer.start < end for answer in own)
            pieces += [(text[done:start], 0.0, False), (text[start:end], g, gold)]
            done = end
        paragraphs.append([*pieces, (text[done:], 0.0, False)])
    write_page(url, str(Path(__file__).with_name("templates") / "heat_map.html"), paragraphs=paragraphs)
