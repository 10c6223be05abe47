"""The generator's training loop: under a time budget, from a checkpoint if there is one."""

import random
import time
from typing import Any

import torch
from torch import Tensor

from qgcore.pivot import checkpoints
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import TrainSettings
from qgcore.pivot.train.examples import Example
from qgcore.pivot.train.losses import PIVOT_SHARE, losses, objective
from qgcore.progress import Progress, log
from qgcore.runtime import batching
from qgcore.runtime.lr_schedule import set_learning_rate

CHECKPOINT_SECONDS = 120.0
_READ_SECONDS = 1.0  # reading a loss makes the host wait for the device
_WARMUP = 0.03
_MEAN_STEPS = 50
_COLLAPSED = 0.005  # of the tokens, in the pivot or out of it


def fit(
    model: PivotModel, examples: list[Example], settings: TrainSettings, output: str, run: dict[str, Any]
) -> dict[str, Any]:
    """Returns the last state: `step`, questions `seen`, `seconds`, and recent means of the `losses`."""
    weights = model.train().adapter()
    groups = [
        {"params": [w for name, w in weights.items() if name != "role_table"], "peak_lr": settings.learning_rate},
        {"params": [model.role_table], "peak_lr": settings.role_learning_rate},
    ]
    optimizer = torch.optim.Adam(groups, betas=(0.9, settings.second_moment_decay), fused=True)
    state = checkpoints.resume_training(output, model, optimizer, run)
    if state is None:
        state = {"run": run, "step": 0, "seen": 0, "seconds": 0.0, "losses": {}}
        checkpoints.save_vocabulary(output, model)
        checkpoints.save_training(output, model, optimizer, state)  # an unwritable folder shows now, not hours on
    else:
        log.info("resuming at step %d", state["step"])

    rng = random.Random(settings.seed)
    lengths, sizes = [len(e.window.tokens) for e in examples], [len(e.questions) for e in examples]
    plan = [b for _ in range(settings.epochs) for b in batching.shuffled(lengths, sizes, settings.batch_questions, rng)]
    budget = settings.minutes * 60 if settings.minutes else float("inf")
    progress = Progress("training", "questions", sum(sizes) * settings.epochs, state["seen"])
    started, saved, read = time.monotonic() - state["seconds"], state["seconds"], state["seconds"]
    unread: list[dict[str, Tensor]] = []  # the losses of the latest steps
    while state["step"] < len(plan) and state["seconds"] < budget:
        done = max((state["step"] + 0.5) / len(plan), state["seconds"] / budget)
        set_learning_rate(optimizer, done, _WARMUP)
        torch.manual_seed(hash((settings.seed, state["step"])))  # a resumed run drops out the same units
        batch = [examples[index] for index in plan[state["step"]]]
        found = losses(model, batch)
        objective(found, settings, done).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

        count = sum(len(example.questions) for example in batch)
        state |= {"step": state["step"] + 1, "seen": state["seen"] + count, "seconds": time.monotonic() - started}
        unread.append({name: value.detach() for name, value in found.items()})
        due = state["seconds"] - saved >= CHECKPOINT_SECONDS
        if due or state["seconds"] - read >= _READ_SECONDS:
            _read_losses(unread, state)
            read = state["seconds"]
        note = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in state["losses"].items())
        progress.advance(count, note, budget - state["seconds"])
        if due:
            checkpoints.save_training(output, model, optimizer, state)
            saved = state["seconds"]
    _read_losses(unread, state)
    checkpoints.save_training(output, model, optimizer, state)
    progress.finish()
    model.eval()
    return state


def _read_losses(unread: list[dict[str, Tensor]], state: dict[str, Any]) -> None:
    """Move them into the state's means."""
    if not unread:
        return
    means, values = state["losses"], torch.stack([value for found in unread for value in found.values()])
    for step, row in enumerate(values.view(len(unread), -1).tolist(), state["step"] - len(unread) + 1):
        for name, value in zip(unread[0], row, strict=True):
            mean = means.get(name, 0.0)
            means[name] = mean + (value - mean) / min(step, _MEAN_STEPS)
        _watch_pivot(state, step)
    unread.clear()


def _watch_pivot(state: dict[str, Any], step: int) -> None:
    """Warn once each time that the pivot collapses."""
    share = state["losses"].get(PIVOT_SHARE)
    if share is None or step < _MEAN_STEPS:
        return
    margin = min(share, 1 - share)
    if margin < _COLLAPSED and not state.get("collapsed"):
        state["collapsed"] = True
        extent = "no" if share < 0.5 else "every"
        log.warning("the pivot has collapsed at step %d: nearly %s token is in it", step, extent)
    elif margin > 2 * _COLLAPSED:
        state["collapsed"] = False
