"""Judging a reader on gold questions."""

import os
from typing import Any

from qgcore.datasets.squad import has_unanswerable, read_test_set, subset
from qgcore.errors import InputError, require_at_least
from qgcore.metrics.answers import score
from qgcore.reader.abstention import choose_threshold, read_held_out
from qgcore.reader.prediction import answer_all, load_reader
from qgcore.runtime import devices
from qgcore.storage import files, hub, outputs


def evaluate_reader(
    model: str,
    gold: str,
    limit: int | None = None,
    predictions: str | None = None,
    device_name: str = "auto",
    held_out: str | None = None,
    *,
    overwrite: bool = False,
    allow_overlap: bool = False,
) -> dict[str, Any]:
    """Exact match and F1 on `gold`, or on a fixed sample of it. The reader may abstain only if `gold` calls for it."""
    require_at_least(1, limit=limit)
    questions = read_test_set(gold)
    version2 = has_unanswerable(questions)
    questions = subset(questions, limit, seed=0)
    choosing = read_held_out(held_out) if held_out else []
    if choosing and not version2:
        raise InputError(f"{gold}: has no unanswerable question, so the reader never abstains; leave out --held-out")
    if shared := {(q.text, q.context) for q in choosing} & {(q.text, q.context) for q in questions}:
        raise InputError(f"{held_out}: shares {len(shared):,} questions with {gold}; give others")
    reader = load_reader(hub.pin(model), devices.choose(device_name))
    if predictions:
        files.require_writable(os.path.dirname(files.absolute(predictions)))
    if choosing:
        reader.no_answer_threshold = choose_threshold(reader, choosing)
    answers = answer_all(reader, questions, version2)
    if predictions:
        outputs.write_output(predictions, [files.json_bytes(answers)], overwrite=overwrite)
    threshold = {"no_answer_threshold": reader.no_answer_threshold} if reader.no_answer_threshold and version2 else {}
    return score(questions, answers, version2=version2) | threshold
