import pytest

from qgcore.datasets import splits
from qgcore.metrics import kinds, pivots
from qgcore.metrics.bootstrap import across_seeds


def test_pivot_scores_are_means_over_questions():
    text = "The old mill closed in 1902."
    answer, wide = pivots.marks(text, (0, 28), [(4, 12)]), pivots.marks(text, (0, 28), [(8, 22)])
    assert answer == [False, True, True, False, False, False]
    scores = pivots.pivot_scores([wide, [False] * 6], [answer, answer])
    assert scores == pytest.approx({"precision": 100 / 3 / 2, "recall": 50 / 2, "f1": 40 / 2})


def test_a_random_pivot_has_half_the_answer_and_its_share_for_precision():
    answers = [[True] + [False] * 9] * 2000
    scores = pivots.pivot_scores(pivots.random_pivots(answers), answers)
    assert (scores["precision"], scores["recall"]) == (pytest.approx(10, abs=1), pytest.approx(50, abs=3))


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
    assert kinds.answer_kind(answer) == kind


@pytest.mark.parametrize(
    ("question", "kind"),
    [("In what year?", "what"), ("How much is it?", "how many"), ("By whom?", "who"), ("Is it?", "other")],
)
def test_question_kinds(question, kind):
    assert kinds.question_kind(question) == kind


def test_the_halves_part_the_articles_whatever_the_order(questions):
    choose, report = (splits.half(questions, which) for which in ("choose", "report"))
    assert sorted(choose + report) == sorted(questions)
    assert not {q.title for q in choose} & {q.title for q in report}
    assert splits.half(questions[::-1], "report") == report[::-1]


def test_a_set_with_a_single_title_is_halved_by_paragraph(questions):
    questions = [question._replace(title="Comments") for question in questions]
    choose, report = ({q.context for q in splits.half(questions, which)} for which in ("choose", "report"))
    assert choose ^ report == {question.context for question in questions}
    assert len(choose) - len(report) in (0, 1)


def test_a_limit_takes_whole_paragraphs_bar_the_last(questions):
    sample = splits.whole_paragraphs(questions, 10)
    contexts = {question.context for question in sample}
    cut = {q.context for q in questions if q.context in contexts and q not in sample}
    assert (len(sample), len(cut) <= 1) == (10, True)


def test_seeds_combine_into_mean_and_sample_deviation():
    results = [{"du": {"bleu": value, "meteor": None}} for value in (10, 12, 14)]
    assert across_seeds(results) == {"mean": {"du": {"bleu": 12}}, "deviation": {"du": {"bleu": 2}}}
