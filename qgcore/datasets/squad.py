"""Question-answer sets: the questions of SQuAD and its kin, whatever the file's layout."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.datasets import layouts, offsets, review
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.storage import files


class Answer(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Question(NamedTuple):
    id: str
    title: str
    context: str
    text: str
    answers: tuple[Answer, ...]  # none for an unanswerable question


COLUMNS = ["id", "title", "context", "question", "answers"]


def read_questions(pattern: str, *, need_answers: bool = True) -> list[Question]:
    """All questions of a file or glob, in order. Without `need_answers`, a question may lack answers."""
    counters = Counters()
    questions = list(map(question_from_row, read_rows(pattern, counters, need_answers=need_answers)))
    if mended := counters.counts["offsets"]["mended"]:
        log.info("%s: mended the answer_start of %d of its %d questions", pattern, mended, len(questions))
    return questions


def read_rows(pattern: str, counters: Counters, *, need_answers: bool = True) -> Iterator[layouts.Row]:
    """In Hugging Face's `squad` layout, with `document_id` and `url`. Repaired offsets are counted."""
    number = 0
    for url in files.expand(pattern):
        read = review.read_rows if files.suffix(url) in review.SUFFIXES else layouts.read_rows
        for row in read(url, need_answers):
            number += 1
            row["id"] = row["id"] or f"question-{number}"
            texts, starts = row["answers"]["text"], row["answers"]["answer_start"]
            for at, given in enumerate(zip(texts, starts, strict=True)):
                texts[at], starts[at] = answer = offsets.repair(row["context"], *given)
                if at == 0 and answer != given:  # the one that is trained on
                    counters.add("offsets", "mended", example=f"{url}, question {row['id']}")
            yield row
    if not number:
        raise InputError(f"{pattern}: holds no questions; give a SQuAD 1.1 or 2.0 file")


def question_from_row(row: layouts.Row) -> Question:
    answers = tuple(map(Answer, row["answers"]["text"], row["answers"]["answer_start"]))
    return Question(row["id"], row["title"] or "", row["context"], row["question"].strip(), answers)


def drop_wrong_offsets(questions: Sequence[Question], source: str) -> list[Question]:
    """The questions to train on: those whose first answer is where its offset says. The others are reported by id."""
    kept, wrong = [], []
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
    """A uniform sample in the original order. For one seed, a smaller sample lies within a larger one."""
    order = list(range(len(questions)))
    random.Random(seed).shuffle(order)
    return [questions[index] for index in sorted(order[:limit])]


def has_unanswerable(questions: Sequence[Question]) -> bool:
    return any(not question.answers for question in questions)


def read_test_set(url: str) -> list[Question]:
    questions = read_questions(url)
    require_unique_ids((question.id for question in questions), url)
    return questions


def require_unique_ids(ids: Iterable[str], url: str) -> None:
    """Predictions and qrels are keyed by id, so two questions with one id would count as one."""
    ((commonest, count),) = Counter(ids).most_common(1)
    if count > 1:
        raise InputError(f"{url}: {count} questions have the id {commonest!r}; give each its own")
