"""The one inference path, from paragraphs to scored candidates."""

import threading
from collections.abc import Callable, Sequence

from qgcore.counters import Counters
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.quality import Verifier
from qgcore.pairs.generation import Generation
from qgcore.pairs.unanswerable import add_unanswerable
from qgcore.pairs.writer import Writer
from qgcore.paragraph import Paragraph
from qgcore.runtime import devices


class PairMaker:
    """The loaded writer and scorers of a generation. A process's threads can share one."""

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.hardware = devices.choose(generation.device, allow_int8=True)
        specs = table.scorers()
        self._scorers = {
            name: specs[name].load(model, generation.device, generation.recipe())
            for name, model in generation.scorers.items()
        }
        self._writer: Writer | None = None
        self._loading = threading.Lock()

    def writer(self) -> Writer:
        """Return the writer, which is loaded at its first use because a job may have only scores to add."""
        with self._loading:
            self._writer = self._writer or self.generation.writer.load(self.generation.device)
        return self._writer

    def candidates(
        self,
        paragraphs: Sequence[Paragraph],
        on_progress: Callable[[float], None] = lambda _: None,
        counters: Counters | None = None,
    ) -> list[list[Candidate]]:
        """Write and score each paragraph's candidates, without judging them. `counters` gets what the writer spends."""
        by_paragraph: list[list[Candidate]] = [[] for _ in paragraphs]
        for batch in self.writer().write(paragraphs):
            if counters and batch.counters:
                counters.merge(batch.counters.to_json())
            scored = self.score([candidate for _, candidate in batch.candidates])
            for (index, _), candidate in zip(batch.candidates, scored, strict=True):
                by_paragraph[index].append(candidate)
            on_progress(batch.paragraphs)
        return by_paragraph

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates with the scores that they lacked. Those passed in are not changed."""
        scored = list(candidates)
        wanted = [index for index, pair in enumerate(scored) if self.generation.selection.is_worth_scoring(pair)]
        for name, scorer in self._scorers.items():
            score_names = table.scorers()[name].scores.keys()
            lacking = [index for index in wanted if not score_names <= scored[index].scores.keys()]
            if lacking:
                for index, candidate in zip(lacking, scorer.score([scored[index] for index in lacking]), strict=True):
                    scored[index] = candidate
        return scored

    def with_unanswerable(self, candidates: Sequence[list[Candidate]]) -> list[list[Candidate]]:
        """Return the scored candidates of consecutive paragraphs, with the selection's unanswerable questions added."""
        verifier = self._scorers["verifier"]
        assert isinstance(verifier, Verifier)
        return add_unanswerable(candidates, self.generation.selection, verifier.margins)
