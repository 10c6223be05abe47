"""Phase 5. Prove that every shard is there and that the counts balance, and write the manifest last."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain, islice
from typing import Any

from qgcore.build import given_answers, previous
from qgcore.build.commit_log import STAGED, Commit
from qgcore.build.job import Job
from qgcore.build.phases import commit, extract, plan, select
from qgcore.corpus import shard_files
from qgcore.corpus.balance import imbalances
from qgcore.corpus.manifest import MANIFEST, Manifest, is_finished, read_manifest
from qgcore.counters import Counters
from qgcore.errors import PivotQAError
from qgcore.pairs.generation import fingerprints
from qgcore.storage import files

WIKIPEDIA_LICENCE = "CC BY-SA 4.0"

_LISTED_TEMPLATES = 1000

# Writes a corpus's report and data card, given its folder and its manifest.
Describe = Callable[[str, Manifest], None]


def finish(job: Job, describe: Describe) -> None:
    log = job.log
    if not is_finished(job.output):
        planned = log.require(plan.PHASE, plan.NAME)
        shards = log.require_all(commit.PHASE, plan.rows_by_shard(planned))
        _require_files(job, shards)
        manifest = _manifest(job, planned, shards)
        for imbalance in imbalances(manifest):
            raise PivotQAError(f"{job.output}: the job {imbalance}; run it again with --overwrite")
        log.require_claim()
        describe(job.output, manifest)
        log.require_claim()
        files.write_once(f"{job.output}/{MANIFEST}", files.json_bytes(manifest))
    log.require_claim()
    log.clear(STAGED)  # the commit records stay, so that a damaged shard can be made again alone


def restate_licence(job: Job, describe: Describe) -> None:
    """Of a finished corpus: naming a licence is no reason to generate again."""
    old = read_manifest(job.output)
    if job.extraction.licence and (new := old | _licence(job, old["from_wikipedia"])) != old:
        describe(job.output, new)
        files.write_json(f"{job.output}/{MANIFEST}", new)


def _require_files(job: Job, shards: list[Commit]) -> None:
    """Each has just been written or checked by a worker, so sizes suffice; reading them all here would take hours."""
    owners = {file: one for one in shards for file in shard_files.files_of(job.output, [commit.entry_of(one)])}
    for file in shard_files.not_as_listed(job.output, owners):
        commit.publish(job.log, owners[file])  # a worker may have died between its commit and this
        if damage := shard_files.first_damage([file]):
            raise PivotQAError(f"{damage.fault}; the same command makes it again")


def _manifest(job: Job, planned: Commit, shards: list[Commit]) -> Manifest:
    extracted, counters = extract.read_summary(job.log), Counters()
    paragraphs_read = extracted["rows"] + sum(extracted["counts"].get("paragraphs", {}).values())
    counters.counts["paragraphs"]["kept"] = 0
    if job.generation:
        counters.counts["pairs"]["kept"] = 0
    indexes = (index for index in previous.index_commits(job.log, job.previous) if "counts" in index)
    for record in chain([extracted], indexes, select.commits(job.log), [planned], shards):
        counters.merge(record)
    given_answers.settle(counters)
    if job.previous:
        reuse = counters.counts["reuse"]
        reuse.update({"new": 0, "reused": 0, "dropped": job.previous.paragraphs - reuse["reused"]})
    else:
        counters.counts.pop("reuse", None)
    totals = counters.to_json()
    templates = totals["counts"].pop("unknown_templates", {})
    return {
        "format_version": job.format_version,
        "pivotqa": version("pivotqa"),
        "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
        **job.identity(),
        "fingerprints": fingerprints(job.generation.recipe()) if job.generation else {},
        "previous": job.previous and asdict(job.previous),
        **_licence(job, any(shard["from_wikipedia"] for shard in shards)),
        "partial": extracted["partial"],
        "paragraphs_read": paragraphs_read,
        **totals,
        "unknown_templates": dict(islice(templates.items(), _LISTED_TEMPLATES)),
        "shard_size": planned["shard_size"],
        "shards": list(map(commit.entry_of, shards)),
    }


def _licence(job: Job, from_wikipedia: bool) -> dict[str, Any]:
    """Wikipedia's share-alike terms hold for its text whatever the user chooses for the rest."""
    inherited = [read_manifest(source.url)["licence"] for source in job.inputs if source.kind == "corpus"]
    licences = [WIKIPEDIA_LICENCE if from_wikipedia else None, job.extraction.licence, *inherited]
    return {"from_wikipedia": from_wikipedia, "licence": " and ".join(dict.fromkeys(filter(None, licences))) or None}
