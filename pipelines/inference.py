"""The models behind Beam's RunInference, for a corpus job and for `GeneratePairs` alike."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import apache_beam as beam
import torch
from apache_beam.ml.inference.base import ModelHandler, RunInference

from qgcore.build.activity import recording_failure
from qgcore.build.commit_log import CommitLog
from qgcore.pairs.generation import Generation
from qgcore.pairs.maker import PairMaker
from qgcore.runtime.devices import OnEachGpu

Work = Callable[[PairMaker, Any], Any]


def run_models(
    generation: Generation, work: Work, threads: int | None = None, log: CommitLog | None = None
) -> beam.PTransform:
    """Build a transform that calls `work` with the loaded models and each element. A failure is recorded in `log`."""
    return RunInference(_PairHandler(generation, work, threads, log))


class _PairHandler(ModelHandler):
    """A handler that takes one element at a time. Each holds many paragraphs, so batches do not depend on timing."""

    def __init__(self, generation: Generation, work: Work, threads: int | None, log: CommitLog | None) -> None:
        super().__init__()
        self._generation = generation
        self._work = work
        self._threads = threads
        self._log = log

    def load_model(self) -> OnEachGpu[PairMaker]:
        makers = OnEachGpu(partial(PairMaker, self._generation), self._generation.device)
        with self._running(), makers.acquire():
            return makers

    def run_inference(
        self, batch: Sequence[Any], model: OnEachGpu[PairMaker], inference_args: dict[str, Any] | None = None
    ) -> Iterable[Any]:
        with self._running(), model.acquire() as maker:
            return [self._work(maker, element) for element in batch]

    def batch_elements_kwargs(self) -> dict[str, int]:
        return {"min_batch_size": 1, "max_batch_size": 1}

    def get_num_bytes(self, batch: Sequence[Any]) -> int:
        return 0  # it feeds only a metric, for which the default would pickle the batch

    def _running(self) -> AbstractContextManager[None]:
        if self._threads:
            torch.set_num_threads(self._threads)  # OpenMP keeps the number for each calling thread
        return recording_failure(self._log) if self._log else nullcontext()
