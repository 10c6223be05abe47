"""Phase 5. Add up the commits, and write the manifest last."""

from importlib.metadata import version
from itertools import chain, islice

from qgcore import files
from qgcore.corpus import extraction, planning, selection, shards
from qgcore.corpus.job import Job
from qgcore.corpus.reading import MANIFEST
from qgcore.corpus.schema import FORMAT_VERSION
from qgcore.errors import PivotQAError
from qgcore.tally import Tally

_LISTED_TEMPLATES = 1000


def finish(job: Job) -> None:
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
    totals = tally.to_json()
    templates = totals["counts"].pop("unknown_templates", {})
    manifest = {
        "format_version": FORMAT_VERSION,
        "pivotqa": version("pivotqa"),
        **job.identity(),
        "partial": extraction.damage(store),
        **totals,
        "unknown_templates": dict(islice(templates.items(), _LISTED_TEMPLATES)),
        "shard_size": plan["shard_size"],
        "shards": [{"name": c["name"], **{kind: file["entry"] for kind, file in c["files"].items()}} for c in commits],
    }
    files.write_json(url, manifest)
    files.remove(store.url("staged"))  # the commit records stay, so that a late retry finds its step done
