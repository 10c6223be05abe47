"""How much of a question is copied from its paragraph."""

from functools import lru_cache
from itertools import pairwise

from qgcore.text import words

_FUNCTION_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being between but by can could did do does
    during for from had has have he her his how i if in into is it its many may me much my no not of on one or other our
    s she should so some such than that the their them then there these they this those to was we were what when where
    which who whom whose why will with would you your""".split()  # noqa: SIM905
)


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _FUNCTION_WORDS]


def overlap(question: str, paragraph: str) -> float:
    """The share of the question's content words that the paragraph holds; 1 if it has none."""
    content, known = content_words(question), _wording(paragraph)[0]
    return sum(word in known for word in content) / len(content) if content else 1.0


def splices(question: str, paragraph: str) -> int:
    """How often, after its opening, the question joins two of the paragraph's words that are not neighbours there."""
    known, neighbours = _wording(paragraph)
    return sum(known.issuperset(pair) and pair not in neighbours for pair in pairwise(words(question)[2:]))


@lru_cache(maxsize=32)  # a paragraph's questions come together
def _wording(paragraph: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    """Its words, and its pairs of neighbours."""
    own = words(paragraph)
    return frozenset(own), frozenset(pairwise(own))
