"""Train the verifier's adapter and verdict head: python -m labels.train_verifier OUTPUT PARAGRAPHS..."""

import random
import sys
from collections.abc import Sequence

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from labels.rows import Row, read, with_paragraphs
from qgcore.progress import Progress
from qgcore.reader.fitting import load_for_training
from qgcore.reader.model import masked_logits
from qgcore.reader.settings import DEFAULT_VERIFIER, Windowing
from qgcore.reader.windows import Window
from qgcore.runtime import batching, devices
from qgcore.runtime.inference_encoder import Output
from qgcore.runtime.lora import add_lora
from qgcore.runtime.training import set_learning_rate
from qgcore.storage import hub
from qgcore.verifier.evidence import find_evidence
from qgcore.verifier.head import VERDICTS, VerdictHead
from qgcore.verifier.model import HEAD_PREFIX, answer_windows

_RANK = 32
_STAGES = ({"learning_rate": 5e-4, "unnatural_share": 0.0}, {"learning_rate": 3e-4, "unnatural_share": 0.4})
_BATCH_SIZE = 24
_WARMUP = 0.04
_SPAN_WEIGHT = 0.3
_UNANSWERABLE = ("misstates", "garbled")
_FIRST_LEAD_WEIGHT = 0.25  # about what a regression on the untrained reader's margin finds


class VerifierTraining:
    """A reader under low-rank updates, with a verdict head."""

    def __init__(self) -> None:
        self.hardware = devices.choose(allow_int8=True)
        self.reader = load_for_training(hub.pin(DEFAULT_VERIFIER), self.hardware, seed=0)
        self.reader.windowing = Windowing()
        network = self.reader.network.eval().requires_grad_(False)
        add_lora(network.base_model.encoder, _RANK, hardware=self.hardware)
        self.head = VerdictHead(network.config.hidden_size).to(self.hardware.device)
        with torch.no_grad():
            self.head.leads.weight.zero_()[0, 0] = _FIRST_LEAD_WEIGHT

    def weights(self) -> dict[str, Tensor]:
        """Return all that is trained, under the names that the verifier's file has."""
        adapter = self.reader.network.base_model.named_parameters()
        head = {HEAD_PREFIX + name: weight for name, weight in self.head.named_parameters()}
        return {name: weight for name, weight in adapter if weight.requires_grad} | head

    def fit(self, rows: Sequence[Row], learning_rate: float, unnatural_share: float, seed: int) -> None:
        """Take one pass over labelled pairs. A good one that is not natural counts as garbled by `unnatural_share`."""
        pairs = [
            (row["question"], find_evidence(row["title"], row["text"], row["question"], row["span"])) for row in rows
        ]
        windows, answers = answer_windows(self.reader, pairs)
        lengths = [len(window.tokens) for window in windows]
        batches = batching.shuffled(lengths, [1] * len(windows), _BATCH_SIZE, random.Random(seed))
        weights = list(self.weights().values())
        optimizer = torch.optim.Adam([{"params": weights, "peak_lr": learning_rate}], fused=True)
        progress = Progress("training", "pairs", len(windows))
        mean_loss = 0.0
        for step, indexes in enumerate(batches):
            set_learning_rate(optimizer, (step + 0.5) / len(batches), _WARMUP)
            batch = [windows[index] for index in indexes]
            labels = [rows[window.pair_index] for window in batch]
            loss = self._loss(batch, [answers[window.pair_index] for window in batch], labels, unnatural_share)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            mean_loss += (loss.item() - mean_loss) / min(step + 1, 100)
            progress.advance(len(batch), f"loss {mean_loss:.3f}")
        progress.finish()

    def forward(self, batch: Sequence[Window], answers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Compute the logits of the verdicts, of the answers' starts and of their ends."""
        network = self.reader.network
        inputs = self.reader.collate(batch)
        with self.hardware.autocast():
            states = network.base_model(**inputs).last_hidden_state.float()
        start, end = masked_logits(Output(states, network.qa_outputs(states)), inputs["attention_mask"])
        return self.head(states, start, end, answers), start, end

    def _loss(
        self, batch: Sequence[Window], answers: list[tuple[int, int]], labels: list[Row], unnatural_share: float
    ) -> Tensor:
        """Learn the verdict. As a reader, learn a good pair's answer, and to abstain from a faulty question."""
        device = self.hardware.device
        verdicts = [row["verdict"] for row in labels]
        verdict_logits, start, end = self.forward(batch, torch.tensor(answers, device=device))
        targets = [
            answer if verdict == "good" else (0, 0) if verdict in _UNANSWERABLE else (-1, -1)
            for answer, verdict in zip(answers, verdicts, strict=True)
        ]
        span_targets = torch.tensor(targets, device=device)
        span_loss = F.cross_entropy(torch.stack([start, end], dim=2), span_targets, ignore_index=-1)
        verdict_targets = torch.eye(len(VERDICTS), device=device)[[VERDICTS.index(verdict) for verdict in verdicts]]
        unnatural = [index for index, row in enumerate(labels) if row["verdict"] == "good" and row.get("natural") == 0]
        verdict_targets[unnatural, VERDICTS.index("good")] -= unnatural_share
        verdict_targets[unnatural, VERDICTS.index("garbled")] += unnatural_share
        return F.cross_entropy(verdict_logits, verdict_targets) + _SPAN_WEIGHT * span_loss


def main(output: str, *folders: str) -> None:
    rows = with_paragraphs(read("verifier-train"), folders)
    training = VerifierTraining()
    stages = []
    for stage, settings in enumerate(_STAGES):
        training.fit([row for row in rows if stage in row["stages"]], **settings, seed=stage)
        stages.append({name: weight.detach().cpu().clone() for name, weight in training.weights().items()})
    means = {name: torch.stack([weights[name] for weights in stages]).mean(0).half() for name in stages[0]}
    save_file(means, output)  # their mean ranks validation pairs as well as the best stage does


if __name__ == "__main__":
    main(*sys.argv[1:])
