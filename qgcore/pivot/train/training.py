"""From a file of questions to a trained generator's folder."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any

import torch

from qgcore.datasets.splits import has_several_articles
from qgcore.datasets.squad import Question, drop_wrong_offsets, read_questions, subset
from qgcore.errors import InputError
from qgcore.inputs.exclusion import read_exclusions
from qgcore.pivot import checkpoints
from qgcore.pivot.metadata import VOCABULARY, ModelMetadata, folder_of, public_name, read_metadata
from qgcore.pivot.model import backbones
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import PAPER_BACKBONE, PRESETS, ModelShape, TrainSettings
from qgcore.pivot.train.examples import Example, build_examples, commonest_pieces
from qgcore.pivot.train.fitting import fit
from qgcore.pivot.train.losses import PIVOT_SHARE
from qgcore.progress import log
from qgcore.runtime import devices
from qgcore.runtime.checkpoint import read_tensors
from qgcore.runtime.encoders import read_tokenizer
from qgcore.runtime.model_folder import GENERATOR, ModelFolder
from qgcore.storage import files, formats, hub, locations

_PAPER_SIZES = ("layers", "width", "vocabulary", "dropout")


@dataclass(frozen=True)
class GeneratorTraining:
    """A run of `model train` that has passed its checks. Nothing is written until it is run."""

    gold: str
    exclude: Sequence[str]
    settings: TrainSettings
    hardware: devices.Hardware
    folder: ModelFolder
    checkpoint_run: dict[str, Any]
    questions: list[Question]
    left_out: Counter[str]
    pretrained: tuple[PivotModel, ModelMetadata] | None

    @cached_property
    def _built(self) -> tuple[PivotModel, ModelMetadata]:
        return self.pretrained or _make_paper_model(self.settings, self.texts, self.folder)

    @property
    def model(self) -> PivotModel:
        return self._built[0]

    @property
    def checkpoint_url(self) -> str:
        return f"{self.folder.url}/{GENERATOR.checkpoint}"

    @property
    def texts(self) -> list[str]:
        """The distinct contexts and questions, from which the paper's backbone learns its vocabulary."""
        return list(dict.fromkeys(text for question in self.questions for text in (question.context, question.text)))

    @property
    def needs_skip_gram(self) -> bool:
        return not (self.pretrained or self.folder.resumes)

    @cached_property
    def examples(self) -> list[Example]:
        """The training examples. A new model takes its common pieces from them."""
        model = self.model
        examples = build_examples(self.questions, model.tokenizer, model.shape, with_titles=self.settings.standalone)
        if not examples:
            raise InputError(f"{self.gold}: has no question that fits the model's lengths and has a word for an answer")
        if not self.settings.start:
            model.common_pieces.copy_(torch.tensor(commonest_pieces(examples, len(model.common_pieces))))
        return examples

    def set_skip_gram(self, texts: Sequence[str]) -> None:
        """Start the embeddings of the paper's backbone from these texts."""
        backbones.set_skip_gram(self.model.network.embedding.detach(), self.model.tokenizer, texts, self.settings.seed)

    def run(self) -> dict[str, Any]:
        """Train the generator, write its folder, and return a summary of the run."""
        folder = self.folder
        if folder.finished is not None:
            log.info("%s: already holds this model", folder.url)
            return {"model": folder.url, **folder.finished}
        model, metadata = self._built
        shape = model.shape
        total = sum(len(example.questions) for example in self.examples)
        folder.start()
        if self.needs_skip_gram:
            log.info("training the skip-gram embeddings")
            self.set_skip_gram(self.texts)
        checkpoints.save_vocabulary(folder.staging, model)  # it waits there until the model is finished
        model.place(self.hardware, merge=False)

        log.info("training on %s: %s questions", self.hardware, f"{total:,}")
        state = fit(model, self.examples, self.settings, self.checkpoint_url, self.checkpoint_run)
        # No loss says which of a latent pivot's roles is the answer, so it is taken to be the rarer one.
        if shape.variant == "latent" and state.losses[PIVOT_SHARE] > 0.5:
            model.swap_roles()
            state.losses[PIVOT_SHARE] = 1 - state.losses[PIVOT_SHARE]

        left_out = {**self.left_out, "does_not_fit": len(self.questions) - total}
        summary = {
            "data": locations.base_name(self.gold),
            "excluded": [locations.base_name(url) for url in self.exclude],
            "questions": total,
            "questions_left_out": {reason: count for reason, count in left_out.items() if count},
            "questions_seen": state.seen,
            "steps": state.step,
            "minutes": round(state.seconds / 60, 1),
            "losses": {name: round(value, 4) for name, value in state.losses.items()},
            "hardware": str(self.hardware),
            "settings": _public_settings(self.settings, metadata),
            "fingerprint": folder.fingerprint,
        }
        shape = replace(shape, score_scale=1.0, reads_titles=shape.reads_titles or self.settings.standalone)
        trained = replace(metadata, shape=shape, training=summary)
        checkpoints.save_model(folder.staging, model, trained)
        folder.publish()
        return {"model": folder.url, **summary}


