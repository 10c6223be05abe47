"""Question-answer sets: the questions of SQuAD and its kin, whatever the file's layout."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.datasets import layouts, offsets, review
from qgcore.datasets.layouts import NoAnswer
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.redaction import redact
from qgcore.storage import files

COLUMNS = ["id", "title", "context", "question", "answers"]

# Questions without an answer, in a set that does not say that it is SQuAD 2.0, are taken as meant from these numbers.
_MIN_UNANSWERABLE_SHARE = 0.1
_MIN_BLANK_ANSWERS = 3  # needed as well as that share, since a blank text is usually a slip
_MIN_EMPTY_LISTS = 20  # enough at any share


class Answer(NamedTuple):
    """A span of a context."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Question(NamedTuple):
    """A gold or generated question, with its context and its accepted answers."""

    id: str
    title: str
    context: str
    text: str
    answers: tuple[Answer, ...]  # none for an unanswerable question


def read_questions(pattern: str, *, need_answers: bool = True) -> list[Question]:
    """Read all questions of a file or glob, in order. Without `need_answers`, a question may lack answers."""
    counters = Counters()
    questions = list(map(question_from_row, read_rows(pattern, counters, need_answers=need_answers)))
    repaired = counters.counts["offsets"]["mended"]
    if repaired:
        log.info("%s: repaired the answer_start of %d of its %d questions", pattern, repaired, len(questions))
    return questions


def read_rows(patterns: str | Sequence[str], counters: Counters, *, need_answers: bool = True) -> Iterator[layouts.Row]:
    """Yield rows in Hugging Face's `squad` layout, with `document_id`, `url` and `page`. Count repaired offsets.

    Review sheets among the files are merged. Read to the end before using the rows: only then is it known whether a
    missing answer is a slip.
    """
    patterns = [patterns] if isinstance(patterns, str) else patterns
    urls = [url for pattern in patterns for url in files.expand(pattern)]
    reviewed = review.kept_questions(review.read_sheets(list(filter(review.is_sheet, urls)), need_answers))
    total = 0
    unanswered: list[tuple[NoAnswer, str]] = []
    for url in urls:
        for row in reviewed.pop(url, []) if review.is_sheet(url) else layouts.read_rows(url, need_answers):
            total += 1
            row["id"] = row["id"] or f"question-{total}"
            no_answer = row.pop("no_answer", None)
            if no_answer:
                unanswered.append((no_answer, f"{url}: question {row['id']!r}"))
            if _repair_offsets(row):
                counters.add("offsets", "mended", example=f"{redact(url)}, question {row['id']}")
            yield row
    if not total:
        raise InputError(f"{', '.join(patterns)}: holds no questions; give a SQuAD 1.1 or 2.0 file")
    if need_answers:
        _require_meant(unanswered, total)


def _repair_offsets(row: layouts.Row) -> bool:
    """Repair a row's answers in place, and tell whether the first, which is trained on, has changed."""
    given = list(zip(row["answers"]["text"], row["answers"]["answer_start"], strict=True))
    repaired = [offsets.repair(row["context"], text, start) for text, start in given]
    row["answers"] = {"text": [text for text, _ in repaired], "answer_start": [start for _, start in repaired]}
    return repaired[:1] != given[:1]


def _require_meant(unanswered: list[tuple[NoAnswer, str]], total: int) -> None:
    """Refuse a stray question without an answer, which would have the whole set scored by SQuAD 2.0's rules."""
    kinds = Counter(kind for kind, _ in unanswered)
    count = len(unanswered)
    is_common = count >= _MIN_UNANSWERABLE_SHARE * total and (not kinds[NoAnswer.BLANK] or count >= _MIN_BLANK_ANSWERS)
    is_version2 = (
        kinds[NoAnswer.DECLARED] or is_common or count == total or kinds[NoAnswer.EMPTY_LIST] >= _MIN_EMPTY_LISTS
    )
    slips = [place for kind, place in unanswered if kind is NoAnswer.CONTRADICTED or not is_version2]
    if slips:
        others = f", nor have {len(slips) - 1:,} more" if len(slips) > 1 else ""
        remedy = 'give its answer, remove it, or mark it "is_impossible": true if it is unanswerable'
        raise InputError(f"{slips[0]} has no answer{others}; {remedy}")


def question_from_row(row: layouts.Row) -> Question:
    """Convert a row in Hugging Face's `squad` layout, such as a corpus's pair."""
    answers = tuple(map(Answer, row["answers"]["text"], row["answers"]["answer_start"]))
    return Question(row["id"], row["title"] or "", row["context"], row["question"].strip(), answers)


def drop_wrong_offsets(questions: Sequence[Question], source: str) -> list[Question]:
    """Keep the questions whose first answer is where its offset says, and report the others by id."""
    kept = []
    wrong = []
    for question in questions:
        if not question.answers or offsets.is_at(question.context, *question.answers[0]):
            kept.append(question)
        else:
            wrong.append(question.id)
    if wrong:
        ids = ", ".join(wrong[:20]) + (", ..." if len(wrong) > 20 else "")
        if not kept:
            raise InputError(f"{source}: no answer is at its answer_start ({ids}); count offsets in characters from 0")
        log.warning("%s: left out %d questions whose answer is not at its answer_start: %s", source, len(wrong), ids)
    return kept


def subset(questions: Sequence[Question], limit: int | None, seed: int) -> list[Question]:
    """Take a uniform sample in the original order. For one seed, a smaller sample lies within a larger one."""
    order = list(range(len(questions)))
    random.Random(seed).shuffle(order)
    return [questions[index] for index in sorted(order[:limit])]


def has_unanswerable(questions: Sequence[Question]) -> bool:
    """Tell whether a set is scored by SQuAD 2.0's rules."""
    return any(not question.answers for question in questions)


def read_test_set(url: str) -> list[Question]:
    """Read questions that are to be scored, which need ids of their own."""
    questions = read_questions(url)
    require_unique_ids((question.id for question in questions), url)
    return questions


def require_unique_ids(ids: Iterable[str], url: str) -> None:
    """Refuse a repeated id. Predictions and qrels are keyed by id, so two such questions would count as one."""
    ((commonest, count),) = Counter(ids).most_common(1)
    if count > 1:
        raise InputError(f"{url}: {count} questions have the id {commonest!r}; give each its own")
