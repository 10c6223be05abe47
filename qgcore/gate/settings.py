"""The gate's settings. This file loads without torch or scikit-learn."""

from dataclasses import dataclass
from typing import Any

from qgcore.errors import require_at_least, require_one_of, require_share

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


@dataclass(frozen=True)
class GateSettings:
    classifier: str = CLASSIFIERS[0]
    features: str = FEATURES[0]
    encoder: str = "intfloat/e5-small-v2"
    vectors: str | None = None  # a GloVe or word2vec text file; None: the encoder's table of pieces
    trials: int = 100  # 0: no search
    metric: str = "roc_auc"  # what the search maximises
    precision: float | None = None  # wanted among the queries that pass; None: `caught` sets the threshold
    caught: float = 0.0  # the share of the unanswerable queries to stop; 0: a threshold of 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        require_one_of(CLASSIFIERS, classifier=self.classifier)
        require_one_of(FEATURES, features=self.features)
        require_at_least(0, trials=self.trials, seed=self.seed)
        require_share(precision=self.precision, caught=self.caught)


PRESETS = {
    "default": GateSettings(),
    **{
        f"paper-{name}": GateSettings(name, "paper", _PAPER_ENCODER, trials=0, metric="accuracy", caught=_PAPER_CAUGHT)
        for name in PAPER_PARAMETERS
    },
}
