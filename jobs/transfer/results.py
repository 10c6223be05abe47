"""An experiment's results file and report, made from whichever of its cells are finished."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from jobs.results_file import RESULTS, read_own_results, write_results
from jobs.transfer import report
from jobs.transfer.analysis import Row, Scores, result_tables, score_questions
from jobs.transfer.cells import Cell
from jobs.transfer.inputs import CHOOSING, FORMAT_VERSION
from jobs.transfer.running import SQUAD_READING, CellRunner
from qgcore.metrics.answers import MEASURES, score, scoring_notes

_REDRAW_SECONDS = 10.0  # for a grid of tiny cells, drawing would take longer than training


class _ScoredCell(NamedTuple):
    description: dict[str, Any]
    scores: Scores


class ExperimentResults:
    """The scores of an experiment so far. Creating it scores the baselines, which every table has."""

    def __init__(self, runner: CellRunner, cells: Sequence[Cell]) -> None:
        self._runner = runner
        self._cells = cells
        inputs = runner.inputs
        self._baselines = {name: runner.baseline(model) for name, model in inputs.baselines.items()}
        self._start = runner.baseline(inputs.base) if inputs.starts_trained else None
        self._baseline_scores = {name: score_questions(inputs, answers) for name, answers in self._baselines.items()}
        self._start_scores = score_questions(inputs, self._start) if self._start else None
        self._scored: dict[Cell, _ScoredCell] = {}
        self._last_drawn = time.monotonic()

    def update(self, changed: Cell | None = None) -> list[Cell]:
        """Take in the cells that have been finished, here or by another machine, and list all the finished ones."""
        for cell in self._cells:
            if (cell == changed or cell not in self._scored) and self._runner.is_finished(cell):
                self._scored[cell] = self._read(cell)
        return [cell for cell in self._cells if cell in self._scored]

    def best(self) -> Cell | None:
        """Find the cell with the highest F1: on the choosing half if there is one, or else on the first test set."""
        tests = self._runner.inputs.tests
        test = CHOOSING if CHOOSING in tests else next(iter(tests))
        finished = (cell for cell in self._cells if cell in self._scored)
        return max(finished, key=lambda cell: self._scored[cell].scores[test][:, 1].mean(), default=None)

    def write(self, *, is_last: bool) -> dict[str, Any]:
        """Write the results and the report, and return the scores and the paths."""
        output = self._runner.output
        results = self._collect()
        earlier = read_own_results(output, "tables", overwrite=True)  # another machine may have written since
        write_results(output, results, earlier if earlier and not _extends(results, earlier) else None)
        paths = {"results": f"{output}/{RESULTS}"}
        if is_last or time.monotonic() - self._last_drawn >= _REDRAW_SECONDS:
            paths |= report.write_report(output, results)
            self._last_drawn = time.monotonic()
        scores = {test: {row["arm"]: _summary(row) for row in rows} for test, rows in results["tables"].items()}
        unfinished = {"unfinished": results["unfinished"]} if results["unfinished"] else {}
        return {"scores": scores, **unfinished, "outputs": paths | {"readers": f"{output}/readers"}}

    def _collect(self) -> dict[str, Any]:
        inputs = self._runner.inputs
        scored = {cell: self._scored[cell] for cell in self._cells if cell in self._scored}
        cell_scores = {cell: scores for cell, (_, scores) in scored.items()}
        settings = {name: getattr(inputs.settings, name) for name in ("epochs", "synthetic_epochs", "batch_size")}
        limit = {"max_answer_tokens": self._runner.reading.max_answer_tokens}
        return {
            "format_version": FORMAT_VERSION,
            "tables": result_tables(inputs, cell_scores, self._baseline_scores, self._start_scores),
            "unfinished": [cell.name for cell in self._cells if cell not in scored],
            "reader": asdict(inputs.base),
            "settings": settings | inputs.changed_settings | limit,
            "hashes": inputs.digests | {f"test {name}": test.digest for name, test in inputs.tests.items()},
            "questions": {name: len(test.questions) for name, test in inputs.tests.items()},
            "notes": {name: scoring_notes(test.questions) for name, test in inputs.tests.items()},
            "cells": [description for description, _ in scored.values()],
            "baselines": [
                asdict(inputs.baselines[name]) | {"predictions": answers} for name, answers in self._baselines.items()
            ],
            "starting_reader": self._start and asdict(inputs.base) | {"predictions": self._start},
        }

    def _read(self, cell: Cell) -> _ScoredCell:
        runner = self._runner
        record = runner.result(cell)
        description = {
            "arm": cell.arm.name,
            "seed": cell.seed,
            "learning_rate": cell.learning_rate,
            "scores": {
                name: score(test.questions, record["predictions"][name], version2=test.version2)
                for name, test in runner.inputs.tests.items()
            },
            "reader": runner.folder(cell).removeprefix(f"{runner.output}/"),
            **{key: value for key, value in record.items() if key != "format_version"},
        }
        return _ScoredCell(description, score_questions(runner.inputs, record["predictions"]))


def answer_limit(results: dict[str, Any]) -> int:
    """Return the limit on answers under which stored results were scored."""
    return results["settings"].get("max_answer_tokens", SQUAD_READING.max_answer_tokens)


def _extends(results: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Tell whether the results have every reader and test set of the earlier ones."""

    def contents(stored: dict[str, Any]) -> set[str]:
        readers = {cell["reader"] for cell in stored["cells"]}
        return readers | {model["revision"] for model in stored.get("baselines", ())} | set(stored["hashes"].values())

    return contents(earlier) <= contents(results) and answer_limit(earlier) == answer_limit(results)


def _summary(row: Row) -> dict[str, Any]:
    return {measure: row[measure]["mean"] for measure in MEASURES} | {"gain_over": row["gain_over"]}
