"""The reader's training loop: one stage, with a whole learning-rate schedule of its own."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qgcore.errors import InputError
from qgcore.progress import Progress, log
from qgcore.reader.checkpoints import Checkpoints
from qgcore.reader.examples import Example, Examples, interleave
from qgcore.reader.labels import LabelledWindow, cross_entropy, label_windows
from qgcore.reader.leakage import TrainingText
from qgcore.reader.model import Reader
from qgcore.reader.settings import DEFAULT_EPOCHS, DEFAULT_SYNTHETIC_EPOCHS, ReaderSettings, ReadingSettings, Windowing
from qgcore.reader.teacher import load_teacher
from qgcore.reader.windows import Window
from qgcore.runtime import batching, devices
from qgcore.runtime.checkpoint import random_states
from qgcore.runtime.lora import add_lora, merge_lora
from qgcore.runtime.packed_training import tune_for_training
from qgcore.runtime.training import FastDropout, set_learning_rate
from qgcore.storage import hub

WARMUP = 0.1
WEIGHT_DECAY = 0.01
CHECKPOINT_SECONDS = 120.0
_MEAN_STEPS = 20
_POOL_BATCHES = 64  # questions are sorted by length within pools of this many batches, so that little is padding
# In float32 on a CPU, the activations of more would fall out of the cache. In int8, each part rounds the weights anew.
_TOKENS_AT_ONCE = {
    "cpu float32": 512,
    "cpu bfloat16": 4096,
    "cpu int8": 4096,
    "cuda float32": 12_288,
    "cuda bfloat16": 12_288,
}
_SURVEYED_AT_ONCE = 4096

# Peak rates by layers * width ** 2, for MiniLM-L6, BERT-base and BERT-large. Other sizes are interpolated.
_LEARNING_RATES = {6 * 384**2: 1.5e-4, 12 * 768**2: 3e-5, 24 * 1024**2: 2e-5}
_TRAINED_READER_FACTOR = 0.5  # a model that already reads has more to forget, and no new head to fit
_ADAPTER_LEARNING_RATE = 5e-4


def load_for_training(source: hub.ModelRef, hardware: devices.Hardware, seed: int) -> Reader:
    """Load a reader to train. If the model has no span head, the seed makes one."""
    torch.manual_seed(seed)
    reader = Reader(source, trained=False)
    reader.no_answer_threshold = 0.0  # it was chosen for other weights
    reader.training_text = TrainingText.load(source) or TrainingText()
    reader.configure(ReadingSettings())
    if not reader.was_trained:  # its training answers will raise this
        reader.windowing = replace(reader.windowing, answer_tokens=Windowing.answer_tokens)
    tune_for_training(reader.network, hardware)
    return reader


def with_defaults(settings: ReaderSettings, reader: Reader) -> ReaderSettings:
    """Fill in the passes that were not given, and a learning rate that suits the starting model."""
    return replace(
        settings,
        epochs=settings.epochs or DEFAULT_EPOCHS,
        synthetic_epochs=settings.synthetic_epochs or DEFAULT_SYNTHETIC_EPOCHS,
        learning_rate=settings.learning_rate or _default_learning_rate(reader, settings.rank),
    )


def _default_learning_rate(reader: Reader, rank: int | None) -> float:
    if rank:
        return _ADAPTER_LEARNING_RATE
    config = reader.network.config
    size = config.num_hidden_layers * config.hidden_size**2
    rate = np.exp(np.interp(np.log(size), np.log(list(_LEARNING_RATES)), np.log(list(_LEARNING_RATES.values()))))
    if reader.was_trained:
        rate *= _TRAINED_READER_FACTOR
    return float(f"{rate:.2g}")


@dataclass
class _StageState:
    """How far a stage has come."""

    step: int = 0
    seen: int = 0  # questions
    seconds: float = 0.0
    loss: float | Tensor = 0.0  # a recent mean

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"loss": float(self.loss)}


def fit(
    reader: Reader,
    name: str,
    parts: Sequence[tuple[Examples, int]],
    settings: ReaderSettings,
    hardware: devices.Hardware,
    checkpoints: Checkpoints | None = None,
) -> dict[str, Any]:
    """Train one stage, on the given number of questions of each part, and return its summary.

    A part that has a teacher's labels is trained on those. The reader takes on the settings' limits, and records the
    parts' text, their teachers' training text, and their longest answer.
    """
    settings = with_defaults(settings, reader)
    reader.configure(settings)
    source = hub.pin(settings.teacher) if settings.teacher else None
    if source and any(needs_teacher(examples, source) for examples, _ in parts):
        parts = [(part.without_labels() if needs_teacher(part, source) else part, count) for part, count in parts]
    else:
        source = None
    for examples, _ in parts:
        _survey(reader, name, examples, settings)
    if reader.training_text:
        for model in filter(None, dict.fromkeys([source, *(examples.teacher for examples, _ in parts)])):
            reader.training_text.add_teacher(model)
    if checkpoints and name in checkpoints.finished:
        log.info("training on %s is already finished", name)
        checkpoints.restore_finished(reader)
        return checkpoints.finished[name]

    teacher = load_teacher(source, hardware.device.type) if source else None
    torch.manual_seed(settings.seed)
    if settings.rank:  # only the adapters and the span head learn, and without dropout
        reader.network.eval().base_model.requires_grad_(False)
        add_lora(reader.network.base_model, settings.rank, hardware=hardware, transposed=True)
    state = _run_steps(reader, name, parts, teacher, settings, hardware, checkpoints)
    if settings.rank:
        merge_lora(reader.network)
        reader.network.requires_grad_(True).train()
    summary = {
        "questions": sum(len(examples) for examples, _ in parts),
        "steps": state.step,
        "loss": round(float(state.loss), 4),
        "minutes": round(state.seconds / 60, 1),
    }
    if checkpoints:
        checkpoints.finish_stage(reader, name, summary)
    return summary


@torch.no_grad()
def average_with_start(reader: Reader, share: float) -> None:
    """Move the weights part of the way back to those that the reader was loaded with (Wortsman et al. 2022).

    Further training both teaches a trained reader and disturbs it. The average keeps more of the first than the second.
    """
    start = dict(Reader(reader.source, trained=True).network.named_parameters())
    for name, weight in reader.network.named_parameters():
        weight.lerp_(start[name].to(weight.device), share)


def needs_teacher(examples: Examples, teacher: hub.ModelRef) -> bool:
    """Tell whether a teacher must run on some questions: they are generated, and do not have its labels stored."""
    return examples.generated and not (examples.teacher and examples.teacher.revision == teacher.revision)


def _survey(reader: Reader, name: str, examples: Examples, settings: ReaderSettings) -> None:
    """Record the examples' contexts, raise the limit on answers to cover them, and report what does not fit."""
    if reader.training_text:
        reader.training_text.add_training(question.context for question in examples)
    windowing = reader.windowing
    longest = over_limit = over_stride = shortened = 0
    questions = iter(examples)
    while chunk := list(islice(questions, _SURVEYED_AT_ONCE)):
        lengths = reader.count_tokens(question.answers[0].text for question in chunk if question.answers)
        longest = max([longest, *lengths])
        over_limit += sum(length > windowing.answer_tokens for length in lengths)
        over_stride += sum(length > windowing.overlap + 1 for length in lengths)
        shortened += reader.count_shortened((question.text, question.context) for question in chunk)
    if settings.max_answer_tokens is None:
        answer_tokens = min(max(windowing.answer_tokens, longest), windowing.length)
        reader.windowing = replace(windowing, answer_tokens=answer_tokens)
    elif over_limit:
        log.warning("%s: %d answers are longer than --max-answer-tokens", name, over_limit)
    if over_stride:
        log.warning("%s: %d answers are longer than the stride, so two windows may split them", name, over_stride)
    if shortened:
        log.warning("%s: %d questions are too long for the window, and keep only their end", name, shortened)


