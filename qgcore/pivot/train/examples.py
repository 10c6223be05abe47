"""Gold questions, grouped by window so that one encoder pass serves them all."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from qgcore.datasets.squad import Question
from qgcore.pivot.model.windows import EOS, Span, Window, cut
from qgcore.pivot.settings import ModelShape
from qgcore.text import words

_MAX_QUESTIONS = 12  # the odd paragraph with dozens would pad its whole batch


class Example(NamedTuple):
    window: Window
    spans: list[Span]  # none for a variant that must not see the answers
    questions: list[list[int]]


def build_examples(questions: Sequence[Question], tokenizer: Tokenizer, shape: ModelShape) -> list[Example]:
    """Left out: overlong questions, and answers that hold no word or cross windows."""
    by_context = defaultdict(list)
    for question in questions:
        if question.answers or not shape.learns_answers:
            by_context[question.context].append(question)
    examples = []
    for context, group in by_context.items():
        windows = cut(tokenizer, context, shape)
        placed = defaultdict(list)
        for question in group:
            target = [*tokenizer.encode(" ".join(question.text.split()), add_special_tokens=False).ids, EOS]
            if 1 < len(target) <= shape.max_question_tokens and (place := _place(question, windows)):
                placed[place[0]].append((place[1], target))
        for index, own in sorted(placed.items()):
            for at in range(0, len(own), _MAX_QUESTIONS):
                spans, targets = map(list, zip(*own[at : at + _MAX_QUESTIONS], strict=True))
                examples.append(Example(windows[index], spans if shape.learns_answers else [], targets))
    return examples


def _place(question: Question, windows: Sequence[Window]) -> tuple[int, Span | None] | None:
    """The window that holds the answer, and its span. With no answer, the one that shares most words."""
    if question.answers:
        spans = (window.span_of(question.answers[0].start, question.answers[0].end) for window in windows)
        return next(((index, span) for index, span in enumerate(spans) if span), None)
    asked = set(words(question.text))
    shared = [len(asked.intersection(words(question.context[slice(*window.characters)]))) for window in windows]
    return (shared.index(max(shared)), None) if shared else None


def commonest_pieces(examples: Sequence[Example], count: int) -> list[int]:
    """The pieces that questions most often use without their paragraph holding them, filled up with the lowest ids."""
    uses: Counter[int] = Counter()
    for example in examples:
        own = set(example.window.tokens)
        uses.update(piece for question in example.questions for piece in question if piece not in own)
    return sorted(sorted({*uses, *range(count)}, key=lambda piece: (-uses[piece], piece))[:count])
