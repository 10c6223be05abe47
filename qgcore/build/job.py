"""A corpus job: everything that its workers need, checked and pinned before any work starts."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from qgcore.build.commit_log import Store
from qgcore.build.previous import Previous, open_previous
from qgcore.build.settings import FILTERS, MODELS, SHIPPED_MIN_QUESTION_SCORE, ExtractSettings, GenerateSettings, Guards
from qgcore.corpus.reading import find_corpus
from qgcore.datasets.titles import read_articles
from qgcore.errors import InputError
from qgcore.gate import metadata as gate_record
from qgcore.inputs.finding import Input, find_inputs
from qgcore.pivot import metadata
from qgcore.storage import files, formats, hub
from qgcore.wiki.dump.mirror import DumpFile
from qgcore.wiki.version import CLEANER_VERSION

GENERATOR_VERSION = 1  # raised when the same models and settings would give other candidates


@dataclass(frozen=True)
class Generation:
    """The settings, with each model fixed at one revision."""

    settings: GenerateSettings
    model: hub.ModelRef
    backbone: hub.ModelRef | None  # None: the model's folder holds all of its weights
    reader: hub.ModelRef | None
    tagger: hub.ModelRef | None
    gate: hub.ModelRef | None

    def downloads(self) -> list[hub.ModelRef]:
        encoder = gate_record.read_metadata(self.gate.name).encoder if self.gate else None
        return list(filter(None, (self.backbone, self.reader, self.tagger, encoder)))


@dataclass(frozen=True)
class Job:
    output: str
    inputs: tuple[Input, ...]
    extraction: ExtractSettings
    excluded: tuple[tuple[str, str], ...]  # each file's URL, and a digest of its articles
    generation: Generation | None  # None for `extract`
    guards: Guards
    previous: Previous | None = None
    downloads: tuple[DumpFile, ...] = ()  # what the graph first copies to the place of each input

    @property
    def store(self) -> Store:
        return Store(self.output)

    def identity(self) -> dict[str, Any]:
        """What a folder's earlier work must agree with, and the manifest records."""
        described = {"recipe": self._recipe(), "inputs": [asdict(source) for source in self.inputs]}
        return json.loads(json.dumps(described))

    def _recipe(self) -> dict[str, Any]:
        names = "min_words", "max_words", "text_column", "sample", "seed"
        limits = {name: getattr(self.extraction, name) for name in names}
        exclude = [{"name": os.path.basename(url), "revision": digest} for url, digest in self.excluded]
        parts: dict[str, dict[str, Any]] = {"extraction": {"version": CLEANER_VERSION, **limits, "exclude": exclude}}
        if self.generation:
            settings, reader = self.generation.settings, self.generation.reader
            parts["generation"] = {
                "version": GENERATOR_VERSION,
                **{name: (model := vars(self.generation)[name]) and asdict(model) for name in MODELS},
                "scores_malformed": "malformed" not in settings.filters,
                **{name: getattr(settings, name) for name in ("per_paragraph", "beams", "length_penalty")},
            }
            filters = [name for name in FILTERS if name in settings.filters]
            parts["selection"] = {
                "filters": filters,
                "min_round_trip": settings.min_round_trip if reader else None,
                "min_question_score": settings.min_question_score,
                "min_standalone": settings.min_standalone,
            }
        return {
            name: {**part, "fingerprint": formats.digest(formats.without_names(part))} for name, part in parts.items()
        }


def prepare(
    inputs: Sequence[str],
    output: str,
    extraction: ExtractSettings,
    generation: GenerateSettings | None,
    guards: Guards,
    downloads: Sequence[DumpFile] = (),
) -> Job:
    """Refuse what can be refused without reading the inputs through. Nothing is written."""
    output = files.absolute(output)
    if downloads:
        found = [Input(url, "dump", f"SHA-1 {file.sha1}") for url, file in zip(inputs, downloads, strict=True)]
    else:
        found = find_inputs(inputs, output, dumps_only=generation is None)
    urls = sorted({url for pattern in extraction.exclude for url in files.expand(pattern)})
    excluded = tuple((url, formats.digest([sorted(part) for part in read_articles(url)])) for url in urls)
    latest, earlier = (url and files.absolute(url) for url in (guards.latest, guards.previous))
    guards = replace(guards, latest=latest, previous=earlier)
    models = pin_models(generation) if generation else None
    job = Job(output, tuple(found), extraction, excluded, models, guards, downloads=tuple(downloads))
    if not guards.previous or (guards.previous == guards.latest and not files.exists(guards.previous)):  # a first run
        return job
    if guards.previous == output:
        raise InputError(f"{output}: is both the previous corpus and the output; choose another output folder")
    if find_corpus(guards.previous) == output:  # the pointer has already moved to this very corpus
        return job
    recipe = job.identity()["recipe"]["generation"]
    return replace(job, previous=open_previous(guards.previous, recipe, insist=guards.force_previous))


def pin_models(settings: GenerateSettings) -> Generation:
    about = metadata.read_metadata(files.absolute(metadata.folder_of(settings.model)))
    if not (about.shape.asks and about.shape.has_pivot):
        lack = "answers" if about.shape.asks else "questions"
        raise InputError(f"{settings.model}: is the {about.shape.variant} variant, which gives no {lack}; use another")
    if "unsure" in settings.filters and settings.min_question_score is None and settings.model == hub.SHIPPED_NAME:
        settings = replace(settings, min_question_score=SHIPPED_MIN_QUESTION_SCORE)
    gate = None
    if "standalone" in settings.filters:
        if (judge := gate_record.read_metadata(settings.gate)).uses_passages:
            raise InputError(f"{settings.gate}: was trained with passages, which a pair lacks; use another gate")
        gate = _pin_folder(settings.gate, gate_record.folder_of(settings.gate))
        if settings.min_standalone is None:
            settings = replace(settings, min_standalone=judge.threshold)
    return Generation(
        settings,
        model=_pin_folder(settings.model, metadata.folder_of(settings.model)),
        backbone=hub.pin(settings.backbone) if settings.backbone and about.backbone else about.backbone,
        reader=hub.pin(settings.reader) if "round_trip" in settings.filters else None,
        tagger=hub.pin(settings.tagger) if settings.tagger else None,
        gate=gate,
    )


def _pin_folder(name: str, folder: str) -> hub.ModelRef:
    """A shipped model keeps that name, since each worker has it in a place of its own."""
    pinned = hub.pin(files.absolute(folder))
    return replace(pinned, name=name) if name == hub.SHIPPED_NAME else pinned
