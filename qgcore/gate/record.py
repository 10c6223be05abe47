"""A gate's folder, and the record in it of what it is. This file loads without torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgcore import files, formats, hub
from qgcore.errors import InputError
from qgcore.pivot.record import SHIPPED_NAME

FORMAT_VERSION = 1
RECORD, TERMS, WEIGHTS = "gate.json", "terms.json", "weights.safetensors"


@dataclass(frozen=True)
class GateRecord:
    classifier: str
    features: str
    encoder: hub.ModelRef | None
    uses_passages: bool
    threshold: float
    training: dict[str, Any]


def folder_of(gate: str) -> str:
    return str(Path(__file__).parent / "shipped") if gate == SHIPPED_NAME else gate


def write_record(folder: str, record: GateRecord) -> None:
    files.write_json(f"{folder}/{RECORD}", {"format_version": FORMAT_VERSION, **asdict(record)})


def read_record(gate: str) -> GateRecord:
    url = f"{folder_of(gate)}/{RECORD}"
    if not files.exists(url):
        raise InputError(f"{gate}: is no gate (no {RECORD}); give a folder written by `gate train`")
    stored = formats.checked(files.read_json(url), FORMAT_VERSION, url)
    del stored["format_version"]
    try:
        encoder = stored.pop("encoder")
        return GateRecord(encoder=encoder and hub.ModelRef(**encoder), **stored)
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the gate again") from error
