"""Where a model's files come from: the Hugging Face hub, a folder, or a folder on object storage."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hf  # it loads its parts only when they are used
from huggingface_hub import constants

from qgcore.errors import InputError
from qgcore.redaction import redact
from qgcore.storage import files
from qgcore.storage.locations import base_name
from qgcore.storage.retries import http_status, retried

SHIPPED_NAME = "shipped"  # stands for the model of its kind that comes with the package

# The commits of the models that pivotqa uses unless told otherwise, and with which its figures were measured.
DEFAULT_REVISIONS = {
    "distilbert/distilbert-base-cased-distilled-squad": "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
    "deepset/tinyroberta-squad2": "12b287c9df677e28b07f0a023850dba68c997dbf",
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "google/flan-t5-small": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}

# Weights come as safetensors only: the other formats are pickles, which can run code.
_ENDINGS = (".json", ".safetensors", ".txt", ".model")


@dataclass(frozen=True)
class ModelRef:
    """One exact model. The revision is the hub's commit, or a digest of a folder's files."""

    name: str
    revision: str


def is_folder(name: str) -> bool:
    """Tell whether a model's name is a folder's, and not a hub repository's."""
    return "://" in name or name.startswith((".", "/", "~")) or files.is_folder(name)


def public_name(name: str) -> str:
    """Name a model in metadata that may be published, with no local path or secret. A local folder becomes "./NAME"."""
    if not is_folder(name):
        return name
    url = files.absolute(name)
    return redact(url) if "://" in url else f"./{base_name(url)}"


def pin(name: str, usual_revision: str | None = None) -> ModelRef:
    """Check that a model exists, and fix its revision. Of a hub model, only the configuration is fetched.

    That revision is the one after an @ in the name, or else `usual_revision`, or the default's, or the newest.
    """
    if is_folder(name):
        digest = hashlib.sha256()
        for url in _model_files(name):
            with files.open_bytes(url) as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]
        return ModelRef(files.absolute(name), digest.hexdigest()[:40])
    repository, _, named_revision = name.partition("@")
    revision = named_revision or usual_revision or DEFAULT_REVISIONS.get(repository)
    config = _ask_hub(name, lambda: hf.hf_hub_download(repository, "config.json", revision=revision))
    return ModelRef(repository, config.parent.name)


def pin_folder(name: str, folder: str) -> ModelRef:
    """Pin a model that pivotqa trained. A shipped one keeps that name, since each worker has it in another place."""
    pinned = pin(files.absolute(folder))
    return ModelRef(name, pinned.revision) if name != folder else pinned


def fetch(model: ModelRef) -> Path:
    """Return a local folder with the model's files, which are downloaded once."""
    if "://" in model.name:
        folder = cache_folder() / model.revision
        for url in _model_files(model.name):
            copy = folder / os.path.basename(url)
            if not copy.exists():
                files.write_bytes(str(copy), files.read_bytes(url))
    elif is_folder(model.name):
        folder = Path(model.name)
        if not folder.is_dir():
            raise InputError(f"{model.name}: no such model folder; check the path")
    else:
        folder = _ask_hub(model.name, lambda: _snapshot(model))
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{model.name}: has no weights in safetensors format; convert them, as pickles are not loaded")
    return folder


def cache_folder() -> Path:
    """Return the folder for what pivotqa downloads from elsewhere than the hub."""
    return Path(constants.HF_HOME, "pivotqa")


def _model_files(folder: str) -> list[str]:
    if not files.is_folder(folder):
        raise InputError(f"{folder}: no such model folder; check the path")
    names = [name for name in files.listing(folder) if name.endswith(_ENDINGS)]
    if not any(name.endswith(".safetensors") for name in names):
        raise InputError(f"{folder}: holds no .safetensors file; give the folder of a saved model")
    return [f"{folder}/{name}" for name in names]


def _snapshot(model: ModelRef) -> str:
    patterns = [f"*{ending}" for ending in _ENDINGS]
    folder = hf.snapshot_download(model.name, revision=model.revision, allow_patterns=patterns, ignore_patterns="*/*")
    if not any(Path(folder).glob("*.safetensors")) and not constants.HF_HUB_OFFLINE:
        # A failing hub makes the client hand back whatever its cache holds. This raises the failure.
        listed = hf.HfApi().model_info(model.name, revision=model.revision).siblings or []
        if any(file.rfilename.endswith(".safetensors") and "/" not in file.rfilename for file in listed):
            raise ConnectionError("the hub did not send the weights")
    return folder


def _ask_hub(name: str, request: Callable[[], str]) -> Path:
    """Make a request of the hub. Only its own "no" is bad input, and any other failure is retried."""

    def attempt() -> str:
        try:
            return request()
        except (OSError, ValueError) as error:
            statuses = http_status(error), http_status(error.__cause__ or error)
            refused = isinstance(error, ValueError) and not isinstance(error, OSError)
            if refused or {401, 403, 404} & set(statuses) or constants.HF_HUB_OFFLINE:
                source = "cache (HF_HUB_OFFLINE is set)" if constants.HF_HUB_OFFLINE else "hub"
                raise InputError(
                    f"{name}: is no folder, and the Hugging Face {source} has no model of that name and revision "
                    f"({type(error).__name__}); check the name"
                ) from error
            if isinstance(error, FileNotFoundError):  # the client's word for "no answer, and not in the cache"
                raise error.__cause__ or ConnectionError(str(error)) from None
            raise

    return Path(retried(f"{name} on the Hugging Face hub", attempt))
