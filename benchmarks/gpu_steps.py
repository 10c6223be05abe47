"""The steps of the GPU benchmark. Each runs its work once before it is timed, which loads the kernels."""

import platform
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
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
from qgcore.datasets.squad import Question, read_questions
from qgcore.errors import InputError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.generation import Generation, pin_models, pin_rescoring
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.settings import FilterSettings, GenerateSettings
from qgcore.pairs.writer import Written
from qgcore.paragraph import Paragraph
from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.settings import Decoding, TrainSettings
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.fitting import fit
from qgcore.reader.settings import DEFAULT_TEACHER, DEFAULT_VERIFIER, ReaderSettings
from qgcore.reader.teacher import label_questions, load_teacher
from qgcore.runtime import devices
from qgcore.storage import hub
from qgcore.text import words
from qgcore.verifier import model as verifier_model

_LAYERS = {DEFAULT_VERIFIER: 6, DEFAULT_TEACHER: 12}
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


def prepare_reader(name: str, folder: str, texts: Sequence[str], scale: Scale) -> dict[str, str]:
    """Find the verifier's reader or the teacher in the cache, or else write a random one of its shape."""
    cached = None if scale.roberta else _cached_folder(hub.ModelRef(name, hub.DEFAULT_REVISIONS[name]))
    if cached:
        return {"weights": "real", "folder": cached}
    return {"weights": "random", "folder": random_models.write_reader(folder, texts, _LAYERS[name], scale.roberta)}


def _cached_folder(model: hub.ModelRef) -> str | None:
    with patch.object(constants, "HF_HUB_OFFLINE", True):
        try:
            return str(hub.fetch(model))
        except InputError:
            return None


def _load_maker(generation: Generation, verifier_folder: str) -> PairMaker:
    """Load the models. The verifier gets the revision by which the quality filter knows its own, and so its adapter."""
    verifier = hub.ModelRef(verifier_folder, hub.DEFAULT_REVISIONS[DEFAULT_VERIFIER])
    random_weights = Path(verifier_folder, random_models.VERIFIER_FILE)
    with patch.object(verifier_model, "WEIGHTS", random_weights if random_weights.exists() else verifier_model.WEIGHTS):
        return PairMaker(replace(generation, scorers={"verifier": verifier}))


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


def time_verifier(folder: str, scale: Scale, device: str) -> dict[str, Any]:
    """Time the quality filter's scorer on the demo's questions."""
    maker = _load_maker(pin_rescoring(FilterSettings(reader=folder, device=device), {}), folder)
    candidates = [
        Candidate(Paragraph(title, context, "", 0, ""), answers[0].start, answers[0].end, text)
        for _, title, context, text, answers in _sample_questions(scale)
    ]
    maker.score(candidates)
    return _with_peak(questions_per_second=round(len(candidates) / seconds(partial(maker.score, candidates)), 1))


def time_teacher(folder: str, scale: Scale, device: str) -> dict[str, Any]:
    """Time the teacher's labelling of the demo's questions."""
    teacher = load_teacher(hub.pin(folder), device)
    pairs = [(question.text, question.context) for question in _sample_questions(scale)]
    label_questions(teacher, pairs)
    return _with_peak(questions_per_second=round(len(pairs) / seconds(partial(label_questions, teacher, pairs)), 1))


def _sample_questions(scale: Scale) -> list[Question]:
    return list(islice(cycle(read_questions(SAMPLE_QUESTIONS)), scale.paragraphs * Decoding.per_paragraph))


def time_pairs(workload: Workload, beams: int, verifier_folder: str, has_random_weights: bool) -> dict[str, Any]:
    """Time one process's writing, verifying and filtering at the defaults."""
    settings = GenerateSettings(
        model=workload.adapter, backbone=workload.backbone, beams=beams, reader=verifier_folder, device=workload.device
    )
    generation = pin_models(settings)
    maker = _load_maker(generation, verifier_folder)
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
    hardware = devices.choose(workload.device, allow_int8=True)
    model = load_model(workload.adapter, hub.pin(workload.backbone)).place(hardware, merge=False)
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
