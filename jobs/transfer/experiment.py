"""A whole experiment: which cells to work on and in what order, what that takes, and whose weights stay."""

from dataclasses import replace
from typing import Any

from jobs.planning.readers import ReaderPlan
from jobs.planning.records import is_busy, recording
from jobs.results_file import RESULTS, read_own_results
from jobs.transfer import report
from jobs.transfer.cells import Cell, numbered, plan
from jobs.transfer.config import KEEP_WORDS
from jobs.transfer.inputs import FORMAT_VERSION, ExperimentInputs
from jobs.transfer.results import ExperimentResults, answer_limit
from jobs.transfer.running import CellRunner
from qgcore.progress import log
from qgcore.reader.evaluation import shared_reading
from qgcore.reader.settings import ReadingSettings
from qgcore.stages import Stage
from qgcore.storage import files, formats, outputs


class ExperimentRun:
    """One call of an experiment on its folder. Creating it refuses a folder that holds other work.

    `chosen` has the numbers of the cells to work on, or None for all. With `timed`, its plan is measured.
    """

    def __init__(
        self, inputs: ExperimentInputs, output: str, *, chosen: str | None = None, timed: bool, overwrite: bool
    ) -> None:
        self.inputs = inputs
        output = files.absolute(output)
        earlier = _check_output(inputs, output, overwrite=overwrite)
        self._runner = CellRunner(inputs, output, _shared_limits(inputs, earlier))
        self._chosen = chosen
        self._keep = inputs.experiment.keep_weights
        self._plans = {
            model: ReaderPlan(size, inputs.settings, self._runner.hardware, timed=timed)
            for model, size in inputs.model_sizes.items()
        }

    def run(self) -> dict[str, Any]:
        """Train and score the chosen cells that the folder lacks. The results are written after each."""
        runner = self._runner
        cells, chosen, kept = self._cells()
        if self._keep == "best" and len(cells) > 1:
            log.info("only the best reader's weights are kept; set keep_weights for others")
        results = ExperimentResults(runner, cells)
        while work := runner.pending(chosen, kept):
            cell = self._next_cell(work)
            with recording(runner.folder(cell), alone=True):
                trains = runner.pending(chosen, kept).get(cell)  # another machine may have done it meanwhile
                if trains is None:
                    continue
                log.info("cell %d of %d: %s", cells.index(cell) + 1, len(cells), cell.name)
                if trains:
                    runner.train(cell, keep=cell in kept)
                runner.score(cell)
            self._tidy_weights(results, cell)
            results.write(is_last=False)
        self._tidy_weights(results, None)
        result = results.write(is_last=True)
        return result | {"weights": [runner.folder(cell) for cell in cells if runner.has_weights(cell)]}

    def stages(self) -> list[Stage]:
        """List the work that is left: the baselines, and then each cell's training and scoring."""
        stages = []
        for model in dict.fromkeys(self.inputs.given_readers):
            tests = self._runner.unscored_tests(self._runner.baseline_folder(model))
            stages += self._scoring(self._plans[model], f"scoring {model.name}", tests)
        return stages + [stage for cell_stages in self._stages_by_cell().values() for stage in cell_stages]

    def figures(self) -> dict[str, Any]:
        """List every cell for a dry run, with the number that chooses it."""
        cells, chosen, _ = self._cells()
        stages = self._stages_by_cell()
        settings = self.inputs.settings
        rows = [
            {
                "number": number,
                "cell": cell.name,
                "steps": settings.steps(sum(cell.arm.questions(settings))),
                "chosen": cell in chosen or cell in stages,
                "finished": cell not in stages and self._runner.is_finished(cell),
                "minutes": sum(stage.seconds for stage in stages.get(cell, ())) / 60,
            }
            for number, cell in enumerate(cells, 1)
        ]
        return {"cells": rows, "hardware": str(self._runner.hardware)}

    def _cells(self) -> tuple[list[Cell], list[Cell], list[Cell]]:
        """List all the cells, those that are chosen, and those whose weights are asked for."""
        inputs = self.inputs
        cells = plan(inputs.experiment, len(inputs.gold), inputs.corpus_sizes, inputs.labelled_corpora)
        chosen = numbered(cells, self._chosen, "cells") if self._chosen else cells
        if self._keep in KEEP_WORDS:
            return cells, chosen, cells if self._keep == "all" else []
        return cells, chosen, numbered(cells, self._keep, "keep_weights")

    def _next_cell(self, work: dict[Cell, bool]) -> Cell:
        """Take the first cell that can start and that no other process has, or else the one to wait for."""
        for cell in work:
            if cell.first_stage(self.inputs.settings) not in work and not is_busy(self._runner.folder(cell)):
                return cell
        return next(iter(work))

    def _tidy_weights(self, results: ExperimentResults, changed: Cell | None) -> None:
        """Drop the weights that nobody asked for. A first stage's stay while any cell has yet to start from them."""
        cells, _, kept = self._cells()
        finished = results.update(changed)
        work = self._runner.pending(cells, kept)
        needed = {cell.first_stage(self.inputs.settings) for cell, trains in work.items() if trains}
        if self._keep == "best":
            needed.add(results.best())
        for cell in finished:
            if cell in kept:
                self._runner.keep_weights(cell)
            elif cell not in needed and cell not in work:
                self._runner.drop_weights(cell)

    def _stages_by_cell(self) -> dict[Cell, list[Stage]]:
        inputs = self.inputs
        runner = self._runner
        reader = self._plans[inputs.base]
        cells, chosen, kept = self._cells()
        work = runner.pending(chosen, kept)
        last_follower = {cell.first_stage(inputs.settings): cell for cell, trains in work.items() if trains}
        if self._keep == "best" and not any(map(runner.has_weights, cells)):
            kept = [cell for cell in work if cell not in last_follower][:1]  # it stands for the best so far
        by_cell = {}
        for cell, trains in work.items():
            folder = runner.folder(cell)
            stages = []
            if trains:
                stays = cell in kept or cell in last_follower
                parts = [(source.examples, source.seen) for source in inputs.sources(cell)]
                stages += reader.training(cell.name, parts, folder, keeps_weights=stays)
                if inputs.held_out:
                    stages.append(reader.answering(f"scoring {cell.name}", inputs.held_out, loads=False))
            tests = list(inputs.tests) if trains else runner.unscored_tests(folder)
            stages += self._scoring(reader, f"scoring {cell.name}", tests)
            first_stage = cell.first_stage(inputs.settings)
            if first_stage in work and first_stage not in kept and last_follower.get(first_stage) == cell:
                stages[-1] = replace(stages[-1], kept_bytes=stages[-1].kept_bytes - reader.size.bytes)
            by_cell[cell] = stages
        return by_cell

    def _scoring(self, reader: ReaderPlan, name: str, tests: list[str]) -> list[Stage]:
        return [reader.answering(name, self.inputs.tests[test].questions, loads=test == tests[0]) for test in tests]


