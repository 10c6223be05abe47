"""The reader's training loop: one stage, with a whole learning-rate schedule of its own."""

import random
import time
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import torch
from torch.nn import functional as F

from qgcore.datasets.squad import Question
from qgcore.errors import InputError
from qgcore.progress import Progress
from qgcore.reader.examples import Examples, interleaved
from qgcore.reader.model import Reader
from qgcore.reader.settings import ReaderSettings
from qgcore.reader.windows import Window
from qgcore.runtime import batching, device
from qgcore.runtime.dropout import QuickDropout
from qgcore.runtime.encoders import use_cpu_attention
from qgcore.runtime.lr_schedule import set_rate
from qgcore.storage import hub

WARMUP = 0.1
WEIGHT_DECAY = 0.01
_POOL_BATCHES = 64  # questions are sorted by length within pools of this many batches, so that little is padding
# On a CPU, the activations of more would fall out of the cache, and be mapped afresh from the system at every use.
_TOKENS_AT_ONCE = {"cpu float32": 512, "cpu bfloat16": 1024, "cuda float32": 12_288, "cuda bfloat16": 12_288}

Labelled = tuple[Window, tuple[int, int]]


def learner(source: hub.ModelRef, hardware: device.Hardware, seed: int) -> Reader:
    """A reader to train. If the model has no span head, the seed makes one."""
    torch.manual_seed(seed)
    reader = Reader(source, trained=False)
    reader.network.to(hardware.device).train()
    if hardware.device.type == "cpu":
        use_cpu_attention(reader.network)
    return reader


def fit(
    reader: Reader,
    name: str,
    parts: Sequence[tuple[Examples, int]],
    settings: ReaderSettings,
    hardware: device.Hardware,
) -> dict[str, Any]:
    """Train on that many questions of each part. A step takes all the windows of `batch_size` questions."""
    weights = list(reader.network.parameters())
    groups = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [w for w in weights if w.dim() <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW([group | {"peak_lr": settings.learning_rate} for group in groups], fused=True)
    total, rng = sum(count for _, count in parts), random.Random(settings.seed)
    steps, progress = settings.steps(total), Progress(f"training on {name}", "questions", total)
    torch.manual_seed(settings.seed)
    started, mean_loss = time.monotonic(), 0.0
    for step, batch in enumerate(_batches(reader, interleaved(parts, rng), settings.batch_size, rng)):
        set_rate(optimizer, (step + 0.5) / steps, WARMUP)
        loss = _backward(reader, [labelled for question in batch for labelled in question], hardware)
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        mean_loss += (loss - mean_loss) / min(step + 1, 20)
        progress.advance(len(batch), f"loss {mean_loss:.3f}")
    progress.finish()
    minutes = round((time.monotonic() - started) / 60, 1)
    questions = sum(len(examples) for examples, _ in parts)
    return {"questions": questions, "steps": steps, "loss": round(mean_loss, 4), "minutes": minutes}


def _batches(
    reader: Reader, questions: Iterator[Question], size: int, rng: random.Random
) -> Iterator[list[list[Labelled]]]:
    while pool := list(islice(questions, size * _POOL_BATCHES)):
        cut: list[list[Labelled]] = [[] for _ in pool]
        for at, windows in groupby(reader.cut([(q.text, q.context) for q in pool]), lambda window: window.source):
            cut[at] = [(window, window.label(next(iter(pool[at].answers), None))) for window in windows]
        if not any(cut):
            raise InputError(f"question {pool[0].id} and those with it have empty contexts; give questions with text")
        cut.sort(key=lambda own: sum(len(window.tokens) for window, _ in own))
        batches = [cut[at : at + size] for at in range(0, len(cut), size)]
        yield from rng.sample(batches, len(batches))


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