def _run_steps(
    reader: Reader,
    name: str,
    parts: Sequence[tuple[Examples, int]],
    teacher: Reader | None,
    settings: ReaderSettings,
    hardware: devices.Hardware,
    checkpoints: Checkpoints | None,
) -> _StageState:
    """Take a stage's remaining steps. Each takes all the windows of `batch_size` questions."""
    weights = [weight for weight in reader.network.parameters() if weight.requires_grad]
    optimizer = _make_optimizer(weights, settings)
    stored = checkpoints.restore_stage(reader, optimizer) if checkpoints else None
    state = _StageState(**stored or {})
    if stored:
        log.info("resuming at step %d", state.step)

    # The word embeddings are half of a small model's weights, and a step uses only a few hundred of their rows.
    learning = [weight for weight in weights if weight is not reader.network.get_input_embeddings().weight]
    total = sum(count for _, count in parts)
    steps = settings.steps(total)
    rng = random.Random(settings.seed)
    progress = Progress(f"training on {name}", "questions", total, state.seen)
    started = time.monotonic() - state.seconds
    last_saved = state.seconds
    note = ""
    for batch in _shuffled_batches(reader, interleave(parts, rng), settings.batch_size, rng, skip=state.step):
        set_learning_rate(optimizer, (state.step + 0.5) / steps, WARMUP)
        random_before = random_states(hardware.device)
        try:
            loss = _backward(reader, label_windows(batch, teacher), learning, hardware)
        except KeyboardInterrupt:  # nearly all of the time is spent here, where the last step's state is still whole
            if checkpoints and state.seconds > last_saved:
                checkpoints.save(reader, state.to_json(), optimizer, random_before)
            raise
        torch.nn.utils.clip_grad_norm_(learning, 1.0)
        optimizer.step()
        optimizer.zero_grad()

        mean_loss = state.loss + (loss - state.loss) / min(state.step + 1, _MEAN_STEPS)
        state = _StageState(state.step + 1, state.seen + len(batch), time.monotonic() - started, mean_loss)
        if hardware.device.type == "cpu" or state.step % _MEAN_STEPS == 1:  # reading the loss waits for a GPU
            note = f"loss {state.loss:.3f}"
        progress.advance(len(batch), note)
        if checkpoints and state.seconds - last_saved >= CHECKPOINT_SECONDS:
            checkpoints.save(reader, state.to_json(), optimizer, random_states(hardware.device))
            last_saved = state.seconds
    progress.finish()
    return state


