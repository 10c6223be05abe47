"""Fitted classifiers as plain arrays, so that none is ever pickled."""

from collections.abc import Callable
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


def arrays_of(kind: str, fitted: Any) -> Arrays:
    if kind == "logistic":
        scale, model = fitted[0], fitted[-1]
        weights = model.coef_[0] * scale.factors_
        return {"weights": weights, "bias": model.intercept_ - weights @ scale.means_}
    if kind == "xgboost":
        return {"json": np.frombuffer(fitted.get_booster().save_raw("json"), np.uint8)}
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.stack([tree.children_left, tree.children_right], axis=1) for tree in trees]
    return {
        "roots": roots.astype(np.int32),
        "children": np.concatenate([own + root for own, root in zip(children, roots, strict=True)], dtype=np.int32),
        "feature": np.concatenate([tree.feature for tree in trees], dtype=np.int32),  # negative at a leaf
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "share": np.concatenate([tree.value[:, 0, 1] for tree in trees], dtype=np.float32),
    }


def predictor(kind: str, arrays: Arrays) -> Callable[[np.ndarray], np.ndarray]:
    """From [queries, features] to each one's probability of being answerable."""
    if kind == "logistic":
        return lambda x: (1 + np.tanh((x @ arrays["weights"] + arrays["bias"]) / 2)) / 2
    if kind == "xgboost":
        from xgboost import Booster

        return Booster({"nthread": 1}, model_file=bytearray(arrays["json"])).inplace_predict
    return lambda x: _forest(x, **arrays)


def _forest(
    x: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    share: np.ndarray,
) -> np.ndarray:
    nodes = np.tile(roots, (len(x), 1))  # [queries, trees]
    while (inner := feature[nodes] >= 0).any():
        at, rows = nodes[inner], inner.nonzero()[0]
        nodes[inner] = children[at, (x[rows, feature[at]] > threshold[at]).astype(int)]
    return share[nodes].mean(axis=1)
