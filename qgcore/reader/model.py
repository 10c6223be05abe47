"""A BERT-style span model with its tokenizer: loading it, running it and saving it."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from qgcore.errors import InputError
from qgcore.reader.leakage import TrainingText
from qgcore.reader.settings import DEFAULT_ANSWER_TOKENS, ReadingSettings, Windowing
from qgcore.reader.windows import Window, collate, make_windows
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import READING, load_encoder, load_for_inference
from qgcore.runtime.inference_encoder import Adapter, first_position
from qgcore.runtime.model_folder import READER
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1


class Reader:
    """An extractive question-answering model.

    Without `trained`, a model that has no span head gets a fresh one. With `hardware`, it is laid out for inference
    there, with any `adapter` merged in, and can be neither trained nor saved.
    """

    def __init__(
        self, source: hub.ModelRef, *, trained: bool, hardware: Hardware | None = None, adapter: Adapter | None = None
    ) -> None:
        if hardware:
            encoder = load_for_inference(source, READING, hardware, adapter=adapter)
        else:
            encoder = load_encoder(source, READING)
        if trained and encoder.untrained:
            raise InputError(f"{source.name}: has not been trained to answer questions; train it with `reader train`")
        self.source = source
        self.network = encoder.network
        self.tokenizer = encoder.tokenizer
        self._saved_tokenizer = encoder.saved_tokenizer
        self.was_trained = not encoder.untrained
        self.training_text: TrainingText | None = None  # loaded only for training, since it may be large

        stored = _read_metadata(source)
        self.no_answer_threshold: float = stored.get("no_answer_threshold", 0.0)  # the margin that an answer needs
        self._has_own_limits = "windowing" in stored
        if self._has_own_limits:
            self.windowing = _parse_windowing(stored["windowing"], source)
        else:
            self.windowing = Windowing().resized(min(Windowing.length, self._max_window()))

    def configure(self, reading: ReadingSettings) -> None:
        """Set the limits for training or testing: those given, or else those stored, or else ones fit for real sets."""
        windowing = self.windowing
        if not self._has_own_limits:
            windowing = replace(windowing, question_tokens=None, answer_tokens=DEFAULT_ANSWER_TOKENS)
        if reading.window and reading.window != windowing.length:
            if reading.window > self._max_window():
                raise InputError(f"window is {reading.window}; give {self._max_window()} or less for this model")
            windowing = windowing.resized(reading.window)
        if reading.stride is not None:
            if reading.stride > windowing.length * 2 // 3:
                remedy = f"give {windowing.length * 2 // 3} or less for a window of {windowing.length}"
                raise InputError(f"stride is {reading.stride}; {remedy}")
            windowing = replace(windowing, overlap=reading.stride)
        if (reading.max_answer_tokens or 0) > windowing.length:
            remedy = f"give {windowing.length} or less, or a larger window"
            raise InputError(f"max_answer_tokens is {reading.max_answer_tokens}; {remedy}")
        answer_tokens = reading.max_answer_tokens or min(windowing.answer_tokens, windowing.length)
        self.windowing = replace(windowing, answer_tokens=answer_tokens)
        self._has_own_limits = True

    def make_windows(self, pairs: Sequence[tuple[str, str]]) -> list[Window]:
        """Cover the context of each (question, context) with this reader's windows."""
        return make_windows(self.tokenizer, pairs, self.windowing)

    def count_tokens(self, answers: Iterable[str]) -> list[int]:
        """Count each answer's tokens as it stands within a context, after a space."""
        texts = [f" {answer.strip()}" for answer in answers]
        return [len(encoding) for encoding in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def count_shortened(self, pairs: Iterable[tuple[str, str]]) -> int:
        """Count the (question, context) pairs whose question is too long to be read whole."""
        safe_bytes = (self.windowing.length - self.windowing.overlap) // 2  # a token has at least one byte
        suspects = [(question, context) for question, context in pairs if len(question.encode()) > safe_bytes]
        return sum(window.is_first and not window.has_whole_question for window in self.make_windows(suspects))

    def logits(self, batch: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """Score each token as the answer's start and as its end. Each is [windows, tokens], with -inf at padding."""
        inputs = self.collate(batch)
        return masked_logits(self.network(**inputs), inputs["attention_mask"])

    def collate(self, batch: Sequence[Window]) -> dict[str, Tensor]:
        """Lay windows out as the network's arguments."""
        with_types = getattr(self.network.config, "type_vocab_size", 0) > 1
        return collate(batch, self.network.config.pad_token_id or 0, with_types, self.network.device)

    def save(self, folder: str, training: dict[str, Any]) -> None:
        """Save in the layout that transformers loads. The metadata comes last, so a folder that has it is whole."""
        files.remove_file(f"{folder}/{READER.metadata}")
        if self.training_text:
            self.training_text.save(folder)
        with tempfile.TemporaryDirectory() as scratch:
            self.network.save_pretrained(scratch)
            self._saved_tokenizer.save_pretrained(scratch)
            # Nothing loads a folder that lacks its configuration.
            for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == "config.json"):
                files.write_bytes(f"{folder}/{path.name}", path.read_bytes())
        metadata = {
            "format_version": FORMAT_VERSION,
            "no_answer_threshold": self.no_answer_threshold,
            "windowing": asdict(self.windowing),
            "training": without_paths(training),
        }
        files.write_json(f"{folder}/{READER.metadata}", metadata)

    def _max_window(self) -> int:
        config = self.network.config
        return getattr(config, "max_position_embeddings", 512) - first_position(config)


def masked_logits(output: Any, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
    """Take the start and end logits out of a network's output, in float32 and with -inf at padding."""
    padding = attention_mask == 0
    start = output.start_logits.float().masked_fill(padding, -math.inf)
    end = output.end_logits.float().masked_fill(padding, -math.inf)
    return start, end


def without_paths(training: dict[str, Any]) -> dict[str, Any]:
    """Copy a summary of training, with each model under its public name."""
    public = dict(training)
    for key, value in training.items():
        if isinstance(value, dict):
            public[key] = without_paths(value)
        elif key in ("name", "model", "teacher") and value:
            public[key] = hub.public_name(value)
    return public


def _read_metadata(source: hub.ModelRef) -> dict[str, Any]:
    url = str(hub.fetch(source) / READER.metadata)
    return formats.check_version(text_files.read_json(url), FORMAT_VERSION, url) if files.exists(url) else {}


def _parse_windowing(stored: Any, source: hub.ModelRef) -> Windowing:
    try:
        return Windowing(**stored)
    except TypeError as error:
        raise InputError(f"{source.name}: its {READER.metadata} is damaged ({error}); copy the reader again") from error
