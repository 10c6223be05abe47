import pytest

from qgcore.metrics.copying import answer_kind, question_kind


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ("4 July 1776", "date"),
        ("the 19th century", "date"),
        ("$1,200", "number"),
        ("twelve men", "number"),
        ("the Bank of England", "name"),
        ("CO2", "name"),
        ("a rise in the level of 2 rivers", "other phrase"),
    ],
)
def test_answer_kinds(answer, kind):
    assert answer_kind(answer) == kind


@pytest.mark.parametrize(
    ("question", "kind"),
    [("In what year?", "what"), ("How much is it?", "how many"), ("By whom?", "who"), ("Is it?", "other")],
)
def test_question_kinds(question, kind):
    assert question_kind(question) == kind
