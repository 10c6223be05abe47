import json
import shutil
from collections import Counter

import pytest
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from qgcore.reader import fitting
from qgcore.reader.prediction import load_reader, predict
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module")
def learnt(learn_to_read):
    return learn_to_read("cpu")


def test_a_reader_learns_to_answer_the_question_that_is_asked(cli, learnt, write_jsonl):
    reader, test = learnt
    answerable = [row for row in map(json.loads, test.read_text().splitlines()) if row["answers"]["text"]]
    assert cli("reader", "eval", reader, write_jsonl(answerable)).result["f1"] > 90  # ignoring the question gets 50


def test_a_reader_learns_to_abstain_only_where_there_is_no_answer(cli, learnt, tmp_path):
    reader, test = learnt
    cli("reader", "eval", reader, test, "--predictions", tmp_path / "answers.json")
    answers = json.loads((tmp_path / "answers.json").read_text())
    rows = map(json.loads, test.read_text().splitlines())
    abstained = Counter(row["question"] for row in rows if not answers[str(row["id"])])
    assert abstained["why?"] >= 45  # of 50
    assert abstained["who?"] + abstained["when?"] <= 10  # of 100


def test_score_agrees_with_eval(cli, tiny_reader, sample, tmp_path):
    evaluated = cli("reader", "eval", tiny_reader, sample / "train.json", "--predictions", tmp_path / "answers.json.gz")
    assert evaluated.result["f1"] > 0
    assert cli("score", sample / "train.json", tmp_path / "answers.json.gz").result == evaluated.result
    assert cli("reader", "eval", tiny_reader, sample / "train.json", "--limit", 5).result["questions"] == 5


def test_plain_transformers_loads_a_saved_reader(tiny_reader):
    _, loading = AutoModelForQuestionAnswering.from_pretrained(tiny_reader, output_loading_info=True)
    assert not loading["missing_keys"]
    assert AutoTokenizer.from_pretrained(tiny_reader).tokenize("The") == ["the"]


def test_an_answer_does_not_depend_on_its_batch(tiny_reader, questions):
    reader = load_reader(hub.pin(tiny_reader), CPU)
    pairs = [(question.text, question.context) for question in questions[::8]] + [("Who?", "")]
    together = predict(reader, pairs)
    assert [p.text for p in together] == [predict(reader, [pair])[0].text for pair in pairs]
    assert all(context[p.start :].startswith(p.text) for p, (_, context) in zip(together, pairs, strict=True))
    assert together[-1].text == ""


def test_a_steps_gradient_depends_neither_on_its_parts_nor_on_sparseness(tiny_bert, questions, monkeypatch):
    def gradient(tokens_at_once, sparse):
        monkeypatch.setitem(fitting._TOKENS_AT_ONCE, str(CPU), tokens_at_once)
        reader, some = fitting.load_for_training(hub.pin(tiny_bert), CPU, seed=0), questions[::6]
        reader.network.eval()  # no dropout
        reader.network.get_input_embeddings().sparse = sparse
        windows = reader.cut([(question.text, question.context) for question in some])
        loss = fitting._backward(reader, [(w, [(some[w.source].answers[0], 1.0)]) for w in windows], CPU)
        return loss, [weight.grad for weight in reader.network.parameters()]

    torch.testing.assert_close(gradient(1, sparse=True), gradient(100_000, sparse=False), atol=1e-5, rtol=1e-4)


def test_models_that_cannot_serve_are_refused(cli, tiny_bert, tiny_t5, sample, tmp_path):
    gold = sample / "train.json"
    assert "has not been trained to answer" in cli("reader", "eval", tiny_bert, gold).error
    assert "BERT-style" in cli("reader", "train", "--model", tiny_t5, "--gold", gold, "--output", tmp_path / "a").error
    pickled = shutil.copytree(tiny_bert, tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    assert "no .safetensors file" in cli("reader", "eval", pickled, gold).error


def test_training_does_not_replace_a_model_from_elsewhere(cli, tiny_bert, sample):
    run = cli("reader", "train", "--model", tiny_bert, "--gold", sample / "train.json", "--output", tiny_bert)
    assert (run.status, "did not write" in run.error) == (2, True)


def test_a_newer_reader_is_refused(cli, tiny_reader, sample, tmp_path):
    folder = shutil.copytree(tiny_reader, tmp_path / "reader")
    (folder / "reader.json").write_text(json.dumps({"format_version": 2}))
    assert "upgrade pivotqa" in cli("reader", "eval", folder, sample / "dev.json").error


@pytest.mark.hub
def test_a_known_reader_finds_an_answer_in_a_late_window(texts):
    reader = load_reader(hub.pin("distilbert/distilbert-base-cased-distilled-squad"), CPU)
    context = " ".join(texts[:8]) + " The password of the tennis club is marmalade."
    (answer,) = predict(reader, [("What is the password of the tennis club?", context)])
    assert (answer.text, answer.start) == ("marmalade", context.index("marmalade"))
