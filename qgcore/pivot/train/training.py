"""From a file of questions to a trained generator's folder."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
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
from qgcore.pivot.train.examples import build_examples, commonest_pieces
from qgcore.pivot.train.fitting import fit
from qgcore.pivot.train.losses import PIVOT_SHARE
from qgcore.progress import log
from qgcore.runtime import devices
from qgcore.runtime.checkpoint import read_tensors
from qgcore.runtime.model_folder import GENERATOR, ModelFolder
from qgcore.storage import files, formats, hub, locations

_PAPER_SIZES = ("layers", "width", "vocabulary", "dropout")


def train_generator(
    gold: str,
    output: str,
    settings: TrainSettings,
    exclude: Sequence[str] = (),
    device_name: str = "auto",
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train a generator, write its folder, and return a summary of the run.

    The same call resumes a killed run, and does nothing on a finished one.

    Args:
        gold: A file of questions.
        output: The model's folder.
        settings: The model and its training. A setting that would have no effect is refused.
        exclude: Test sets or lists of titles, whose articles and passages are left out.
        device_name: "auto", "cpu" or "cuda".
        overwrite: Whether to replace other work in `output`, once the new model is complete.
    """
    hardware = devices.choose(device_name)
    start_folder = settings.start and folder_of(settings.start)
    start = read_metadata(start_folder) if start_folder else None
    shape = start.shape if start else settings.shape()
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
    if folder.finished is not None:
        log.info("%s: already holds this model", output)
        return {"model": files.absolute(output), **folder.finished}
    folder.start()

    model, metadata = pretrained or _make_paper_model(settings, questions, folder, files.exists(checkpoint_url))
    model.place(hardware, merge=False)
    examples = build_examples(questions, model.tokenizer, shape)
    total = sum(len(example.questions) for example in examples)
    if not total:
        raise InputError(f"{gold}: has no question that fits the model's lengths and has a word for an answer")
    left_out["does_not_fit"] = len(questions) - total
    if not start:
        model.common_pieces.copy_(torch.tensor(commonest_pieces(examples, len(model.common_pieces))))

    log.info("training on %s: %s questions", hardware, f"{total:,}")
    state = fit(model, examples, settings, checkpoint_url, checkpoint_run)
    # No loss says which of a latent pivot's roles is the answer, so it is taken to be the rarer one.
    if shape.variant == "latent" and state.losses[PIVOT_SHARE] > 0.5:
        model.swap_roles()
        state.losses[PIVOT_SHARE] = 1 - state.losses[PIVOT_SHARE]

    summary = {
        "data": locations.base_name(gold),
        "excluded": [locations.base_name(url) for url in exclude],
        "questions": total,
        "questions_left_out": {reason: count for reason, count in left_out.items() if count},
        "questions_seen": state.seen,
        "steps": state.step,
        "minutes": round(state.seconds / 60, 1),
        "losses": {name: round(value, 4) for name, value in state.losses.items()},
        "hardware": str(hardware),
        "settings": _public_settings(settings, metadata),
        "fingerprint": folder.fingerprint,
    }
    trained = replace(metadata, shape=replace(shape, score_scale=1.0), training=summary)
    checkpoints.save_model(folder.staging, model, trained)
    folder.publish()
    return {"model": files.absolute(output), **summary}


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
    settings: TrainSettings, questions: Sequence[Question], folder: ModelFolder, is_resuming: bool
) -> tuple[PivotModel, ModelMetadata]:
    """Make the paper's model from scratch. Its vocabulary waits in the staging folder until the model is finished."""
    texts = list(dict.fromkeys(text for question in questions for text in (question.context, question.text)))
    # Releases before 0.3 saved it beside the checkpoint.
    saved = [url for url in (f"{folder.staging}/{VOCABULARY}", f"{folder.url}/{VOCABULARY}") if files.exists(url)]
    if is_resuming and saved:
        tokenizer = backbones.read_tokenizer(saved[0])
    else:
        log.info("training a vocabulary and its skip-gram embeddings")
        tokenizer = backbones.train_vocabulary(texts, settings.vocabulary)
    backbone = backbones.random_backbone(backbones.paper_config(settings, tokenizer.get_vocab_size()), tokenizer)
    if not is_resuming:
        backbones.set_skip_gram(backbone.weights["embedding"], tokenizer, texts, settings.seed)
    model = PivotModel(backbone, settings.shape())
    checkpoints.save_vocabulary(folder.staging, model)
    return model, ModelMetadata(None, None, model.shape, training={}, sizes=asdict(backbone.config))


def _describe_run(settings: TrainSettings, metadata: ModelMetadata | None, questions: list[Question]) -> dict[str, Any]:
    """Collect all that decides the trained model. Models and data count by their content, not by their place."""
    backbone = metadata.backbone_fingerprint if metadata else None
    run = asdict(settings) | {"backbone": backbone or PAPER_BACKBONE, "data": formats.digest(questions)}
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
