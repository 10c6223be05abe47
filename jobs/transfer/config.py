"""An experiment's settings, and the tables of a config that give them: [reader], [corpora] and [[grid]]."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple

from jobs.config_file import ConfigFile, SharedKeys, open_config
from jobs.transfer.squad_download import squad_file
from qgcore.datasets.splits import HALVES
from qgcore.errors import InputError
from qgcore.reader.settings import ReaderSettings
from qgcore.settings import Parameter, Setting, parameters_of

Amount = int | Literal["all"]
SEQUENTIAL = "sequential"
MIXED = "mixed"
GOLD_FIRST = "gold-first"
SCHEDULES = (SEQUENTIAL, MIXED, GOLD_FIRST)
TEACHER_LABELS = "teacher"
KEEP_WORDS = ("best", "all", "none")
SET_BY_THE_GRID = ("gold_limit", "synthetic_limit", "learning_rate")  # these fields of ReaderSettings vary by cell

KeepWeights = Annotated[
    str | None,
    Setting(
        "Whose weights stay after scoring: `best`, the default; `all`; `none`; or cells' numbers, such as 2,5-7.",
        "WHICH",
    ),
]


def cell_numbers(text: str, setting: str) -> list[range]:
    """Parse a list of cells' numbers, such as 2,5-7."""
    matches = [re.fullmatch(r"\s*([1-9][0-9]*)\s*(?:-\s*([1-9][0-9]*)\s*)?", part) for part in text.split(",")]
    ranges = [range(int(match[1]), int(match[2] or match[1]) + 1) for match in matches if match]
    if len(ranges) < len(matches) or not all(ranges):
        words = f"{', '.join(KEEP_WORDS)} or " if setting == "keep_weights" else ""
        raise InputError(f"{setting} is {text!r}; give {words}the numbers that --dry-run lists, such as 2,5-7")
    return ranges


