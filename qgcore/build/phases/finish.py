"""Phase 5. Add up the commits, and write the manifest last."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain, islice
from typing import Any

from qgcore.build.commit_log import Commit
from qgcore.build.job import Job
from qgcore.build.phases import extraction, planning, selection, shards
from qgcore.corpus.reading import MANIFEST, read_manifest
from qgcore.corpus.schema import FORMAT_VERSION
from qgcore.errors import PivotQAError
from qgcore.storage import files
from qgcore.tally import Tally

_LISTED_TEMPLATES = 1000
WIKIPEDIA_LICENCE = "CC BY-SA 4.0"

# Writes a corpus's report and data card, given its folder and its manifest.
Describe = Callable[[str, dict[str, Any]], None]


def finish(job: Job, describe: Describe) -> None:
    store, url = job.store, f"{job.output}/{MANIFEST}"
    if files.exists(url):
        return
    (plan,), commits = store.commits(planning.PHASE), list(store.commits(shards.PHASE))
    if len(commits) != len(plan["shards"]):
        raise PivotQAError(f"{job.output}: {len(commits)} of {len(plan['shards'])} shards are done; run the job again")
    for commit in commits:  # a worker may have died between its commit and its publishing
        shards.publish(store, commit)

    tally = Tally()
    tally.counts["paragraphs"]["kept"] = 0
    if job.generation:
        tally.counts["pairs"]["kept"] = 0
    for commit in chain(store.commits(extraction.PHASE), store.commits(selection.PHASE), [plan], commits):
        tally.merge(commit)
    if job.previous:
        reuse = tally.counts["reuse"]
        reuse.update({"new": 0, "reused": 0, "dropped": job.previous.paragraphs - reuse["reused"]})
    else:
        tally.counts.pop("reuse", None)
    totals = tally.to_json()
    templates = totals["counts"].pop("unknown_templates", {})
    manifest = {
        "format_version": FORMAT_VERSION,
        "pivotqa": version("pivotqa"),
        "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
        **job.identity(),
        "previous": job.previous and asdict(job.previous),
        **_licence(job, any(commit["from_wikipedia"] for commit in commits)),
        "partial": extraction.damage(store),
        **totals,
        "unknown_templates": dict(islice(templates.items(), _LISTED_TEMPLATES)),
        "shard_size": plan["shard_size"],
        "shards": list(map(_entry, commits)),
    }
    describe(job.output, manifest)
    files.write_json(url, manifest)
    files.remove(store.url("staged"))  # the commit records stay, so that a late retry finds its step done


def restate_licence(job: Job, describe: Describe) -> None:
    """Of a finished corpus: naming a licence is no reason to generate again."""
    old = read_manifest(job.output)
    if job.extraction.licence and (new := old | _licence(job, old["from_wikipedia"])) != old:
        describe(job.output, new)
        files.write_json(f"{job.output}/{MANIFEST}", new)


def _entry(commit: Commit) -> dict[str, Any]:
    tables = {kind: file["entry"] for kind, file in commit["files"].items()}
    return {"name": commit["name"], **tables, **({"failed": commit["failed"]} if commit["failed"] else {})}


def _licence(job: Job, from_wikipedia: bool) -> dict[str, Any]:
    """Wikipedia's share-alike terms hold for its text whatever the user chooses for the rest."""
    inherited = [read_manifest(source.url)["licence"] for source in job.inputs if source.kind == "corpus"]
    licences = [WIKIPEDIA_LICENCE if from_wikipedia else None, job.extraction.licence, *inherited]
    return {"from_wikipedia": from_wikipedia, "licence": " and ".join(dict.fromkeys(filter(None, licences))) or None}
