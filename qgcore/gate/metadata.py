"""A gate's folder, and the metadata that says what it is. This file loads without torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgcore.errors import InputError
from qgcore.runtime.model_folder import GATE
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1
TERMS = "terms.json"
ENCODER_COPY = "gate-encoder"  # a folder within the gate's, for an encoder that is not on the hub
PAIRS_NAME = "shipped-pairs"  # fitted on generated questions alone, so it is no gate for search queries

_SHIPPED = Path(__file__).parent / "shipped"
_SHIPPED_FOLDERS = {hub.SHIPPED_NAME: str(_SHIPPED), PAIRS_NAME: str(_SHIPPED / "pairs")}


@dataclass(frozen=True)
class GateMetadata:
    """The content of a gate's gate.json."""

    classifier: str
    features: str
    encoder: hub.ModelRef | None
    uses_passages: bool
    threshold: float
    training: dict[str, Any]


def folder_of(gate: str) -> str:
    """Return the folder of a gate, which may be given by the name of a shipped one."""
    return _SHIPPED_FOLDERS.get(gate, gate)


def write_metadata(folder: str, metadata: GateMetadata) -> None:
    """Write a gate's gate.json."""
    files.write_json(f"{folder}/{GATE.metadata}", {"format_version": FORMAT_VERSION, **asdict(metadata)})


def read_metadata(gate: str) -> GateMetadata:
    """Read a gate's gate.json, and locate the encoder if the gate holds its own copy."""
    folder = folder_of(gate)
    url = f"{folder}/{GATE.metadata}"
    if not files.exists(url):
        raise InputError(f"{gate}: is no gate (no {GATE.metadata}); give a folder written by `gate train`")
    stored = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    del stored["format_version"]
    try:
        encoder = stored.pop("encoder")
        if encoder and encoder["name"] == f"./{ENCODER_COPY}":
            encoder["name"] = files.absolute(f"{folder}/{ENCODER_COPY}")
        return GateMetadata(encoder=hub.ModelRef(**encoder) if encoder else None, **stored)
    except (KeyError, TypeError) as error:
        raise InputError(f"{url}: is damaged ({error}); copy the gate again") from error
