"""The one inference path: from paragraphs to scored candidates."""

import threading
from collections.abc import Callable, Sequence

from qgcore.counters import Counters
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.quality import Verifier
from qgcore.pairs.generation import Generation
from qgcore.pairs.unanswerable.making import add_unanswerable
from qgcore.pairs.writer import Writer
from qgcore.paragraph import Paragraph
from qgcore.runtime import devices


class PairMaker:
    """Holds the models. A process's threads can share one."""

    def __init__(self, generation: Generation) -> None:
        self.generation, self.hardware = generation, devices.choose(generation.device, allow_int8=True)
        specs = table.scorers()
        self._scorers = {
            name: specs[name].load(model, generation.device, generation.recipe())
            for name, model in generation.scorers.items()
        }
        self._writer: Writer | None = None
        self._loading = threading.Lock()

    def writer(self) -> Writer:
        """Loaded at its first use: a job may have only scores to add."""
        with self._loading:
            self._writer = self._writer or self.generation.writer.load(self.generation.device)
        return self._writer

    def candidates(
        self,
        paragraphs: Sequence[Paragraph],
        on_progress: Callable[[float], None] = lambda _: None,
        counters: Counters | None = None,
    ) -> list[list[Candidate]]:
        """Each paragraph's, scored and not yet judged. `counters` hears of what the writer spends."""
        found: list[list[Candidate]] = [[] for _ in paragraphs]
        for batch in self.writer().write(paragraphs):
            if counters and batch.counters:
                counters.merge(batch.counters.to_json())
            self.score([candidate for _, candidate in batch.candidates])
            for index, candidate in batch.candidates:
                found[index].append(candidate)
            on_progress(batch.paragraphs)
        return found

    def score(self, candidates: Sequence[Candidate]) -> None:
        """Add the scores that they lack."""
        wanted = list(filter(self.generation.selection.is_worth_scoring, candidates))
        for name, scorer in self._scorers.items():
            names = table.scorers()[name].scores.keys()
            if lacking := [candidate for candidate in wanted if not names <= candidate.scores.keys()]:
                for candidate, scores in zip(lacking, scorer.score(lacking), strict=True):
                    candidate.scores |= scores

    def add_unanswerable(self, candidates: Sequence[list[Candidate]]) -> None:
        """To the scored candidates of each of some paragraphs that follow each other."""
        verifier = self._scorers["verifier"]
        assert isinstance(verifier, Verifier)
        add_unanswerable(candidates, self.generation.selection, verifier.margins)
