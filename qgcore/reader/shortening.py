"""Training windows that are cut down to the sentences that teach the most.

Most of a passage's sentences are plainly not the answer's, yet they cost as much to read. So most of a long stage
trains on the answer's sentence and one rival. The stage ends on whole windows, as the reader will meet them.
"""

import random
from collections.abc import Iterable

import numpy as np

from qgcore.datasets.squad import Question
from qgcore.reader.labels import LabelledWindow
from qgcore.reader.windows import Window
from qgcore.text import sentence_bounds

_WHOLE_SHARE = 0.2  # of a stage's steps
_MIN_WHOLE_STEPS = 128  # so a short stage, which has little time to save, is not shortened at all
_MIN_PROBABILITY = 0.1  # that a label must give to a sentence's spans, for the sentence to stay


def shortened_steps(steps: int) -> int:
    """Count the first steps of a stage, which train on shortened windows."""
    return max(0, steps - max(_MIN_WHOLE_STEPS, round(_WHOLE_SHARE * steps)))


def share_of_text_read(questions: Iterable[Question]) -> float:
    """Estimate the share of these questions' text, with their contexts, that is left after shortening."""
    whole = kept = 0
    for question in questions:
        lengths = np.diff(sentence_bounds(question.context))
        typical = int(lengths @ lengths) // max(1, len(question.context))  # a long sentence is likelier to stay
        whole += len(question.text) + len(question.context)
        kept += len(question.text) + min(len(question.context), 2 * typical)
    return kept / whole


def shorten(labelled: LabelledWindow, context: str, rng: random.Random) -> LabelledWindow:
    """Keep the sentences that the label points to, and one more. Spans in the others leave the label."""
    window, label = labelled
    sentences = np.searchsorted(sentence_bounds(context), window.offsets[:, 1] - 1, side="right")  # of each token
    spans = np.array(label)  # [spans, 3]: the start, the end and the probability
    first, last = (window.find_tokens(spans[:, :2]) - window.context_start).T
    is_held = first >= 0
    numbers = np.unique(sentences)
    touches = np.zeros((len(spans), len(numbers)), bool)
    touches[is_held] = (sentences[first[is_held], None] <= numbers) & (numbers <= sentences[last[is_held], None])

    is_kept = (spans[:, 2] @ touches >= _MIN_PROBABILITY) | touches[spans[:, 2].argmax()]
    others = np.flatnonzero(~is_kept)
    if len(others) < 2:
        return labelled
    is_kept[rng.choices(others, _rivalry(window, sentences, numbers)[others].tolist())] = True

    remaining = [label[index] for index in np.flatnonzero(~touches[:, ~is_kept].any(1))]
    total = sum(span.probability for span in remaining)
    return LabelledWindow(
        _keep_tokens(window, np.isin(sentences, numbers[is_kept])),
        tuple(span._replace(probability=span.probability / total) for span in remaining),
    )


def _rivalry(window: Window, sentences: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Weigh each sentence by the question's tokens that it holds. A token that many sentences hold counts less."""
    question = np.unique(window.tokens[: window.context_start])
    context = window.tokens[window.context_start :][: len(sentences)]
    holds = (numbers[:, None] == sentences) @ (context[:, None] == question)  # [sentences, question tokens]
    shared = (holds / holds.sum(0).clip(min=1)).sum(1)
    return (shared + 0.1) ** 2  # any sentence may be drawn, and a close rival usually is


def _keep_tokens(window: Window, is_kept: np.ndarray) -> Window:
    """Keep the question, the special tokens, and the marked tokens of the context."""
    mask = np.ones(len(window.tokens), bool)
    mask[window.context_start : window.context_start + len(is_kept)] = is_kept
    return window._replace(tokens=window.tokens[mask], types=window.types[mask], offsets=window.offsets[is_kept])
