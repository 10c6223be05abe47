"""The shipped verifier: an adapter and a verdict head for a reader that can abstain."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.datasets.squad import Answer
from qgcore.reader.model import Reader, masked_logits
from qgcore.reader.prediction import Prediction, batch_windows, best_spans, to_prediction
from qgcore.reader.windows import Window
from qgcore.runtime import devices
from qgcore.runtime.checkpoint import read_tensors
from qgcore.storage import hub
from qgcore.verifier.evidence import Evidence
from qgcore.verifier.head import VerdictHead

WEIGHTS = Path(__file__).parent / "shipped" / "weights.safetensors"
HEAD_PREFIX = "verdict."  # of the head's tensors in that file. The others are updates to the reader


class Judgement(NamedTuple):
    """What the verifier makes of one pair."""

    prediction: Prediction  # its own answer, within the evidence
    log_odds: float  # that the pair is good
    log_odds_if_repaired: float  # that it would be good with the verifier's own answer


class VerifierModel:
    """The loaded reader, with its adapter merged in."""

    def __init__(self, source: hub.ModelRef, hardware: devices.Hardware) -> None:
        tensors, _ = read_tensors(str(WEIGHTS), "install pivotqa again")
        head = {name.removeprefix(HEAD_PREFIX): tensors.pop(name) for name in list(tensors) if HEAD_PREFIX in name}
        self.reader = Reader(source, trained=True, hardware=hardware, adapter=tensors)
        self._head = VerdictHead(self.reader.network.config.hidden_size)
        self._head.load_state_dict(head)
        self._head.to(hardware.device)

    @torch.inference_mode()
    def judge(self, pairs: Sequence[tuple[str, Evidence]]) -> list[Judgement]:
        """Judge each question against its evidence."""
        windows, answers = answer_windows(self.reader, pairs)

        def read(batch: Sequence[Window]) -> Tensor:
            given = [answers[window.pair_index] for window in batch]
            inputs = self.reader.collate(batch)
            output = self.reader.network(**inputs)
            start, end = masked_logits(output, inputs["attention_mask"])
            best = best_spans(batch, start, end, given, self.reader.windowing.answer_tokens)
            spans = (torch.tensor(given).to(start.device, non_blocking=True), best[:, :2].long())
            odds = [good_log_odds(self._head(output.last_hidden_state, start, end, span)) for span in spans]
            return torch.column_stack([best, *odds])

        judgements = [Judgement(Prediction(), -torch.inf, -torch.inf)] * len(pairs)  # for evidence without a token
        # Nothing is fetched until all are launched, so that a GPU works while the next batch is laid out.
        for batch, rows in list(devices.retry_on_oom(read, batch_windows(self.reader, windows))):
            for window, (*best, given_odds, own_odds) in zip(batch, rows.tolist(), strict=True):
                _, evidence = pairs[window.pair_index]
                prediction = to_prediction(window, evidence.text, best)
                judgements[window.pair_index] = Judgement(prediction, given_odds, own_odds)
        return judgements


def answer_windows(
    reader: Reader, pairs: Sequence[tuple[str, Evidence]]
) -> tuple[list[Window], dict[int, tuple[int, int]]]:
    """Choose one window for each pair, which holds its answer if any does. Give the answers' tokens by pair."""
    windows: dict[int, Window] = {}
    answers: dict[int, tuple[int, int]] = {}
    for window in reader.make_windows([(question, evidence.text) for question, evidence in pairs]):
        if answers.get(window.pair_index, (0, 0)) == (0, 0):
            text, (start, end), _ = pairs[window.pair_index][1]
            windows[window.pair_index] = window
            answers[window.pair_index] = window.label(Answer(text[start:end], start))
    return list(windows.values()), answers


def good_log_odds(verdict_logits: Tensor) -> Tensor:
    """Compute the log-odds of the first verdict, `good`, against all the others."""
    return verdict_logits[:, 0] - verdict_logits[:, 1:].logsumexp(1)
