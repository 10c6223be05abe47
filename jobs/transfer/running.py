"""Training and scoring an experiment's cells. What the folder already holds is not made again."""

import re
import time
from dataclasses import asdict
from importlib.metadata import version
from itertools import islice
from typing import Any

from jobs.transfer.cells import Cell
from jobs.transfer.inputs import FORMAT_VERSION, ExperimentInputs
from qgcore.progress import log
from qgcore.reader.checkpoints import CHECKPOINT, Checkpoints, remove_checkpoints
from qgcore.reader.examples import InMemoryDataset
from qgcore.reader.fitting import fit, load_for_training
from qgcore.reader.prediction import answer_all, choose_threshold, load_reader
from qgcore.reader.settings import ReadingSettings
from qgcore.runtime import devices
from qgcore.storage import files, formats, hub, text_files

Predictions = dict[str, dict[str, str]]  # by test set, then by question id

SQUAD_READING = ReadingSettings(max_answer_tokens=30)  # of stored predictions and results that name no limits

_RECORD = "cell.json"  # written once the reader is saved
_WEIGHTS = "model.safetensors"
_PACKAGES = ("pivotqa", "torch", "transformers", "tokenizers")
_TIMED_POOL = 1024
_TIMED_STEPS = 4
_TIMED_QUESTIONS = 32


class CellRunner:
    """Trains and scores the cells of one experiment in its output folder."""

    def __init__(self, inputs: ExperimentInputs, output: str, reading: ReadingSettings) -> None:
        self.inputs = inputs
        self.output = output
        self.reading = reading  # every reader is scored under the same limits
        self.hardware = devices.choose(inputs.experiment.device)

    def folder(self, cell: Cell) -> str:
        """Name a cell's folder for its content, so that a changed setting or corpus never meets an old reader."""
        words = re.findall(r"[\w-]+", f"{cell.arm.name} seed {cell.seed}".replace(",", ""))
        return f"{self.output}/readers/{'-'.join(words)}-{self.inputs.key(cell)[:10]}"

    def run(self, cell: Cell) -> dict[str, Any]:
        """Return the cell's record with its `predictions`. Users may delete a cell's weights once it is scored."""
        folder = self.folder(cell)
        url = f"{folder}/{_RECORD}"
        if self._unscored_tests(folder) or not files.exists(url):
            self._train(cell)
        record = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
        return record | {"predictions": self._predictions(folder, folder)}

    def baseline(self, model: hub.ModelRef) -> Predictions:
        """Return the predictions of a trained reader as it is."""
        return self._predictions(self._baseline_folder(model), model)

    def estimate(self, cells: list[Cell]) -> dict[str, Any]:
        """Estimate each cell's time from a few steps and answers of the base model. Nothing is written."""
        settings = self.inputs.settings
        step_seconds, answer_seconds = self._time_step_and_answer(cells[0])
        rows: list[dict[str, Any]] = []
        for cell in cells:
            folder = self.folder(cell)
            steps = settings.steps(sum(cell.arm.questions(settings)))
            steps_left = 0 if files.exists(f"{folder}/{_RECORD}") else steps
            seconds = steps_left * step_seconds + self._unanswered(folder) * answer_seconds
            rows.append({"cell": cell.name, "steps": steps, "finished": not seconds, "minutes": round(seconds / 60, 1)})
        questions = sum(map(self._unanswered, set(map(self._baseline_folder, self.inputs.given_readers))))
        minutes = sum(row["minutes"] for row in rows) + questions * answer_seconds / 60
        return {"cells": rows, "hardware": str(self.hardware), "minutes": round(minutes, 1)}

    def _baseline_folder(self, model: hub.ModelRef) -> str:
        return f"{self.output}/baselines/{model.revision[:10]}"

    def _train(self, cell: Cell) -> None:
        folder = self.folder(cell)
        if files.exists(f"{folder}/{_RECORD}") and files.exists(f"{folder}/{_WEIGHTS}"):
            remove_checkpoints(folder)  # a kill may have come just before that
            return
        if not files.exists(f"{folder}/{CHECKPOINT}"):
            files.remove(folder)  # with any predictions of a reader that is gone
        start = self.inputs.base
        first_stage = cell.first_stage(self.inputs.settings)
        if first_stage:
            self._train(first_stage)
            start = hub.pin(self.folder(first_stage))
        reader = load_for_training(start, self.hardware, cell.seed)
        files.require_writable(folder)
        settings = cell.settings(self.inputs.settings)
        checkpoints = Checkpoints(folder, {"cell": self.inputs.key(cell)})
        record = {
            "training": fit(reader, cell.name, self.inputs.parts(cell), settings, self.hardware, checkpoints),
            "hardware": str(self.hardware),
            "packages": {name: version(name) for name in _PACKAGES},
        }
        if self.inputs.held_out:
            reader.network.eval()
            reader.no_answer_threshold = choose_threshold(reader, self.inputs.held_out)
        reader.save(folder, {"base": asdict(start), "cell": cell.name, "settings": asdict(settings), **record})
        files.write_json(f"{folder}/{_RECORD}", {"format_version": FORMAT_VERSION, **record})
        remove_checkpoints(folder)

    def _predictions(self, folder: str, model: hub.ModelRef | str) -> Predictions:
        unscored = self._unscored_tests(folder)
        if unscored:
            reader = load_reader(hub.pin(model) if isinstance(model, str) else model, self.hardware, self.reading)
            for name in unscored:
                log.info("scoring on %s", name)
                test = self.inputs.tests[name]
                files.write_json(self._answers_url(folder, name), answer_all(reader, test.questions, test.version2))
        return {name: text_files.read_json(self._answers_url(folder, name)) for name in self.inputs.tests}

    def _unscored_tests(self, folder: str) -> list[str]:
        return [name for name in self.inputs.tests if not files.exists(self._answers_url(folder, name))]

    def _unanswered(self, folder: str) -> int:
        return sum(len(self.inputs.tests[name].questions) for name in self._unscored_tests(folder))

    def _answers_url(self, folder: str, test: str) -> str:
        limits = "" if self.reading == SQUAD_READING else f"-{formats.digest(asdict(self.reading))}"
        return f"{folder}/predictions/{self.inputs.tests[test].digest}{limits}.json"

    def _time_step_and_answer(self, cell: Cell) -> tuple[float, float]:
        """Measure the seconds that one training step takes, and those that one answer takes."""
        settings = cell.settings(self.inputs.settings)
        examples = InMemoryDataset(islice(self.inputs.parts(cell)[0][0], _TIMED_POOL))  # reading is no part of a step
        reader = load_for_training(self.inputs.base, self.hardware, cell.seed)
        for steps in (1, _TIMED_STEPS):  # the first warms up
            started = time.perf_counter()
            fit(reader, "a sample, to time it", [(examples, steps * settings.batch_size)], settings, self.hardware)
        trained = time.perf_counter()
        questions = next(iter(self.inputs.tests.values())).questions[:_TIMED_QUESTIONS]
        reader.network.to(self.hardware.dtype).eval()
        answer_all(reader, questions, version2=False)
        return (trained - started) / _TIMED_STEPS, (time.perf_counter() - trained) / len(questions)
