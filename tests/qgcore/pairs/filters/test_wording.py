import pytest

from qgcore.metrics.answers import agreement
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.selection import Selection
from qgcore.paragraph import Paragraph


def pair(question, answer="Ann", finished=True, round_trip=1.0, **scores):
    paragraph = Paragraph("", answer, "", 0, "")
    return Candidate(
        paragraph, 0, len(answer), question, finished, {"round_trip": round_trip, "quality": 1.0, **scores}
    )


def reasons(*candidates, filters=None, least_score=None):
    for rank, candidate in enumerate(candidates):
        candidate.scores["pivot"] = 1 / (1 + rank)
    filters = (*table.default_names(), "round_trip") if filters is None else filters
    filters = (*filters, "unsure") if least_score else filters
    selection = Selection(filters, {"min_round_trip": 0.8, "min_question_score": least_score, "min_quality": 0.8})
    return [candidate.reason for candidate in selection.judge(candidates)]


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        (pair("Who built the mill?"), None),
        (pair("Who built the mill?", round_trip=0.5), "round_trip"),
        (pair("Who built the mill?", round_trip=None), "round_trip"),
        (pair("Who built the", finished=False), "cut_off"),
        (pair("Ann built the mill."), "malformed"),
        (pair("Who built the mill and built the mill?"), "repetitive"),
        (pair("What is the Old Mill's name?", "the old mill"), "given_away"),
        (pair("Who was Anna's aunt?"), None),
        (pair("Who built Ky\ufffdto?"), "unspellable"),
    ],
)
def test_each_fault_has_its_reason_and_the_reason_a_meaning(candidate, reason):
    assert reasons(candidate) == [reason]
    assert reason in (None, *table.reason_meanings())


@pytest.mark.parametrize(("least", "expected"), [(None, [None, None]), (-0.6, [None, "unsure"])])
def test_a_question_that_the_generator_doubts_is_rejected(least, expected):
    candidates = [pair(f"Who built mill {score}?") for score in (-0.6, -0.7)]
    for candidate, score in zip(candidates, (-0.6, -0.7), strict=True):
        candidate.scores["question"] = score
    assert reasons(*candidates, least_score=least) == expected


def test_a_question_is_a_duplicate_only_of_one_that_was_kept():
    candidates = pair("Who built it?", "Bo", round_trip=0.0), pair("Who built it ?", "A"), pair("Who built it ?", "C")
    assert reasons(*candidates) == ["round_trip", None, "duplicate"]


def test_without_filters_only_damaged_rows_are_rejected():
    candidates = pair("mill mill", "mill", finished=False), pair(""), pair("Who is \ufffd?")
    assert reasons(*candidates, filters=()) == [None, "empty", "unspellable"]


def test_round_trip_is_squads_f1():
    assert agreement("the Old Mill", "old mill,") == 1.0
    assert agreement("Old Mill", "Mill") == pytest.approx(2 / 3)


TEXT = "This steel kettle is a bargain. It boils water in two minutes."


@pytest.mark.parametrize(
    ("question", "scores", "reason"),
    [
        ("How fast does it boil water?", {"pivot": 0.1}, None),
        ("How fast does the steel kettle heat water?", {"pivot": 0.1}, None),
        ("How long until it boils the water?", {"pivot": 0.1}, "easy"),
        ("How fast is it?", {"pivot": 0.001}, "unlikely_answer"),
        ("How fast is it?", {}, None),
    ],
)
def test_only_the_words_of_the_answers_sentence_make_a_question_easy(question, scores, reason):
    start = TEXT.index("two")
    candidate = Candidate(Paragraph("T", TEXT, "", 0, "1"), start, start + len("two minutes"), question, scores=scores)
    assert [one.reason for one in Selection(("easy",), {}).judge([candidate])] == [reason]


@pytest.mark.parametrize(
    ("question", "answer", "reason"),
    [
        ("中国的首都是哪座城市？", "北京", None),
        ("哪位北京大学的教授创办了北京大学的图书馆？", "李明", None),
        ("水库里养了什么？", "水", None),
        ("北京是哪个国家的首都？", "北京", "given_away"),
        ("中国的首都是北京。", "北京", "malformed"),
        ("什么是中国的首都城市什么是中国的首都城市？", "北京", "repetitive"),
        ("水車小屋はいつ建てられましたか。", "1902年", None),
        ("متى تم بناء الجسر؟", "1887", None),
        ("Πότε χτίστηκε η γέφυρα;", "1887", None),
        ("สะพานเปิดเมื่อใด", "1887", None),
        ("Wer sang „Warum?“", "Anna", None),
        ("When was it built;", "1887", "malformed"),
    ],
)
def test_a_question_is_judged_by_its_own_scripts_rules(question, answer, reason):
    assert reasons(pair(question, answer)) == [reason]


def test_chinese_answers_agree_by_their_characters():
    assert agreement("北京市", "北京。") == pytest.approx(0.8)
