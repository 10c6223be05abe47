"""From a file of questions to a trained generator's folder."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import torch

from qgcore.datasets.squad import Question, drop_wrong_offsets, read_questions, subset
from qgcore.datasets.titles import read_articles, title_key
from qgcore.errors import InputError
from qgcore.pivot import checkpoints, metadata
from qgcore.pivot.backbones import paper
from qgcore.pivot.backbones.pretrained import load_backbone
from qgcore.pivot.backbones.tokenizer import read_tokenizer
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import PAPER_BACKBONE, ModelShape, TrainSettings
from qgcore.pivot.train.examples import build_examples, commonest_pieces
from qgcore.pivot.train.fitting import fit
from qgcore.pivot.train.losses import PIVOT_SHARE
from qgcore.progress import log
from qgcore.runtime import devices
from qgcore.storage import files, formats, hub


def train_generator(
    gold: str,
    output: str,
    settings: TrainSettings,
    exclude: Sequence[str] = (),
    device_name: str = "auto",
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train, write the model's folder, and return what was done. The same call resumes a killed run."""
    hardware = devices.choose(device_name)
    shape = metadata.read_metadata(metadata.folder_of(settings.start)).shape if settings.start else settings.shape()
    questions = _training_questions(gold, exclude, settings, shape)
    torch.manual_seed(settings.seed)
    model, about = _first_model(settings, shape, questions, output)
    model.place(hardware, merge=False)
    examples = build_examples(questions, model.tokenizer, shape)
    if not (total := sum(len(example.questions) for example in examples)):
        raise InputError(f"{gold}: has no question that fits the model's lengths and has a word for an answer")
    if not settings.start:
        model.common_pieces.copy_(torch.tensor(commonest_pieces(examples, len(model.common_pieces))))

    data = formats.digest(questions)
    run = asdict(settings) | {"backbone": about.backbone_fingerprint or PAPER_BACKBONE, "data": data}
    log.info("training on %s: %s questions", hardware, f"{total:,}")
    state = fit(model, examples, settings, output, run)
    means = state["losses"]
    if shape.variant == "latent" and means[PIVOT_SHARE] > 0.5:  # no loss says which role is the answer: the rarer
        model.swap_roles()
        means[PIVOT_SHARE] = 1 - means[PIVOT_SHARE]

    if settings.start:  # which decided the backbone
        settings = replace(settings, backbone=about.backbone.name if about.backbone else PAPER_BACKBONE)
    summary = {
        "data": os.path.basename(gold),
        "excluded": [os.path.basename(url) for url in exclude],
        "questions": total,
        "questions_seen": state["seen"],
        "steps": state["step"],
        "minutes": round(state["seconds"] / 60, 1),
        "losses": {name: round(value, 4) for name, value in means.items()},
        "hardware": str(hardware),
        "settings": asdict(settings),
    }
    checkpoints.save_model(output, model, replace(about, shape=replace(about.shape, score_scale=1.0), training=summary))
    return {"model": files.absolute(output), **summary}


def _training_questions(
    gold: str, exclude: Sequence[str], settings: TrainSettings, shape: ModelShape
) -> list[Question]:
    questions = drop_wrong_offsets(read_questions(gold, need_answers=shape.learns_answers), gold)
    for url in exclude:
        titles, contexts = read_articles(url)
        questions = [q for q in questions if title_key(q.title) not in titles and q.context not in contexts]
    answered = [question for question in questions if question.answers]
    if answered or shape.learns_answers:  # among answered questions, one with no answer is unanswerable
        questions = answered
    if not questions:
        raise InputError(f"{gold}: has no answerable question left to train on; give more data, or exclude less")
    return subset(questions, settings.gold_limit, settings.seed)


def _first_model(
    settings: TrainSettings, shape: ModelShape, questions: Sequence[Question], output: str
) -> tuple[PivotModel, metadata.ModelMetadata]:
    if settings.start:
        folder = metadata.folder_of(settings.start)
        copy = hub.pin(settings.backbone) if hub.is_folder(settings.backbone) else None
        return checkpoints.load_model(folder, copy), metadata.read_metadata(folder)
    if settings.backbone != PAPER_BACKBONE:
        source = hub.pin(settings.backbone)
        backbone = load_backbone(source)
        return PivotModel(backbone, shape), metadata.ModelMetadata(source, backbone.fingerprint(), shape, {})

    texts = list(dict.fromkeys(text for question in questions for text in (question.context, question.text)))
    vocabulary = f"{output}/{metadata.VOCABULARY}"
    resuming = files.exists(f"{output}/{checkpoints.CHECKPOINT}") and files.exists(vocabulary)
    if not resuming:
        log.info("training a vocabulary and its skip-gram embeddings")
    tokenizer = read_tokenizer(vocabulary) if resuming else paper.train_vocabulary(texts, settings.vocabulary)
    backbone = paper.random_backbone(paper.paper_sizes(settings, tokenizer.get_vocab_size()), tokenizer)
    if not resuming:
        paper.set_skip_gram(backbone.weights["embedding"], tokenizer, texts, settings.seed)
    return PivotModel(backbone, shape), metadata.ModelMetadata(None, None, shape, {}, asdict(backbone.sizes))
