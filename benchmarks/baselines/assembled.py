"""The usual job, on the fastest int8 runtimes. This file loads without torch, as such a job would.

It marks an answer in its paragraph, has a T5 write the question in a pass of its own, and has a reader answer that
question from the whole paragraph. Questions are sorted by length, so there is little padding.
"""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Encoding, Tokenizer

from benchmarks.measuring import cpu_seconds, own_peak_mb
from qgcore.reader.settings import Windowing

_WRITING_BATCHES, _READING_BATCHES = (4, 8, 16, 32), (1, 4, 16)
_WRITER_TOKENS = 512
_MARK = "<extra_id_0>"  # one token, as a trained writer's <hl> is


class Models:
    """The converted models' files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writer, self.writer_tokenizer = f"{folder}/writer", f"{folder}/writer.json"
        self.onnx, self.reader_tokenizer = f"{folder}/reader.onnx", f"{folder}/reader.json"
        self.encoder, self.head = f"{folder}/encoder", f"{folder}/head.safetensors"  # the reader, for CTranslate2


class Pair(NamedTuple):
    context: str
    start: int
    end: int
    question: str


class Tuning(NamedTuple):
    writing_batches: dict[int, int]  # by beams
    runtime: str  # the reader's
    reading_batch: int


class Writer:
    def __init__(self, models: Models, pairs: Sequence[Pair]) -> None:
        """It has no trained weights, so it is made to write questions as long as those of `pairs` are on average."""
        from ctranslate2 import Translator

        self._translator = Translator(models.writer, compute_type="int8", intra_threads=1)
        self._tokenizer = Tokenizer.from_file(models.writer_tokenizer)
        self._tokenizer.enable_truncation(_WRITER_TOKENS)
        self.steps = round(np.mean([len(self._tokenizer.encode(pair.question)) for pair in pairs]))  # with the end mark

    def write(self, pairs: Sequence[Pair], batch_size: int, beams: int) -> list[str]:
        marked = [f"{text[:start]}{_MARK}{text[start:end]}{_MARK}{text[end:]}" for text, start, end, _ in pairs]
        found = self._translator.translate_batch(
            [encoding.tokens for encoding in self._tokenizer.encode_batch(marked)],
            max_batch_size=batch_size,
            beam_size=beams,
            min_decoding_length=self.steps,
            max_decoding_length=self.steps,
        )
        return [self._tokenizer.decoder.decode(one.hypotheses[0]) for one in found]


class Reader:
    def __init__(self, models: Models, runtime: str) -> None:
        self._logits = RUNTIMES[runtime](models)
        self._tokenizer = Tokenizer.from_file(models.reader_tokenizer)
        self._tokenizer.enable_truncation(Windowing.length, strategy="only_second")  # it reads no second window

    def read(self, pairs: Sequence[Pair], batch_size: int) -> list[str]:
        encodings = self._tokenizer.encode_batch([(pair.question, pair.context) for pair in pairs])
        order, answers = np.argsort(list(map(len, encodings))), [""] * len(pairs)
        for at in range(0, len(order), batch_size):
            own = order[at : at + batch_size]
            for index, logits in zip(own, self._logits([encodings[one].ids for one in own]), strict=True):
                answers[index] = _answer(logits, encodings[index], pairs[index].context)
        return answers


Logits = Callable[[list[list[int]]], np.ndarray]  # from rows of tokens to [rows, tokens, start and end]


def _ctranslate2(models: Models) -> Logits:
    from ctranslate2 import Encoder

    encoder, head = Encoder(models.encoder, compute_type="int8", intra_threads=1), load_file(models.head)
    return lambda rows: np.array(encoder.forward_batch(rows).last_hidden_state) @ head["weight"].T + head["bias"]


def _onnxruntime(models: Models) -> Logits:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(models.onnx, options, providers=["CPUExecutionProvider"])

    def logits(rows: list[list[int]]) -> np.ndarray:
        longest = max(map(len, rows))
        tokens = np.array([row + [-1] * (longest - len(row)) for row in rows])
        return session.run(None, {"tokens": tokens.clip(0), "real": (tokens >= 0).astype(np.int64)})[0]

    return logits


RUNTIMES = {"ctranslate2": _ctranslate2, "onnxruntime": _onnxruntime}


def _answer(logits: np.ndarray, encoding: Encoding, context: str) -> str:
    inside = np.flatnonzero([part == 1 for part in encoding.sequence_ids])
    first = inside[logits[inside, 0].argmax()]
    last = first + logits[first : inside[-1] + 1, 1].argmax()
    return context[encoding.offsets[first][0] : encoding.offsets[last][1]]


def tune(models: Models, pairs: Sequence[Pair], beams: Sequence[int]) -> Tuning:
    """The fastest settings, by a trial on the pairs of middling length."""

    def middling(count: int) -> list[Pair]:
        return sorted(pairs, key=lambda pair: len(pair.context))[max(0, len(pairs) - count) // 2 :][:count]

    writer, reader = Writer(models, pairs), cache(partial(Reader, models))
    writer.write(pairs[:1], 1, 1)  # warms up

    def writing(width: int, size: int) -> float:
        some = middling(max(_WRITING_BATCHES))
        return cpu_seconds(lambda: writer.write(some, size, width))

    def reading(setting: tuple[str, int]) -> float:
        own, some = reader(setting[0]), middling(max(_READING_BATCHES))
        own.read(some[:1], 1)
        return cpu_seconds(lambda: own.read(some, setting[1]))

    sizes = {width: min(_WRITING_BATCHES, key=partial(writing, width)) for width in beams}
    return Tuning(sizes, *min(((runtime, size) for runtime in RUNTIMES for size in _READING_BATCHES), key=reading))


def job(models: Models, written: Sequence[Pair], read: Sequence[Pair], tuning: Tuning) -> dict[str, Any]:
    """Its CPU seconds in each stage. It writes once for each number of beams, the fewest first, and reads once."""
    writer, reader = Writer(models, written), Reader(models, tuning.runtime)
    start_up = time.process_time()
    answers = reader.read(read, tuning.reading_batch)
    reading, writing, peaks = time.process_time() - start_up, {}, {}
    for beams, size in sorted(tuning.writing_batches.items()):
        writing[beams], peaks[beams] = cpu_seconds(partial(writer.write, written, size, beams)), own_peak_mb()
    seconds = {"start_up": start_up, "reading": reading, "writing": writing}
    return seconds | {"peak_mb": peaks, "steps": writer.steps, "answers": answers}
