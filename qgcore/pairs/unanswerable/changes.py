"""Small changes to a sound question, after which its paragraph probably no longer answers it."""

import random
from collections.abc import Callable

import regex

_NAME = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\w+(?:[ -]\p{Lu}\w+)*")  # not a sentence's first word
_NUMBER = regex.compile(r"(?<![\w.,])[1-9]\d{0,8}(?![.,]?\w)")
_NEGATION = regex.compile(r"(?i) not\b| never\b|(?<!\b(?:ca|wo))n['’]t\b")
_AUXILIARY = regex.compile(r"\b(?:is|are|was|were|did|does|do|has|have|had|would|could)\b(?P<verb>(?= \w+ed\b| an? ))?")
_NEGATABLE = ("what", "which", "who", "why", "where")  # "How many did not..." is seldom asked

_PAIRS = """
    accept:reject accepted:rejected agreed:disagreed allowed:forbidden allows:prevents always:never ancient:modern
    added:removed above:below before:after began:ended begin:end best:worst better:worse biggest:smallest born:buried
    bought:sold buy:sell built:destroyed build:destroy cheap:expensive common:rare commonly:rarely created:destroyed
    direct:indirect earliest:latest early:late easy:hard east:west eastern:western enter:leave faster:slower first:last
    gain:lose gained:lost good:bad high:low higher:lower highest:lowest hot:cold important:unimportant include:exclude
    included:excluded increase:decrease increased:decreased inside:outside internal:external join:leave joined:quit
    large:small larger:smaller largest:smallest legal:illegal like:dislike long:short longest:shortest main:minor
    major:minor majority:minority maximum:minimum more:less most:least new:old north:south
    northern:southern official:unofficial often:rarely oldest:newest open:close opened:closed popular:unpopular
    positive:negative possible:impossible primary:secondary public:private rise:fall same:opposite similar:different
    start:stop started:stopped strong:weak success:failure successful:unsuccessful support:oppose supported:opposed
    top:bottom upper:lower usually:rarely win:lose winner:loser won:lost
"""
_ANTONYMS = {word: other for pair in _PAIRS.split() for word, other in (pair.split(":"), pair.split(":")[::-1])}


def other_name(question: str, paragraph: str, rng: random.Random) -> str | None:
    """One of its names gives way to another of the paragraph's."""
    asked = list(_NAME.finditer(question))
    others = [name for name in _NAME.findall(paragraph) if not any(word in question for word in name.split())]
    return _replaced(rng.choice(asked), rng.choice(others)) if asked and others else None


def other_number(question: str, paragraph: str, rng: random.Random) -> str | None:
    """Another of as many digits from the paragraph, or else a near one."""
    if not (asked := list(_NUMBER.finditer(question))):
        return None
    number = rng.choice(asked)
    others = [other for other in _NUMBER.findall(paragraph) if len(other) == len(number[0]) and other not in question]
    return _replaced(number, rng.choice(others) if others else str(int(number[0]) + rng.randint(1, 9)))


def negated(question: str, _: str, __: random.Random) -> str | None:
    if negation := _NEGATION.search(question):
        return _replaced(negation, "")
    if question.lower().startswith(_NEGATABLE) and (auxiliary := _AUXILIARY.search(question)):
        # "n't" is right whether the subject or the verb follows, and "not" only before the verb.
        return _replaced(auxiliary, auxiliary[0] + ("n't" if auxiliary["verb"] is None else " not"))
    return None


def opposite(question: str, _: str, rng: random.Random) -> str | None:
    found = [word for word in regex.finditer(r"\w+", question) if word[0] in _ANTONYMS]
    return _replaced(word := rng.choice(found), _ANTONYMS[word[0]]) if found else None


def _replaced(match: regex.Match[str], text: str) -> str:
    return match.string[: match.start()] + text + match.string[match.end() :]


CHANGES: dict[str, Callable[[str, str, random.Random], str | None]] = {
    "name": other_name,
    "number": other_number,
    "negation": negated,
    "opposite": opposite,
}
