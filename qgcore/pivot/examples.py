"""Gold questions, grouped by window so that one encoder pass serves them all."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from qgcore.pivot.settings import AdapterShape
from qgcore.pivot.windows import EOS, Span, Window, cut
from qgcore.squad import Question

_MAX_QUESTIONS = 12  # the odd paragraph with dozens would pad its whole batch


class Example(NamedTuple):
    window: Window
    spans: list[Span]
    questions: list[list[int]]


def build_examples(questions: Sequence[Question], tokenizer: Tokenizer, shape: AdapterShape) -> list[Example]:
    """Left out: unanswerable questions, overlong ones, and answers that hold no word or cross windows."""
    by_context = defaultdict(list)
    for question in questions:
        if question.answers:
            by_context[question.context].append(question)
    examples = []
    for context, group in by_context.items():
        for window in cut(tokenizer, context, shape):
            spans, targets = [], []
            for question in group:
                span = window.span_of(question.answers[0].start, question.answers[0].end)
                target = [*tokenizer.encode(" ".join(question.text.split()), add_special_tokens=False).ids, EOS]
                if span and 1 < len(target) <= shape.max_question_tokens:
                    spans.append(span)
                    targets.append(target)
            for at in range(0, len(spans), _MAX_QUESTIONS):
                examples.append(Example(window, spans[at : at + _MAX_QUESTIONS], targets[at : at + _MAX_QUESTIONS]))
    return examples


def commonest_pieces(examples: Sequence[Example], count: int) -> list[int]:
    """The pieces that questions most often use without their paragraph holding them, filled up with the lowest ids."""
    uses: Counter[int] = Counter()
    for example in examples:
        own = set(example.window.tokens)
        uses.update(piece for question in example.questions for piece in question if piece not in own)
    return sorted(sorted({*uses, *range(count)}, key=lambda piece: (-uses[piece], piece))[:count])
