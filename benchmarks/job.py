"""The speed and memory of the whole Beam job, beside the bare decoder and the same job on plain transformers."""

import tempfile
from statistics import fmean
from typing import Any

from benchmarks.generate import Workload, shipped_backbone
from benchmarks.measuring import apart, measure
from qgcore.corpus.manifest import read_manifest
from qgcore.corpus.shard_files import table_rows
from qgcore.errors import require_at_least
from qgcore.pivot import metadata
from qgcore.progress import log
from qgcore.runtime.threads import usable_cores

_PEER_QUESTIONS = 64  # for each core


def run(source: str, paragraphs: int) -> dict[str, Any]:
    """On the CPU. The job's rates include its start-up, and the peers' do not. Only one run is of full size."""
    require_at_least(100, paragraphs=paragraphs)
    cores = usable_cores()
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:

        def job(name: str, sample: int, workers: int, *options: str) -> dict[str, Any]:
            log.info("timing the job: %s", name)
            options += ("--sample", str(sample), "--workers", str(workers), "--device", "cpu")
            usage = measure("jobs", "generate", source, *options, "--output", f"{folder}/{name}")
            pairs = read_manifest(f"{folder}/{name}")["counts"]["pairs"]
            rates = {"questions": sum(pairs.values()), "kept": pairs["kept"]}
            found = {f"{unit}_per_second": round(count / usage.seconds, 2) for unit, count in rates.items()}
            return {"paragraphs": sample, **found, "peak_memory_mb": round(usage.peak_mb)}

        runs = {
            "unfiltered": job("unfiltered", paragraphs, cores, "--filters", "none"),
            "a_tenth": job("a_tenth", paragraphs // 10, cores, "--filters", "none"),
            "one_worker": job("one_worker", paragraphs // 10, 1, "--filters", "none"),
            "filtered": job("filtered", paragraphs // 10, cores),
        }
        tables = {table: list(table_rows(f"{folder}/a_tenth", table)) for table in ("paragraphs", "pairs")}
    log.info("timing the bare decoder, and plain transformers")
    texts, pairs = [row["text"] for row in tables["paragraphs"]], tables["pairs"]
    workloads = [Workload(shipped_backbone(), metadata.SHIPPED, texts[core::cores], 1, "cpu") for core in range(cores)]
    bare = sum(apart("ours:bare_decoder", *([workload] for workload in workloads)))
    mean = fmean(len(pair["context"]) for pair in pairs)
    pairs.sort(key=lambda pair: abs(len(pair["context"]) - mean))  # of typical length, so the peer pads next to nothing
    shares = [pairs[core * _PEER_QUESTIONS :][:_PEER_QUESTIONS] or pairs[:_PEER_QUESTIONS] for core in range(cores)]
    plain = sum(apart("peers:plain_job", *zip(workloads, shares, strict=True)))
    rate = {name: found["questions_per_second"] for name, found in runs.items()}
    return {
        "cores": cores,
        **runs,
        "bare_decoder_questions_per_second": round(bare, 2),
        "plain_transformers_questions_per_second": round(plain, 2),
        "share_of_bare_decoder": round(rate["unfiltered"] / bare, 2),
        "workers_over_threads": round(rate["a_tenth"] / rate["one_worker"], 2),
        "times_as_fast_as_plain_transformers": round(rate["filtered"] / plain, 2),  # it would keep the same share
        "peak_memory_growth": round(runs["unfiltered"]["peak_memory_mb"] / runs["a_tenth"]["peak_memory_mb"], 2),
    }
