"""The commands that chain a corpus, training and scoring: `adapt`, `transfer` and `run`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, cast

from jobs.adapt.settings import AdaptSettings
from jobs.command import command
from jobs.commands.corpus import OutputFolder
from jobs.formatting import format_adaptation, format_experiment
from jobs.results import AdaptResult, TransferResult
from jobs.run.config import read_config
from jobs.transfer.config import read_transfer_config
from qgcore.build.settings import Inputs, LaunchSettings
from qgcore.errors import InputError
from qgcore.runtime.threads import limit_threads
from qgcore.settings import Overwrite, Setting, Threads, select

ConfigFile = Annotated[str, Setting("A TOML config, as docs/configs.md describes.", "CONFIG.toml", role="input")]


@dataclass(frozen=True)
class AdaptArguments(LaunchSettings, AdaptSettings):
    inputs: Inputs
    _: KW_ONLY
    output: OutputFolder


@command(
    "adapt",
    AdaptArguments,
    "pivotqa adapt reviews.jsonl --model distilbert-base-cased-distilled-squad --test questions.json --output mine",
    format=format_adaptation,
)
def adapt(arguments: AdaptArguments) -> AdaptResult:
    """Train a reader further on questions generated from your text, and measure the change.

    The same call resumes an interrupted run, or finds it finished.

    Returns:
        The adapted reader's folder. With a test set, also each reader's scores and a verdict in words.

    Example:
        >>> pivotqa.adapt("reviews.jsonl", model="reader", test="questions.json", output="adapted")["verdict"]
    """
    from jobs.adapt import adapting

    result = adapting.adapt(
        arguments.inputs,
        arguments.output,
        select(AdaptSettings, arguments),
        select(LaunchSettings, arguments),
    )
    return cast(AdaptResult, result)


@dataclass(frozen=True)
class TransferArguments:
    config: ConfigFile
    _: KW_ONLY
    dry_run: Annotated[bool, Setting("List the cells, and estimate their time.")] = False
    threads: Threads = None
    overwrite: Overwrite = False


@command("transfer", TransferArguments, "pivotqa transfer experiment.toml --dry-run", format=format_experiment)
def transfer(arguments: TransferArguments) -> TransferResult:
    """Measure what generated pairs are worth to a reader, over a grid of readers and their controls.

    The same call resumes an interrupted experiment, and a larger grid trains only its new cells.

    Returns:
        Each arm's scores and paired gains on each test set, and the paths of the results and the report.

    Example:
        >>> pivotqa.transfer("experiment.toml")["outputs"]["report"]
    """
    config = read_transfer_config(arguments.config)
    if config.threads and not arguments.threads:
        limit_threads(config.threads)
    from jobs.transfer.experiment import run_experiment
    from jobs.transfer.inputs import ExperimentInputs

    inputs = ExperimentInputs(config.experiment)
    result = run_experiment(inputs, config.output, dry_run=arguments.dry_run, overwrite=arguments.overwrite)
    return cast(TransferResult, result)


@dataclass(frozen=True)
class RunArguments(LaunchSettings):
    config: ConfigFile
    _: KW_ONLY
    dry_run: Annotated[bool, Setting("Estimate what the corpus would take, on Dataflow if the config is for it.")] = (
        False
    )
    price_per_hour: Annotated[
        float | None, Setting("The price of one machine, from which a dry run gives a cost.", ge=0)
    ] = None


@command(
    "run",
    RunArguments,
    "pivotqa run run.toml --workers 4\npivotqa run run.toml --dry-run --price-per-hour 0.05",
    format=format_experiment,
)
def run(arguments: RunArguments) -> dict[str, Any]:
    """Build a corpus from a config, then train and score readers with and without it."""
    if arguments.price_per_hour is not None and not arguments.dry_run:
        raise InputError("--price-per-hour is for an estimate; add --dry-run")
    config = read_config(arguments.config)
    if config.threads and not arguments.threads:
        limit_threads(config.threads)
    if arguments.dry_run:
        from jobs.deployment.cost import estimate_run

        return estimate_run(config, arguments.price_per_hour, overwrite=arguments.overwrite)
    from jobs.run.chain import run_chain

    launch = LaunchSettings(
        workers=arguments.workers or config.workers,
        threads=arguments.threads or config.threads,
        overwrite=arguments.overwrite,
        beam_args=arguments.beam_args,
    )
    return run_chain(config, launch)
