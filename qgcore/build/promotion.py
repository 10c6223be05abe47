"""The checks that a finished corpus must pass, and the pointer that then moves to it."""

import posixpath
from collections.abc import Iterator
from typing import Any

from qgcore.build.job import Job
from qgcore.build.settings import RunChecks
from qgcore.corpus.manifest import LATEST_VERSION, read_latest, read_manifest
from qgcore.errors import PivotQAError
from qgcore.storage import files


def promote(job: Job) -> None:
    """Idempotent. The pointer never moves back to an older corpus, and is written only when it moves."""
    manifest, url = read_manifest(job.output), job.checks.latest
    if breaches := list(_breaches(manifest, job.checks)):
        raise PivotQAError(f"{job.output}: fails its checks: {'; '.join(breaches)}; see its report.html")
    if not url:
        return
    place = job.output.removeprefix(posixpath.dirname(url) + "/")  # so that the two can move together
    pointer = {"format_version": LATEST_VERSION, "corpus": place, "finished": manifest["finished"]}
    held = read_latest(url) if files.exists(url) else None
    if held is None or (held != pointer and held["finished"] <= manifest["finished"]):
        files.write_json(url, pointer)


def _breaches(manifest: dict[str, Any], checks: RunChecks) -> Iterator[str]:
    pairs = manifest["counts"].get("pairs", {})
    kept = pairs.get("kept", 0)
    if checks.least_pairs is not None and kept < checks.least_pairs:
        yield f"{kept:,} pairs is under least_pairs ({checks.least_pairs:,})"
    if checks.least_keep_rate is not None and (rate := kept / max(1, sum(pairs.values()))) < checks.least_keep_rate:
        yield f"a keep rate of {rate:.3f} is under least_keep_rate ({checks.least_keep_rate})"
    if checks.most_change is not None and (previous := manifest["previous"]):
        # Other scorers keep another share of the pairs, which says nothing about the input.
        unit = "paragraphs" if previous.get("scorers_to_run") else "pairs"
        before, now = previous[unit], manifest["counts"][unit]["kept"]
        if abs(now - before) > checks.most_change * before:
            yield f"going from {before:,} {unit} to {now:,} is over most_change ({checks.most_change})"
