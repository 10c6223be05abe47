"""The filters that need no model."""

from collections.abc import Sequence

from qgcore.metrics.answers import answer_tokens
from qgcore.metrics.copying import content_words
from qgcore.metrics.language import has_question_mark, is_foreign, is_unspaced
from qgcore.pairs.candidate import CUT_OFF, FAULTS, Candidate
from qgcore.pairs.filters.filter import Filter
from qgcore.text import UNSPELLABLE, space_out, words

_MIN_WORDS = 3
_REPEATED_WORDS = 3
_REPEATED_CHARACTERS = 10  # in a script without spaces, where one name may take half as many
_MAX_SHARED_WORDS = 1  # with more, a reader finds the answer's sentence by matching words
_MIN_PIVOT = 0.005  # a question about a less likely answer mostly shares no word because it makes no sense

UNUSABLE_REASONS = {
    "unspellable": "The question has a character that the generator cannot write",
    "empty": "The question has no word",
    **FAULTS,
}


def unusable(candidate: Candidate) -> str | None:
    """Give the reason for which a candidate would be damaged data. This applies whatever the filters."""
    if candidate.fault:
        return candidate.fault
    if UNSPELLABLE in candidate.question:
        return "unspellable"
    return None if words(candidate.question) else "empty"


def malformed(candidate: Candidate, _kept: Sequence[Candidate] = ()) -> str | None:
    """Give the reason for which a candidate's question is no proper question."""
    if not candidate.finished:
        return CUT_OFF
    tokens = words(space_out(candidate.question))
    if len(tokens) < _MIN_WORDS or not has_question_mark(candidate.question):
        return "malformed"
    if not is_unspaced(candidate.question):
        return "repetitive" if _repeats(words(candidate.question), _REPEATED_WORDS) else None
    return "repetitive" if _repeats(tokens, _REPEATED_CHARACTERS) else None


def _repeats(tokens: Sequence[str], length: int) -> bool:
    """Tell whether some run of that many tokens occurs twice."""
    runs = [tuple(tokens[start : start + length]) for start in range(len(tokens) - length + 1)]
    return len(set(runs)) < len(runs)


def _given_away(candidate: Candidate, _kept: Sequence[Candidate]) -> str | None:
    """Reject a question that holds its own answer."""

    def normalise(text: str) -> str:
        return " ".join(answer_tokens(" ".join(words(space_out(text)))))

    answer = normalise(candidate.answer)
    if len(answer) == 1 and is_unspaced(answer):  # in the question, that character is mostly part of another word
        return None
    return "given_away" if answer and f" {answer} " in f" {normalise(candidate.question)} " else None


def _easy(candidate: Candidate, _kept: Sequence[Candidate]) -> str | None:
    """Reject a pair that a reader could solve by matching words, or whose answer is too unlikely."""
    if is_foreign(candidate.paragraph.text):  # only English's function words are known
        return None
    start, end = candidate.sentence_span
    shared = set(content_words(candidate.question)).intersection(words(candidate.paragraph.text[start:end]))
    if len(shared) > _MAX_SHARED_WORDS:
        return "easy"
    return "unlikely_answer" if candidate.scores.get("pivot", 1.0) <= _MIN_PIVOT else None


def _duplicate(candidate: Candidate, kept: Sequence[Candidate]) -> str | None:
    return "duplicate" if any(words(other.question) == words(candidate.question) for other in kept) else None


MALFORMED = Filter(
    "malformed",
    {
        CUT_OFF: "The question reached the generator's length limit",
        "malformed": f"The question has under {_MIN_WORDS} words, or no question mark",
        "repetitive": "The question repeats a run of three words",
    },
    check=malformed,
    by_default=True,
)
GIVEN_AWAY = Filter(
    "given_away", {"given_away": "The question holds its own answer"}, check=_given_away, by_default=True
)
# It keeps the pairs from which a trained reader can still learn.
EASY = Filter(
    "easy",
    {
        "easy": "The question shares two or more content words with its answer's sentence",
        "unlikely_answer": f"The generator gave the answer a probability of at most {_MIN_PIVOT}",
    },
    check=_easy,
)
DUPLICATE = Filter(
    "duplicate", {"duplicate": "The paragraph already has this question"}, check=_duplicate, by_default=True
)
