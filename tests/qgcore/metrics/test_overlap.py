import json
import math
import sys
from importlib.util import find_spec
from shutil import which

import pytest

from qgcore.metrics import overlap


@pytest.fixture
def no_meteor(monkeypatch):
    monkeypatch.setattr(overlap, "meteor", lambda *_: None)


def test_bleu_and_rouge_of_a_small_case(no_meteor):
    scores = overlap.overlap_scores(["who built the mill ?"], ["who built the old mill ?"], None)["one_reference"]
    brevity = math.exp(1 - 6 / 5)
    assert scores["bleu_1"] == pytest.approx(100 * brevity)
    assert scores["bleu_3"] == pytest.approx(100 * brevity * (3 / 4 * 1 / 3) ** (1 / 3))
    assert scores["bleu_4"] == 0
    assert scores["rouge_l"] == pytest.approx(100 * 2.44 * (5 / 6) / (5 / 6 + 1.44))


def test_dus_protocol_sets_a_sentences_first_question_against_all_of_its_references(no_meteor):
    scores = overlap.overlap_scores(["a b c d", "x"], ["e f g h", "a b c d"], ["one sentence"] * 2)
    assert (scores["one_reference"]["bleu_1"], scores["du_protocol"]["bleu_4"]) == (0, pytest.approx(100))


def test_questions_are_tokenized_as_in_dus_files():
    expected = "why did n't the u.s. pay o ' neil 's well-known $ 1,200.50 ?"
    assert overlap.tokenized("Why didn’t the U.S. pay O'Neil's well-known $1,200.50?") == expected


def test_meteor_is_skipped_with_a_message_where_there_is_no_java(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(overlap, "_meteor_command", overlap._meteor_command.__wrapped__)
    (tmp_path / "lines.txt").write_bytes(b"who built the mill ?\r\n\r\n")
    run = cli("model", "score", tmp_path / "lines.txt", tmp_path / "lines.txt")
    assert (run.result["one_reference"]["meteor"], run.result["one_reference"]["rouge_l"]) == (None, 100)
    assert "METEOR is skipped" in run.log


def test_files_of_different_lengths_are_refused(cli, tmp_path):
    (tmp_path / "one.txt").write_text("a\n")
    (tmp_path / "two.txt").write_text("a\nb\n")
    run = cli("model", "score", tmp_path / "one.txt", tmp_path / "two.txt")
    assert (run.status, "has 1 lines" in run.error) == (2, True)


def test_meteors_program_gets_as_many_references_for_each_line_and_its_score_is_reported(tmp_path, monkeypatch):
    """A stand-in for the Java program notes what it is given."""
    program = (
        "import json, sys; _, note, hypotheses, gold, *options = sys.argv;"
        "json.dump([open(hypotheses).read(), open(gold).read(), options], open(note, 'w')); print(0.25)"
    )
    monkeypatch.setattr(overlap, "_meteor_command", lambda: [sys.executable, "-c", program, tmp_path / "note.json"])
    scores = overlap.overlap_scores(["a", "b", "c"], ["x", "y", "z"], ["first", "first", "second"])
    assert scores["one_reference"]["meteor"] == scores["du_protocol"]["meteor"] == 25
    given = json.loads((tmp_path / "note.json").read_text())
    assert given == ["a\nc\n", "x\ny\nz\nz\n", ["-l", "en", "-norm", "-q", "-r", "2"]]


@pytest.fixture
def dus_scores(cli, real_data):
    hypotheses, gold, sources = (
        real_data / f"squad/oracle/du-{n}.txt.xz" for n in ("hypotheses", "references", "sentences")
    )

    def score(measure):
        result = cli("model", "score", hypotheses, gold, "--sources", sources).result
        return [result[protocol][measure] for protocol in ("one_reference", "du_protocol")]

    return score


@pytest.mark.parametrize(("measure", "known"), [("bleu_4", [8.0834, 11.9460]), ("rouge_l", [34.1499, 39.4077])])
def test_dus_published_output_gets_its_known_scores(dus_scores, no_meteor, measure, known):
    assert dus_scores(measure) == pytest.approx(known, abs=5e-4)


@pytest.mark.skipif(not (find_spec("pycocoevalcap") and which("java")), reason="it needs Java and the 'meteor' extra")
def test_dus_published_output_gets_its_known_meteor(dus_scores):
    assert dus_scores("meteor") == pytest.approx([13.73, 16.27], abs=5e-3)


def test_pivot_scores_are_means_over_questions():
    text = "The old mill closed in 1902."
    answer = overlap.mark_words(text, (0, 28), [(4, 12)])
    wide = overlap.mark_words(text, (0, 28), [(8, 22)])
    assert answer == [False, True, True, False, False, False]
    scores = overlap.pivot_scores([wide, [False] * 6], [answer, answer])
    assert scores == pytest.approx({"precision": 100 / 3 / 2, "recall": 50 / 2, "f1": 40 / 2})


def test_a_random_pivot_has_half_the_answer_and_its_share_for_precision():
    answers = [[True] + [False] * 9] * 2000
    scores = overlap.pivot_scores(overlap.random_pivots(answers), answers)
    assert (scores["precision"], scores["recall"]) == (pytest.approx(10, abs=1), pytest.approx(50, abs=3))


def test_an_accent_is_the_same_however_it_is_encoded(no_meteor, tmp_path):
    (tmp_path / "composed.txt").write_text("caf\u00e9\n")
    (tmp_path / "decomposed.txt").write_text("cafe\u0301\n")
    scores = overlap.score_lines(str(tmp_path / "composed.txt"), str(tmp_path / "decomposed.txt"), None)
    assert scores["one_reference"]["rouge_l"] == 100
