"""The CPU time and the memory of the commands that write no questions, start-up included."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.measuring import measure_command
from qgcore.errors import InputError

Cost = dict[str, float]


def time_corpus_commands(corpus: str) -> dict[str, Cost]:
    """Time each command that reads a local corpus and runs no model."""
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        copy = shutil.copytree(corpus, f"{folder}/corpus")  # `report` writes into it
        costs = {name: _cost(name, copy) for name in ("status", "verify", "report")}
        for name, file in (("squad", "pairs.json"), ("jsonl", "pairs.jsonl"), ("csv", "pairs.csv")):
            costs[f"export {name}"] = _cost("export", copy, "--format", name, "--output", f"{folder}/{file}")
        costs["export beir"] = _cost(
            "export", copy, "--format", "beir", "--reader", "none", "--output", f"{folder}/beir"
        )
        options = ("--filters", "malformed,duplicate", "--workers", 1, "--output", f"{folder}/rescored")
        costs["rescore"] = _cost("rescore", copy, *options)
    return costs


def time_documents(documents: str) -> dict[str, Cost]:
    """Time `extract` on each file or folder within a folder."""
    if not Path(documents).is_dir():
        raise InputError(f"{documents}: is no folder; give one that holds a file or a folder of each format")
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        return {
            path.name: _cost("extract", path, "--workers", 1, "--output", f"{folder}/{path.name}")
            for path in sorted(Path(documents).iterdir())
        }


def _cost(*arguments: object) -> Cost:
    usage = measure_command("jobs", *arguments)
    return {"cpu_seconds": round(usage.cpu_seconds, 1), "peak_mb": round(usage.peak_mb)}
