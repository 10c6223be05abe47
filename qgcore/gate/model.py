"""A trained gate: storing it, loading it and scoring queries. Its classifier is plain arrays, never a pickle."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from qgcore.datasets.queries import Query
from qgcore.errors import InputError
from qgcore.gate.features import Featurizer, Frequencies
from qgcore.gate.metadata import ENCODER_COPY, TERMS, GateMetadata, folder_of, read_metadata, write_metadata
from qgcore.gate.vectors import Embedder
from qgcore.runtime.devices import Hardware
from qgcore.runtime.model_folder import GATE
from qgcore.storage import files, hub, text_files

Arrays = dict[str, np.ndarray]

_BATCH_QUERIES = 4096
_ENCODER_SUFFIXES = (".json", ".safetensors", ".txt", ".model")


class Gate:
    """A classifier that scores whether queries can be answered as they stand."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._name = name
        metadata = read_metadata(name)
        self.threshold = metadata.threshold
        folder = folder_of(name)
        terms = text_files.read_json(f"{folder}/{TERMS}")
        try:
            arrays = load(files.read_bytes(f"{folder}/{GATE.weights}"))
        except (FileNotFoundError, SafetensorError) as error:
            raise InputError(f"{folder}/{GATE.weights}: is missing or damaged; copy the gate again") from error
        self._featurizer = Featurizer(
            frequencies=Frequencies(terms["queries"], terms["counts"]),
            embedder=Embedder(metadata.encoder, hardware) if metadata.encoder else None,
            vectors=dict(zip(terms["vector_words"], arrays.pop("vectors", ()), strict=True)),
            extended=metadata.features == "extended",
            uses_passages=metadata.uses_passages,
        )
        self._predict = make_predictor(metadata.classifier, arrays)

    def scores(self, queries: Sequence[Query]) -> list[float]:
        """Compute each query's probability of being answerable."""
        without_passages = [query.text for query in queries if query.passages is None]
        if self._featurizer.uses_passages and without_passages:
            remedy = "give JSON Lines with `query` and `passages`, or use another gate"
            raise InputError(f"{self._name}: was trained with passages, and {without_passages[0]!r} has none; {remedy}")
        scores = []
        for start in range(0, len(queries), _BATCH_QUERIES):
            features, _ = self._featurizer.matrix(queries[start : start + _BATCH_QUERIES])
            scores += self._predict(features).tolist()
        return scores


def save_gate(folder: str, metadata: GateMetadata, featurizer: Featurizer, arrays: Arrays) -> None:
    """Save a gate with its word vectors, and its encoder if that is not on the hub, so that it needs no other file."""
    if featurizer.vectors:
        arrays = arrays | {"vectors": np.stack(list(featurizer.vectors.values()))}
    if metadata.encoder and hub.is_folder(metadata.encoder.name):
        for path in hub.fetch(metadata.encoder).iterdir():
            if path.suffix in _ENCODER_SUFFIXES:
                files.write_bytes(f"{folder}/{ENCODER_COPY}/{path.name}", path.read_bytes())
        metadata = replace(metadata, encoder=replace(metadata.encoder, name=f"./{ENCODER_COPY}"))
    terms = {**vars(featurizer.frequencies), "vector_words": list(featurizer.vectors)}
    files.write_bytes(f"{folder}/{TERMS}", files.json_bytes(terms, indent=None))
    files.write_bytes(f"{folder}/{GATE.weights}", save(arrays))
    write_metadata(folder, metadata)


def to_arrays(classifier: str, fitted: Any) -> Arrays:
    """Extract from a fitted estimator the arrays that `make_predictor` needs."""
    if classifier == "logistic":
        scaler, regression = fitted
        weights = regression.coef_[0] * scaler.factors_
        return {"weights": weights, "bias": regression.intercept_ - weights @ scaler.means_}
    if classifier == "xgboost":
        return {"json": np.frombuffer(fitted.get_booster().save_raw("json"), np.uint8)}
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [
        np.stack([tree.children_left, tree.children_right], axis=1) + root
        for tree, root in zip(trees, roots, strict=True)
    ]
    return {
        "roots": roots.astype(np.int32),
        "children": np.concatenate(children, dtype=np.int32),
        "feature": np.concatenate([tree.feature for tree in trees], dtype=np.int32),  # negative at a leaf
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "share": np.concatenate([tree.value[:, 0, 1] for tree in trees], dtype=np.float32),
    }


def make_predictor(classifier: str, arrays: Arrays) -> Callable[[np.ndarray], np.ndarray]:
    """Build a function from [queries, features] to each query's probability of being answerable."""
    if classifier == "xgboost":
        from xgboost import Booster

        return Booster({"nthread": 1}, model_file=bytearray(arrays["json"])).inplace_predict
    return partial(_predict_logistic if classifier == "logistic" else _predict_forest, arrays)


def _predict_logistic(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    logits = features @ arrays["weights"] + arrays["bias"]
    return (1 + np.tanh(logits / 2)) / 2  # the sigmoid, in a form that cannot overflow


def _predict_forest(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    nodes = np.tile(arrays["roots"], (len(features), 1))  # [queries, trees]
    while True:
        descending = arrays["feature"][nodes] >= 0
        if not descending.any():
            return arrays["share"][nodes].mean(axis=1)
        parents = nodes[descending]
        values = features[descending.nonzero()[0], arrays["feature"][parents]]
        left, right = arrays["children"][parents].T
        nodes[descending] = np.where(values > arrays["threshold"][parents], right, left)
