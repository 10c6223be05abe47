"""The fingerprints that a reader keeps of the text it was trained on, and refusing a test set that overlaps them."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from qgcore.datasets.overlap import Fingerprints, require_no_overlap
from qgcore.errors import InputError, PivotQAError
from qgcore.progress import log
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1
TRAINING_TEXT = "training-text.json"  # JSON, so that it travels with the model wherever that is fetched from


@dataclass
class TrainingText:
    """Fingerprints of the contexts that trained a reader's weights, and of those that chose its threshold."""

    trained_on: Fingerprints = field(default_factory=lambda: Fingerprints.of([]))
    held_out: Fingerprints = field(default_factory=lambda: Fingerprints.of([]))

    @classmethod
    def load(cls, source: hub.ModelRef) -> Self | None:
        """Load a model's record, or return None if it has none, as with a model that pivotqa did not train."""
        url = str(hub.fetch(source) / TRAINING_TEXT)
        if not files.exists(url):
            return None
        stored = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
        try:
            parts = [base64.b64decode(stored[name]) for name in ("trained_on", "held_out")]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{url}: is damaged ({error}); copy the reader again") from error
        return cls(*(Fingerprints.from_bytes(part, url) for part in parts))

    def save(self, folder: str) -> None:
        """Write the record in a reader's folder."""
        parts = {name: base64.b64encode(part.to_bytes()).decode() for name, part in vars(self).items()}
        files.write_json(f"{folder}/{TRAINING_TEXT}", {"format_version": FORMAT_VERSION, **parts})

    def add_training(self, contexts: Iterable[str]) -> None:
        """Record contexts that the weights learn from."""
        self.trained_on = Fingerprints.merge([self.trained_on, Fingerprints.of(contexts)])

    def add_teacher(self, teacher: hub.ModelRef) -> None:
        """Record the contexts that a teacher was trained on, since its labels may pass on what it knows of them."""
        if teacher.revision in hub.DEFAULT_REVISIONS.values():  # these have no record, so they need not be fetched
            return
        try:
            is_found = hub.pin(teacher.name, teacher.revision).revision == teacher.revision
        except PivotQAError:
            is_found = False
        if not is_found:
            problem = "the teacher that labelled the corpus is gone or has changed"
            log.warning("%s: %s, so test sets will not be checked against its training text", teacher.name, problem)
            return
        record = TrainingText.load(teacher)
        if record:
            self.trained_on = Fingerprints.merge([self.trained_on, record.trained_on])

    def add_held_out(self, contexts: Iterable[str]) -> None:
        """Record contexts on which a threshold is chosen."""
        self.held_out = Fingerprints.merge([self.held_out, Fingerprints.of(contexts)])


def require_unseen(
    source: hub.ModelRef, tests: Mapping[str, Iterable[str]], remedy: str, *, include_held_out: bool = True
) -> None:
    """Refuse test sets, given as contexts by name, that share passages with a model's recorded training text."""
    record = TrainingText.load(source)
    if record is None:
        log.info("%s: has no record of its training text, so overlap with it is not checked", source.name)
        return
    seen = Fingerprints.merge([record.trained_on, record.held_out]) if include_held_out else record.trained_on
    require_no_overlap(seen, tests, f"the training text of {source.name}", remedy)
