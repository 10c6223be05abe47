"""A trained generator's folder, and the metadata that says what it is. This file loads without torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgcore.errors import InputError
from qgcore.pivot.settings import ModelShape
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1
METADATA, WEIGHTS, VOCABULARY = "pivot.json", "weights.safetensors", "tokenizer.json"
SHIPPED = str(Path(__file__).parent / "shipped")
BASE_NAME = "base"
SHIPPED_FOLDERS = {hub.SHIPPED_NAME: SHIPPED, BASE_NAME: str(Path(SHIPPED, BASE_NAME))}


@dataclass(frozen=True)
class ModelMetadata:
    """A model on the paper's backbone names none: its folder holds every weight and the vocabulary."""

    backbone: hub.ModelRef | None
    backbone_fingerprint: str | None
    shape: ModelShape
    training: dict[str, Any]
    sizes: dict[str, Any] | None = None  # of the paper's backbone


def is_shipped(model: str) -> bool:
    """A generator of the user's own in a folder named `base` goes before the shipped one of that name."""
    return model in SHIPPED_FOLDERS and not (model == BASE_NAME and Path(model, METADATA).exists())


def folder_of(model: str) -> str:
    """A shipped model is wherever this process has the package installed."""
    return SHIPPED_FOLDERS[model] if is_shipped(model) else model


def write_metadata(folder: str, about: ModelMetadata) -> None:
    files.write_json(f"{folder}/{METADATA}", {"format_version": FORMAT_VERSION, **asdict(about)})


def read_metadata(folder: str) -> ModelMetadata:
    url = f"{folder}/{METADATA}"
    if not files.exists(url):
        raise InputError(f"{folder}: is no question generator (no {METADATA}); give a folder written by `model train`")
    stored = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    try:
        shape = ModelShape(**stored["shape"] | {"distance_edges": tuple(stored["shape"]["distance_edges"])})
        backbone = hub.ModelRef(**stored["backbone"]) if stored["backbone"] else None
        sizes = None if backbone else stored["sizes"]
        return ModelMetadata(backbone, stored["backbone_fingerprint"], shape, stored["training"], sizes)
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the model again") from error