def _check_output(inputs: ExperimentInputs, output: str, *, overwrite: bool) -> dict[str, Any] | None:
    """Refuse a folder in which an input or others' work would be replaced, and return its earlier results."""
    experiment = inputs.experiment
    models = [inputs.base.name, *(model.name for model in inputs.baselines.values()), experiment.reader.teacher]
    read = [experiment.gold, experiment.labelled_gold, experiment.held_out, *experiment.test_files]
    read += experiment.corpora.values()
    written = [output, *(f"{output}/{name}" for name in (RESULTS, report.PAGE, report.CURVES))]
    outputs.require_distinct(filter(None, [*read, *filter(files.is_folder, filter(None, models))]), written)
    earlier = read_own_results(output, "tables", overwrite=overwrite)
    if earlier:
        formats.check_version(earlier, FORMAT_VERSION, f"{output}/{RESULTS}")
    if not overwrite:
        report.require_own_files(output, has_results=earlier is not None)
    return earlier


def _shared_limits(inputs: ExperimentInputs, earlier: dict[str, Any] | None) -> ReadingSettings:
    """Choose the limits under which all readers answer. An extended experiment keeps its own, so that cells compare."""
    requested = inputs.settings
    if earlier and earlier["hashes"]["gold"] == inputs.digests["gold"] and not requested.max_answer_tokens:
        requested = replace(requested, max_answer_tokens=answer_limit(earlier))
    return shared_reading(requested, [inputs.base, *inputs.baselines.values()], inputs.gold)
