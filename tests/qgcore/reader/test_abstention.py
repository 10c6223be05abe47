import json

import pytest

from qgcore.reader.abstention import best_cut


@pytest.mark.parametrize(
    ("margins", "gains", "cut"),
    [
        ([5, 1, 3], [-1, 1, 1], 4),
        ([1, 3, 3, 5], [1, 1, -1, -1], 2),  # equal margins cannot be parted
        ([1, 2], [-1, -0.5], 0),
        ([1, 2], [-0.5, 1], 3),
    ],
)
def test_the_cut_is_where_abstaining_gains_most(margins, gains, cut):
    assert best_cut(margins, gains) == cut


@pytest.fixture
def files(sample, questions, write_jsonl):
    """Held-out and test questions, of which nine in ten are unanswerable."""

    def rows(some):
        for at, one in enumerate(some):
            answers = [] if at % 10 else [{"text": one.answers[0].text, "answer_start": one.answers[0].start}]
            yield {"id": one.id, "context": one.context, "question": one.text, "answers": answers}

    return write_jsonl(rows(questions[:20]), "held-out.jsonl"), write_jsonl(rows(questions[20:40]), "test.jsonl")


def test_a_stored_threshold_makes_the_reader_abstain(cli, tiny_reader, sample, files, tmp_path):
    held_out, test = files
    before = cli("reader", "eval", tiny_reader, test).result
    assert (before["answerable"]["questions"], before["unanswerable"]["questions"]) == (2, 18)
    assert before["f1"] == pytest.approx(0.1 * before["answerable"]["f1"] + 0.9 * before["unanswerable"]["f1"])

    options = "--model", tiny_reader, "--gold", sample / "dev.json", "--held-out", held_out, "--output", tmp_path / "a"
    threshold = cli("reader", "train", *options).result["no_answer_threshold"]
    assert json.loads((tmp_path / "a/reader.json").read_text())["no_answer_threshold"] == threshold
    after = cli("reader", "eval", tmp_path / "a", test).result
    assert after["no_answer_threshold"] == threshold
    assert after["unanswerable"]["f1"] > before["unanswerable"]["f1"] + 50
    tuned = cli("reader", "eval", tiny_reader, test, "--held-out", held_out).result
    assert tuned["unanswerable"]["f1"] > before["unanswerable"]["f1"] + 50


def test_a_threshold_is_never_chosen_on_the_test_or_on_one_kind_alone(cli, tiny_reader, sample, files):
    _, test = files
    assert "shares 20 questions" in cli("reader", "eval", tiny_reader, test, "--held-out", test).error
    assert "give both" in cli("reader", "eval", tiny_reader, test, "--held-out", sample / "dev.json").error
    assert "never abstains" in cli("reader", "eval", tiny_reader, sample / "dev.json", "--held-out", test).error
