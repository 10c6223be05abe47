"""The one inference path, from paragraphs to scored candidates."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

from qgcore.counters import Counters
from qgcore.metrics.language import is_foreign
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.foreign import FOREIGN, checked_by, knows_only_english
from qgcore.pairs.filters.quality import Verifier
from qgcore.pairs.generation import Generation
from qgcore.pairs.server.session import Session
from qgcore.pairs.unanswerable import add_unanswerable
from qgcore.pairs.writer import Writer, Written, has_pivot_questions
from qgcore.pairs.writers.server import ServerSpec, ServerWriter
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
        self._marks_foreign = not has_pivot_questions(generation.recipe())
        thresholds = table.thresholds(generation.selection.filters).values()
        needs_check = any(threshold.foreign_score for threshold in thresholds)
        self._checks_on_server = needs_check and isinstance(generation.writer, ServerSpec)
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
        session: Session | None = None,
    ) -> list[list[Candidate]]:
        """Write and score each paragraph's candidates, without judging them.

        `counters` gets a server's requests and tokens. A `session` takes its place where the replies are to be stored.
        """
        session = session or Session(counters)
        writer = self.writer()
        if not isinstance(writer, ServerWriter):
            return self._score_batches(writer.write(paragraphs), len(paragraphs), on_progress, session)
        with closing(writer.write(paragraphs, session)) as batches:  # so that no request outlives a scorer's failure
            return self._score_batches(batches, len(paragraphs), on_progress, session)

    def _score_batches(
        self, batches: Iterable[Written], paragraph_count: int, on_progress: Callable[[float], None], session: Session
    ) -> list[list[Candidate]]:
        """Score a writer's batches as they come, and group the candidates by paragraph."""
        by_paragraph: list[list[Candidate]] = [[] for _ in range(paragraph_count)]
        for batch in batches:
            scored = self.score([candidate for _, candidate in batch.candidates], session)
            for (index, _), candidate in zip(batch.candidates, scored, strict=True):
                by_paragraph[index].append(candidate)
            on_progress(batch.paragraphs)
        return by_paragraph

    def score(self, candidates: Sequence[Candidate], session: Session | None = None) -> list[Candidate]:
        """Return the candidates with the scores that they lacked. Those passed in are not changed."""
        is_wanted = [self.generation.selection.is_worth_scoring(candidate) for candidate in candidates]
        return _update_some(candidates, is_wanted, lambda wanted: self._add_scores(wanted, session))

    def _add_scores(self, candidates: list[Candidate], session: Session | None) -> list[Candidate]:
        """Run each scorer on the candidates that lack its scores, and have a server check those that none can read."""
        if self._marks_foreign:
            candidates = [
                candidate.with_scores(foreign=1.0) if is_foreign(candidate.paragraph.text) else candidate
                for candidate in candidates
            ]
        for name, scorer in self._scorers.items():
            score_names = table.scorers()[name].scores.keys()
            skips_foreign = knows_only_english(self.generation.scorers[name])
            is_due = [
                not score_names <= candidate.scores.keys() and not (skips_foreign and FOREIGN in candidate.scores)
                for candidate in candidates
            ]
            candidates = _update_some(candidates, is_due, scorer.score)
        if self._checks_on_server:
            is_due = [FOREIGN in candidate.scores and checked_by(candidate) == "nothing" for candidate in candidates]
            candidates = _update_some(candidates, is_due, lambda due: self._check_on_server(due, session))
        return candidates

    def _check_on_server(self, candidates: list[Candidate], session: Session | None) -> list[Candidate]:
        writer = self.writer()
        assert isinstance(writer, ServerWriter)
        return writer.check(candidates, session)

    def with_unanswerable(self, candidates: Sequence[list[Candidate]]) -> list[list[Candidate]]:
        """Return the scored candidates of consecutive paragraphs, with the selection's unanswerable questions added."""
        verifier = self._scorers["verifier"]
        assert isinstance(verifier, Verifier)
        return add_unanswerable(candidates, self.generation.selection, verifier.margins)


def _update_some(
    candidates: Sequence[Candidate], is_chosen: Sequence[bool], update: Callable[[list[Candidate]], list[Candidate]]
) -> list[Candidate]:
    """Pass the chosen candidates through `update` as one batch, and return them all in their order."""
    result = list(candidates)
    indexes = [index for index, chosen in enumerate(is_chosen) if chosen]
    if indexes:
        for index, candidate in zip(indexes, update([result[index] for index in indexes]), strict=True):
            result[index] = candidate
    return result
