"""Fine-tuning a reader: on generated pairs, on gold questions, or on the first and then the second."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.squad import Question
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.reader.checkpoints import Checkpoints
from qgcore.reader.examples import Examples, ParquetDataset, has_gold_questions, read_generated, read_gold
from qgcore.reader.fitting import average_with_start, fit, load_for_training, needs_teacher, with_defaults
from qgcore.reader.leakage import require_unseen
from qgcore.reader.model import Reader, without_paths
from qgcore.reader.prediction import choose_threshold, read_held_out
from qgcore.reader.settings import ReaderSettings, ReadingSettings
from qgcore.runtime import devices
from qgcore.runtime.model_folder import READER, ModelFolder
from qgcore.storage import files, formats, hub

AMPLE_GOLD_QUESTIONS = 50_000  # over half of SQuAD, after which a reader knows what verified pairs could teach it

_SETTINGS_OF_STAGE = {"gold": ("epochs", "gold_limit"), "synthetic": ("synthetic_epochs", "synthetic_limit", "teacher")}


@dataclass(frozen=True)
class ReaderTraining:
    """A run of training that has passed every check, and has written nothing yet."""

    output: str
    reader: Reader
    settings: ReaderSettings  # with the defaults filled in
    hardware: devices.Hardware
    stages: dict[str, Examples]  # "synthetic" and "gold", or one of them
    held_out: list[Question]
    folder: ModelFolder
    identity: dict[str, Any]  # all that decides the weights
    fingerprint: str

    def run(self) -> dict[str, Any]:
        """Train and save the reader. This resumes an interrupted run, or finds it finished."""
        if self.folder.finished is not None:
            log.info("%s: is already trained", self.output)
            return {"reader": files.absolute(self.output), **self.folder.finished}
        reader = self.reader
        self.folder.start()
        checkpoints = Checkpoints(self.output, self.identity)
        stage_summaries = {}
        for name, examples in self.stages.items():
            epochs = self.settings.epochs if name == "gold" else self.settings.synthetic_epochs
            assert epochs
            part = (examples, len(examples) * epochs)
            stage_summaries[name] = fit(reader, f"{name} data", [part], self.settings, self.hardware, checkpoints)
        if self.settings.keep_start:
            average_with_start(reader, self.settings.keep_start)
        summary: dict[str, Any] = {
            "base": asdict(reader.source),
            "stages": stage_summaries,
            "hardware": str(self.hardware),
            "settings": asdict(self.settings),
            "max_answer_tokens": reader.windowing.answer_tokens,
            "fingerprint": self.fingerprint,
        }
        stored_labels = {name: examples.teacher.revision for name, examples in self.stages.items() if examples.teacher}
        if stored_labels:
            summary["stored_labels"] = stored_labels
        if self.held_out:
            reader.network.eval()
            reader.no_answer_threshold = choose_threshold(reader, self.held_out)
            summary["no_answer_threshold"] = reader.no_answer_threshold
        reader.save(self.folder.staging, summary)
        self.folder.publish()
        return {"reader": files.absolute(self.output), **without_paths(summary)}


def prepare_training(
    output: str,
    settings: ReaderSettings,
    gold: str | None,
    synthetic: str | Examples | None,
    device_name: str = "auto",
    held_out: str | None = None,
    *,
    no_labels: bool = False,
    overwrite: bool = False,
) -> ReaderTraining:
    """Load and check all that a run of training needs. With `no_labels`, a corpus's stored labels are not used."""
    _refuse_unused_settings(settings, {"gold": gold, "synthetic": synthetic})
    teacher = hub.pin(settings.teacher) if settings.teacher else None
    stages = _read_stages(settings, gold, synthetic, teacher, no_labels=no_labels)
    held_out_questions = read_held_out(held_out) if held_out else []
    hardware = devices.choose(device_name, allow_int8=True)
    reader = load_for_training(hub.pin(settings.model), hardware, settings.seed)
    if settings.keep_start and not reader.was_trained:
        raise InputError(f"{settings.model}: is no trained reader, so it has nothing to keep; leave out --keep-start")
    settings = with_defaults(settings, reader)
    reader.configure(settings)

    identity = _describe_run(settings, reader, stages, teacher)
    fingerprint = formats.digest([identity, held_out_questions])
    inputs = [settings.model, settings.teacher, gold, synthetic if isinstance(synthetic, str) else None, held_out]
    folder = ModelFolder(output, READER, identity, inputs=inputs, overwrite=overwrite, fingerprint=fingerprint)
    if folder.finished is None:
        if held_out:
            _require_held_out(held_out, held_out_questions, reader, stages)
        if teacher:  # an unusable one must show before another run's checkpoint is dropped
            Reader(teacher, trained=True)
        knows_squad = reader.was_trained or len(stages.get("gold", ())) >= AMPLE_GOLD_QUESTIONS
        if knows_squad and "synthetic" in stages and not (teacher or no_labels):
            warn_if_unlabelled(stages["synthetic"])
    return ReaderTraining(output, reader, settings, hardware, stages, held_out_questions, folder, identity, fingerprint)


