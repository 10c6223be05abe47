"""A gate's scores, from 0 to 1. The positive class is "answerable", as in the paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

_KEPT = 0.9


def classification_scores(
    answerable: np.ndarray, scores: np.ndarray, threshold: float, groups: Sequence[str] = ()
) -> dict[str, Any]:
    """Beside those of always guessing the commoner class, and for each group that has both classes."""
    majority = np.full(len(answerable), float(answerable.mean() >= 0.5))
    result = _scores(answerable, scores, threshold) | {"majority_baseline": _scores(answerable, majority, 0.5)}
    members = {group: np.array([own == group for own in groups]) for group in sorted(set(groups) - {""})}
    mixed = {group: own for group, own in members.items() if 0 < answerable[own].mean() < 1}
    by_group = {group: classification_scores(answerable[own], scores[own], threshold) for group, own in mixed.items()}
    return {"queries": len(answerable), **result} | ({"groups": by_group} if by_group else {})


def _scores(answerable: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, Any]:
    passed = scores >= threshold
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(answerable, passed, zero_division=0)
    let_through, kept, _ = metrics.roc_curve(answerable, scores, drop_intermediate=False)
    figures = {
        "accuracy": metrics.accuracy_score(answerable, passed),
        "precision": precision[1],
        "recall": recall[1],
        "f1": f1[1],
        "roc_auc": metrics.roc_auc_score(answerable, scores),
        "unanswerable_recall": recall[0],
        "unanswerable_recall_keeping_90": 1 - let_through[kept >= _KEPT][0],  # at the threshold that does so here
    }
    rows = zip(("unanswerable", "answerable"), metrics.confusion_matrix(answerable, passed).tolist(), strict=True)
    confusion = {name: {"stopped": stopped, "passed": through} for name, (stopped, through) in rows}
    return {name: round(float(value), 4) for name, value in figures.items()} | {"confusion": confusion}
