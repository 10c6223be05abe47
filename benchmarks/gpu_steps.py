"""The steps of the GPU benchmark. Each runs its work once before it is timed, which loads the kernels."""

import platform
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple
from unittest.mock import patch

import tokenizers
import torch
import transformers
from huggingface_hub import constants

from benchmarks import generate, random_models, reader
from benchmarks.generate import BEAMS, Workload
from benchmarks.measuring import SAMPLE_QUESTIONS, seconds
from qgcore.api import checked_paragraphs
from qgcore.datasets.squad import read_questions
from qgcore.errors import InputError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.generation import pin_models
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import Written
from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.settings import Decoding, TrainSettings
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.fitting import fit
from qgcore.reader.prediction import load_reader, predict
from qgcore.reader.settings import DEFAULT_VERIFIER, ReaderSettings
from qgcore.runtime import devices
from qgcore.storage import hub
from qgcore.text import words

_PEER_PARAGRAPHS = 256
_TYPICAL_QUESTION_SCORE = -0.5


class Scale(NamedTuple):
    """How large the benchmark is. Its own test shrinks it."""

    paragraphs: int = 2000  # one shard
    questions: int | None = None  # of the demo's, to train on; None for all
    epochs: int = 10
    # With either of these, that model's weights are always random.
    t5: random_models.ConfigChanges = None
    roberta: random_models.ConfigChanges = None
    start_method: str = "spawn"  # "forkserver" imports torch only once, but any import that touches CUDA breaks it


def describe_machine(device: str) -> dict[str, Any]:
    """Name the cards, the processor and the libraries' versions."""
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return {
        "gpus": [f"{card.name}, {card.total_memory / 2**30:.0f} GiB" for card in cards],
        "hardware": str(devices.choose(device, allow_int8=True)),
        "processor": torch.cpu.get_capabilities().get("cpu_name"),
        "versions": {
            "driver": devices.driver_version(),
            "cuda": torch.version.cuda,
            "python": platform.python_version(),
            **{library.__name__: str(library.__version__) for library in (torch, transformers, tokenizers)},
        },
    }


def prepare_generator(name: str, folder: str, texts: Sequence[str], scale: Scale) -> dict[str, str]:
    """Find a shipped generator's backbone in the cache, or else write a random one of its shape."""
    backbone = None if scale.t5 else _cached_folder(generate.shipped_backbone(name))
    if backbone:
        return {"weights": "real", "backbone": backbone, "adapter": metadata.SHIPPED_FOLDERS[name]}
    backbone, adapter = random_models.write_generator(folder, name, texts, scale.t5)
    return {"weights": "random", "backbone": backbone, "adapter": adapter}


def prepare_verifier(folder: str, texts: Sequence[str], scale: Scale) -> dict[str, str]:
    """Find the default verifier in the cache, or else write a random one of its shape."""
    cached = None if scale.roberta else _cached_folder(_as_default_verifier(DEFAULT_VERIFIER))
    if cached:
        return {"weights": "real", "folder": cached}
    return {"weights": "random", "folder": random_models.write_verifier(folder, texts, scale.roberta)}


def _cached_folder(model: hub.ModelRef) -> str | None:
    with patch.object(constants, "HF_HUB_OFFLINE", True):
        try:
            return str(hub.fetch(model))
        except InputError:
            return None


def _as_default_verifier(name: str) -> hub.ModelRef:
    """Give a model the revision by which the quality filter knows its own verifier, so that it does all of its work."""
    return hub.ModelRef(name, hub.DEFAULT_REVISIONS[DEFAULT_VERIFIER])


def time_generator(workload: Workload) -> dict[str, Any]:
    """Time our decoder on questions of a fixed length."""
    model = generate.load_fixed_length(workload)
    rates = {}
    for beams in BEAMS:
        measure = partial(generate.questions_per_second, model, workload.texts, Decoding(beams=beams))
        measure()
        rates[f"{beams} beams"] = round(measure(), 1)
    return _with_peak(questions_per_second=rates)


