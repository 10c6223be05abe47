"""The pivot model as a writer, of answers that it chooses or that come with the paragraphs.

This file loads without torch.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any

from qgcore.errors import InputError
from qgcore.pairs.candidate import NO_WORD, Candidate
from qgcore.pairs.filters.self_reference import name_the_author
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import GIVEN_ANSWERS, STANDALONE_QUESTIONS, Written, write_by_kind
from qgcore.paragraph import Paragraph
from qgcore.pivot import metadata
from qgcore.pivot.settings import Decoding
from qgcore.progress import log
from qgcore.storage import files, hub

if TYPE_CHECKING:
    from qgcore.pivot.decode.generation import PivotQuestion

VERSION = 1  # raised when the questions of earlier runs should no longer be reused


@dataclass(frozen=True)
class PivotSpec:
    """One exact generator with its decoding, before it is loaded."""

    model: hub.ModelRef
    backbone: hub.ModelRef | None  # None if the model's folder holds all of its weights
    tagger: hub.ModelRef | None
    decoding: Decoding
    given_answers: bool = False
    standalone: bool = False  # whether it is shown each paragraph's title, and names the subject
    scores: tuple[str, ...] = ("pivot", "question")

    def recipe(self) -> dict[str, Any]:
        models = {"model": self.model, "backbone": self.backbone, "tagger": self.tagger}
        unused = ["beams"] if self.decoding.temperature else ["temperature", "seed"]
        if self.given_answers:
            unused.append("per_paragraph")
        return {
            "version": VERSION,
            **{key: model and asdict(model) for key, model in models.items()},
            **{name: value for name, value in asdict(self.decoding).items() if name not in unused},
            **(GIVEN_ANSWERS if self.given_answers else {}),
            **(STANDALONE_QUESTIONS if self.standalone else {}),
        }

    def downloads(self) -> list[hub.ModelRef]:
        return [model for model in (self.backbone, self.tagger) if model]

    def load(self, device: str) -> "PivotWriter":
        return PivotWriter(self, device)


def pin_pivot(settings: GenerateSettings, revisions: Mapping[str, str]) -> PivotSpec:
    """Check that the settings name a generator that can write pairs, and fix the revisions of its models."""
    folder = metadata.folder_of(settings.model)
    model_metadata = metadata.read_metadata(files.absolute(folder))
    shape = model_metadata.shape
    if not (shape.asks and shape.has_pivot):
        lacking = "answers" if shape.asks else "questions"
        raise InputError(f"{settings.model}: is the {shape.variant} variant, which gives no {lacking}; use another")
    if settings.backbone and not model_metadata.backbone:
        raise InputError(f"{settings.model}: holds all of its own weights; leave out backbone")

    def pin(name: str | None) -> hub.ModelRef | None:
        return hub.pin(name, revisions.get(name)) if name else None

    decoding = {field.name: getattr(settings, field.name) for field in fields(Decoding)}
    usual_beams = metadata.SHIPPED_BEAMS.get(settings.model) if metadata.is_shipped(settings.model) else None
    decoding["beams"] = settings.beams or usual_beams or Decoding.beams
    if settings.standalone and not shape.reads_titles:
        log.warning("%s: has not learned to write standalone questions, so far fewer will be kept", settings.model)
    return PivotSpec(
        model=hub.pin_folder(settings.model, folder),
        backbone=pin(settings.backbone) or model_metadata.backbone,
        tagger=pin(settings.tagger),
        decoding=Decoding(**decoding),
        given_answers=settings.given_answers,
        standalone=settings.standalone and shape.reads_titles,
    )


class PivotWriter:
    """A loaded generator, with its tagger if it has one."""

    def __init__(self, spec: PivotSpec, device: str) -> None:
        from qgcore.pivot.checkpoints import load_model
        from qgcore.runtime.devices import choose

        hardware = choose(device, allow_int8=True)
        self._spec = spec
        self._model = load_model(metadata.folder_of(spec.model.name), spec.backbone).place(hardware, merge=True)
        self._tagger = None
        if spec.tagger:
            from qgcore.pivot.decode.entities import Tagger

            self._tagger = Tagger(spec.tagger, hardware)

    def write(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        return write_by_kind(paragraphs, with_answers=self._ask_about_given, without_answers=self._generate)

    def pick_answers(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        """Yield candidates that have an answer and no question yet, for another writer to word."""
        return self._generate(paragraphs, pivots_only=True)

    def _readable_texts(self, paragraphs: Sequence[Paragraph]) -> list[str]:
        from qgcore.pivot.model.casing import restore_case

        return [restore_case(paragraph.text, self._model.tokenizer) for paragraph in paragraphs]

    def _titles(self, paragraphs: Sequence[Paragraph]) -> list[str] | None:
        """Give each paragraph's title and heading, if the questions are to stand alone."""
        if not self._spec.standalone:
            return None
        return [": ".join(filter(None, (paragraph.title, paragraph.section))) for paragraph in paragraphs]

    def _generate(self, paragraphs: Sequence[Paragraph], *, pivots_only: bool = False) -> Iterator[Written]:
        from qgcore.pivot.decode import generation

        texts = self._readable_texts(paragraphs)
        entities = self._tagger.entities(texts) if self._tagger else None
        titles = self._titles(paragraphs)
        decoding = self._spec.decoding
        for batch in generation.generate(self._model, texts, decoding, entities, titles, pivots_only=pivots_only):
            yield Written(_to_candidates(batch.questions, paragraphs, pivots_only=pivots_only), batch.paragraphs)

    def _ask_about_given(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        """Yield exactly one candidate for each of the paragraphs' own answers."""
        from qgcore.pivot.decode.generation import ask_about

        texts = self._readable_texts(paragraphs)
        answers = [paragraph.answers for paragraph in paragraphs]
        unasked = dict.fromkeys((index, *span) for index, spans in enumerate(answers) for span in spans)

        def as_batch(candidates: list[tuple[int, Candidate]]) -> Written:
            return Written(candidates, sum(1 / len(answers[index]) for index, _ in candidates))

        for questions in ask_about(self._model, texts, answers, self._spec.decoding, self._titles(paragraphs)):
            for question in questions:
                del unasked[question.paragraph, question.start, question.end]
            yield as_batch(_to_candidates(questions, paragraphs))
        yield as_batch(
            [(index, Candidate(paragraphs[index], start, end, "", fault=NO_WORD)) for index, start, end in unasked]
        )


def _to_candidates(
    questions: Sequence["PivotQuestion"], paragraphs: Sequence[Paragraph], *, pivots_only: bool = False
) -> list[tuple[int, Candidate]]:
    candidates = []
    for result in questions:
        scores = {"pivot": result.pivot_probability}
        if not pivots_only:
            scores["question"] = result.question_score
        paragraph = paragraphs[result.paragraph]
        question = name_the_author(result.question, paragraph.text)
        candidate = Candidate(paragraph, result.start, result.end, question, result.finished, scores)
        candidates.append((result.paragraph, candidate))
    return candidates
