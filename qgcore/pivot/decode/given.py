"""Questions for answers that stay exactly as given, however many they are and however they overlap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from qgcore.pivot.decode.generation import PivotQuestion, Task, generate_batch, in_batches
from qgcore.pivot.decode.proposals import Pivot
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import Window, cut
from qgcore.pivot.settings import Decoding
from qgcore.runtime.devices import retry_on_oom

_ANSWERS_A_TASK = 8  # the odd window with dozens would pad its whole batch


def ask_about(
    model: PivotModel, texts: Sequence[str], answers: Sequence[Sequence[tuple[int, int]]], decoding: Decoding
) -> Iterator[list[PivotQuestion]]:
    """Batch by batch, a question for each answer that holds a word."""
    tasks, pivots = [], dict[int, list[Pivot]]()
    for index, (text, spans) in enumerate(zip(texts, answers, strict=True)):
        windows = cut(model.tokenizer, text, model.shape)
        for place, own in _by_window(windows, spans).items():
            for at in range(0, len(own), _ANSWERS_A_TASK):
                some = own[at : at + _ANSWERS_A_TASK]
                tasks.append(task := Task(index, windows[place], len(some)))
                pivots[id(task)] = some
    work = partial(
        generate_batch, model, texts=texts, decoding=decoding, choose=lambda own, _: [pivots[id(task)] for task in own]
    )
    for _, found in retry_on_oom(work, in_batches(model, tasks, decoding)):
        yield found


def _by_window(windows: Sequence[Window], answers: Sequence[tuple[int, int]]) -> dict[int, list[Pivot]]:
    """Of an answer that crosses windows, the model sees the part in the first."""
    found, edges = defaultdict(list), [window.characters for window in windows]
    for start, end in answers:
        for place, (first, last) in enumerate(edges):
            if start < last and first < end and (span := windows[place].span_of(max(start, first), min(end, last))):
                found[place].append(Pivot(span, start, end, 1.0))
                break
    return found
