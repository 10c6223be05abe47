"""Fine-tuning a reader: on generated pairs, on gold questions, or on the first and then the second."""

from dataclasses import asdict, fields
from typing import Any

from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.squad import Question
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.reader.checkpoints import Checkpoints
from qgcore.reader.examples import Examples, read_generated, read_gold
from qgcore.reader.fitting import fit, load_for_training, with_defaults
from qgcore.reader.leakage import require_unseen
from qgcore.reader.model import Reader, without_paths
from qgcore.reader.prediction import choose_threshold, read_held_out
from qgcore.reader.settings import ReaderSettings, ReadingSettings
from qgcore.runtime import devices
from qgcore.runtime.model_folder import READER, ModelFolder
from qgcore.storage import files, formats, hub

_SETTINGS_OF_STAGE = {"gold": ("epochs", "gold_limit"), "synthetic": ("synthetic_epochs", "synthetic_limit", "teacher")}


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
    _refuse_unused_settings(settings, {"gold": gold, "synthetic": synthetic})
    stages: dict[str, Examples] = {}
    if synthetic:
        stages["synthetic"] = read_generated(synthetic).sample(settings.synthetic_limit, settings.seed)
    if gold:
        stages["gold"] = read_gold(gold).sample(settings.gold_limit, settings.seed)
    held_out_questions = read_held_out(held_out) if held_out else []
    hardware = devices.choose(device_name)
    reader = load_for_training(hub.pin(settings.model), hardware, settings.seed)
    settings = with_defaults(settings, reader)
    reader.configure(settings)

    run = _describe_run(settings, reader, stages)
    fingerprint = formats.digest([run, held_out_questions])
    inputs = [settings.model, settings.teacher, gold, synthetic, held_out]
    folder = ModelFolder(output, READER, run, inputs=inputs, overwrite=overwrite, fingerprint=fingerprint)
    if folder.finished is not None:
        log.info("%s: is already trained", output)
        return {"reader": files.absolute(output), **folder.finished}
    if held_out:
        _require_held_out(held_out, held_out_questions, reader, stages)
    if settings.teacher:  # an unusable one must show before another run's checkpoint is dropped
        Reader(hub.pin(settings.teacher), trained=True)

    folder.start()
    checkpoints = Checkpoints(output, run)
    stage_summaries = {}
    for name, examples in stages.items():
        epochs = settings.epochs if name == "gold" else settings.synthetic_epochs
        assert epochs
        part = (examples, len(examples) * epochs)
        stage_summaries[name] = fit(reader, f"{name} data", [part], settings, hardware, checkpoints)
    summary: dict[str, Any] = {
        "base": asdict(reader.source),
        "stages": stage_summaries,
        "hardware": str(hardware),
        "settings": asdict(settings),
        "max_answer_tokens": reader.windowing.answer_tokens,
        "fingerprint": fingerprint,
    }
    if held_out:
        reader.network.eval()
        reader.no_answer_threshold = choose_threshold(reader, held_out_questions)
        summary["no_answer_threshold"] = reader.no_answer_threshold
    reader.save(folder.staging, summary)
    folder.publish()
    return {"reader": files.absolute(output), **without_paths(summary)}


def _refuse_unused_settings(settings: ReaderSettings, sources: dict[str, str | None]) -> None:
    if not any(sources.values()):
        raise InputError("there is nothing to train on; give --gold, --synthetic or both")
    for stage, names in _SETTINGS_OF_STAGE.items():
        for name in names:
            if not sources[stage] and getattr(settings, name) is not None:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(f"{flag} applies only to {stage} questions; give --{stage}, or leave out {flag}")


def _describe_run(settings: ReaderSettings, reader: Reader, stages: dict[str, Examples]) -> dict[str, Any]:
    """Collect all that decides a reader, by content and not by name."""
    run = asdict(settings) | {"model": reader.source.revision}
    for field in fields(ReadingSettings):
        if run[field.name] is None:  # stored fingerprints of runs that set no limit do not have these keys
            del run[field.name]
    if settings.teacher:
        run["teacher"] = hub.pin(settings.teacher).revision
    return run | {f"{name}_data": examples.digest() for name, examples in stages.items()}


def _require_held_out(url: str, questions: list[Question], reader: Reader, stages: dict[str, Examples]) -> None:
    """Refuse held-out passages that are trained on. The reader is too sure of those for a threshold to carry over."""
    contexts = {url: [question.context for question in questions]}
    remedy = "hold out other passages, as `export --hold-out` does"
    for name, examples in stages.items():
        require_no_overlap((question.context for question in examples), contexts, f"--{name}", remedy)
    if reader.was_trained:
        require_unseen(reader.source, contexts, remedy, include_held_out=False)
