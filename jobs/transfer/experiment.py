"""A whole experiment: every cell, then the results file and the report."""

from dataclasses import asdict, replace
from typing import Any

from jobs.results_file import RESULTS, read_own_results, write_results
from jobs.transfer import report
from jobs.transfer.analysis import Row, result_tables
from jobs.transfer.cells import Cell, plan
from jobs.transfer.inputs import FORMAT_VERSION, ExperimentInputs
from jobs.transfer.running import SQUAD_READING, CellRunner
from qgcore.metrics.answers import MEASURES, score, scoring_notes
from qgcore.progress import log
from qgcore.reader.evaluation import shared_reading
from qgcore.reader.settings import ReadingSettings
from qgcore.storage import files, formats, outputs


def run_experiment(
    inputs: ExperimentInputs, output: str, *, dry_run: bool = False, overwrite: bool = False
) -> dict[str, Any]:
    """Train and score the cells that the folder lacks, and write the results and the report."""
    experiment = inputs.experiment
    output = files.absolute(output)
    earlier = check_output(inputs, output, overwrite=overwrite)
    for name in experiment.corpora:
        if name not in inputs.corpora:
            inputs.add_corpus(name)
    cells = plan(experiment, len(inputs.gold), {name: len(pairs) for name, pairs in inputs.corpora.items()})
    runner = CellRunner(inputs, output, _shared_limits(inputs, earlier))
    if dry_run:
        return runner.estimate(cells)
    for number, cell in enumerate(cells, 1):
        log.info("cell %d of %d: %s", number, len(cells), cell.name)
        runner.run(cell)
    results = _collect_results(runner, cells)
    write_results(output, results, earlier if earlier and not _extends(results, earlier) else None)
    scores = {test: {row["arm"]: _summary(row) for row in rows} for test, rows in results["tables"].items()}
    paths = {"results": f"{output}/{RESULTS}", **report.write_report(output, results), "readers": f"{output}/readers"}
    return {"scores": scores, "outputs": paths}


def check_output(inputs: ExperimentInputs, output: str, *, overwrite: bool) -> dict[str, Any] | None:
    """Refuse a folder in which an input or others' work would be replaced, and return its earlier results."""
    experiment = inputs.experiment
    models = [inputs.base.name, *(model.name for model in inputs.baselines.values()), experiment.reader.teacher]
    read = [experiment.gold, experiment.held_out, *experiment.test_files, *experiment.corpora.values()]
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
        requested = replace(requested, max_answer_tokens=_answer_limit(earlier))
    return shared_reading(requested, [inputs.base, *inputs.baselines.values()], inputs.gold)


def _collect_results(runner: CellRunner, cells: list[Cell]) -> dict[str, Any]:
    inputs = runner.inputs
    records = {cell: runner.run(cell) for cell in cells}  # read afresh: a first stage may have been trained again
    baselines = {name: runner.baseline(model) for name, model in inputs.baselines.items()}
    start = runner.baseline(inputs.base) if inputs.starts_trained else None
    predictions = {cell: record["predictions"] for cell, record in records.items()}
    settings = {name: getattr(inputs.settings, name) for name in ("epochs", "synthetic_epochs", "batch_size")}
    return {
        "format_version": FORMAT_VERSION,
        "tables": result_tables(inputs, predictions, baselines, start),
        "reader": asdict(inputs.base),
        "settings": settings | inputs.changed_settings | {"max_answer_tokens": runner.reading.max_answer_tokens},
        "hashes": inputs.digests | {f"test {name}": test.digest for name, test in inputs.tests.items()},
        "questions": {name: len(test.questions) for name, test in inputs.tests.items()},
        "notes": {name: scoring_notes(test.questions) for name, test in inputs.tests.items()},
        "cells": [_describe_cell(cell, record, runner) for cell, record in records.items()],
        "baselines": [asdict(inputs.baselines[name]) | {"predictions": answers} for name, answers in baselines.items()],
        "starting_reader": start and asdict(inputs.base) | {"predictions": start},
    }


def _extends(results: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Tell whether the results have every reader and test set of the earlier ones."""

    def contents(stored: dict[str, Any]) -> set[str]:
        readers = {cell["reader"] for cell in stored["cells"]}
        return readers | {model["revision"] for model in stored.get("baselines", ())} | set(stored["hashes"].values())

    return contents(earlier) <= contents(results) and _answer_limit(earlier) == _answer_limit(results)


def _answer_limit(results: dict[str, Any]) -> int:
    return results["settings"].get("max_answer_tokens", SQUAD_READING.max_answer_tokens)


def _summary(row: Row) -> dict[str, Any]:
    return {measure: row[measure]["mean"] for measure in MEASURES} | {"gain_over": row["gain_over"]}


def _describe_cell(cell: Cell, record: dict[str, Any], runner: CellRunner) -> dict[str, Any]:
    scores = {
        name: score(test.questions, record["predictions"][name], version2=test.version2)
        for name, test in runner.inputs.tests.items()
    }
    return {
        "arm": cell.arm.name,
        "seed": cell.seed,
        "learning_rate": cell.learning_rate,
        "scores": scores,
        "reader": runner.folder(cell).removeprefix(f"{runner.output}/"),
        **{key: value for key, value in record.items() if key != "format_version"},
    }
