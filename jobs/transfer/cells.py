"""From grids to cells: the arms, the controls that they call for, and the stages that they share."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from jobs.transfer.config import Amount, Experiment, Grid
from qgcore.errors import InputError
from qgcore.reader.settings import DEFAULT_EPOCHS, DEFAULT_SYNTHETIC_EPOCHS, ReaderSettings


class Arm(NamedTuple):
    """The data that a reader learns from. Each arm is a row of the results."""

    gold: int
    corpus: str = ""
    pairs: int = 0
    schedule: str = "sequential"
    steps: int = 0  # in all, or 0 if the epochs decide

    @property
    def name(self) -> str:
        pairs = f"{self.pairs:,} {self.corpus} pairs"
        gold = f"{self.gold:,} gold for {self.steps:,} steps" if self.steps else f"{self.gold:,} gold"
        if not self.pairs:
            return gold
        if not self.gold:
            return pairs
        return f"{pairs} mixed with {gold}" if self.schedule == "mixed" else f"{pairs}, then {gold}"

    @property
    def has_first_stage(self) -> bool:
        return bool(self.pairs and self.gold and self.schedule == "sequential")

    def questions(self, settings: ReaderSettings) -> tuple[int, int]:
        """Count the pairs and the gold questions that the arm's last stage sees, repeats included."""
        pairs = 0 if self.has_first_stage else self._pairs_seen(settings)
        if self.steps:
            return pairs, (self.steps - self._first_steps(settings)) * settings.batch_size - pairs
        return pairs, self.gold * (settings.epochs or DEFAULT_EPOCHS)

    def total_steps(self, settings: ReaderSettings) -> int:
        return self._first_steps(settings) + settings.steps(sum(self.questions(settings)))

    def controls(self, settings: ReaderSettings) -> dict[str, "Arm"]:
        """Name the arms without pairs against which this one's gain is measured."""
        if not (self.pairs and self.gold):
            return {}
        equal_steps = {"equal_steps": Arm(self.gold, steps=self.total_steps(settings))}
        return equal_steps if self.steps else {"gold_alone": Arm(self.gold)} | equal_steps

    def _pairs_seen(self, settings: ReaderSettings) -> int:
        return self.pairs * (settings.synthetic_epochs or DEFAULT_SYNTHETIC_EPOCHS)

    def _first_steps(self, settings: ReaderSettings) -> int:
        return settings.steps(self._pairs_seen(settings)) if self.has_first_stage else 0


class Cell(NamedTuple):
    """One stage of training, which gives one reader."""

    arm: Arm
    seed: int
    learning_rate: float

    @property
    def name(self) -> str:
        return f"{self.arm.name}, seed {self.seed}, rate {self.learning_rate:g}"

    def settings(self, shared: ReaderSettings) -> ReaderSettings:
        return replace(shared, seed=self.seed, learning_rate=self.learning_rate)

    def first_stage(self, shared: ReaderSettings) -> "Cell | None":
        """Return the cell that this one starts from, which serves every seed and every amount of gold."""
        if not self.arm.has_first_stage:
            return None
        return Cell(self.arm._replace(gold=0, steps=0), shared.seed, self.learning_rate)


def plan(experiment: Experiment, gold_size: int, corpus_sizes: Mapping[str, int]) -> list[Cell]:
    """List each cell once, in the order of the grids, and after its first stage."""
    cells: list[Cell] = []
    for grid in experiment.grids:
        for arm, seed in product(
            _arms(experiment, grid, gold_size, corpus_sizes), grid.seeds or [experiment.reader.seed]
        ):
            controls = arm.controls(experiment.reader)
            wanted = [controls.get("gold_alone"), arm, controls.get("equal_steps") if grid.equal_steps else None]
            for wanted_arm, rate in product(filter(None, wanted), experiment.learning_rate):
                cell = Cell(wanted_arm, seed, rate)
                cells += filter(None, (cell.first_stage(experiment.reader), cell))
    return list(dict.fromkeys(cells))


def _arms(experiment: Experiment, grid: Grid, gold_size: int, corpus_sizes: Mapping[str, int]) -> Iterator[Arm]:
    corpora = grid.corpora or list(corpus_sizes) or [""]
    for gold, pairs, corpus, schedule in product(grid.gold, grid.pairs, corpora, grid.schedules):
        arm = Arm(_count(gold, gold_size, "gold", f"{experiment.gold}"))
        if pairs:
            count = _count(pairs, corpus_sizes[corpus], "pairs", experiment.corpora[corpus])
            arm = Arm(arm.gold, corpus, count, schedule if arm.gold else arm.schedule)
        if grid.steps and arm.gold:
            arm = arm._replace(steps=grid.steps)
            if arm.questions(experiment.reader)[1] < 1:
                raise InputError(f"grid.steps is {grid.steps:,}, which {arm.pairs:,} pairs fill; give more steps")
        if arm.gold or arm.pairs:
            yield arm


def _count(amount: Amount, available: int, key: str, source: str) -> int:
    if amount == "all":
        return available
    if amount > available:
        raise InputError(f'grid.{key} asks for {amount:,}, and {source} has {available:,}; ask for fewer, or "all"')
    return amount
