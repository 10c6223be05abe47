"""The generator's settings. This file loads without torch."""

from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError
from qgcore.settings import Seed, Setting

PAPER_BACKBONE = "paper"
HEAD_WIDTH = 64  # of the paper's backbone: 6 heads at its width of 384

# The first two are pivotqa's own, whose decoder learns from spans with distance roles. The rest are the paper's.
VARIANTS = ("spans", "latent-spans", "supervised", "latent", "no-pivot", "tagger")
CONTEXTS = ("paragraph", "sentence")


@dataclass(frozen=True)
class ModelShape:
    """What is added to the backbone, and how text is put to it. It is stored with the weights."""

    variant: str = VARIANTS[0]
    context: str = CONTEXTS[0]
    rank: int = 48
    encoder_layers: int = 3  # how many of the encoder's top layers are adapted; every decoder layer is
    predictor_width: int = 512
    distance_edges: tuple[int, ...] = (1, 2, 3, 5, 8, 13, 21)
    instruction: str = "Ask a question about this text:"
    common_pieces: int = 4096  # a question is made of these and of its paragraph's pieces
    window_tokens: int = 448
    max_answer_tokens: int = 24
    max_question_tokens: int = 40
    reads_titles: bool = False  # whether it learned to write standalone questions when it is shown a title
    score_scale: float = 1.0  # multiplies `question` scores: a model that learned from its own questions is too sure

    @property
    def scores_spans(self) -> bool:
        """Whether the predictor scores whole spans, and the decoder reads distance roles."""
        return self.variant in ("spans", "latent-spans")

    @property
    def guesses_answers(self) -> bool:
        """Whether a question's span is hidden, and is summed over in training."""
        return self.variant == "latent-spans"

    @property
    def induces_pivot(self) -> bool:
        """Whether the decoder learns from the predictor's own pivot."""
        return self.variant in ("supervised", "latent")

    @property
    def learns_answers(self) -> bool:
        """Whether training needs marked answers."""
        return self.variant in ("spans", "supervised", "tagger")

    @property
    def has_pivot(self) -> bool:
        """Whether the model chooses what to ask about."""
        return self.variant != "no-pivot"

    @property
    def asks(self) -> bool:
        """Whether the model writes questions."""
        return self.variant != "tagger"


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The generator and its training."""

    backbone: Annotated[str, Setting(f"A T5 on the hub, its folder, or `{PAPER_BACKBONE}`.", "M", role="model")] = (
        "google/flan-t5-small"
    )
    variant: Annotated[str, Setting("How the model learns its pivots.", choices=VARIANTS)] = ModelShape.variant
    context: Annotated[str, Setting("How much text the model reads.", choices=CONTEXTS)] = ModelShape.context
    rank: Annotated[int | None, Setting(f"The rank of a T5's adapter. By default {ModelShape.rank}.", ge=1)] = None
    start: Annotated[
        str | None,
        Setting(
            "Train this generator further: a folder, `shipped` or `small`. It decides the model's shape.",
            "M",
            role="model",
        ),
    ] = None
    epochs: Annotated[int, Setting("Stop after this many passes over the questions.", ge=1)] = 3
    minutes: Annotated[float | None, Setting("Stop after this much training, if the epochs last longer.", ge=0.01)] = (
        None
    )
    standalone: Annotated[
        bool,
        Setting(
            "Teach the model `generate --standalone`. Each question that has a title must then make sense without "
            "its paragraph, and the model reads that title."
        ),
    ] = False
    gold_limit: Annotated[int | None, Setting("Train on a sample of N questions.", ge=1)] = None
    seed: Seed = 0
    batch_questions: int = 24
    learning_rate: float = 1e-3
    role_learning_rate: float = 5e-3
    second_moment_decay: float = 0.98
    span_weight: float = 0.3
    auxiliary_weight: float = 0.5  # lambda of Eq. 11, at its height
    token_weight: float = 1.0  # lambda_2 of Eq. 13
    layers: Annotated[int, Setting("Layers in the paper backbone's encoder, and in its decoder.", ge=1)] = 4
    width: Annotated[int, Setting(f"The paper backbone's width, a multiple of {HEAD_WIDTH}.")] = 384
    vocabulary: Annotated[int, Setting("The size of the paper backbone's vocabulary.", ge=200)] = 30_000
    dropout: float = 0.2  # of the paper's backbone

    def __post_init__(self) -> None:
        if self.width < 1 or self.width % HEAD_WIDTH:
            raise InputError(f"width is {self.width}; give a multiple of {HEAD_WIDTH}, the width of a head")

    def shape(self) -> ModelShape:
        """Return the shape of a new model with these settings."""
        if self.backbone != PAPER_BACKBONE:
            return ModelShape(self.variant, self.context, self.rank or ModelShape.rank)
        return ModelShape(
            self.variant,
            self.context,
            rank=0,
            instruction="",
            common_pieces=self.vocabulary,
            window_tokens=256,
            max_question_tokens=30,
        )


PRESETS = {
    "default": TrainSettings(),
    "paper": TrainSettings(
        backbone=PAPER_BACKBONE,
        variant="supervised",
        epochs=20,
        batch_questions=32,
        role_learning_rate=1e-3,
        second_moment_decay=0.999,
    ),
}


PerParagraph = Annotated[int, Setting("How many questions to ask of each paragraph.", "K", ge=1)]


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """How questions are decoded."""

    per_paragraph: PerParagraph = 4
    beams: Annotated[int, Setting("The width of the beam search; 1 is greedy.", "B", ge=1)] = 5
    length_penalty: float = 0.9
    temperature: Annotated[float, Setting("Above 0, sample each question instead of searching.", "T", ge=0)] = 0.0
    seed: Seed = 0
