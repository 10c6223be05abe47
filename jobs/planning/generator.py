"""The stage of `model train`."""

import math
import time

from qgcore.pivot.train import fitting
from qgcore.pivot.train.training import GeneratorTraining
from qgcore.runtime.model_folder import checkpoint_state
from qgcore.runtime.workload import guess_seconds, spread
from qgcore.stages import Stage

_SKIP_GRAM_TEXTS = 500  # that a dry run times


def generator_stages(training: GeneratorTraining, *, timed: bool) -> list[Stage]:
    """List what is left of a generator's training. With `timed`, a few steps are taken, which spoil the model."""
    if training.folder.finished is not None:
        return []
    settings = training.settings
    started = time.perf_counter()
    model = training.model
    questions = sum(len(example.questions) for example in training.examples)
    setup_seconds = time.perf_counter() - started
    if timed:
        setup_seconds += _time_skip_gram(training)
        unit_seconds = fitting.time_epoch(model.place(training.hardware, merge=False), training.examples, settings)
        unit_seconds /= questions
    else:
        weights = sum(weight.numel() for weight in model.parameters())
        unit_seconds = guess_seconds(weights, training.hardware.device.type)

    state = checkpoint_state(training.checkpoint_url) if training.folder.resumes else {}
    amount = settings.epochs * questions - state.get("seen", 0)
    if settings.minutes:
        amount = min(amount, math.ceil(max(0, settings.minutes * 60 - state.get("seconds", 0)) / unit_seconds))
    weight_bytes = 4 * sum(tensor.numel() for tensor in model.stored_tensors().values())
    checkpoint_bytes = 3 * weight_bytes  # with Adam's two moments
    # Each checkpoint is written beside the one before, and the first has no moments yet.
    saves_on_the_way = amount * unit_seconds >= fitting.CHECKPOINT_SECONDS
    most_bytes = checkpoint_bytes + (checkpoint_bytes if saves_on_the_way else weight_bytes)
    stage = Stage(
        task=fitting.TASK,
        name="training",
        amount=amount,
        unit="questions",
        unit_seconds=unit_seconds,
        setup_seconds=setup_seconds,
        pace="training",
        kept_bytes=weight_bytes // 2,  # in float16
        working_bytes=(checkpoint_bytes if state else most_bytes) - weight_bytes // 2,
    )
    return [stage]


def _time_skip_gram(training: GeneratorTraining) -> float:
    if not training.needs_skip_gram:
        return 0.0
    texts = training.texts
    sample = spread(texts, _SKIP_GRAM_TEXTS, len)
    training.set_skip_gram(sample[-1:])  # imports gensim, which is not to be scaled up
    started = time.perf_counter()
    training.set_skip_gram(sample)
    return (time.perf_counter() - started) * len(texts) / len(sample)
