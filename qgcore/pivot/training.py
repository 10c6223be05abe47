"""Training the generator on gold questions, under a time budget, from a checkpoint if there is one."""

import hashlib
import json
import os
import random
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch

from qgcore import batching, device, files, hub
from qgcore.errors import InputError
from qgcore.pivot import checkpoints, record
from qgcore.pivot.examples import Example, build_examples, commonest_pieces
from qgcore.pivot.losses import losses
from qgcore.pivot.model import PivotModel
from qgcore.pivot.pretrained import load_backbone
from qgcore.pivot.settings import AdapterShape, TrainSettings
from qgcore.progress import Progress, log
from qgcore.schedule import set_rate
from qgcore.squad import Question, read_questions, subset, with_right_offsets
from qgcore.titles import read_articles, title_key

CHECKPOINT_SECONDS = 120.0
_WARMUP = 0.03


def train_generator(
    gold: str, output: str, settings: TrainSettings, exclude: Sequence[str] = (), device_name: str = "auto"
) -> dict[str, Any]:
    """Train, write the model's folder, and return what was done. The same call resumes a killed run."""
    hardware = device.choose(device_name)
    questions = _training_questions(gold, exclude, settings)
    source = hub.pin(settings.backbone)
    backbone = load_backbone(source)
    torch.manual_seed(settings.seed)
    model = PivotModel(backbone, AdapterShape()).place(hardware, merge=False)
    examples = build_examples(questions, model.tokenizer, model.shape)
    if not examples:
        raise InputError(f"{gold}: has no answerable question left to train on; give more data, or exclude less")
    model.common_pieces.copy_(torch.tensor(commonest_pieces(examples, len(model.common_pieces))))

    data = hashlib.sha256(json.dumps(questions).encode()).hexdigest()[:16]
    run = asdict(settings) | {"backbone": backbone.fingerprint(), "data": data}
    log.info("training on %s: %s questions", hardware, f"{sum(len(e.spans) for e in examples):,}")
    state = _fit(model, examples, settings, output, run)

    summary = {
        "data": os.path.basename(gold),
        "excluded": [os.path.basename(url) for url in exclude],
        "questions": sum(len(example.spans) for example in examples),
        "questions_seen": state["seen"],
        "steps": state["step"],
        "minutes": round(state["seconds"] / 60, 1),
        "losses": {name: round(value, 4) for name, value in state["losses"].items()},
        "hardware": str(hardware),
        "settings": asdict(settings),
    }
    checkpoints.save_model(output, model, record.ModelRecord(source, backbone.fingerprint(), model.shape, summary))
    return {"model": files.absolute(output), **summary}


def _training_questions(gold: str, exclude: Sequence[str], settings: TrainSettings) -> list[Question]:
    questions = with_right_offsets(read_questions(gold), gold)
    for url in exclude:
        titles, contexts = read_articles(url)
        questions = [q for q in questions if title_key(q.title) not in titles and q.context not in contexts]
    return subset([q for q in questions if q.answers], settings.gold_limit, settings.seed)


def _fit(
    model: PivotModel, examples: list[Example], settings: TrainSettings, output: str, run: dict[str, Any]
) -> dict[str, Any]:
    weights = model.adapter()
    groups = [
        {"params": [w for name, w in weights.items() if name != "role_table"], "peak_lr": settings.learning_rate},
        {"params": [model.role_table], "peak_lr": settings.role_learning_rate},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    state = checkpoints.load_checkpoint(output, model, optimizer, run)
    if state is None:
        state = {"run": run, "step": 0, "seen": 0, "seconds": 0.0, "losses": {}}
        checkpoints.save_checkpoint(output, model, optimizer, state)  # an unwritable folder shows now, not hours on
    else:
        log.info("resuming at step %d", state["step"])

    rng = random.Random(settings.seed)
    lengths, sizes = [len(e.window.tokens) for e in examples], [len(e.spans) for e in examples]
    plan = [b for _ in range(settings.epochs) for b in batching.shuffled(lengths, sizes, settings.batch_questions, rng)]
    budget = settings.minutes * 60 if settings.minutes else float("inf")
    progress = Progress("training", "questions", sum(sizes) * settings.epochs, state["seen"])
    started, saved = time.monotonic() - state["seconds"], state["seconds"]
    while state["step"] < len(plan) and state["seconds"] < budget:
        set_rate(optimizer, max((state["step"] + 0.5) / len(plan), state["seconds"] / budget), _WARMUP)
        batch = [examples[index] for index in plan[state["step"]]]
        loss = losses(model, batch)
        (loss.question + settings.token_weight * loss.token + settings.span_weight * loss.span).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

        count = sum(len(example.spans) for example in batch)
        state |= {"step": state["step"] + 1, "seen": state["seen"] + count, "seconds": time.monotonic() - started}
        for name, value in loss._asdict().items():  # a mean of about the last 50 steps
            mean = state["losses"].get(name, 0.0)
            state["losses"][name] = mean + (value.item() - mean) / min(state["step"], 50)
        note = ", ".join(f"{name} loss {value:.3f}" for name, value in state["losses"].items())
        progress.advance(count, note, budget - state["seconds"])
        if state["seconds"] - saved >= CHECKPOINT_SECONDS:
            checkpoints.save_checkpoint(output, model, optimizer, state)
            saved = state["seconds"]
    checkpoints.save_checkpoint(output, model, optimizer, state)
    progress.finish()
    return state
