"""Fits the quality score's calibrations on the fitting labels, writes them, and scores them on the test labels."""

import json
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from qgcore.pairs.quality import evidence
from qgcore.pairs.quality.calibration import WEIGHTS, Calibration, case_name

MIN_QUALITY = 0.8

Row = dict[str, Any]


def read(part: str) -> list[Row]:
    """`part` is fit or test."""
    paths = [Path(__file__).with_name(f"{name}-{part}.jsonl") for name in ("pairs", "shipped")]
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def fit(rows: list[Row], *, abstains: bool, own_questions: bool) -> Calibration:
    names = evidence.READER_FEATURES + evidence.MARGIN_FEATURES * abstains + evidence.WRITER_FEATURES * own_questions
    reading = "whole_paragraph" if abstains else "other_reader"
    if abstains and own_questions:
        reading, names = "verifier", names + evidence.SENTENCE_FEATURES
    judged = [row[reading] for row in rows if reading in row and not (own_questions and row["writer"] == "people")]
    scaler = StandardScaler()
    matrix = scaler.fit_transform([[one["features"][name] for name in names] for one in judged])
    model = LogisticRegression(tol=1e-8).fit(matrix, [one["verdict"] == "good" for one in judged])
    weights = model.coef_[0] / scaler.scale_
    bias = model.intercept_[0] - weights @ scaler.mean_
    return Calibration(round(bias, 4), dict(zip(names, weights.round(4).tolist(), strict=True)))


def fit_all() -> dict[str, Calibration]:
    rows = read("fit")
    cases = [{"abstains": first, "own_questions": second} for first, second in product([True, False], repeat=2)]
    return {case_name(**case): fit(rows, **case) for case in cases}


def report(calibration: Calibration) -> None:
    """By writer and source."""
    groups = defaultdict(list)
    for row in read("test"):
        if "verifier" in row:
            groups[row["writer"], row["source"]].append(row["verifier"])
    for (writer, source), judged in groups.items():
        quality = np.array([calibration.probability(one["features"]) for one in judged])
        good, kept = np.array([one["verdict"] == "good" for one in judged]), quality >= MIN_QUALITY
        print(
            f"{writer} on {source}: AUC {roc_auc_score(good, quality):.3f}; {MIN_QUALITY} keeps {kept.sum()} of "
            f"{len(judged)}, of which {good[kept].mean():.1%} are good and {quality[kept].mean():.1%} are stated to be"
        )


if __name__ == "__main__":
    fitted = fit_all()
    WEIGHTS.write_text(json.dumps({name: vars(one) for name, one in fitted.items()}, indent=1) + "\n", encoding="utf-8")
    report(fitted[case_name(abstains=True, own_questions=True)])
