"""A trained generator's folder, and the record in it of what it is. This file loads without torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgcore import files, formats, hub
from qgcore.errors import InputError
from qgcore.pivot.settings import AdapterShape

FORMAT_VERSION = 1
RECORD, WEIGHTS = "pivot.json", "weights.safetensors"
SHIPPED = str(Path(__file__).parent / "shipped")


@dataclass(frozen=True)
class ModelRecord:
    backbone: hub.ModelRef
    backbone_fingerprint: str
    shape: AdapterShape
    training: dict[str, Any]


def write_record(folder: str, record: ModelRecord) -> None:
    files.write_json(f"{folder}/{RECORD}", {"format_version": FORMAT_VERSION, "kind": "pretrained", **asdict(record)})


def read_record(folder: str) -> ModelRecord:
    url = f"{folder}/{RECORD}"
    if not files.exists(url):
        raise InputError(f"{folder}: is no question generator (no {RECORD}); give a folder written by `model train`")
    stored = formats.checked(files.read_json(url), FORMAT_VERSION, url)
    try:
        shape = AdapterShape(**stored["shape"] | {"distance_edges": tuple(stored["shape"]["distance_edges"])})
        return ModelRecord(
            hub.ModelRef(**stored["backbone"]), stored["backbone_fingerprint"], shape, stored["training"]
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the model again") from error
