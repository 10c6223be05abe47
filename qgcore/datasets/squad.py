"""Question-answer sets: SQuAD 1.1 and 2.0 JSON, Hugging Face's `squad` layout in Parquet or JSON Lines, and CSV."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from qgcore.datasets import review
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.storage import files, text_files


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


class _BadOffsetError(Exception):
    pass


_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")

COLUMNS = ["id", "title", "context", "question", "answers"]


def read_questions(pattern: str, *, need_answers: bool = True) -> list[Question]:
    """All questions of a file or glob, in order. Without `need_answers`, a question may lack answers and an id."""
    questions: list[Question] = []
    for url in files.expand(pattern):
        before = len(questions)
        try:
            questions.extend(_read_file(url, need_answers))
        except _BadOffsetError as error:
            raise InputError(f"{url}: {error}; give a whole number") from error
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
            if len(questions) > before:
                cause += f", after question {questions[-1].id!r}"
            raise InputError(f"{url}: is not in SQuAD's format ({cause}); give a SQuAD 1.1 or 2.0 file") from error
    if not questions:
        raise InputError(f"{pattern}: holds no questions; give a SQuAD 1.1 or 2.0 file")
    return questions


def _read_file(url: str, need_answers: bool) -> Iterator[Question]:
    kind = files.suffix(url)
    optional = {} if need_answers else {"id": "", "answers": {"text": [], "answer_start": []}}
    if kind == ".parquet":
        from qgcore.storage.parquet import read_rows  # pyarrow loads only for those who need it

        return (question_from_row(optional | row) for row in read_rows(url, COLUMNS))
    if kind in review.SUFFIXES:
        return map(question_from_row, review.read_rows(url, need_answers))
    if kind in text_files.JSON_LINES:
        return (question_from_row(optional | row) for _, row in text_files.read_json_lines(url))
    optional = {} if need_answers else {"id": "", "answers": []}
    return (
        _question(
            qa, article.get("title"), paragraph["context"], ((a["text"], a["answer_start"]) for a in qa["answers"])
        )
        for article in text_files.read_json(url)["data"]
        for paragraph in article["paragraphs"]
        for qa in (optional | given for given in paragraph["qas"])
    )


def question_from_row(row: dict[str, Any]) -> Question:
    answers = zip(row["answers"]["text"], row["answers"]["answer_start"], strict=False)
    return _question(row, row.get("title"), row["context"], answers)


def _question(qa: dict[str, Any], title: Any, context: str, spans: Iterable[tuple[str, int]]) -> Question:
    given = () if qa.get("is_impossible") else spans
    answers = tuple(Answer(_whole(text), _offset(start, qa)) for text, start in given)
    question = _whole(qa["question"]).strip()
    return Question(_whole(str(qa["id"])), _whole(str(title or "")), _whole(context), question, answers)


def _whole(text: str) -> str:
    """JSON can escape half of an emoji, which no tokenizer or Parquet file takes. Its stand-in keeps the offsets."""
    if not isinstance(text, str):
        raise TypeError
    return text if text.isascii() else _HALF_A_CHARACTER.sub("\ufffd", text)


def _offset(given: Any, qa: dict[str, Any]) -> int:
    """Tables that pass through pandas or a spreadsheet give 19.0 or "19"."""
    try:
        return int(str(given).removesuffix(".0"))
    except ValueError as error:
        raise _BadOffsetError(f"question {qa['id']} has the answer_start {given!r}") from error


def with_right_offsets(questions: Sequence[Question], source: str) -> list[Question]:
    """The questions to train on: those whose first answer is where its offset says. The others are reported by id."""
    kept, wrong = [], []
    for question in questions:
        answer = question.answers[0] if question.answers else None
        if answer is None or (answer.text.strip() and question.context[answer.start : answer.end] == answer.text):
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
    """Predictions are keyed by id, so two questions with one id would be scored as one."""
    questions = read_questions(url)
    ((commonest, count),) = Counter(question.id for question in questions).most_common(1)
    if count > 1:
        raise InputError(f"{url}: {count} questions have the id {commonest!r}; give each its own")
    return questions