def train_generator(
    gold: str,
    output: str,
    settings: TrainSettings,
    exclude: Sequence[str] = (),
    device_name: str = "auto",
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train a generator. The same call resumes a killed run, and does nothing on a finished one."""
    return prepare_training(gold, output, settings, exclude, device_name, overwrite=overwrite).run()


def prepare_training(
    gold: str,
    output: str,
    settings: TrainSettings,
    exclude: Sequence[str] = (),
    device_name: str = "auto",
    *,
    overwrite: bool = False,
) -> GeneratorTraining:
    """Read the questions and the starting model, and refuse what cannot be trained.

    Args:
        gold: A file of questions.
        output: The model's folder.
        settings: The model and its training. A setting that would have no effect is refused.
        exclude: Test sets or lists of titles, whose articles and passages are left out.
        device_name: "auto", "cpu" or "cuda".
        overwrite: Whether to replace other work in `output`, once the new model is complete.
    """
    start_folder = settings.start and folder_of(settings.start)
    start = read_metadata(start_folder) if start_folder else None
    shape = start.shape if start else settings.shape()
    hardware = devices.choose(device_name, allow_int8=shape.rank > 0)  # for a frozen backbone
    _refuse_unused_settings(settings, shape, start)
    questions, left_out = _read_training_questions(gold, exclude, settings, shape)

    torch.manual_seed(settings.seed)
    pretrained = _load_pretrained(settings, start)
    checkpoint_url = f"{output}/{GENERATOR.checkpoint}"
    run = _describe_run(settings, pretrained[1] if pretrained else None, questions)
    inputs = [gold, *exclude, start_folder, settings.backbone if hub.is_folder(settings.backbone) else None]
    checkpoint_run = _as_checkpoint_records(run, settings, checkpoint_url)
    folder = ModelFolder(
        output, GENERATOR, checkpoint_run, inputs=inputs, overwrite=overwrite, fingerprint=formats.digest(run)
    )
    return GeneratorTraining(gold, exclude, settings, hardware, folder, checkpoint_run, questions, left_out, pretrained)


def _refuse_unused_settings(settings: TrainSettings, shape: ModelShape, start: ModelMetadata | None) -> None:
    """Refuse a setting that was changed from its preset's value, and that this run would not use."""
    is_paper = start.backbone is None if start else settings.backbone == PAPER_BACKBONE
    unused = {}  # the reason for each name
    if is_paper:
        unused["rank"] = "sizes an adapter, and the paper's backbone has none"
    else:
        unused |= dict.fromkeys(_PAPER_SIZES, "applies only to the paper's backbone")
    variant_uses = {
        "span_weight": shape.scores_spans,
        "auxiliary_weight": shape.induces_pivot,
        "token_weight": shape.learns_answers,
        "role_learning_rate": shape.has_pivot and shape.asks,
    }
    for name, is_used in variant_uses.items():
        if not is_used:
            unused[name] = f"has no effect on the {shape.variant} variant"
    if start:
        decided = _settings_of(start)
        if start.backbone and hub.is_folder(settings.backbone):  # the folder of a copy of its backbone
            del decided["backbone"]
        for name, value in decided.items():
            if getattr(settings, name) != value:
                unused[name] = f"is decided by the model that --start names, which has {value}"

    presets = [PRESETS["default"], PRESETS["paper"]] if is_paper else [PRESETS["default"]]
    for name, reason in unused.items():
        if all(getattr(settings, name) != getattr(preset, name) for preset in presets):
            raise InputError(f"--{name.replace('_', '-')} {reason}; leave it out")


def _settings_of(metadata: ModelMetadata) -> dict[str, Any]:
    """Return the settings that describe a model's structure."""
    shape = metadata.shape
    settings: dict[str, Any] = {"variant": shape.variant, "context": shape.context}
    if metadata.backbone:
        return settings | {"backbone": public_name(metadata.backbone.name), "rank": shape.rank}
    sizes = metadata.sizes or {}
    settings |= {"backbone": PAPER_BACKBONE, "layers": sizes["encoder_layers"], "vocabulary": shape.common_pieces}
    return settings | {"width": sizes["width"], "dropout": sizes["dropout"]}


def _public_settings(settings: TrainSettings, metadata: ModelMetadata) -> dict[str, Any]:
    """Return the settings that were in effect, for pivot.json."""
    return asdict(settings) | _settings_of(metadata) | {"start": settings.start and public_name(settings.start)}


def _read_training_questions(
    gold: str, exclude: Sequence[str], settings: TrainSettings, shape: ModelShape
) -> tuple[list[Question], Counter[str]]:
    """Return the questions to train on, and the number that was left out for each reason."""
    all_questions = read_questions(gold, need_answers=shape.learns_answers)
    placed = drop_wrong_offsets(all_questions, gold)
    left_out = Counter({"wrong_offset": len(all_questions) - len(placed)})
    exclusion_reason = cache(read_exclusions(exclude, single_titles=has_several_articles(placed)).reason)
    questions = []
    for question in placed:
        reason = exclusion_reason(question.title, question.context)
        if reason:
            left_out[reason] += 1
        else:
            questions.append(question)
    answerable = [question for question in questions if question.answers]
    if answerable or shape.learns_answers:  # among answered questions, one with no answer is unanswerable
        left_out["unanswerable"] = len(questions) - len(answerable)
        questions = answerable
    if not questions:
        raise InputError(f"{gold}: has no answerable question left to train on; give more data, or exclude less")
    if settings.standalone and not any(question.title for question in questions):
        raise InputError(f"{gold}: has no titles, which --standalone shows to the model; add them, or leave it out")
    return subset(questions, settings.gold_limit, settings.seed), left_out


def _load_pretrained(settings: TrainSettings, start: ModelMetadata | None) -> tuple[PivotModel, ModelMetadata] | None:
    """Load the generator to go on from, or put a new one on a T5. Return None for a model from scratch."""
    if settings.start and start:
        copy = hub.pin(settings.backbone) if hub.is_folder(settings.backbone) else None
        if copy and start.backbone and hub.is_folder(start.backbone.name):  # the old folder may be gone
            start = replace(start, backbone=copy)
        return checkpoints.load_model(folder_of(settings.start), copy), start
    if settings.backbone == PAPER_BACKBONE:
        return None
    source = hub.pin(settings.backbone)
    backbone = backbones.load_t5(source)
    shape = settings.shape()
    return PivotModel(backbone, shape), ModelMetadata(source, backbone.fingerprint(), shape, training={})


def _make_paper_model(
    settings: TrainSettings, texts: list[str], folder: ModelFolder
) -> tuple[PivotModel, ModelMetadata]:
    """Make the paper's model from scratch, with the vocabulary that an unfinished run has saved or else a new one."""
    # Releases before 0.3 saved it beside the checkpoint.
    saved = [url for url in (f"{folder.staging}/{VOCABULARY}", f"{folder.url}/{VOCABULARY}") if files.exists(url)]
    if folder.resumes and saved:
        tokenizer = read_tokenizer(saved[0])
    else:
        log.info("training a vocabulary")
        tokenizer = backbones.train_vocabulary(texts, settings.vocabulary)
    backbone = backbones.random_backbone(backbones.paper_config(settings, tokenizer.get_vocab_size()), tokenizer)
    model = PivotModel(backbone, settings.shape())
    return model, ModelMetadata(None, None, model.shape, training={}, sizes=asdict(backbone.config))


def _describe_run(settings: TrainSettings, metadata: ModelMetadata | None, questions: list[Question]) -> dict[str, Any]:
    """Collect all that decides the trained model. Models and data count by their content, not by their place."""
    backbone = metadata.backbone_fingerprint if metadata else None
    run = asdict(settings) | {"backbone": backbone or PAPER_BACKBONE, "data": formats.digest(questions)}
    if not settings.standalone:  # as stored checkpoints and models describe such a run
        del run["standalone"]
    if settings.start:
        run["start"] = {"revision": hub.pin(files.absolute(folder_of(settings.start))).revision}
    return run


def _as_checkpoint_records(run: dict[str, Any], settings: TrainSettings, checkpoint_url: str) -> dict[str, Any]:
    """Return the run as its checkpoint has it. One from before 0.3 knows its starting model only by name."""
    if settings.start and files.exists(checkpoint_url):
        try:
            _, header = read_tensors(checkpoint_url, "")
            if json.loads(header["state"])["run"]["start"] == settings.start:
                return run | {"start": settings.start}
        except (ValueError, KeyError):  # `ModelFolder` reports a damaged checkpoint
            pass
    return run
