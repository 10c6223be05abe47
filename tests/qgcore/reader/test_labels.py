import json
import math

import pytest
import torch

from qgcore.datasets.squad import Answer, read_questions
from qgcore.reader import fitting, labels
from qgcore.reader.examples import Example
from qgcore.reader.labels import LabelledWindow, cross_entropy, label_windows, soft_labels
from qgcore.reader.prediction import load_reader, predict
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module")
def teacher(tiny_reader):
    return load_reader(hub.pin(tiny_reader), CPU)


def test_a_soft_label_is_a_distribution_over_spans_that_the_teachers_answer_leads(teacher, questions, texts):
    asked = [*questions[::9], questions[0]._replace(context=" ".join(texts[:8])), questions[0]._replace(context="It")]
    answers = predict(teacher, [(question.text, question.context) for question in asked])
    for question, label, best in zip(asked, soft_labels(teacher, asked), answers, strict=True):
        assert sum(probability for _, probability in label) == pytest.approx(1)
        assert label[0][0] == Answer(best.text, best.start)
        assert all(question.context[answer.start : answer.end] == answer.text for answer, _ in label)


def test_of_two_equally_likely_spans_the_shorter_gets_more():
    short = Answer("Fife", 3)
    long = Answer("in Fife", 0)
    label = dict(labels._to_probabilities({long: 1.0, short: 1.0}))
    assert label[short] / label[long] == pytest.approx(math.exp(0.2))


def test_only_generated_questions_with_an_answer_are_taught(teacher, questions):
    gold = questions[0]
    unanswerable = questions[0]._replace(answers=())
    batch = fitting._with_windows(teacher, [Example(gold, False), Example(unanswerable, True), Example(gold, True)])
    kept, none, taught = (label for _, label in label_windows(batch, teacher))
    assert (kept, none) == ([(gold.answers[0], 1.0)], [(None, 1.0)])
    assert len(taught) > 1


def test_the_loss_of_a_soft_label_is_the_mean_of_its_spans_losses(teacher, questions):
    (window,) = teacher.make_windows([(questions[0].text, questions[0].context)])
    logits = torch.randn(1, len(window.tokens), 2)
    first = questions[0].answers[0]

    def loss(*label):
        return float(cross_entropy(logits, [LabelledWindow(window, list(label))]))

    hard = torch.nn.functional.cross_entropy(logits, torch.tensor([window.label(first)]))
    assert loss((first, 1.0)) == pytest.approx(float(hard))
    assert loss((first, 0.25), (None, 0.75)) == pytest.approx(0.25 * loss((first, 1.0)) + 0.75 * loss((None, 1.0)))


def test_a_student_learns_the_teachers_answers_and_not_the_pairs_own(cli, learnt, write_jsonl, tmp_path):
    teacher, test = learnt
    rows = [row for row in map(json.loads, (test.parent / "train.jsonl").open()) if row["answers"]["text"]]
    wrong = [row | {"answers": {"text": [row["context"]], "answer_start": [0]}} for row in rows]
    options = "--synthetic", write_jsonl(wrong), "--synthetic-epochs", 3, "--learning-rate", 3e-3, "--teacher", teacher
    assert cli("reader", "train", "--model", test.parent / "base", *options, "--output", tmp_path / "a").status == 0
    answerable = {question.id for question in read_questions(str(test)) if question.answers}
    asked = write_jsonl((row for row in map(json.loads, test.open()) if str(row["id"]) in answerable), "test.jsonl")
    result = cli("reader", "eval", tmp_path / "a", asked, "--allow-overlap").result  # random contexts recur
    assert result["f1"] > 80  # the pairs' own answers would get 29
