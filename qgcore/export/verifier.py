"""The reader that tells whether a passage other than a pair's own answers its question."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from qgcore.export.formats import Row
from qgcore.metrics.language import is_foreign
from qgcore.pairs.filters.foreign import knows_only_english
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage import hub

if TYPE_CHECKING:
    from qgcore.reader.model import Reader


class Reading(NamedTuple):
    """The best answer that a passage gives."""

    answer: str
    margin: float  # by how many logits the reader prefers it to no answer


class PassageVerifier:
    """A reader that can abstain. It loads at its first use, since an export may have no passage to check."""

    def __init__(self, model: str | None, device: str) -> None:
        self._model = hub.pin(model) if model else None  # so that a wrong name is refused at once
        self._device = device

    def can_judge(self, pair: Row) -> bool:
        """Tell whether the reader knows a pair's language."""
        is_english_only = self._model is None or knows_only_english(self._model)
        return not (is_english_only and is_foreign(pair["context"]))

    def read(self, questions: Sequence[tuple[str, str]]) -> list[Reading]:
        """Answer each (question, passage)."""
        if not questions:
            return []
        from qgcore.pivot.model.casing import restore_case
        from qgcore.reader.prediction import predict

        questions = [(question, restore_case(passage, self._reader.tokenizer)) for question, passage in questions]
        threshold = self._reader.no_answer_threshold
        return [Reading(answer.text, answer.margin - threshold) for answer in predict(self._reader, questions)]

    @cached_property
    def _reader(self) -> "Reader":
        from qgcore.reader.prediction import load_reader
        from qgcore.runtime.devices import choose

        return load_reader(self._model or hub.pin(DEFAULT_VERIFIER), choose(self._device, allow_int8=True))