def train_reader(
    output: str,
    settings: ReaderSettings,
    gold: str | None,
    synthetic: str | None,
    device_name: str = "auto",
    held_out: str | None = None,
    *,
    no_labels: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train and save a reader. The same call resumes an interrupted run, or finds it finished."""
    training = prepare_training(
        output, settings, gold, synthetic, device_name, held_out, no_labels=no_labels, overwrite=overwrite
    )
    return training.run()


def warn_if_unlabelled(pairs: Examples) -> None:
    """Tell someone whose reader knows SQuAD, or will learn as much, that a corpus without labels teaches it little."""
    if not isinstance(pairs, ParquetDataset) or pairs.teacher:
        return
    teaches_abstaining = "unanswerable" in pairs.manifest["counts"]
    if not teaches_abstaining and not has_gold_questions(pairs.manifest):
        log.warning(
            "the corpus has no teacher's labels, and a reader that knows SQuAD learns little from such pairs; "
            "make one with `generate --for training`"
        )


def _read_stages(
    settings: ReaderSettings,
    gold: str | None,
    synthetic: str | Examples | None,
    teacher: hub.ModelRef | None,
    *,
    no_labels: bool,
) -> dict[str, Examples]:
    """Read each stage's questions, with the stored labels that it is to use."""
    stages: dict[str, Examples] = {}
    if synthetic:
        pairs = read_generated(synthetic) if isinstance(synthetic, str) else synthetic
        stages["synthetic"] = pairs.sample(settings.synthetic_limit, settings.seed)
    if gold:
        stages["gold"] = read_gold(gold).sample(settings.gold_limit, settings.seed)
    if no_labels and not any(examples.teacher for examples in stages.values()):
        raise InputError("no input holds a teacher's labels; leave out --no-labels")
    for name, examples in stages.items():
        if no_labels or (teacher and needs_teacher(examples, teacher)):
            stages[name] = examples.without_labels()
    return stages


def _refuse_unused_settings(settings: ReaderSettings, sources: dict[str, str | Examples | None]) -> None:
    if not any(sources.values()):
        raise InputError("there is nothing to train on; give --gold, --synthetic or both")
    for stage, names in _SETTINGS_OF_STAGE.items():
        for name in names:
            if not sources[stage] and getattr(settings, name) is not None:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(f"{flag} applies only to {stage} questions; give --{stage}, or leave out {flag}")


def _describe_run(
    settings: ReaderSettings, reader: Reader, stages: dict[str, Examples], teacher: hub.ModelRef | None
) -> dict[str, Any]:
    """Collect all that decides a reader, by content and not by name."""
    run = asdict(settings) | {"model": reader.source.revision}
    for name in (*(field.name for field in fields(ReadingSettings)), "keep_start"):
        if run[name] is None:  # stored fingerprints of runs that did not set these do not have their keys
            del run[name]
    if teacher:
        run["teacher"] = teacher.revision
    return run | {f"{name}_data": examples.digest() for name, examples in stages.items()}


def _require_held_out(url: str, questions: list[Question], reader: Reader, stages: dict[str, Examples]) -> None:
    """Refuse held-out passages that are trained on. The reader is too sure of those for a threshold to carry over."""
    contexts = {url: [question.context for question in questions]}
    remedy = "hold out other passages, as `export --hold-out` does"
    for name, examples in stages.items():
        require_no_overlap((question.context for question in examples), contexts, f"--{name}", remedy)
    if reader.was_trained:
        require_unseen(reader.source, contexts, remedy, include_held_out=False)
