"""A whole experiment: every cell, then the results file and the report."""

from dataclasses import asdict
from typing import Any

from jobs.reports.transfer import write_report
from jobs.transfer import analysis
from jobs.transfer.cells import Cell, plan
from jobs.transfer.inputs import FORMAT_VERSION, ExperimentInputs
from jobs.transfer.running import Runner
from qgcore.metrics.answers import MEASURES, score
from qgcore.progress import log
from qgcore.storage import files


def run_experiment(inputs: ExperimentInputs, output: str, *, dry_run: bool = False) -> dict[str, Any]:
    experiment, output = inputs.experiment, files.absolute(output)
    for name in experiment.corpora:
        if name not in inputs.corpora:
            inputs.add_corpus(name)
    cells = plan(experiment, len(inputs.gold), {name: len(pairs) for name, pairs in inputs.corpora.items()})
    runner = Runner(inputs, output)
    runner.drop_optional_tests(cells)
    if dry_run:
        return runner.estimate(cells)
    for number, cell in enumerate(cells, 1):
        log.info("cell %d of %d: %s", number, len(cells), cell.name)
        runner.run(cell)
    records = {cell: runner.run(cell) for cell in cells}  # read afresh: a first stage may have been trained again
    baselines = {name: runner.baseline(model) for name, model in inputs.baselines.items()}
    start = runner.baseline(inputs.base) if inputs.starts_trained else None
    predictions = {cell: record["predictions"] for cell, record in records.items()}
    tables = analysis.tables(inputs, predictions, baselines, start)
    settings = {name: getattr(experiment.reader, name) for name in ("epochs", "synthetic_epochs", "batch_size")}
    results = {
        "format_version": FORMAT_VERSION,
        "tables": tables,
        "reader": asdict(inputs.base),
        "settings": settings | inputs.changed_settings,
        "hashes": inputs.digests | {f"test {name}": test.digest for name, test in inputs.tests.items()},
        "questions": {name: len(test.questions) for name, test in inputs.tests.items()},
        "cells": [_described(cell, record, runner) for cell, record in records.items()],
        "baselines": [asdict(inputs.baselines[name]) | {"predictions": own} for name, own in baselines.items()],
        "starting_reader": start and asdict(inputs.base) | {"predictions": start},
    }
    files.write_json(f"{output}/results.json", results)
    scores = {test: {row["arm"]: _summary(row) for row in rows} for test, rows in tables.items()}
    outputs = {"results": f"{output}/results.json", **write_report(output, results), "readers": f"{output}/readers"}
    return {"scores": scores, "outputs": outputs}


def _summary(row: analysis.Row) -> dict[str, Any]:
    return {measure: row[measure]["mean"] for measure in MEASURES} | {"gain_over": row["gain_over"]}


def _described(cell: Cell, record: dict[str, Any], runner: Runner) -> dict[str, Any]:
    scores = {
        name: score(test.questions, record["predictions"][name], version2=test.version2)
        for name, test in runner.inputs.tests.items()
    }
    own = {"arm": cell.arm.name, "seed": cell.seed, "learning_rate": cell.learning_rate, "scores": scores}
    stored = {key: value for key, value in record.items() if key != "format_version"}
    return own | {"reader": runner.folder(cell).removeprefix(f"{runner.output}/")} | stored
