"""The state from which training resumes. It is one safetensors file, so a kill at any moment leaves a whole one."""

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
    """A saved training step, as it was read from a file."""

    url: str
    state: dict[str, Any]  # the training loop's JSON state, whose `run` says what is trained, on what and how
    weights: dict[str, Tensor]
    moments: dict[int, dict[str, Tensor]]  # the optimizer's state, by the index of each weight
    random_states: dict[str, Tensor]  # by the type of device

    def restore_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Copy the saved values into a model's weights, which must have the same names and shapes."""
        if not copy_weights(self.weights, weights):
            raise InputError(f"{self.url}: its tensors do not match the model's shape; {_START_OVER}")

    def restore_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        """Give an optimizer the saved moments. It keeps its own settings."""
        optimizer.load_state_dict({"state": self.moments, "param_groups": optimizer.state_dict()["param_groups"]})

    def restore_random_states(self, device: torch.device) -> None:
        """Reset torch's random generators, so that dropout goes on as in an uninterrupted run."""
        torch.set_rng_state(self.random_states["cpu"])
        if device.type == "cuda" and "cuda" in self.random_states:
            torch.cuda.set_rng_state(self.random_states["cuda"], device)


def random_states(device: torch.device) -> dict[str, Tensor]:
    """Return the states of the random generators that training on this device uses."""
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
    """Write a training loop's state and weights, with the optimizer's moments and the `random_states` if given."""
    tensors = dict(weights)
    for device, random_state in (random or {}).items():
        tensors[f"random/{device}"] = random_state
    if optimizer:
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{key}": value for key, value in moments.items()}
    header = {"state": json.dumps({"format_version": FORMAT_VERSION, **state})}
    files.write_bytes(url, save({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, header))


def load_checkpoint(url: str, run: dict[str, Any]) -> Checkpoint | None:
    """Read the checkpoint of a training run, or return None if there is none. Another run's is refused."""
    if not files.exists(url):
        return None
    tensors, header = read_tensors(url, _START_OVER)
    state = formats.check_version(json.loads(header.get("state", "{}")), FORMAT_VERSION, url)
    difference = formats.first_difference(state["run"], run)
    if difference:
        folder = url.rpartition("/")[0]
        raise InputError(f"{folder}: holds another training run ({difference}); choose another output folder")
    checkpoint = Checkpoint(url, state, weights={}, moments={}, random_states={})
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
    """Read a safetensors file's tensors and metadata. `remedy` ends the message about a damaged file."""
    try:
        data = files.read_bytes(url)
        tensors = load(data)
    except (FileNotFoundError, SafetensorError) as error:
        raise InputError(f"{url}: is missing or damaged ({error}); {remedy}") from error
    (header_size,) = struct.unpack_from("<Q", data)  # safetensors gives the header only of a local file
    return tensors, json.loads(data[8 : 8 + header_size]).get("__metadata__", {})


@torch.no_grad()
def copy_weights(stored: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> bool:
    """Copy stored tensors into a model's weights. Copy nothing, and return False, if names or shapes differ."""
    if stored.keys() != weights.keys() or any(stored[name].shape != weights[name].shape for name in weights):
        return False
    for name, weight in weights.items():
        weight.copy_(stored[name])
    return True
