"""Rules that guess where a question's answer lies from the wording alone. They give a hidden span its prior."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from qgcore.metrics.copying import content_words
from qgcore.text import sentence_starts, word_spans

_STEM_LETTERS = 5  # that two forms of a word share
_JOINING_WORDS = ("of", "and")  # the function words that may stand within an answer
_MAX_WORDS = 8
_SHARPNESS = 3.0
_NAME_BONUS = 1.0  # in nats, for a phrase with a name or a number
_VERB_ENDINGS = ("ed", "ing", "ly")  # a lone word with one of these is seldom an answer


class Guess(NamedTuple):
    """A possible answer, as characters of its context."""

    start: int
    end: int
    log_prior: float  # up to a constant


def guess_answers(question: str, context: str, count: int) -> list[Guess]:
    """Guess answers, the likeliest first. An answer is short, is not in its question, and lies near words that are."""
    question_stems = {word[:_STEM_LETTERS] for word in content_words(question)}
    uses = Counter(word[:_STEM_LETTERS] for word in content_words(context))
    guesses = []
    for offset, sentence_end in pairwise([*sentence_starts(context), len(context)]):
        spans = [(offset + start, offset + end) for start, end in word_spans(context[offset:sentence_end])]
        stems = [context[start:end].casefold()[:_STEM_LETTERS] for start, end in spans]
        in_question = [stem in question_stems for stem in stems]
        # A word of the question counts for less the more often the context uses it.
        weights = {index: uses[stem] ** -0.5 for index, stem in enumerate(stems) if in_question[index] and uses[stem]}
        for first, last in _phrases(context, spans, in_question):
            start = spans[first][0]
            end = spans[last][1]
            letters = context[start + 1 : end] if first == 0 else context[start:end]  # any sentence starts in capitals
            has_name = any(letter.isupper() or letter.isdigit() for letter in letters)
            if first == last and not has_name and context[start:end].endswith(_VERB_ENDINGS):
                continue
            nearness = sum(weight * max(first - index, index - last) ** -0.25 for index, weight in weights.items())
            bonus = _NAME_BONUS if has_name else 0.0
            guesses.append(Guess(start, end, _SHARPNESS * math.log1p(nearness) + bonus))
    return sorted(guesses, key=lambda guess: -guess.log_prior)[:count]


def _phrases(text: str, spans: list[tuple[int, int]], in_question: list[bool]) -> Iterator[tuple[int, int]]:
    """Yield the first and last word of each run of content words without punctuation or a word of the question."""
    run: list[int] = []
    for index, (start, end) in enumerate(spans):
        word = text[start:end]
        is_content = not in_question[index] and bool(content_words(word))
        separator = text[spans[index - 1][1] : start]
        continues = (is_content or word in _JOINING_WORDS) and separator in (" ", "-")
        if run and (not continues or index - run[0] >= _MAX_WORDS):
            yield run[0], run[-1]
            run = []
        if is_content:
            run.append(index)
    if run:
        yield run[0], run[-1]
