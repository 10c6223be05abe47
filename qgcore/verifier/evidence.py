"""The part of a paragraph that the verifier reads. Reading all of it would take three times as long."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from qgcore.metrics.copying import content_words
from qgcore.paragraph import Span
from qgcore.text import MAX_ANSWER_CHARACTERS, MAX_NAME_CHARACTERS, sentence_bounds

_STEM_LETTERS = 5  # words that start alike count as the same, so "founded" supports "founder"
_REACH = 500  # characters of an overlong sentence that are read on each side of the answer


class Evidence(NamedTuple):
    """The text against which a pair is judged."""

    text: str
    answer: Span  # within `text`
    sentence: Span  # the stretch of `text` around the answer that is one piece of the paragraph


def find_evidence(title: str, paragraph: str, question: str, answer: Span) -> Evidence:
    """Take the answer's sentence. Add the title, and one more sentence, if they hold further words of the question."""
    start, end = answer
    end = min(end, start + MAX_ANSWER_CHARACTERS)
    sentences = list(pairwise(sentence_bounds(paragraph)))
    touched = [(left, right) for left, right in sentences if left < end and start < right]
    left = max(touched[0][0], start - _REACH)
    right = min(touched[-1][1], end + _REACH)
    missing = _stems(question) - _stems(paragraph[left:right])

    before = after = ""
    title = title.replace("_", " ")[:MAX_NAME_CHARACTERS]
    if missing & _stems(title):
        before = f"{title}. "
        missing -= _stems(title)
    if missing:
        # Of equally good ones the nearest earlier sentence comes first, since a pronoun usually points there.
        others = [span for span in reversed(sentences) if span[1] <= left]
        others += [span for span in sentences if span[0] >= right]
        shared = [len(missing & _stems(paragraph[slice(*span)])) for span in others]
        if any(shared):
            other_start, other_end = others[shared.index(max(shared))]
            other = paragraph[other_start:other_end][: 2 * _REACH].strip()
            if other_start < left:
                before += f"{other} "
            else:
                after = f" {other}"
    sentence = paragraph[left:end] + paragraph[end:right].rstrip()
    shift = len(before) - left
    return Evidence(before + sentence + after, (start + shift, end + shift), (len(before), len(before + sentence)))


@lru_cache(maxsize=64)  # a paragraph's pairs come together, and share its sentences
def _stems(text: str) -> frozenset[str]:
    return frozenset(word[:_STEM_LETTERS] for word in content_words(text))
