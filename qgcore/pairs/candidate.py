"""The one record that passes through writing, scoring and filtering."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from qgcore.corpus import ids
from qgcore.paragraph import Paragraph

CUT_OFF, ANSWERABLE = "cut_off", "answerable"
REFUSED, BAD_REPLY, NO_WORD = "refused", "bad_reply", "no_word"

# Why a writer gave an answer no question.
FAULTS = {
    REFUSED: "The writer's server refused the request, as for a paragraph that is too long for its model",
    BAD_REPLY: "The writer's server sent no text",
    NO_WORD: "The given answer has no word that the generator can point to",
}


@dataclass(slots=True)
class Candidate:
    """A question, and its answer's characters [start, end) in a paragraph. An unanswerable one has no characters."""

    paragraph: Paragraph
    start: int
    end: int
    question: str
    finished: bool = True  # false if the writer reached its length limit
    scores: dict[str, float] = field(default_factory=dict)
    reason: str | None = None  # for which a filter rejected it
    fault: str | None = None  # one of FAULTS

    @property
    def answer(self) -> str:
        return self.paragraph.text[self.start : self.end]

    @property
    def has_answer(self) -> bool:
        return self.end > self.start

    @classmethod
    def from_row(cls, row: dict[str, Any], paragraph: Paragraph) -> Self:
        """A stored one, not yet judged. `paragraph` has the row's text, and its present title, document and URL."""
        (text,), (start,) = row["answers"]["text"] or [""], row["answers"]["answer_start"] or [0]
        scores = {name: score for name, score in row["scores"].items() if score is not None}
        reason = row.get("reason")
        fault = reason if reason in FAULTS else None
        return cls(paragraph, start, start + len(text), row["question"], reason != CUT_OFF, scores, fault=fault)

    def to_row(self, score_names: Sequence[str]) -> dict[str, Any]:
        """Of a corpus's `pairs` table, or with a reason, of `rejected`."""
        paragraph_id = ids.paragraph_id(self.paragraph.text)
        texts, starts = ([self.answer], [self.start]) if self.has_answer else ([], [])
        row = {
            "id": ids.pair_id(paragraph_id, self.start, self.end, self.question),
            "title": self.paragraph.title,
            "context": self.paragraph.text,
            "question": self.question,
            "answers": {"text": texts, "answer_start": starts},
            "paragraph_id": paragraph_id,
            "document_id": self.paragraph.document_id,
            "url": self.paragraph.url,
            "scores": {name: self.scores.get(name) for name in score_names},
        }
        return row | {"reason": self.reason} if self.reason else row
