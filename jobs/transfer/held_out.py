"""The questions on which an experiment's readers are scored."""

import posixpath
from dataclasses import dataclass

from jobs.transfer.settings import Experiment
from qgcore.datasets.splits import half, has_several_articles
from qgcore.datasets.squad import Question, has_unanswerable, read_test_set, subset
from qgcore.errors import InputError
from qgcore.storage import formats

CHOOSING = "choosing half"


@dataclass(frozen=True)
class TestSet:
    questions: list[Question]
    version2: bool
    digest: str
    optional: bool = False  # the config did not ask for it, so no reader is trained again for its sake


def read_tests(experiment: Experiment) -> dict[str, TestSet]:
    """By name. With nothing to choose, `test` is scored whole; scripts still find its reporting half beside that."""
    tests: dict[str, TestSet] = {}

    def add(name: str, questions: list[Question], version2: bool, optional: bool = False) -> None:
        if name in tests:
            raise InputError(f"two test sets are named {name}; rename one")
        sample = subset(questions, experiment.test_limit, seed=0)
        tests[name] = TestSet(sample, version2, formats.digest([sample, version2]), optional)

    dev, name = read_test_set(experiment.test), posixpath.basename(experiment.test)
    version2, chooses, asked = has_unanswerable(dev), len(experiment.learning_rates) > 1, experiment.test_half
    halved = chooses or asked == "report" or (asked is None and has_several_articles(dev))
    if not chooses and asked != "report":
        is_taken = name in map(posixpath.basename, experiment.further_tests)
        add(f"{name}, whole" if is_taken else name, dev, version2, optional=halved)
    if halved:
        try:
            reporting, choosing = half(dev, "report"), half(dev, "choose")
        except InputError as error:
            raise InputError(f"{experiment.test}: {error}") from error
        add(f"{name}, reporting half", reporting, version2)
        if chooses:
            add(CHOOSING, choosing, version2)
    for url in experiment.further_tests:
        questions = read_test_set(url)
        add(posixpath.basename(url), questions, has_unanswerable(questions))
    return tests
