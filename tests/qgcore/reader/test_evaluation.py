import json
import shutil

import pytest

from qgcore import InputError
from qgcore.reader import evaluation
from qgcore.reader.evaluation import evaluate_reader, shared_reading
from qgcore.reader.prediction import load_reader
from qgcore.reader.settings import DEFAULT_ANSWER_TOKENS, ReadingSettings, Windowing
from qgcore.runtime import devices
from qgcore.storage import hub


@pytest.fixture
def stranger(tiny_reader, tmp_path):
    """A reader that stores no limits and no fingerprints."""
    ignored = shutil.ignore_patterns("reader.json", "training-text.json")
    return str(shutil.copytree(tiny_reader, tmp_path / "stranger", ignore=ignored))


@pytest.fixture
def dev(sample):
    return str(sample / "dev.json")


def test_score_agrees_with_eval(cli, stranger, sample, tmp_path):
    evaluated = cli("reader", "eval", stranger, sample / "train.json", "--predictions", tmp_path / "answers.json.gz")
    assert evaluated.result["f1"] > 0
    scored = cli("score", sample / "train.json", tmp_path / "answers.json.gz").result
    assert scored.items() <= evaluated.result.items()
    assert cli("reader", "eval", stranger, sample / "train.json", "--limit", 5).result["questions"] == 5


def test_a_set_that_the_reader_was_trained_on_is_refused_unless_allowed(tiny_reader, sample, dev):
    with pytest.raises(InputError, match=r"shares passages.*--allow-overlap"):
        evaluate_reader(tiny_reader, str(sample / "train.json"))
    assert evaluate_reader(tiny_reader, str(sample / "train.json"), limit=2, allow_overlap=True)["questions"] == 2
    assert evaluate_reader(tiny_reader, dev, limit=2)["questions"] == 2


def test_predictions_replace_other_content_only_with_overwrite(stranger, dev, tmp_path, monkeypatch):
    path = tmp_path / "answers.json"
    first = evaluate_reader(stranger, dev, 3, str(path))
    assert evaluate_reader(stranger, dev, 3, str(path)) == first
    answers = json.loads(path.read_text())
    path.write_text(json.dumps(dict.fromkeys(answers, "another reader's")))
    with pytest.raises(InputError, match="--overwrite"):
        evaluate_reader(stranger, dev, 3, str(path))
    evaluate_reader(stranger, dev, 3, str(path), overwrite=True)
    assert json.loads(path.read_text()) == answers

    monkeypatch.delattr(evaluation, "load_reader")  # these are known before any model loads
    with pytest.raises(InputError, match="--overwrite"):
        evaluate_reader(stranger, dev, 4, str(path))
    gold = shutil.copy(dev, tmp_path / "gold.json")
    for output in (f"{stranger}/../gold.json", f"{stranger}/config.json"):
        with pytest.raises(InputError, match="both an input and an output"):
            evaluate_reader(stranger, str(gold), 3, output, overwrite=True)


@pytest.mark.parametrize("answers", [{}, {"answers": []}])
def test_questions_without_answers_get_predictions_and_no_score(tiny_reader, questions, write_jsonl, tmp_path, answers):
    rows = [{"id": item.id, "context": item.context, "question": item.text, **answers} for item in questions[:3]]
    result = evaluate_reader(tiny_reader, str(write_jsonl(rows)), predictions=str(tmp_path / "answers.json"))
    assert result == {"questions": 3, "max_answer_tokens": 30}
    predictions = json.loads((tmp_path / "answers.json").read_text())
    assert all(predictions[row["id"]] and predictions[row["id"]] in row["context"] for row in rows)


def test_the_result_counts_what_the_limits_cut(stranger, write_jsonl):
    context = "the in of and was " * 20
    rows = [
        {"context": context, "question": "who " * words, "answers": [{"text": context[:length], "answer_start": 0}]}
        for words, length in [(1, 3), (70, 17), (400, 17)]
    ]
    gold = str(write_jsonl(rows))
    names = ("max_answer_tokens", "answers_over_limit", "questions_shortened")
    default = evaluate_reader(stranger, gold)
    assert [default[name] for name in names] == [DEFAULT_ANSWER_TOKENS, 0, 1]
    narrow = evaluate_reader(stranger, gold, reading=ReadingSettings(max_answer_tokens=4, window=64, stride=8))
    assert [narrow[name] for name in names] == [4, 2, 2]


