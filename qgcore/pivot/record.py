"""A trained generator's folder, and the record in it of what it is. This file loads without torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgcore import files, formats, hub
from qgcore.errors import InputError
from qgcore.pivot.settings import ModelShape

FORMAT_VERSION = 1
RECORD, WEIGHTS, VOCABULARY = "pivot.json", "weights.safetensors", "tokenizer.json"
SHIPPED_NAME, SHIPPED = "shipped", str(Path(__file__).parent / "shipped")


@dataclass(frozen=True)
class ModelRecord:
    """A model on the paper's backbone names none: its folder holds every weight and the vocabulary."""

    backbone: hub.ModelRef | None
    backbone_fingerprint: str | None
    shape: ModelShape
    training: dict[str, Any]
    sizes: dict[str, Any] | None = None  # of the paper's backbone


def folder_of(model: str) -> str:
    """The shipped model is wherever this process has the package installed."""
    return SHIPPED if model == SHIPPED_NAME else model


def write_record(folder: str, record: ModelRecord) -> None:
    files.write_json(f"{folder}/{RECORD}", {"format_version": FORMAT_VERSION, **asdict(record)})


def read_record(folder: str) -> ModelRecord:
    url = f"{folder}/{RECORD}"
    if not files.exists(url):
        raise InputError(f"{folder}: is no question generator (no {RECORD}); give a folder written by `model train`")
    stored = formats.checked(files.read_json(url), FORMAT_VERSION, url)
    try:
        shape = ModelShape(**stored["shape"] | {"distance_edges": tuple(stored["shape"]["distance_edges"])})
        backbone = hub.ModelRef(**stored["backbone"]) if stored["backbone"] else None
        sizes = None if backbone else stored["sizes"]
        return ModelRecord(backbone, stored["backbone_fingerprint"], shape, stored["training"], sizes)
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the model again") from error
