import json

import pytest

from qgcore.datasets.squad import Answer, Question
from qgcore.metrics.answers import score


def question(*answers, context=""):
    return Question("q", "", context, "", tuple(Answer(text, 0) for text in answers))


@pytest.mark.parametrize(
    ("answers", "predicted", "version2", "exact", "f1"),
    [
        (["The Eiffel Tower."], "eiffel  tower", False, 100, 100),
        (["red red wine", "white"], "red wine list", False, 0, 200 / 3),
        (["."], "", False, 100, 0),
        ([".", "Paris"], "", True, 0, 0),
        ([], "", True, 100, 100),
        ([], "empty", True, 0, 0),
    ],
)
def test_scores_follow_squads_rules(answers, predicted, version2, exact, f1):
    result = score([question(*answers)], {"q": predicted}, version2=version2)
    assert (result["exact_match"], result["f1"]) == pytest.approx((exact, f1))


@pytest.mark.parametrize(
    ("gold", "predictions", "exact", "f1"),
    [("dev-v1.1", "v1.1-bert-ensemble", 86.2062, 92.1956), ("dev-v2.0", "v2.0-bert-single", 78.7417, 81.7753)],
)
def test_score_reproduces_the_official_results(cli, real_data, gold, predictions, exact, f1):
    result = cli("score", real_data / f"squad/{gold}.json.xz", real_data / f"squad/oracle/{predictions}.json.xz").result
    assert (result["exact_match"], result["f1"]) == pytest.approx((exact, f1), abs=5e-5)


def test_missing_predictions_score_nothing_and_are_reported(cli, sample, questions, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({q.id: q.answers[0].text for q in questions[:16]}))
    run = cli("score", sample / "train.json", tmp_path / "p.json")
    assert run.result == {"exact_match": 25, "f1": 25, "questions": 64, "missing": 48}
    assert "48 questions" in run.log


@pytest.mark.parametrize(("content", "cause"), [("[]", "not a predictions file"), ('{"x": "y"}', "answers none of")])
def test_predictions_of_another_kind_are_refused(cli, sample, tmp_path, content, cause):
    (tmp_path / "p.json").write_text(content)
    run = cli("score", sample / "train.json", tmp_path / "p.json")
    assert (run.status, cause in run.error) == (2, True)


def test_gold_questions_that_share_an_id_are_refused(cli, write_jsonl, tmp_path):
    row = {"id": "a", "context": "x", "question": "?", "answers": {"text": ["x"], "answer_start": [0]}}
    (tmp_path / "p.json").write_text('{"a": "x"}')
    assert "2 questions have the id 'a'" in cli("score", write_jsonl([row, row]), tmp_path / "p.json").error


@pytest.mark.parametrize(
    ("context", "gold", "predicted", "exact", "f1"),
    [
        ("磨坊由当地的村民建造。", "当地的村民", "村民", 0, 400 / 7),
        ("磨坊由当地的村民建造。", "村民", "“村民”。", 100, 100),
        ("磨坊由 Orvale 公司于1902年建造。", "Orvale 公司", "orvale", 0, 50),
        ("水車はむらびとが建てた。", "むらびと", "むら", 0, 200 / 3),
    ],
)
def test_text_without_spaces_is_scored_by_characters_and_the_result_says_so(context, gold, predicted, exact, f1):
    result = score([question(gold, context=context)], {"q": predicted}, version2=False)
    assert (result["exact_match"], result["f1"], result["scored_by_characters"]) == pytest.approx((exact, f1, 1))


def test_english_that_quotes_chinese_keeps_squads_rules():
    quoting = question("大元通制", context="The code of laws was called 大元通制 at the time.")
    assert score([quoting], {"q": "大元"}, version2=False) == {"exact_match": 0, "f1": 0, "questions": 1, "missing": 0}
