"""Pairs and direct answers from Python, without Beam. This file loads without torch."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from qgcore.datasets.queries import query_of
from qgcore.errors import InputError
from qgcore.gate.settings import MIN_CONFIDENCE
from qgcore.pairs.filters import table
from qgcore.pairs.generation import Generation, pin_models
from qgcore.pairs.settings import GenerateSettings, filters_named
from qgcore.paragraph import MAX_PARAGRAPH_CHARACTERS, Paragraph
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage.hub import SHIPPED_NAME

if TYPE_CHECKING:
    from qgcore.pairs.maker import PairMaker

GivenParagraph = str | Mapping[str, Any]

_DEFAULTS = GenerateSettings()


class Generator:
    """The question generator and its filters. The arguments are `pivotqa generate`'s flags of the same names."""

    def __init__(
        self,
        *,
        model: str = _DEFAULTS.model,
        per_paragraph: int = _DEFAULTS.per_paragraph,
        beams: int | None = None,
        filters: Sequence[str] = _DEFAULTS.filters,
        reader: str | None = None,
        min_quality: float | None = None,
        min_round_trip: float | None = None,
        min_question_score: float | None = None,
        device: str = _DEFAULTS.device,
    ) -> None:
        given = {
            "model": model,
            "per_paragraph": per_paragraph,
            "beams": beams,
            "filters": filters_named(filters if isinstance(filters, str) else ",".join(filters)),
            "reader": reader,
            "min_quality": min_quality,
            "min_round_trip": min_round_trip,
            "min_question_score": min_question_score,
            "device": device,
        }
        self._generation = pin_models(GenerateSettings.from_flat(given))
        self._maker: PairMaker | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_generation": self._generation, "_maker": None}  # a worker loads the models for itself

    def pairs(self, paragraphs: Iterable[GivenParagraph]) -> list[dict[str, Any]]:
        """The kept pairs, as rows of a corpus. A paragraph is a text, or has `text` and maybe `title`, `id` and `url`.

        Where it has neither id nor title, `document_id` is its index. A blank one gives no pair.
        """
        if isinstance(paragraphs, str | Mapping):
            raise InputError("paragraphs is one paragraph; give a list of them")
        checked = checked_paragraphs((str(index), given) for index, given in enumerate(paragraphs))
        from qgcore.pairs.maker import PairMaker

        self._maker = self._maker or PairMaker(self._generation)
        return kept_rows(self._maker, checked)


def answer(
    query: str,
    passages: Sequence[str],
    *,
    reader: str = DEFAULT_VERIFIER,
    gate: str = SHIPPED_NAME,
    min_confidence: float = MIN_CONFIDENCE,
    device: str = _DEFAULTS.device,
) -> dict[str, Any]:
    """What `pivotqa answer` gives: `answer` with its `passage` and `confidence`, or None and the `reason`.

    The models stay loaded for the next call.
    """
    listed = [passages] if isinstance(passages, str) else list(passages)
    asked = query_of({"query": query, "passages": listed}, "answer")
    return _answerer(reader, gate, device).answers([asked], min_confidence)[0]


@lru_cache(maxsize=1)
def _answerer(reader: str, gate: str, device: str) -> Any:
    from qgcore.gate.answering import Answerer

    return Answerer(reader, gate, device)


def generation_of(generator: Generator) -> Generation:
    return generator._generation


def checked_paragraphs(named: Iterable[tuple[str, GivenParagraph]]) -> list[Paragraph]:
    """Less blank ones. Each comes with what stands in for its document's id."""
    return [_paragraph(name, given) for name, given in named if not isinstance(given, str) or given.strip()]


def kept_rows(maker: "PairMaker", paragraphs: Sequence[Paragraph]) -> list[dict[str, Any]]:
    selection, scores = maker.generation.selection, list(table.score_meanings())
    judged = (one for candidates in maker.candidates(paragraphs) for one in selection.judge(candidates))
    return [candidate.to_row(scores) for candidate in judged if not candidate.reason]


def _paragraph(name: str, given: GivenParagraph) -> Paragraph:
    from qgcore.inputs.rows import paragraph_of  # it imports Arrow

    try:
        paragraph = paragraph_of(dict(given) if isinstance(given, Mapping) else {"text": given}, name)
    except InputError as error:
        raise InputError(f"paragraph {name}: {error}; give a string, or a dict with a text") from error
    if len(paragraph.text) > MAX_PARAGRAPH_CHARACTERS:
        raise InputError(f"paragraph {name}: has over {MAX_PARAGRAPH_CHARACTERS:,} characters; split it")
    return paragraph
