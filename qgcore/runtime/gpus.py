"""Sharing a machine's GPUs among worker processes, or among the threads of one.

The models name no GPU. Their device is "cuda", which is the one that their process sees or their thread has chosen.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import count, cycle, islice
from typing import Generic, NamedTuple, TypeVar

import torch

Models = TypeVar("Models")

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_WORKERS_A_GPU = 3  # while one tokenises or writes, another keeps the GPU busy; threads would share the GIL
_BYTES_A_WORKER = 10 << 30  # for the default models and a full batch
_USABLE_MEMORY = 0.9  # each process's CUDA context lies outside its share

_turns, _thread = count(), threading.local()


class Share(NamedTuple):
    """A worker process's."""

    gpu: str  # as CUDA_VISIBLE_DEVICES names it
    memory: float  # a fraction of that GPU's


def usual_workers(most: int) -> int:
    """As many for each GPU, and at least one. Beyond that, no more than `most` in all."""
    gpus = torch.cuda.device_count()
    memory = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in range(gpus))
    return gpus * max(1, min(_WORKERS_A_GPU, memory // _BYTES_A_WORKER, most // gpus))


def shares(workers: int) -> tuple[Share, ...]:
    """The workers take the GPUs in turn."""
    numbers = range(torch.cuda.device_count())
    names = os.environ[_VISIBLE].split(",") if os.environ.get(_VISIBLE) else list(map(str, numbers))
    taken = [names[number].strip() for number in islice(cycle(numbers), workers)]
    sharing = Counter(taken)
    return tuple(Share(gpu, _USABLE_MEMORY / sharing[gpu]) for gpu in taken)


def keep_to(share: Share) -> None:
    """Call it before CUDA starts. Without the cap, one process's allocator would hold the memory that another needs."""
    os.environ[_VISIBLE] = share.gpu
    torch.cuda.set_per_process_memory_fraction(share.memory)


class OnEachGpu(Generic[Models]):
    """A copy of the models for each GPU that some thread uses. The threads take the GPUs in turn."""

    def __init__(self, load: Callable[[], Models], device: str) -> None:
        self._load, self._gpus = load, 0 if device == "cpu" else torch.cuda.device_count()
        self._loaded: dict[int, Models] = {}
        self._loading = threading.Lock()

    @contextmanager
    def own(self) -> Iterator[Models]:
        """The calling thread's. It keeps its GPU for good, since its streams and graphs are bound to that one."""
        if not hasattr(_thread, "turn"):
            _thread.turn = next(_turns)
        gpu = _thread.turn % max(1, self._gpus)
        with torch.cuda.device(gpu) if self._gpus > 1 else nullcontext():
            with self._loading:
                if gpu not in self._loaded:
                    self._loaded[gpu] = self._load()
            yield self._loaded[gpu]
