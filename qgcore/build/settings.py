"""The settings of corpus jobs. This file loads without torch, Arrow or Beam."""

import math
from dataclasses import dataclass

from qgcore.errors import InputError, require_at_least, require_log_probability, require_one_of, require_share
from qgcore.pivot.settings import Decoding
from qgcore.storage.hub import SHIPPED_NAME

# In the order in which they judge.
FILTERS = ("malformed", "given_away", "round_trip", "unsure", "standalone", "duplicate")
SHIPPED_MIN_QUESTION_SCORE = -0.6  # each generator's scores have a scale of their own
MODELS = ("model", "backbone", "reader", "tagger", "gate")  # the settings that name one
MAX_PARAGRAPH_CHARACTERS = 20_000
DUMP_WORDS, DOCUMENT_WORDS = (20, 500), (5, math.inf)
FORMATS = ("squad", "jsonl", "beir", "csv")


@dataclass(frozen=True)
class ExtractSettings:
    """Which paragraphs a corpus holds."""

    min_words: int | None = None  # None: by the kind of input
    max_words: int | None = None
    text_column: str | None = None
    exclude: tuple[str, ...] = ()
    sample: int | None = None
    seed: int = 0
    allow_partial: bool = False
    shard_size: int | None = None  # None: from the number of paragraphs
    licence: str | None = None  # of the text, for the data card

    def __post_init__(self) -> None:
        require_at_least(0, min_words=self.min_words, seed=self.seed)
        require_at_least(max(1, self.min_words or 0), max_words=self.max_words)
        require_at_least(1, sample=self.sample, shard_size=self.shard_size)

    def word_limits(self, kind: str) -> tuple[float, float]:
        """Rows of a table, and an extracted folder, are already the user's choice."""
        fewest, most = {"dump": DUMP_WORDS, "document": DOCUMENT_WORDS}.get(kind, (0, math.inf))
        fewest = min(fewest, self.max_words or fewest) if self.min_words is None else self.min_words
        return fewest, self.max_words or (most if most >= fewest else math.inf)


def filters_named(text: str) -> tuple[str, ...]:
    """From a list as people type it, or "none"."""
    names = tuple(text.lower().replace("-", "_").replace(",", " ").split())
    return () if names == ("none",) else names


@dataclass(frozen=True)
class GenerateSettings(Decoding):
    model: str = SHIPPED_NAME
    backbone: str | None = None  # None: from where the model's record says
    tagger: str | None = None  # of named entities, which then are the answers
    filters: tuple[str, ...] = tuple(name for name in FILTERS if name != "standalone")
    reader: str = "distilbert/distilbert-base-cased-distilled-squad"
    min_round_trip: float = 0.8
    min_question_score: float | None = None  # None: no limit, but for the shipped generator
    gate: str = SHIPPED_NAME
    min_standalone: float | None = None  # None: the gate's own threshold
    device: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := [name for name in self.filters if name not in FILTERS]:
            raise InputError(f"filters names {unknown[0]!r}; give some of {', '.join(FILTERS)}, or none")
        require_share(min_round_trip=self.min_round_trip, min_standalone=self.min_standalone)
        require_log_probability(min_question_score=self.min_question_score)
        if "unsure" not in self.filters and self.min_question_score is not None:
            raise InputError("min_question_score is a setting of the unsure filter; add it to the filters")
        if "standalone" not in self.filters and (self.gate != SHIPPED_NAME or self.min_standalone is not None):
            raise InputError("gate and min_standalone are settings of the standalone filter; add it to the filters")


@dataclass(frozen=True)
class Guards:
    """What a run reuses, and what stops it. None of it decides a corpus's content."""

    previous: str | None = None  # a corpus, or a latest.json
    force_previous: bool = False
    max_new_paragraphs: int | None = None
    least_pairs: int | None = None
    least_keep_rate: float | None = None
    most_change: float | None = None  # in the number of pairs, as a share of the previous corpus's
    latest: str | None = None  # the file that points to the corpus once it has passed

    def __post_init__(self) -> None:
        require_at_least(0, max_new_paragraphs=self.max_new_paragraphs, least_pairs=self.least_pairs)
        require_at_least(0, most_change=self.most_change)
        require_share(least_keep_rate=self.least_keep_rate)


@dataclass(frozen=True)
class Launch:
    workers: int | None = None  # local processes
    threads: int | None = None  # of each of them
    overwrite: bool = False
    beam_args: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_at_least(1, workers=self.workers, threads=self.threads)


@dataclass(frozen=True)
class ExportSettings:
    format: str = FORMATS[0]
    min_round_trip: float | None = None  # None: as the corpus was built
    min_question_score: float | None = None
    min_standalone: float | None = None
    hold_out: float = 0.0  # the share of documents whose pairs go to a file of their own
    sample: int | None = None

    def __post_init__(self) -> None:
        require_one_of(FORMATS, format=self.format)
        require_share(hold_out=self.hold_out, min_round_trip=self.min_round_trip, min_standalone=self.min_standalone)
        require_log_probability(min_question_score=self.min_question_score)
        require_at_least(1, sample=self.sample)

    def thresholds(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if name.startswith("min_") and value is not None}
