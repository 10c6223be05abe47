"""A reader's training beside the transformers Trainer recipe, which pads every window to 384 tokens."""

import tempfile
from typing import Any

import torch
from torch.nn import functional as F

from benchmarks.measuring import in_new_process, require_packages, seconds
from qgcore.progress import log
from qgcore.reader import windows
from qgcore.reader.examples import read_gold
from qgcore.reader.fitting import WARMUP, WEIGHT_DECAY, fit, load_for_training
from qgcore.reader.model import Reader
from qgcore.reader.settings import ReaderSettings
from qgcore.runtime import devices
from qgcore.storage import hub

_LEARNING_RATE = 1.5e-4


def run(gold: str, questions: int = 256, model: str = "sentence-transformers/all-MiniLM-L6-v2") -> dict[str, Any]:
    """Time one epoch on a sample of gold questions, on one CPU thread, with both in the same precision."""
    require_packages("accelerate")
    settings = ReaderSettings(model=model, epochs=1, learning_rate=_LEARNING_RATE, gold_limit=questions)
    log.info("timing pivotqa")
    ours = in_new_process(time_pivotqa, gold, settings, "cpu")
    log.info("timing the Trainer")
    peer = in_new_process(time_trainer, gold, settings)
    return {
        "hardware": str(devices.choose("cpu", allow_int8=True)),
        "questions_per_second": {"pivotqa": round(ours, 2), "trainer": round(peer, 2)},
        "times_as_fast": round(ours / peer, 2),
    }


def time_pivotqa(gold: str, settings: ReaderSettings, device: str) -> float:
    """Return the questions a second of our training loop."""
    questions = read_gold(gold).sample(settings.gold_limit, settings.seed)
    hardware = devices.choose(device, allow_int8=True)
    reader = load_for_training(hub.pin(settings.model), hardware, settings.seed)
    count = len(questions) * (settings.epochs or 1)
    return count / seconds(lambda: fit(reader, "gold data", [(questions, count)], settings, hardware))


def time_trainer(gold: str, settings: ReaderSettings) -> float:
    """Return the Trainer's questions a second, with our windows, first weights and schedule, less tokenizing."""
    from transformers import PrinterCallback, Trainer, TrainingArguments

    torch.manual_seed(settings.seed)
    questions = read_gold(gold).sample(settings.gold_limit, settings.seed)
    reader = Reader(hub.pin(settings.model), trained=False)
    with_types = getattr(reader.network.config, "type_vocab_size", 0) > 1
    rows = []
    for window in reader.make_windows([(question.text, question.context) for question in questions]):
        inputs = windows.collate([window], 0, with_types, torch.device("cpu"))
        padding = (0, reader.windowing.length - len(window.tokens))
        start, end = window.label(next(iter(questions[window.pair_index].answers), None))
        padded = {name: F.pad(values[0].long(), padding) for name, values in inputs.items()}
        rows.append(padded | {"start_positions": start, "end_positions": end})
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=settings.batch_size,
            num_train_epochs=1,
            learning_rate=_LEARNING_RATE,
            warmup_steps=WARMUP,
            weight_decay=WEIGHT_DECAY,
            bf16=devices.choose("cpu").dtype == torch.bfloat16,
            use_cpu=True,
            seed=settings.seed,
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = Trainer(reader.network, arguments, train_dataset=rows)
        trainer.remove_callback(PrinterCallback)
        return len(questions) / seconds(trainer.train)
