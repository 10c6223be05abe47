"""Where the models run, and in what precision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from qgcore.errors import InputError, is_out_of_memory, require_one_of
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


def within_memory(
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
        yield from done or within_memory(work, [batch[: len(batch) // 2], batch[len(batch) // 2 :]])
