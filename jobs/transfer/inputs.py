"""An experiment's models and questions, read, pinned and checked before any training."""

import posixpath
from itertools import groupby

from jobs.transfer.cells import Cell
from jobs.transfer.held_out import read_tests
from jobs.transfer.reader_settings import changed_settings, with_models
from jobs.transfer.settings import Experiment
from qgcore.errors import InputError
from qgcore.inputs.exclusion import read_exclusions
from qgcore.progress import Progress
from qgcore.reader.examples import Examples, InMemoryDataset, read_generated, read_gold
from qgcore.reader.model import Reader
from qgcore.storage import formats, hub

FORMAT_VERSION = 1  # of the cells' records and of the results


class ExperimentInputs:
    def __init__(self, experiment: Experiment) -> None:
        """The corpora come later, since `run` checks the rest before it builds one."""
        self.experiment, self.settings = experiment, experiment.reader
        self.base = hub.pin(experiment.reader.model)
        self.changed_settings = changed_settings(with_models(self.settings, lambda name: hub.pin(name).revision))
        self.baselines = {name: hub.pin(name) for name in experiment.baselines}
        self.gold = read_gold(experiment.gold) if experiment.gold else InMemoryDataset()
        self.tests = read_tests(experiment)
        self.corpora: dict[str, Examples] = {}
        self.digests = {"gold": self.gold.digest()}
        self.starts_trained = _is_trained(self.base)
        for baseline in self.baselines.values():
            Reader(baseline, trained=True)

    def add_corpus(self, name: str) -> None:
        url = self.experiment.corpora[name]
        self.corpora[name] = read_generated(url)
        self.digests[f"corpus {name}"] = self.corpora[name].digest()
        _refuse_overlap(url, self.corpora[name], self.experiment.held_out)

    def parts(self, cell: Cell) -> list[tuple[Examples, int]]:
        """What the cell's own stage trains on."""
        arm, (pairs, gold) = cell.arm, cell.arm.questions(self.settings)
        parts = [(self.corpora[arm.corpus].sample(arm.pairs, cell.seed), pairs)] if pairs else []
        return parts + ([(self.gold.sample(arm.gold, cell.seed), gold)] if gold else [])

    def key(self, cell: Cell) -> str:
        """A digest of all that decides the cell's reader, and of nothing else."""
        arm, (pairs, gold), first = cell.arm, cell.arm.questions(self.settings), cell.first_stage(self.settings)
        data = [
            [self.digests[f"corpus {arm.corpus}"], arm.pairs, pairs] if pairs else None,
            [self.digests["gold"], arm.gold, gold] if gold else None,
        ]
        start = self.key(first) if first else self.base.revision
        changed = sorted(self.changed_settings.items())
        return formats.digest([start, data, cell.seed, cell.learning_rate, self.settings.batch_size, *changed])


def _is_trained(model: hub.ModelRef) -> bool:
    try:
        Reader(model, trained=True)
    except InputError:
        Reader(model, trained=False)  # a model that exists may still be no reader
        return False
    return True


def _refuse_overlap(url: str, pairs: Examples, tests: tuple[str, ...]) -> None:
    held_out = {test: read_exclusions([test], single_titles=False) for test in tests}
    progress = Progress(f"checking {posixpath.basename(url)} against the test sets", "pairs", len(pairs))
    for (title, context), own in groupby(pairs, lambda pair: (pair.title, pair.context)):
        for test, exclusions in held_out.items():
            if reason := exclusions.reason(title, context):
                shared = f"the article {title!r}" if reason == "excluded_title" else f"the text {context[:40]!r}"
                raise InputError(f"{url}: shares {shared} with {test}; build the corpus with --exclude of that file")
        progress.advance(len(list(own)))
