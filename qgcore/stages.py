"""The stages of a long command, from which its time, its disk and its time left all follow."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A piece of work that is still to do. Its times are measured in a dry run, and guessed in a real one."""

    task: str  # the name of the `Progress` that reports it
    name: str
    amount: int
    unit: str
    unit_seconds: float
    setup_seconds: float = 0.0
    # Stages of one pace miss their guesses by the same factor. It is None for work that no local model does.
    pace: str | None = None
    kept_bytes: int = 0  # what it adds to the disk; negative if it frees more
    working_bytes: int = 0  # what it needs besides, until it ends

    @property
    def seconds(self) -> float:
        return self.setup_seconds + self.amount * self.unit_seconds


def peak_bytes(stages: Sequence[Stage]) -> int:
    """Find the most disk that the stages take at any one time."""
    kept = 0
    peak = 0
    for stage in stages:
        peak = max(peak, kept + max(stage.kept_bytes, 0) + stage.working_bytes)
        kept += stage.kept_bytes
    return peak


class Timeline:
    """The stages that a running command has before it, with their guesses corrected by the rates seen so far.

    `plan` lists the work that the output still lacks. It is asked again as each stage begins, so a corpus's true size
    or another machine's work counts as soon as it is known.
    """

    def __init__(self, plan: Callable[[], Sequence[Stage]]) -> None:
        self._plan = plan
        self._factors: dict[str, float] = {}  # measured over guessed time, by pace
        self._latest_factor = 1.0
        self._factor_at_start = 1.0  # of the current stage
        self.current: Stage | None = None
        self.later: Sequence[Stage] = ()
        self.begun = 0
        self.started = time.monotonic()

    def begin(self, task: str) -> None:
        """Move on to the first stage with this task. A task that was not planned comes before all that were."""
        stages = self._plan()
        index = next((index for index, stage in enumerate(stages) if stage.task == task), -1)
        self.current = stages[index] if index >= 0 else None
        self.later = stages[index + 1 :]
        self.begun += 1
        self._factor_at_start = self._factor(self.current)

    def observe(self, rate: float, trust: float) -> None:
        """Learn from the current stage's rate, in its units a second, as far as it is trusted between 0 and 1."""
        if self.current and self.current.pace and self.current.unit_seconds:
            measured = 1 / (rate * self.current.unit_seconds)
            self._latest_factor = self._factor_at_start ** (1 - trust) * measured**trust
            self._factors[self.current.pace] = self._latest_factor

    def expected_seconds(self, stage: Stage) -> float:
        """Correct a stage's guess by the rates seen so far."""
        return stage.setup_seconds + stage.amount * stage.unit_seconds * self._factor(stage)

    def _factor(self, stage: Stage | None) -> float:
        """Take the factor of a stage's own pace if that has been seen, and otherwise the latest one."""
        return self._factors.get(stage.pace, self._latest_factor) if stage and stage.pace else 1.0
