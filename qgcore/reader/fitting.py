"""The reader's training loop: one stage, with a whole learning-rate schedule of its own."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from qgcore.errors import InputError
from qgcore.progress import Progress, log
from qgcore.reader.adapters import add_adapters, merge_adapters
from qgcore.reader.checkpoints import Checkpoints
from qgcore.reader.examples import Example, Examples, interleaved
from qgcore.reader.labels import Labelled, cross_entropy, labelled
from qgcore.reader.model import Reader
from qgcore.reader.prediction import load_reader
from qgcore.reader.settings import ReaderSettings
from qgcore.reader.windows import Window
from qgcore.runtime import batching, devices
from qgcore.runtime.checkpoint import random_states
from qgcore.runtime.dropout import QuickDropout
from qgcore.runtime.encoders import tune_for_training
from qgcore.runtime.lr_schedule import set_learning_rate
from qgcore.storage import hub

WARMUP = 0.1
WEIGHT_DECAY = 0.01
CHECKPOINT_SECONDS = 120.0
_MEAN_STEPS = 20
_POOL_BATCHES = 64  # questions are sorted by length within pools of this many batches, so that little is padding
# On a CPU, the activations of more would fall out of the cache, and be mapped afresh from the system at every use.
_TOKENS_AT_ONCE = {"cpu float32": 512, "cpu bfloat16": 2048, "cuda float32": 12_288, "cuda bfloat16": 12_288}


def load_for_training(source: hub.ModelRef, hardware: devices.Hardware, seed: int) -> Reader:
    """A reader to train. If the model has no span head, the seed makes one."""
    torch.manual_seed(seed)
    reader = Reader(source, trained=False)
    reader.no_answer_threshold = 0.0  # it was chosen for other weights
    tune_for_training(reader.network, hardware)
    # Else every part of a step would fill, and then add up, a gradient for the whole vocabulary.
    reader.network.get_input_embeddings().sparse = hardware.device.type == "cpu"
    return reader


@dataclass
class _Position:
    """How far a stage has come."""

    step: int = 0
    seen: int = 0  # questions
    seconds: float = 0.0
    loss: float | Tensor = 0.0  # a recent mean

    def state(self) -> dict[str, Any]:
        return vars(self) | {"loss": float(self.loss)}


def fit(
    reader: Reader,
    name: str,
    parts: Sequence[tuple[Examples, int]],
    settings: ReaderSettings,
    hardware: devices.Hardware,
    checkpoints: Checkpoints | None = None,
) -> dict[str, Any]:
    """Train on that many questions of each part. A step takes all the windows of `batch_size` questions."""
    if checkpoints and name in checkpoints.finished:
        log.info("training on %s is already finished", name)
        checkpoints.restore_finished(reader)
        return checkpoints.finished[name]
    fixed, teacher = devices.choose(hardware.device.type, allow_int8=True), None  # for weights that do not learn
    if settings.teacher and any(examples.generated for examples, _ in parts):
        teacher = load_reader(hub.pin(settings.teacher), fixed)
    torch.manual_seed(settings.seed)
    if settings.rank:
        add_adapters(reader.network, settings.rank, fixed)
    weights = [weight for weight in reader.network.parameters() if weight.requires_grad]
    optimizer, at = _optimizer(weights, settings), _Position()
    if checkpoints and (stored := checkpoints.restore_stage(reader, optimizer)):
        at = _Position(**stored)
        log.info("resuming at step %d", at.step)

    total, rng = sum(count for _, count in parts), random.Random(settings.seed)
    steps, progress = settings.steps(total), Progress(f"training on {name}", "questions", total, at.seen)
    started, saved, note = time.monotonic() - at.seconds, at.seconds, ""
    for batch in _batches(reader, interleaved(parts, rng), settings.batch_size, rng, skip=at.step):
        set_learning_rate(optimizer, (at.step + 0.5) / steps, WARMUP)
        random_before = random_states(hardware.device)
        try:
            loss = _backward(reader, labelled(batch, teacher), hardware)
        except KeyboardInterrupt:  # nearly all of the time is spent here, where the last step's state is still whole
            if checkpoints and at.seconds > saved:
                checkpoints.save(reader, at.state(), optimizer, random_before)
            raise
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()

        mean_loss = at.loss + (loss - at.loss) / min(at.step + 1, _MEAN_STEPS)
        at = _Position(at.step + 1, at.seen + len(batch), time.monotonic() - started, mean_loss)
        if hardware.device.type == "cpu" or at.step % _MEAN_STEPS == 1:  # reading the loss waits for a GPU
            note = f"loss {at.loss:.3f}"
        progress.advance(len(batch), note)
        if checkpoints and at.seconds - saved >= CHECKPOINT_SECONDS:
            checkpoints.save(reader, at.state(), optimizer, random_states(hardware.device))
            saved = at.seconds
    progress.finish()
    questions = sum(len(examples) for examples, _ in parts)
    loss_at_end, minutes = round(float(at.loss), 4), round(at.seconds / 60, 1)
    summary = {"questions": questions, "steps": steps, "loss": loss_at_end, "minutes": minutes}
    if settings.rank:
        merge_adapters(reader.network)
    if checkpoints:
        checkpoints.finish_stage(reader, name, summary)
    return summary


def _optimizer(weights: list[torch.nn.Parameter], settings: ReaderSettings) -> torch.optim.Optimizer:
    groups = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [w for w in weights if w.dim() <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW([group | {"peak_lr": settings.learning_rate} for group in groups], fused=True)


def _batches(
    reader: Reader, examples: Iterator[Example], size: int, rng: random.Random, skip: int
) -> Iterator[list[tuple[Example, list[Window]]]]:
    """All but the first `skip`. Those draw the same random numbers, and whole pools of them are not tokenized."""
    while pool := list(islice(examples, size * _POOL_BATCHES)):
        starts = range(0, len(pool), size)
        order = rng.sample(starts, len(starts))[skip:]
        skip = max(0, skip - len(starts))
        if order:
            by_length = sorted(
                _with_windows(reader, pool), key=lambda own: sum(len(window.tokens) for window in own[1])
            )
            yield from (by_length[start : start + size] for start in order)


def _with_windows(reader: Reader, examples: Sequence[Example]) -> list[tuple[Example, list[Window]]]:
    cut: list[list[Window]] = [[] for _ in examples]
    for window in reader.cut([(question.text, question.context) for question, _ in examples]):
        cut[window.source].append(window)
    if not any(cut):
        first = examples[0].question.id
        raise InputError(f"question {first} and those with it have empty contexts; give questions with text")
    return list(zip(examples, cut, strict=True))


def _backward(reader: Reader, batch: list[Labelled], hardware: devices.Hardware) -> Tensor:
    """The batch passes through in parts, so memory grows with neither `batch_size` nor the contexts."""
    total, lengths = torch.zeros((), device=hardware.device), [len(window.tokens) for window, _ in batch]
    for indices in batching.by_token_budget(lengths, _TOKENS_AT_ONCE[str(hardware)]):
        part = [batch[at] for at in indices]
        with hardware.autocast(), QuickDropout() if hardware.device.type == "cpu" else nullcontext():
            logits = torch.stack(reader.logits([window for window, _ in part]), dim=2)
        loss = cross_entropy(logits, part) / len(batch)
        loss.backward()
        total += loss.detach()
    for weight in reader.network.parameters():
        if weight.grad is not None:
            weight.grad = weight.grad.to_dense()  # as AdamW needs it
    return total
