import json
import shutil
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification, AutoTokenizer

from qgcore import InputError
from qgcore.reader.evaluation import evaluate_reader
from qgcore.reader.prediction import load_reader, predict
from qgcore.reader.settings import ReaderSettings
from qgcore.reader.training import train_reader
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


def test_a_reader_learns_to_answer_the_question_that_is_asked(cli, learnt, write_jsonl):
    reader, test = learnt
    answerable = [row for row in map(json.loads, test.read_text().splitlines()) if row["answers"]["text"]]
    result = cli("reader", "eval", reader, write_jsonl(answerable), "--allow-overlap").result  # random contexts recur
    assert result["f1"] > 90  # ignoring the question gets 50


def test_a_reader_learns_to_abstain_only_where_there_is_no_answer(cli, learnt, tmp_path):
    reader, test = learnt
    cli("reader", "eval", reader, test, "--allow-overlap", "--predictions", tmp_path / "answers.json")
    answers = json.loads((tmp_path / "answers.json").read_text())
    rows = map(json.loads, test.read_text().splitlines())
    abstained = Counter(row["question"] for row in rows if not answers[str(row["id"])])
    assert abstained["why?"] >= 45  # of 50
    assert abstained["who?"] + abstained["when?"] <= 10  # of 100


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


def test_models_that_cannot_serve_are_refused(cli, tiny_bert, tiny_t5, sample, tmp_path):
    gold = sample / "train.json"
    assert "has not been trained to answer" in cli("reader", "eval", tiny_bert, gold).error
    assert "BERT-style" in cli("reader", "train", "--model", tiny_t5, "--gold", gold, "--output", tmp_path / "a").error
    pickled = shutil.copytree(tiny_bert, tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    assert "no .safetensors file" in cli("reader", "eval", pickled, gold).error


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


@pytest.fixture
def train(tiny_bert, sample, tmp_path):
    def run(output="reader", gold=sample / "dev.json", synthetic=None, overwrite=False, **settings):
        settings = ReaderSettings(**{"model": tiny_bert} | settings)
        sources = [source and str(source) for source in (gold, synthetic)]
        return train_reader(str(tmp_path / output), settings, *sources, "cpu", overwrite=overwrite)

    return run


def test_another_runs_reader_is_replaced_only_with_overwrite_and_the_starting_model_never(train):
    reader = train(epochs=1)["reader"]
    with pytest.raises(InputError, match=r"epochs was 1 and is now 2.*--overwrite"):
        train()
    with pytest.raises(InputError, match="both an input and an output"):
        train(model=reader, overwrite=True)
    assert train(overwrite=True)["settings"]["epochs"] == 2


@pytest.mark.parametrize(
    ("setting", "missing"),
    [
        ({"epochs": 2}, "gold"),
        ({"gold_limit": 3}, "gold"),
        ({"synthetic_epochs": 1}, "synthetic"),
        ({"synthetic_limit": 3}, "synthetic"),
        ({"teacher": "any"}, "synthetic"),
    ],
)
def test_a_setting_of_a_stage_that_is_left_out_is_refused(train, sample, setting, missing):
    with pytest.raises(InputError, match=f"give --{missing}"):
        train(**{"synthetic": sample / "dev.json", missing: None} | setting)


def test_a_saved_reader_names_no_local_path(train, tiny_reader, sample, tmp_path):
    train(model=tiny_reader, teacher=tiny_reader, gold=None, synthetic=sample / "dev.json")
    for path in (tmp_path / "reader").glob("*.json"):
        assert str(tmp_path.parent) not in path.read_text()
        assert str(sample) not in path.read_text()


def test_a_reader_remembers_its_pairs_and_the_text_of_the_reader_that_it_started_from(train, tiny_reader, sample):
    reader = train(model=tiny_reader, gold=None, synthetic=sample / "dev.json")["reader"]
    for name in ("train.json", "dev.json"):
        with pytest.raises(InputError, match="shares passages"):
            evaluate_reader(reader, str(sample / name))


def test_a_reader_stores_a_limit_that_covers_its_training_answers_and_passes_it_on(train, write_jsonl):
    text = "who " + "the " * 45 + "when"
    row = {"context": f"in {text} of", "question": "who?", "answers": [{"text": text, "answer_start": 3}]}
    gold = write_jsonl([row])
    reader = train(gold=gold, epochs=30, learning_rate=0.01)["reader"]
    result = evaluate_reader(reader, str(gold), allow_overlap=True)
    assert (result["exact_match"], result["max_answer_tokens"], result["answers_over_limit"]) == (100, 47, 0)
    assert train("further", model=reader, epochs=1)["max_answer_tokens"] == 47


def test_limits_that_are_given_are_stored(train):
    reader = train(epochs=1, max_answer_tokens=9, window=96, stride=40)["reader"]
    windowing = load_reader(hub.pin(reader), CPU).windowing
    assert (windowing.answer_tokens, windowing.length, windowing.overlap) == (9, 96, 40)


def test_a_backbone_with_another_head_trains_at_a_recorded_rate(train, tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "ranker")
    AutoModelForSequenceClassification.from_pretrained(tiny_bert, num_labels=1).save_pretrained(folder)
    summary = train(model=str(folder), epochs=1)
    assert summary["settings"]["learning_rate"] == 1.5e-4
    assert predict(load_reader(hub.pin(summary["reader"]), CPU), [("who?", "the")])[0].text == "the"


@pytest.mark.parametrize("flags", [(), ("--rank", 2)])
def test_keep_start_averages_every_weight_with_the_starting_readers(cli, tiny_reader, sample, tmp_path, flags):
    command = ("reader", "train", "--model", tiny_reader, "--gold", sample / "train.json", "--gold-limit", 32, *flags)
    cli(*command, "--output", tmp_path / "plain")
    cli(*command, "--output", tmp_path / "average", "--keep-start", 0.25)
    folders = (tiny_reader, tmp_path / "plain", tmp_path / "average")
    start, plain, average = (load_file(f"{folder}/model.safetensors") for folder in folders)
    assert not average["qa_outputs.weight"].equal(plain["qa_outputs.weight"])
    for name, weight in average.items():
        torch.testing.assert_close(weight, 0.25 * start[name] + 0.75 * plain[name], atol=1e-6, rtol=0)


def test_keep_start_needs_a_trained_reader(cli, tiny_bert, sample, tmp_path):
    flags = ("--model", tiny_bert, "--gold", sample / "train.json", "--output", tmp_path / "out", "--keep-start", 0.5)
    assert "is no trained reader" in cli("reader", "train", *flags).error