@dataclass(frozen=True, kw_only=True)
class Grid:
    """A [[grid]] table. Each combination of its values is a cell."""

    pairs: Annotated[Sequence[Amount], Setting("How many generated pairs to train on.", ge=0)] = ("all",)
    gold: Annotated[Sequence[Amount], Setting("How many gold questions to train on.", ge=0)] = ("all",)
    corpora: Annotated[Sequence[str], Setting("The corpora that the pairs come from. By default all of them.")] = ()
    schedules: Annotated[
        Sequence[str],
        Setting(
            "The pairs and then the gold questions; both together; or one shared gold stage, and then the pairs.",
            choices=SCHEDULES,
        ),
    ] = (SEQUENTIAL,)
    labels: Annotated[
        Sequence[str],
        Setting(
            "Train on the pairs' stored teacher labels, or on their own answers. By default labels, if there are any.",
            choices=(TEACHER_LABELS, "answers"),
        ),
    ] = ()
    seeds: Annotated[
        Sequence[int], Setting("By default `reader.seed`, which a shared first stage always has.", ge=0)
    ] = ()
    equal_steps: Annotated[bool, Setting("Train the controls that take as many steps on gold questions alone.")] = True
    steps: Annotated[
        int | None,
        Setting(
            "Fix the total steps of each arm with gold questions, which fill what the pairs leave.",
            ge=1,
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.steps and not any(self.gold):
            raise InputError("grid.steps is filled with gold questions, and grid.gold is 0; give some, or no steps")
        for name in ("pairs", "gold", "schedules"):
            if not getattr(self, name):
                raise InputError(f"grid.{name} is empty; give a value, or leave it out")
        if self.labels and not any(self.pairs):
            raise InputError("grid.labels is for pairs, and grid.pairs is 0; leave it out")
        if not any([*self.pairs, *self.gold]):
            raise InputError("a grid has no pairs and no gold questions; give some of either")

    @property
    def has_later_stages(self) -> bool:
        """Whether any of its cells starts from another's reader."""
        return any(self.pairs) and any(self.gold) and set(self.schedules) != {MIXED}


@dataclass(frozen=True, kw_only=True)
class ExperimentKeys:
    """The keys of [reader] that say what an experiment trains and tests on."""

    gold: Annotated[
        str | None, Setting("The questions to train on. By default SQuAD 1.1 train, downloaded.", role="input")
    ] = None
    labelled_gold: Annotated[
        str | None,
        Setting(
            "What `rescore --teacher` made of `gold`, or of a large enough sample of it. It adds an equal-steps "
            "control on the teacher's labels, and labels the gold questions that are mixed with labelled pairs.",
            role="input",
        ),
    ] = None
    test: Annotated[str, Setting("The questions to score on. By default SQuAD 1.1 dev, downloaded.", role="input")] = ""
    test_half: Annotated[
        str | None,
        Setting(
            "Score all of `test`, or its choosing or reporting half. By default all, if there is one learning rate.",
            choices=HALVES,
        ),
    ] = None
    further_tests: Annotated[Sequence[str], Setting("More test sets, which are never halved.", role="input")] = ()
    test_limit: Annotated[int | None, Setting("Score a fixed sample of N questions of each set or half.", ge=1)] = None
    held_out: Annotated[
        str | None,
        Setting(
            "Questions, some unanswerable, on which each trained reader chooses its no-answer threshold.", role="input"
        ),
    ] = None
    baselines: Annotated[Sequence[str], Setting("Trained readers to score as they are.", role="model")] = ()
    learning_rate: Annotated[
        Sequence[float],
        Setting("The peak rate, by default chosen for the model. Of several, half of `test` picks one for each arm."),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class Experiment(ExperimentKeys):
    """All that decides an experiment's cells."""

    reader: ReaderSettings
    corpora: dict[str, str]
    grids: tuple[Grid, ...]
    device: str
    keep_weights: str = "best"

    def __post_init__(self) -> None:
        object.__setattr__(self, "keep_weights", self.keep_weights.strip().lower())
        if self.keep_weights not in KEEP_WORDS:
            cell_numbers(self.keep_weights, "keep_weights")
        if self.test_half not in (None, "report") and len(self.learning_rate) > 1:
            problem = f'reader.test_half is "{self.test_half}", which leaves no half to choose a rate on'
            raise InputError(f"{problem}; give one rate")
        for rate in self.learning_rate:
            replace(self.reader, learning_rate=rate)  # refuses a rate that is out of range
        for name in self.corpora:
            if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
                raise InputError(f"a corpus is named {name!r}; use letters, digits, hyphens and underscores")
        for grid in self.grids:
            for name in grid.corpora:
                if name not in self.corpora:
                    raise InputError(f"grid.corpora names {name!r}; add it to [corpora]")
            if any(grid.pairs) and not self.corpora:
                raise InputError("there is no corpus to take pairs from; name one in [corpora], or set grid.pairs = 0")
        if self.reader.teacher and any(grid.labels for grid in self.grids):
            raise InputError("reader.teacher labels all pairs, so grid.labels has no choice; use `rescore --teacher`")
        has_controls = any(grid.equal_steps and any(grid.pairs) and any(grid.gold) for grid in self.grids)
        if self.labelled_gold and not has_controls:
            raise InputError("reader.labelled_gold is for an equal-steps control, and no grid has one; leave it out")
        if self.reader.teacher and not any(any(grid.pairs) for grid in self.grids):
            raise InputError("reader.teacher labels only generated pairs, and no grid has any; leave it out")

    @property
    def test_files(self) -> tuple[str, ...]:
        return self.test, *self.further_tests


@dataclass(frozen=True, kw_only=True)
class TransferKeys(SharedKeys):
    """The top level of a config of `transfer`."""

    reader: Annotated[dict[str, Any], Setting("The reader, its data and its test sets.")] = field(default_factory=dict)
    corpora: Annotated[dict[str, Any], Setting("Corpora, or gold files of anyone's pairs, by name.")] = field(
        default_factory=dict
    )
    grid: Annotated[Sequence[dict[str, Any]], Setting("The cells to train. By default one, with all the data.")] = ()
    keep_weights: KeepWeights = None


class TransferConfig(NamedTuple):
    """A checked config of `transfer`."""

    output: str
    experiment: Experiment
    threads: int | None


def reader_keys() -> dict[str, Parameter]:
    """List the keys of the [reader] table."""
    shared = {name: p for name, p in parameters_of(ReaderSettings).items() if name not in SET_BY_THE_GRID}
    return parameters_of(ExperimentKeys) | shared


def read_transfer_config(url: str) -> TransferConfig:
    """Read and check a config of `transfer`."""
    with open_config(url) as file:
        keys = file.table(file.content, TransferKeys)
        return TransferConfig(keys.output, read_experiment(file, keys, built_corpora={}), keys.threads)


def read_experiment(file: ConfigFile, keys: TransferKeys, built_corpora: dict[str, str]) -> Experiment:
    """Build the experiment of a config's tables, with the corpora that its run builds. It may download SQuAD."""
    values = file.values(keys.reader, reader_keys(), "reader")
    own_values = {name: values.pop(name) for name in parameters_of(ExperimentKeys) if name in values}
    corpus = Parameter("corpus", str, None, Setting("A corpus.", role="input"))
    corpora = file.values(keys.corpora, dict.fromkeys(keys.corpora, corpus), "corpora")
    grids = tuple(file.table(table, Grid, "grid") for table in keys.grid or [{}])
    if "gold" not in own_values and any(any(grid.gold) for grid in grids):
        own_values["gold"] = squad_file("gold")
    if "test" not in own_values:
        own_values["test"] = squad_file("test")
    own_values["learning_rate"] = tuple(dict.fromkeys(own_values.get("learning_rate", ())))
    return Experiment(
        **own_values,
        reader=ReaderSettings(**values),
        corpora=corpora | built_corpora,
        grids=grids,
        device=keys.device,
        keep_weights=Experiment.keep_weights if keys.keep_weights is None else keys.keep_weights,
    )
