"""What kinds of question and answer a set holds, by simple rules."""

from collections import Counter
from collections.abc import Iterable

import regex

from qgcore.text import words

QUESTION_KINDS = ("what", "who", "when", "where", "which", "why", "how", "how many", "other")
ANSWER_KINDS = ("number", "date", "name", "other phrase")
ANSWER_LENGTHS = ("one word", "longer")

_ASKING_WORDS = {"whom": "who", "whose": "who", **{kind: kind for kind in QUESTION_KINDS[:-2]}}
_DATE = regex.compile(
    r"\b(?:(?:1\d|20)\d\ds?|centur(?:y|ies)|BCE?|AD|CE|January|February|March|April|May|June|July|August|September"
    r"|October|November|December)\b"
)
_NUMBER = regex.compile(
    r"(?<![\pL\d])\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven"
    r"|eigh|nine)teen|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|[mb]illion|half)\b",
    regex.IGNORECASE,
)
_JOINERS = frozenset({"the", "a", "an", "of", "and", "for", "in", "on", "de", "von", "van", "s"})
_LONGEST_FIGURE = 4  # words; a longer answer is a phrase that happens to hold a figure


def question_kind(question: str) -> str:
    found = words(question)
    for word, following in zip(found, [*found[1:], ""], strict=False):
        if kind := _ASKING_WORDS.get(word):
            return "how many" if kind == "how" and following in ("many", "much") else kind
    return "other"


def answer_kind(answer: str) -> str:
    if len(words(answer)) <= _LONGEST_FIGURE:
        if _DATE.search(answer):
            return "date"
        if _NUMBER.search(answer):
            return "number"
    content = [word for word in regex.findall(r"\pL+", answer) if word.lower() not in _JOINERS]
    return "name" if content and all(word[0].isupper() for word in content) else "other phrase"


def answer_length(answer: str) -> str:
    return ANSWER_LENGTHS[len(answer.split()) > 1]


def shares(found: Iterable[str], kinds: tuple[str, ...]) -> dict[str, float]:
    """In percent; empty if nothing was found."""
    counts = Counter(found)
    return {kind: 100 * counts[kind] / counts.total() for kind in kinds} if counts else {}


def mix(questions: list[str], answers: list[str]) -> dict[str, dict[str, float]]:
    return {
        "question_types": shares(map(question_kind, questions), QUESTION_KINDS),
        "answer_types": shares(map(answer_kind, answers), ANSWER_KINDS),
        "answer_lengths": shares(map(answer_length, answers), ANSWER_LENGTHS),
    }
