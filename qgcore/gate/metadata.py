"""A gate's folder, and the metadata that says what it is. This file loads without torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgcore.errors import InputError
from qgcore.storage import files, formats, hub, text_files
from qgcore.storage.hub import SHIPPED_NAME

FORMAT_VERSION = 1
METADATA, TERMS, WEIGHTS = "gate.json", "terms.json", "weights.safetensors"
PAIRS_NAME = "shipped-pairs"  # fitted on generated questions alone, so it is no gate for search queries

_SHIPPED = Path(__file__).parent / "shipped"
_SHIPPED_FOLDERS = {SHIPPED_NAME: str(_SHIPPED), PAIRS_NAME: str(_SHIPPED / "pairs")}


@dataclass(frozen=True)
class GateMetadata:
    classifier: str
    features: str
    encoder: hub.ModelRef | None
    uses_passages: bool
    threshold: float
    training: dict[str, Any]


def folder_of(gate: str) -> str:
    return _SHIPPED_FOLDERS.get(gate, gate)


def write_metadata(folder: str, about: GateMetadata) -> None:
    files.write_json(f"{folder}/{METADATA}", {"format_version": FORMAT_VERSION, **asdict(about)})


def read_metadata(gate: str) -> GateMetadata:
    url = f"{folder_of(gate)}/{METADATA}"
    if not files.exists(url):
        raise InputError(f"{gate}: is no gate (no {METADATA}); give a folder written by `gate train`")
    stored = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    del stored["format_version"]
    try:
        encoder = stored.pop("encoder")
        return GateMetadata(encoder=encoder and hub.ModelRef(**encoder), **stored)
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the gate again") from error
