"""Where the models run, and in what precision."""

import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count, cycle, islice
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import torch

from qgcore.errors import InputError, PivotQAError, is_out_of_memory, require_one_of
from qgcore.runtime import onednn

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # whether linear layers run in 8 bits, and only the rest in `dtype`

    def autocast(self) -> torch.autocast:
        """Mixed precision, for weights that are kept in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        return f"{self.device.type} {'int8' if self.int8 else str(self.dtype).removeprefix('torch.')}"


def choose(device: str = "auto", *, allow_int8: bool = False) -> Hardware:
    """CUDA when there is one; bfloat16 where it is fast, else float32. T5 overflows in float16.

    int8 is for making pairs. Whatever trains or measures a reader does without it.
    """
    require_one_of(("auto", "cpu", "cuda"), device=device)
    if device != "cpu" and torch.cuda.is_available():
        torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles for each new shape, and few batches share one
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware(torch.device("cuda"), torch.bfloat16 if native else torch.float32)
    if device == "cuda":
        raise InputError("device is cuda, but torch finds no GPU; install a CUDA build of torch, or use the CPU")
    features = onednn.cpu_features()
    # Without AMX, Intel's bfloat16 instructions run at half the rate of float32. Only AMD has SSE4a.
    if "avx512_bf16" in features and features & {"amx_bf16", "sse4a"} and onednn.has_bfloat16():
        return Hardware(torch.device("cpu"), torch.bfloat16)
    int8 = allow_int8 and "avx2" in features and onednn.int8_weight_levels() is not None
    return Hardware(torch.device("cpu"), torch.float32, int8)


def retry_on_oom(
    work: Callable[[Sequence[Item]], Result], batches: Iterable[Sequence[Item]]
) -> Iterator[tuple[Sequence[Item], Result]]:
    """Each batch with its result. One that runs out of memory is done in halves."""
    for batch in batches:
        try:
            done = [(batch, work(batch))]
        except Exception as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
            done = []
        # The retry waits until here, where the error no longer holds the failed attempt's tensors.
        yield from done or retry_on_oom(work, [batch[: len(batch) // 2], batch[len(batch) // 2 :]])


DRIVER_FILE = Path("/proc/driver/nvidia/version")

_OLDEST_DRIVERS = {"12": 525, "13": 580}  # by CUDA's major version


def require_gpu() -> None:
    """`torch.cuda.is_available()` would say no and keep the reason."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        cause = str(error).strip().partition("\n")[0][:200]
        raise PivotQAError(f"torch cannot use a GPU: {_needed()}, and this machine has {_found()} ({cause})") from error


def _needed() -> str:
    if not (cuda := torch.version.cuda):
        return f"torch {torch.__version__} is built without CUDA"
    oldest = _OLDEST_DRIVERS.get(cuda.partition(".")[0])
    return f"its CUDA {cuda} needs " + (f"NVIDIA driver {oldest} or later" if oldest else "a recent NVIDIA driver")


def _found() -> str:
    return f"driver {version}" if (version := driver_version()) else "no NVIDIA driver"


def driver_version() -> str | None:
    found = re.search(r"\b\d{3,}\.[\d.]+", DRIVER_FILE.read_text()) if DRIVER_FILE.exists() else None
    return found[0] if found else None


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
