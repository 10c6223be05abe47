import pytest

from qgcore.build.settings import GenerateSettings
from qgcore.pairs.filters import Draft, judge, round_trip_f1


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        (Draft("Who built the mill?", "Ann", True, 1.0), None),
        (Draft("Who built the mill?", "Ann", True, 0.5), "round_trip"),
        (Draft("Who built the", "Ann", False), "cut_off"),
        (Draft("Ann built the mill.", "Ann", True), "malformed"),
        (Draft("Who built the mill and built the mill?", "Ann", True), "repetitive"),
        (Draft("What is the Old Mill's name?", "the old mill", True, 1.0), "given_away"),
        (Draft("Who was Anna's aunt?", "Ann", True, 1.0), None),
        (Draft("Who built Ky\ufffdto?", "Ann", True, 1.0), "unspellable"),
    ],
)
def test_each_fault_has_its_reason(draft, reason):
    assert judge([draft], GenerateSettings()) == [reason]


@pytest.mark.parametrize(("least", "reasons"), [(None, [None, None]), (-0.6, [None, "unsure"])])
def test_a_question_that_the_generator_doubts_is_rejected(least, reasons):
    drafts = [Draft(f"Who built mill {score}?", "Ann", True, 1.0, question_score=score) for score in (-0.6, -0.7)]
    assert judge(drafts, GenerateSettings(min_question_score=least)) == reasons


def test_a_question_is_a_duplicate_only_of_one_that_was_kept():
    drafts = [Draft("Who built it?", "Bo", True, 0.0), *(Draft("Who built it ?", name, True, 1.0) for name in "AC")]
    assert judge(drafts, GenerateSettings()) == ["round_trip", None, "duplicate"]


def test_without_filters_only_damaged_rows_are_rejected():
    drafts = [Draft("mill mill", "mill", False), Draft("", "Ann", True), Draft("Who is \ufffd?", "Ann", True)]
    assert judge(drafts, GenerateSettings(filters=())) == [None, "empty", "unspellable"]


def test_round_trip_is_squads_f1():
    assert round_trip_f1("the Old Mill", "old mill,") == 1.0
    assert round_trip_f1("Old Mill", "Mill") == pytest.approx(2 / 3)
