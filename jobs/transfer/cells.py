"""From grids to cells: the arms, the controls that they call for, and the stages that they share."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from jobs.transfer.settings import SCHEDULES, Amount, Experiment
from qgcore.errors import InputError
from qgcore.reader.settings import ReaderSettings


class Arm(NamedTuple):
    """A row of the results: what a reader learns from."""

    gold: int
    corpus: str = ""
    pairs: int = 0
    schedule: str = SCHEDULES[0]
    steps: int = 0  # in all, where the epochs do not decide

    @property
    def name(self) -> str:
        pairs, gold = f"{self.pairs:,} {self.corpus} pairs", f"{self.gold:,} gold"
        if self.steps:
            gold += f" for {self.steps:,} steps"
        if not self.pairs:
            return gold
        return f"{pairs}{' mixed with' if self.schedule == 'mixed' else ', then'} {gold}" if self.gold else pairs

    @property
    def has_first_stage(self) -> bool:
        return bool(self.pairs and self.gold and self.schedule == "sequential")

    def questions(self, settings: ReaderSettings) -> tuple[int, int]:
        """How many pairs and gold questions its last stage sees, repeats included."""
        pairs = 0 if self.has_first_stage else self.pairs * settings.synthetic_epochs
        if self.steps:
            return pairs, (self.steps - self.first_steps(settings)) * settings.batch_size - pairs
        return pairs, self.gold * settings.epochs

    def first_steps(self, settings: ReaderSettings) -> int:
        return settings.steps(self.pairs * settings.synthetic_epochs) if self.has_first_stage else 0

    def total_steps(self, settings: ReaderSettings) -> int:
        return self.first_steps(settings) + settings.steps(sum(self.questions(settings)))

    def controls(self, settings: ReaderSettings) -> dict[str, "Arm"]:
        if not (self.pairs and self.gold):
            return {}
        equal = {"equal_steps": Arm(self.gold, steps=self.total_steps(settings))}
        return equal if self.steps else {"gold_alone": Arm(self.gold)} | equal


class Cell(NamedTuple):
    """One stage of training, and one reader."""

    arm: Arm
    seed: int
    learning_rate: float

    @property
    def name(self) -> str:
        return f"{self.arm.name}, seed {self.seed}, rate {self.learning_rate:g}"

    def settings(self, shared: ReaderSettings) -> ReaderSettings:
        return replace(shared, seed=self.seed, learning_rate=self.learning_rate)

    def first_stage(self, shared: ReaderSettings) -> "Cell | None":
        """It has the reader's own seed, so that one serves every seed and amount of gold."""
        if not self.arm.has_first_stage:
            return None
        return Cell(self.arm._replace(gold=0, steps=0), shared.seed, self.learning_rate)


def plan(experiment: Experiment, gold: int, pairs: Mapping[str, int]) -> list[Cell]:
    """Each cell once, in the order of the grids, after its first stage. `gold` and `pairs` say how many there are."""
    cells: list[Cell] = []
    for arm, seed in _arms(experiment, gold, pairs):
        for cell in (Cell(arm, seed, rate) for rate in experiment.learning_rates):
            cells += filter(None, (cell.first_stage(experiment.reader), cell))
    return list(dict.fromkeys(cells))


def _arms(experiment: Experiment, all_gold: int, all_pairs: Mapping[str, int]) -> Iterator[tuple[Arm, int]]:
    for grid in experiment.grids:
        seeds, corpora = grid.seeds or [experiment.reader.seed], grid.corpora or list(all_pairs) or [""]
        for gold, pairs, corpus, schedule, seed in product(grid.gold, grid.pairs, corpora, grid.schedules, seeds):
            arm = Arm(_count(gold, all_gold, "gold", f"{experiment.gold}"))
            if pairs:
                count = _count(pairs, all_pairs[corpus], "pairs", experiment.corpora[corpus])
                arm = Arm(arm.gold, corpus, count, schedule if arm.gold else arm.schedule)
            if grid.steps and arm.gold:
                arm = arm._replace(steps=grid.steps)
                if arm.questions(experiment.reader)[1] < 1:
                    raise InputError(f"grid.steps is {grid.steps:,}, which {arm.pairs:,} pairs fill; give more steps")
            controls = arm.controls(experiment.reader)
            wanted = [controls.get("gold_alone"), arm, controls.get("equal_steps") if grid.equal_steps else None]
            yield from ((one, seed) for one in wanted if one and (one.gold or one.pairs))


def _count(amount: Amount, available: int, key: str, source: str) -> int:
    if amount != "all" and amount > available:
        raise InputError(f'grid.{key} asks for {amount:,}, and {source} has {available:,}; ask for fewer, or "all"')
    return available if amount == "all" else amount
