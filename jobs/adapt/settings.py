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

FILTERS = ("malformed", "easy", "duplicate")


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

    def __post_init__(self) -> None:
        if self.test_limit and not self.test:
            raise InputError("test_limit samples the test set; give --test, or leave it out")

    def recipe(self, *, stores_labels: bool = True) -> tuple[GenerateSettings, ReaderSettings]:
        """Make a corpus for training with many hard questions, and train adapters on its teacher's labels.

        Without `stores_labels` the teacher runs during training, as a corpus from before they were stored needs.
        """
        generation = GenerateSettings(
            purpose=FOR_TRAINING if stores_labels else None,
            teacher=self.teacher if stores_labels else None,
            model=self.generator,
            per_paragraph=self.per_paragraph,
            temperature=0.7,
            filters=FILTERS,
            seed=self.seed,
            device=self.device,
        )
        teacher = None if stores_labels else self.teacher
        training = ReaderSettings(model=self.model, teacher=teacher, rank=16, learning_rate=5e-4, seed=self.seed)
        return generation, training
