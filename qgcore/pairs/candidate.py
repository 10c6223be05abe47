"""The one record that passes through writing, scoring and filtering."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from qgcore.corpus import ids, teacher_spans
from qgcore.corpus.teacher_spans import SoftLabel
from qgcore.paragraph import Paragraph, Span
from qgcore.text import MAX_ANSWER_CHARACTERS, sentence_bounds

CUT_OFF = "cut_off"
ANSWERABLE = "answerable"
REFUSED = "refused"
BAD_REPLY = "bad_reply"
SERVER_ERROR = "server_error"
NOT_IN_TEXT = "not_in_text"
LONG_ANSWER = "long_answer"
NO_WORD = "no_word"

# Why a writer gave no whole pair. A candidate with one of these lacks its question, its answer or both.
FAULTS = {
    REFUSED: "The writer's server refused the request, as for a paragraph that is too long for its model",
    BAD_REPLY: "The writer's server sent no text, or no pair",
    SERVER_ERROR: "The writer's server failed on this request each time, while it answered another",
    NOT_IN_TEXT: "The answer that the writer's server chose is not in the paragraph",
    LONG_ANSWER: f"The answer that the writer's server chose has over {MAX_ANSWER_CHARACTERS} characters",
    NO_WORD: "The given answer has no word that the generator can point to",
}


@dataclass(slots=True)
class Candidate:
    """A question, and the span [start, end) of its answer in a paragraph. An unanswerable question has (0, 0)."""

    paragraph: Paragraph
    start: int
    end: int
    question: str
    finished: bool = True  # false if the writer reached its length limit
    scores: dict[str, float] = field(default_factory=dict)
    reason: str | None = None  # why a filter rejected it
    fault: str | None = None  # one of FAULTS
    teacher_spans: SoftLabel = ()
    other_answers: tuple[Span, ...] = ()  # the further answers that a gold file accepts
    repeat: int = 0  # how many copies of this pair its paragraph has before it; set when it is judged

    @property
    def answer(self) -> str:
        return self.paragraph.text[self.start : self.end]

    @property
    def has_answer(self) -> bool:
        return self.end > self.start

    @property
    def is_made_unanswerable(self) -> bool:
        """Whether pivotqa made it to have no answer. A gold file's unanswerable questions are never scored."""
        return not self.has_answer and "reader_margin" in self.scores

    @property
    def sentence_span(self) -> Span:
        """The span of the sentence that holds the answer, or of all the sentences that it touches."""
        bounds = sentence_bounds(self.paragraph.text)
        return bounds[bisect_right(bounds, self.start) - 1], bounds[bisect_left(bounds, self.end)]

    def with_scores(self, **scores: float) -> Self:
        """Return a copy that has these scores too."""
        return replace(self, scores=self.scores | scores)

    @classmethod
    def from_row(cls, row: dict[str, Any], paragraph: Paragraph) -> Self:
        """Restore a stored candidate, not yet judged. `paragraph` has the row's text, and its present title and URL."""
        answers = zip(row["answers"]["text"], row["answers"]["answer_start"], strict=True)
        (start, end), *other_answers = [(start, start + len(text)) for text, start in answers] or [(0, 0)]
        reason = row.get("reason")
        return cls(
            paragraph,
            start,
            end,
            row["question"],
            finished=reason != CUT_OFF,
            scores={name: score for name, score in row["scores"].items() if score is not None},
            fault=reason if reason in FAULTS else None,
            teacher_spans=teacher_spans.from_row(row),
            other_answers=tuple(other_answers),
        )

    def to_row(self, score_names: Sequence[str]) -> dict[str, Any]:
        """Build its row of a corpus's `pairs` table, or of `rejected` if it has a reason."""
        paragraph_id = ids.paragraph_id(self.paragraph.text)
        spans = [(self.start, self.end), *self.other_answers] if self.has_answer else []
        row = {
            "id": ids.pair_id(paragraph_id, self.start, self.end, self.question, self.repeat),
            "title": self.paragraph.title,
            "context": self.paragraph.text,
            "question": self.question,
            "answers": {
                "text": [self.paragraph.text[start:end] for start, end in spans],
                "answer_start": [start for start, _ in spans],
            },
            "paragraph_id": paragraph_id,
            "document_id": self.paragraph.document_id,
            "url": self.paragraph.url,
            "page": self.paragraph.page,
            "scores": {name: self.scores.get(name) for name in score_names},
            teacher_spans.COLUMN: teacher_spans.to_cell(self.teacher_spans),
        }
        return row | {"reason": self.reason} if self.reason else row
