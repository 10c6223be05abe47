"""The generator's training loop: under a time budget, and from a checkpoint if there is one."""

import math
import random
import time
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import torch
from torch import Tensor

from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import TrainSettings
from qgcore.pivot.train.examples import Example
from qgcore.pivot.train.losses import PIVOT_SHARE, compute_losses, total_loss
from qgcore.progress import Progress, log
from qgcore.runtime import batching
from qgcore.runtime.checkpoint import load_checkpoint, save_checkpoint
from qgcore.runtime.training import set_learning_rate
from qgcore.runtime.workload import spread, time_each

TASK = "training"
CHECKPOINT_SECONDS = 120.0
_READ_SECONDS = 1.0  # between readings of the losses, each of which makes the host wait for the device
_WARMUP = 0.03
_MEAN_STEPS = 50
_COLLAPSED_SHARE = 0.005  # of the tokens, in the pivot or out of it


@dataclass
class TrainingState:
    """How far a run has come. A checkpoint stores it as JSON."""

    run: dict[str, Any]  # what is trained, on what and how
    step: int = 0
    seen: int = 0  # questions
    seconds: float = 0.0
    losses: dict[str, float] = field(default_factory=dict)  # running means
    collapsed: bool = False  # whether the pivot is nearly empty or nearly full


def fit(
    model: PivotModel, examples: list[Example], settings: TrainSettings, checkpoint_url: str, run: dict[str, Any]
) -> TrainingState:
    """Train a model until its epochs or minutes run out. The checkpoint, if it exists, must be of the same `run`."""
    model.train()
    optimizer = _make_optimizer(model, settings)
    state = _resume(checkpoint_url, run, model, optimizer)

    def save() -> None:
        save_checkpoint(checkpoint_url, asdict(state), model.stored_tensors(), optimizer)

    if state.step == 0:
        save()  # a full disk shows now, not hours on
    batches = _plan_batches(examples, settings)
    budget = settings.minutes * 60 if settings.minutes else math.inf
    total = settings.epochs * sum(len(example.questions) for example in examples)
    progress = Progress(TASK, "questions", total, state.seen)
    started = time.monotonic() - state.seconds
    last_saved = state.seconds
    last_read = state.seconds
    unread: list[dict[str, Tensor]] = []  # the losses of the latest steps
    while state.step < len(batches) and state.seconds < budget:
        share_done = max((state.step + 0.5) / len(batches), state.seconds / budget)
        set_learning_rate(optimizer, share_done, _WARMUP)
        torch.manual_seed(hash((settings.seed, state.step)))  # a resumed run drops out the same units
        batch = [examples[index] for index in batches[state.step]]
        losses = _take_step(model, optimizer, batch, settings, share_done)

        questions = sum(len(example.questions) for example in batch)
        state.step += 1
        state.seen += questions
        state.seconds = time.monotonic() - started
        unread.append({name: loss.detach() for name, loss in losses.items()})
        checkpoint_due = state.seconds - last_saved >= CHECKPOINT_SECONDS
        if checkpoint_due or state.seconds - last_read >= _READ_SECONDS:
            _update_means(state, unread)
            unread = []
            last_read = state.seconds
        note = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in state.losses.items())
        progress.advance(questions, note, budget - state.seconds)
        if checkpoint_due:
            save()
            last_saved = state.seconds
    _update_means(state, unread)
    save()
    progress.finish()
    model.eval()
    return state


def time_epoch(model: PivotModel, examples: list[Example], settings: TrainSettings) -> float:
    """Estimate an epoch's seconds from a few of its own batches, short and long. The model's weights are changed."""
    model.train()
    optimizer = _make_optimizer(model, settings)
    batches = [[examples[index] for index in batch] for batch in _plan_batches(examples, replace(settings, epochs=1))]

    def tokens(batch: list[Example]) -> int:
        return sum(len(example.window.tokens) * len(example.questions) for example in batch)

    def train(count: int) -> float:
        sample = spread(batches, count, tokens)
        started = time.perf_counter()
        for batch in sample:
            losses = _take_step(model, optimizer, batch, settings, share_done=0.5)
        next(iter(losses.values())).item()  # waits for a GPU
        return (time.perf_counter() - started) * count / len(sample)

    return len(batches) * time_each(train, 1, len(batches))


def _take_step(
    model: PivotModel,
    optimizer: torch.optim.Optimizer,
    batch: list[Example],
    settings: TrainSettings,
    share_done: float,
) -> dict[str, Tensor]:
    losses = compute_losses(model, batch)
    total_loss(losses, settings, share_done).backward()
    torch.nn.utils.clip_grad_norm_(model.trainable_weights().values(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return losses


def _make_optimizer(model: PivotModel, settings: TrainSettings) -> torch.optim.Optimizer:
    others = [weight for name, weight in model.trainable_weights().items() if name != "role_table"]
    groups = [
        {"params": others, "peak_lr": settings.learning_rate},
        {"params": [model.role_table], "peak_lr": settings.role_learning_rate},
    ]
    return torch.optim.Adam(groups, betas=(0.9, settings.second_moment_decay), fused=True)


def _resume(url: str, run: dict[str, Any], model: PivotModel, optimizer: torch.optim.Optimizer) -> TrainingState:
    """Restore the model and the optimizer from a checkpoint and return its state, or return a fresh state."""
    checkpoint = load_checkpoint(url, run)
    if checkpoint is None:
        return TrainingState(run)
    checkpoint.restore_weights(model.stored_tensors())
    checkpoint.restore_optimizer(optimizer)
    names = {state_field.name for state_field in fields(TrainingState)}
    state = TrainingState(**{name: value for name, value in checkpoint.state.items() if name in names})
    log.info("resuming at step %d", state.step)
    return state


def _plan_batches(examples: list[Example], settings: TrainSettings) -> list[list[int]]:
    """Draw every epoch's batches of example indices at once, so that a step's number says where to resume."""
    rng = random.Random(settings.seed)
    lengths = [len(example.window.tokens) for example in examples]
    sizes = [len(example.questions) for example in examples]
    batches = []
    for _ in range(settings.epochs):
        batches += batching.shuffled(lengths, sizes, settings.batch_questions, rng)
    return batches


def _update_means(state: TrainingState, latest: list[dict[str, Tensor]]) -> None:
    """Add the losses of the latest steps to the running means, with one transfer from the device."""
    if not latest:
        return
    rows = torch.stack([loss for losses in latest for loss in losses.values()]).view(len(latest), -1).tolist()
    for step, row in enumerate(rows, state.step - len(latest) + 1):
        for name, value in zip(latest[0], row, strict=True):
            mean = state.losses.get(name, 0.0)
            state.losses[name] = mean + (value - mean) / min(step, _MEAN_STEPS)
        _warn_of_collapse(state, step)


def _warn_of_collapse(state: TrainingState, step: int) -> None:
    """Warn once each time that the pivot collapses."""
    share = state.losses.get(PIVOT_SHARE)
    if share is None or step < _MEAN_STEPS:
        return
    margin = min(share, 1 - share)
    if margin < _COLLAPSED_SHARE and not state.collapsed:
        state.collapsed = True
        log.warning(
            "the pivot has collapsed at step %d: nearly %s token is in it", step, "no" if share < 0.5 else "every"
        )
    elif margin > 2 * _COLLAPSED_SHARE:
        state.collapsed = False
