"""From each cell's predictions to a table: the chosen learning rates, the means and the gains, with intervals."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from jobs.transfer.cells import Arm, Cell
from jobs.transfer.held_out import CHOOSING, TestSet
from jobs.transfer.inputs import ExperimentInputs
from jobs.transfer.running import Predictions
from qgcore.metrics.answers import MEASURES, question_scores
from qgcore.metrics.bootstrap import Bootstrap, Runs, named

Row = dict[str, Any]

STARTING_READER = "starting reader"


def tables(
    inputs: ExperimentInputs,
    cells: Mapping[Cell, Predictions],
    baselines: Mapping[str, Predictions],
    start: Predictions | None,
) -> dict[str, list[Row]]:
    """For each test set, a row for each arm, each baseline, and the starting reader if it is a trained one."""
    chosen = _chosen(inputs, cells)
    found = {}
    for name, test in inputs.tests.items():
        if name == CHOOSING:
            continue
        bootstrap = Bootstrap([question.context for question in test.questions])
        scores = {arm: {c.seed: _scores(test, cells[c][name]) for c in own} for arm, own in chosen.items()}
        before = {"starting_reader": {0: _scores(test, start[name])}} if start else {}
        rows = []
        for arm in sorted(chosen):
            controls = {key: scores[other] for key, other in arm.controls(inputs.settings).items() if other in scores}
            rows.append(
                {
                    "arm": arm.name,
                    **arm._asdict(),
                    "steps": arm.total_steps(inputs.settings),
                    "equal_steps": bool(arm.steps) and not arm.pairs,
                    "fixed_steps": bool(arm.steps),
                    "learning_rate": chosen[arm][0].learning_rate,
                    "seeds": sorted(scores[arm]),
                    **_estimates(bootstrap, scores[arm], controls | before),
                }
            )
        for model, predictions in baselines.items():
            runs = {0: _scores(test, predictions[name])}
            rows.append({"arm": model, "baseline": True, **_estimates(bootstrap, runs, before)})
        if start:
            estimates = _estimates(bootstrap, before["starting_reader"], {})
            rows.append({"arm": STARTING_READER, "baseline": True, **estimates})
        found[name] = rows
    return found


def _chosen(inputs: ExperimentInputs, cells: Mapping[Cell, Predictions]) -> dict[Arm, list[Cell]]:
    """Each arm's cells at the learning rate with the best mean F1 on the choosing half."""
    tried: dict[Arm, dict[float, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        tried[cell.arm][cell.learning_rate].append(cell)

    def merit(own: list[Cell]) -> float:
        test = inputs.tests.get(CHOOSING)
        return float(np.mean([_scores(test, cells[cell][CHOOSING])[:, 1] for cell in own])) if test else 0.0

    return {arm: max(rates.values(), key=merit) for arm, rates in tried.items()}


def _scores(test: TestSet, answers: Mapping[str, str]) -> np.ndarray:
    return 100 * np.array(question_scores(test.questions, answers, version2=test.version2))


def _estimates(bootstrap: Bootstrap, runs: Runs, controls: Mapping[str, Runs]) -> Row:
    gains = {key: named(MEASURES, bootstrap.gain(runs, control)) for key, control in controls.items()}
    return named(MEASURES, bootstrap.mean(runs)) | {"gain_over": gains}
