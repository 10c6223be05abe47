"""Weights on disk, as safetensors: the finished model, and the state from which training resumes."""

from typing import Any

import torch
from safetensors.torch import save

from qgcore.errors import InputError
from qgcore.pivot import metadata
from qgcore.pivot.backbones.paper import random_backbone
from qgcore.pivot.backbones.pretrained import load_backbone
from qgcore.pivot.backbones.tokenizer import read_tokenizer
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.runtime.checkpoint import copy_weights, load_checkpoint, read_tensors, save_checkpoint
from qgcore.storage import files, hub

CHECKPOINT = "training.checkpoint"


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
        loaded = random_backbone(
            TransformerConfig(**about.sizes or {}), read_tokenizer(f"{folder}/{metadata.VOCABULARY}")
        )
    else:
        source = backbone or about.backbone
        loaded = load_backbone(source)
        if loaded.fingerprint() != about.backbone_fingerprint:
            remedy = f"give a copy of {about.backbone.name}"
            raise InputError(f"{source.name}: is not the backbone that {folder} fits; {remedy}")
    model = PivotModel(loaded, about.shape)
    url = f"{folder}/{metadata.WEIGHTS}"
    if not copy_weights(read_tensors(url, "copy it again")[0], model.stored()):
        raise InputError(f"{url}: its tensors do not match the model's shape; copy the whole folder again")
    return model.eval()


def save_training(folder: str, model: PivotModel, optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    save_checkpoint(f"{folder}/{CHECKPOINT}", state, model.stored(), optimizer)


def resume_training(
    folder: str, model: PivotModel, optimizer: torch.optim.Optimizer, run: dict[str, Any]
) -> dict[str, Any] | None:
    """Restore the model and optimizer, and return the saved state; None if there is none. It must be of this `run`."""
    checkpoint = load_checkpoint(f"{folder}/{CHECKPOINT}", run)
    if checkpoint is None:
        if files.exists(f"{folder}/{metadata.METADATA}"):
            raise InputError(f"{folder}: already holds a model; choose another output folder")
        return None
    checkpoint.restore_weights(model.stored())
    checkpoint.restore_optimizer(optimizer)
    return checkpoint.state
