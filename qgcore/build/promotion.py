"""The checks that a finished corpus must pass, and the pointer, latest.json, that then moves to it."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from qgcore.build.job import Job
from qgcore.build.settings import MIN_KEEP_RATE, RunChecks
from qgcore.corpus.manifest import LATEST_VERSION, Manifest, find_corpus, is_finished, read_latest, read_manifest
from qgcore.errors import PivotQAError
from qgcore.storage import files


def promote(job: Job) -> None:
    """Check the job's finished corpus, and point its latest.json at it. The pointer never moves to an older corpus."""
    manifest = read_manifest(job.output)
    require_passing(job, manifest, "see its report.html")
    url = job.checks.latest
    if not url:
        return
    corpus = job.output.removeprefix(posixpath.dirname(url) + "/")  # relative, so that the two can move together
    pointer = {"format_version": LATEST_VERSION, "corpus": corpus, "finished": manifest["finished"]}
    current = read_latest(url) if files.exists(url) else None
    if current is None or (current != pointer and current["finished"] <= manifest["finished"]):
        files.write_json(url, pointer)


def require_passing(job: Job, manifest: Manifest, remedy: str) -> None:
    """Raise an error that lists the checks which a corpus fails, if it fails any."""
    failures = list(failed_checks(manifest, job.checks, _baseline(job, manifest)))
    if failures:
        raise PivotQAError(f"{job.output}: fails its checks: {'; '.join(failures)}; {remedy}")


def failed_checks(manifest: Manifest, checks: RunChecks, baseline: Mapping[str, Any] | None) -> Iterator[str]:
    """Describe each check that a corpus fails. `baseline` has the `pairs` and `paragraphs` of the corpus before it.

    A corpus that a pointer will move to has default checks, so that its users never get an empty or collapsed one.
    """
    counts = manifest["counts"]
    pairs = counts.get("pairs", {})
    kept = pairs.get("kept", 0)
    keep_rate = kept / max(1, sum(pairs.values()))
    least_pairs = 1 if checks.least_pairs is None and checks.latest else checks.least_pairs
    least_keep_rate = MIN_KEEP_RATE if checks.least_keep_rate is None and checks.latest else checks.least_keep_rate
    if least_pairs and kept < least_pairs:
        yield f"{kept:,} pairs is under least_pairs ({least_pairs:,})"
    if least_keep_rate and pairs.keys() - {"kept"} and keep_rate < least_keep_rate:
        yield f"a keep rate of {keep_rate:.3f} is under least_keep_rate ({least_keep_rate})"
    if not baseline:
        return

    # Other scorers keep another share of the pairs, which says nothing about the input.
    unit = "paragraphs" if baseline["scorers_to_run"] else "pairs"
    before = baseline[unit]
    now = counts[unit]["kept"]
    change = f"going from {before:,} {unit} to {now:,}"
    if checks.most_change is not None:
        if abs(now - before) > checks.most_change * before:
            yield f"{change} is over most_change ({checks.most_change})"
    elif checks.latest and before and now <= before / 2:
        yield f"{change} loses half or more, which needs a most_change that allows it"


def _baseline(job: Job, manifest: Manifest) -> Mapping[str, Any] | None:
    """Find the sizes to compare a corpus with: those of the corpus that it reused, or else of the pointer's."""
    if manifest["previous"] or not (job.checks.latest and files.exists(job.checks.latest)):
        return manifest["previous"]
    folder = find_corpus(job.checks.latest)
    if not is_finished(folder):
        return None
    current = read_manifest(folder)
    if current["finished"] >= manifest["finished"]:  # it is this very corpus, or the pointer will not move
        return None
    sizes = {unit: current["counts"].get(unit, {}).get("kept", 0) for unit in ("pairs", "paragraphs")}
    return sizes | {"scorers_to_run": []}
