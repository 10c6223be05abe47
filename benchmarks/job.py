"""The whole of `pivotqa generate` on one core: its speed beside a job assembled from other tools, and its memory."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks import assembled
from benchmarks.measuring import in_new_process, measure_command, require_packages
from qgcore.corpus.manifest import read_manifest
from qgcore.corpus.shard_files import table_rows
from qgcore.errors import InputError, require_at_least, require_balance, require_one_of
from qgcore.metrics.answers import answer_tokens
from qgcore.pairs.filters.wording import GIVEN_AWAY, MALFORMED, UNUSABLE_REASONS
from qgcore.pivot import metadata
from qgcore.progress import log
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage import formats, hub

_SHARD_SIZE = 2000  # as in a large job. A small one would cut its paragraphs into shards too small to fill a batch
_PEER_PACKAGES = ("ctranslate2", "onnx", "onnxruntime")
_NOT_WORTH_READING = {*UNUSABLE_REASONS, *MALFORMED.reasons, *GIVEN_AWAY.reasons}

Row = dict[str, Any]


class Run(NamedTuple):
    """The yield and the cost of one job."""

    kept: int
    cpu_seconds: float
    peak_mb: float


def compare_speed(source: str, paragraphs: int = 100, model: str = hub.SHIPPED_NAME) -> dict[str, Any]:
    """Measure a shipped generator's kept pairs a CPU second, beside a job on CTranslate2 and ONNX Runtime."""
    require_one_of(tuple(metadata.SHIPPED_FOLDERS), model=model)
    require_at_least(4, paragraphs=paragraphs)
    require_packages(*_PEER_PACKAGES)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder, _on_one_core():
        texts = sample_paragraphs(source, paragraphs, folder)
        corpus = f"{folder}/corpus"
        log.info("timing pivotqa")
        ours = time_pivotqa(texts, corpus, model)
        kept = list(table_rows(corpus, "pairs"))
        rejected = list(table_rows(corpus, "rejected"))
        manifest = read_manifest(corpus)
        (hardware,) = manifest["shards"][0]["precision"]
        beams = manifest["recipe"]["generation"]["beams"]
        log.info("timing the assembled job")
        peer = _time_assembled(_converted_models(model), kept, rejected, beams)
    ours |= {
        "hardware": hardware,
        "beams": beams,
        "candidates": len(kept) + len(rejected),
        "expected_precision": round(fmean(row["scores"]["quality"] for row in kept), 3),
    }
    peer_rates = peer["kept_a_cpu_second"]
    ratios = {kind: round(rate / peer_rates[kind], 2) for kind, rate in ours["kept_a_cpu_second"].items()}
    return {"paragraphs": len(texts), "pivotqa": ours, "assembled": peer, "times_as_fast": ratios}


def measure_memory(source: str, paragraphs: int = 100) -> dict[str, Any]:
    """Measure a worker's peak memory at the defaults, over so many paragraphs and over ten times as many."""
    require_at_least(1, paragraphs=paragraphs)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder, _on_one_core():
        texts = sample_paragraphs(source, 10 * paragraphs, folder)
        log.info("running the job on %d paragraphs, and then on %d", paragraphs, len(texts))
        small = run_job(texts[::10], f"{folder}/small")
        large = run_job(texts, f"{folder}/large")
    return {
        "peak_memory_mb": {
            f"{paragraphs} paragraphs": round(small.peak_mb),
            f"{len(texts)} paragraphs": round(large.peak_mb),
        },
        "peak_memory_growth": round(large.peak_mb / small.peak_mb, 2),
    }


@contextmanager
def _on_one_core() -> Iterator[None]:
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("this system cannot keep a process to one core; run this benchmark on Linux")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def sample_paragraphs(source: str, count: int, folder: str) -> list[str]:
    """Draw paragraphs from any input, so that extraction is no part of what is timed."""
    measure_command("jobs", "extract", source, "--sample", count, "--output", f"{folder}/sample")
    texts = [row["text"] for row in table_rows(f"{folder}/sample", "paragraphs")]
    if len(texts) < count:
        raise InputError(f"{source}: has {len(texts)} paragraphs, and the benchmark needs {count}; give more")
    return texts


