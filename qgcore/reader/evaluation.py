"""Testing a reader on gold questions, and giving readers that are compared the same limits."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.squad import Question, has_unanswerable, read_questions, read_test_set, require_unique_ids, subset
from qgcore.errors import InputError
from qgcore.metrics.answers import score
from qgcore.progress import log
from qgcore.reader.leakage import require_unseen
from qgcore.reader.model import Reader
from qgcore.reader.prediction import answer_all, choose_threshold, load_reader, read_held_out
from qgcore.reader.settings import ReadingSettings
from qgcore.runtime import devices
from qgcore.runtime.model_folder import READER
from qgcore.storage import files, hub, outputs, text_files

_OVERLAP_REMEDY = "give questions about other passages, or pass --allow-overlap"


def evaluate_reader(
    model: str,
    gold: str,
    limit: int | None = None,
    predictions: str | None = None,
    device_name: str = "auto",
    held_out: str | None = None,
    *,
    reading: ReadingSettings = ReadingSettings(),  # noqa: B008 (it is frozen)
    overwrite: bool = False,
    allow_overlap: bool = False,
) -> dict[str, Any]:
    """Score a reader on `gold`, or on a fixed sample of it. The reader may abstain only if `gold` calls for it.

    With `predictions`, the questions need no answers. Nothing is scored then.
    """
    all_questions, is_labelled = _read_questions(gold, answers_optional=bool(predictions))
    questions = subset(all_questions, limit, seed=0)
    held_out_questions = read_held_out(held_out) if held_out else []
    if held_out and is_labelled and not has_unanswerable(all_questions):
        raise InputError(f"{gold}: has no unanswerable question, so the reader never abstains; leave out --held-out")
    shared = set(_pairs(held_out_questions)) & set(_pairs(questions))
    if shared:
        raise InputError(f"{held_out}: shares {len(shared):,} questions with {gold}; give others")
    if predictions:
        inputs = [url for pattern in (gold, held_out) if pattern for url in files.expand(pattern)]
        outputs.require_distinct([*inputs, *(f"{model}/{name}" for name in READER.file_names)], [predictions])
        _check_predictions_file(predictions, questions, overwrite=overwrite)

    source = hub.pin(model)
    reader = load_reader(source, devices.choose(device_name), reading)
    if is_labelled and not allow_overlap:
        contexts = {gold: [question.context for question in questions]}
        require_unseen(source, contexts, _OVERLAP_REMEDY)
        if held_out:
            held_out_contexts = [question.context for question in held_out_questions]
            require_no_overlap(held_out_contexts, contexts, held_out, _OVERLAP_REMEDY)
    if held_out:
        if not allow_overlap:
            contexts = {held_out: [question.context for question in held_out_questions]}
            require_unseen(source, contexts, _OVERLAP_REMEDY, include_held_out=False)
        reader.no_answer_threshold = choose_threshold(reader, held_out_questions)

    may_abstain = has_unanswerable(all_questions) if is_labelled else bool(held_out or reader.no_answer_threshold)
    answers = answer_all(reader, questions, may_abstain)
    if predictions:
        outputs.write_output(predictions, [files.json_bytes(answers)], overwrite=overwrite)
    result: dict[str, Any] = {"questions": len(questions)}
    if is_labelled:
        result = score(questions, answers, version2=may_abstain)
    if may_abstain and reader.no_answer_threshold:
        result["no_answer_threshold"] = reader.no_answer_threshold
    return result | describe_limits(reader, questions)


def describe_limits(reader: Reader, questions: Sequence[Question]) -> dict[str, int]:
    """Report a reader's limit on answers, and count the questions for which its limits matter."""
    limit = reader.windowing.answer_tokens
    result = {"max_answer_tokens": limit}
    shortest = [
        min(reader.count_tokens(answer.text for answer in question.answers))
        for question in questions
        if question.answers
    ]
    if shortest:
        result["answers_over_limit"] = sum(length > limit for length in shortest)
    shortened = reader.count_shortened(_pairs(questions))
    if shortened:
        result["questions_shortened"] = shortened
    return result


def shared_reading(
    requested: ReadingSettings, models: Iterable[hub.ModelRef], training: Sequence[Question] = ()
) -> ReadingSettings:
    """Give readers that are compared one limit on answers: the one requested, or else the highest of their own.

    `training` has the gold questions that any of the models is yet to be trained on. Test answers play no part.
    """
    limits = []
    windows = []
    for source in models:
        reader = Reader(source, trained=False)
        reader.configure(requested)
        windows.append(reader.windowing.length)
        limits.append(reader.windowing.answer_tokens)
        limits += reader.count_tokens(question.answers[0].text for question in training if question.answers)
    limit = requested.max_answer_tokens or min(max(limits), *windows)
    return ReadingSettings(max_answer_tokens=limit, window=requested.window, stride=requested.stride)


def _read_questions(url: str, *, answers_optional: bool) -> tuple[list[Question], bool]:
    """Read a test set, and tell whether it has the answers that scoring needs."""
    try:
        questions = read_test_set(url)
    except InputError as error:
        if not answers_optional:
            raise
        questions = read_questions(url, need_answers=False)  # any other fault is raised again here
        require_unique_ids((question.id for question in questions), url)
        if any(question.answers for question in questions):
            log.warning("nothing is scored, since only some questions have answers (%s)", error)
        return questions, False
    if answers_optional and not any(question.answers for question in questions):
        log.info("%s: no question has an answer, so nothing is scored", url)
        return questions, False
    return questions, True


def _check_predictions_file(url: str, questions: Sequence[Question], *, overwrite: bool) -> None:
    """Refuse, before any answering, a file that cannot be written or that cannot be this command's own."""
    if files.is_folder(url):
        raise InputError(f"{url}: is a folder; give the name of a file")
    files.require_writable(os.path.dirname(files.absolute(url)))
    if overwrite or not files.exists(url):
        return
    try:
        stored = text_files.read_json(url)
    except InputError:
        stored = None
    if not isinstance(stored, dict) or stored.keys() != {question.id for question in questions}:
        raise outputs.already_exists(url)


def _pairs(questions: Iterable[Question]) -> list[tuple[str, str]]:
    return [(question.text, question.context) for question in questions]
