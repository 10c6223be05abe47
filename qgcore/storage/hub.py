"""Where a model's files come from: the Hugging Face hub, a folder, or a folder on object storage."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qgcore.errors import InputError
from qgcore.storage import files

SHIPPED_NAME = "shipped"  # stands for the model of its kind that comes with the package

# Weights come as safetensors only: the other formats are pickles, which can run code.
_ENDINGS = (".json", ".safetensors", ".txt", ".model")


@dataclass(frozen=True)
class ModelRef:
    """One exact model. The revision is the hub's commit, or a digest of a folder's files."""

    name: str
    revision: str


def is_folder(name: str) -> bool:
    return "://" in name or name.startswith((".", "/", "~")) or os.path.isdir(name)


def pin(name: str, revision: str | None = None) -> ModelRef:
    """Check that a model exists, and fix its revision. Of a hub model, only the configuration is fetched."""
    if is_folder(name):
        digest = hashlib.sha256()
        fs, paths = _model_files(name)
        for path in paths:
            with fs.open(path, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return ModelRef(files.absolute(name), digest.hexdigest()[:40])
    from huggingface_hub import hf_hub_download

    with _hub_errors(name):
        return ModelRef(name, Path(hf_hub_download(name, "config.json", revision=revision)).parent.name)


def fetch(model: ModelRef) -> Path:
    """A local folder with the model's files, downloaded once."""
    from huggingface_hub import snapshot_download

    if "://" in model.name:
        folder = own_cache() / model.revision
        for path in _model_files(model.name)[1]:
            if not (copy := folder / os.path.basename(path)).exists():
                files.write_bytes(str(copy), files.read_bytes(f"{model.name}/{copy.name}"))
    elif is_folder(model.name):
        folder = Path(model.name)
    else:
        with _hub_errors(model.name):
            patterns = [f"*{ending}" for ending in _ENDINGS]
            folder = Path(
                snapshot_download(model.name, revision=model.revision, allow_patterns=patterns, ignore_patterns="*/*")
            )
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{model.name}: has no weights in safetensors format; convert them, as pickles are not loaded")
    return folder


def own_cache() -> Path:
    """For what pivotqa downloads from elsewhere than the hub."""
    from huggingface_hub import constants

    return Path(constants.HF_HOME, "pivotqa")


def _model_files(folder: str) -> tuple[files.FileSystem, list[str]]:
    fs, path = files.locate(folder)
    if not fs.isdir(path):
        raise InputError(f"{folder}: no such model folder; check the path")
    paths = sorted(name for name in fs.ls(path, detail=False) if name.endswith(_ENDINGS))
    if not any(name.endswith(".safetensors") for name in paths):
        raise InputError(f"{folder}: holds no .safetensors file; give the folder of a saved model")
    return fs, paths


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: is no folder, and the Hugging Face hub did not give a model of that name "
            f"({type(error).__name__}); check the name and the network"
        ) from error
