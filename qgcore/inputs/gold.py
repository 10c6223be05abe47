"""Anyone's pairs in a gold format, as the input of a corpus."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.datasets import offsets
from qgcore.datasets.squad import Answer, Question, question_from_row, read_rows
from qgcore.errors import InputError
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, PASSAGE_WORDS, Paragraph, Span
from qgcore.redaction import redact
from qgcore.storage import files
from qgcore.storage.locations import base_name
from qgcore.text import passage_spans


class Pair(NamedTuple):
    """A question and the span of its answer, whose start and end are both 0 if there is none."""

    start: int
    end: int
    question: str
    other_answers: tuple[Span, ...] = ()


class GivenPairs(NamedTuple):
    """The usable content of some gold files."""

    paragraphs: list[Paragraph]
    pairs: dict[str, list[Pair]]  # by the paragraph's text
    counters: Counters  # of the questions


def read_paragraphs(urls: Sequence[str], counters: Counters, keep_all: bool = False) -> list[Paragraph]:
    """Return each paragraph that has a usable question once, and count every question."""
    given = load_given_pairs(tuple((url, files.checksum(url) or files.file_version(url)) for url in urls), keep_all)
    counters.merge(given.counters.to_json())
    return given.paragraphs


@lru_cache(maxsize=1)
def load_given_pairs(versioned_urls: tuple[tuple[str, str], ...], keep_all: bool = False) -> GivenPairs:
    """Read gold files once a process, while their versions stay the same.

    Without `keep_all`, only a question's first answer counts, a repeated pair counts once, and a long context is cut.
    """
    counters = Counters()
    contexts: dict[str, Paragraph] = {}
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for url, _ in versioned_urls:
        for row in read_rows(url, counters):
            question = question_from_row(row)
            example = f"{redact(url)}, question {question.id}"
            if question.answers and not offsets.is_at(question.context, *question.answers[0]):
                counters.add("questions", "wrong_offset", example=example)
                continue
            if question.context not in contexts:
                document_id = row["document_id"] or question.title or f"{base_name(url)}:{len(contexts) + 1}"
                contexts[question.context] = Paragraph(
                    question.title, question.context, "", 0, document_id, url=row["url"] or None, page=row["page"]
                )
            answer = question.answers[0] if question.answers else Answer("", 0)
            other_answers = _other_answers(question, counters, example) if keep_all else ()
            pairs[question.context].append(Pair(answer.start, answer.end, question.text, other_answers))

    given = GivenPairs([], {}, counters)
    positions: Counter[str] = Counter()
    for context, paragraph in contexts.items():
        is_cut = len(context) > MAX_PARAGRAPH_CHARACTERS and not keep_all
        if is_cut:
            counters.add("split", "long_context")
        for text, pair in _in_passages(context, pairs[context]) if is_cut else zip(repeat(context), pairs[context]):
            example = f"{paragraph.document_id}: {pair.question[:60]}"
            if is_cut and len(text) > MAX_PARAGRAPH_CHARACTERS:  # its answer is that long
                counters.add("questions", "too_long", example=example)
            elif not keep_all and pair in given.pairs.get(text, ()):
                counters.add("questions", "repeated", example=example)
            else:
                counters.add("questions", "usable")
                if text not in given.pairs:
                    given.paragraphs.append(paragraph._replace(text=text, position=positions[paragraph.document_id]))
                    positions[paragraph.document_id] += 1
                given.pairs.setdefault(text, []).append(pair)
    if not given.pairs:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counters.counts["questions"].items())
        raise InputError(f"{versioned_urls[0][0]}: has no usable pair ({reasons}); give answers with their offsets")
    return given


def _other_answers(question: Question, counters: Counters, example: str) -> tuple[Span, ...]:
    """List the spans of a question's answers after the first, and count those that are not where the file says."""
    others = question.answers[1:]
    spans = tuple((answer.start, answer.end) for answer in others if offsets.is_at(question.context, *answer))
    if len(spans) < len(others):
        counters.add("offsets", "wrong_further_answer", len(others) - len(spans), example=example)
    return spans


def _in_passages(context: str, pairs: list[Pair]) -> Iterator[tuple[str, Pair]]:
    """Cut a long context, and yield each pair with the passage that has its answer, or else with the first."""
    spans = passage_spans(context, PASSAGE_WORDS, MAX_PARAGRAPH_CHARACTERS, [pair[:2] for pair in pairs])
    for start, end, question, _ in sorted(pairs):
        passage_start, passage_end = spans[bisect_right(spans, start, key=lambda span: span[0]) - 1]
        yield context[passage_start:passage_end], Pair(start - passage_start, end - passage_start, question)
