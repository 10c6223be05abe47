"""From a shard's kept pairs to its unanswerable questions, each checked by the verifier."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from qgcore.metrics.copying import overlap
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.judging import Selection, is_answered
from qgcore.pairs.unanswerable.changes import CHANGES
from qgcore.text import words

# For each (question, paragraph), by how many logits a reader prefers its best answer to none.
Margins = Callable[[Sequence[tuple[str, str]]], list[float]]

_NEIGHBOURS = 2  # paragraphs on each side
_LEAST_OVERLAP = 0.5  # with less, a neighbour's question is plainly about something else


def add_unanswerable(candidates: Sequence[list[Candidate]], selection: Selection, margins: Margins) -> None:
    """To each paragraph's scored candidates, until there are enough. Those that the reader answers are added too."""
    kept = [[one for one in selection.judge(own) if not one.reason] for own in candidates]
    lacking, proposals = selection.unanswerable_wanted(sum(map(len, kept))), _proposals(candidates, kept)
    while tried := list(islice(proposals, lacking)):
        asked = [(candidate.question, candidate.paragraph.text) for _, candidate in tried]
        for (at, candidate), pair, margin in zip(tried, asked, margins(asked), strict=True):
            candidate.scores = {"reader_margin": margin, "overlap": overlap(*pair)}
            candidates[at].append(candidate)
            lacking -= not is_answered(candidate)


def _proposals(
    candidates: Sequence[Sequence[Candidate]], kept: Sequence[Sequence[Candidate]]
) -> Iterator[tuple[int, Candidate]]:
    """Each with its paragraph's index. The kinds take turns, or the easiest to make would crowd out the rest."""
    by_kind = defaultdict(list)
    for at, own in enumerate(candidates):
        if not own:
            continue
        paragraph, known = own[0].paragraph, {tuple(words(one.question)) for one in own}
        rng = random.Random(paragraph.text)
        changed = [
            (kind, change(one.question, paragraph.text, rng)) for one in kept[at] for kind, change in CHANGES.items()
        ]
        nearby = (one.question for other in kept[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1] for one in other)
        borrowed = [("neighbour", asked) for asked in nearby if overlap(asked, paragraph.text) >= _LEAST_OVERLAP]
        for kind, question in changed + borrowed:
            if question and (key := tuple(words(question))) not in known:
                known.add(key)
                by_kind[kind].append((rng.random(), at, Candidate(paragraph, 0, 0, question)))
    turns = zip_longest(*(sorted(own, key=lambda one: one[0]) for own in by_kind.values()))
    return ((at, candidate) for _, at, candidate in filter(None, chain.from_iterable(turns)))
