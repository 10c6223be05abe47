"""Fit the quality score's calibrations on the fitting labels, write them, and score them on the test labels."""

import json
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from qgcore.pairs.filters import quality
from qgcore.pairs.filters.quality import CALIBRATION_FILE, MIN_QUALITY, Calibration, calibration_name

Row = dict[str, Any]


def read(part: str) -> list[Row]:
    """Read the labelled pairs of one part, "fit" or "test"."""
    paths = [Path(__file__).with_name(f"{name}-{part}.jsonl") for name in ("pairs", "shipped")]
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def fit(rows: list[Row], *, abstains: bool, own_questions: bool) -> Calibration:
    """Fit the regression of one case, over the features that the case can trust."""
    names = list(quality.READER_FEATURES)
    reading = "other_reader"
    if abstains:
        names += quality.MARGIN_FEATURES
        reading = "whole_paragraph"
    if own_questions:
        names += quality.WRITER_FEATURES
    if abstains and own_questions:
        names += quality.SENTENCE_FEATURES
        reading = "verifier"
    judged = [row[reading] for row in rows if reading in row and not (own_questions and row["writer"] == "people")]
    scaler = StandardScaler()
    matrix = scaler.fit_transform([[pair["features"][name] for name in names] for pair in judged])
    model = LogisticRegression(tol=1e-8).fit(matrix, [pair["verdict"] == "good" for pair in judged])
    weights = model.coef_[0] / scaler.scale_
    bias = model.intercept_[0] - weights @ scaler.mean_
    return Calibration(round(bias, 4), dict(zip(names, weights.round(4).tolist(), strict=True)))


def fit_all() -> dict[str, Calibration]:
    rows = read("fit")
    cases = [{"abstains": first, "own_questions": second} for first, second in product([True, False], repeat=2)]
    return {calibration_name(**case): fit(rows, **case) for case in cases}


def report(calibration: Calibration) -> None:
    """Print how well a calibration ranks and predicts the test labels, by writer and source."""
    groups = defaultdict(list)
    for row in read("test"):
        if "verifier" in row:
            groups[row["writer"], row["source"]].append(row["verifier"])
    for (writer, source), judged in groups.items():
        scores = np.array([calibration.probability(pair["features"]) for pair in judged])
        good = np.array([pair["verdict"] == "good" for pair in judged])
        kept = scores >= MIN_QUALITY
        print(
            f"{writer} on {source}: AUC {roc_auc_score(good, scores):.3f}; {MIN_QUALITY} keeps {kept.sum()} of "
            f"{len(judged)}, of which {good[kept].mean():.1%} are good and {scores[kept].mean():.1%} are stated to be"
        )


if __name__ == "__main__":
    fitted = fit_all()
    stored = {name: vars(calibration) for name, calibration in fitted.items()}
    CALIBRATION_FILE.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
    report(fitted[calibration_name(abstains=True, own_questions=True)])
