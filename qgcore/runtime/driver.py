"""Whether torch can use this machine's GPU. Where it cannot, the driver is the usual cause."""

import re
from pathlib import Path

import torch

from qgcore.errors import PivotQAError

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
