"""Weights on disk, as safetensors: the finished model, and the state from which training resumes."""

import json
import struct
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from qgcore.errors import InputError
from qgcore.pivot import metadata
from qgcore.pivot.backbones.backbone import read_tokenizer
from qgcore.pivot.backbones.pretrained import load_backbone
from qgcore.pivot.model.layers import Sizes
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.storage import files, formats, hub

CHECKPOINT = "training.checkpoint"
CHECKPOINT_VERSION = 1


def save_model(folder: str, model: PivotModel, about: metadata.ModelMetadata) -> None:
    weights = {name: (w.half() if w.is_floating_point() else w).detach().cpu() for name, w in model.stored().items()}
    files.write_bytes(f"{folder}/{metadata.WEIGHTS}", save(weights))
    metadata.write_metadata(folder, about)


def save_vocabulary(folder: str, model: PivotModel) -> None:
    """A pretrained backbone brings its own."""
    if model.network.sizes.from_scratch:
        files.write_bytes(f"{folder}/{metadata.VOCABULARY}", model.tokenizer.to_str().encode())


def load_model(folder: str, backbone: hub.ModelRef | None = None) -> PivotModel:
    """`backbone` says where else to find the weights that an adapter was trained on."""
    about = metadata.read_metadata(folder)
    if about.backbone is None:
        from qgcore.pivot.backbones.paper import random_backbone  # sentencepiece loads only for this backbone

        loaded = random_backbone(Sizes(**about.sizes or {}), read_tokenizer(f"{folder}/{metadata.VOCABULARY}"))
    else:
        source = backbone or about.backbone
        loaded = load_backbone(source)
        if loaded.fingerprint() != about.backbone_fingerprint:
            remedy = f"give a copy of {about.backbone.name}"
            raise InputError(f"{source.name}: is not the backbone that {folder} fits; {remedy}")
    model = PivotModel(loaded, about.shape)
    url = f"{folder}/{metadata.WEIGHTS}"
    _set_adapter(model, _read(url)[0], url)
    return model.eval()


def save_checkpoint(folder: str, model: PivotModel, optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    """One file, so that a kill at any moment leaves a whole checkpoint."""
    tensors = {name: weight.detach().cpu() for name, weight in model.stored().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{key}": value.cpu() for key, value in moments.items()}
    header = {"state": json.dumps({"format_version": CHECKPOINT_VERSION, **state})}
    files.write_bytes(f"{folder}/{CHECKPOINT}", save(tensors, header))


def load_checkpoint(
    folder: str, model: PivotModel, optimizer: torch.optim.Optimizer, run: dict[str, Any]
) -> dict[str, Any] | None:
    """Restore the model and optimizer, and return the saved state; None if there is none. It must be of this `run`."""
    url = f"{folder}/{CHECKPOINT}"
    if not files.exists(url):
        if files.exists(f"{folder}/{metadata.METADATA}"):
            raise InputError(f"{folder}: already holds a model; choose another output folder")
        return None
    tensors, header = _read(url)
    state = formats.checked(json.loads(header.get("state", "{}")), CHECKPOINT_VERSION, url)
    if difference := formats.first_difference(state["run"], run):
        raise InputError(f"{folder}: holds another training run ({difference}); choose another output folder")
    moments: dict[int, dict[str, Tensor]] = {}
    for name in [name for name in tensors if name.startswith("optimizer/")]:
        _, index, key = name.split("/")
        moments.setdefault(int(index), {})[key] = tensors.pop(name)
    _set_adapter(model, tensors, url)
    optimizer.load_state_dict({"state": moments, "param_groups": optimizer.state_dict()["param_groups"]})
    return state


def _read(url: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        data = files.read_bytes(url)
        tensors = load(data)
    except (FileNotFoundError, SafetensorError) as error:
        raise InputError(f"{url}: is missing or damaged ({error}); copy it again") from error
    (size,) = struct.unpack_from("<Q", data)  # safetensors gives the header only of a local file
    return tensors, json.loads(data[8 : 8 + size]).get("__metadata__", {})


def _set_adapter(model: PivotModel, weights: dict[str, Tensor], url: str) -> None:
    if {name: w.shape for name, w in weights.items()} != {name: w.shape for name, w in model.stored().items()}:
        raise InputError(f"{url}: its tensors do not match the model's shape; copy the whole folder again")
    model.load_state_dict(weights, strict=False)
