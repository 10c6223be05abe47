"""Which questions of a dev set are scored."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from qgcore.datasets.squad import Question
from qgcore.datasets.titles import title_key
from qgcore.errors import InputError, require_one_of
from qgcore.storage import text_files

HALVES = ("all", "choose", "report")


def half(questions: Sequence[Question], which: str) -> list[Question]:
    """Settings are chosen on one half of the articles and reported on the other.

    Untitled paragraphs stand alone, and so do those of a set with a single title.
    """
    require_one_of(HALVES, half=which)
    group_of = _article if has_several_articles(questions) else _paragraph
    groups = sorted(set(map(group_of, questions)), key=_rank)
    if which != "all" and len(groups) < 2:
        raise InputError("the questions are all on one paragraph, so they cannot be halved; give more paragraphs")
    wanted = set({"all": groups, "choose": groups[::2], "report": groups[1::2]}[which])
    return [question for question in questions if group_of(question) in wanted]


def has_several_articles(questions: Sequence[Question]) -> bool:
    return len(set(map(_article, questions))) > 1


def with_ids(questions: Sequence[Question], url: str) -> list[Question]:
    """Those that a file lists, parted by white space or commas."""
    with text_files.open_text(url) as file:
        ids = set(file.read().replace(",", " ").split())
    if unknown := ids - {question.id for question in questions}:
        raise InputError(f"{url}: {len(unknown)} of its ids, such as {min(unknown)!r}, are of no question; mend them")
    return [question for question in questions if question.id in ids]


def whole_paragraphs(questions: Sequence[Question], limit: int | None) -> list[Question]:
    """A fixed sample of `limit` questions. It takes whole paragraphs, so that a sentence keeps all its references."""
    room = len(questions) if limit is None else limit
    quota = {}
    for context, count in sorted(Counter(q.context for q in questions).items(), key=lambda item: _rank(item[0])):
        quota[context] = min(room, count)
        room -= quota[context]
    sample = []
    for question in questions:
        if quota[question.context]:
            quota[question.context] -= 1
            sample.append(question)
    return sample


def _article(question: Question) -> str:
    return title_key(question.title) or question.context


def _paragraph(question: Question) -> str:
    return question.context


def _rank(text: str) -> bytes:
    return hashlib.sha256(f"0:{text}".encode(errors="replace")).digest()
