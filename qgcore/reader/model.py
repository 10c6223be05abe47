"""A BERT-style span model with its tokenizer: loading it, running it and saving it."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import AutoModelForQuestionAnswering

from qgcore.errors import InputError
from qgcore.reader import windows
from qgcore.reader.settings import Windowing
from qgcore.runtime.encoders import load_encoder
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1
METADATA = "reader.json"


def read_metadata(folder: str) -> dict[str, Any]:
    """Empty for a model that pivotqa did not train."""
    url = f"{folder}/{METADATA}"
    return formats.check_version(text_files.read_json(url), FORMAT_VERSION, url) if files.exists(url) else {}


class Reader:
    def __init__(self, source: hub.ModelRef, *, trained: bool) -> None:
        """With `trained`, a model that has no span head is refused; without, it gets a fresh one."""
        stored = read_metadata(str(hub.fetch(source)))
        self.no_answer_threshold: float = stored.get("no_answer_threshold", 0.0)  # the least margin of an answer
        encoder = load_encoder(source, AutoModelForQuestionAnswering, "reader")
        if trained and encoder.untrained:
            raise InputError(f"{source.name}: has not been trained to answer questions; train it with `reader train`")
        self.network, self._saved_tokenizer, self.tokenizer, _ = encoder
        positions = getattr(self.network.config, "max_position_embeddings", 512) - 2  # RoBERTa's start at 2
        self.windowing = replace(Windowing(), length=min(Windowing.length, positions))

    def cut(self, pairs: Sequence[tuple[str, str]]) -> list[windows.Window]:
        return windows.cut(self.tokenizer, pairs, self.windowing)

    def logits(self, batch: Sequence[windows.Window]) -> tuple[Tensor, Tensor]:
        """Of each token as the answer's start and as its end, [windows, tokens]; -inf at padding."""
        with_types = getattr(self.network.config, "type_vocab_size", 0) > 1
        inputs = windows.stack(batch, self._saved_tokenizer.pad_token_id, with_types, self.network.device)
        output, padding = self.network(**inputs), inputs["attention_mask"] == 0
        start, end = (x.float().masked_fill(padding, -float("inf")) for x in (output.start_logits, output.end_logits))
        return start, end

    def save(self, folder: str, training: dict[str, Any]) -> None:
        """In the layout that plain transformers loads. The metadata comes last, so a folder that has it is whole."""
        files.remove_file(f"{folder}/{METADATA}")
        with tempfile.TemporaryDirectory() as scratch:
            self.network.save_pretrained(scratch)
            self._saved_tokenizer.save_pretrained(scratch)
            # Nothing loads a folder that lacks its configuration.
            for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == "config.json"):
                files.write_bytes(f"{folder}/{path.name}", path.read_bytes())
        threshold = {"no_answer_threshold": self.no_answer_threshold} if self.no_answer_threshold else {}
        files.write_json(f"{folder}/{METADATA}", {"format_version": FORMAT_VERSION, **threshold, "training": training})
