"""The commands that chain a corpus, training and scoring: `adapt`, `transfer` and `run`."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, cast

from jobs.adapt.settings import AdaptSettings
from jobs.command import command
from jobs.commands.corpus import OutputFolder
from jobs.formatting import format_adaptation, format_experiment
from jobs.planning.long_command import LongCommand
from jobs.results import AdaptResult, TransferResult
from jobs.run.config import read_config
from jobs.transfer.config import KeepWeights, cell_numbers, read_transfer_config
from qgcore.build.settings import Inputs, LaunchSettings
from qgcore.errors import InputError
from qgcore.runtime.threads import limit_threads
from qgcore.settings import DryRun, Overwrite, Setting, Threads, select

ConfigFile = Annotated[str, Setting("A TOML config, as docs/configs.md describes.", "CONFIG.toml", role="input")]


@dataclass(frozen=True)
class AdaptArguments(LaunchSettings, AdaptSettings):
    inputs: Inputs
    _: KW_ONLY
    output: OutputFolder
    dry_run: DryRun = False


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
    long_command = LongCommand(dry_run=arguments.dry_run)
    from jobs.adapt.adapting import Adaptation

    work = Adaptation(
        arguments.inputs,
        arguments.output,
        select(AdaptSettings, arguments),
        select(LaunchSettings, arguments),
        timed=arguments.dry_run,
    )
    return cast(AdaptResult, long_command.carry_out(arguments.output, work.stages, work.run, work.corpus.figures))


@dataclass(frozen=True)
class TransferArguments:
    config: ConfigFile
    _: KW_ONLY
    cells: Annotated[
        str | None, Setting("Work only on the cells of these numbers, such as 2,5-7. --dry-run lists them.", "NUMBERS")
    ] = None
    keep_weights: KeepWeights = None
    dry_run: DryRun = False
    threads: Threads = None
    overwrite: Overwrite = False


@command(
    "transfer",
    TransferArguments,
    "pivotqa transfer experiment.toml --dry-run\npivotqa transfer experiment.toml --cells 1-4 --keep-weights all",
    format=format_experiment,
)
def transfer(arguments: TransferArguments) -> TransferResult:
    """Measure what generated pairs are worth to a reader, over a grid of readers and their controls.

    The same call resumes an interrupted experiment, and a larger grid trains only its new cells.

    Returns:
        Each arm's scores and paired gains on each test set, and the paths of the results and the report.

    Example:
        >>> pivotqa.transfer("experiment.toml")["outputs"]["report"]
    """
    long_command = LongCommand(dry_run=arguments.dry_run)
    if arguments.cells is not None:
        cell_numbers(arguments.cells, "cells")
    config = read_transfer_config(arguments.config)
    experiment = config.experiment
    if arguments.keep_weights is not None:
        experiment = replace(experiment, keep_weights=arguments.keep_weights)
    if config.threads and not arguments.threads:
        limit_threads(config.threads)
    from jobs.transfer.experiment import ExperimentRun
    from jobs.transfer.inputs import ExperimentInputs

    inputs = ExperimentInputs(experiment, dry_run=arguments.dry_run)
    work = ExperimentRun(
        inputs, config.output, chosen=arguments.cells, timed=arguments.dry_run, overwrite=arguments.overwrite
    )
    for name in experiment.corpora:
        inputs.add_corpus(name)
    return cast(TransferResult, long_command.carry_out(config.output, work.stages, work.run, work.figures))


@dataclass(frozen=True)
class RunArguments(LaunchSettings):
    config: ConfigFile
    _: KW_ONLY
    dry_run: DryRun = False
    price_per_hour: Annotated[
        float | None, Setting("The price of one machine, from which a dry run gives the corpus's cost.", ge=0)
    ] = None


@command(
    "run",
    RunArguments,
    "pivotqa run run.toml --workers 4\npivotqa run run.toml --dry-run --price-per-hour 0.05",
    format=format_experiment,
)
def run(arguments: RunArguments) -> dict[str, Any]:
    """Build a corpus from a config, then train and score readers with and without it."""
    long_command = LongCommand(dry_run=arguments.dry_run)
    if arguments.price_per_hour is not None and not arguments.dry_run:
        raise InputError("--price-per-hour is for an estimate; add --dry-run")
    config = read_config(arguments.config)
    if config.threads and not arguments.threads:
        limit_threads(config.threads)
    from jobs.run.chain import Chain

    launch = LaunchSettings(
        workers=arguments.workers or config.workers,
        threads=arguments.threads or config.threads,
        overwrite=arguments.overwrite,
        beam_args=arguments.beam_args,
    )
    if not arguments.dry_run:
        chain = Chain(config, launch)
        return long_command.carry_out(config.output, chain.stages, chain.run)
    from jobs.deployment.cost import corpus_cost, on_its_machines

    config, machines = on_its_machines(config)
    chain = Chain(config, launch, timed=True, machines=machines)

    def figures() -> dict[str, Any]:
        return chain.figures() | corpus_cost(config, chain.corpus, arguments.price_per_hour)

    return long_command.carry_out(config.output, chain.stages, chain.run, figures)
