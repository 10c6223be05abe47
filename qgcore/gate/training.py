"""Training a gate: from a file of labelled queries to its folder."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from qgcore.datasets.queries import Labelled, read_labels, read_queries
from qgcore.errors import InputError
from qgcore.gate.features import Featurizer, Frequencies, lemmas
from qgcore.gate.metadata import GateMetadata, read_metadata
from qgcore.gate.model import save_gate, to_arrays
from qgcore.gate.search import FOLDS, Search, threshold_catching, threshold_for
from qgcore.gate.settings import GateSettings
from qgcore.gate.vectors import Embedder, read_vectors
from qgcore.metrics.classification import classification_scores
from qgcore.progress import log
from qgcore.runtime import devices
from qgcore.runtime.model_folder import GATE, ModelFolder
from qgcore.storage import files, formats, hub
from qgcore.storage.locations import base_name


def train_gate(
    labels: str,
    output: str,
    settings: GateSettings,
    corpus: str | None = None,
    device_name: str = "auto",
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train and save a gate, or find it finished. `corpus` names queries for TF-IDF; by default the labelled serve."""
    hardware = devices.choose(device_name)
    corpus_queries = read_queries(corpus) if corpus else []
    rows = read_labels(labels, corpus_queries)
    _check_labels(rows, labels)
    queries = [row.query for row in rows]
    corpus_texts = [query.text for query in corpus_queries or queries]
    encoder = hub.pin(settings.encoder) if settings.uses_encoder else None
    vectors = _read_used_vectors(settings.vectors, rows, corpus_texts) if settings.vectors else {}

    run = asdict(settings) | {
        "encoder": encoder.revision if encoder else None,
        "vectors": _digest_vectors(vectors),
        "data": formats.digest([rows, corpus_texts]),
    }
    inputs = [labels, corpus, settings.encoder, settings.vectors]
    folder = ModelFolder(output, GATE, run, inputs=inputs, overwrite=overwrite)
    location = files.absolute(output)
    if folder.finished is not None:
        log.info("%s: is already trained", output)
        return {"gate": location, "threshold": read_metadata(location).threshold, **folder.finished}

    featurizer = Featurizer(
        frequencies=Frequencies.from_corpus(corpus_texts),
        embedder=Embedder(encoder, hardware) if encoder else None,
        vectors=vectors,
        extended=settings.features == "extended",
        uses_passages=queries[0].passages is not None,
    )
    folder.start()
    features, vector_columns = featurizer.matrix(queries)
    answerable = np.array([row.answerable for row in rows])
    search = Search(features, vector_columns, answerable, settings)
    parameters = search.best()
    held_out_scores = search.held_out_scores(parameters)
    fitted = search.fit(parameters)
    is_constant = np.ptp(fitted.predict_proba(features)[:, 1]) == 0
    threshold = _choose_threshold(settings, answerable, held_out_scores, is_constant=is_constant)
    if is_constant:
        log.warning("this gate gives every query the same score; search its settings with --trials, or add labels")

    names = {"encoder": hub.public_name(settings.encoder), "vectors": settings.vectors and base_name(settings.vectors)}
    summary = {
        "labels": base_name(labels),
        "query_corpus": base_name(corpus or labels),
        "settings": asdict(settings) | names,
        "fingerprint": folder.fingerprint,
        "parameters": parameters,
        "cross_validation": classification_scores(answerable, held_out_scores, threshold, [row.group for row in rows]),
    }
    metadata = GateMetadata(
        settings.classifier, settings.features, encoder, featurizer.uses_passages, threshold, summary
    )
    save_gate(folder.staging, metadata, featurizer, to_arrays(settings.classifier, fitted))
    folder.publish()
    return {"gate": location, "threshold": threshold, **summary}


def _check_labels(rows: Sequence[Labelled], url: str) -> None:
    answerable = sum(row.answerable for row in rows)
    if min(answerable, len(rows) - answerable) < FOLDS:
        raise InputError(f"{url}: has under {FOLDS} queries of one class, too few to cross-validate; label more")
    without_passages = [row.query.text for row in rows if row.query.passages is None]
    if 0 < len(without_passages) < len(rows):
        remedy = "give them for all queries or none"
        raise InputError(f"{url}: {without_passages[0]!r} has no passages, and others do; {remedy}")


def _read_used_vectors(url: str, rows: Sequence[Labelled], corpus_texts: Sequence[str]) -> dict[str, np.ndarray]:
    labelled_words = {lemma for row in rows for lemma in lemmas(row.query.text)}
    vectors = read_vectors(url, labelled_words.union(*map(lemmas, corpus_texts)))
    if labelled_words.isdisjoint(vectors):
        raise InputError(f"{url}: holds no word of the labelled queries; give other vectors, or leave out --vectors")
    return vectors


def _digest_vectors(vectors: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(word.encode() + vector.tobytes() for word, vector in vectors.items())).hexdigest()


def _choose_threshold(settings: GateSettings, labels: np.ndarray, scores: np.ndarray, *, is_constant: bool) -> float:
    if settings.precision is not None:
        return threshold_for(settings.precision, labels, scores)
    # Where all scores are the same, a threshold that stops one query stops them all.
    if settings.caught and not is_constant and np.ptp(scores) > 0:
        return threshold_catching(settings.caught, labels, scores)
    return 0.5
