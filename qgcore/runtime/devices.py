"""Where the models run, in what precision, and how processes and threads share a machine's GPUs."""

import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import torch

from qgcore.errors import InputError, PivotQAError, is_out_of_memory, require_one_of
from qgcore.runtime import onednn

Item = TypeVar("Item")
Result = TypeVar("Result")
Models = TypeVar("Models")

DRIVER_FILE = Path("/proc/driver/nvidia/version")
BATCHES_IN_FLIGHT = 2  # of one process on one GPU: a thread prepares its batch while the other's runs

_OLDEST_DRIVERS = {"12": 525, "13": 580}  # by CUDA's major version
_VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
_WORKERS_PER_GPU = 3  # while one tokenises or writes, another keeps the GPU busy; threads would share the GIL
_BYTES_PER_WORKER = 10 << 30  # for the default models and batches that are large enough to be fast
_USABLE_MEMORY = 0.9  # each process's CUDA context lies outside its share

_thread_numbers = count()
_this_thread = threading.local()


@dataclass(frozen=True)
class Hardware:
    """A device, and the precision in which models run on it."""

    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # whether linear layers run in 8 bits, and only the rest in `dtype`

    def autocast(self) -> torch.autocast:
        """Return a context of mixed precision, for weights that are kept in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def for_kernels(self) -> "Hardware":
        """Return the hardware for layers that only infer. Between int8 layers, the CPU's kernels work in float32."""
        return replace(self, dtype=torch.float32) if self.int8 else self

    def __str__(self) -> str:
        precision = "int8" if self.int8 else str(self.dtype).removeprefix("torch.")
        return f"{self.device.type} {precision}"


def choose(device: str = "auto", *, allow_int8: bool = False) -> Hardware:
    """Pick CUDA if there is a GPU, and bfloat16 where it is fast. float16 is never picked, since T5 overflows in it.

    Args:
        device: "auto", "cpu" or "cuda".
        allow_int8: Whether a CPU without AMX may use int8, its fastest. Measuring a reader does without it.
    """
    require_one_of(("auto", "cpu", "cuda"), device=device)
    if device != "cpu" and torch.cuda.is_available():
        torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles for each new shape, and few batches share one
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware(torch.device("cuda"), torch.bfloat16 if has_bfloat16 else torch.float32)
    if device == "cuda":
        raise InputError("device is cuda, but torch finds no GPU; install a CUDA build of torch, or use the CPU")
    features = onednn.cpu_features()
    # Without AMX, Intel's bfloat16 instructions run at half the rate of float32. Only AMD has SSE4a.
    has_bfloat16 = "avx512_bf16" in features and bool(features & {"amx_bf16", "sse4a"}) and onednn.has_bfloat16()
    wants_int8 = allow_int8 and "avx2" in features and not (has_bfloat16 and "amx_bf16" in features)
    int8 = wants_int8 and onednn.int8_weight_levels() is not None
    return Hardware(torch.device("cpu"), torch.bfloat16 if has_bfloat16 else torch.float32, int8)


def retry_on_oom(
    work: Callable[[Sequence[Item]], Result], batches: Iterable[Sequence[Item]]
) -> Iterator[tuple[Sequence[Item], Result]]:
    """Yield each batch with the result of `work` on it. A batch that runs out of memory is done in halves."""
    for batch in batches:
        try:
            result = work(batch)
        except Exception as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
        else:
            yield batch, result
            continue
        # The retry is outside the handler, where the error no longer holds the failed attempt's tensors.
        middle = len(batch) // 2
        yield from retry_on_oom(work, [batch[:middle], batch[middle:]])


@cache
def batch_memory(gpu: torch.device) -> int:
    """Return the bytes that one batch may take on a GPU, which is given with its index.

    This is measured once, at the first batch, when the models are loaded. So a process's batches keep their size.
    """
    free, total = torch.cuda.mem_get_info(gpu)
    process_limit = int(total * torch.cuda.get_per_process_memory_fraction(gpu))
    reachable = min(process_limit, free + torch.cuda.memory_reserved(gpu))
    return (reachable - torch.cuda.memory_allocated(gpu)) // BATCHES_IN_FLIGHT


