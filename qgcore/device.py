"""Where the models run, and in what precision."""

from dataclasses import dataclass

import torch

from qgcore.errors import InputError, require_one_of


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    def autocast(self) -> torch.autocast:
        """Mixed precision, for weights that are kept in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        return f"{self.device.type} {str(self.dtype).removeprefix('torch.')}"


def choose(device: str = "auto") -> Hardware:
    """CUDA when there is one; bfloat16 where it is native, else float32. T5 overflows in float16."""
    require_one_of(("auto", "cpu", "cuda"), device=device)
    if device != "cpu" and torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware(torch.device("cuda"), torch.bfloat16 if native else torch.float32)
    if device == "cuda":
        raise InputError("device is cuda, but torch finds no GPU; install a CUDA build of torch, or use the CPU")
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return Hardware(torch.device("cpu"), torch.bfloat16 if native else torch.float32)
