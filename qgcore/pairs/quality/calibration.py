"""From a candidate's features to the probability that it is good: logistic regressions, fitted on labelled pairs."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

WEIGHTS = Path(__file__).with_name("calibration.json")  # written by labels/fit_quality.py


@dataclass(frozen=True)
class Calibration:
    bias: float
    weights: Mapping[str, float]

    def probability(self, features: Mapping[str, float]) -> float:
        logit = self.bias + sum(weight * features[name] for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-logit))


def case_name(*, abstains: bool, own_questions: bool) -> str:
    """Each case has a regression of its own, over the features that it can trust."""
    return f"{'verifier' if abstains else 'any reader'}, {'own' if own_questions else 'any'} questions"


def load_calibration(*, abstains: bool, own_questions: bool) -> Calibration:
    stored = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return Calibration(**stored[case_name(abstains=abstains, own_questions=own_questions)])
