"""Everything that runs a model, on CUDA. None of it needs the hub, and only the last test needs Beam."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoTokenizer, BertForTokenClassification

from qgcore.gate.vectors import Embedder
from qgcore.pivot.backbones import paper
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.entities import Tagger
from qgcore.pivot.decode.generation import generate as generate_questions
from qgcore.pivot.settings import PRESETS, VARIANTS, Decoding, TrainSettings
from qgcore.pivot.train.training import train_generator
from qgcore.reader import fitting
from qgcore.reader.prediction import load_reader, predict
from qgcore.runtime.devices import Hardware, choose, retry_on_oom
from qgcore.storage import hub

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]

CPU, CUDA = (Hardware(torch.device(name), torch.float32) for name in ("cpu", "cuda"))


def candidates(folder, hardware, texts, **shape):
    model = load_model(folder).place(hardware, merge=True)
    model.shape = replace(model.shape, **shape)
    batches = generate_questions(model, texts[:6], Decoding())
    return {(one.paragraph, one.start, one.end): one for batch in batches for one in batch.questions}


def test_float32_gives_the_cpus_questions(tiny_generator, texts):
    found, exact = (candidates(tiny_generator, on, texts) for on in (CUDA, CPU))
    assert {key: one.question for key, one in found.items()} == {key: one.question for key, one in exact.items()}
    assert found


def test_the_chosen_precision_scores_questions_close_to_the_cpu(tiny_generator, texts):
    found, exact = (candidates(tiny_generator, on, texts, max_question_tokens=1) for on in (choose("cuda"), CPU))
    shared = found.keys() & exact.keys()
    assert len(shared) >= len(exact) / 2  # a tiny model's pivots are nearly tied
    assert max(abs(found[key].question_score - exact[key].question_score) for key in shared) < 0.05


@pytest.mark.parametrize("variant", [*VARIANTS, "paper"])
def test_a_generator_trains_as_on_the_cpu(variant, tiny_t5, sample, tmp_path, monkeypatch):
    settings = TrainSettings(backbone=tiny_t5, variant=variant if variant in VARIANTS else "spans")
    if variant == "paper":
        monkeypatch.setattr(paper, "set_skip_gram", lambda *_: None)  # it needs gensim, and never a GPU
        settings = replace(PRESETS["paper"], layers=1, width=64, vocabulary=400)
    settings = replace(settings, epochs=3, batch_questions=8, learning_rate=5e-3)
    found, exact = (
        train_generator(str(sample / "train.json"), str(tmp_path / name), settings, device_name=name)
        for name in ("cuda", "cpu")
    )
    assert found["hardware"].startswith("cuda")
    loss = "token" if variant == "tagger" else "question"
    assert found["losses"][loss] == pytest.approx(exact["losses"][loss], rel=0.03)


def test_a_reader_trains_and_then_serves_on_the_cpu(cli, learn_to_read):
    reader, test = learn_to_read("cuda")
    assert cli("reader", "eval", reader, test, "--device", "cpu").result["f1"] > 90


def test_a_readers_training_resumes_with_the_same_dropout(cli, tiny_bert, sample, tmp_path, monkeypatch):
    def train(name):
        options = "--gold", sample / "train.json", "--gold-limit", 8, "--batch-size", 4, "--device", "cuda"
        return cli("reader", "train", "--model", tiny_bert, *options, "--output", tmp_path / name)

    def interrupted(*arguments):
        losses.append(backward(*arguments))
        if len(losses) == 4 + 3:
            raise KeyboardInterrupt
        return losses[-1]

    losses, backward = [], fitting._backward
    monkeypatch.setattr(fitting, "_backward", interrupted)
    assert [train(name).status for name in ("whole", "broken", "broken")] == [0, 130, 0]
    assert losses[7:] == pytest.approx(losses[2:4], abs=1e-4)


def test_a_reader_gives_the_cpus_answers(tiny_reader, questions):
    pairs = [(question.text, question.context) for question in questions]
    found, rounded, exact = (predict(load_reader(hub.pin(tiny_reader), on), pairs) for on in (CUDA, choose(), CPU))
    assert [one.text for one in found] == [one.text for one in exact]
    assert [one.logit for one in rounded] == pytest.approx([one.logit for one in exact], abs=0.3)


def test_a_tagger_gives_the_cpus_entities(tiny_bert, texts, tmp_path):
    torch.manual_seed(0)
    BertForTokenClassification.from_pretrained(tiny_bert, id2label={0: "O", 1: "B-ANY"}).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    found, exact = (Tagger(hub.pin(str(tmp_path)), on).entities(texts[:1])[0] for on in (CUDA, CPU))
    assert {answer[:2] for answer in found} == {answer[:2] for answer in exact} != set()


def test_the_gates_vectors_are_close_to_the_cpus(tiny_bert, questions):
    queries = [question.text for question in questions]
    found, exact = (Embedder(hub.pin(tiny_bert), on).sentences(queries) for on in (choose("cuda"), CPU))
    assert found == pytest.approx(exact, abs=0.02)


def test_a_batch_that_really_does_not_fit_is_halved():
    whole = torch.cuda.get_device_properties().total_memory

    def work(batch):
        return len(torch.empty(2 * whole if len(batch) > 2 else len(batch), dtype=torch.uint8, device="cuda"))

    assert [size for _, size in retry_on_oom(work, [range(8)])] == [2, 2, 2, 2]


def test_a_jobs_workers_give_the_rows_of_one(generate, cli, tiny_reader, tmp_path, rows_of):
    pytest.importorskip("apache_beam")
    options = ["--device", "cuda", "--reader", tiny_reader, "--filters", "round_trip", "--min-round-trip", 0.01]
    assert generate("one", *options, "--workers", 1).status == generate("several", *options).status == 0
    assert rows_of(tmp_path / "several", "pairs") == rows_of(tmp_path / "one", "pairs") != []
    assert cli("verify", tmp_path / "several").status == 0
