"""The models behind Beam's RunInference."""

from collections.abc import Iterable, Sequence
from typing import Any

import apache_beam as beam
import torch
from apache_beam.ml.inference.base import ModelHandler, RunInference

from pipelines.steps import persistently
from qgcore.build.commit_log import Heartbeat, Store
from qgcore.build.job import Generation
from qgcore.build.phases import shards
from qgcore.build.phases.generating import with_pairs
from qgcore.build.phases.shards import ShardTables
from qgcore.pairs.maker import PairMaker


def generate_pairs(generation: Generation, store: Store, threads: int | None) -> beam.PTransform:
    """Adds the `pairs` and `rejected` tables to each shard."""
    return RunInference(_PairHandler(generation, store, threads))


class _PairHandler(ModelHandler):
    """An element is a whole shard, which is batched by length within, so batches do not depend on timing."""

    def __init__(self, generation: Generation, store: Store, threads: int | None) -> None:
        super().__init__()
        self._generation, self._store, self._threads = generation, store, threads

    def load_model(self) -> PairMaker:
        self._limit_threads()
        return persistently(self._store, lambda: PairMaker(self._generation))

    def run_inference(
        self, batch: Sequence[ShardTables], model: PairMaker, inference_args: dict[str, Any] | None = None
    ) -> Iterable[ShardTables]:
        self._limit_threads()
        with self._store.recording_failure():
            return [with_pairs(one, model, Heartbeat(self._store, shards.PHASE, one.name).advance) for one in batch]

    def batch_elements_kwargs(self) -> dict[str, int]:
        return {"min_batch_size": 1, "max_batch_size": 1}

    def get_num_bytes(self, batch: Sequence[ShardTables]) -> int:
        return sum(shard.tables["paragraphs"].nbytes for shard in batch)  # the default would pickle the batch

    def _limit_threads(self) -> None:
        if self._threads:
            torch.set_num_threads(self._threads)  # OpenMP keeps the number for each calling thread
