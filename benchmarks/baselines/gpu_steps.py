"""The steps of `bench gpu`. Each runs its work once before it is timed, which loads the kernels."""

import platform
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any
from unittest.mock import patch

import tokenizers
import torch
import transformers
from huggingface_hub import constants

from benchmarks.baselines import ours, peers, random_models, readers
from benchmarks.generate import BEAMS, Workload
from benchmarks.gpu import GOLD, Scale
from benchmarks.measuring import seconds
from qgcore.api import checked_paragraphs
from qgcore.datasets.squad import read_questions
from qgcore.errors import InputError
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
from qgcore.runtime.devices import driver_version
from qgcore.storage import hub
from qgcore.text import words

_PEER_PARAGRAPHS = 256
_USUAL_QUESTION_SCORE = -0.5


def machine(device_name: str) -> dict[str, Any]:
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return {
        "gpus": [f"{card.name}, {card.total_memory / 2**30:.0f} GiB" for card in cards],
        "hardware": str(devices.choose(device_name, allow_int8=True)),
        "processor": torch.cpu.get_capabilities().get("cpu_name"),
        "versions": {
            "driver": driver_version(),
            "cuda": torch.version.cuda,
            "python": platform.python_version(),
            **{library.__name__: str(library.__version__) for library in (torch, transformers, tokenizers)},
        },
    }


def generator_weights(name: str, folder: str, texts: Sequence[str], scale: Scale) -> dict[str, str]:
    adapter = metadata.SHIPPED_FOLDERS[name]
    if not scale.t5 and (backbone := _cached(metadata.read_metadata(adapter).backbone)):
        return {"weights": "real", "backbone": backbone, "adapter": adapter}
    backbone, adapter = random_models.write_generator(folder, name, texts, scale.t5)
    return {"weights": "random", "backbone": backbone, "adapter": adapter}


def verifier_weights(folder: str, texts: Sequence[str], scale: Scale) -> dict[str, str]:
    if not scale.roberta and (cached := _cached(_as_default_verifier(DEFAULT_VERIFIER))):
        return {"weights": "real", "folder": cached}
    return {"weights": "random", "folder": random_models.write_verifier(folder, texts, scale.roberta)}


def _cached(model: hub.ModelRef | None) -> str | None:
    assert model is not None
    with patch.object(constants, "HF_HUB_OFFLINE", True):
        try:
            return str(hub.fetch(model))
        except InputError:
            return None


def _as_default_verifier(name: str) -> hub.ModelRef:
    """The quality filter knows its own verifier by this revision, and then does all of its work."""
    return hub.ModelRef(name, hub.DEFAULT_REVISIONS[DEFAULT_VERIFIER])


def generator(workload: Workload) -> dict[str, Any]:
    model, rates = ours.with_fixed_length(ours.load(workload)), {}
    for beams in BEAMS:
        _, rates[f"{beams} beams"] = (round(ours.rate(model, workload, Decoding(beams=beams)), 1) for _ in range(2))
    return {"questions_per_second": rates, **_peak()}


def plain_transformers(workload: Workload) -> dict[str, Any]:
    """On the paragraphs of middling length, so that it pads next to nothing."""
    texts = sorted(workload.texts, key=len)[max(0, len(workload.texts) - _PEER_PARAGRAPHS) // 2 :][:_PEER_PARAGRAPHS]
    precision = str(devices.choose(workload.device).dtype).removeprefix("torch.")
    found = peers.transformers(workload._replace(texts=texts), precision)
    return {key: found[key] for key in ("questions_per_second", "batch_size")} | _peak()


def verifier(folder: str, texts: Sequence[str], device_name: str) -> dict[str, Any]:
    """On whole paragraphs."""
    reader = load_reader(_as_default_verifier(folder), devices.choose(device_name, allow_int8=True))
    questions = cycle(question.text for question in read_questions(GOLD))
    pairs = [(next(questions), text) for text in texts for _ in range(Decoding.per_paragraph)]
    _, spent = (seconds(partial(predict, reader, pairs)) for _ in range(2))
    return {"questions_per_second": round(len(pairs) / spent, 1), **_peak()}


def pair_maker(workload: Workload, verifier_folder: str, random_weights: bool) -> dict[str, Any]:
    """One process's writing, verifying and judging at the defaults."""
    models: dict[str, Any] = {"model": workload.adapter, "backbone": workload.backbone}
    generation = pin_models(
        GenerateSettings(**models, scorer_models={"reader": verifier_folder}, device=workload.device)
    )
    maker = PairMaker(replace(generation, scorers={"verifier": _as_default_verifier(verifier_folder)}))
    paragraphs, write = checked_paragraphs(("", text) for text in workload.texts), maker.writer().write
    judged: list[Any] = []

    def work() -> None:
        judged[:] = (one for own in maker.candidates(paragraphs) for one in generation.selection.judge(own))

    with patch.object(maker.writer(), "write", (lambda some: _reworded(write(some))) if random_weights else write):
        _, spent = seconds(work), seconds(work)
    verified = sum("reader_confidence" in candidate.scores for candidate in judged)
    return {
        "candidates_per_second": round(len(judged) / spent, 1),
        "share_verified": round(verified / len(judged), 2),
        **_peak(),
    }


def _reworded(batches: Iterator[Written]) -> Iterator[Written]:
    """Random weights write nonsense, which would never reach the verifier."""
    for batch in batches:
        for _, candidate in batch.candidates:
            before, after = candidate.paragraph.text[: candidate.start], candidate.paragraph.text[candidate.end :]
            candidate.question = f"What is {' '.join([*words(before)[-4:], *words(after)[:4]])}?"
            candidate.finished = True
            candidate.scores["question"] = _USUAL_QUESTION_SCORE
        yield batch


def generator_training(workload: Workload, scale: Scale) -> dict[str, Any]:
    model = load_model(workload.adapter, hub.pin(workload.backbone)).place(devices.choose(workload.device), merge=False)
    examples = build_examples(read_questions(GOLD)[: scale.questions], model.tokenizer, model.shape)
    for epochs in (1, scale.epochs):
        with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
            state = fit(model, examples, TrainSettings(epochs=epochs), f"{folder}/checkpoint", {})
    return {"steps": state.step, "questions_per_second": round(state.seen / state.seconds, 1), **_peak()}


def reader_training(folder: str, device_name: str, scale: Scale) -> dict[str, Any]:
    for epochs in (1, scale.epochs):
        with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as output:
            rate = readers.pivotqa(
                GOLD, ReaderSettings(folder, epochs, gold_limit=scale.questions), device_name, output
            )
    return {"questions_per_second": round(rate, 1), **_peak()}


def _peak() -> dict[str, int]:
    return {"peak_gpu_memory_mb": round(torch.cuda.max_memory_allocated() / 1e6)}
