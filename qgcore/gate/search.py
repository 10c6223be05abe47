"""Choosing a classifier's settings and its threshold, by 3-fold cross-validation on the training set alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import ParameterGrid, ParameterSampler, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from qgcore.errors import InputError
from qgcore.gate.settings import PAPER_PARAMETERS, GateSettings
from qgcore.progress import Progress

FOLDS = 3

Parameters = dict[str, Any]

_SPACES: dict[str, dict[str, list[Any]]] = {
    "logistic": {"C": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0], "vector_weight": [0.1, 0.2, 0.4, 1.0]},
    "forest": {
        "n_estimators": [100, 200, 400, 600],
        "max_depth": [10, 20, 40, 60, None],
        "max_features": ["sqrt", "log2"],
        "min_samples_split": [2, 5, 10],
        "min_samples_leaf": [1, 2, 4],
        "bootstrap": [True, False],
    },
}
_UNSEARCHED = PAPER_PARAMETERS | {"logistic": {"C": 0.01, "vector_weight": 1.0}}


class _Scale(TransformerMixin, BaseEstimator):
    """Standardises, and shrinks the vectors' many columns so that they do not drown the few others."""

    def __init__(self, vector_columns: int, vector_weight: float) -> None:
        self.vector_columns, self.vector_weight = vector_columns, vector_weight

    def fit(self, x: np.ndarray, _: object = None) -> "_Scale":
        self.means_, deviations = x.mean(0, dtype=float), x.std(0, dtype=float)
        self.factors_ = 1 / np.where(deviations > 1e-6, deviations, np.inf)
        self.factors_[: self.vector_columns] *= self.vector_weight
        return self

    def transform(self, x: np.ndarray) -> np.ndarray:
        return (x - self.means_) * self.factors_


class Search:
    def __init__(self, x: np.ndarray, vector_columns: int, y: np.ndarray, settings: GateSettings) -> None:
        self.x, self.vector_columns, self.y, self.settings = x, vector_columns, y, settings
        self._folds = StratifiedKFold(FOLDS, shuffle=True, random_state=settings.seed)

    def estimator(self, parameters: Parameters) -> Any:
        if self.settings.classifier == "forest":
            return RandomForestClassifier(**parameters, random_state=self.settings.seed)
        if self.settings.classifier == "xgboost":
            from xgboost import XGBClassifier

            return XGBClassifier(**parameters, random_state=self.settings.seed, n_jobs=1)
        scale = _Scale(self.vector_columns, parameters["vector_weight"])
        return make_pipeline(scale, LogisticRegression(C=parameters["C"], max_iter=2000))

    def best(self) -> Parameters:
        kind, trials = self.settings.classifier, self.settings.trials
        if not trials:
            return _UNSEARCHED[kind]
        trials = min(trials, len(ParameterGrid(_SPACES[kind]))) if kind in _SPACES else trials
        progress, tried = Progress("searching", "trials", trials), []

        def loss(parameters: Parameters) -> float:
            # By default a fit that fails, even for want of memory, only scores NaN.
            options = {"scoring": self.settings.metric, "cv": self._folds, "error_score": "raise"}
            scores = cross_val_score(self.estimator(parameters), self.x, self.y, **options)
            tried.append((scores.mean(), parameters))
            progress.advance(1)
            return -scores.mean()

        if kind in _SPACES:
            for parameters in ParameterSampler(_SPACES[kind], trials, random_state=self.settings.seed):
                loss(parameters)
        else:
            _hyperopt(loss, trials, self.settings.seed)
        progress.finish()
        return max(tried, key=lambda trial: trial[0])[1]

    def held_out_scores(self, parameters: Parameters) -> np.ndarray:
        both = cross_val_predict(self.estimator(parameters), self.x, self.y, cv=self._folds, method="predict_proba")
        return both[:, 1]


def _hyperopt(loss: Any, trials: int, seed: int) -> None:
    """The paper's six settings, over ranges that hold its values."""
    from hyperopt import fmin, hp, tpe

    space = {
        "colsample_bytree": hp.uniform("colsample_bytree", 0.3, 1),
        "gamma": hp.uniform("gamma", 0, 6),
        "max_depth": hp.uniformint("max_depth", 2, 10),
        "min_child_weight": hp.uniformint("min_child_weight", 0, 10),
        "reg_alpha": hp.loguniform("reg_alpha", np.log(0.01), np.log(100)),
        "reg_lambda": hp.uniform("reg_lambda", 0, 2),
    }
    fmin(loss, space, tpe.suggest, trials, rstate=np.random.default_rng(seed), verbose=False)


def threshold_for(precision: float, y: Iterable[bool], scores: np.ndarray) -> float:
    """The lowest at which that share of the queries that pass are answerable."""
    precisions, _, thresholds = precision_recall_curve(y, scores)
    if not len(reached := thresholds[precisions[:-1] >= precision]):
        raise InputError(
            f"no threshold reaches a precision of {precision}; ask for {precisions[:-1].max():.3f} or less"
        )
    return float(reached[0])


def threshold_catching(share: float, y: np.ndarray, scores: np.ndarray) -> float:
    """One that stops that share of the unanswerable queries: halfway from the last of them to the next score."""
    last = np.quantile(scores[~y], share, method="inverted_cdf")
    return (float(last) + float(scores[scores > last].min(initial=1))) / 2
