"""From a file of labels to a trained gate's folder."""

import hashlib
import os
from dataclasses import asdict
from typing import Any

import numpy as np

from qgcore.datasets.queries import Labelled, read_labels, read_queries
from qgcore.errors import InputError
from qgcore.gate import metadata
from qgcore.gate.classifiers import arrays_of
from qgcore.gate.features import Featurizer, Frequencies, lemmas
from qgcore.gate.model import save_gate
from qgcore.gate.search import FOLDS, Search, threshold_catching, threshold_for
from qgcore.gate.settings import GateSettings
from qgcore.gate.vectors import Embedder, read_vectors
from qgcore.metrics.classification import classification_scores
from qgcore.progress import log
from qgcore.runtime import devices
from qgcore.runtime.model_folder import GATE, ModelFolder
from qgcore.storage import files, formats, hub


def train_gate(
    labels: str,
    output: str,
    settings: GateSettings,
    corpus: str | None = None,
    device_name: str = "auto",
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`corpus` names queries for TF-IDF; without it, the labelled ones serve."""
    known = read_queries(corpus) if corpus else []
    rows = read_labels(labels, known)
    queries, y = [row.query for row in rows], np.array([row.answerable for row in rows])
    _check(rows, labels)
    texts = [query.text for query in known or queries]
    extended = settings.features == "extended"
    encoder = hub.pin(settings.encoder) if extended or not settings.vectors else None
    wanted = {lemma for text in [*texts, *(query.text for query in queries)] for lemma in lemmas(text)}
    vectors = read_vectors(settings.vectors, wanted) if settings.vectors else {}
    run = asdict(settings) | {
        "encoder": encoder and encoder.revision,
        "vectors": hashlib.sha256(b"".join(word.encode() + row.tobytes() for word, row in vectors.items())).hexdigest(),
        "data": formats.digest([rows, texts]),
    }
    inputs = [labels, corpus, settings.encoder, settings.vectors]
    folder = ModelFolder(output, GATE, run, inputs=inputs, overwrite=overwrite)
    if folder.finished is not None:
        log.info("%s: is already trained", output)
        threshold = metadata.read_metadata(files.absolute(output)).threshold
        return {"gate": files.absolute(output), "threshold": threshold, **folder.finished}
    folder.start()
    featurizer = Featurizer(
        frequencies=Frequencies.of(texts),
        embedder=Embedder(encoder, devices.choose(device_name)) if encoder else None,
        vectors=vectors,
        extended=extended,
        uses_passages=queries[0].passages is not None,
    )
    search = Search(*featurizer.matrix(queries), y, settings)
    parameters = search.best()
    held_out = search.held_out_scores(parameters)
    fitted = search.estimator(parameters).fit(search.x, y)
    constant = not np.ptp(fitted.predict_proba(search.x)[:, 1])
    threshold = _threshold(settings, y, held_out, constant=constant)
    if constant:
        log.warning("this gate gives every query the same score; search its settings with --trials, or add labels")
    summary = {
        "labels": os.path.basename(labels),
        "query_corpus": os.path.basename(corpus or labels),
        "settings": asdict(settings) | {"vectors": settings.vectors and os.path.basename(settings.vectors)},
        "fingerprint": folder.fingerprint,
        "parameters": parameters,
        "cross_validation": classification_scores(y, held_out, threshold, [row.group for row in rows]),
    }
    about = metadata.GateMetadata(
        settings.classifier, settings.features, encoder, featurizer.uses_passages, threshold, summary
    )
    save_gate(folder.staging, about, featurizer, arrays_of(settings.classifier, fitted))
    folder.publish()
    return {"gate": files.absolute(output), "threshold": threshold, **summary}


def _threshold(settings: GateSettings, y: np.ndarray, held_out: np.ndarray, *, constant: bool) -> float:
    if settings.precision is not None:
        return threshold_for(settings.precision, y, held_out)
    # Where all scores are the same, a threshold that stops one query stops them all.
    if settings.caught and not constant and np.ptp(held_out):
        return threshold_catching(settings.caught, y, held_out)
    return 0.5


def _check(rows: list[Labelled], labels: str) -> None:
    if min(answerable := sum(row.answerable for row in rows), len(rows) - answerable) < FOLDS:
        raise InputError(f"{labels}: has under {FOLDS} queries of one class, too few to cross-validate; label more")
    if 0 < len(bare := [row.query.text for row in rows if row.query.passages is None]) < len(rows):
        raise InputError(f"{labels}: {bare[0]!r} has no passages, and others do; give them for all queries or none")
