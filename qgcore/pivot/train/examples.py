"""Gold questions, grouped by window so that one encoder pass serves them all."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from qgcore.datasets.squad import Question
from qgcore.pivot.model.windows import Span, Window, encode_question, make_windows
from qgcore.pivot.settings import ModelShape
from qgcore.pivot.train.guesses import guess_answers
from qgcore.text import words

GUESSES = 4  # for each question whose span is hidden
_MAX_QUESTIONS = 12  # of one example; the odd paragraph with dozens would pad its whole batch


class Example(NamedTuple):
    """A window with some of its tokenized questions and their answers."""

    window: Window
    spans: list[Span]  # empty for a variant that must not see the answers
    questions: list[list[int]]
    log_priors: tuple[float, ...] = ()  # of guessed spans. Each question then has `GUESSES` spans in a row


class _Location(NamedTuple):
    """Where a question's answer lies, as far as the variant may know."""

    window: int
    spans: Sequence[Span] = ()
    log_priors: Sequence[float] = ()


def build_examples(
    questions: Sequence[Question], tokenizer: Tokenizer, shape: ModelShape, *, with_titles: bool = False
) -> list[Example]:
    """Make the training examples. They lack overlong questions, and answers that hold no word or cross windows."""
    by_context = defaultdict(list)
    for question in questions:
        if question.answers or not shape.learns_answers:
            title = question.title if with_titles and question.title else None
            by_context[question.context, title].append(question)
    locate = _locate_guesses if shape.guesses_answers else _locate_answer
    examples = []
    for (context, title), context_questions in by_context.items():
        windows = make_windows(tokenizer, context, shape, title=title)
        by_window = defaultdict(list)
        for question in context_questions:
            tokens = encode_question(tokenizer, question.text)
            location = locate(question, windows, shape) if 1 < len(tokens) <= shape.max_question_tokens else None
            if location:
                by_window[location.window].append((location, tokens))
        for index, located in sorted(by_window.items()):
            for start in range(0, len(located), _MAX_QUESTIONS):
                locations, targets = zip(*located[start : start + _MAX_QUESTIONS], strict=True)
                spans = [span for location in locations for span in location.spans]
                log_priors = tuple(log_prior for location in locations for log_prior in location.log_priors)
                examples.append(Example(windows[index], spans, list(targets), log_priors))
    return examples


def _locate_guesses(question: Question, windows: Sequence[Window], shape: ModelShape) -> _Location | None:
    """Find the window of the likeliest guess, and the guesses in it."""
    guesses = defaultdict(list)  # by window, that of the likeliest guess first
    for guess in guess_answers(question.text, question.context, GUESSES):
        for index, window in enumerate(windows):
            span = window.span_of(guess.start, guess.end)
            if span and span[1] - span[0] < shape.max_answer_tokens:
                guesses[index].append((span, guess.log_prior))
    if not guesses:
        return None
    index = next(iter(guesses))
    spans, log_priors = zip(*guesses[index], strict=True)
    missing = GUESSES - len(spans)  # filled up with copies that have no weight
    return _Location(index, spans + spans[-1:] * missing, log_priors + (-math.inf,) * missing)


def _locate_answer(question: Question, windows: Sequence[Window], shape: ModelShape) -> _Location | None:
    """Find the window that holds the answer. Without an answer, take the one that shares most words."""
    if question.answers:
        answer = question.answers[0]
        for index, window in enumerate(windows):
            span = window.span_of(answer.start, answer.end)
            if span:
                return _Location(index, [span] if shape.learns_answers else [])
        return None
    question_words = set(words(question.text))
    window_texts = (question.context[slice(*window.characters)] for window in windows)
    shared = [len(question_words.intersection(words(text))) for text in window_texts]
    return _Location(shared.index(max(shared))) if shared else None


def commonest_pieces(examples: Sequence[Example], count: int) -> list[int]:
    """List the pieces that questions most often use without their window holding them. The lowest ids fill it up."""
    uses: Counter[int] = Counter()
    for example in examples:
        window_pieces = set(example.window.tokens)
        uses.update(piece for question in example.questions for piece in question if piece not in window_pieces)
    ranked = sorted({*uses, *range(count)}, key=lambda piece: (-uses[piece], piece))
    return sorted(ranked[:count])
