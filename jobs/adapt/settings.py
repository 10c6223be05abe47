"""The recipe of `adapt`. This file loads without torch."""

from dataclasses import dataclass

from qgcore.errors import require_at_least
from qgcore.pairs.settings import GenerateSettings
from qgcore.reader.settings import DEFAULT_TEACHER, ReaderSettings

PARAGRAPHS = 1500  # unless --sample asks for more
_FILTERS = ("malformed", "easy", "duplicate")


@dataclass(frozen=True)
class Adaptation:
    """docs/results.md has the trials behind the defaults."""

    model: str
    teacher: str = DEFAULT_TEACHER
    generator: str = "base"
    per_paragraph: int = 12
    gold: str | None = None
    test: str | None = None
    test_limit: int | None = None
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        require_at_least(1, test_limit=self.test_limit)

    def generating(self) -> GenerateSettings:
        """Many sampled questions, of which the hard ones stay. The teacher labels them, so none is verified."""
        decoding = {"per_paragraph": self.per_paragraph, "temperature": 0.7, "seed": self.seed}
        return GenerateSettings.from_flat(
            decoding | {"model": self.generator, "filters": _FILTERS, "device": self.device}
        )

    def training(self) -> ReaderSettings:
        return ReaderSettings(self.model, teacher=self.teacher, rank=16, learning_rate=5e-4, seed=self.seed)