def time_transformers(workload: Workload) -> dict[str, Any]:
    """Time transformers on the paragraphs of middling length, so that it pads next to nothing."""
    skipped = max(0, len(workload.texts) - _PEER_PARAGRAPHS) // 2
    texts = sorted(workload.texts, key=len)[skipped : skipped + _PEER_PARAGRAPHS]
    result = generate.time_transformers(workload._replace(texts=texts))
    return _with_peak(questions_per_second=result["questions_per_second"], batch_size=result["batch_size"])


def time_verifier(folder: str, texts: Sequence[str], device: str) -> dict[str, Any]:
    """Time the verifier's model on whole paragraphs."""
    verifier = load_reader(_as_default_verifier(folder), devices.choose(device, allow_int8=True))
    questions = cycle(question.text for question in read_questions(SAMPLE_QUESTIONS))
    pairs = [(next(questions), text) for text in texts for _ in range(Decoding.per_paragraph)]
    predict(verifier, pairs)
    return _with_peak(questions_per_second=round(len(pairs) / seconds(partial(predict, verifier, pairs)), 1))


def time_pairs(workload: Workload, verifier_folder: str, has_random_weights: bool) -> dict[str, Any]:
    """Time one process's writing, verifying and filtering at the defaults."""
    settings = GenerateSettings(
        model=workload.adapter, backbone=workload.backbone, reader=verifier_folder, device=workload.device
    )
    generation = pin_models(settings)
    maker = PairMaker(replace(generation, scorers={"verifier": _as_default_verifier(verifier_folder)}))
    paragraphs = checked_paragraphs(("", text) for text in workload.texts)
    write = maker.writer().write

    def make_pairs() -> list[Candidate]:
        return [judged for group in maker.candidates(paragraphs) for judged in generation.selection.judge(group)]

    with patch.object(maker.writer(), "write", (lambda batch: _reword(write(batch))) if has_random_weights else write):
        candidates = make_pairs()
        elapsed = seconds(make_pairs)
    verified = sum("reader_confidence" in candidate.scores for candidate in candidates)
    return _with_peak(
        candidates_per_second=round(len(candidates) / elapsed, 1), share_verified=round(verified / len(candidates), 2)
    )


def _reword(batches: Iterator[Written]) -> Iterator[Written]:
    """Replace each question by the words around its answer. Random weights' nonsense would never reach the verifier."""
    for batch in batches:
        for _, candidate in batch.candidates:
            before = words(candidate.paragraph.text[: candidate.start])[-4:]
            after = words(candidate.paragraph.text[candidate.end :])[:4]
            candidate.question = f"What is {' '.join([*before, *after])}?"
            candidate.finished = True
            candidate.scores["question"] = _TYPICAL_QUESTION_SCORE
        yield batch


def time_generator_training(workload: Workload, scale: Scale) -> dict[str, Any]:
    """Time the generator's training on the demo's questions."""
    model = load_model(workload.adapter, hub.pin(workload.backbone)).place(devices.choose(workload.device), merge=False)
    examples = build_examples(read_questions(SAMPLE_QUESTIONS)[: scale.questions], model.tokenizer, model.shape)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        fit(model, examples, TrainSettings(epochs=1), f"{folder}/warm-up", run={})
        state = fit(model, examples, TrainSettings(epochs=scale.epochs), f"{folder}/timed", run={})
    return _with_peak(steps=state.step, questions_per_second=round(state.seen / state.seconds, 1))


def time_reader_training(folder: str, device: str, scale: Scale) -> dict[str, Any]:
    """Time a reader's training on the demo's questions."""
    settings = ReaderSettings(model=folder, epochs=1, gold_limit=scale.questions)
    reader.time_pivotqa(SAMPLE_QUESTIONS, settings, device)
    rate = reader.time_pivotqa(SAMPLE_QUESTIONS, replace(settings, epochs=scale.epochs), device)
    return _with_peak(questions_per_second=round(rate, 1))


def _with_peak(**figures: Any) -> dict[str, Any]:
    return figures | {"peak_gpu_memory_mb": round(torch.cuda.max_memory_allocated() / 1e6)}
