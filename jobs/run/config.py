"""The TOML file of `pivotqa run`. Paths in it are relative to the file."""

from dataclasses import dataclass
from typing import Any, get_type_hints

from jobs import config_file
from jobs.run.dataflow import Dataflow
from jobs.transfer.config import TABLES, experiment_of
from jobs.transfer.settings import Experiment
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.errors import InputError, require_at_least
from qgcore.pairs.settings import GenerateSettings, filters_named
from qgcore.storage.web_requests import checked_contact
from qgcore.wiki.dump.mirror import MIRROR

BUILT = "generated"  # the run's own corpus, among the experiment's

_TOP = config_file.SHARED_KEYS | dict.fromkeys(("corpus", "checks", "schedule", "dataflow"), dict) | TABLES
_EXTRACT = get_type_hints(ExtractSettings)
_GUARDS = get_type_hints(RunChecks)
_REUSE = {key: _GUARDS.pop(key) for key in ("previous", "force_previous")}


@dataclass(frozen=True)
class Schedule:
    wiki: str
    mirror: str = MIRROR
    contact: str = ""  # an email address or URL, for the user agent
    max_age_days: int | None = None  # of the newest dump

    def __post_init__(self) -> None:
        require_at_least(1, max_age_days=self.max_age_days)
        object.__setattr__(self, "contact", checked_contact(self.contact, "schedule.contact"))


@dataclass(frozen=True)
class RunConfig:
    output: str
    inputs: tuple[str, ...]
    extraction: ExtractSettings
    generation: GenerateSettings
    checks: RunChecks
    schedule: Schedule | None
    dataflow: Dataflow | None
    experiment: Experiment | None

    @property
    def gold(self) -> str | None:
        return self.experiment.gold if self.experiment else None


def read_config(url: str) -> RunConfig:
    with config_file.reading(url) as (stored, place):
        return _build(config_file.checked(stored, "", _TOP, required=("output",)), place)


def _build(top: dict[str, Any], place: config_file.Place) -> RunConfig:
    generating = GenerateSettings.types()
    del generating["device"], generating["length_penalty"]
    known = {"inputs": tuple[str, ...], **_EXTRACT, **generating, **_REUSE}
    corpus = config_file.checked(top.get("corpus", {}), "corpus.", known)
    served = {"model"} if "writer_url" in corpus else set()  # a server's name for it is no path
    corpus |= {
        key: place.model(corpus[key]) for key in GenerateSettings.model_settings() if key in corpus.keys() - served
    }
    if ("inputs" in corpus) == ("schedule" in top):
        raise InputError("the input is given by corpus.inputs or by a [schedule] table; give exactly one")
    checks = config_file.some(corpus, _REUSE) | config_file.checked(top.get("checks", {}), "checks.", _GUARDS)
    checks |= {key: place.path(checks[key]) for key in ("previous", "latest") if key in checks}
    corpus |= {key: tuple(map(place.path, corpus.get(key, ()))) for key in ("include", "exclude")}
    if "filters" in corpus:
        corpus["filters"] = filters_named(",".join(corpus["filters"]))
    if BUILT in top.get("corpora", {}):
        raise InputError(f"corpora.{BUILT} has the name of the corpus that this run builds; rename it")
    output, experiment = place.path(top["output"]), None
    if top.keys() & TABLES.keys():
        experiment = experiment_of(top, place, {BUILT: output})  # the job decides where within it
        corpus["exclude"] += tuple(filter(None, (experiment.gold, *experiment.held_out)))  # a leak would flatter it
    return RunConfig(
        output=output,
        inputs=tuple(map(place.path, corpus.get("inputs", ()))),
        extraction=ExtractSettings(**config_file.some(corpus, _EXTRACT)),
        generation=GenerateSettings.from_flat(corpus | {"device": top.get("device")}),
        checks=RunChecks(**checks),
        schedule=config_file.as_dataclass(top["schedule"], "schedule", Schedule) if "schedule" in top else None,
        dataflow=config_file.as_dataclass(top["dataflow"], "dataflow", Dataflow) if "dataflow" in top else None,
        experiment=experiment,
    )
