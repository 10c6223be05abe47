"""The config of `pivotqa run`, which the Dataflow commands read too."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from jobs.config_file import ConfigFile, open_config
from jobs.run.dataflow import Dataflow
from jobs.transfer.config import Experiment, TransferKeys, read_experiment
from qgcore.build.settings import ExtractSettings, Inputs, ReuseSettings, RunChecks, Workers
from qgcore.errors import InputError
from qgcore.pairs.settings import GenerateSettings
from qgcore.settings import Parameter, Setting, parameters_of
from qgcore.storage.web import checked_contact
from qgcore.wiki.dump.mirror import MIRROR

BUILT = "generated"  # the name of the run's own corpus among the experiment's


@dataclass(frozen=True)
class Schedule:
    """The [schedule] table, which takes the newest dump of a wiki in place of `corpus.inputs`."""

    wiki: Annotated[str, Setting("The wiki's name, such as enwiki.")]
    mirror: Annotated[str, Setting("The site that serves the dumps.")] = MIRROR
    contact: Annotated[str, Setting("An email address or URL for the user agent, which Wikimedia asks for.")] = ""
    max_age_days: Annotated[
        int | None, Setting("Fail if the newest dump is older. By default 60, for Wikimedia's own site.", ge=1)
    ] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "contact", checked_contact(self.contact, "schedule.contact"))


@dataclass(frozen=True, kw_only=True)
class RunKeys(TransferKeys):
    """The top level of a config of `run`."""

    workers: Workers = None
    corpus: Annotated[dict[str, Any], Setting("The corpus to build.")] = field(default_factory=dict)
    checks: Annotated[dict[str, Any], Setting("Checks that fail the run.")] = field(default_factory=dict)
    schedule: Annotated[dict[str, Any] | None, Setting("The wiki whose newest dump is the input.")] = None
    dataflow: Annotated[dict[str, Any] | None, Setting("Where and how the job runs on Dataflow.")] = None


@dataclass(frozen=True)
class _CorpusInputs:
    inputs: Inputs = ()


@dataclass(frozen=True)
class RunConfig:
    """A checked config of `run`."""

    output: str
    inputs: tuple[str, ...]
    extraction: ExtractSettings
    generation: GenerateSettings
    checks: RunChecks
    schedule: Schedule | None
    dataflow: Dataflow | None
    experiment: Experiment | None
    workers: int | None = None
    threads: int | None = None

    @property
    def gold(self) -> str | None:
        return self.experiment.gold if self.experiment else None


def corpus_keys() -> dict[str, Parameter]:
    """List the keys of the [corpus] table."""
    groups = (_CorpusInputs, ExtractSettings, GenerateSettings, ReuseSettings)
    return {name: parameter for group in groups for name, parameter in parameters_of(group).items() if name != "device"}


def check_keys() -> dict[str, Parameter]:
    """List the keys of the [checks] table."""
    return {name: p for name, p in parameters_of(RunChecks).items() if name not in parameters_of(ReuseSettings)}


def read_config(url: str) -> RunConfig:
    """Read and check a config of `run`."""
    with open_config(url) as file:
        keys = file.table(file.content, RunKeys)
        values = file.values(keys.corpus, corpus_keys(), "corpus") | file.values(keys.checks, check_keys(), "checks")
        values["device"] = keys.device
        if "writer_url" in values and "model" in values:
            values["model"] = keys.corpus["model"]  # a server's name for its model is no path
        if ("inputs" in values) == (keys.schedule is not None):
            raise InputError("the input is given by corpus.inputs or by a [schedule] table; give exactly one")
        experiment = _read_experiment(file, keys)
        if experiment:  # a leak would flatter the pairs
            gold_files = filter(None, (experiment.gold, experiment.held_out, *experiment.test_files))
            values["exclude"] = (*values.get("exclude", ()), *gold_files)

        def group(settings_class: Any) -> Any:
            return settings_class(**{name: values[name] for name in parameters_of(settings_class) if name in values})

        return RunConfig(
            output=keys.output,
            inputs=values.get("inputs", ()),
            extraction=group(ExtractSettings),
            generation=group(GenerateSettings),
            checks=group(RunChecks),
            schedule=None if keys.schedule is None else file.table(keys.schedule, Schedule, "schedule"),
            dataflow=None if keys.dataflow is None else file.table(keys.dataflow, Dataflow, "dataflow"),
            experiment=experiment,
            workers=keys.workers,
            threads=keys.threads,
        )


def _read_experiment(file: ConfigFile, keys: RunKeys) -> Experiment | None:
    if file.content.keys().isdisjoint({"reader", "corpora", "grid"}):
        if keys.keep_weights is not None:
            raise InputError("keep_weights is for an experiment's readers; add a [reader] table, or leave it out")
        return None
    if BUILT in keys.corpora:
        raise InputError(f"corpora.{BUILT} has the name of the corpus that this run builds; rename it")
    return read_experiment(file, keys, built_corpora={BUILT: keys.output})  # the job decides where within the output
