"""A trained gate: storing it, loading it and scoring queries."""

from collections.abc import Sequence

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from qgcore.datasets.queries import Query
from qgcore.errors import InputError
from qgcore.gate import metadata
from qgcore.gate.classifiers import Arrays, predictor
from qgcore.gate.features import Featurizer, Frequencies
from qgcore.gate.vectors import Embedder
from qgcore.runtime.devices import Hardware
from qgcore.storage import files, text_files

_AT_ONCE = 4096


def save_gate(folder: str, about: metadata.GateMetadata, featurizer: Featurizer, arrays: Arrays) -> None:
    """It holds the vectors that it took from a file, so it needs that file no more."""
    if featurizer.vectors:
        arrays = arrays | {"vectors": np.stack(list(featurizer.vectors.values()))}
    terms = {**vars(featurizer.frequencies), "vector_words": list(featurizer.vectors)}
    files.remove(f"{folder}/{metadata.METADATA}")
    files.write_bytes(f"{folder}/{metadata.TERMS}", files.json_bytes(terms, indent=None))
    files.write_bytes(f"{folder}/{metadata.WEIGHTS}", save(arrays))
    metadata.write_metadata(folder, about)


class Gate:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self._name, self.about, folder = name, metadata.read_metadata(name), metadata.folder_of(name)
        terms = text_files.read_json(f"{folder}/{metadata.TERMS}")
        try:
            arrays = load(files.read_bytes(f"{folder}/{metadata.WEIGHTS}"))
        except (FileNotFoundError, SafetensorError) as error:
            raise InputError(f"{folder}/{metadata.WEIGHTS}: is missing or damaged; copy the gate again") from error
        self._featurizer = Featurizer(
            frequencies=Frequencies(terms["queries"], terms["counts"]),
            embedder=Embedder(self.about.encoder, hardware) if self.about.encoder else None,
            vectors=dict(zip(terms["vector_words"], arrays.pop("vectors", ()), strict=True)),
            extended=self.about.features == "extended",
            uses_passages=self.about.uses_passages,
        )
        self._predict = predictor(self.about.classifier, arrays)

    def scores(self, queries: Sequence[Query]) -> list[float]:
        """Each one's probability of being answerable."""
        if self.about.uses_passages and (bare := [query.text for query in queries if query.passages is None]):
            remedy = "give JSON Lines with `query` and `passages`, or use another gate"
            raise InputError(f"{self._name}: was trained with passages, and {bare[0]!r} has none; {remedy}")
        batches = (queries[at : at + _AT_ONCE] for at in range(0, len(queries), _AT_ONCE))
        return [score for batch in batches for score in self._predict(self._featurizer.matrix(batch)[0]).tolist()]
