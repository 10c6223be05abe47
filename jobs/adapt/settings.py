"""The settings and the recipe of `adapt`."""

from dataclasses import dataclass, replace
from typing import Annotated

from qgcore.build.settings import ParagraphSettings, Sample
from qgcore.corpus.manifest import FOR_TRAINING
from qgcore.errors import InputError
from qgcore.pairs.settings import TRAINING_RECIPE, GenerateSettings
from qgcore.reader.settings import ReaderSettings
from qgcore.settings import DeviceSettings, Setting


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
    generator: Annotated[
        str | None,
        Setting("`shipped`, `base` or a folder of `model train`. By default as `--for training`.", "M", role="model"),
    ] = None
    per_paragraph: Annotated[
        int | None, Setting("How many questions to ask of each paragraph. By default as `--for training`.", "K", ge=1)
    ] = None
    sample: Sample = 1500

    def __post_init__(self) -> None:
        if self.test_limit and not self.test:
            raise InputError("test_limit samples the test set; give --test, or leave it out")

    def recipe(self, *, stores_labels: bool = True) -> tuple[GenerateSettings, ReaderSettings]:
        """Make the corpus of `generate --for training`, and train adapters on its labels.

        A folder that was begun before corpora stored labels keeps its own recipe, whose teacher runs during training.
        """
        training = ReaderSettings(model=self.model, rank=16, learning_rate=5e-4, seed=self.seed)
        if stores_labels:
            generation = GenerateSettings(
                purpose=FOR_TRAINING,
                model=self.generator or "",
                per_paragraph=self.per_paragraph,
                teacher=self.teacher,
                seed=self.seed,
                device=self.device,
            )
            return generation, training
        generation = GenerateSettings(
            model=self.generator or "base",
            per_paragraph=self.per_paragraph or 12,
            temperature=0.7,
            filters=("malformed", "easy", "duplicate"),
            seed=self.seed,
            device=self.device,
        )
        return generation, replace(training, teacher=self.teacher)
