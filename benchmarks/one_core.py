"""Running `generate` at its defaults, on one core and on given paragraphs."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import measure
from qgcore.corpus.manifest import read_manifest
from qgcore.corpus.shard_files import table_rows
from qgcore.errors import InputError, require_balance

_SHARD = 2000  # as in a large job. A small one would cut its paragraphs into shards too small to fill a batch


class Run(NamedTuple):
    kept: int
    cpu_seconds: float
    peak_mb: float


@contextmanager
def on_one_core() -> Iterator[None]:
    """Release b582bf1 takes a thread for each core that it may use, whatever OMP_NUM_THREADS says."""
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("this system cannot keep a process to one core; run this benchmark on Linux")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def sample(source: str, paragraphs: int, folder: str) -> list[str]:
    """Drawn once for all contenders, since releases differ in how they clean and sample."""
    measure("jobs", "extract", source, "--sample", paragraphs, "--output", f"{folder}/sample")
    texts = [row["text"] for row in table_rows(f"{folder}/sample", "paragraphs")]
    if len(texts) < paragraphs:
        raise InputError(f"{source}: has {len(texts)} paragraphs, and the benchmark needs {paragraphs}; give more")
    return texts


def generate(texts: Sequence[str], corpus: str, checkout: str | None) -> Run:
    source = Path(f"{corpus}.jsonl")
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    options = "--shard-size", _SHARD, "--workers", 1, "--device", "cpu"
    usage = measure("jobs", "generate", source, "--output", corpus, *options, checkout=checkout)
    counts = read_manifest(corpus)["counts"]
    require_balance(corpus, given=len(texts), taken=counts["paragraphs"]["kept"])
    return Run(counts["pairs"].get("kept", 0), usage.cpu_seconds, usage.peak_mb)
