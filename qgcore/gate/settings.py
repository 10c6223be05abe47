"""The gate's settings. This file loads without torch or scikit-learn."""

from dataclasses import dataclass
from typing import Annotated, Any

from qgcore.errors import InputError
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.settings import DeviceSettings, Seed, Setting
from qgcore.storage.hub import SHIPPED_NAME

CLASSIFIERS = ("logistic", "forest", "xgboost")
FEATURES = ("extended", "paper")
MIN_CONFIDENCE = 0.2  # of a direct answer

_PAPER_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"  # for word vectors, where no file of them is given
_PAPER_CAUGHT = 1 / 3  # about what its XGBoost stops
# The best settings that the paper's searches found (its section 4.4).
PAPER_PARAMETERS: dict[str, dict[str, Any]] = {
    "forest": {
        "n_estimators": 600,
        "min_samples_split": 5,
        "min_samples_leaf": 1,
        "max_features": "sqrt",
        "max_depth": 60,
        "bootstrap": False,
    },
    "xgboost": {
        "colsample_bytree": 0.5396320619564892,
        "gamma": 4.989432442581639,
        "max_depth": 6,
        "min_child_weight": 8,
        "reg_alpha": 88.0,
        "reg_lambda": 0.11472989808982881,
    },
}


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    """The classifier."""

    classifier: Annotated[str, Setting("The kind of classifier.", choices=CLASSIFIERS)] = CLASSIFIERS[0]
    features: Annotated[str, Setting("The set of features.", choices=FEATURES)] = FEATURES[0]
    encoder: Annotated[str, Setting("The BERT-style model that embeds queries.", "M", role="model")] = (
        "intfloat/e5-small-v2"
    )
    vectors: Annotated[
        str | None,
        Setting("Word vectors as GloVe or word2vec text. By default the encoder's own.", "FILE", role="input"),
    ] = None
    trials: Annotated[int, Setting("Trials of the hyperparameter search; 0 searches nothing.", ge=0)] = 100
    metric: Annotated[str, Setting("What the search maximises.", choices=("roc_auc", "accuracy"))] = "roc_auc"
    precision: Annotated[
        float | None, Setting("Choose the threshold that gives this precision among the queries that pass.", ge=0, le=1)
    ] = None
    caught: Annotated[
        float, Setting("Or choose it to stop this share of the unanswerable queries; 0 uses 0.5.", "SHARE", ge=0, le=1)
    ] = 0.0
    seed: Seed = 0

    def __post_init__(self) -> None:
        if not self.uses_encoder and self.encoder not in (GateSettings.encoder, _PAPER_ENCODER):
            raise InputError("the paper's features use no encoder beside --vectors; leave out one of the two")

    @property
    def uses_encoder(self) -> bool:
        """Whether the encoder gives any feature, as a sentence's vector or in place of a file of word vectors."""
        return self.features == "extended" or not self.vectors


@dataclass(frozen=True, kw_only=True)
class AnswerSettings(DeviceSettings):
    """The models that answer."""

    reader: Annotated[str, Setting("A trained reader on the hub, or its folder.", "M", role="model")] = DEFAULT_VERIFIER
    gate: Annotated[str, Setting("A folder of `gate train`, or `none`.", "M", role="model")] = SHIPPED_NAME
    min_confidence: Annotated[float, Setting("Give no answer below this confidence.", ge=0, le=1)] = MIN_CONFIDENCE


PRESETS = {
    "default": GateSettings(),
    **{
        f"paper-{name}": GateSettings(
            classifier=name, features="paper", encoder=_PAPER_ENCODER, trials=0, metric="accuracy", caught=_PAPER_CAUGHT
        )
        for name in PAPER_PARAMETERS
    },
}
