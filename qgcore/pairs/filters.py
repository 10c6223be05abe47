"""The reasons for which a candidate pair is rejected. Each filter is a small function that returns its reason."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qgcore.build.settings import FILTERS, GenerateSettings
from qgcore.metrics.answers import answer_tokens, token_f1
from qgcore.text import UNSPELLABLE, words

_FEWEST_WORDS = 3


@dataclass
class Draft:
    """A candidate as the filters see it."""

    question: str
    answer: str
    finished: bool
    round_trip: float | None = None
    standalone: float | None = None
    question_score: float = 0.0


def round_trip_f1(answer: str, read: str) -> float:
    """How well the reader's answer agrees with the pivot."""
    return 1.0 if answer == read else token_f1(answer_tokens(read), answer_tokens(answer))


def unusable(draft: Draft) -> str | None:
    """Applies whatever the settings say: such a row would be damaged data."""
    if UNSPELLABLE in draft.question:
        return "unspellable"
    return None if words(draft.question) else "empty"


def malformed(draft: Draft, *_: object) -> str | None:
    found = words(draft.question)
    if not draft.finished:
        return "cut_off"
    if len(found) < _FEWEST_WORDS or not draft.question.rstrip("\"'”’").endswith("?"):
        return "malformed"
    triples = Counter(zip(found, found[1:], found[2:], strict=False))
    return "repetitive" if max(triples.values()) > 1 else None


def given_away(draft: Draft, *_: object) -> str | None:
    """The question holds the answer's words in a row, articles aside."""
    answer, question = (" ".join(answer_tokens(" ".join(words(text)))) for text in (draft.answer, draft.question))
    return "given_away" if answer and f" {answer} " in f" {question} " else None


def round_trip(draft: Draft, settings: GenerateSettings, *_: object) -> str | None:
    return "round_trip" if draft.round_trip is None or draft.round_trip < settings.min_round_trip else None


def unsure(draft: Draft, settings: GenerateSettings, *_: object) -> str | None:
    """The generator doubts its question. Such ones often misstate the paragraph, and a reader answers them anyway."""
    least = settings.min_question_score
    return "unsure" if least is not None and draft.question_score < least else None


def standalone(draft: Draft, settings: GenerateSettings, *_: object) -> str | None:
    """The question makes sense only beside its paragraph."""
    return "standalone" if draft.standalone is None or draft.standalone < (settings.min_standalone or 0) else None


def duplicate(draft: Draft, _: GenerateSettings, kept: Sequence[Draft]) -> str | None:
    return "duplicate" if any(words(other.question) == words(draft.question) for other in kept) else None


_FILTERS: dict[str, Callable[[Draft, GenerateSettings, Sequence[Draft]], str | None]] = {
    judge.__name__: judge for judge in (malformed, given_away, round_trip, unsure, standalone, duplicate)
}


def is_well_formed(draft: Draft, settings: GenerateSettings) -> bool:
    """Every well-formed candidate is scored, so that a threshold can change with no inference."""
    return not unusable(draft) and not ("malformed" in settings.filters and malformed(draft))


def judge(drafts: Sequence[Draft], settings: GenerateSettings) -> list[str | None]:
    """For each of one paragraph's candidates, the first reason to reject it, or None to keep it."""
    enabled = [_FILTERS[name] for name in FILTERS if name in settings.filters]
    kept: list[Draft] = []
    reasons = []
    for draft in drafts:
        reason = unusable(draft) or next(filter(None, (check(draft, settings, kept) for check in enabled)), None)
        reasons.append(reason)
        if reason is None:
            kept.append(draft)
    return reasons
