"""A gate's scores, from 0 to 1. The positive class is "answerable", as in the paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

_FIXED_RECALL = 0.9  # one figure is taken at this recall, so that gates with different thresholds can be compared


def classification_scores(
    answerable: np.ndarray, scores: np.ndarray, threshold: float, groups: Sequence[str] = ()
) -> dict[str, Any]:
    """Score a gate beside always guessing the commoner class, in all and for each group that has both classes."""
    majority = np.full(len(answerable), 1.0 if answerable.mean() >= 0.5 else 0.0)
    result = {
        "queries": len(answerable),
        **_scores_at_threshold(answerable, scores, threshold),
        "majority_baseline": _scores_at_threshold(answerable, majority, 0.5),
    }
    by_group = {}
    for group in sorted(set(groups) - {""}):
        members = np.array([name == group for name in groups])
        if answerable[members].any() and not answerable[members].all():
            by_group[group] = classification_scores(answerable[members], scores[members], threshold)
    if by_group:
        result["groups"] = by_group
    return result


def _scores_at_threshold(answerable: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, Any]:
    passed = scores >= threshold
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(answerable, passed, zero_division=0)
    false_positive_rates, recalls, _ = metrics.roc_curve(answerable, scores, drop_intermediate=False)
    figures = {
        "accuracy": metrics.accuracy_score(answerable, passed),
        "precision": precision[1],
        "recall": recall[1],
        "f1": f1[1],
        "roc_auc": metrics.roc_auc_score(answerable, scores),
        "unanswerable_recall": recall[0],
        "unanswerable_recall_keeping_90": 1 - false_positive_rates[recalls >= _FIXED_RECALL][0],
    }
    rows = zip(("unanswerable", "answerable"), metrics.confusion_matrix(answerable, passed).tolist(), strict=True)
    confusion = {name: {"stopped": counts[0], "passed": counts[1]} for name, counts in rows}
    return {name: round(float(value), 4) for name, value in figures.items()} | {"confusion": confusion}
