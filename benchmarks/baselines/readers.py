"""Two ways to train a reader. Each saves it in `folder`, and returns its questions a second."""

from typing import Any

import torch

from benchmarks.measuring import seconds
from qgcore.reader import windows
from qgcore.reader.evaluation import evaluate_reader
from qgcore.reader.examples import read_gold
from qgcore.reader.fitting import WARMUP, WEIGHT_DECAY, fit, load_for_training
from qgcore.reader.model import Reader
from qgcore.reader.settings import ReaderSettings
from qgcore.runtime import devices
from qgcore.storage import hub

_TEST_QUESTIONS = 2000


def pivotqa(gold: str, settings: ReaderSettings, device_name: str, folder: str) -> float:
    torch.set_num_threads(1)
    questions, hardware = read_gold(gold).sample(settings.gold_limit, settings.seed), devices.choose(device_name)
    reader, count = (
        load_for_training(hub.pin(settings.model), hardware, settings.seed),
        len(questions) * settings.epochs,
    )
    spent = seconds(lambda: fit(reader, "gold data", [(questions, count)], settings, hardware))
    reader.save(folder, {})
    return count / spent


def trainer(gold: str, settings: ReaderSettings, device_name: str, folder: str, precision: str) -> float:
    """It has the same windows, first weights and schedule. Cutting the windows is not timed."""
    from transformers import PrinterCallback, Trainer, TrainingArguments

    torch.set_num_threads(1)
    torch.manual_seed(settings.seed)
    questions = read_gold(gold).sample(settings.gold_limit, settings.seed)
    reader, rows = Reader(hub.pin(settings.model), trained=False), []
    with_types = getattr(reader.network.config, "type_vocab_size", 0) > 1
    for window in reader.cut([(question.text, question.context) for question in questions]):
        inputs = windows.stack([window], 0, with_types, torch.device("cpu"))
        padding = 0, reader.windowing.length - len(window.tokens)
        start, end = window.label(next(iter(questions[window.source].answers), None))
        padded = {name: torch.nn.functional.pad(values[0].long(), padding) for name, values in inputs.items()}
        rows.append(padded | {"start_positions": start, "end_positions": end})
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=settings.batch_size,
        num_train_epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        warmup_steps=WARMUP,
        weight_decay=WEIGHT_DECAY,
        bf16=precision == "bfloat16",
        use_cpu=devices.choose(device_name).device.type == "cpu",
        seed=settings.seed,
        save_strategy="no",
        disable_tqdm=True,
    )
    loop = Trainer(reader.network, arguments, train_dataset=rows)
    loop.remove_callback(PrinterCallback)
    spent = seconds(loop.train)
    reader.save(folder, {})
    return len(questions) * settings.epochs / spent


def scores(folder: str, test: str, device_name: str) -> dict[str, Any]:
    return evaluate_reader(folder, test, _TEST_QUESTIONS, device_name=device_name)
