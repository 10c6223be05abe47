import pytest

from qgcore.datasets.offsets import UNKNOWN, occurrences, repair

LINES = "One.\nTwo.\nThree.\nFour.\nFive.\n"


@pytest.mark.parametrize(
    ("before", "text", "counted"),
    [
        ("It ran in ", "1874", "It ran in"),
        ("It ran in ", " 1874", "It ran in "),
        ("It ran in ", "1874", "It ran in 18"),
        ("It ran in      ", "1874", "It ran in"),
        ("\n\n     It ran in ", "1874", "It ran in "),
        ("It   ran   in   ", "1874", "It ran in "),
        (LINES, "1874", LINES.replace("\n", "\r\n")),
        (LINES.replace("\n", "\r\n"), "1874", LINES),
        ("🎉" * 5, "1874", "xx" * 5),
        ("🎉" * 5 + LINES, "1874", "xx" * 5 + LINES.replace("\n", "\r\n")),
    ],
)
def test_an_offset_counted_another_way_finds_its_own_occurrence(before, text, counted):
    assert repair(before + "1874, and again in 1874.", text, len(counted)) == ("1874", len(before))


def test_the_answer_takes_the_contexts_own_white_space():
    assert repair("It is 5\r\nkm.", "5 km", 6) == ("5\r\nkm", 6)


@pytest.mark.parametrize(
    ("context", "text", "start"),
    [
        ("It ran in 1874.", "1874", 0),
        ("It ran in 1874.", "1875", 10),
        ("It is a-b-a here.", "a", 8),
        ("🎉" * 5 + "1874, 1874.", "1874", 10),
        ("In 1874, and only in 1874.", "1874", UNKNOWN),
    ],
)
def test_an_answer_that_is_absent_ambiguous_or_far_away_stays_as_it_is(context, text, start):
    assert repair(context, text, start) == (text, start)


def test_mended_offsets_are_counted_and_their_pairs_kept(cli, write_jsonl, tmp_path, rows_of):
    asked = {"context": "🎉 It first ran in 1874.", "question": "When did it first run?"}
    gold = write_jsonl([asked | {"answers": [{"text": "1874", "answer_start": 19}]}])
    done = cli("rescore", gold, "--output", tmp_path / "out", "--filters", "none", "--workers", 1)
    assert (done.result["questions"], done.result["offsets"]) == ({"usable": 1}, {"mended": 1})
    assert rows_of(tmp_path / "out", "pairs")[0]["answers"]["answer_start"] == [18]
    (tmp_path / "answers.json").write_text('{"question-1": "1874"}')
    assert "repaired the answer_start of 1 of its 1" in cli("score", gold, tmp_path / "answers.json").log


@pytest.mark.parametrize(
    ("context", "answer", "starts"),
    [
        ("中国的首都是北京市。", "北京", [6]),
        ("大桥于1887年通车。", "1887", [3]),
        ("大桥于1887年通车。", "88", []),
        ("수도는 서울이다.", "서울", [4]),
        ("สะพานเปิดในกรุงเทพเมื่อปีก่อน", "กรุงเทพ", [11]),
        ("ولد بالقاهرة", "القاهرة", [5]),
        ("הוא נולד בירושלים", "ירושלים", [10]),
        ("It cost 1950 in all, or 5 each.", "5", [24]),
        ("वह भारतीय है", "भारत", []),
    ],
)
def test_a_whole_word_is_one_by_its_own_scripts_rules(context, answer, starts):
    assert list(occurrences(context, answer, whole_words=True)) == starts
