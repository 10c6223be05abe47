"""Fine-tuning a reader: on generated pairs, on gold questions, or on the first and then the second."""

import random
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch.nn import functional as F

from qgcore import batching, device, files, hub
from qgcore.dropout import QuickDropout
from qgcore.errors import InputError
from qgcore.progress import Progress
from qgcore.reader.model import RECORD, Reader
from qgcore.reader.settings import ReaderSettings
from qgcore.reader.tuning import use_cpu_attention
from qgcore.schedule import set_rate
from qgcore.squad import Question, read_questions, subset, with_right_offsets

_WARMUP = 0.1
_WEIGHT_DECAY = 0.01


def train_reader(
    output: str, settings: ReaderSettings, gold: str | None, synthetic: str | None, device_name: str = "auto"
) -> dict[str, Any]:
    """Train and save a reader. Each stage has a whole learning-rate schedule of its own."""
    if files.exists(f"{output}/config.json") and not files.exists(f"{output}/{RECORD}"):
        raise InputError(f"{output}: holds a model that pivotqa did not write; choose another output folder")
    stages = {}
    if synthetic:
        from qgcore.corpus.reading import read_pairs  # pyarrow loads only for those who need it

        pairs = subset(read_pairs(synthetic), settings.synthetic_limit, settings.seed)
        stages["synthetic"] = pairs, settings.synthetic_epochs
    if gold:
        questions = subset(with_right_offsets(read_questions(gold), gold), settings.gold_limit, settings.seed)
        stages["gold"] = questions, settings.epochs
    if not stages:
        raise InputError("there is nothing to train on; give --gold, --synthetic or both")

    hardware = device.choose(device_name)
    source = hub.pin(settings.model)
    torch.manual_seed(settings.seed)
    reader = Reader(source, trained=False)
    reader.network.to(hardware.device).train()
    if hardware.device.type == "cpu":
        use_cpu_attention(reader.network)
    files.require_writable(output)
    summary = {
        "base": asdict(source),
        "stages": {name: _fit(reader, name, *stage, settings, hardware) for name, stage in stages.items()},
        "hardware": str(hardware),
        "settings": asdict(settings),
    }
    reader.save(output, summary)
    return {"reader": files.absolute(output), **summary}


def _fit(
    reader: Reader,
    name: str,
    questions: Sequence[Question],
    epochs: int,
    settings: ReaderSettings,
    hardware: device.Hardware,
) -> dict[str, Any]:
    windows = reader.cut([(question.text, question.context) for question in questions])
    if not windows:
        raise InputError(f"the {name} questions have only empty contexts; give questions with text")
    labels = torch.tensor([w.label(next(iter(questions[w.source].answers), None)) for w in windows])
    rng, lengths = random.Random(settings.seed), [len(window.tokens) for window in windows]
    plan = [b for _ in range(epochs) for b in batching.shuffled(lengths, [1] * len(windows), settings.batch_size, rng)]

    weights = list(reader.network.parameters())
    groups = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": _WEIGHT_DECAY},
        {"params": [w for w in weights if w.dim() <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW([group | {"peak_lr": settings.learning_rate} for group in groups], fused=True)
    progress = Progress(f"training on {name} questions", "windows", len(windows) * epochs)
    started, mean_loss = time.monotonic(), 0.0
    for step, indices in enumerate(plan):
        set_rate(optimizer, (step + 0.5) / len(plan), _WARMUP)
        with hardware.autocast(), QuickDropout():
            start, end = reader.logits([windows[index] for index in indices])
        first, last = labels[indices].to(hardware.device).T
        loss = (F.cross_entropy(start, first) + F.cross_entropy(end, last)) / 2
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        mean_loss += (loss.item() - mean_loss) / min(step + 1, 20)
        progress.advance(len(indices), f"loss {mean_loss:.3f}")
    progress.finish()
    minutes = round((time.monotonic() - started) / 60, 1)
    return {"questions": len(questions), "steps": len(plan), "loss": round(mean_loss, 4), "minutes": minutes}
