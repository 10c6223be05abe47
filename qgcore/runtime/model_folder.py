"""The rule for a training command's output folder: what it may replace, and how a new model takes an old one's place.

This file loads without torch.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from qgcore.errors import InputError
from qgcore.storage import files, formats, outputs, text_files

_STAGING = ".new-model"
_STAGED_NAMES = ".names.json"  # written once the staged model is complete
_LARGEST_HEADER = 100_000_000  # the safetensors format allows no more

# The files by which other tools' models are recognised, and which transformers would load along with ours.
_MODEL_PATTERNS = (
    *("*.safetensors", "*.safetensors.index.json", "pytorch_model*.bin", "config.json", "adapter_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "*.model"),
)
_CORPUS_WORK = ".pivotqa"
_CORPUS_FILES = ("manifest.json", "report.html", "DATACARD.md", "README.md")
_CORPUS_TABLES = ("paragraphs", "pairs", "rejected")


@dataclass(frozen=True)
class ModelKind:
    """The names of the files that one training command writes."""

    name: str
    metadata: str
    checkpoint: str | None
    weights: str
    other_files: tuple[str, ...]

    @property
    def file_names(self) -> set[str]:
        return {name for name in (self.metadata, self.checkpoint, self.weights, *self.other_files) if name}


READER = ModelKind(
    name="reader",
    metadata="reader.json",
    checkpoint="reader.checkpoint",
    weights="model.safetensors",
    other_files=("config.json", "tokenizer.json", "tokenizer_config.json", "training-text.json"),
)
GENERATOR = ModelKind(
    "generator", "pivot.json", "training.checkpoint", "weights.safetensors", ("tokenizer.json", "backbone.path")
)
GATE = ModelKind("gate", "gate.json", None, "weights.safetensors", ("terms.json", "gate-encoder"))
KINDS = (READER, GENERATOR, GATE)


class ModelFolder:
    """The output folder of one training run. Creating it refuses a folder that holds other work.

    `run` holds all that decides the model, as JSON, and is what the run's checkpoints store. `fingerprint`, by default
    its digest, belongs in the metadata as `training.fingerprint`. `inputs` names the run's files and models.

        folder = ModelFolder(output, GATE, run, inputs=[labels], overwrite=overwrite)
        if folder.finished is None:
            folder.start()
            ...  # train, and save the model in folder.staging
            folder.publish()
    """

    def __init__(
        self,
        url: str,
        kind: ModelKind,
        run: dict[str, Any],
        *,
        inputs: Iterable[str | None],
        overwrite: bool,
        fingerprint: str | None = None,
    ) -> None:
        url = files.absolute(url)
        self.url = url
        self.staging = f"{url}/{_STAGING}"
        self.fingerprint = fingerprint or formats.digest(run)
        self._kind = kind
        sources = [source for source in inputs if source]
        outputs.require_distinct(sources, [url])
        if files.exists(url) and not files.is_folder(url):
            raise InputError(f"{url}: is a file, not a folder; choose another output")
        if files.exists(f"{self.staging}/{_STAGED_NAMES}"):  # an earlier run was killed while it published
            self._swap()

        names = set(files.listing(url))
        self._checkpoint_conflict = self._compare_checkpoint(run) if kind.checkpoint in names else None
        self.resumes = kind.checkpoint in names and not self._checkpoint_conflict
        training = self._stored_training(names)
        is_finished = kind.weights in names and training.get("fingerprint") == self.fingerprint
        self.finished = training if is_finished else None  # the stored summary, if the folder holds this very model
        if is_finished:
            return
        for name in kind.file_names.union(_pivotqa_names(url)):
            outputs.require_distinct(sources, [f"{url}/{name}"])
            if any(outputs.is_inside(source, f"{url}/{name}") for source in sources):
                raise InputError(f"{url}/{name}: holds an input, and would be replaced; choose another output")
        self._refuse_other_work(names, _changed_setting(training, run), overwrite=overwrite)

    def start(self) -> None:
        """Check that the folder can be written, and drop another run's unfinished work. A finished model stays."""
        files.require_writable(self.url)
        if not self.resumes:
            files.remove(self.staging)
        if self._checkpoint_conflict:
            files.remove_file(f"{self.url}/{self._kind.checkpoint}")

    def publish(self) -> None:
        """Put the complete model in `staging` in the place of whatever pivotqa wrote before, checkpoints included."""
        new = _files_below(self.staging)
        old = set(_pivotqa_names(self.url))
        for subfolder in {name.partition("/")[0] for name in new if "/" in name}:
            old.discard(subfolder)  # a repeated swap would remove the new files along with it
            old |= {f"{subfolder}/{name}" for name in _files_below(f"{self.url}/{subfolder}")}
        names = {"new": sorted(new, key=_arrival_order), "old": sorted(old - new)}
        files.write_json(f"{self.staging}/{_STAGED_NAMES}", names)
        self._swap()

    def _swap(self) -> None:
        """Move the staged files in. Each step can be repeated, and nothing loads the folder until the last is done."""
        names = text_files.read_json(f"{self.staging}/{_STAGED_NAMES}")
        if any(".." in name.split("/") or not name.strip("./") for name in names["new"] + names["old"]):
            raise InputError(f"{self.staging}: names files outside the model's folder; delete it")
        waiting = [name for name in names["new"] if files.exists(f"{self.staging}/{name}")]
        for name in sorted({*waiting, *names["old"]}, key=_arrival_order, reverse=True):
            files.remove(f"{self.url}/{name}")
        for name in waiting:
            files.move_once(f"{self.staging}/{name}", f"{self.url}/{name}")
        files.remove(self.staging)

    def _stored_training(self, names: set[str]) -> dict[str, Any]:
        if self._kind.metadata not in names:
            return {}
        try:
            return dict(text_files.read_json(f"{self.url}/{self._kind.metadata}")["training"])
        except (ValueError, KeyError, TypeError):  # damaged metadata is not known to be this run's
            return {}

    def _compare_checkpoint(self, run: dict[str, Any]) -> str | None:
        """Describe the folder's checkpoint, unless this run wrote it."""
        state = checkpoint_state(f"{self.url}/{self._kind.checkpoint}")
        if "run" not in state:
            return "a damaged checkpoint"
        difference = formats.first_difference(state["run"], run)
        return f"another training run ({difference})" if difference else None

    def _refuse_other_work(self, names: set[str], change: str, *, overwrite: bool) -> None:
        kinds = _kinds_among(names)
        known = {name for kind in kinds for name in kind.file_names}
        foreign = {name for name in names - known if name in self._kind.file_names or _is_model_file(name)}
        replaced = foreign & self._kind.file_names
        if replaced and foreign != replaced:
            raise InputError(
                f"{self.url}: holds a model that pivotqa did not write, whose {min(foreign - replaced)} would be left "
                "beside the new one; choose another output, or remove that model"
            )
        if overwrite:
            return
        if replaced or any(name.endswith((".safetensors", ".bin")) for name in foreign):
            raise outputs.already_exists(self.url, f"a model or file that pivotqa did not write ({min(foreign)})")
        if _is_corpus(names):
            raise outputs.already_exists(self.url, "a corpus")
        if self._checkpoint_conflict:
            raise outputs.already_exists(self.url, self._checkpoint_conflict)
        if self.resumes:  # a run that has begun was allowed to replace an older model of its kind
            kinds.remove(self._kind)
        if kinds:
            state = "a" if kinds[0].metadata in names else "an unfinished"
            raise outputs.already_exists(self.url, f"{state} {kinds[0].name} from another training run{change}")


