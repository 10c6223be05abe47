"""Everything that runs a model, on CUDA. None of it needs the hub, and only the last test needs Beam.

Each test also runs on the CPU, so that it keeps working where there is no GPU.
"""

from dataclasses import replace
from itertools import chain

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, BertForTokenClassification

from qgcore.gate.vectors import Embedder
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode import generation
from qgcore.pivot.decode.beam_search import STAGE_ENDS
from qgcore.pivot.decode.entities import Tagger
from qgcore.pivot.model import backbones
from qgcore.pivot.settings import PRESETS, VARIANTS, Decoding, TrainSettings
from qgcore.pivot.train.training import train_generator
from qgcore.reader import fitting
from qgcore.reader.prediction import load_reader, predict
from qgcore.reader.teacher import label_questions
from qgcore.runtime.devices import Hardware, choose, retry_on_oom
from qgcore.storage import hub
from qgcore.verifier import model as verifier
from qgcore.verifier.evidence import find_evidence
from qgcore.verifier.head import VerdictHead

CPU = Hardware(torch.device("cpu"), torch.float32)
NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def device(request):
    return request.param


@pytest.fixture
def float32(device):
    return Hardware(torch.device(device), torch.float32)


@pytest.fixture
def ask(tiny_generator, texts, monkeypatch):
    """Return the questions by their answers. Unless it is the reference, a CPU runs the GPU's search too."""

    def run(hardware, is_reference=False, **shape):
        monkeypatch.setitem(STAGE_ENDS, "cpu", None if is_reference else STAGE_ENDS["cuda"])
        model = load_model(tiny_generator).place(hardware, merge=True)
        model.shape = replace(model.shape, **shape)
        batches = generation.generate(model, texts[:4], Decoding())
        return {(asked.paragraph, asked.start, asked.end): asked for batch in batches for asked in batch.questions}

    return run


def test_float32_gives_the_cpus_questions(ask, float32):
    expected = {answer: asked.question for answer, asked in ask(CPU, is_reference=True).items()}
    assert {answer: asked.question for answer, asked in ask(float32).items()} == expected != {}


def test_the_chosen_precision_scores_questions_close_to_the_cpu(ask, device):
    actual = ask(choose(device), max_question_tokens=1)
    expected = ask(CPU, is_reference=True, max_question_tokens=1)
    shared = actual.keys() & expected.keys()
    assert len(shared) >= len(expected) / 2  # a tiny model's pivots are nearly tied
    assert max(abs(actual[answer].question_score - expected[answer].question_score) for answer in shared) < 0.05


@pytest.mark.parametrize("variant", [*VARIANTS, "paper"])
def test_a_generator_trains_as_on_the_cpu(device, variant, tiny_t5, sample, tmp_path, monkeypatch):
    if variant == "paper":
        monkeypatch.setattr(backbones, "set_skip_gram", lambda *_: None)  # it needs gensim, and never a GPU
        settings = replace(PRESETS["paper"], layers=1, width=64, vocabulary=400, dropout=0.0)
    else:
        settings = TrainSettings(backbone=tiny_t5, variant=variant)
    settings = replace(settings, epochs=2, gold_limit=8, batch_questions=4, learning_rate=5e-3)
    gold = str(sample / "train.json")
    actual = train_generator(gold, str(tmp_path / "actual"), settings, device_name=device)
    expected = train_generator(gold, str(tmp_path / "expected"), settings, device_name="cpu")
    assert actual["hardware"].startswith(device)
    loss = "token" if variant == "tagger" else "question"
    assert actual["losses"][loss] == pytest.approx(expected["losses"][loss], rel=0.03)


def test_a_reader_trains_and_then_serves_on_the_cpu(device, cli, learn_to_read):
    reader, test = learn_to_read(device)
    assert cli("reader", "eval", reader, test, "--device", "cpu", "--allow-overlap").result["f1"] > 90