def _make_optimizer(weights: list[torch.nn.Parameter], settings: ReaderSettings) -> torch.optim.Optimizer:
    groups = [
        {"params": [weight for weight in weights if weight.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [weight for weight in weights if weight.dim() <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW([group | {"peak_lr": settings.learning_rate} for group in groups], fused=True)


def _shuffled_batches(
    reader: Reader, examples: Iterator[Example], size: int, rng: random.Random, skip: int
) -> Iterator[list[tuple[Example, list[Window]]]]:
    """Yield the batches after the first `skip`. Those draw their random numbers, but whole pools go untokenized."""
    while pool := list(islice(examples, size * _POOL_BATCHES)):
        starts = range(0, len(pool), size)
        order = rng.sample(starts, len(starts))[skip:]
        skip = max(0, skip - len(starts))
        if order:
            items = _with_windows(reader, pool)
            items.sort(key=lambda item: sum(len(window.tokens) for window in item[1]))
            yield from (items[start : start + size] for start in order)


def _with_windows(reader: Reader, examples: Sequence[Example]) -> list[tuple[Example, list[Window]]]:
    windows: list[list[Window]] = [[] for _ in examples]
    for window in reader.make_windows([(question.text, question.context) for question, _, _ in examples]):
        windows[window.pair_index].append(window)
    if not any(windows):
        first = examples[0].question.id
        raise InputError(f"question {first} and those with it have empty contexts; give questions with text")
    return list(zip(examples, windows, strict=True))


def _backward(
    reader: Reader, batch: list[LabelledWindow], weights: Sequence[Tensor], hardware: devices.Hardware
) -> Tensor:
    """Accumulate a batch's gradient in parts, so that memory grows with neither `batch_size` nor the contexts."""
    total = torch.zeros((), device=hardware.device)
    lengths = [len(window.tokens) for window, _ in batch]
    for indexes in batching.by_token_budget(lengths, _TOKENS_AT_ONCE[str(hardware)]):
        part = [batch[index] for index in indexes]
        with hardware.autocast(), FastDropout() if hardware.device.type == "cpu" else nullcontext():
            logits = torch.stack(reader.logits([window for window, _ in part]), dim=2)
        loss = cross_entropy(logits, part) / len(batch)
        loss.backward(inputs=weights)
        total += loss.detach()
    return total
