"""Training and scoring an experiment's cells. What the folder already holds is not made again."""

import re
from collections.abc import Collection, Iterable
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from jobs.transfer.cells import Cell
from jobs.transfer.inputs import FORMAT_VERSION, ExperimentInputs
from qgcore.progress import log
from qgcore.reader.checkpoints import CHECKPOINT, Checkpoints, remove_checkpoints
from qgcore.reader.fitting import average_with_start, fit, load_for_training
from qgcore.reader.prediction import answer_all, choose_threshold, load_reader
from qgcore.reader.settings import ReadingSettings
from qgcore.runtime import devices
from qgcore.runtime.model_folder import READER
from qgcore.storage import files, formats, hub, text_files

Predictions = dict[str, dict[str, str]]  # by test set, then by question id

SQUAD_READING = ReadingSettings(max_answer_tokens=30)  # of stored predictions and results that name no limits

_RECORD = "cell.json"  # written once the reader is saved
# In a record, that nobody asked for the weights. Only such weights are ever deleted, and no earlier release wrote it.
_TEMPORARY = "temporary_weights"
_PACKAGES = ("pivotqa", "torch", "transformers", "tokenizers")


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

    def baseline_folder(self, model: hub.ModelRef) -> str:
        return f"{self.output}/baselines/{model.revision[:10]}"

    def unscored_tests(self, folder: str) -> list[str]:
        return [name for name in self.inputs.tests if not files.exists(self._answers_url(folder, name))]

    def is_finished(self, cell: Cell) -> bool:
        """Tell whether a cell is trained and scored, with or without its weights."""
        return self._record(cell) is not None and not self.unscored_tests(self.folder(cell))

    def has_weights(self, cell: Cell) -> bool:
        return files.exists(f"{self.folder(cell)}/{READER.weights}") and self._record(cell) is not None

    def pending(self, cells: Iterable[Cell], kept: Collection[Cell]) -> dict[Cell, bool]:
        """List the work that these cells need, in order, with whether each cell must be trained or only scored.

        A cell among `kept` is trained again if its weights were dropped here, but not if the user deleted them.
        """
        work: dict[Cell, bool] = {}
        for cell in cells:
            is_finished = self.is_finished(cell)
            if is_finished and not (cell in kept and self._is_temporary(cell) and not self.has_weights(cell)):
                continue
            trains = not self.has_weights(cell)
            first_stage = cell.first_stage(self.inputs.settings)
            if trains and first_stage and not self.has_weights(first_stage):
                work[first_stage] = True
            work[cell] = trains
        return work

    def train(self, cell: Cell, *, keep: bool) -> None:
        """Train a cell's reader, or go on with it. Its first stage must have its weights."""
        folder = self.folder(cell)
        if not files.exists(f"{folder}/{CHECKPOINT}"):
            for name in (_RECORD, *files.list_names(folder)):  # with any predictions of a reader that is gone
                files.remove(f"{folder}/{name}")
        first_stage = cell.first_stage(self.inputs.settings)
        start = hub.pin(self.folder(first_stage)) if first_stage else self.inputs.base
        hardware = devices.choose(self.hardware.device.type, allow_int8=True)
        reader = load_for_training(start, hardware, cell.seed)
        settings = cell.settings(self.inputs.settings)
        checkpoints = Checkpoints(folder, {"cell": self.inputs.key(cell)})
        record = {
            "training": fit(reader, cell.name, self.inputs.parts(cell), settings, hardware, checkpoints),
            "hardware": str(hardware),
            "packages": {name: version(name) for name in _PACKAGES},
        }
        if settings.keep_start and reader.was_trained:
            average_with_start(reader, settings.keep_start)
        if self.inputs.held_out:
            reader.network.eval()
            reader.no_answer_threshold = choose_threshold(reader, self.inputs.held_out)
        reader.save(folder, {"base": asdict(start), "cell": cell.name, "settings": asdict(settings), **record})
        files.write_json(f"{folder}/{_RECORD}", {"format_version": FORMAT_VERSION, **record, _TEMPORARY: not keep})

    def score(self, cell: Cell) -> None:
        """Answer the test sets that a trained cell has no predictions for."""
        remove_checkpoints(self.folder(cell))
        self._answer(self.folder(cell), None)

    def result(self, cell: Cell) -> dict[str, Any]:
        """Read a finished cell's record, with its `predictions`."""
        record = {key: value for key, value in (self._record(cell) or {}).items() if key != _TEMPORARY}
        return record | {"predictions": self._read_predictions(self.folder(cell))}

    def baseline(self, model: hub.ModelRef) -> Predictions:
        """Return the predictions of a trained reader as it is."""
        self._answer(self.baseline_folder(model), model)
        return self._read_predictions(self.baseline_folder(model))

    def keep_weights(self, cell: Cell) -> None:
        """Record that the user has asked for a cell's weights, so that no later run drops them."""
        record = self._record(cell)
        if record and record.get(_TEMPORARY) and self.has_weights(cell):
            files.write_json(f"{self.folder(cell)}/{_RECORD}", record | {_TEMPORARY: False})

    def drop_weights(self, cell: Cell) -> None:
        """Delete a finished cell's weights, unless anyone has ever asked for them."""
        if self._is_temporary(cell):
            files.remove_file(f"{self.folder(cell)}/{READER.weights}")

    def _is_temporary(self, cell: Cell) -> bool:
        return bool((self._record(cell) or {}).get(_TEMPORARY))

    def _record(self, cell: Cell) -> dict[str, Any] | None:
        url = f"{self.folder(cell)}/{_RECORD}"
        return formats.check_version(text_files.read_json(url), FORMAT_VERSION, url) if files.exists(url) else None

    def _answer(self, folder: str, model: hub.ModelRef | None) -> None:
        unscored = self.unscored_tests(folder)
        if unscored:
            reader = load_reader(model or hub.pin(folder), self.hardware, self.reading)
            for name in unscored:
                log.info("scoring on %s", name)
                test = self.inputs.tests[name]
                files.write_json(self._answers_url(folder, name), answer_all(reader, test.questions, test.version2))

    def _read_predictions(self, folder: str) -> Predictions:
        return {name: text_files.read_json(self._answers_url(folder, name)) for name in self.inputs.tests}

    def _answers_url(self, folder: str, test: str) -> str:
        limits = "" if self.reading == SQUAD_READING else f"-{formats.digest(asdict(self.reading))}"
        return f"{folder}/predictions/{self.inputs.tests[test].digest}{limits}.json"
