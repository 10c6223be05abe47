"""Fine-tuning a reader: on generated pairs, on gold questions, or on the first and then the second."""

from dataclasses import asdict
from typing import Any

from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.reader.abstention import choose_threshold, read_held_out
from qgcore.reader.checkpoints import Checkpoints
from qgcore.reader.examples import Examples, read_generated, read_gold
from qgcore.reader.fitting import fit, load_for_training
from qgcore.reader.settings import ReaderSettings
from qgcore.runtime import devices
from qgcore.runtime.model_folder import READER, ModelFolder
from qgcore.storage import files, formats, hub


def train_reader(
    output: str,
    settings: ReaderSettings,
    gold: str | None,
    synthetic: str | None,
    device_name: str = "auto",
    held_out: str | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train and save a reader. The same call resumes an interrupted run, or finds it finished."""
    stages, choosing = _stages(settings, gold, synthetic), read_held_out(held_out) if held_out else []
    hardware, source = devices.choose(device_name), hub.pin(settings.model)
    run = asdict(settings) | {"model": source.revision}
    run |= {f"{name}_data": examples.digest() for name, (examples, _) in stages.items()}
    if settings.teacher:
        run["teacher"] = hub.pin(settings.teacher).revision
    inputs = [settings.model, settings.teacher, gold, synthetic, held_out]
    fingerprint = formats.digest([run, choosing])
    folder = ModelFolder(output, READER, run, inputs=inputs, overwrite=overwrite, fingerprint=fingerprint)
    if folder.finished is not None:
        log.info("%s: is already trained", output)
        return {"reader": files.absolute(output), **folder.finished}

    reader = load_for_training(source, hardware, settings.seed)
    folder.start()
    checkpoints = Checkpoints(output, run)
    fitted = {
        name: fit(reader, f"{name} data", [part], settings, hardware, checkpoints) for name, part in stages.items()
    }
    summary: dict[str, Any] = {
        "base": asdict(source),
        "stages": fitted,
        "hardware": str(hardware),
        "settings": asdict(settings),
        "fingerprint": fingerprint,
    }
    if choosing:
        reader.network.eval()
        reader.no_answer_threshold = choose_threshold(reader, choosing)
        summary["no_answer_threshold"] = reader.no_answer_threshold
    reader.save(folder.staging, summary)
    folder.publish()
    return {"reader": files.absolute(output), **summary}


def _stages(settings: ReaderSettings, gold: str | None, synthetic: str | None) -> dict[str, tuple[Examples, int]]:
    """Each with the number of questions that it sees."""
    stages: dict[str, tuple[Examples, int]] = {}
    if synthetic:
        pairs = read_generated(synthetic).sample(settings.synthetic_limit, settings.seed)
        stages["synthetic"] = pairs, len(pairs) * settings.synthetic_epochs
    if gold:
        questions = read_gold(gold).sample(settings.gold_limit, settings.seed)
        stages["gold"] = questions, len(questions) * settings.epochs
    if not stages:
        raise InputError("there is nothing to train on; give --gold, --synthetic or both")
    if settings.teacher and not synthetic:
        raise InputError("a teacher labels only generated pairs; give --synthetic, or leave out --teacher")
    return stages