def run_job(texts: Sequence[str], corpus: str, model: str = hub.SHIPPED_NAME) -> Run:
    """Run `generate` at its defaults on these paragraphs, with one worker."""
    source = Path(f"{corpus}.jsonl")
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    options = ["--model", model, "--shard-size", _SHARD_SIZE, "--workers", 1, "--device", "cpu"]
    usage = measure_command("jobs", "generate", source, "--output", corpus, *options)
    counts = read_manifest(corpus)["counts"]
    require_balance(corpus, given=len(texts), taken=counts["paragraphs"]["kept"])
    return Run(counts["pairs"].get("kept", 0), usage.cpu_seconds, usage.peak_mb)


def time_pivotqa(texts: Sequence[str], corpus: str, model: str) -> dict[str, Any]:
    """Time the job. Its start-up is a job of one paragraph, run twice, since the first may download and compile."""
    shortest = [min(texts, key=len)]
    before = run_job(shortest, f"{corpus}-before", model)
    whole = run_job(texts, corpus, model)
    after = run_job(shortest, f"{corpus}-after", model)
    start_up = min(before, after, key=lambda run: run.cpu_seconds)
    if whole.kept <= start_up.kept or whole.cpu_seconds <= start_up.cpu_seconds:
        raise InputError("the job is too small to tell from its start-up; give more paragraphs of English prose")
    return _summarise(whole, start_up)


def _summarise(whole: Run, start_up: Run) -> dict[str, Any]:
    steady = (whole.kept - start_up.kept) / (whole.cpu_seconds - start_up.cpu_seconds)
    return {
        "kept": whole.kept,
        "kept_a_cpu_second": {"steady": round(steady, 2), "with_start_up": round(whole.kept / whole.cpu_seconds, 2)},
        "start_up_seconds": round(start_up.cpu_seconds, 1),
        "peak_memory_mb": round(whole.peak_mb),
    }


def _converted_models(model: str) -> assembled.ModelFiles:
    """Convert the assembled job's models, unless an earlier run left them in the cache."""
    from benchmarks.convert_models import convert_all  # torch would raise the peak memory of each later child

    backbone = metadata.read_metadata(metadata.SHIPPED_FOLDERS[model]).backbone
    assert backbone is not None
    verifier = hub.pin(DEFAULT_VERIFIER)
    key = formats.digest([backbone.revision, verifier.revision, *map(version, _PEER_PACKAGES)])
    folder = hub.cache_folder() / f"bench-{key}"
    if not folder.exists():
        log.info("converting its models, once, into %s", folder)
        in_new_process(convert_all, str(hub.fetch(backbone)), str(hub.fetch(verifier)), folder)
    return assembled.ModelFiles(folder)


def _time_assembled(models: assembled.ModelFiles, kept: list[Row], rejected: list[Row], beams: int) -> dict[str, Any]:
    """Time the peer. It gets our candidates' answers free, reads our questions, and is credited with our kept pairs."""
    to_write = [_as_pair(row) for row in kept + rejected]
    to_read = [_as_pair(row) for row in kept + rejected if row.get("reason") not in _NOT_WORTH_READING]
    # The trial has a process of its own, so that its peak memory is not the job's.
    tuning = in_new_process(assembled.tune, models, to_write, beams)
    cost = in_new_process(assembled.run_job, models, to_write, to_read, tuning)
    whole = Run(len(kept), cost.start_up_seconds + cost.writing_seconds + cost.reading_seconds, cost.peak_mb)
    writer = {
        "batch_size": tuning.writing_batch_size,
        "question_tokens": cost.question_tokens,
        "questions_a_cpu_second": round(len(to_write) / cost.writing_seconds, 2),
    }
    agreements = [
        answer_tokens(answer) == answer_tokens(row["answers"]["text"][0])
        for answer, row in zip(cost.answers, kept, strict=False)
    ]
    reader = {
        "runtime": tuning.reader_runtime,
        "batch_size": tuning.reading_batch_size,
        "questions_a_cpu_second": round(len(to_read) / cost.reading_seconds, 2),
        "share_of_kept_answers_found": round(fmean(agreements), 2),  # shows that the conversion has not broken it
    }
    return _summarise(whole, Run(0, cost.start_up_seconds, 0)) | {"writer": writer, "reader": reader}


def _as_pair(row: Row) -> assembled.Pair:
    start = row["answers"]["answer_start"][0]
    return assembled.Pair(row["context"], start, start + len(row["answers"]["text"][0]), row["question"])
