"""The reader's settings. This file loads without torch."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from qgcore.errors import InputError
from qgcore.settings import Seed, Setting

DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"  # where a trained one is needed
DEFAULT_VERIFIER = "deepset/tinyroberta-squad2"  # where it must also tell that there is no answer
DEFAULT_TEACHER = "deepset/roberta-base-squad2"
DEFAULT_EPOCHS = 2
DEFAULT_SYNTHETIC_EPOCHS = 1
DEFAULT_ANSWER_TOKENS = 128  # for a reader that stores no limit; any answer of this length lies whole in some window


@dataclass(frozen=True)
class Windowing:
    """A reader's limits, in tokens. The defaults are the usual ones for SQuAD."""

    length: int = 384
    overlap: int = 128
    question_tokens: int | None = 64  # only a question's first tokens are read; None reads all that fit
    answer_tokens: int = 30

    def resized(self, length: int) -> Self:
        """Change the windows' length, and shrink their overlap if it would be over a third of that."""
        return replace(self, length=length, overlap=min(self.overlap, length // 3))


@dataclass(frozen=True, kw_only=True)
class ReadingSettings:
    """How the reader reads. A limit that is not given is the one that the reader stores."""

    max_answer_tokens: Annotated[
        int | None,
        Setting(
            "The longest answer. By default a reader trained here allows its longest training answer, and at least "
            f"{Windowing.answer_tokens}; any other reader allows {DEFAULT_ANSWER_TOKENS}.",
            ge=1,
        ),
    ] = None
    window: Annotated[
        int | None, Setting(f"Tokens read at once, with the question. By default {Windowing.length}.", ge=32)
    ] = None
    stride: Annotated[
        int | None, Setting(f"Tokens by which neighbouring windows overlap. By default {Windowing.overlap}.", ge=0)
    ] = None


@dataclass(frozen=True, kw_only=True)
class ReaderSettings(ReadingSettings):
    """The reader and its training."""

    model: Annotated[
        str, Setting("The starting point: a BERT-style model on the hub, or its folder.", "M", role="model")
    ] = "bert-base-uncased"
    epochs: Annotated[int | None, Setting(f"Passes over the gold questions. By default {DEFAULT_EPOCHS}.", ge=1)] = None
    synthetic_epochs: Annotated[
        int | None, Setting(f"Passes over the generated pairs. By default {DEFAULT_SYNTHETIC_EPOCHS}.", ge=1)
    ] = None
    learning_rate: Annotated[
        float | None, Setting("The peak learning rate. By default it is chosen to suit the model.")
    ] = None
    batch_size: Annotated[int, Setting("Questions in a step.", ge=1)] = 16
    gold_limit: Annotated[int | None, Setting("Train on a sample of N gold questions.", ge=1)] = None
    synthetic_limit: Annotated[int | None, Setting("Train on a sample of N generated pairs.", ge=1)] = None
    seed: Seed = 0
    teacher: Annotated[
        str | None,
        Setting(
            "A stronger reader, which labels the generated pairs as the training goes. A corpus that holds a teacher's "
            "labels needs none.",
            "M",
            role="model",
        ),
    ] = None
    rank: Annotated[
        int | None, Setting("Train LoRA adapters of this rank, such as 16, instead of all weights.", "R", ge=1)
    ] = None
    keep_start: Annotated[
        float | None,
        Setting(
            "If the training starts from a reader, end by averaging the weights with that one's, which get this share. "
            "Try 0.5 for a reader that knows SQuAD.",
            "SHARE",
            ge=0,
            le=0.9,
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.learning_rate is not None and not 0 < self.learning_rate < 1:
            raise InputError(f"learning_rate is {self.learning_rate}; give a value between 0 and 1, such as 3e-5")

    def steps(self, questions: int) -> int:
        """Count the steps that this many questions take."""
        return -(-questions // self.batch_size)
