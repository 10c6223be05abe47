"""The pivot model as a writer. This file loads without torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any

from qgcore.errors import InputError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import Written
from qgcore.paragraph import Paragraph
from qgcore.pivot import metadata
from qgcore.pivot.settings import SHIPPED_BEAMS, Decoding
from qgcore.storage import files, hub

if TYPE_CHECKING:
    from qgcore.pivot.decode.generation import PivotQuestion

VERSION = 1  # raised when the questions of earlier runs should no longer be reused


@dataclass(frozen=True)
class PivotSpec:
    model: hub.ModelRef
    backbone: hub.ModelRef | None  # None: the model's folder holds all of its weights
    tagger: hub.ModelRef | None
    decoding: Decoding
    scores: tuple[str, ...] = ("pivot", "question")

    def recipe(self) -> dict[str, Any]:
        models = {"model": self.model, "backbone": self.backbone, "tagger": self.tagger}
        recorded = {key: model and asdict(model) for key, model in models.items()}
        idle = ["beams"] if self.decoding.temperature else ["temperature", "seed"]
        decoding = {name: value for name, value in asdict(self.decoding).items() if name not in idle}
        return {"version": VERSION, **recorded, **decoding}

    def downloads(self) -> list[hub.ModelRef]:
        return [model for model in (self.backbone, self.tagger) if model]

    def load(self, device: str) -> "PivotWriter":
        return PivotWriter(self, device)


def pin_pivot(settings: GenerateSettings, revisions: Mapping[str, str]) -> PivotSpec:
    folder = metadata.folder_of(settings.model)
    about = metadata.read_metadata(files.absolute(folder))
    if not (about.shape.asks and about.shape.has_pivot):
        lack = "answers" if about.shape.asks else "questions"
        raise InputError(f"{settings.model}: is the {about.shape.variant} variant, which gives no {lack}; use another")

    def pin(name: str | None) -> hub.ModelRef | None:
        return hub.pin(name, revisions.get(name)) if name else None

    decoding = {field.name: getattr(settings, field.name) for field in fields(Decoding)}
    decoding["beams"] = settings.beams or (SHIPPED_BEAMS if settings.model == hub.SHIPPED_NAME else Decoding.beams)
    return PivotSpec(
        model=hub.pin_folder(settings.model, folder),
        backbone=about.backbone and (pin(settings.backbone) or about.backbone),
        tagger=pin(settings.tagger),
        decoding=Decoding(**decoding),
    )


class PivotWriter:
    def __init__(self, spec: PivotSpec, device: str) -> None:
        from qgcore.pivot.checkpoints import load_model
        from qgcore.runtime.devices import choose

        hardware, self._decoding, self._tagger = choose(device, allow_int8=True), spec.decoding, None
        self._model = load_model(metadata.folder_of(spec.model.name), spec.backbone).place(hardware, merge=True)
        if spec.tagger:
            from qgcore.pivot.decode.entities import Tagger  # transformers takes seconds to import

            self._tagger = Tagger(spec.tagger, hardware)

    def write(self, paragraphs: Sequence[Paragraph], *, pivots_only: bool = False) -> Iterator[Written]:
        """With `pivots_only`, the candidates have no question yet."""
        from qgcore.pivot.decode import generation

        texts = [paragraph.text for paragraph in paragraphs]
        entities = self._tagger.entities(texts) if self._tagger else None
        for batch in generation.generate(self._model, texts, self._decoding, entities, pivots_only=pivots_only):
            yield Written(candidates_of(batch.questions, paragraphs, asked=not pivots_only), batch.paragraphs)


def candidates_of(
    questions: Sequence["PivotQuestion"], paragraphs: Sequence[Paragraph], *, asked: bool = True
) -> list[tuple[int, Candidate]]:
    candidates = []
    for one in questions:
        scores = {"pivot": one.pivot_probability} | ({"question": one.question_score} if asked else {})
        pair = paragraphs[one.paragraph], one.start, one.end, one.question
        candidates.append((one.paragraph, Candidate(*pair, one.finished, scores)))
    return candidates
