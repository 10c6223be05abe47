"""Training and scoring cells. What a folder already holds is not made again."""

import re
import time
from dataclasses import asdict
from importlib.metadata import version
from itertools import islice
from typing import Any

from jobs.transfer.cells import Cell
from jobs.transfer.inputs import FORMAT_VERSION, ExperimentInputs
from qgcore.datasets.squad import Question
from qgcore.progress import log
from qgcore.reader.checkpoints import CHECKPOINT, Checkpoints, remove_checkpoints
from qgcore.reader.examples import InMemoryDataset
from qgcore.reader.fitting import fit, load_for_training
from qgcore.reader.prediction import answer_all, load_reader
from qgcore.runtime import devices
from qgcore.storage import files, formats, hub, text_files

Predictions = dict[str, dict[str, str]]  # by test set, then by question id

_DONE = "cell.json"  # written once the reader is saved
_WEIGHTS = "model.safetensors"
_PACKAGES = ("pivotqa", "torch", "transformers", "tokenizers")
_TIMED_POOL = 1024
_TIMED_STEPS, _TIMED_QUESTIONS = 4, 32


class Runner:
    def __init__(self, inputs: ExperimentInputs, output: str) -> None:
        self.inputs, self.output = inputs, output
        self.hardware = devices.choose(inputs.experiment.device)

    def folder(self, cell: Cell) -> str:
        """Named for its content, so that a changed setting or corpus never meets an old reader."""
        words = re.findall(r"[\w-]+", f"{cell.arm.name} seed {cell.seed}".replace(",", ""))
        return f"{self.output}/readers/{'-'.join(words)}-{self.inputs.key(cell)[:10]}"

    def run(self, cell: Cell) -> dict[str, Any]:
        """The cell's record, with its `predictions`. Its weights may be deleted once it is scored."""
        folder = self.folder(cell)
        if self._unscored(folder) or not files.exists(f"{folder}/{_DONE}"):
            self._train(cell)
        record = formats.check_version(text_files.read_json(f"{folder}/{_DONE}"), FORMAT_VERSION, f"{folder}/{_DONE}")
        return record | {"predictions": self._predictions(folder, folder)}

    def drop_optional_tests(self, cells: list[Cell]) -> None:
        """Those that alone would have a finished cell, whose weights were deleted, trained again."""
        optional = {name for name, test in self.inputs.tests.items() if test.optional}
        for folder in map(self.folder, cells):
            unscored = set(self._unscored(folder))
            if unscored and unscored <= optional and not files.exists(f"{folder}/{_WEIGHTS}"):
                for name in unscored:
                    log.info("%s is not scored whole, as readers were deleted; reader.test_half can ask for it", name)
                    del self.inputs.tests[name]

    def baseline(self, model: hub.ModelRef) -> Predictions:
        return self._predictions(self._baseline_folder(model), model)

    def estimate(self, cells: list[Cell]) -> dict[str, Any]:
        """From a few timed steps and answers of the base model. Nothing is written."""
        settings = self.inputs.settings
        rows: list[dict[str, Any]] = []
        step_seconds, answer_seconds = self._timed(cells[0])
        for cell in cells:
            steps = settings.steps(sum(cell.arm.questions(settings)))
            trained, folder = files.exists(f"{self.folder(cell)}/{_DONE}"), self.folder(cell)
            seconds = (0 if trained else steps) * step_seconds + self._unanswered(folder) * answer_seconds
            rows.append({"cell": cell.name, "steps": steps, "finished": not seconds, "minutes": round(seconds / 60, 1)})
        as_they_are = [*self.inputs.baselines.values(), *([self.inputs.base] if self.inputs.starts_trained else [])]
        questions = sum(map(self._unanswered, set(map(self._baseline_folder, as_they_are))))
        minutes = sum(row["minutes"] for row in rows) + questions * answer_seconds / 60
        return {"cells": rows, "hardware": str(self.hardware), "minutes": round(minutes, 1)}

    def _baseline_folder(self, model: hub.ModelRef) -> str:
        return f"{self.output}/baselines/{model.revision[:10]}"

    def _train(self, cell: Cell) -> None:
        folder, settings = self.folder(cell), cell.settings(self.inputs.settings)
        if files.exists(f"{folder}/{_DONE}") and files.exists(f"{folder}/{_WEIGHTS}"):
            remove_checkpoints(folder)  # a kill may have come just before that
            return
        if not files.exists(f"{folder}/{CHECKPOINT}"):
            files.remove(folder)  # with any predictions of a reader that is gone
        start = self.inputs.base
        if first := cell.first_stage(self.inputs.settings):
            self._train(first)
            start = hub.pin(self.folder(first))
        reader = load_for_training(start, self.hardware, cell.seed)
        files.require_writable(folder)
        checkpoints = Checkpoints(folder, {"cell": self.inputs.key(cell)})
        record = {
            "training": fit(reader, cell.name, self.inputs.parts(cell), settings, self.hardware, checkpoints),
            "hardware": str(self.hardware),
            "packages": {name: version(name) for name in _PACKAGES},
        }
        reader.save(folder, {"base": asdict(start), "cell": cell.name, "settings": asdict(settings), **record})
        files.write_json(f"{folder}/{_DONE}", {"format_version": FORMAT_VERSION, **record})
        remove_checkpoints(folder)

    def _predictions(self, folder: str, model: hub.ModelRef | str) -> Predictions:
        if unscored := self._unscored(folder):
            reader = load_reader(hub.pin(model) if isinstance(model, str) else model, self.hardware)
            answered: dict[tuple[Question, bool], str] = {}  # a half's questions are among its whole's
            for name in unscored:
                questions, version2 = self.inputs.tests[name].questions, self.inputs.tests[name].version2
                if new := [q for q in questions if (q, version2) not in answered]:
                    log.info("scoring on %s", name)
                    answers = answer_all(reader, new, version2)
                    answered |= {(q, version2): answers[q.id] for q in new}
                files.write_json(self._answers(folder, name), {q.id: answered[q, version2] for q in questions})
        return {name: text_files.read_json(self._answers(folder, name)) for name in self.inputs.tests}

    def _unscored(self, folder: str) -> list[str]:
        return [name for name in self.inputs.tests if not files.exists(self._answers(folder, name))]

    def _unanswered(self, folder: str) -> int:
        return len({question for name in self._unscored(folder) for question in self.inputs.tests[name].questions})

    def _answers(self, folder: str, test: str) -> str:
        return f"{folder}/predictions/{self.inputs.tests[test].digest}.json"

    def _timed(self, cell: Cell) -> tuple[float, float]:
        """Seconds for a step, and for an answer."""
        settings, examples = cell.settings(self.inputs.settings), self.inputs.parts(cell)[0][0]
        examples = InMemoryDataset(islice(examples, _TIMED_POOL))  # reading a corpus is no part of a step
        reader = load_for_training(self.inputs.base, self.hardware, cell.seed)
        for steps in (1, _TIMED_STEPS):  # the first warms up
            started = time.perf_counter()
            fit(reader, "a sample, to time it", [(examples, steps * settings.batch_size)], settings, self.hardware)
        trained = time.perf_counter()
        questions = next(iter(self.inputs.tests.values())).questions[:_TIMED_QUESTIONS]
        reader.network.to(self.hardware.dtype).eval()
        answer_all(reader, questions, version2=False)
        return (trained - started) / _TIMED_STEPS, (time.perf_counter() - trained) / len(questions)
