"""The stages of training a reader, and of answering with one."""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from glob import has_magic
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from jobs.planning.corpus import CorpusPlan
from qgcore.corpus.manifest import is_finished
from qgcore.datasets.squad import Question, question_from_row
from qgcore.progress import Report, listening, log
from qgcore.reader import fitting
from qgcore.reader.checkpoints import CHECKPOINT
from qgcore.reader.examples import Examples, InMemoryDataset, InMemoryPairs, read_gold
from qgcore.reader.model import Reader
from qgcore.reader.prediction import answer_all
from qgcore.reader.settings import DEFAULT_EPOCHS, DEFAULT_SYNTHETIC_EPOCHS, DEFAULT_TEACHER, ReaderSettings
from qgcore.reader.training import ReaderTraining
from qgcore.runtime.devices import Hardware, choose
from qgcore.runtime.model_folder import checkpoint_state
from qgcore.runtime.workload import guess_seconds, spread, time_each
from qgcore.stages import Stage
from qgcore.storage import files, hub, locations

# For a corpus that is said to have labels, and is not built yet. The model is never loaded.
SOME_TEACHER = hub.ModelRef(DEFAULT_TEACHER, hub.DEFAULT_REVISIONS[DEFAULT_TEACHER])

_SAMPLE_QUESTIONS = str(Path(__file__).parent.parent / "sample" / "train.json")
_POOL = 2048  # questions, from which the timed ones are chosen
_LEAST_ANSWERED = 8
_TRAINING_PASSES = 3.0  # a step reads each question once, and its backward pass costs twice that
_ADAPTER_PASSES = 1.7
_OTHER_FILES_BYTES = 1_000_000  # the tokenizer and the records
_ANSWER_BYTES = 55  # in a file of predictions


class ReaderSize(NamedTuple):
    """A model, with what is known of it once it has been loaded."""

    source: hub.ModelRef
    weights: int
    layer_weights: int  # without the embeddings, which are only looked up

    @classmethod
    def of(cls, reader: Reader) -> "ReaderSize":
        weights = reader.network.num_parameters()
        return cls(reader.source, weights, reader.network.num_parameters(exclude_embeddings=True))

    @property
    def bytes(self) -> int:
        return 4 * self.weights + _OTHER_FILES_BYTES


class ReaderPlan:
    """What training one model and answering with it take. With `timed`, each set of data is tried once."""

    def __init__(self, size: ReaderSize, settings: ReaderSettings, hardware: Hardware, *, timed: bool) -> None:
        self.size = size
        self._settings = settings
        self._hardware = hardware
        self._timed = timed
        self._guess = guess_seconds(2 * size.layer_weights, hardware.device.type)
        self._loading_seconds = 0.0
        # By the kind of work and the id of its data. Each value holds that data, so that the id is not used again.
        self._measured: dict[tuple[str, int], tuple[object, float]] = {}

    def training(
        self, name: str, parts: Sequence[tuple[Examples, int]], folder: str | None, *, keeps_weights: bool = True
    ) -> list[Stage]:
        """Plan the stage that `fit` calls `name`, less what the checkpoint in `folder` has done of it."""
        total = sum(count for _, count in parts)
        state = checkpoint_state(f"{folder}/{CHECKPOINT}") if folder else {}
        if name in state.get("finished", ()):
            return []
        unit_seconds = sum(count * self._training_seconds(examples) for examples, count in parts) / max(1, total)
        left = total - state.get("stage", {}).get("seen", 0)
        weight_bytes = 4 * self.size.weights
        checkpoint_bytes = weight_bytes if self._settings.rank else 3 * weight_bytes  # with Adam's two moments
        seconds = left * unit_seconds
        kept_bytes = self.size.bytes if keeps_weights else _OTHER_FILES_BYTES
        # Each checkpoint is written beside the one before. The last holds only weights, and outlasts the saving.
        most_bytes = max(
            2 * checkpoint_bytes if seconds >= 2 * fitting.CHECKPOINT_SECONDS else 0,
            checkpoint_bytes + weight_bytes if seconds >= fitting.CHECKPOINT_SECONDS else 0,
            weight_bytes + self.size.bytes,
        )
        stage = Stage(
            task=f"training on {name}",
            name=f"training on {name}",
            amount=left,
            unit="questions",
            unit_seconds=unit_seconds,
            setup_seconds=self._loading_seconds,
            pace="training",
            kept_bytes=kept_bytes,
            working_bytes=most_bytes - kept_bytes - (checkpoint_bytes if "stage" in state else 0),
        )
        return [stage]

    def whole_training(self, data: Mapping[str, tuple[Examples, int]], folder: str | None, of: str = "") -> list[Stage]:
        """Plan a run of `reader train`, from its "synthetic" and "gold" data with the number of questions in each."""
        epochs = {
            "synthetic": self._settings.synthetic_epochs or DEFAULT_SYNTHETIC_EPOCHS,
            "gold": self._settings.epochs or DEFAULT_EPOCHS,
        }
        stages = []
        for index, (name, (examples, size)) in enumerate(data.items(), 1):
            parts = [(examples, size * epochs[name])]
            stages += self.training(f"{name} data", parts, folder, keeps_weights=index == len(data))
        return [replace(stage, name=f"{stage.name}, for {of}") for stage in stages] if of else stages

    def answering(self, name: str, questions: Sequence[Question], *, loads: bool = True) -> Stage:
        """Plan the answering of some questions, by a reader that `loads` first or is at hand."""
        unit_seconds = self._answering_seconds(questions)
        return Stage(
            task="answering",
            name=name,
            amount=len(questions),
            unit="questions",
            unit_seconds=unit_seconds,
            setup_seconds=self._loading_seconds if loads else 0.0,
            pace="answering",
            kept_bytes=_ANSWER_BYTES * len(questions),
        )

    def _training_seconds(self, examples: Examples) -> float:
        if not self._timed:
            return self._guess * (_ADAPTER_PASSES if self._settings.rank else _TRAINING_PASSES)
        key = ("training", id(examples))
        if key not in self._measured:
            self._measured[key] = examples, self._time_training(examples)
        return self._measured[key][1]

    def _answering_seconds(self, questions: Sequence[Question]) -> float:
        if not self._timed:
            return self._guess
        key = ("answering", id(questions))
        if key not in self._measured:
            self._measured[key] = questions, self._time_answering(questions)
        return self._measured[key][1]

    def _time_training(self, examples: Examples) -> float:
        pool = [example.question for example in islice(examples.shuffled(random.Random(0)), _POOL)]
        kind = InMemoryPairs if examples.generated else InMemoryDataset
        started = time.perf_counter()
        hardware = choose(self._hardware.device.type, allow_int8=True)
        reader = fitting.load_for_training(self.size.source, hardware, self._settings.seed)
        self._loading_seconds = time.perf_counter() - started

        def train(count: int) -> float:
            reports: list[Report] = []
            with listening(reports.append):
                parts = [(kind(spread(pool, count, _length), examples.teacher), count)]
                fitting.fit(reader, "a sample, to time it", parts, self._settings, hardware)
            return reports[-1].seconds  # of the steps alone

        return time_each(train, self._settings.batch_size, len(pool))

    def _time_answering(self, questions: Sequence[Question]) -> float:
        started = time.perf_counter()
        reader = Reader(self.size.source, trained=False, hardware=self._hardware)
        reader.configure(self._settings)
        self._loading_seconds = time.perf_counter() - started

        def answer(count: int) -> None:
            answer_all(reader, list(islice(cycle(spread(questions, count, _length)), count)), version2=False)

        return time_each(answer, _LEAST_ANSWERED, len(questions))


