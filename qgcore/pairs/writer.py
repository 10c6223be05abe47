"""The first seam: whatever turns paragraphs into candidates."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from qgcore.counters import Counters
from qgcore.pairs.candidate import Candidate
from qgcore.paragraph import Paragraph
from qgcore.storage.hub import ModelRef

GIVEN_ANSWERS = {"answers": "given"}  # in the recipe of a writer that asks about each paragraph's own `answers`


class Written(NamedTuple):
    """One batch of a writer's work."""

    candidates: list[tuple[int, Candidate]]  # each with the index of its paragraph
    paragraphs: float  # how many it completes, for showing progress
    counters: Counters | None = None  # what it cost, such as a server's tokens


class Writer(Protocol):
    """Writing changes nothing in it, so a process's threads can share one."""

    def write(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        """Questions for answers of the writer's own choice, or for the paragraphs' own if its recipe says so."""


class WriterSpec(Protocol):
    """One exact writer, before it is loaded. It travels to the workers, and loads without torch."""

    @property
    def scores(self) -> tuple[str, ...]:
        """The names of those that its candidates come with."""

    def recipe(self) -> dict[str, Any]:
        """All that decides its candidates, as the manifest records it."""

    def downloads(self) -> list[ModelRef]: ...

    def load(self, device: str) -> Writer: ...