def require_gpu() -> None:
    """Fail, with the reason, unless torch can use a GPU. `torch.cuda.is_available()` would give no reason."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        cause = str(error).strip().partition("\n")[0][:200]
        version = driver_version()
        driver = f"driver {version}" if version else "no NVIDIA driver"
        message = f"torch cannot use a GPU: {_describe_requirement()}, and this machine has {driver} ({cause})"
        raise PivotQAError(message) from error


def _describe_requirement() -> str:
    cuda = torch.version.cuda
    if not cuda:
        return f"torch {torch.__version__} is built without CUDA"
    oldest = _OLDEST_DRIVERS.get(cuda.partition(".")[0])
    driver = f"NVIDIA driver {oldest} or later" if oldest else "a recent NVIDIA driver"
    return f"its CUDA {cuda} needs {driver}"


def driver_version() -> str | None:
    """Return the version of the NVIDIA driver, or None if there is none."""
    if not DRIVER_FILE.exists():
        return None
    match = re.search(r"\b\d{3,}\.[\d.]+", DRIVER_FILE.read_text())
    return match[0] if match else None


class Share(NamedTuple):
    """The part of a GPU that one worker process may use."""

    gpu: str  # as CUDA_VISIBLE_DEVICES names it
    memory: float  # a fraction of that GPU's memory


def usual_workers(max_workers: int) -> int:
    """Return the default number of local processes: the same for each GPU, and at least one for each."""
    gpus = torch.cuda.device_count()
    memory = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in range(gpus))
    per_gpu = min(_WORKERS_PER_GPU, memory // _BYTES_PER_WORKER, max_workers // gpus)
    return gpus * max(1, per_gpu)


def shares(workers: int) -> tuple[Share, ...]:
    """Give the GPUs to the workers in turn, and divide each GPU's memory among its workers."""
    gpus = torch.cuda.device_count()
    visible = os.environ.get(_VISIBLE_DEVICES)
    names = visible.split(",") if visible else [str(gpu) for gpu in range(gpus)]
    assigned = [names[worker % gpus].strip() for worker in range(workers)]
    workers_on = Counter(assigned)
    return tuple(Share(gpu, _USABLE_MEMORY / workers_on[gpu]) for gpu in assigned)


def keep_to(share: Share) -> None:
    """Limit this process to its share. Call it before CUDA starts.

    Without the cap, one process's allocator would hold the memory that another needs.
    """
    os.environ[_VISIBLE_DEVICES] = share.gpu
    torch.cuda.set_per_process_memory_fraction(share.memory)


class OnEachGpu(Generic[Models]):
    """A copy of the models for each GPU that some thread uses. The threads take the GPUs in turn.

    Dataflow runs a thread for each core, and a batch from each would not fit on a card. So only `BATCHES_IN_FLIGHT`
    threads use a GPU at a time. On a CPU, all threads share one copy, and none waits.
    """

    def __init__(self, load: Callable[[], Models], device: str) -> None:
        self._load = load
        self._gpus = 0 if device == "cpu" else torch.cuda.device_count()
        self._slots = [threading.Semaphore(BATCHES_IN_FLIGHT) for _ in range(self._gpus)]
        self._loaded: dict[int, Models] = {}
        self._loading = threading.Lock()

    @contextmanager
    def acquire(self) -> Iterator[Models]:
        """Wait for room on the calling thread's GPU, and lend the thread that GPU's models."""
        if not self._gpus:
            yield self._models_on(0)
            return
        if not hasattr(_this_thread, "number"):
            _this_thread.number = next(_thread_numbers)
        gpu = _this_thread.number % self._gpus
        with self._slots[gpu], torch.cuda.device(gpu) if self._gpus > 1 else nullcontext():
            yield self._models_on(gpu)

    def _models_on(self, gpu: int) -> Models:
        with self._loading:
            if gpu not in self._loaded:
                self._loaded[gpu] = self._load()
            return self._loaded[gpu]