def test_a_reader_that_scores_pairs_keeps_squads_usual_limits(stranger):
    reader = load_reader(hub.pin(stranger), devices.choose("cpu"))
    assert reader.windowing == Windowing(length=384, overlap=128, question_tokens=64, answer_tokens=30)


@pytest.mark.parametrize("limits", [{"window": 513}, {"stride": 257}, {"window": 64, "max_answer_tokens": 65}])
def test_limits_that_cannot_take_effect_are_refused(stranger, dev, limits):
    with pytest.raises(InputError, match=f"{list(limits)[-1]} is "):
        evaluate_reader(stranger, dev, reading=ReadingSettings(**limits))


def test_readers_that_are_compared_share_the_highest_limit(tiny_reader, stranger, questions):
    models = [hub.pin(tiny_reader), hub.pin(stranger)]
    long = questions[0]._replace(answers=(questions[0].answers[0]._replace(text="the " * 150),))
    assert shared_reading(ReadingSettings(), models[:1]).max_answer_tokens == 30
    assert shared_reading(ReadingSettings(), models).max_answer_tokens == DEFAULT_ANSWER_TOKENS
    assert shared_reading(ReadingSettings(), models, [long]).max_answer_tokens == 150
    assert shared_reading(ReadingSettings(max_answer_tokens=7), models, [long]).max_answer_tokens == 7


@pytest.fixture
def files(sample, questions, write_jsonl):
    """Held-out and test questions about different paragraphs, of which nine in ten are unanswerable."""

    def rows(group):
        for index, item in enumerate(group):
            answers = [] if index % 10 else [{"text": item.answers[0].text, "answer_start": item.answers[0].start}]
            yield {"id": item.id, "context": item.context, "question": item.text, "answers": answers}

    held_out = questions[:20]
    test = [question for question in questions if question.context not in {item.context for item in held_out}][:20]
    return write_jsonl(rows(held_out), "held-out.jsonl"), write_jsonl(rows(test), "test.jsonl")


def test_a_stored_threshold_makes_the_reader_abstain(cli, stranger, sample, files, tmp_path):
    held_out, test = files
    before = cli("reader", "eval", stranger, test).result
    assert (before["answerable"]["questions"], before["unanswerable"]["questions"]) == (2, 18)
    assert before["f1"] == pytest.approx(0.1 * before["answerable"]["f1"] + 0.9 * before["unanswerable"]["f1"])

    options = "--model", stranger, "--gold", sample / "dev.json", "--held-out", held_out, "--output", tmp_path / "a"
    threshold = cli("reader", "train", *options).result["no_answer_threshold"]
    assert json.loads((tmp_path / "a/reader.json").read_text())["no_answer_threshold"] == threshold
    after = cli("reader", "eval", tmp_path / "a", test).result
    assert after["no_answer_threshold"] == threshold
    assert after["unanswerable"]["f1"] > before["unanswerable"]["f1"] + 50
    assert "shares passages" in cli("reader", "eval", tmp_path / "a", held_out).error
    tuned = cli("reader", "eval", stranger, test, "--held-out", held_out).result
    assert tuned["unanswerable"]["f1"] > before["unanswerable"]["f1"] + 50


def test_a_threshold_is_never_chosen_on_the_test_or_on_one_kind_alone(cli, stranger, sample, files):
    _, test = files
    assert "shares 20 questions" in cli("reader", "eval", stranger, test, "--held-out", test).error
    assert "give both" in cli("reader", "eval", stranger, test, "--held-out", sample / "dev.json").error
    assert "never abstains" in cli("reader", "eval", stranger, sample / "dev.json", "--held-out", test).error


def test_a_threshold_is_never_chosen_on_training_text(cli, tiny_bert, tiny_reader, sample, files, tmp_path):
    held_out, _ = files
    for model, gold in [(tiny_bert, "train.json"), (tiny_reader, "dev.json")]:
        options = ("--model", model, "--gold", sample / gold, "--held-out", held_out, "--output", tmp_path / "a")
        assert "hold out other passages" in cli("reader", "train", *options).error
