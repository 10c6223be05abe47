"""From grids to cells: the arms, the controls that they call for, and the stages that they share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from jobs.transfer.config import GOLD_FIRST, MIXED, SEQUENTIAL, TEACHER_LABELS, Amount, Experiment, Grid, cell_numbers
from qgcore.errors import InputError
from qgcore.reader.settings import DEFAULT_EPOCHS, DEFAULT_SYNTHETIC_EPOCHS, ReaderSettings

GOLD_ALONE = "gold_alone"
EQUAL_STEPS = "equal_steps"
TEACHER_ON_GOLD = "teacher_on_gold"

# After the gold stage, a reader goes on at a lower rate, and sees a gold question again for every few pairs.
_CONTINUED_RATE = 0.5
_PAIRS_PER_GOLD_QUESTION = 4


class Arm(NamedTuple):
    """The data that a reader learns from. Each arm is a row of the results."""

    gold: int
    corpus: str = ""
    pairs: int = 0
    schedule: str = SEQUENTIAL
    steps: int = 0  # in all, or 0 if the epochs decide
    labelled: bool = False  # whether its pairs have a teacher's stored labels; without pairs, its last gold stage

    @property
    def name(self) -> str:
        labelled = "teacher-labelled " if self.labelled else ""
        pairs = f"{self.pairs:,} {labelled}{self.corpus} pairs"
        steps = f" for {self.steps:,} steps" if self.steps else ""
        if self.schedule == GOLD_FIRST:
            later = pairs if self.pairs else f"{labelled}gold"
            return f"{self.gold:,} gold, then {later}" + (f", {self.steps:,} steps in all" if self.steps else "")
        if not self.pairs:
            return f"{self.gold:,} {labelled}gold{steps}"
        if not self.gold:
            return pairs
        return f"{pairs}{' mixed with' if self.schedule == MIXED else ', then'} {self.gold:,} gold{steps}"

    @property
    def first_stage(self) -> "Arm | None":
        """The arm whose reader this one starts from."""
        if self.schedule == GOLD_FIRST:
            return Arm(self.gold)
        return self._replace(gold=0, steps=0) if self.pairs and self.gold and self.schedule == SEQUENTIAL else None

    def questions(self, settings: ReaderSettings) -> tuple[int, int]:
        """Count the pairs and the gold questions that the arm's last stage sees, repeats included."""
        pairs = self.pairs * (settings.synthetic_epochs or DEFAULT_SYNTHETIC_EPOCHS)
        if self.gold and self.schedule == SEQUENTIAL:
            pairs = 0
        if self.steps:
            return pairs, (self.steps - self._first_steps(settings)) * settings.batch_size - pairs
        if self.schedule == GOLD_FIRST:
            return pairs, pairs // _PAIRS_PER_GOLD_QUESTION
        return pairs, self.gold * (settings.epochs or DEFAULT_EPOCHS)

    def total_steps(self, settings: ReaderSettings) -> int:
        return self._first_steps(settings) + settings.steps(sum(self.questions(settings)))

    def controls(self, settings: ReaderSettings) -> dict[str, "Arm"]:
        """Name the arms without pairs against which this one's gain is measured, where they are trained."""
        if not (self.pairs and self.gold):
            return {}
        schedule = GOLD_FIRST if self.schedule == GOLD_FIRST else SEQUENTIAL
        equal_steps = Arm(self.gold, schedule=schedule, steps=self.total_steps(settings))
        controls = {EQUAL_STEPS: equal_steps, TEACHER_ON_GOLD: equal_steps._replace(labelled=True)}
        return controls if self.steps else {GOLD_ALONE: Arm(self.gold)} | controls

    def _first_steps(self, settings: ReaderSettings) -> int:
        return self.first_stage.total_steps(settings) if self.first_stage else 0


