"""The reader's settings. This file loads without torch."""

from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError
from qgcore.settings import Seed, Setting

DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"  # where a trained one is needed
DEFAULT_VERIFIER = "deepset/tinyroberta-squad2"  # where it must also tell that there is no answer
DEFAULT_TEACHER = "deepset/roberta-base-squad2"


@dataclass(frozen=True)
class Windowing:
    length: int = 384
    overlap: int = 128
    question_tokens: int = 64
    answer_tokens: int = 30


@dataclass(frozen=True, kw_only=True)
class ReaderSettings:
    """The reader and its training."""

    model: Annotated[
        str, Setting("The starting point: a BERT-style model on the hub, or its folder.", "M", role="model")
    ] = "bert-base-uncased"
    epochs: Annotated[int, Setting("Passes over the gold questions.", ge=1)] = 2
    synthetic_epochs: Annotated[int, Setting("Passes over the generated pairs.", ge=1)] = 1
    learning_rate: Annotated[float, Setting("The peak learning rate.")] = 3e-5
    batch_size: Annotated[int, Setting("Questions in a step.", ge=1)] = 16
    gold_limit: Annotated[int | None, Setting("Train on a sample of N gold questions.", ge=1)] = None
    synthetic_limit: Annotated[int | None, Setting("Train on a sample of N generated pairs.", ge=1)] = None
    seed: Seed = 0
    teacher: Annotated[
        str | None,
        Setting("A stronger reader, whose soft labels replace the generated pairs' answers.", "M", role="model"),
    ] = None
    rank: Annotated[
        int | None, Setting("Train LoRA adapters of this rank, such as 16, instead of all weights.", "R", ge=1)
    ] = None

    def __post_init__(self) -> None:
        if not 0 < self.learning_rate < 1:
            raise InputError(f"learning_rate is {self.learning_rate}; give a value between 0 and 1, such as 3e-5")

    def steps(self, questions: int) -> int:
        return -(-questions // self.batch_size)
