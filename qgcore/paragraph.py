"""The paragraph, as every source of text yields it."""

from typing import NamedTuple

MAX_PARAGRAPH_CHARACTERS = 20_000
PASSAGE_WORDS = 120  # as SQuAD's paragraphs have, from which the generator learned

Span = tuple[int, int]  # characters [start, end) of a paragraph


class Paragraph(NamedTuple):
    """A row of a corpus's `paragraphs/`, without its id."""

    title: str
    text: str
    section: str  # the nearest heading above it; "" in the lead
    position: int  # from 0, among the document's prose paragraphs, whether kept or not
    document_id: str
    revision_id: int | None = None
    url: str | None = None
    answers: tuple[Span, ...] = ()  # given by the user. They are stored with their questions, not in this row
    page: int | None = None  # from 1: the page of a PDF on which it starts
