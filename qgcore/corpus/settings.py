"""What decides a corpus's content. This file loads without torch, Arrow or Beam."""

from dataclasses import dataclass

from qgcore.errors import InputError, require_at_least
from qgcore.pivot.record import SHIPPED_NAME
from qgcore.pivot.settings import Decoding

FILTERS = ("malformed", "given_away", "round_trip", "duplicate")  # in the order in which they judge
MAX_PARAGRAPH_CHARACTERS = 20_000


@dataclass(frozen=True)
class ExtractSettings:
    """Which paragraphs a corpus holds. The word limits are for dumps; other inputs are already the user's choice."""

    min_words: int = 20
    max_words: int = 500
    exclude: tuple[str, ...] = ()
    sample: int | None = None
    seed: int = 0
    allow_partial: bool = False
    shard_size: int | None = None  # None: from the number of paragraphs

    def __post_init__(self) -> None:
        require_at_least(0, min_words=self.min_words, seed=self.seed)
        require_at_least(max(1, self.min_words), max_words=self.max_words)
        require_at_least(1, sample=self.sample, shard_size=self.shard_size)


@dataclass(frozen=True)
class GenerateSettings(Decoding):
    model: str = SHIPPED_NAME
    backbone: str | None = None  # None: from where the model's record says
    filters: tuple[str, ...] = FILTERS
    reader: str = "distilbert/distilbert-base-cased-distilled-squad"
    min_round_trip: float = 0.8
    device: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := [name for name in self.filters if name not in FILTERS]:
            raise InputError(f"filters names {unknown[0]!r}; give some of {', '.join(FILTERS)}, or none")
        if not 0 <= self.min_round_trip <= 1:
            raise InputError(f"min_round_trip is {self.min_round_trip}; give an F1 between 0 and 1")
