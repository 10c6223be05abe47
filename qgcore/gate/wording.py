"""Signs that a query leans on a context, a person or a medium: its pronouns, its names and the like."""

import math
from collections.abc import Sequence
from itertools import pairwise

from qgcore.text import word_spans

STOP_WORDS = frozenset(
    """a about after all also an and any as at be because before between but by can could do during for from have he
    her his how i if in into it its many may me much my no not of on one or other our s she should so some such than
    that the their them then there these they this those to was we what when where which who whom whose why will with
    would you your""".split()  # noqa: SIM905
)
_WORD_CLASSES = [
    frozenset(listed.split())
    for listed in (
        "he she him her his hers",
        "it its",
        "they them their theirs",
        "this these those that there here",
        "i me my mine we us our",
        "you your yours",
        "other another else also some more former latter same",
        "now today tonight tomorrow current currently latest recent new next near nearest weather",
        "best good better worst should favorite favourite",
        "picture pictures image images photo photos video videos diagram map listen watch download",
    )
]
_PRONOUNS = frozenset().union(*_WORD_CLASSES[:3])


def plain(text: str) -> str:
    """Search queries come with a question mark or without, which says nothing about them."""
    return text.rstrip("?. ") + "?"


def features(text: str, content_idfs: Sequence[float]) -> list[float]:
    spelt = [text[start:end] for start, end in word_spans(text)]
    lower = [word.casefold() for word in spelt]
    capitals = [at > 0 and word[0].isupper() and word != "I" for at, word in enumerate(spelt)]
    names = sum(now and not before for before, now in pairwise(capitals))
    first_name = capitals.index(True) if names else len(spelt)
    return [
        *(not words.isdisjoint(lower) for words in _WORD_CLASSES),
        not _PRONOUNS.isdisjoint(lower[:first_name]),  # a pronoun with no name before it to stand for
        names > 0,
        names > 1,
        any(before and now for before, now in pairwise(capitals)),  # a full name
        math.log1p(sum(capitals)),
        bool(spelt) and spelt[0][0].isupper() and not names,  # typed with capitals, yet it names nothing
        sum(word == "the" and not capital for word, capital in zip(lower, capitals[1:], strict=False)),
        any(char.isdigit() for char in text),
        '"' in text or "“" in text,
        math.log1p(len(content_idfs)),
        max(content_idfs, default=0.0),
        math.log1p(sum(content_idfs)),
    ]
