"""The commands that train and score readers."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any, cast

from jobs.command import command
from jobs.commands.corpus import OutputFolder
from jobs.formatting import format_scores
from jobs.planning.long_command import LongCommand
from jobs.results import EvaluationResult, TrainingResult
from qgcore.errors import InputError
from qgcore.reader.settings import ReaderSettings, ReadingSettings
from qgcore.settings import DryRun, Overwrite, RuntimeSettings, Setting, select

TrainedReader = Annotated[str, Setting("A trained reader on the hub, or its folder.", "READER", role="model")]
TestSet = Annotated[str, Setting("The questions to score on, in any gold format.", "GOLD", role="input")]
Limit = Annotated[int | None, Setting("Score a fixed sample of N questions.", ge=1)]
HeldOut = Annotated[
    str | None,
    Setting("Other questions, some unanswerable, on which to choose the no-answer threshold.", "GOLD", role="input"),
]
AllowOverlap = Annotated[bool, Setting("Score a test set even if the reader trained on its passages.")]


@dataclass(frozen=True, kw_only=True)
class TrainReaderArguments(RuntimeSettings, ReaderSettings):
    output: OutputFolder
    gold: Annotated[
        str | None, Setting("People's questions: any gold format, or what `rescore` made of it.", role="input")
    ] = None
    synthetic: Annotated[str | None, Setting("Generated pairs: a corpus, or a gold file.", "DIR", role="input")] = None
    no_labels: Annotated[
        bool, Setting("Train on the questions' own answers, even where a corpus has a teacher's labels.")
    ] = False
    held_out: HeldOut = None
    overwrite: Overwrite = False
    dry_run: DryRun = False


@command(
    "reader train",
    TrainReaderArguments,
    "pivotqa reader train --synthetic corpus --gold train-v1.1.json --output reader",
)
def train_reader(arguments: TrainReaderArguments) -> TrainingResult:
    """Fine-tune a reader on generated pairs, gold questions, or both in that order.

    The same call resumes an interrupted run, or finds it finished. Plain transformers loads the output folder.

    Returns:
        The reader's folder, and a summary of each stage of its training.

    Example:
        >>> pivotqa.train_reader(synthetic="corpus", gold="train-v1.1.json", output="reader")["stages"]
    """
    long_command = LongCommand(dry_run=arguments.dry_run)
    from jobs.planning import readers
    from qgcore.reader.training import prepare_training

    stand_in = None
    if arguments.dry_run and arguments.synthetic and readers.is_yet_to_be_built(arguments.synthetic):
        if not arguments.synthetic_limit:
            raise InputError(f"{arguments.synthetic}: is no finished corpus yet; give its size with --synthetic-limit")
        readers.warn_of_absent_corpus(arguments.synthetic)
        stand_in = readers.stand_in_pairs(teacher=readers.SOME_TEACHER if arguments.no_labels else None)
    training = prepare_training(
        arguments.output,
        select(ReaderSettings, arguments),
        arguments.gold,
        stand_in or arguments.synthetic,
        arguments.device,
        arguments.held_out,
        no_labels=arguments.no_labels,
        overwrite=arguments.overwrite,
    )
    pairs = arguments.synthetic_limit if stand_in else None
    plan = partial(readers.training_stages, training, pairs, timed=arguments.dry_run)
    result = long_command.carry_out(arguments.output, plan, training.run, lambda: {"hardware": str(training.hardware)})
    return cast(TrainingResult, result)


@dataclass(frozen=True)
class EvaluateReaderArguments(RuntimeSettings, ReadingSettings):
    model: TrainedReader
    gold: TestSet
    _: KW_ONLY
    limit: Limit = None
    predictions: Annotated[str | None, Setting("Write the answers here, as JSON.", "FILE", role="output")] = None
    held_out: HeldOut = None
    allow_overlap: AllowOverlap = False
    overwrite: Overwrite = False


@command(
    "reader eval",
    EvaluateReaderArguments,
    "pivotqa reader eval reader dev-v1.1.json --predictions answers.json",
    format=format_scores,
)
def evaluate_reader(arguments: EvaluateReaderArguments) -> EvaluationResult:
    """Give a reader's exact match and F1 on a test set.

    Returns:
        The scores, in percent.

    Example:
        >>> pivotqa.evaluate_reader("reader", "dev-v1.1.json", limit=1000)["f1"]
    """
    from qgcore.reader import evaluation

    scores = evaluation.evaluate_reader(
        arguments.model,
        arguments.gold,
        arguments.limit,
        arguments.predictions,
        arguments.device,
        arguments.held_out,
        reading=select(ReadingSettings, arguments),
        allow_overlap=arguments.allow_overlap,
        overwrite=arguments.overwrite,
    )
    return cast(EvaluationResult, scores)


@dataclass(frozen=True)
class ScoreArguments:
    gold: TestSet
    predictions: Annotated[str, Setting("A JSON object of question ids and answers.", role="input")]


@command("score", ScoreArguments, "pivotqa score dev-v1.1.json answers.json", format=format_scores)
def score(arguments: ScoreArguments) -> dict[str, Any]:
    """Give the exact match and F1 of a file of predictions."""
    from qgcore.metrics.answers import score_files

    return score_files(arguments.gold, arguments.predictions)
