"""Anyone's pairs in a gold format, as the input of a corpus."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.datasets import offsets
from qgcore.datasets.squad import Question, question_from_row, read_rows
from qgcore.errors import InputError
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, Paragraph
from qgcore.storage import files


class GivenPairs(NamedTuple):
    paragraphs: list[Paragraph]
    pairs: dict[str, list[tuple[int, int, str]]]  # by paragraph text: each answer's start and end, and the question
    counters: Counters  # of the questions


def read_paragraphs(urls: Sequence[str], counters: Counters) -> Iterator[Paragraph]:
    """Those that have a usable question, once each. Every question is counted."""
    given = load_given_pairs(tuple((url, files.file_version(url)) for url in urls))
    counters.merge(given.counters.to_json())
    return iter(given.paragraphs)


@lru_cache(maxsize=1)
def load_given_pairs(stamped_urls: tuple[tuple[str, str], ...]) -> GivenPairs:
    """Once a process, while the files' stamps stay the same. Of a question's answers, the first counts."""
    given, positions = GivenPairs([], {}, Counters()), dict[str, int]()
    for url, _ in stamped_urls:
        for row in read_rows(url, given.counters):
            question = question_from_row(row)
            if reason := _flaw(question):
                given.counters.add("questions", reason, example=f"{url}, question {question.id}")
                continue
            if question.context not in given.pairs:
                document = (
                    row["document_id"] or question.title or f"{posixpath.basename(url)}:{len(given.paragraphs) + 1}"
                )
                positions[document] = positions.get(document, -1) + 1
                place = positions[document], document
                given.paragraphs.append(Paragraph(question.title, question.context, "", *place, url=row["url"] or None))
            own, answer = given.pairs.setdefault(question.context, []), question.answers[0]
            if (pair := (answer.start, answer.end, question.text)) in own:
                given.counters.add("questions", "repeated", example=f"{url}, question {question.id}")
            else:
                given.counters.add("questions", "usable")
                own.append(pair)
    if not given.pairs:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in given.counters.counts["questions"].items())
        raise InputError(f"{stamped_urls[0][0]}: has no usable pair ({reasons}); give answers with their offsets")
    return given


def _flaw(question: Question) -> str | None:
    if not question.answers:
        return "unanswerable"
    if not offsets.is_at(question.context, *question.answers[0]):
        return "wrong_offset"
    return "too_long" if len(question.context) > MAX_PARAGRAPH_CHARACTERS else None
