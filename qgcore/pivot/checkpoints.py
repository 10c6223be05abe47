"""Saving a trained generator to its folder, and loading it. The weights are safetensors."""

from safetensors.torch import save

from qgcore.errors import InputError
from qgcore.pivot.metadata import VOCABULARY, WEIGHTS, ModelMetadata, read_metadata, write_metadata
from qgcore.pivot.model.backbones import Backbone, load_t5, random_backbone
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.runtime.checkpoint import copy_weights, read_tensors
from qgcore.runtime.encoders import read_tokenizer
from qgcore.storage import files, hub


def save_model(folder: str, model: PivotModel, metadata: ModelMetadata) -> None:
    """Write the trained weights in float16, the vocabulary if the model has its own, and the metadata."""
    weights = {}
    for name, tensor in model.stored_tensors().items():
        stored = tensor.half() if tensor.is_floating_point() else tensor
        weights[name] = stored.detach().cpu()
    files.write_bytes(f"{folder}/{WEIGHTS}", save(weights))
    save_vocabulary(folder, model)
    write_metadata(folder, metadata)


def save_vocabulary(folder: str, model: PivotModel) -> None:
    """Write the tokenizer of a model on the paper's backbone. A pretrained backbone brings its own."""
    if model.network.config.from_scratch:
        files.write_bytes(f"{folder}/{VOCABULARY}", model.tokenizer.to_str().encode())


def load_model(folder: str, backbone: hub.ModelRef | None = None) -> PivotModel:
    """Load a generator on the CPU, in float32. `backbone` says where else to find the T5 that it was trained on."""
    metadata = read_metadata(folder)
    model = PivotModel(_load_backbone(folder, metadata, backbone), metadata.shape)
    url = f"{folder}/{WEIGHTS}"
    weights, _ = read_tensors(url, "copy it again")
    if not copy_weights(weights, model.stored_tensors()):
        raise InputError(f"{url}: its tensors do not match the model's shape; copy the whole folder again")
    return model.eval()


def _load_backbone(folder: str, metadata: ModelMetadata, copy: hub.ModelRef | None) -> Backbone:
    if metadata.backbone is None:  # the model's file then replaces all of these weights
        return random_backbone(TransformerConfig(**metadata.sizes or {}), read_tokenizer(f"{folder}/{VOCABULARY}"))
    source = copy or metadata.backbone
    if hub.is_folder(source.name) and not files.is_folder(source.name):
        raise InputError(f"{source.name}: is missing, and {folder} was trained on it; give a copy with --backbone")
    backbone = load_t5(source)
    if backbone.fingerprint() != metadata.backbone_fingerprint:
        remedy = f"give a copy of {metadata.backbone.name}"
        raise InputError(f"{source.name}: is not the backbone that {folder} fits; {remedy}")
    return backbone
