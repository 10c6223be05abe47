"""In place of a writer, where the pairs have been written already: by an earlier job, another tool or people."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

from qgcore.errors import PivotQAError
from qgcore.storage.hub import ModelRef


@dataclass(frozen=True)
class EarlierWriter:
    recorded: dict[str, Any] = field(default_factory=lambda: {"writer": "given"})  # its part of a recipe

    @property
    def scores(self) -> tuple[str, ...]:
        return ("pivot", "question") if self.recorded.get("model") else ()

    def recipe(self) -> dict[str, Any]:
        return self.recorded

    def downloads(self) -> list[ModelRef]:
        return []

    def load(self, device: str) -> NoReturn:
        raise PivotQAError("a paragraph has no stored pairs, and `rescore` writes none; check the input with `verify`")
