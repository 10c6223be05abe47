"""What a writer is: whatever turns paragraphs into candidates. The writers themselves are in `writers`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Protocol

from qgcore.errors import PivotQAError
from qgcore.pairs.candidate import Candidate
from qgcore.paragraph import Paragraph
from qgcore.storage.hub import ModelRef

GIVEN_ANSWERS = {"answers": "given"}  # in the recipe of a writer that asks about each paragraph's own `answers`
STANDALONE_QUESTIONS = {"standalone": True}  # in that of a generator that is shown titles, and names the subject
GIVEN_PAIRS = {"writer": "given"}  # the recipe of pairs that came from a gold file


class Written(NamedTuple):
    """One batch of a writer's work."""

    candidates: list[tuple[int, Candidate]]  # each with the index of its paragraph
    paragraphs: float  # how many it completes, for showing progress


class Writer(Protocol):
    """A loaded writer. It keeps no state between calls, so a process's threads can share one."""

    def write(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        """Ask about each paragraph's own answers if it has some, and otherwise about answers of the writer's choice."""


class WriterSpec(Protocol):
    """One exact writer, before it is loaded. It travels to the workers, and its file loads without torch."""

    @property
    def scores(self) -> tuple[str, ...]:
        """The names of the scores that its candidates come with."""

    def recipe(self) -> dict[str, Any]:
        """Describe all that decides its candidates, as the manifest records it."""

    def downloads(self) -> list[ModelRef]:
        """List the hub models that it needs."""

    def load(self, device: str) -> Writer:
        """Load its models onto a device."""


@dataclass(frozen=True)
class StoredWriter:
    """A stand-in for the writer of pairs that exist already: an earlier job, another tool, or people."""

    recorded: Mapping[str, Any] = field(default_factory=GIVEN_PAIRS.copy)  # the writer's part of the recipe

    @property
    def scores(self) -> tuple[str, ...]:
        return ("pivot", "question") if has_pivot_questions(self.recorded) else ()

    def recipe(self) -> dict[str, Any]:
        return dict(self.recorded)

    def downloads(self) -> list[ModelRef]:
        return []

    def load(self, device: str) -> NoReturn:
        raise PivotQAError("a paragraph has no stored pairs, and `rescore` writes none; check the input with `verify`")


Write = Callable[[Sequence[Paragraph]], Iterator[Written]]


def write_by_kind(paragraphs: Sequence[Paragraph], *, with_answers: Write, without_answers: Write) -> Iterator[Written]:
    """Hand the paragraphs that come with answers to one function, and the others to another."""
    for has_answers, write in ((False, without_answers), (True, with_answers)):
        indexes = [index for index, paragraph in enumerate(paragraphs) if bool(paragraph.answers) == has_answers]
        if indexes:
            for batch in write([paragraphs[index] for index in indexes]):
                yield batch._replace(candidates=[(indexes[index], candidate) for index, candidate in batch.candidates])


def has_pivot_questions(recipe: Mapping[str, Any]) -> bool:
    """Tell from a recipe's `generation` whether one of pivotqa's own generators worded the questions."""
    return bool(recipe.get("model"))


def has_standalone_questions(recipe: Mapping[str, Any]) -> bool:
    """Tell from a recipe's `generation` whether the questions were written to make sense without their paragraph."""
    return STANDALONE_QUESTIONS.items() <= recipe.items()


def has_given_answers(recipe: Mapping[str, Any]) -> bool:
    """Tell from a recipe's `generation` whether the answers are the input's own, which pivotqa must never change."""
    return GIVEN_ANSWERS.items() <= recipe.items() or GIVEN_PAIRS.items() <= recipe.items()
