"""Gold questions, grouped by window so that one encoder pass serves them all."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from qgcore.datasets.squad import Question
from qgcore.pivot.model.windows import EOS, Span, Window, cut
from qgcore.pivot.settings import ModelShape
from qgcore.pivot.train.guesses import guess_answers
from qgcore.text import words

_MAX_QUESTIONS = 12  # the odd paragraph with dozens would pad its whole batch
GUESSES = 4  # of each question's hidden span


class Example(NamedTuple):
    window: Window
    spans: list[Span]  # none for a variant that must not see the answers
    questions: list[list[int]]
    log_priors: tuple[float, ...] = ()  # of guessed spans: then each question has `GUESSES` of them in a row


class _Place(NamedTuple):
    window: int
    spans: Sequence[Span] = ()
    log_priors: Sequence[float] = ()


def build_examples(questions: Sequence[Question], tokenizer: Tokenizer, shape: ModelShape) -> list[Example]:
    """Left out: overlong questions, and answers that hold no word or cross windows."""
    by_context = defaultdict(list)
    for question in questions:
        if question.answers or not shape.learns_answers:
            by_context[question.context].append(question)
    examples, find = [], _guess_place if shape.guesses_answers else _place
    for context, group in by_context.items():
        windows = cut(tokenizer, context, shape)
        placed = defaultdict(list)
        for question in group:
            target = [*tokenizer.encode(" ".join(question.text.split()), add_special_tokens=False).ids, EOS]
            if 1 < len(target) <= shape.max_question_tokens and (place := find(question, windows, shape)):
                placed[place.window].append((place, target))
        for index, own in sorted(placed.items()):
            for at in range(0, len(own), _MAX_QUESTIONS):
                places, targets = zip(*own[at : at + _MAX_QUESTIONS], strict=True)
                spans = [span for place in places for span in place.spans]
                log_priors = tuple(prior for place in places for prior in place.log_priors)
                examples.append(Example(windows[index], spans, list(targets), log_priors))
    return examples


def _guess_place(question: Question, windows: Sequence[Window], shape: ModelShape) -> _Place | None:
    """The window of the likeliest guess, with the guesses in it. The last is repeated if there are too few."""
    found = [
        (index, span, guess.log_prior)
        for guess in guess_answers(question.text, question.context, GUESSES)
        for index, window in enumerate(windows)
        if (span := window.span_of(guess.start, guess.end)) and span[1] - span[0] < shape.max_answer_tokens
    ]
    if not found:
        return None
    own = [(span, log_prior) for index, span, log_prior in found if index == found[0][0]][:GUESSES]
    spans, log_priors = zip(*own, *[(own[-1][0], -math.inf)] * (GUESSES - len(own)), strict=True)
    return _Place(found[0][0], spans, log_priors)


def _place(question: Question, windows: Sequence[Window], shape: ModelShape) -> _Place | None:
    """The window that holds the answer, and its span. With no answer, the one that shares most words."""
    if question.answers:
        spans = (window.span_of(question.answers[0].start, question.answers[0].end) for window in windows)
        places = (_Place(at, [span] if shape.learns_answers else []) for at, span in enumerate(spans) if span)
        return next(places, None)
    asked = set(words(question.text))
    shared = [len(asked.intersection(words(question.context[slice(*window.characters)]))) for window in windows]
    return _Place(shared.index(max(shared))) if shared else None


def commonest_pieces(examples: Sequence[Example], count: int) -> list[int]:
    """The pieces that questions most often use without their paragraph holding them, filled up with the lowest ids."""
    uses: Counter[int] = Counter()
    for example in examples:
        own = set(example.window.tokens)
        uses.update(piece for question in example.questions for piece in question if piece not in own)
    return sorted(sorted({*uses, *range(count)}, key=lambda piece: (-uses[piece], piece))[:count])
