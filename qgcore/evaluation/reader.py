"""Judging a reader on gold questions."""

import os
from typing import Any

from qgcore.datasets.squad import has_unanswerable, read_test_set, subset
from qgcore.errors import require_at_least
from qgcore.evaluation.answers import score
from qgcore.reader.prediction import answer_all, load_reader
from qgcore.runtime import device
from qgcore.storage import files, hub


def evaluate_reader(
    model: str, gold: str, limit: int | None = None, predictions: str | None = None, device_name: str = "auto"
) -> dict[str, Any]:
    """Exact match and F1 on `gold`, or on a fixed sample of it. The reader may abstain only if `gold` calls for it."""
    require_at_least(1, limit=limit)
    questions = read_test_set(gold)
    version2 = has_unanswerable(questions)
    questions = subset(questions, limit, seed=0)
    reader = load_reader(hub.pin(model), device.choose(device_name))
    if predictions:
        files.require_writable(os.path.dirname(files.absolute(predictions)))
    answers = answer_all(reader, questions, version2)
    if predictions:
        files.write_json(predictions, answers)
    return score(questions, answers, version2=version2)