def test_a_readers_training_resumes_with_the_same_dropout(device, cli, tiny_bert, sample, tmp_path, monkeypatch):
    def train(name):
        options = ["--gold", sample / "train.json", "--gold-limit", 8, "--batch-size", 4, "--epochs", 2]
        return cli("reader", "train", "--model", tiny_bert, *options, "--device", device, "--output", tmp_path / name)

    def interrupted(*arguments):
        loss = backward(*arguments)
        losses.append(float(loss))
        if len(losses) == 4 + 3:  # the whole run's four steps, and the third of the next run
            raise KeyboardInterrupt
        return loss

    losses = []
    backward = fitting._backward
    monkeypatch.setattr(fitting, "_backward", interrupted)
    assert [train(name).status for name in ("whole", "broken", "broken")] == [0, 130, 0]
    assert losses[7:] == pytest.approx(losses[2:4], abs=1e-4)


def test_a_reader_gives_the_cpus_answers(device, float32, tiny_reader, questions):
    def read(hardware):
        pairs = [(question.text, question.context) for question in questions]
        return predict(load_reader(hub.pin(tiny_reader), hardware), pairs)

    expected = read(CPU)
    assert [answer.text for answer in read(float32)] == [answer.text for answer in expected]
    rounded_logits = [answer.logit for answer in read(choose(device))]
    assert rounded_logits == pytest.approx([answer.logit for answer in expected], abs=0.3)


def test_the_teacher_gives_the_cpus_labels(float32, tiny_reader, questions):
    def label(hardware):
        pairs = [(question.text, question.context) for question in questions[:20]]
        return [answer.label[0] for answer in label_questions(load_reader(hub.pin(tiny_reader), hardware), pairs)]

    assert list(chain(*label(float32))) == pytest.approx(list(chain(*label(CPU))), abs=0.01)


def test_the_verifier_gives_the_cpus_verdicts(float32, tiny_reader, questions, tmp_path, monkeypatch):
    torch.manual_seed(0)
    layer = "encoder.layer.0.output.dense"
    adapter = {f"{layer}.down": torch.randn(2, 32), f"{layer}.up": torch.randn(32, 2)}
    monkeypatch.setattr(verifier, "WEIGHTS", tmp_path / "weights.safetensors")
    save_file(adapter | VerdictHead(32).state_dict(prefix=verifier.HEAD_PREFIX), verifier.WEIGHTS)
    pairs = [
        (text, find_evidence(title, context, text, (answers[0].start, answers[0].end)))
        for _, title, context, text, answers in questions[:20]
    ]

    def judge(hardware):
        return [verdict.log_odds for verdict in verifier.VerifierModel(hub.pin(tiny_reader), hardware).judge(pairs)]

    expected = judge(CPU)
    assert len(set(expected)) == len(pairs)
    assert judge(float32) == pytest.approx(expected, abs=0.01)


def test_a_tagger_gives_the_cpus_entities(float32, tiny_bert, texts, tmp_path):
    def entities(hardware):
        return {(span.start, span.end) for span in Tagger(hub.pin(str(tmp_path)), hardware).entities(texts[:1])[0]}

    torch.manual_seed(0)
    BertForTokenClassification.from_pretrained(tiny_bert, id2label={0: "O", 1: "B-ANY"}).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    assert entities(float32) == entities(CPU) != set()


def test_the_gates_vectors_are_close_to_the_cpus(device, tiny_bert, questions):
    queries = [question.text for question in questions]
    expected = Embedder(hub.pin(tiny_bert), CPU).sentences(queries)
    assert Embedder(hub.pin(tiny_bert), choose(device)).sentences(queries) == pytest.approx(expected, abs=0.02)


def test_a_batch_that_really_does_not_fit_is_halved(device):
    def work(batch):
        return len(torch.empty(1 << 50 if len(batch) > 2 else len(batch), dtype=torch.uint8, device=device))

    assert [size for _, size in retry_on_oom(work, [range(8)])] == [2, 2, 2, 2]


def test_a_jobs_workers_give_the_rows_of_one(device, generate, cli, tiny_reader, tmp_path, rows_of):
    pytest.importorskip("apache_beam")
    options = ["--device", device, "--reader", tiny_reader, "--filters", "round_trip", "--min-round-trip", 0.01]
    options += ["--threads", 1]
    assert generate("one", *options, "--workers", 1).status == generate("two", *options, "--workers", 2).status == 0
    assert rows_of(tmp_path / "two", "pairs") == rows_of(tmp_path / "one", "pairs") != []
    assert cli("verify", tmp_path / "two").status == 0
