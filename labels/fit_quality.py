"""Fit the quality score's calibrations, write them, and score them on the test labels: python -m labels.fit_quality"""

import json
from collections import defaultdict

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from labels.rows import Row, read
from qgcore.pairs.filters.quality import CALIBRATION_FILE, MIN_QUALITY_OF_SHIPPED, Calibration, calibration_name

# By whether the model is the default verifier, and whether pivotqa's generator wrote the question.
_FEATURES = {
    (True, True): ("log_odds", "question"),
    (True, False): ("log_odds", "overlap"),
    (False, True): ("agreement", "confidence", "splices", "question", "author"),
    (False, False): ("agreement", "confidence", "splices"),
}


def fit(rows: list[Row], *, is_default: bool, own_questions: bool) -> Calibration:
    """Fit the regression of one case, over the features that the case can trust."""
    reading = "verifier" if is_default else "other_reader"
    names = _FEATURES[is_default, own_questions]
    judged = [row for row in rows if row.get(reading, {}).keys() >= set(names)]
    scaler = StandardScaler()
    matrix = scaler.fit_transform([[row[reading][name] for name in names] for row in judged])
    model = LogisticRegression(tol=1e-8).fit(matrix, [row["verdict"] == "good" for row in judged])
    weights = model.coef_[0] / scaler.scale_
    bias = model.intercept_[0] - weights @ scaler.mean_
    return Calibration(round(bias, 4), dict(zip(names, weights.round(4).tolist(), strict=True)))


def fit_all() -> dict[str, Calibration]:
    rows = read("pairs-fit")
    cases = [{"is_default": first, "own_questions": second} for first, second in _FEATURES]
    return {calibration_name(**case): fit(rows, **case) for case in cases}


def report(calibration: Calibration) -> None:
    """Print how well a calibration ranks and predicts the default generator's test labels, by source."""
    groups = defaultdict(list)
    for row in read("pairs-test"):
        if "verifier" in row and row["writer"] == "base":
            groups[row["source"]].append(row)
    for source, judged in groups.items():
        scores = np.array([calibration.probability(pair["verifier"]) for pair in judged])
        good = np.array([pair["verdict"] == "good" for pair in judged])
        kept = scores >= MIN_QUALITY_OF_SHIPPED
        print(
            f"{source}: AUC {roc_auc_score(good, scores):.3f}; {MIN_QUALITY_OF_SHIPPED} keeps {kept.sum()} of "
            f"{len(judged)}, of which {good[kept].mean():.1%} are good and {scores[kept].mean():.1%} are stated to be"
        )


if __name__ == "__main__":
    fitted = fit_all()
    stored = {name: vars(calibration) for name, calibration in fitted.items()}
    CALIBRATION_FILE.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
    report(fitted[calibration_name(is_default=True, own_questions=True)])
