"""What an experiment is made of. This file loads without torch."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BeforeValidator

from qgcore.errors import InputError, require_at_least, require_one_of
from qgcore.reader.settings import ReaderSettings

Amount = Annotated[int | Literal["all"], BeforeValidator(lambda value: "all" if str(value).lower() == "all" else value)]
SCHEDULES = ("sequential", "mixed")
TEST_HALVES = ("all", "report")


@dataclass(frozen=True)
class Grid:
    """Every combination of these is a cell."""

    corpora: tuple[str, ...] = ()  # none: all of them
    pairs: tuple[Amount, ...] = ("all",)
    gold: tuple[Amount, ...] = ("all",)
    schedules: tuple[str, ...] = SCHEDULES[:1]
    seeds: tuple[int, ...] = ()  # none: the reader's
    equal_steps: bool = True
    steps: int | None = None  # of each arm with gold questions, which fill what the pairs leave; none: by the epochs

    def __post_init__(self) -> None:
        require_at_least(1, **{"grid.steps": self.steps})
        if self.steps and not any(self.gold):
            raise InputError("grid.steps is filled with gold questions, and grid.gold is 0; give some, or no steps")
        for name in ("pairs", "gold", "schedules"):
            if not getattr(self, name):
                raise InputError(f"grid.{name} is empty; give a value, or leave it out")
        for name in ("pairs", "gold", "seeds"):
            require_at_least(0, **{f"grid.{name}": min((n for n in getattr(self, name) if n != "all"), default=0)})
        for schedule in self.schedules:
            require_one_of(SCHEDULES, **{"grid.schedules": schedule})
        if not any(self.pairs + self.gold):
            raise InputError("a grid has no pairs and no gold questions; give some of either")


@dataclass(frozen=True)
class Experiment:
    reader: ReaderSettings
    learning_rates: tuple[float, ...]  # of several, the choosing half of `test` picks one for each arm
    gold: str | None  # None if no grid uses any
    test: str
    test_limit: int | None
    further_tests: tuple[str, ...]
    baselines: tuple[str, ...]  # trained readers, scored as they are
    corpora: dict[str, str]
    grids: tuple[Grid, ...]
    device: str
    test_half: str | None = None  # the one part of `test` to report on

    def __post_init__(self) -> None:
        require_at_least(1, test_limit=self.test_limit)
        if self.test_half is not None:
            require_one_of(TEST_HALVES, **{"reader.test_half": self.test_half})
        if self.test_half == "all" and len(self.learning_rates) > 1:
            raise InputError('reader.test_half is "all", which leaves no half to choose a rate on; give one rate')
        for rate in self.learning_rates:
            replace(self.reader, learning_rate=rate)
        for name in self.corpora:
            if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
                raise InputError(f"a corpus is named {name!r}; use letters, digits, hyphens and underscores")
        for grid in self.grids:
            if unknown := [name for name in grid.corpora if name not in self.corpora]:
                raise InputError(f"grid.corpora names {unknown[0]!r}; add it to [corpora]")
            if any(grid.pairs) and not self.corpora:
                raise InputError("there is no corpus to take pairs from; name one in [corpora], or set grid.pairs = 0")

    @property
    def held_out(self) -> tuple[str, ...]:
        return self.test, *self.further_tests
