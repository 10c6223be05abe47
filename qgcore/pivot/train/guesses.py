"""Where a question's answer may lie, from the wording alone: the prior of a hidden span."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from qgcore.metrics.copying import content_words
from qgcore.text import sentence_starts, word_spans

_STEM = 5  # letters that two forms of a word share
_JOINING = ("of", "and")  # the function words that may stand within an answer
_MOST_WORDS = 8
_SHARPNESS = 3.0
_NAME_BONUS = 1.0  # in nats, for a phrase with a name or a number
_VERB_ENDINGS = ("ed", "ing", "ly")  # a lone word with one is seldom an answer


class Guess(NamedTuple):
    start: int
    end: int
    log_prior: float  # up to a constant


def guess_answers(question: str, context: str, count: int) -> list[Guess]:
    """The likeliest first. An answer is short, is not in its question, and lies near the words that are."""
    asked = {word[:_STEM] for word in content_words(question)}
    uses, guesses = Counter(word[:_STEM] for word in content_words(context)), []
    for first, last in pairwise([*sentence_starts(context), len(context)]):
        spans = [(first + start, first + end) for start, end in word_spans(context[first:last])]
        stems = [context[start:end].casefold()[:_STEM] for start, end in spans]
        matched = [(at, uses[stem] ** -0.5) for at, stem in enumerate(stems) if stem in asked and uses[stem]]
        for low, high in _phrases(context, spans, [stem in asked for stem in stems]):
            nearness = sum(weight * max(low - at, at - high) ** -0.25 for at, weight in matched)
            start, end = spans[low][0], spans[high][1]
            named = any(letter.isupper() or letter.isdigit() for letter in context[start + (low == 0) : end])
            if named or low < high or not context[start:end].endswith(_VERB_ENDINGS):
                guesses.append(Guess(start, end, _SHARPNESS * math.log1p(nearness) + _NAME_BONUS * named))
    return sorted(guesses, key=lambda guess: -guess.log_prior)[:count]


def _phrases(text: str, spans: list[tuple[int, int]], asked: list[bool]) -> Iterator[tuple[int, int]]:
    """The first and last word of each run of content words that holds no punctuation and no word of the question."""
    run: list[int] = []
    for at, (start, end) in enumerate(spans):
        is_content = not asked[at] and bool(content_words(text[start:end]))
        goes_on = (is_content or text[start:end] in _JOINING) and text[spans[at - 1][1] : start] in (" ", "-")
        if run and (not goes_on or at - run[0] >= _MOST_WORDS):
            yield run[0], run[-1]
            run = []
        if is_content:
            run.append(at)
    if run:
        yield run[0], run[-1]
