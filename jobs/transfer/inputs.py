"""An experiment's models and questions, which are read, pinned and checked before any training."""

from dataclasses import dataclass, replace
from typing import Any, cast

from jobs.transfer.cells import Cell
from jobs.transfer.config import SET_BY_THE_GRID, Experiment
from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.splits import half
from qgcore.datasets.squad import Question, has_unanswerable, read_test_set, subset
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.reader.examples import Examples, InMemoryDataset, read_generated, read_gold
from qgcore.reader.fitting import with_defaults
from qgcore.reader.leakage import require_unseen
from qgcore.reader.model import Reader
from qgcore.reader.prediction import read_held_out
from qgcore.reader.settings import ReaderSettings
from qgcore.settings import parameters_of
from qgcore.storage import formats, hub
from qgcore.storage.locations import base_name

FORMAT_VERSION = 1  # of the cells' records and of the results
CHOOSING = "choosing half"
# A cell's key always holds these settings, or what follows from them. The last changes no weight.
_KEYED_ELSEWHERE = (*SET_BY_THE_GRID, "model", "epochs", "synthetic_epochs", "batch_size", "seed", "max_answer_tokens")


@dataclass(frozen=True)
class TestSet:
    """The questions of one table of results."""

    questions: list[Question]
    version2: bool  # whether SQuAD 2.0's rules apply
    digest: str


class ExperimentInputs:
    """Everything that the cells train and test on. Corpora are added later, since `run` has yet to build its own."""

    def __init__(self, experiment: Experiment) -> None:
        self.base = hub.pin(experiment.reader.model)
        self.settings = with_defaults(experiment.reader, Reader(self.base, trained=False))
        rates = experiment.learning_rate or (cast(float, self.settings.learning_rate),)
        self.experiment = replace(experiment, reader=self.settings, learning_rate=rates)
        self.changed_settings = _changed_settings(self.settings)
        self.baselines = {name: hub.pin(name) for name in experiment.baselines}
        self.gold = read_gold(experiment.gold) if experiment.gold else InMemoryDataset()
        self.held_out = read_held_out(experiment.held_out) if experiment.held_out else []
        test_files = {url: read_test_set(url) for url in experiment.test_files}
        self.tests = _test_sets(experiment, test_files)
        self._test_contexts = {url: {question.context for question in test} for url, test in test_files.items()}
        self._unseen = self._test_contexts  # what no corpus may hold
        self.corpora: dict[str, Examples] = {}
        self.digests = {"gold": self.gold.digest()}
        for url, questions in ((experiment.gold, self.gold), (experiment.held_out, self.held_out)):
            if url and questions:
                contexts = (question.context for question in questions)
                require_no_overlap(contexts, self._test_contexts, url, "split the questions by passage")
        if experiment.held_out:
            held_out_contexts = {experiment.held_out: {question.context for question in self.held_out}}
            gold_contexts = (question.context for question in self.gold)
            require_no_overlap(gold_contexts, held_out_contexts, str(experiment.gold), "split the questions by passage")
            self._unseen = self._test_contexts | held_out_contexts
            if not any(test.version2 for test in self.tests.values()):
                raise InputError("no test set has unanswerable questions, so no reader abstains; leave out held_out")
            self.changed_settings["held_out"] = formats.digest(self.held_out)
        self.starts_trained = _is_trained(self.base)
        for baseline in self.baselines.values():
            Reader(baseline, trained=True)
        for model in self.given_readers + ([hub.pin(self.settings.teacher)] if self.settings.teacher else []):
            require_unseen(model, self._test_contexts, "test on other passages")

    @property
    def given_readers(self) -> list[hub.ModelRef]:
        """The readers that are scored as they are: the baselines, and the starting model if it is trained."""
        return [*self.baselines.values(), *([self.base] if self.starts_trained else [])]

    def add_corpus(self, name: str) -> None:
        """Read one of the experiment's corpora, and refuse it if it leaks a test set."""
        url = self.experiment.corpora[name]
        self.corpora[name] = pairs = read_generated(url)
        self.digests[f"corpus {name}"] = pairs.digest()
        log.info("checking %s against the test sets", base_name(url))
        contexts = (pair.context for pair in pairs)
        require_no_overlap(contexts, self._unseen, url, "build the corpus with --exclude of that file")

    def parts(self, cell: Cell) -> list[tuple[Examples, int]]:
        """List the data of a cell's own stage, each part with the number of questions that the stage sees."""
        arm = cell.arm
        pairs_seen, gold_seen = arm.questions(self.settings)
        parts = []
        if pairs_seen:
            parts.append((self.corpora[arm.corpus].sample(arm.pairs, cell.seed), pairs_seen))
        if gold_seen:
            parts.append((self.gold.sample(arm.gold, cell.seed), gold_seen))
        return parts

    def key(self, cell: Cell) -> str:
        """Compute a digest of all that decides the cell's reader, and of nothing else."""
        arm = cell.arm
        pairs_seen, gold_seen = arm.questions(self.settings)
        data = [
            [self.digests[f"corpus {arm.corpus}"], arm.pairs, pairs_seen] if pairs_seen else None,
            [self.digests["gold"], arm.gold, gold_seen] if gold_seen else None,
        ]
        first_stage = cell.first_stage(self.settings)
        start = self.key(first_stage) if first_stage else self.base.revision
        changed = sorted(self.changed_settings.items())
        return formats.digest([start, data, cell.seed, cell.learning_rate, self.settings.batch_size, *changed])


def _changed_settings(settings: ReaderSettings) -> dict[str, Any]:
    """Collect the further settings that are not at their defaults, so that a new one leaves stored cells their keys.

    A model counts by its revision, and not by its name.
    """
    changed = {}
    for name, parameter in parameters_of(type(settings)).items():
        value = getattr(settings, name)
        if name not in _KEYED_ELSEWHERE and value != parameter.default:
            changed[name] = hub.pin(value).revision if parameter.setting.role == "model" else value
    return changed


def _test_sets(experiment: Experiment, test_files: dict[str, list[Question]]) -> dict[str, TestSet]:
    """Name each set or half that is scored. With several learning rates, one half chooses and the other reports."""
    tests: dict[str, TestSet] = {}

    def add(name: str, questions: list[Question], url: str) -> None:
        if name in tests:
            raise InputError(f"two test sets are named {name}; rename one")
        sample = subset(questions, experiment.test_limit, seed=0)
        version2 = has_unanswerable(test_files[url])
        tests[name] = TestSet(sample, version2, formats.digest([sample, version2]))

    url = experiment.test
    chooses = len(experiment.learning_rate) > 1
    if chooses or experiment.test_half == "report":
        try:
            add(f"{base_name(url)}, reporting half", half(test_files[url], "report"), url)
        except InputError as error:
            raise InputError(f"{url}: {error}") from error
        if chooses:
            add(CHOOSING, half(test_files[url], "choose"), url)
    else:
        is_taken = base_name(url) in map(base_name, experiment.further_tests)
        add(f"{base_name(url)}, whole" if is_taken else base_name(url), test_files[url], url)
    for url in experiment.further_tests:
        add(base_name(url), test_files[url], url)
    return tests


def _is_trained(model: hub.ModelRef) -> bool:
    try:
        Reader(model, trained=True)
    except InputError:
        return False
    return True