def is_yet_to_be_built(corpus: str) -> bool:
    """Tell whether a corpus's name leads to nothing, or to a folder that is not finished."""
    if has_magic(corpus) or locations.suffix(corpus) in (".json", ".jsonl", ".parquet", ".csv"):
        return False
    return not files.exists(corpus) or (files.is_folder(corpus) and not is_finished(corpus))


def stand_in_pairs(
    rows: Sequence[dict[str, Any]] = (), gold: Sequence[Question] = (), teacher: hub.ModelRef | None = None
) -> InMemoryPairs:
    """Make questions to time in place of a corpus: a dry run's own pairs, or else the gold or the demo's questions.

    `teacher` is the model whose labels the corpus will have.
    """
    return InMemoryPairs(map(question_from_row, rows) if rows else gold or read_gold(_SAMPLE_QUESTIONS), teacher)


def stand_in_for(corpus: CorpusPlan) -> InMemoryPairs:
    """Make questions to time in place of a corpus that has been planned."""
    generation = corpus.job.generation
    teacher = generation.scorers.get("teacher") if generation else None
    return stand_in_pairs(corpus.whole.sample_pairs if corpus.timed else (), teacher=teacher)


def training_stages(training: ReaderTraining, pairs: int | None, *, timed: bool) -> list[Stage]:
    """List what is left of a run of `reader train`. `pairs` is the size of a corpus that a stand-in replaces."""
    if training.folder.finished is not None:
        return []
    plan = ReaderPlan(ReaderSize.of(training.reader), training.settings, training.hardware, timed=timed)
    sizes = {name: len(examples) for name, examples in training.stages.items()} | (
        {"synthetic": pairs} if pairs else {}
    )
    data = {name: (examples, sizes[name]) for name, examples in training.stages.items()}
    is_own_checkpoint = training.folder.resumes or not timed  # a real run has dropped any other by its first stage
    stages = plan.whole_training(data, training.output if is_own_checkpoint else None)
    if training.held_out:
        stages.append(plan.answering("choosing the threshold", training.held_out, loads=False))
    return stages


def warn_of_absent_corpus(corpus: str) -> None:
    log.warning("%s: is no finished corpus yet, so other questions are timed in its place", corpus)


def _length(question: Question) -> int:
    return len(question.context) + len(question.text)
