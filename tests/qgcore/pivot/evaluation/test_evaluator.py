import pytest

from qgcore.datasets.squad import Answer, Question
from qgcore.metrics import overlap
from qgcore.pivot.evaluation.evaluator import GeneratorEvaluator
from qgcore.pivot.settings import Decoding


def test_a_pivot_is_also_scored_against_all_of_its_sentences_answers(monkeypatch):
    text = "Ann met Bob today. Cy left."
    asked = [Question(name, "", text, "Who?", (Answer(name, text.index(name)),)) for name in ("Ann", "Bob", "Cy")]
    monkeypatch.setattr(
        overlap, "random_pivots", lambda answers: [[index == 0 for index in range(len(a))] for a in answers]
    )
    scores = GeneratorEvaluator(asked, "sentence", Decoding(), None).gold()["random_pivot"]
    assert scores["precision"] == pytest.approx(100 * 2 / 3)
    assert scores["all_answers"] == pytest.approx({"precision": 100, "recall": 100 * 2 / 3, "f1": 100 * 7 / 9})
