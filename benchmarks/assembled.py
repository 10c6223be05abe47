"""The usual job, on the fastest int8 runtimes. This file loads without torch, as such a job would.

It marks an answer in its paragraph, has a T5 write the question in a pass of its own, and has a reader answer that
question from the whole paragraph. Questions are sorted by length, so there is little padding.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Encoding, Tokenizer

from benchmarks.measuring import cpu_seconds, peak_memory_mb
from qgcore.reader.settings import Windowing

_WRITING_BATCH_SIZES = (4, 8, 16, 32)
_READING_BATCH_SIZES = (1, 4, 16)
_WRITER_TOKENS = 512
_MARK = "<extra_id_0>"  # one token, as a trained writer's <hl> is

Logits = Callable[[list[list[int]]], np.ndarray]  # from rows of tokens to [rows, tokens, start and end]


class ModelFiles:
    """The paths of the converted models within their folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writer = f"{folder}/writer"
        self.writer_tokenizer = f"{folder}/writer.json"
        self.reader_tokenizer = f"{folder}/reader.json"
        self.onnx_reader = f"{folder}/reader.onnx"
        # CTranslate2 runs the reader's encoder, and NumPy its span head.
        self.encoder = f"{folder}/encoder"
        self.head = f"{folder}/head.safetensors"


class Pair(NamedTuple):
    """One of pivotqa's candidates."""

    context: str
    start: int
    end: int
    question: str


class Tuning(NamedTuple):
    """The job's fastest settings on this machine."""

    beams: int
    writing_batch_size: int
    reader_runtime: str
    reading_batch_size: int


class JobCost(NamedTuple):
    """The job's CPU time in each stage, and what it gave."""

    start_up_seconds: float
    reading_seconds: float
    writing_seconds: float
    peak_mb: int
    question_tokens: int
    answers: list[str]


class Writer:
    """A T5 in CTranslate2. It has no trained weights, so it writes questions as long as `pairs` have on average."""

    def __init__(self, models: ModelFiles, pairs: Sequence[Pair]) -> None:
        from ctranslate2 import Translator

        self._translator = Translator(models.writer, compute_type="int8", intra_threads=1)
        self._tokenizer = Tokenizer.from_file(models.writer_tokenizer)
        self._tokenizer.enable_truncation(_WRITER_TOKENS)
        self.question_tokens = round(np.mean([len(self._tokenizer.encode(pair.question)) for pair in pairs]))

    def write(self, pairs: Sequence[Pair], batch_size: int, beams: int) -> list[str]:
        """Write a question about each pair's answer."""
        marked = [f"{text[:start]}{_MARK}{text[start:end]}{_MARK}{text[end:]}" for text, start, end, _ in pairs]
        results = self._translator.translate_batch(
            [encoding.tokens for encoding in self._tokenizer.encode_batch(marked)],
            max_batch_size=batch_size,
            beam_size=beams,
            min_decoding_length=self.question_tokens,
            max_decoding_length=self.question_tokens,
        )
        return [self._tokenizer.decoder.decode(result.hypotheses[0]) for result in results]


class Reader:
    """The reader that pivotqa's verifier adapts, in one of the `RUNTIMES`. It reads no second window."""

    def __init__(self, models: ModelFiles, runtime: str) -> None:
        self._logits = RUNTIMES[runtime](models)
        self._tokenizer = Tokenizer.from_file(models.reader_tokenizer)
        self._tokenizer.enable_truncation(Windowing.length, strategy="only_second")

    def read(self, pairs: Sequence[Pair], batch_size: int) -> list[str]:
        """Answer each pair's question."""
        encodings = self._tokenizer.encode_batch([(pair.question, pair.context) for pair in pairs])
        order = np.argsort(list(map(len, encodings)))
        answers = [""] * len(pairs)
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            for index, logits in zip(batch, self._logits([encodings[index].ids for index in batch]), strict=True):
                answers[index] = _best_answer(logits, encodings[index], pairs[index].context)
        return answers


def _load_ctranslate2(models: ModelFiles) -> Logits:
    from ctranslate2 import Encoder

    encoder = Encoder(models.encoder, compute_type="int8", intra_threads=1)
    head = load_file(models.head)
    return lambda rows: np.array(encoder.forward_batch(rows).last_hidden_state) @ head["weight"].T + head["bias"]


def _load_onnxruntime(models: ModelFiles) -> Logits:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(models.onnx_reader, options, providers=["CPUExecutionProvider"])
    tokens_name, mask_name = (argument.name for argument in session.get_inputs())

    def logits(rows: list[list[int]]) -> np.ndarray:
        longest = max(map(len, rows))
        tokens = np.array([row + [-1] * (longest - len(row)) for row in rows])
        return session.run(None, {tokens_name: tokens.clip(0), mask_name: (tokens >= 0).astype(np.int64)})[0]

    return logits


RUNTIMES = {"ctranslate2": _load_ctranslate2, "onnxruntime": _load_onnxruntime}


def _best_answer(logits: np.ndarray, encoding: Encoding, context: str) -> str:
    in_context = np.flatnonzero([sequence == 1 for sequence in encoding.sequence_ids])
    first = in_context[logits[in_context, 0].argmax()]
    last = first + logits[first : in_context[-1] + 1, 1].argmax()
    return context[encoding.offsets[first][0] : encoding.offsets[last][1]]


def tune(models: ModelFiles, pairs: Sequence[Pair], beams: int) -> Tuning:
    """Find the fastest settings, by a trial on the pairs of middling length."""

    def middling(count: int) -> list[Pair]:
        return sorted(pairs, key=lambda pair: len(pair.context))[max(0, len(pairs) - count) // 2 :][:count]

    writer = Writer(models, pairs)
    writer.write(pairs[:1], 1, 1)  # warms up
    trial = middling(max(_WRITING_BATCH_SIZES))
    by_size = {size: cpu_seconds(partial(writer.write, trial, size, beams)) for size in _WRITING_BATCH_SIZES}

    trial = middling(max(_READING_BATCH_SIZES))
    by_setting = {}
    for runtime in RUNTIMES:
        reader = Reader(models, runtime)
        reader.read(trial[:1], 1)  # warms up
        for size in _READING_BATCH_SIZES:
            by_setting[runtime, size] = cpu_seconds(partial(reader.read, trial, size))
    return Tuning(beams, min(by_size, key=by_size.__getitem__), *min(by_setting, key=by_setting.__getitem__))


def run_job(models: ModelFiles, to_write: Sequence[Pair], to_read: Sequence[Pair], tuning: Tuning) -> JobCost:
    """Load the models, read the questions, and write as many as there are answers."""
    writer = Writer(models, to_write)
    reader = Reader(models, tuning.reader_runtime)
    start_up = time.process_time()
    answers = reader.read(to_read, tuning.reading_batch_size)
    reading = time.process_time() - start_up
    writing = cpu_seconds(partial(writer.write, to_write, tuning.writing_batch_size, tuning.beams))
    return JobCost(start_up, reading, writing, peak_memory_mb(), writer.question_tokens, answers)
