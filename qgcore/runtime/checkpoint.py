"""The state from which training resumes, in one safetensors file, so that a kill at any moment leaves a whole one."""

import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from qgcore.errors import InputError
from qgcore.storage import files, formats

FORMAT_VERSION = 1
_START_OVER = "delete it to train from the start"


@dataclass(frozen=True)
class Checkpoint:
    url: str
    state: dict[str, Any]  # the training loop's, as JSON; its `run` says what is trained, on what and how
    weights: dict[str, Tensor]
    moments: dict[int, dict[str, Tensor]]  # the optimizer's, by the index of their weight
    random_states: dict[str, Tensor]  # by the type of device

    def restore_weights(self, weights: Mapping[str, Tensor]) -> None:
        if not copy_weights(self.weights, weights):
            raise InputError(f"{self.url}: its tensors do not match the model's shape; {_START_OVER}")

    def restore_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        optimizer.load_state_dict({"state": self.moments, "param_groups": optimizer.state_dict()["param_groups"]})

    def restore_random_states(self, device: torch.device) -> None:
        torch.set_rng_state(self.random_states["cpu"])
        if device.type == "cuda" and "cuda" in self.random_states:
            torch.cuda.set_rng_state(self.random_states["cuda"], device)


def random_states(device: torch.device) -> dict[str, Tensor]:
    states = {"cpu": torch.get_rng_state()}
    if device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device)
    return states


def save_checkpoint(
    url: str,
    state: dict[str, Any],
    weights: Mapping[str, Tensor],
    optimizer: torch.optim.Optimizer | None = None,
    random: Mapping[str, Tensor] | None = None,
) -> None:
    tensors = dict(weights) | {f"random/{device}": value for device, value in (random or {}).items()}
    for index, moments in (optimizer.state_dict()["state"] if optimizer else {}).items():
        tensors |= {f"optimizer/{index}/{key}": value for key, value in moments.items()}
    header = {"state": json.dumps({"format_version": FORMAT_VERSION, **state})}
    files.write_bytes(url, save({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, header))


def load_checkpoint(url: str, run: dict[str, Any]) -> Checkpoint | None:
    """None if there is none. It must be of this `run`."""
    if not files.exists(url):
        return None
    tensors, header = read_tensors(url, _START_OVER)
    state = formats.check_version(json.loads(header.get("state", "{}")), FORMAT_VERSION, url)
    if difference := formats.first_difference(state["run"], run):
        folder = url.rpartition("/")[0]
        raise InputError(f"{folder}: holds another training run ({difference}); choose another output folder")
    checkpoint = Checkpoint(url, state, {}, {}, {})
    for name, value in tensors.items():
        match name.split("/"):
            case ["optimizer", index, key]:
                checkpoint.moments.setdefault(int(index), {})[key] = value
            case ["random", device]:
                checkpoint.random_states[device] = value
            case _:
                checkpoint.weights[name] = value
    return checkpoint


def read_tensors(url: str, remedy: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A safetensors file's tensors and metadata."""
    try:
        data = files.read_bytes(url)
        tensors = load(data)
    except (FileNotFoundError, SafetensorError) as error:
        raise InputError(f"{url}: is missing or damaged ({error}); {remedy}") from error
    (size,) = struct.unpack_from("<Q", data)  # safetensors gives the header only of a local file
    return tensors, json.loads(data[8 : 8 + size]).get("__metadata__", {})


@torch.no_grad()
def copy_weights(stored: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> bool:
    """False, with nothing copied, if their names or shapes differ."""
    if {name: value.shape for name, value in stored.items()} != {name: w.shape for name, w in weights.items()}:
        return False
    for name, weight in weights.items():
        weight.copy_(stored[name])
    return True
