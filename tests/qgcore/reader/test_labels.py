import json
import math
import shutil

import pytest
import torch

from qgcore.corpus.teacher_spans import WeightedSpan
from qgcore.datasets.squad import read_questions
from qgcore.errors import InputError
from qgcore.reader import fitting
from qgcore.reader.examples import Example, InMemoryDataset, read_gold, with_teacher_labels
from qgcore.reader.labels import NO_ANSWER, LabelledWindow, cross_entropy, label_windows, own_label
from qgcore.reader.prediction import load_reader, predict
from qgcore.reader.teacher import _to_label, label_questions
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module")
def teacher(tiny_reader):
    return load_reader(hub.pin(tiny_reader), CPU)


def test_a_soft_label_is_a_distribution_over_spans_with_the_teachers_answer(teacher, questions, texts):
    pairs = [(question.text, question.context) for question in questions[::9]]
    pairs += [(questions[0].text, " ".join(texts[:8])), (questions[0].text, "It")]
    for (label, margin), best in zip(label_questions(teacher, pairs), predict(teacher, pairs), strict=True):
        probabilities = [span.probability for span in label]
        assert (sum(probabilities), probabilities) == (pytest.approx(1), sorted(probabilities, reverse=True))
        assert (best.start, best.start + len(best.text)) in [span[:2] for span in label]
        assert margin == pytest.approx(best.margin, abs=1e-4)
    assert label_questions(teacher, [("Who?", " ")])[0].label == ()


def test_of_two_equally_likely_spans_the_shorter_gets_more():
    short, long = _to_label({(0, 7): 1.0, (3, 7): 1.0}, "in Fife")
    assert (short.start, short.probability / long.probability) == (3, pytest.approx(math.exp(0.2)))


def test_a_teacher_labels_only_generated_questions_with_an_answer_and_no_label(teacher, questions):
    gold = questions[0]
    stored = (WeightedSpan(0, 3, 1.0),)
    examples = [Example(gold, False), Example(gold._replace(answers=()), True), Example(gold, True, stored)]
    batch = fitting._with_windows(teacher, [*examples, Example(gold, True)])
    *kept, taught = (label for _, label in label_windows(batch, teacher))
    assert kept == [own_label(gold), NO_ANSWER, stored]
    assert len(taught) > 1


def test_the_loss_of_a_soft_label_is_the_mean_of_its_spans_losses(teacher, questions):
    (window,) = teacher.make_windows([(questions[0].text, questions[0].context)])
    logits = torch.randn(1, len(window.tokens), 2)
    (answer,) = own_label(questions[0])
    (none,) = NO_ANSWER

    def loss(*label):
        return float(cross_entropy(logits, [LabelledWindow(window, label)]))

    for span, tokens in ((answer, window.label(questions[0].answers[0])), (none, (0, 0))):
        assert loss(span) == pytest.approx(float(torch.nn.functional.cross_entropy(logits, torch.tensor([tokens]))))
    mixed = loss(answer._replace(probability=0.25), none._replace(probability=0.75))
    assert mixed == pytest.approx(0.25 * loss(answer) + 0.75 * loss(none))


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


def test_stored_labels_train_the_same_reader_as_a_running_teacher(cli, tiny_reader, sample, tmp_path, monkeypatch):
    corpus = tmp_path / "labelled"
    cli("rescore", sample / "dev.json", "--teacher", tiny_reader, "--output", corpus, "--workers", 1, "--device", "cpu")

    def loss(output, flag, *options):
        start = "--model", tiny_reader, "--batch-size", 1000, "--device", "cpu"  # one step, so the order plays no part
        one_epoch = ("--epochs", 1) if flag == "--gold" else ()
        done = cli("reader", "train", *start, *one_epoch, flag, corpus, *options, "--output", tmp_path / output)
        (stage,) = done.result["stages"].values()
        return stage["loss"], bool(done.result.get("stored_labels"))

    running, _ = loss("running", "--synthetic", "--no-labels", "--teacher", tiny_reader)
    monkeypatch.setattr(fitting, "load_teacher", None)
    assert loss("stored", "--synthetic") == (pytest.approx(running, rel=0.01), True)
    assert loss("same", "--synthetic", "--teacher", tiny_reader) == (pytest.approx(running, rel=0.01), True)
    gold, has_labels = loss("gold", "--gold")
    own, has_no_labels = loss("own", "--gold", "--no-labels")
    assert (has_labels, has_no_labels) == (True, False)
    assert abs(gold - running) < abs(own - running) / 3

    questions = read_gold(str(sample / "dev.json"))
    labelled = with_teacher_labels(questions, str(corpus))
    assert (labelled, labelled.without_labels().digest()) == (questions, questions.digest())
    assert labelled.digest() != questions.digest()
    assert all(map(labelled.sample(5, 0).label_of, questions))
    with pytest.raises(InputError, match="no label for the gold"):
        with_teacher_labels(InMemoryDataset([questions[0]._replace(text="Another?")]), str(corpus))


def test_a_student_is_not_tested_on_its_teachers_training_text(cli, tiny_bert, tiny_reader, sample, tmp_path):
    teacher = shutil.copytree(tiny_reader, tmp_path / "teacher")
    corpus = tmp_path / "labelled"
    cli("rescore", sample / "dev.json", "--teacher", teacher, "--output", corpus, "--workers", 1, "--device", "cpu")

    def train(output, *options):
        common = "--model", tiny_bert, "--synthetic", corpus, "--synthetic-limit", 2, "--output", tmp_path / output
        return cli("reader", "train", *common, *options)

    def is_refused(output, *options):
        train(output, *options)
        return "shares passages" in cli("reader", "eval", tmp_path / output, sample / "train.json").error

    assert is_refused("stored")
    assert is_refused("running", "--no-labels", "--teacher", teacher)
    assert not is_refused("untaught", "--no-labels")
    shutil.rmtree(teacher)
    orphan = train("orphan")
    assert (orphan.status, "is gone or has changed" in orphan.log) == (0, True)


def test_a_trained_reader_on_a_corpus_without_labels_is_told_the_flag(cli, generate, tiny_reader, tiny_bert, tmp_path):
    generate("corpus", "--filters", "none", "--workers", 1)

    def train(model, *options):
        return cli("reader", "train", "--model", model, *options, "--output", tmp_path / "reader", "--overwrite")

    pairs = "--synthetic", tmp_path / "corpus", "--synthetic-limit", 2
    assert "generate --for training" in train(tiny_reader, *pairs).log
    assert "generate --for training" not in train(tiny_bert, *pairs).log
    assert "leave out --no-labels" in train(tiny_bert, *pairs, "--no-labels").error
    assert "holds no gold questions" in train(tiny_bert, "--gold", tmp_path / "corpus").error
