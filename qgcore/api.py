"""Pairs and direct answers from Python, without Beam. torch loads only when a model runs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypedDict, cast

from qgcore.counters import Counters
from qgcore.datasets.queries import query_of
from qgcore.errors import InputError
from qgcore.gate.settings import AnswerSettings
from qgcore.pairs.filters import table
from qgcore.pairs.generation import Generation, pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, Paragraph
from qgcore.progress import log
from qgcore.settings import parameters_of, select, validate

if TYPE_CHECKING:
    from qgcore.pairs.maker import PairMaker

GivenParagraph = str | Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Generator(GenerateSettings):
    """The question generator and its filters, for paragraphs that are in memory.

    It takes the settings of `pivotqa generate` that say how questions are written and which pairs are kept. The models
    load at the first call, and stay loaded.

    Example:
        >>> generator = pivotqa.Generator(per_paragraph=2, min_quality=0.9)
        >>> generator.pairs(["The Eiffel Tower was completed in 1889."])[0]["question"]
    """

    def __post_init__(self) -> None:
        parameters = parameters_of(GenerateSettings)
        values = {name: getattr(self, name) for name in parameters}
        given = {name: value for name, value in values.items() if value is not parameters[name].default}
        for name, value in validate(given, parameters).items():
            object.__setattr__(self, name, value)
        super().__post_init__()
        _ = self.generation  # so that a wrong model is refused now

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_maker"}  # a worker loads its own

    @cached_property
    def generation(self) -> Generation:
        """The writer, scorers and filters, with each model fixed at one revision."""
        return pin_models(select(GenerateSettings, self))

    def pairs(self, paragraphs: Iterable[GivenParagraph], *, include_rejected: bool = False) -> list[dict[str, Any]]:
        """Generate question-answer pairs.

        Args:
            paragraphs: Each is a text, or a dict with `text` and optionally `title`, `id`, `url` and `answers`. With
                `answers` (a text, a list of texts, or SQuAD's form), one question is asked about each of them.
                A blank paragraph gives no pair.
            include_rejected: Also return the rejected pairs, each with its `reason`.

        Returns:
            Rows of a corpus, in the paragraphs' order. `document_id` is the paragraph's id, title or else index.
        """
        if isinstance(paragraphs, str | os.PathLike | Mapping):
            raise InputError("paragraphs is no list; give a list of texts, or give a file to `pivotqa.generate`")
        checked = checked_paragraphs((str(index), given) for index, given in enumerate(paragraphs))
        rows = judged_rows(self._maker, checked)
        return [row for row in rows if include_rejected or "reason" not in row]

    @cached_property
    def _maker(self) -> "PairMaker":
        from qgcore.pairs.maker import PairMaker

        return PairMaker(self.generation)


class DirectAnswer(TypedDict):
    """The result of `answer`. It has an `answer`, or else the `reason` why there is none."""

    query: str
    answer: str | None
    reason: str | None
    gate_score: float | None
    confidence: float | None
    passage: str | None
    passage_index: int | None
    answer_start: int | None


def answer(
    query: str,
    passages: Sequence[str],
    *,
    reader: str = AnswerSettings.reader,
    gate: str = AnswerSettings.gate,
    min_confidence: float = AnswerSettings.min_confidence,
    device: str = AnswerSettings.device,
) -> DirectAnswer:
    """Answer a query with a span of one of the passages, unless the gate or the reader finds that there is none.

    The models stay loaded for the next call.

    Args:
        query: The question, as a user typed it.
        passages: The texts to search, best first.
        reader: A trained reader on the hub, or its folder.
        gate: A folder of `gate train`, `shipped`, or `none`.
        min_confidence: Give no answer below this confidence.
        device: `auto`, `cpu` or `cuda`.

    Example:
        >>> pivotqa.answer("When was the Eiffel Tower completed?", ["It was completed in 1889."])["answer"]
    """
    given = {"reader": reader, "gate": gate, "min_confidence": min_confidence, "device": device}
    settings = AnswerSettings(**validate(given, parameters_of(AnswerSettings)))
    asked = query_of(
        {"query": query, "passages": [passages] if isinstance(passages, str) else list(passages)}, "answer"
    )
    answerer = _load_answerer(settings.reader, settings.gate, settings.device)
    return cast(DirectAnswer, answerer.answers([asked], settings.min_confidence)[0])


@lru_cache(maxsize=1)
def _load_answerer(reader: str, gate: str, device: str) -> Any:
    from qgcore.gate.answering import Answerer

    return Answerer(reader, gate, device)


def checked_paragraphs(paragraphs: Iterable[tuple[str, GivenParagraph]]) -> list[Paragraph]:
    """Validate the paragraphs, and skip blank ones. Each comes with the id to use if it has none."""
    return [
        _check_paragraph(given, fallback_id)
        for fallback_id, given in paragraphs
        if not isinstance(given, str) or given.strip()
    ]


def judged_rows(maker: "PairMaker", paragraphs: Sequence[Paragraph]) -> list[dict[str, Any]]:
    """Generate the paragraphs' rows. The rejected ones have a `reason`."""
    selection = maker.generation.selection
    spent = Counters()
    candidates = maker.candidates(paragraphs, counters=spent)
    for outcome, examples in spent.examples.items():
        log.warning("the writer's server gave no pair (%s), such as for: %s", outcome, examples[0])
    if selection.unanswerable:
        candidates = maker.with_unanswerable(candidates)
    score_names = list(table.score_meanings())
    return [candidate.to_row(score_names) for group in candidates for candidate in selection.judge(group)]


def kept_rows(maker: "PairMaker", paragraphs: Sequence[Paragraph]) -> list[dict[str, Any]]:
    """Generate the rows of the pairs that pass the filters."""
    return [row for row in judged_rows(maker, paragraphs) if "reason" not in row]


def _check_paragraph(given: GivenParagraph, fallback_id: str) -> Paragraph:
    """Convert a text or a dict to a paragraph, and refuse a path, or one that is too long."""
    from qgcore.inputs.rows import paragraph_of  # it imports Arrow

    name = f"paragraph {fallback_id}"
    row = dict(given) if isinstance(given, Mapping) else {"text": given}
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given)):
        raise InputError(f"{name}: {str(given)!r} is a path, and not a text; give files to `pivotqa.generate`")
    try:
        paragraph = paragraph_of(row, fallback_id)
    except InputError as error:
        raise InputError(f"{name}: {error}; give a string, or a dict with a text") from error
    if len(paragraph.text) > MAX_PARAGRAPH_CHARACTERS:
        raise InputError(f"{name}: has over {MAX_PARAGRAPH_CHARACTERS:,} characters; split it")
    if row.get("answers") is None:
        return paragraph
    return paragraph._replace(answers=_answer_spans(row, name))


def _is_path(text: str) -> bool:
    """Tell a file's name or URL from a paragraph, whether the file exists or not."""
    is_file_name = re.fullmatch(r"\S+\.[A-Za-z]\w{1,7}|\w+://\S+|\S*/", text.strip(), re.ASCII) and text.isascii()
    return bool(is_file_name) or os.path.isfile(text) or ("/" in text and os.path.isdir(text))


def _answer_spans(row: dict[str, Any], name: str) -> tuple[tuple[int, int], ...]:
    """Find each given answer in the text. Nothing counts losses here, so one that has no place is refused."""
    from qgcore.inputs import answers

    spans = set()
    for located in answers.locate_answers(row["answers"], row.get("text") or row["context"]):
        if located.span is None:
            problem = f"the answer {located.text[:60]!r} is {located.outcome.replace('_', ' ')}"
            raise InputError(f"{name}: {problem}; copy it from the text, with its answer_start if it occurs twice")
        spans.add(located.span)
    if not spans:
        raise InputError(f"{name}: its answers are empty; give some, or leave the key out")
    return tuple(sorted(spans))
