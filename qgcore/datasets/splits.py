"""Choosing which questions of a dev set are scored."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from qgcore.datasets.squad import Question
from qgcore.datasets.titles import title_key
from qgcore.errors import InputError, require_one_of
from qgcore.storage import text_files

HALVES = ("all", "choose", "report")


def half(questions: Sequence[Question], which: str) -> list[Question]:
    """Return the validation half ("choose") or the test half ("report") of a set, split by article, or "all" of it.

    Untitled paragraphs stand alone, and so do those of a set with a single title.
    """
    require_one_of(HALVES, half=which)
    if which == "all":
        return list(questions)
    group_of = _article if has_several_articles(questions) else _context
    groups = sorted(set(map(group_of, questions)), key=_shuffle_key)
    if len(groups) < 2:
        raise InputError("the questions are all on one paragraph, so they cannot be halved; give more paragraphs")
    wanted = set(groups[::2] if which == "choose" else groups[1::2])
    return [question for question in questions if group_of(question) in wanted]


def has_several_articles(questions: Sequence[Question]) -> bool:
    """Tell whether titles part a set into articles. A single title, such as "Reddit", names the whole collection."""
    return len(set(map(_article, questions))) > 1


def with_ids(questions: Sequence[Question], url: str) -> list[Question]:
    """Return the questions whose ids a file lists, separated by white space or commas."""
    ids = {word for line in text_files.read_lines(url) for word in line.replace(",", " ").split()}
    unknown = ids - {question.id for question in questions}
    if unknown:
        raise InputError(f"{url}: {len(unknown)} of its ids, such as {min(unknown)!r}, are of no question; fix them")
    return [question for question in questions if question.id in ids]


def whole_paragraphs(questions: Sequence[Question], limit: int | None) -> list[Question]:
    """Take a fixed sample of `limit` questions by whole paragraphs, so that a sentence keeps all its references."""
    room = len(questions) if limit is None else limit
    counts = Counter(map(_context, questions))
    quota = {}
    for context in sorted(counts, key=_shuffle_key):
        quota[context] = min(room, counts[context])
        room -= quota[context]
    sample = []
    for question in questions:
        if quota[question.context]:
            quota[question.context] -= 1
            sample.append(question)
    return sample


def _article(question: Question) -> str:
    return title_key(question.title) or question.context


def _context(question: Question) -> str:
    return question.context


def _shuffle_key(text: str) -> bytes:
    return hashlib.sha256(f"0:{text}".encode(errors="replace")).digest()
