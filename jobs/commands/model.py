"""The commands that train and judge question generators."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any

from jobs.command import command
from jobs.commands.corpus import OutputFolder
from jobs.formatting import format_percentages
from jobs.planning.long_command import LongCommand
from qgcore.errors import InputError
from qgcore.pivot.settings import PRESETS, TrainSettings
from qgcore.settings import DryRun, Exclude, Overwrite, RuntimeSettings, Setting, select
from qgcore.storage import hub

_SHAPE = {"variant", "context", "rank", "layers", "width", "vocabulary"}


@dataclass(frozen=True)
class TrainModelArguments(RuntimeSettings, TrainSettings):
    gold: Annotated[str, Setting("The questions to learn from, in any gold format.", role="input")]
    _: KW_ONLY
    output: OutputFolder
    preset: Annotated[str, Setting("A set of defaults for the other settings.", choices=tuple(PRESETS))] = "default"
    exclude: Exclude = ()
    overwrite: Overwrite = False
    dry_run: DryRun = False
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        super().__post_init__()
        decided_by_start = self.given & _SHAPE
        if self.start and decided_by_start:
            raise InputError(f"--{min(decided_by_start)} is decided by the model that --start names; leave it out")
        if self.start and "backbone" in self.given and not hub.is_folder(self.backbone):
            raise InputError(
                "--backbone is decided by the model that --start names; leave it out, or give a copy's folder"
            )


@command(
    "model train",
    TrainModelArguments,
    "pivotqa model train my-questions.json --start shipped --exclude test.json --output mine",
    presets=PRESETS,
)
def train_model(arguments: TrainModelArguments) -> dict[str, Any]:
    """Train a question generator."""
    long_command = LongCommand(dry_run=arguments.dry_run)
    from jobs.planning.generator import generator_stages
    from qgcore.pivot.train.training import prepare_training

    training = prepare_training(
        arguments.gold,
        arguments.output,
        select(TrainSettings, arguments),
        arguments.exclude,
        arguments.device,
        overwrite=arguments.overwrite,
    )
    plan = partial(generator_stages, training, timed=arguments.dry_run)
    return long_command.carry_out(arguments.output, plan, training.run, lambda: {"hardware": str(training.hardware)})


@dataclass(frozen=True)
class ScoreQuestionsArguments:
    hypotheses: Annotated[str, Setting("A tokenized question on each line.", role="input")]
    references: Annotated[str, Setting("The gold question for each line.", role="input")]
    _: KW_ONLY
    sources: Annotated[str | None, Setting("The sentence of each line, for Du's protocol.", "FILE", role="input")] = (
        None
    )


@command(
    "model score",
    ScoreQuestionsArguments,
    "pivotqa model score generated.txt gold.txt --sources sentences.txt",
    format=format_percentages,
)
def score_questions(arguments: ScoreQuestionsArguments) -> dict[str, Any]:
    """Give the BLEU, METEOR and ROUGE-L of any generator's questions."""
    from qgcore.metrics.overlap import score_lines

    return score_lines(arguments.hypotheses, arguments.references, arguments.sources)


@dataclass(frozen=True)
class SheetArguments:
    predictions: Annotated[Sequence[str], Setting("The predictions of `model eval` for each system.", role="input")]
    _: KW_ONLY
    output: Annotated[str, Setting("The sheet to write.", "CSV", role="output")]
    key: Annotated[str, Setting("The key to write. Keep it from the raters.", "JSON", role="output")]
    sample: Annotated[int, Setting("How many questions of each system to rate.", ge=1)] = 100
    overwrite: Overwrite = False


@command(
    "model sheet", SheetArguments, "pivotqa model sheet first.jsonl second.jsonl --output sheet.csv --key key.json"
)
def write_sheet(arguments: SheetArguments) -> dict[str, Any]:
    """Write a blind, shuffled sheet of questions for people to rate."""
    from qgcore.pivot.evaluation import ratings

    return ratings.write_sheet(
        arguments.predictions, arguments.output, arguments.key, arguments.sample, overwrite=arguments.overwrite
    )


@dataclass(frozen=True)
class RatingsArguments:
    sheets: Annotated[Sequence[str], Setting("Each rater's filled sheet.", "CSV", role="input")]
    _: KW_ONLY
    key: Annotated[str, Setting("The key that `model sheet` wrote.", "JSON", role="input")]


@command("model ratings", RatingsArguments, "pivotqa model ratings rater1.csv rater2.csv --key key.json")
def summarise_ratings(arguments: RatingsArguments) -> dict[str, Any]:
    """Give each system's mean ratings."""
    from qgcore.pivot.evaluation import ratings

    return ratings.summarise(arguments.sheets, arguments.key)
