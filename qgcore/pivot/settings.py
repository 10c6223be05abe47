"""The generator's settings. This file loads without torch."""

from dataclasses import dataclass

from qgcore.errors import InputError, require_at_least, require_one_of

PAPER_BACKBONE = "paper"
HEAD_WIDTH = 64  # of the paper's backbone: 6 heads at its width of 384

# The first two are pivotqa's own, whose decoder learns from spans with distance roles. The rest are the paper's.
VARIANTS = ("spans", "latent-spans", "supervised", "latent", "no-pivot", "tagger")
CONTEXTS = ("paragraph", "sentence")


@dataclass(frozen=True)
class ModelShape:
    """What is added to the backbone, and how text is put to it. Stored with the weights."""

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
    score_scale: float = 1.0  # of its `question` scores. A model that learned from its own questions is too sure

    @property
    def scores_spans(self) -> bool:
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
        return self.variant in ("spans", "supervised", "tagger")

    @property
    def has_pivot(self) -> bool:
        return self.variant != "no-pivot"

    @property
    def asks(self) -> bool:
        return self.variant != "tagger"


@dataclass(frozen=True)
class TrainSettings:
    backbone: str = "google/flan-t5-small"
    variant: str = ModelShape.variant
    context: str = ModelShape.context
    rank: int | None = None  # of a pretrained backbone's adapter; None: the shape's default
    start: str | None = None  # a trained generator to go on from, which then decides the four above
    epochs: int = 3
    minutes: float | None = None  # the schedule ends with the epochs or the minutes, whichever run out first
    gold_limit: int | None = None
    seed: int = 0
    batch_questions: int = 24
    learning_rate: float = 1e-3
    role_learning_rate: float = 5e-3
    second_moment_decay: float = 0.98
    span_weight: float = 0.3
    auxiliary_weight: float = 0.5  # lambda of Eq. 11, at its height
    token_weight: float = 1.0  # lambda_2 of Eq. 13
    # Of the paper's backbone:
    layers: int = 4
    width: int = 384
    vocabulary: int = 30_000
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require_one_of(VARIANTS, variant=self.variant)
        require_one_of(CONTEXTS, context=self.context)
        require_at_least(1, epochs=self.epochs, gold_limit=self.gold_limit, batch_questions=self.batch_questions)
        require_at_least(1, layers=self.layers, rank=self.rank)
        require_at_least(200, vocabulary=self.vocabulary)
        require_at_least(0.01, minutes=self.minutes)
        if self.width < 1 or self.width % HEAD_WIDTH:
            raise InputError(f"width is {self.width}; give a multiple of {HEAD_WIDTH}, the width of a head")

    def shape(self) -> ModelShape:
        if self.backbone != PAPER_BACKBONE:
            return ModelShape(self.variant, self.context, self.rank or ModelShape.rank)
        lengths = {"window_tokens": 256, "max_question_tokens": 30, "common_pieces": self.vocabulary}
        return ModelShape(self.variant, self.context, rank=0, instruction="", **lengths)  # type: ignore[arg-type]


PRESETS = {
    "default": TrainSettings(),
    "paper": TrainSettings(
        PAPER_BACKBONE, "supervised", epochs=20, batch_questions=32, role_learning_rate=1e-3, second_moment_decay=0.999
    ),
}


SHIPPED_BEAMS = 2  # the shipped generator learned from its own wider search, so more add nothing


@dataclass(frozen=True)
class Decoding:
    per_paragraph: int = 4
    beams: int = 5
    length_penalty: float = 0.9
    temperature: float = 0.0  # above 0, a question is sampled, and `beams` has no effect
    seed: int = 0  # of the sampling

    def __post_init__(self) -> None:
        require_at_least(1, per_paragraph=self.per_paragraph, beams=self.beams)
        require_at_least(0, temperature=self.temperature)
