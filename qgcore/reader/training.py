"""Fine-tuning a reader: on generated pairs, on gold questions, or on the first and then the second."""

from dataclasses import asdict
from typing import Any

from qgcore.errors import InputError
from qgcore.reader.checkpoints import CHECKPOINT, Checkpoints, remove_checkpoints
from qgcore.reader.examples import Examples, read_generated, read_gold
from qgcore.reader.fitting import fit, load_for_training
from qgcore.reader.model import METADATA
from qgcore.reader.settings import ReaderSettings
from qgcore.runtime import device
from qgcore.storage import files, hub


def train_reader(
    output: str, settings: ReaderSettings, gold: str | None, synthetic: str | None, device_name: str = "auto"
) -> dict[str, Any]:
    """Train and save a reader. The same call resumes an interrupted run."""
    ours = any(files.exists(f"{output}/{name}") for name in (METADATA, CHECKPOINT))
    if files.exists(f"{output}/config.json") and not ours:
        raise InputError(f"{output}: holds a model that pivotqa did not write; choose another output folder")
    stages: dict[str, tuple[Examples, int]] = {}
    if synthetic:
        pairs = read_generated(synthetic).sample(settings.synthetic_limit, settings.seed)
        stages["synthetic"] = pairs, len(pairs) * settings.synthetic_epochs
    if gold:
        questions = read_gold(gold).sample(settings.gold_limit, settings.seed)
        stages["gold"] = questions, len(questions) * settings.epochs
    if not stages:
        raise InputError("there is nothing to train on; give --gold, --synthetic or both")

    hardware, source = device.choose(device_name), hub.pin(settings.model)
    data = {f"{name}_data": examples.digest() for name, (examples, _) in stages.items()}
    checkpoints = Checkpoints(output, asdict(settings) | {"model": source.revision} | data)
    reader = load_for_training(source, hardware, settings.seed)
    files.require_writable(output)
    fitted = {
        name: fit(reader, f"{name} data", [part], settings, hardware, checkpoints) for name, part in stages.items()
    }
    summary = {
        "base": asdict(source),
        "stages": fitted,
        "hardware": str(hardware),
        "settings": asdict(settings),
    }
    reader.save(output, summary)
    remove_checkpoints(output)
    return {"reader": files.absolute(output), **summary}
