"""The reader's training loop: one stage, with a whole learning-rate schedule of its own."""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby, islice
from typing import Any

import torch
from torch.nn import functional as F

from qgcore.datasets.squad import Question
from qgcore.errors import InputError
from qgcore.progress import Progress, log
from qgcore.reader.checkpoints import Checkpoints
from qgcore.reader.examples import Examples, interleaved
from qgcore.reader.model import Reader
from qgcore.reader.settings import ReaderSettings
from qgcore.reader.windows import Window
from qgcore.runtime import batching, device
from qgcore.runtime.checkpoint import random_states
from qgcore.runtime.dropout import QuickDropout
from qgcore.runtime.encoders import use_cpu_attention
from qgcore.runtime.lr_schedule import set_learning_rate
from qgcore.storage import hub

WARMUP = 0.1
WEIGHT_DECAY = 0.01
CHECKPOINT_SECONDS = 120.0
_MEAN_STEPS = 20
_POOL_BATCHES = 64  # questions are sorted by length within pools of this many batches, so that little is padding
# On a CPU, the activations of more would fall out of the cache, and be mapped afresh from the system at every use.
_TOKENS_AT_ONCE = {"cpu float32": 512, "cpu bfloat16": 1024, "cuda float32": 12_288, "cuda bfloat16": 12_288}

Labelled = tuple[Window, tuple[int, int]]


def load_for_training(source: hub.ModelRef, hardware: device.Hardware, seed: int) -> Reader:
    """A reader to train. If the model has no span head, the seed makes one."""
    torch.manual_seed(seed)
    reader = Reader(source, trained=False)
    reader.network.to(hardware.device).train()
    if hardware.device.type == "cpu":
        use_cpu_attention(reader.network)
    return reader


@dataclass
class _Position:
    """How far a stage has come."""

    step: int = 0
    seen: int = 0  # questions
    seconds: float = 0.0
    loss: float = 0.0  # a recent mean


def fit(
    reader: Reader,
    name: str,
    parts: Sequence[tuple[Examples, int]],
    settings: ReaderSettings,
    hardware: device.Hardware,
    checkpoints: Checkpoints | None = None,
) -> dict[str, Any]:
    """Train on that many questions of each part. A step takes all the windows of `batch_size` questions."""
    if checkpoints and name in checkpoints.finished:
        log.info("training on %s is already finished", name)
        checkpoints.restore_finished(reader)
        return checkpoints.finished[name]
    weights = list(reader.network.parameters())
    optimizer, at = _optimizer(weights, settings), _Position()
    torch.manual_seed(settings.seed)
    if checkpoints and (stored := checkpoints.restore_stage(reader, optimizer)):
        at = _Position(**stored)
        log.info("resuming at step %d", at.step)

    total, rng = sum(count for _, count in parts), random.Random(settings.seed)
    steps, progress = settings.steps(total), Progress(f"training on {name}", "questions", total, at.seen)
    started, saved = time.monotonic() - at.seconds, at.seconds
    for batch in _batches(reader, interleaved(parts, rng), settings.batch_size, rng, skip=at.step):
        set_learning_rate(optimizer, (at.step + 0.5) / steps, WARMUP)
        random_before = random_states(hardware.device)
        try:
            loss = _backward(reader, [labelled for question in batch for labelled in question], hardware)
        except KeyboardInterrupt:  # nearly all of the time is spent here, where the last step's state is still whole
            if checkpoints and at.seconds > saved:
                checkpoints.save(reader, asdict(at), optimizer, random_before)
            raise
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()

        mean_loss = at.loss + (loss - at.loss) / min(at.step + 1, _MEAN_STEPS)
        at = _Position(at.step + 1, at.seen + len(batch), time.monotonic() - started, mean_loss)
        progress.advance(len(batch), f"loss {at.loss:.3f}")
        if checkpoints and at.seconds - saved >= CHECKPOINT_SECONDS:
            checkpoints.save(reader, asdict(at), optimizer, random_states(hardware.device))
            saved = at.seconds
    progress.finish()
    questions = sum(len(examples) for examples, _ in parts)
    summary = {"questions": questions, "steps": steps, "loss": round(at.loss, 4), "minutes": round(at.seconds / 60, 1)}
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
    reader: Reader, questions: Iterator[Question], size: int, rng: random.Random, skip: int
) -> Iterator[list[list[Labelled]]]:
    """All but the first `skip`. Those draw the same random numbers, and whole pools of them are not tokenized."""
    while pool := list(islice(questions, size * _POOL_BATCHES)):
        starts = range(0, len(pool), size)
        order = rng.sample(starts, len(starts))[skip:]
        skip = max(0, skip - len(starts))
        if order:
            by_length = sorted(_labelled(reader, pool), key=lambda own: sum(len(window.tokens) for window, _ in own))
            yield from (by_length[start : start + size] for start in order)


def _labelled(reader: Reader, questions: Sequence[Question]) -> list[list[Labelled]]:
    """Each question's windows."""
    cut: list[list[Labelled]] = [[] for _ in questions]
    for at, windows in groupby(reader.cut([(q.text, q.context) for q in questions]), lambda window: window.source):
        cut[at] = [(window, window.label(next(iter(questions[at].answers), None))) for window in windows]
    if not any(cut):
        raise InputError(f"question {questions[0].id} and those with it have empty contexts; give questions with text")
    return cut


def _backward(reader: Reader, batch: list[Labelled], hardware: device.Hardware) -> float:
    """The batch passes through in parts, so memory grows with neither `batch_size` nor the contexts."""
    total, lengths = 0.0, [len(window.tokens) for window, _ in batch]
    for part in batching.by_token_budget(lengths, _TOKENS_AT_ONCE[str(hardware)]):
        windows, labels = zip(*(batch[at] for at in part), strict=True)
        with hardware.autocast(), QuickDropout():
            logits = torch.stack(reader.logits(windows), dim=2)  # [windows, tokens, start and end]
        loss = F.cross_entropy(logits, torch.tensor(labels, device=hardware.device)) * len(windows) / len(batch)
        loss.backward()
        total += loss.item()
    return total
