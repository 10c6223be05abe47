"""The settings and the recipe of `adapt`. docs/results.md has the measurements behind the defaults."""

from dataclasses import dataclass
from typing import Annotated

from qgcore.build.settings import ParagraphSettings, Sample
from qgcore.errors import InputError
from qgcore.pairs.settings import GenerateSettings
from qgcore.pivot.settings import PerParagraph
from qgcore.reader.settings import DEFAULT_TEACHER, ReaderSettings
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
        DEFAULT_TEACHER
    )
    generator: Annotated[str, Setting("`shipped`, `base` or a folder of `model train`.", "M", role="model")] = "base"
    per_paragraph: PerParagraph = 12
    sample: Sample = 1500

    def __post_init__(self) -> None:
        if self.test_limit and not self.test:
            raise InputError("test_limit samples the test set; give --test, or leave it out")

    def generation(self) -> GenerateSettings:
        """Sample many questions, and keep the hard ones. The teacher labels them, so none is verified."""
        return GenerateSettings(
            model=self.generator,
            per_paragraph=self.per_paragraph,
            temperature=0.7,
            seed=self.seed,
            filters=("malformed", "easy", "duplicate"),
            device=self.device,
        )

    def training(self) -> ReaderSettings:
        """Train adapters on the teacher's soft labels."""
        return ReaderSettings(model=self.model, teacher=self.teacher, rank=16, learning_rate=5e-4, seed=self.seed)
