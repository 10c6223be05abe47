"""The settings and the recipe of `adapt`. docs/results.md has the measurements behind the defaults."""

from dataclasses import dataclass
from typing import Annotated

from qgcore.build.settings import ParagraphSettings, Sample
from qgcore.corpus.manifest import FOR_TRAINING
from qgcore.errors import InputError
from qgcore.pairs.settings import TRAINING_RECIPE, GenerateSettings
from qgcore.pivot.settings import PerParagraph
from qgcore.reader.settings import ReaderSettings
from qgcore.settings import DeviceSettings, Setting

FILTERS = (*TRAINING_RECIPE["filters"], "abstained")  # on informal text, the teacher finds no answer for a third
KEEP_START = 0.3
_FILTERS_WITHOUT_LABELS = ("malformed", "easy", "duplicate")


@dataclass(frozen=True, kw_only=True)
class AdaptSettings(DeviceSettings, ParagraphSettings):
    """The reader and the recipe."""

    model: Annotated[str, Setting("The trained reader to adapt: on the hub, or its folder.", "READER", role="model")]
    gold: Annotated[str | None, Setting("People's questions about such text, to train on last.", role="input")] = None
    test: Annotated[
        str | None,
        Setting("Questions on which to measure the change. Their passages are left out.", "GOLD", role="input"),
    ] = None
    test_limit: Annotated[int | None, Setting("Score a fixed sample of N test questions.", ge=1)] = None
    teacher: Annotated[str, Setting("A stronger reader, which labels the questions.", "M", role="model")] = (
        TRAINING_RECIPE["teacher"]
    )
    generator: Annotated[str, Setting("`base`, `small` or a folder of `model train`.", "M", role="model")] = "base"
    per_paragraph: PerParagraph = 12
    sample: Sample = 1500
    keep_start: Annotated[
        float | None,
        Setting(
            f"The starting reader's share in the adapted weights, so that it forgets less. By default {KEEP_START}.",
            "SHARE",
            ge=0,
            le=0.9,
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.test_limit and not self.test:
            raise InputError("test_limit samples the test set; give --test, or leave it out")

    def recipe(self, *, stores_labels: bool = True) -> tuple[GenerateSettings, ReaderSettings]:
        """Make a corpus for training with many questions, and train adapters on its teacher's labels.

        Without `stores_labels`, this is the recipe of a folder whose corpus has none, so that its work is kept.
        """
        generation = GenerateSettings(
            purpose=FOR_TRAINING if stores_labels else None,
            teacher=self.teacher if stores_labels else None,
            model=self.generator,
            per_paragraph=self.per_paragraph,
            temperature=0.7,
            filters=FILTERS if stores_labels else _FILTERS_WITHOUT_LABELS,
            seed=self.seed,
            device=self.device,
        )
        training = ReaderSettings(
            model=self.model,
            teacher=None if stores_labels else self.teacher,
            rank=16,
            learning_rate=5e-4,
            keep_start=KEEP_START if stores_labels and self.keep_start is None else self.keep_start,
            seed=self.seed,
        )
        return generation, training