class Cell(NamedTuple):
    """One stage of training, which gives one reader."""

    arm: Arm
    seed: int
    learning_rate: float

    @property
    def name(self) -> str:
        return f"{self.arm.name}, seed {self.seed}, rate {self.learning_rate:g}"

    def settings(self, shared: ReaderSettings) -> ReaderSettings:
        rate = self.learning_rate * (_CONTINUED_RATE if self.arm.schedule == GOLD_FIRST else 1)
        return replace(shared, seed=self.seed, learning_rate=rate)

    def first_stage(self, shared: ReaderSettings) -> "Cell | None":
        """Return the cell that this one starts from, which serves every seed and every size of the later stage."""
        return Cell(self.arm.first_stage, shared.seed, self.learning_rate) if self.arm.first_stage else None


def plan(
    experiment: Experiment, gold_size: int, corpus_sizes: Mapping[str, int], labelled: Collection[str] = ()
) -> list[Cell]:
    """List each cell once, in the order of the grids, and after its first stage. `labelled` names corpora."""
    cells: list[Cell] = []
    for grid in experiment.grids:
        arms = _arms(experiment, grid, gold_size, corpus_sizes, labelled)
        for arm, seed in product(arms, grid.seeds or [experiment.reader.seed]):
            controls = arm.controls(experiment.reader)
            wanted = [
                controls.get(GOLD_ALONE) if arm.schedule != GOLD_FIRST else None,  # or it is the first stage
                arm,
                controls.get(EQUAL_STEPS) if grid.equal_steps else None,
                controls.get(TEACHER_ON_GOLD) if grid.equal_steps and experiment.labelled_gold else None,
            ]
            for wanted_arm, rate in product(filter(None, wanted), experiment.learning_rate):
                cell = Cell(wanted_arm, seed, rate)
                cells += filter(None, (cell.first_stage(experiment.reader), cell))
    return list(dict.fromkeys(cells))


def numbered(cells: Sequence[Cell], numbers: str, setting: str) -> list[Cell]:
    """Pick cells by their numbers, which count from 1, and keep them in their order."""
    ranges = cell_numbers(numbers, setting)
    highest = max(span[-1] for span in ranges)
    if highest > len(cells):
        raise InputError(f"{setting} names cell {highest}, and there are {len(cells)}; --dry-run lists them")
    return [cell for number, cell in enumerate(cells, 1) if any(number in span for span in ranges)]


def _arms(
    experiment: Experiment, grid: Grid, gold_size: int, corpus_sizes: Mapping[str, int], labelled: Collection[str]
) -> Iterator[Arm]:
    corpora = grid.corpora or list(experiment.corpora) or [""]
    for gold, pairs, corpus, schedule, labels in product(
        grid.gold, grid.pairs, corpora, grid.schedules, grid.labels or [""]
    ):
        arm = Arm(_count(gold, gold_size, "gold", f"{experiment.gold}"))
        if pairs:
            url = experiment.corpora[corpus]
            if labels == TEACHER_LABELS and corpus not in labelled:
                raise InputError(f"grid.labels asks for a teacher's, and {url} has none; run `rescore --teacher` on it")
            has_labels = corpus in labelled and labels in ("", TEACHER_LABELS)
            count = _count(pairs, corpus_sizes[corpus], "pairs", url)
            arm = Arm(arm.gold, corpus, count, schedule if arm.gold else arm.schedule, labelled=has_labels)
        if grid.steps and arm.gold:
            arm = arm._replace(steps=grid.steps)
            if arm.questions(experiment.reader)[1] < 1:
                first = " and the gold stage" if arm.schedule == GOLD_FIRST else ""
                raise InputError(f"grid.steps is {grid.steps:,}, which {arm.pairs:,} pairs{first} fill; give more")
        if arm.gold or arm.pairs:
            yield arm


def _count(amount: Amount, available: int, key: str, source: str) -> int:
    if amount == "all":
        return available
    if amount > available:
        raise InputError(f'grid.{key} asks for {amount:,}, and {source} has {available:,}; ask for fewer, or "all"')
    return amount
