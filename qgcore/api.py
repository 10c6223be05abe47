"""Pairs and direct answers from Python, without Beam. This file loads without torch."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from qgcore.build.settings import MAX_PARAGRAPH_CHARACTERS, GenerateSettings, filters_named
from qgcore.errors import InputError
from qgcore.gate.settings import MIN_CONFIDENCE


class Generator:
    """The question generator and its filters. The arguments are `pivotqa generate`'s flags of the same names."""

    def __init__(
        self,
        *,
        model: str = GenerateSettings.model,
        per_paragraph: int = GenerateSettings.per_paragraph,
        beams: int = GenerateSettings.beams,
        filters: Sequence[str] = GenerateSettings.filters,
        reader: str = GenerateSettings.reader,
        min_round_trip: float = GenerateSettings.min_round_trip,
        min_question_score: float | None = None,
        device: str = GenerateSettings.device,
    ) -> None:
        from qgcore.build.job import pin_models

        names = filters_named(filters if isinstance(filters, str) else ",".join(filters))
        options: dict[str, Any] = {"reader": reader, "min_round_trip": min_round_trip, "device": device}
        options["min_question_score"] = min_question_score
        self._generation = pin_models(GenerateSettings(per_paragraph, beams, model=model, filters=names, **options))
        self._maker: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_generation": self._generation, "_maker": None}  # a worker loads the models for itself

    def pairs(self, paragraphs: Iterable[str | Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The kept pairs, as rows of a corpus. A paragraph is a text, or has `text` and maybe `title`, `id` and `url`.

        Where it has neither id nor title, `document_id` is its index. A blank one gives no pair.
        """
        if isinstance(paragraphs, str | Mapping):
            raise InputError("paragraphs is one paragraph; give a list of them")
        return pairs_of(self, enumerate(paragraphs))


def answer(
    query: str,
    passages: Sequence[str],
    *,
    reader: str = GenerateSettings.reader,
    gate: str = GenerateSettings.gate,
    min_confidence: float = MIN_CONFIDENCE,
    device: str = GenerateSettings.device,
) -> dict[str, Any]:
    """What `pivotqa answer` gives: `answer` with its `passage` and `confidence`, or None and the `reason`.

    The models stay loaded for the next call.
    """
    from qgcore.datasets.queries import query_of

    asked = query_of(
        {"query": query, "passages": [passages] if isinstance(passages, str) else list(passages)}, "answer"
    )
    return _answerer(reader, gate, device).answers([asked], min_confidence)[0]


@lru_cache(maxsize=1)
def _answerer(reader: str, gate: str, device: str) -> Any:
    from qgcore.gate.answering import Answerer

    return Answerer(reader, gate, device)


def loaded(generator: Generator) -> Generator:
    from qgcore.pairs.maker import PairMaker

    generator._maker = generator._maker or PairMaker(generator._generation)
    return generator


def pairs_of(generator: Generator, named: Iterable[tuple[object, str | Mapping[str, Any]]]) -> list[dict[str, Any]]:
    """Each paragraph comes with what stands in for its document's id."""
    from qgcore.corpus import schema
    from qgcore.pairs.judging import judged

    rows = [_row(str(name), given) for name, given in named if not isinstance(given, str) or given.strip()]
    maker = loaded(generator)._maker
    found = maker.candidates([row | {"id": schema.paragraph_id(row["text"])} for row in rows])
    kept = (row for candidates in found for row in judged(candidates, maker.settings) if not row["reason"])
    return [{name: row[name] for name in schema.PAIRS.names} for row in kept]


def _row(number: str, given: str | Mapping[str, Any]) -> dict[str, Any]:
    from qgcore.inputs.rows import paragraph_of

    try:
        paragraph = paragraph_of(dict(given) if isinstance(given, Mapping) else {"text": given}, number)
    except InputError as error:
        raise InputError(f"paragraph {number}: {error}; give a string, or a dict with a text") from error
    if len(paragraph.text) > MAX_PARAGRAPH_CHARACTERS:
        raise InputError(f"paragraph {number}: has over {MAX_PARAGRAPH_CHARACTERS:,} characters; split it")
    return paragraph._asdict()
