"""Whether a worker's memory grows with its input."""

import tempfile
from typing import Any

from benchmarks.one_core import generate, on_one_core, sample
from qgcore.errors import require_at_least
from qgcore.progress import log


def run(source: str, paragraphs: int) -> dict[str, Any]:
    require_at_least(1, paragraphs=paragraphs)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder, on_one_core():
        texts = sample(source, 10 * paragraphs, folder)
        log.info("running the job on %d paragraphs, and then on %d", paragraphs, len(texts))
        few, many = generate(texts[::10], f"{folder}/few", None), generate(texts, f"{folder}/many", None)
    return {
        "peak_memory_mb": {
            f"{paragraphs} paragraphs": round(few.peak_mb),
            f"{len(texts)} paragraphs": round(many.peak_mb),
        },
        "peak_memory_growth": round(many.peak_mb / few.peak_mb, 2),
        "kept_a_cpu_second": round((many.kept - few.kept) / (many.cpu_seconds - few.cpu_seconds), 2),
    }
