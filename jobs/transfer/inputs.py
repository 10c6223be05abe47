"""An experiment's models and questions, which are read, pinned and checked before any training."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from jobs.planning.corpus import CorpusPlan
from jobs.planning.readers import (
    SOME_TEACHER,
    ReaderSize,
    is_yet_to_be_built,
    stand_in_for,
    stand_in_pairs,
    warn_of_absent_corpus,
)
from jobs.transfer.cells import Cell
from jobs.transfer.config import GOLD_FIRST, SET_BY_THE_GRID, TEACHER_LABELS, Experiment, Grid
from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.splits import half
from qgcore.datasets.squad import Question, has_unanswerable, read_test_set, subset
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.reader.examples import Examples, InMemoryDataset, read_generated, read_gold, with_teacher_labels
from qgcore.reader.fitting import with_defaults
from qgcore.reader.leakage import TrainingText, require_unseen
from qgcore.reader.model import Reader
from qgcore.reader.prediction import read_held_out
from qgcore.reader.settings import ReaderSettings
from qgcore.reader.training import AMPLE_GOLD_QUESTIONS, warn_if_unlabelled
from qgcore.settings import parameters_of
from qgcore.storage import formats, hub
from qgcore.storage.locations import base_name

FORMAT_VERSION = 1  # of the cells' records and of the results
CHOOSING = "choosing half"
_NOT_BUILT = "not built"  # in place of a digest
# A cell's key always holds these settings, or what follows from them. The last changes no weight.
_KEYED_ELSEWHERE = (*SET_BY_THE_GRID, "model", "epochs", "synthetic_epochs", "batch_size", "seed", "max_answer_tokens")


@dataclass(frozen=True)
class TestSet:
    """The questions of one table of results."""

    questions: list[Question]
    version2: bool  # whether SQuAD 2.0's rules apply
    digest: str


class Source(NamedTuple):
    """A set of questions that a stage draws on."""

    name: str  # among the digests
    examples: Examples
    labelled: bool  # whether its stored labels are used
    size: int  # of the sample
    seen: int  # questions, repeats included
    seed: int  # of the sample


class ExperimentInputs:
    """Everything that the cells train and test on. Corpora are added later, since `run` has yet to build its own.

    In a dry run, a corpus that is not built yet is taken to have what the grids ask of it.
    """

    def __init__(self, experiment: Experiment, *, dry_run: bool = False) -> None:
        self._dry_run = dry_run
        self.base = hub.pin(experiment.reader.model)
        reader = Reader(self.base, trained=False)
        self.settings = with_defaults(experiment.reader, reader)
        self.starts_trained = reader.was_trained
        has_later_stages = any(grid.has_later_stages for grid in experiment.grids)
        if self.settings.keep_start and not (self.starts_trained or has_later_stages):
            raise InputError("reader.keep_start averages with a trained reader, and no cell starts from one; remove it")
        self.model_sizes = {self.base: ReaderSize.of(reader)}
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
        self.corpus_sizes: dict[str, int] = {}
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
        for baseline in self.baselines.values():
            self.model_sizes[baseline] = ReaderSize.of(Reader(baseline, trained=True))
        for model in self.given_readers + ([hub.pin(self.settings.teacher)] if self.settings.teacher else []):
            require_unseen(model, self._test_contexts, "test on other passages")
        self.require_unseen_by_teacher(self.gold.teacher)
        self._labelled_gold = self._read_labelled_gold()

    @property
    def given_readers(self) -> list[hub.ModelRef]:
        """The readers that are scored as they are: the baselines, and the starting model if it is trained."""
        return [*self.baselines.values(), *([self.base] if self.starts_trained else [])]

    @property
    def labelled_corpora(self) -> list[str]:
        return [name for name, pairs in self.corpora.items() if pairs.teacher]

    def require_unseen_by_teacher(self, teacher: hub.ModelRef | None) -> None:
        """Refuse a teacher that was trained on a test set, since its labels may pass the answers on."""
        if teacher:
            text = TrainingText()
            text.add_teacher(teacher)
            source = f"the training text of {teacher.name}"
            require_no_overlap(text.trained_on, self._test_contexts, source, "test on other passages")

    def add_corpus(self, name: str) -> None:
        """Read one of the experiment's corpora, and refuse it if it leaks a test set."""
        url = self.experiment.corpora[name]
        if self._dry_run and is_yet_to_be_built(url):
            grids = self._grids_of(name)
            if any("all" in grid.pairs for grid in grids):
                raise InputError(f'{url}: is no finished corpus yet, so "all" has no size; give grid.pairs as numbers')
            warn_of_absent_corpus(url)
            teacher = SOME_TEACHER if any(TEACHER_LABELS in grid.labels for grid in grids) else None
            self._add_stand_in(name, stand_in_pairs(gold=self.gold, teacher=teacher), 0)
            return
        self.corpora[name] = pairs = read_generated(url)
        self.corpus_sizes[name] = len(pairs)
        self.digests[f"corpus {name}"] = pairs.without_labels().digest()
        if pairs.teacher:
            self.digests[f"labelled corpus {name}"] = pairs.digest()
            self.require_unseen_by_teacher(pairs.teacher)
        log.info("checking %s against the test sets", base_name(url))
        contexts = (pair.context for pair in pairs)
        require_no_overlap(contexts, self._unseen, url, "build the corpus with --exclude of that file")
        amounts = [len(self.gold) if gold == "all" else gold for grid in self._grids_of(name) for gold in grid.gold]
        if (self.starts_trained or max(amounts, default=0) >= AMPLE_GOLD_QUESTIONS) and not self.settings.teacher:
            warn_if_unlabelled(pairs)

    def foresee_corpus(self, name: str, plan: CorpusPlan) -> None:
        """Let a corpus's estimate stand in for it, until `add_corpus` reads the real one."""
        is_new = name not in self.corpora
        pairs = plan.pairs()
        self._add_stand_in(name, stand_in_for(plan) if is_new else self.corpora[name], pairs)
        if plan.timed and is_new and self.corpus_sizes[name] > pairs:
            asked = f"{self.corpus_sizes[name]:,}"
            log.warning("a grid needs %s pairs, and the corpus may have only about %s", asked, f"{pairs:,}")

    def sources(self, cell: Cell) -> list[Source]:
        """List what a cell's own stage draws on."""
        arm = cell.arm
        pairs_seen, gold_seen = arm.questions(self.settings)
        sources = []
        if pairs_seen:
            name = f"labelled corpus {arm.corpus}" if arm.labelled else f"corpus {arm.corpus}"
            sources.append(Source(name, self.corpora[arm.corpus], arm.labelled, arm.pairs, pairs_seen, cell.seed))
        if gold_seen:
            seed = self.settings.seed if arm.schedule == GOLD_FIRST else cell.seed  # the first stage's own sample
            # Beside labelled pairs too, so that the pairs are all that sets the arm apart from its control.
            if arm.labelled and self.experiment.labelled_gold and (pairs_seen or not arm.pairs):
                self._require_labels(arm.gold, gold_seen)
                sources.append(Source("labelled gold", self._labelled_gold, True, arm.gold, gold_seen, seed))
            else:
                sources.append(Source("gold", self.gold, bool(self.gold.teacher), arm.gold, gold_seen, seed))
        return sources

    def parts(self, cell: Cell) -> list[tuple[Examples, int]]:
        """List the data of a cell's own stage, each part with the number of questions that the stage sees."""
        parts = []
        for source in self.sources(cell):
            sample = source.examples.sample(source.size, source.seed)
            parts.append((sample if source.labelled else sample.without_labels(), source.seen))
        return parts

    def key(self, cell: Cell) -> str:
        """Compute a digest of all that decides the cell's reader, and of nothing else."""
        data: list[Any] = [None, None]  # of the pairs, and of the gold questions
        for source in self.sources(cell):
            data[0 if source.examples.generated else 1] = [self.digests[source.name], source.size, source.seen]
        first_stage = cell.first_stage(self.settings)
        start = self.key(first_stage) if first_stage else self.base.revision
        changed = dict(self.changed_settings)
        if not (first_stage or self.starts_trained):  # there is no reader to average with
            changed.pop("keep_start", None)
        rate = cell.settings(self.settings).learning_rate
        return formats.digest([start, data, cell.seed, rate, self.settings.batch_size, *sorted(changed.items())])

    def _read_labelled_gold(self) -> InMemoryDataset:
        url = self.experiment.labelled_gold
        if not url:
            return InMemoryDataset()
        if self._dry_run and is_yet_to_be_built(url):
            warn_of_absent_corpus(url)
            self.digests["labelled gold"] = _NOT_BUILT
            return self.gold
        labelled = with_teacher_labels(self.gold, url)
        self.digests["labelled gold"] = labelled.digest()
        self.require_unseen_by_teacher(labelled.teacher)
        return labelled

    def _require_labels(self, size: int, seen: int) -> None:
        """Refuse labels of a part of the gold file, unless the control draws on the whole and need repeat none."""
        lacking = len(self.gold) - len(self._labelled_gold)
        if lacking and (size < len(self.gold) or seen > len(self._labelled_gold)):
            problem = f"{self.experiment.labelled_gold}: has no label for {lacking:,} of the gold questions"
            amount = "all of them" if size < len(self.gold) or seen >= size else f"at least {seen:,}"
            raise InputError(f"{problem}; label {amount} with `rescore --teacher`, and with no filter")

    def _add_stand_in(self, name: str, examples: Examples, size: int) -> None:
        asked = [pairs for grid in self._grids_of(name) for pairs in grid.pairs if pairs != "all"]
        self.corpora[name] = examples
        self.corpus_sizes[name] = max([1, size, *asked])
        self.digests[f"corpus {name}"] = _NOT_BUILT
        if examples.teacher:
            self.digests[f"labelled corpus {name}"] = f"labelled, {_NOT_BUILT}"

    def _grids_of(self, name: str) -> list[Grid]:
        return [grid for grid in self.experiment.grids if not grid.corpora or name in grid.corpora]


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
    which = experiment.test_half or ("report" if chooses else "all")
    if which != "all":
        title = CHOOSING if which == "choose" else "reporting half"
        try:
            add(f"{base_name(url)}, {title}", half(test_files[url], which), url)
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
