"""A reader's unfinished training, kept in its output folder."""

from typing import Any

import torch
from torch import Tensor

from qgcore.reader.model import Reader
from qgcore.runtime.checkpoint import load_checkpoint, save_checkpoint
from qgcore.storage import files

CHECKPOINT = "reader.checkpoint"


class Checkpoints:
    """The checkpoint of one run, through all of its stages. `run` holds whatever decides the reader, as JSON."""

    def __init__(self, folder: str, run: dict[str, Any]) -> None:
        self._url = f"{folder}/{CHECKPOINT}"
        self._run = run
        self._stored = load_checkpoint(self._url, run)
        self.finished: dict[str, Any] = self._stored.state["finished"] if self._stored else {}  # summaries, by stage

    def restore_finished(self, reader: Reader) -> None:
        """Give the reader its weights, if they were saved at the end of a stage."""
        if self._stored and "stage" not in self._stored.state:
            self._stored.restore_weights(dict(reader.network.named_parameters()))
            self._stored = None

    def restore_stage(self, reader: Reader, optimizer: torch.optim.Optimizer) -> dict[str, Any] | None:
        """Put the first unfinished stage back where it was, and return its state, or None if it has saved nothing."""
        stored = self._stored
        self._stored = None  # held any longer, it would double the model's memory
        if not stored:
            return None
        stored.restore_weights(dict(reader.network.named_parameters()))
        stored.restore_optimizer(optimizer)
        stored.restore_random_states(reader.network.device)
        return stored.state["stage"]

    def save(
        self, reader: Reader, stage: dict[str, Any], optimizer: torch.optim.Optimizer, random: dict[str, Tensor]
    ) -> None:
        """Save in the middle of a stage, with the stage's state and that of the random generators."""
        state = {"run": self._run, "finished": self.finished, "stage": stage}
        save_checkpoint(self._url, state, dict(reader.network.named_parameters()), optimizer, random)

    def finish_stage(self, reader: Reader, name: str, summary: dict[str, Any]) -> None:
        """Save at the end of a stage. The next one starts a new optimizer, so none is stored."""
        self.finished[name] = summary
        state = {"run": self._run, "finished": self.finished}
        save_checkpoint(self._url, state, dict(reader.network.named_parameters()))


def remove_checkpoints(folder: str) -> None:
    """Remove a folder's checkpoint, once its reader is saved."""
    files.remove_file(f"{folder}/{CHECKPOINT}")
