"""A reader's unfinished training, kept in its output folder."""

from typing import Any

import torch
from torch import Tensor

from qgcore.reader.model import Reader
from qgcore.runtime.checkpoint import load_checkpoint, save_checkpoint
from qgcore.storage import files

CHECKPOINT = "reader.checkpoint"


class Checkpoints:
    """Of one run, through all of its stages. `run` holds whatever decides the reader, as JSON."""

    def __init__(self, folder: str, run: dict[str, Any]) -> None:
        self._url, self._run = f"{folder}/{CHECKPOINT}", run
        self._found = load_checkpoint(self._url, run)
        self.finished: dict[str, Any] = self._found.state["finished"] if self._found else {}  # summaries, by stage

    def restore_finished(self, reader: Reader) -> None:
        """Give the reader its weights, if they were saved at the end of a stage."""
        if self._found and "stage" not in self._found.state:
            self._found.restore_weights(dict(reader.network.named_parameters()))
            self._found = None

    def restore_stage(self, reader: Reader, optimizer: torch.optim.Optimizer) -> dict[str, Any] | None:
        """Put the first unfinished stage back where it was, and return its state; None if it has saved nothing."""
        found, self._found = self._found, None  # held any longer, it would double the model's memory
        if not found:
            return None
        found.restore_weights(dict(reader.network.named_parameters()))
        found.restore_optimizer(optimizer)
        found.restore_random_states(reader.network.device)
        return found.state["stage"]

    def save(
        self, reader: Reader, stage: dict[str, Any], optimizer: torch.optim.Optimizer, random: dict[str, Tensor]
    ) -> None:
        """Within a stage, whose state is `stage`."""
        state = {"run": self._run, "finished": self.finished, "stage": stage}
        save_checkpoint(self._url, state, dict(reader.network.named_parameters()), optimizer, random)

    def finish_stage(self, reader: Reader, name: str, summary: dict[str, Any]) -> None:
        self.finished[name] = summary
        state = {"run": self._run, "finished": self.finished}
        save_checkpoint(self._url, state, dict(reader.network.named_parameters()))


def remove_checkpoints(folder: str) -> None:
    """Once the reader is saved."""
    files.remove_file(f"{folder}/{CHECKPOINT}")
