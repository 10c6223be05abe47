"""The filter that keeps what a trained reader can still learn from. It needs no model."""

from collections.abc import Sequence

from qgcore.metrics.copying import content_words
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter
from qgcore.pairs.quality.evidence import answer_sentence
from qgcore.text import words

_MOST_SHARED_WORDS = 1  # with more, a reader finds the answer's sentence by matching words
_LEAST_PIVOT = 0.005  # a question about a less likely answer mostly shares no word because it makes no sense


def _easy(candidate: Candidate, _: Sequence[Candidate]) -> str | None:
    sentence = candidate.paragraph.text[slice(*answer_sentence(candidate))]
    if len(set(content_words(candidate.question)).intersection(words(sentence))) > _MOST_SHARED_WORDS:
        return "easy"
    return "unlikely_answer" if candidate.scores.get("pivot", 1.0) <= _LEAST_PIVOT else None


EASY = Filter(
    "easy",
    {
        "easy": "The question shares two or more content words with its answer's sentence",
        "unlikely_answer": f"The generator gave the answer a probability of at most {_LEAST_PIVOT}",
    },
    check=_easy,
    by_default=False,
)
