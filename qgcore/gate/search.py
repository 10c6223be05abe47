"""Choosing a classifier's parameters and its threshold, by 3-fold cross-validation on the training set alone."""

from collections.abc import Callable, Iterable
from typing import Any, Self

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

_GRIDS: dict[str, dict[str, list[Any]]] = {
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
_WITHOUT_SEARCH = PAPER_PARAMETERS | {"logistic": {"C": 0.01, "vector_weight": 1.0}}


class _Scaler(TransformerMixin, BaseEstimator):
    """A standardiser that also shrinks the vectors' many columns, so that they do not drown the few others."""

    def __init__(self, vector_columns: int, vector_weight: float) -> None:
        self.vector_columns = vector_columns
        self.vector_weight = vector_weight

    def fit(self, features: np.ndarray, _: object = None) -> Self:
        self.means_ = features.mean(0, dtype=float)
        deviations = features.std(0, dtype=float)
        self.factors_ = 1 / np.where(deviations > 1e-6, deviations, np.inf)
        self.factors_[: self.vector_columns] *= self.vector_weight
        return self

    def transform(self, features: np.ndarray) -> np.ndarray:
        return (features - self.means_) * self.factors_


class Search:
    """A search for one classifier's parameters. The first `vector_columns` of the features are parts of vectors."""

    def __init__(self, features: np.ndarray, vector_columns: int, labels: np.ndarray, settings: GateSettings) -> None:
        self._features = features
        self._vector_columns = vector_columns
        self._labels = labels
        self._settings = settings
        self._folds = StratifiedKFold(FOLDS, shuffle=True, random_state=settings.seed)

    def best(self) -> Parameters:
        """Find the parameters with the best cross-validated score."""
        settings = self._settings
        if not settings.trials:
            return _WITHOUT_SEARCH[settings.classifier]
        grid = _GRIDS.get(settings.classifier)
        trials = min(settings.trials, len(ParameterGrid(grid))) if grid else settings.trials
        progress = Progress("searching", "trials", trials)
        results: list[tuple[float, Parameters]] = []

        def loss(parameters: Parameters) -> float:
            # By default a fit that fails, even for want of memory, only scores NaN.
            options = {"scoring": settings.metric, "cv": self._folds, "error_score": "raise"}
            score = cross_val_score(self._estimator(parameters), self._features, self._labels, **options).mean()
            results.append((score, parameters))
            progress.advance(1)
            return -score

        if grid:
            for parameters in ParameterSampler(grid, trials, random_state=settings.seed):
                loss(parameters)
        else:
            _search_xgboost(loss, trials, settings.seed)
        progress.finish()
        _, best = max(results, key=lambda result: result[0])
        return best

    def held_out_scores(self, parameters: Parameters) -> np.ndarray:
        """Score each query with a classifier that was fitted on the other folds."""
        estimator = self._estimator(parameters)
        return cross_val_predict(estimator, self._features, self._labels, cv=self._folds, method="predict_proba")[:, 1]

    def fit(self, parameters: Parameters) -> Any:
        """Fit a classifier on all of the queries."""
        return self._estimator(parameters).fit(self._features, self._labels)

    def _estimator(self, parameters: Parameters) -> Any:
        if self._settings.classifier == "forest":
            return RandomForestClassifier(**parameters, random_state=self._settings.seed)
        if self._settings.classifier == "xgboost":
            from xgboost import XGBClassifier

            return XGBClassifier(**parameters, random_state=self._settings.seed, n_jobs=1)
        scaler = _Scaler(self._vector_columns, parameters["vector_weight"])
        return make_pipeline(scaler, LogisticRegression(C=parameters["C"], max_iter=2000))


def _search_xgboost(loss: Callable[[Parameters], float], trials: int, seed: int) -> None:
    """Search the paper's six parameters with hyperopt, over ranges that hold the paper's values."""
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


def threshold_for(precision: float, labels: Iterable[bool], scores: np.ndarray) -> float:
    """Find the lowest threshold at which the given share of the queries that pass are answerable."""
    precisions, _, thresholds = precision_recall_curve(labels, scores)
    precisions = precisions[:-1]  # the last has no threshold
    if precisions.max() < precision:
        raise InputError(f"no threshold reaches a precision of {precision}; ask for {precisions.max():.3f} or less")
    return float(thresholds[precisions >= precision][0])


def threshold_catching(share: float, labels: np.ndarray, scores: np.ndarray) -> float:
    """Find a threshold that stops a share of the unanswerable queries, halfway from the last one to the next score."""
    last = np.quantile(scores[~labels], share, method="inverted_cdf")
    return (float(last) + float(scores[scores > last].min(initial=1))) / 2
