"""The generator's settings. This file loads without torch."""

from dataclasses import dataclass

from qgcore.errors import require_at_least


@dataclass(frozen=True)
class AdapterShape:
    """What is added to the backbone, and how text is put to it. Stored with the weights."""

    rank: int = 16
    encoder_layers: int = 3  # how many of the encoder's top layers are adapted; every decoder layer is
    predictor_width: int = 192
    distance_edges: tuple[int, ...] = (1, 2, 3, 5, 8, 13, 21)
    instruction: str = "Ask a question about this text:"
    common_pieces: int = 4096  # a question is made of these and of its paragraph's pieces
    window_tokens: int = 448
    max_answer_tokens: int = 24
    max_question_tokens: int = 40


@dataclass(frozen=True)
class TrainSettings:
    backbone: str = "google/flan-t5-small"
    epochs: int = 3
    minutes: float | None = None  # the schedule ends with the epochs or the minutes, whichever run out first
    gold_limit: int | None = None
    seed: int = 0
    batch_questions: int = 24
    learning_rate: float = 1e-3
    role_learning_rate: float = 5e-3
    span_weight: float = 0.3
    token_weight: float = 1.0  # lambda_2 of Eq. 13

    def __post_init__(self) -> None:
        require_at_least(1, epochs=self.epochs, gold_limit=self.gold_limit, batch_questions=self.batch_questions)
        require_at_least(0.01, minutes=self.minutes)


@dataclass(frozen=True)
class Decoding:
    per_paragraph: int = 4
    beams: int = 5
    length_penalty: float = 0.9

    def __post_init__(self) -> None:
        require_at_least(1, per_paragraph=self.per_paragraph, beams=self.beams)
