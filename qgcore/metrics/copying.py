"""Simple descriptions of a pair: what kind of question and answer it has, and how much it copies its paragraph."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise, zip_longest

import regex

from qgcore.text import words

QUESTION_KINDS = ("what", "who", "when", "where", "which", "why", "how", "how many", "other")
ANSWER_KINDS = ("number", "date", "name", "other phrase")
ANSWER_LENGTHS = ("one word", "longer")

_QUESTION_WORDS = {"whom": "who", "whose": "who", **{kind: kind for kind in QUESTION_KINDS[:-2]}}
_DATE = regex.compile(
    r"\b(?:(?:1\d|20)\d\ds?|centur(?:y|ies)|BCE?|AD|CE|January|February|March|April|May|June|July|August|September"
    r"|October|November|December)\b"
)
_NUMBER = regex.compile(
    r"(?<![\pL\d])\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven"
    r"|eigh|nine)teen|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|[mb]illion|half)\b",
    regex.IGNORECASE,
)
_NAME_PARTICLES = frozenset({"the", "a", "an", "of", "and", "for", "in", "on", "de", "von", "van", "s"})
_MAX_FIGURE_WORDS = 4  # a longer answer is a phrase that happens to hold a figure
_FUNCTION_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being between but by can could did do does
    during for from had has have he her his how i if in into is it its many may me much my no not of on one or other our
    s she should so some such than that the their them then there these they this those to was we were what when where
    which who whom whose why will with would you your""".split()  # noqa: SIM905
)


def question_kind(question: str) -> str:
    """Classify a question as one of `QUESTION_KINDS`, by its first question word."""
    tokens = words(question)
    for word, following in zip_longest(tokens, tokens[1:]):
        if word == "how" and following in ("many", "much"):
            return "how many"
        if word in _QUESTION_WORDS:
            return _QUESTION_WORDS[word]
    return "other"


def answer_kind(answer: str) -> str:
    """Classify an answer as one of `ANSWER_KINDS`."""
    if len(words(answer)) <= _MAX_FIGURE_WORDS:
        if _DATE.search(answer):
            return "date"
        if _NUMBER.search(answer):
            return "number"
    content = [word for word in regex.findall(r"\pL+", answer) if word.lower() not in _NAME_PARTICLES]
    return "name" if content and all(word[0].isupper() for word in content) else "other phrase"


def answer_length(answer: str) -> str:
    """Classify an answer as one of `ANSWER_LENGTHS`."""
    return "longer" if len(answer.split()) > 1 else "one word"


def shares(labels: Iterable[str], kinds: tuple[str, ...]) -> dict[str, float]:
    """Compute each kind's percentage of the labels. The result is empty if there are no labels."""
    counts = Counter(labels)
    return {kind: 100 * counts[kind] / counts.total() for kind in kinds} if counts else {}


def mix(questions: list[str], answers: list[str]) -> dict[str, dict[str, float]]:
    """Describe a set of pairs by its percentages of each kind of question and answer."""
    return {
        "question_types": shares(map(question_kind, questions), QUESTION_KINDS),
        "answer_types": shares(map(answer_kind, answers), ANSWER_KINDS),
        "answer_lengths": shares(map(answer_length, answers), ANSWER_LENGTHS),
    }


def content_words(text: str) -> list[str]:
    """List a text's words in lower case, without its function words."""
    return [word for word in words(text) if word not in _FUNCTION_WORDS]


def overlap(question: str, paragraph: str) -> float:
    """Compute the share of a question's content words that its paragraph holds. A question with none scores 1."""
    content = content_words(question)
    vocabulary, _ = _words_and_bigrams(paragraph)
    return sum(word in vocabulary for word in content) / len(content) if content else 1.0


def splices(question: str, paragraph: str) -> int:
    """Count how often a question, after its opening, joins two of the paragraph's words that stand apart there."""
    vocabulary, bigrams = _words_and_bigrams(paragraph)
    return sum(vocabulary.issuperset(bigram) and bigram not in bigrams for bigram in pairwise(words(question)[2:]))


@lru_cache(maxsize=32)  # a paragraph's questions come together
def _words_and_bigrams(paragraph: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    tokens = words(paragraph)
    return frozenset(tokens), frozenset(pairwise(tokens))
