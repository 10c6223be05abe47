"""The reader's settings. This file loads without torch."""

from dataclasses import dataclass, field

from qgcore.errors import InputError, require_at_least

DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"  # where a trained one is needed
DEFAULT_VERIFIER = "deepset/tinyroberta-squad2"  # where it must also tell that there is no answer
DEFAULT_TEACHER = "deepset/roberta-base-squad2"


@dataclass(frozen=True)
class Windowing:
    length: int = 384
    overlap: int = 128
    question_tokens: int = 64
    answer_tokens: int = 30


@dataclass(frozen=True)
class ReaderSettings:
    """The defaults are the usual recipe for BERT-base."""

    model: str = "bert-base-uncased"
    epochs: int = 2
    synthetic_epochs: int = 1
    learning_rate: float = 3e-5
    batch_size: int = 16
    gold_limit: int | None = None
    synthetic_limit: int | None = None
    seed: int = 0
    teacher: str | None = field(default=None, metadata={"model": True})  # labels the generated pairs
    rank: int | None = None  # of adapters, which then learn in place of the weights

    def __post_init__(self) -> None:
        require_at_least(1, epochs=self.epochs, synthetic_epochs=self.synthetic_epochs, batch_size=self.batch_size)
        require_at_least(1, gold_limit=self.gold_limit, synthetic_limit=self.synthetic_limit, rank=self.rank)
        if not 0 < self.learning_rate < 1:
            raise InputError(f"learning_rate is {self.learning_rate}; give a value between 0 and 1, such as 3e-5")

    def steps(self, questions: int) -> int:
        return -(-questions // self.batch_size)
