"""A trained generator's folder, and the metadata that says what it is. This file loads without torch."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from qgcore.errors import InputError
from qgcore.pivot.settings import ModelShape
from qgcore.runtime.model_folder import GENERATOR
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1
METADATA = GENERATOR.metadata
WEIGHTS = GENERATOR.weights
VOCABULARY = "tokenizer.json"  # of a model on the paper's backbone
BACKBONE_PATH = "backbone.path"  # where this machine has a backbone that is a local folder. pivot.json holds no path

BASE_NAME = "base"
SMALL_NAME = "small"
_SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_FOLDERS = {
    hub.SHIPPED_NAME: str(_SHIPPED / BASE_NAME),
    BASE_NAME: str(_SHIPPED / BASE_NAME),
    SMALL_NAME: str(_SHIPPED / SMALL_NAME),
}
SHIPPED_BEAMS = {hub.SHIPPED_NAME: 1, SMALL_NAME: 2}  # `base` is `shipped` with the wider search of any other model


@dataclass(frozen=True)
class ModelMetadata:
    """The content of pivot.json.

    A model on the paper's backbone names no backbone: its folder holds every weight and the vocabulary.
    """

    backbone: hub.ModelRef | None
    backbone_fingerprint: str | None
    shape: ModelShape
    training: dict[str, Any]  # the summary of the last training run
    sizes: dict[str, Any] | None = None  # the `TransformerConfig` of the paper's backbone


def is_shipped(model: str) -> bool:
    """Tell whether a name means a shipped generator. The user's own in a folder `base` or `small` comes first."""
    if model != hub.SHIPPED_NAME and Path(model, METADATA).exists():
        return False
    return model in SHIPPED_FOLDERS


def folder_of(model: str) -> str:
    """Return a generator's folder. A shipped one is wherever this process has the package installed."""
    return SHIPPED_FOLDERS[model] if is_shipped(model) else model


def public_name(model: str) -> str:
    """Name a generator or its backbone as `hub.public_name` does. A shipped one keeps its name."""
    return model if is_shipped(model) else hub.public_name(model)


def write_metadata(folder: str, metadata: ModelMetadata) -> None:
    """Write pivot.json. The path of a local backbone goes into a file of its own, so that this one can be shared."""
    backbone = metadata.backbone
    if backbone:
        name = public_name(backbone.name)
        if name.startswith("./"):
            files.write_json(f"{folder}/{BACKBONE_PATH}", backbone.name)
        metadata = replace(metadata, backbone=replace(backbone, name=name))
    files.write_json(f"{folder}/{METADATA}", {"format_version": FORMAT_VERSION, **asdict(metadata)})


def read_metadata(folder: str) -> ModelMetadata:
    """Read a generator's pivot.json. A local backbone is named by its full path, if the folder has that."""
    url = f"{folder}/{METADATA}"
    if not files.exists(url):
        raise InputError(f"{folder}: is no question generator (no {METADATA}); give a folder written by `model train`")
    stored = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    try:
        shape = ModelShape(**stored["shape"] | {"distance_edges": tuple(stored["shape"]["distance_edges"])})
        backbone = _locate_backbone(hub.ModelRef(**stored["backbone"]), folder) if stored["backbone"] else None
        sizes = None if backbone else stored["sizes"]
        return ModelMetadata(backbone, stored["backbone_fingerprint"], shape, stored["training"], sizes)
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the model again") from error


def _locate_backbone(backbone: hub.ModelRef, folder: str) -> hub.ModelRef:
    url = f"{folder}/{BACKBONE_PATH}"
    if backbone.name.startswith("./") and files.exists(url):
        return replace(backbone, name=str(text_files.read_json(url)))
    return backbone
