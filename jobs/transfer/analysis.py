"""From each cell's predictions to a table: the chosen learning rates, the means and the gains, with intervals."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from jobs.transfer.cells import Arm, Cell
from jobs.transfer.inputs import CHOOSING, ExperimentInputs
from jobs.transfer.running import Predictions
from qgcore.metrics.answers import MEASURES, question_scores
from qgcore.metrics.bootstrap import Bootstrap, Runs, named

Row = dict[str, Any]
Scores = dict[str, np.ndarray]  # by test set: each question's, in percent, as [questions, measures]
STARTING_READER = "starting reader"


def result_tables(
    inputs: ExperimentInputs,
    cells: Mapping[Cell, Scores],
    baselines: Mapping[str, Scores],
    starting_reader: Scores | None,
) -> dict[str, list[Row]]:
    """Build a table for each test set, with a row for each arm, each baseline, and a trained starting reader."""
    chosen_cells = _cells_at_best_rate(inputs, cells)
    tables = {}
    for name, test in inputs.tests.items():
        if name == CHOOSING:
            continue
        bootstrap = Bootstrap([question.context for question in test.questions])
        runs = {arm: {cell.seed: cells[cell][name] for cell in arm_cells} for arm, arm_cells in chosen_cells.items()}
        start = {"starting_reader": {0: starting_reader[name]}} if starting_reader else {}
        rows = []
        for arm in sorted(chosen_cells):
            control_arms = {key: control for key, control in arm.controls(inputs.settings).items() if control in runs}
            controls = {key: runs[control] for key, control in control_arms.items()}
            rows.append(
                {
                    "arm": arm.name,
                    **arm._asdict(),
                    "steps": arm.total_steps(inputs.settings),
                    "equal_steps": bool(arm.steps) and not arm.pairs,
                    "fixed_steps": bool(arm.steps),
                    "learning_rate": chosen_cells[arm][0].learning_rate,
                    "seeds": sorted(runs[arm]),
                    "controls": {key: control.name for key, control in control_arms.items()},
                    **_estimates(bootstrap, runs[arm], controls | start),
                }
            )
        for model, scores in baselines.items():
            estimates = _estimates(bootstrap, {0: scores[name]}, start)
            rows.append({"arm": model, "baseline": True, **estimates})
        if starting_reader:
            estimates = _estimates(bootstrap, start["starting_reader"], {})
            rows.append({"arm": STARTING_READER, "baseline": True, **estimates})
        tables[name] = rows
    return tables


def _cells_at_best_rate(inputs: ExperimentInputs, cells: Mapping[Cell, Scores]) -> dict[Arm, list[Cell]]:
    """Keep each arm's cells at the learning rate that has the best mean F1 on the choosing half."""
    by_arm_and_rate: dict[Arm, dict[float, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        by_arm_and_rate[cell.arm][cell.learning_rate].append(cell)

    def mean_f1(seeds: list[Cell]) -> float:
        return float(np.mean([cells[cell][CHOOSING][:, 1] for cell in seeds])) if CHOOSING in inputs.tests else 0.0

    return {arm: max(by_rate.values(), key=mean_f1) for arm, by_rate in by_arm_and_rate.items()}


def score_questions(inputs: ExperimentInputs, predictions: Predictions) -> Scores:
    """Score one reader on each question of each test set."""
    return {
        name: 100 * np.array(question_scores(test.questions, predictions[name], version2=test.version2))
        for name, test in inputs.tests.items()
    }


def _estimates(bootstrap: Bootstrap, runs: Runs, controls: Mapping[str, Runs]) -> Row:
    gains = {key: named(MEASURES, bootstrap.gain(runs, control)) for key, control in controls.items()}
    return named(MEASURES, bootstrap.mean(runs)) | {"gain_over": gains}