def checkpoint_state(url: str) -> dict[str, Any]:
    """Read a training loop's state from a checkpoint's header. It is empty if the file is missing or damaged."""
    try:
        size = int.from_bytes(files.read_bytes(url, 0, 8), "little")
        header = json.loads(files.read_bytes(url, 8, 8 + min(size, _LARGEST_HEADER)))
        return dict(json.loads(header["__metadata__"]["state"]))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _changed_setting(training: dict[str, Any], run: dict[str, Any]) -> str:
    """Name, in brackets, a number that differs. Names are not compared, since a run holds digests in their place."""
    for name, stored in training.get("settings", {}).items():
        if name in run and isinstance(stored, int | float) and stored != run[name]:
            return f" ({name} was {stored} and is now {run[name]})"
    return ""


def _kinds_among(names: set[str]) -> list[ModelKind]:
    return [kind for kind in KINDS if kind.metadata in names or kind.checkpoint in names]


def _is_corpus(names: set[str]) -> bool:
    return _CORPUS_WORK in names or {"manifest.json", "paragraphs"} <= names


def _is_model_file(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _MODEL_PATTERNS)


def _arrival_order(name: str) -> tuple[bool, bool]:
    """Rank a file. Those that make a folder look whole sort last, so that they leave first and arrive last."""
    markers = {"manifest.json", *(kind.metadata for kind in KINDS)}
    return name in markers, name == "config.json"


def _files_below(folder: str) -> set[str]:
    return {url.removeprefix(f"{files.absolute(folder)}/") for url in files.walk(folder)}


def _pivotqa_names(folder: str) -> list[str]:
    """List what pivotqa's commands wrote in a folder."""
    names = set(files.listing(folder))
    written = {name for kind in _kinds_among(names) for name in kind.file_names} & names
    if _is_corpus(names):
        written |= {_CORPUS_WORK, *_CORPUS_FILES} & names
        for table in _CORPUS_TABLES:
            shards = files.list_names(f"{folder}/{table}")
            only_shards = shards and all(name.endswith(".parquet") for name in shards)
            written |= {table} if only_shards else {f"{table}/{name}" for name in shards if name.endswith(".parquet")}
    return sorted(written)
