"""Kept pairs a CPU second: of this code, of an earlier release, and of a job assembled from other tools."""

import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.baselines.assembled import Models, Pair
from benchmarks.measuring import apart
from benchmarks.one_core import Run, generate, on_one_core, sample
from qgcore.corpus.manifest import read_manifest
from qgcore.corpus.shard_files import table_rows
from qgcore.errors import InputError, require_at_least
from qgcore.metrics.answers import answer_tokens
from qgcore.pairs.filters.wording import GIVEN_AWAY, MALFORMED, UNUSABLE_REASONS
from qgcore.pivot import metadata
from qgcore.pivot.settings import SHIPPED_BEAMS
from qgcore.progress import log
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage import formats, hub

_USUAL_BEAMS = 4  # of T5 question generators
_PEER_LIBRARIES = ("ctranslate2", "onnx", "onnxruntime")
_NOT_WORTH_READING = {*UNUSABLE_REASONS, *MALFORMED.reasons, *GIVEN_AWAY.reasons}


def compare(source: str, paragraphs: int, release: str) -> dict[str, Any]:
    require_at_least(4, paragraphs=paragraphs)
    if not Path(release, "jobs", "__main__.py").exists():
        raise InputError(f"{release}: is no checkout of pivotqa; make one with `git worktree add DIR b582bf1`")
    if missing := [name for name in _PEER_LIBRARIES if find_spec(name) is None]:
        raise InputError(f"the assembled job needs {missing[0]}; install pivotqa with its 'bench' extra")
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder, on_one_core():
        texts = sample(source, paragraphs, folder)
        log.info("timing this code")
        ours = _rates(texts, corpus := f"{folder}/ours", None)
        log.info("timing the release")
        theirs = _rates(texts, f"{folder}/release", release)
        kept, rejected = (list(table_rows(corpus, table)) for table in ("pairs", "rejected"))
        (precision,) = read_manifest(corpus)["shards"][0]["precision"]
        log.info("timing the assembled job")
        peer = assembled_rates(_converted_models(), kept, rejected)
    ours |= {
        "hardware": precision,
        "beams": SHIPPED_BEAMS,
        "candidates": len(kept) + len(rejected),
        "expected_precision": round(fmean(row["scores"]["quality"] for row in kept), 3),
    }
    others = {"release": theirs} | {f"assembled, {beams}": rates for beams, rates in peer["by_beams"].items()}
    ratios = {
        name: {
            kind: round(rate / other["kept_a_cpu_second"][kind], 2) for kind, rate in ours["kept_a_cpu_second"].items()
        }
        for name, other in others.items()
    }
    found = {"pivotqa": ours, "release": theirs, "assembled": peer}
    return {"paragraphs": len(texts), **found, "times_as_fast_as": ratios}


def _rates(texts: Sequence[str], corpus: str, checkout: str | None) -> dict[str, Any]:
    """Start-up is a job of one paragraph. It runs twice, since the first may download models and compile modules."""
    shortest = [min(texts, key=len)]
    before = generate(shortest, f"{corpus}-before", checkout)
    whole = generate(texts, corpus, checkout)
    start_up = min(before, generate(shortest, f"{corpus}-after", checkout), key=lambda run: run.cpu_seconds)
    if whole.kept <= start_up.kept or whole.cpu_seconds <= start_up.cpu_seconds:
        raise InputError("the job is too small to tell from its start-up; give more paragraphs of English prose")
    return _summary(whole, start_up)


def _summary(whole: Run, start_up: Run) -> dict[str, Any]:
    steady = (whole.kept - start_up.kept) / (whole.cpu_seconds - start_up.cpu_seconds)
    return {
        "kept": whole.kept,
        "kept_a_cpu_second": {"steady": round(steady, 2), "with_start_up": round(whole.kept / whole.cpu_seconds, 2)},
        "start_up_seconds": round(start_up.cpu_seconds, 1),
        "peak_memory_mb": round(whole.peak_mb),
    }


def _converted_models() -> Models:
    """Kept for the next run."""
    backbone, verifier = metadata.read_metadata(metadata.SHIPPED).backbone, hub.pin(DEFAULT_VERIFIER)
    assert backbone is not None
    key = formats.digest([backbone.revision, verifier.revision, *map(version, _PEER_LIBRARIES)])
    if not (folder := hub.cache_folder() / f"bench-{key[:16]}").exists():
        log.info("converting its models, once, into %s", folder)
        apart("converting:assemble", (str(hub.fetch(backbone)), str(hub.fetch(verifier)), folder))
    return Models(folder)


def assembled_rates(
    models: Models, kept: Sequence[dict[str, Any]], rejected: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """It is given our candidates' answers free, reads our questions, and is credited with the pairs that we kept."""
    written = [_pair(row) for row in (*kept, *rejected)]
    read = [_pair(row) for row in (*kept, *rejected) if row.get("reason") not in _NOT_WORTH_READING]
    (tuning,) = apart("assembled:tune", (models, written, sorted({_USUAL_BEAMS, SHIPPED_BEAMS})))
    (spent,) = apart("assembled:job", (models, written, read, tuning))  # so that its peak is not the trial's
    by_beams = {}
    for beams, writing in spent["writing"].items():
        whole = Run(len(kept), spent["start_up"] + writing + spent["reading"], spent["peak_mb"][beams])
        by_beams[f"{beams} beams"] = _summary(whole, Run(0, spent["start_up"], 0)) | {
            "batch_size": tuning.writing_batches[beams],
            "questions_a_cpu_second": round(len(written) / writing, 2),
        }
    agreed = [
        answer_tokens(answer) == answer_tokens(row["answers"]["text"][0])
        for answer, row in zip(spent["answers"], kept, strict=False)
    ]
    reader = {
        "runtime": tuning.runtime,
        "batch_size": tuning.reading_batch,
        "questions_a_cpu_second": round(len(read) / spent["reading"], 2),
        "share_of_kept_answers_found": round(fmean(agreed), 2),  # shows that the conversion has not broken it
    }
    return {"question_tokens": spent["steps"], "reader": reader, "by_beams": by_beams}


def _pair(row: dict[str, Any]) -> Pair:
    (text,), (start,) = row["answers"]["text"], row["answers"]["answer_start"]
    return Pair(row["context"], start, start + len(text), row["question"])
