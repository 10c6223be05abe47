"""Anyone's pairs in a gold format, as the input of a corpus."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.datasets import offsets
from qgcore.datasets.squad import Answer, question_from_row, read_rows
from qgcore.errors import InputError
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, PASSAGE_WORDS, Paragraph
from qgcore.redaction import redact
from qgcore.storage import files
from qgcore.storage.locations import base_name
from qgcore.text import passage_spans

Pair = tuple[int, int, str]  # the answer's start and end, which are both 0 if there is none, and the question


class GivenPairs(NamedTuple):
    """The usable content of some gold files."""

    paragraphs: list[Paragraph]
    pairs: dict[str, list[Pair]]  # by the paragraph's text
    counters: Counters  # of the questions


def read_paragraphs(urls: Sequence[str], counters: Counters) -> list[Paragraph]:
    """Return each paragraph that has a usable question once, and count every question."""
    given = load_given_pairs(tuple((url, files.checksum(url) or files.file_version(url)) for url in urls))
    counters.merge(given.counters.to_json())
    return given.paragraphs


@lru_cache(maxsize=1)
def load_given_pairs(versioned_urls: tuple[tuple[str, str], ...]) -> GivenPairs:
    """Read gold files once a process, while their versions stay the same. Of a question's answers, the first counts."""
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
            pairs[question.context].append((answer.start, answer.end, question.text))

    given = GivenPairs([], {}, counters)
    positions: Counter[str] = Counter()
    for context, paragraph in contexts.items():
        if len(context) > MAX_PARAGRAPH_CHARACTERS:
            counters.add("split", "long_context")
        for text, pair in _in_passages(context, pairs[context]):
            example = f"{paragraph.document_id}: {pair[2][:60]}"
            if len(text) > MAX_PARAGRAPH_CHARACTERS:  # its answer is that long
                counters.add("questions", "too_long", example=example)
            elif pair in given.pairs.get(text, ()):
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


def _in_passages(context: str, pairs: list[Pair]) -> Iterator[tuple[str, Pair]]:
    """Yield each pair with its paragraph. Of a long context, that is the passage with its answer, or the first."""
    if len(context) <= MAX_PARAGRAPH_CHARACTERS:
        yield from ((context, pair) for pair in pairs)
        return
    spans = passage_spans(context, PASSAGE_WORDS, MAX_PARAGRAPH_CHARACTERS, [pair[:2] for pair in pairs])
    for start, end, question in sorted(pairs):
        passage_start, passage_end = spans[bisect_right(spans, start, key=lambda span: span[0]) - 1]
        yield context[passage_start:passage_end], (start - passage_start, end - passage_start, question)
