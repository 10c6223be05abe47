"""Phase 5. Prove that every shard is there and that the counts balance, then write the report and the manifest."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from itertools import chain, islice
from typing import Any

from qgcore.build import given_answers, promotion
from qgcore.build.commit_log import SALVAGED, STAGED, Commit, CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import commit, extract, plan, reuse, select
from qgcore.corpus import shard_files
from qgcore.corpus.manifest import (
    DATA_CARD,
    FORMAT_VERSION,
    MANIFEST,
    REPORT,
    TABLES,
    Manifest,
    excluded_files,
    is_finished,
    read_manifest,
    read_stored_manifest,
    why_partial,
)
from qgcore.corpus.public_names import public_name, public_recipe, without_locations
from qgcore.corpus.verify import first_imbalance
from qgcore.counters import Counters
from qgcore.errors import InputError, PivotQAError
from qgcore.pairs.generation import fingerprints, is_verified
from qgcore.pairs.server import session, tokens
from qgcore.report import corpus as report
from qgcore.storage import files, parallel

WIKIPEDIA_LICENCE = "CC BY-SA 4.0"

_LISTED_TEMPLATES = 1000
_SHARD_FILE = re.compile(r"shard-\d{6,}\.parquet")


def has_finished(log: CommitLog) -> bool:
    """Tell whether the folder's manifest is this run's own, and not that of a corpus which the run is to replace."""
    with suppress(InputError):  # there is no manifest, or a damaged one
        return read_stored_manifest(log.folder).get("token") == log.token
    return False


def assemble(job: Job) -> Manifest | None:
    """Put every shard in its place, and return the corpus's manifest; or None if that is written already."""
    if has_finished(job.log):
        return None
    planned = job.log.require(plan.PHASE, plan.NAME)
    shards = job.log.require_all(commit.PHASE, plan.rows_by_shard(planned))
    manifest = _make_manifest(job, planned, shards)
    imbalance = first_imbalance(manifest)
    if imbalance:
        raise PivotQAError(f"{job.output}: the job {imbalance}; run it again into a new folder")
    if job.replaces:
        _replace_old_corpus(job, manifest, shards)
    _require_files(job, shards)
    return manifest


def write_report(job: Job, manifest: Manifest | None) -> Manifest | None:
    """Write the pages of a corpus that is about to be finished, and pass its manifest on."""
    if manifest:
        job.log.require_claim()
        report.write_report(job.output, manifest, job.report_gold)
    return manifest


def write_manifest(job: Job, manifest: Manifest | None) -> None:
    """Finish the corpus, and remove the staged files. The records stay, so that a damaged shard can be made again."""
    job.log.require_claim()
    if manifest:
        files.write_once(f"{job.output}/{MANIFEST}", files.json_bytes(manifest))
        job.log.require_claim()
    for folder in (STAGED, session.FOLDER, tokens.FOLDER):
        job.log.clear(folder)
    if job.salvaged:
        job.log.clear(SALVAGED)


def restate_licence(job: Job) -> None:
    """Give a finished corpus the job's licence, since naming one is no reason to generate again."""
    if not job.extraction.licence:
        return
    manifest = read_manifest(job.output)
    licence = _licence(job, manifest["from_wikipedia"])
    if licence == manifest["licence"]:
        return
    if manifest["format_version"] < FORMAT_VERSION:
        # Its pages have no seal, so they would pass for edited once their text differs. This gives them one.
        report.write_report(job.output, manifest, job.report_gold)
    report.write_report(job.output, manifest | {"licence": licence}, job.report_gold)
    files.write_json(f"{job.output}/{MANIFEST}", read_stored_manifest(job.output) | {"licence": licence})


def _replace_old_corpus(job: Job, manifest: Manifest, shards: list[Commit]) -> None:
    """Swap the staged shards for the old corpus's, once they are all there. The same command finishes a cut swap."""
    staged = {f"{STAGED}/{name}": entry["size"] for name, entry in files.listing(job.log.url(STAGED)).items()}
    for shard in shards:
        for table, file in shard["files"].items():
            if staged.get(file["staged"]) != file["entry"]["bytes"] and not commit.is_table_intact(job, shard, table):
                raise PivotQAError(f"{job.log.url(file['staged'])}: is missing; the same command makes it again")
    if is_finished(job.output) and not has_finished(job.log):
        promotion.require_passing(job, manifest, "the corpus that it was to replace is kept")
        job.log.require_claim()
        for name in (REPORT, DATA_CARD, MANIFEST):
            files.remove_file(f"{job.output}/{name}")

    job.log.require_claim()
    parallel.thread_map(partial(commit.publish, job.log), shards)
    listed = {file.url for file in shard_files.files_of(job.output, manifest["shards"])}
    for table in TABLES:
        names = filter(_SHARD_FILE.fullmatch, files.list_names(f"{job.output}/{table}"))
        parallel.thread_map(files.remove_file, {f"{job.output}/{table}/{name}" for name in names} - listed)


def _require_files(job: Job, shards: list[Commit]) -> None:
    """Check the shards' files by their sizes. Workers have just checked their content, which here would take hours."""
    owners = {file: shard for shard in shards for file in shard_files.files_of(job.output, [commit.entry_of(shard)])}
    for file in shard_files.not_as_listed(job.output, owners):
        commit.publish(job.log, owners[file])  # a worker may have died between its commit and this
        damage = shard_files.first_damage([file])
        if damage:
            raise PivotQAError(f"{damage.fault}; the same command makes it again")


def _make_manifest(job: Job, planned: Commit, shards: list[Commit]) -> Manifest:
    """Build the manifest from the job and the records of all of its steps."""
    extracted = extract.read_summary(job.log)
    totals = _add_up(job, chain([extracted], reuse.index_commits(job), select.commits(job.log), [planned], shards))
    templates = totals["counts"].pop("unknown_templates", {})
    from_wikipedia = any(shard["from_wikipedia"] for shard in shards)
    identity = job.identity()
    locations = [source.folder or source.url for source in job.inputs] + [corpus.url for corpus in job.reused]
    return {
        "format_version": FORMAT_VERSION,
        "pivotqa": version("pivotqa"),
        "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
        "token": job.token,
        **identity,
        "recipe": public_recipe(identity["recipe"]),
        "fingerprints": fingerprints(identity["recipe"]["generation"]) if job.generation else {},
        "purpose": job.generation and job.generation.selection.purpose,
        "verified": is_verified(identity["recipe"]) and "nothing" not in totals["counts"].get("foreign_checked_by", ()),
        "previous": job.previous and job.previous.describe(),
        "salvaged": job.salvaged and job.salvaged.describe(),
        "from_wikipedia": from_wikipedia,
        "licence": _licence(job, from_wikipedia),
        "partial": without_locations(extracted["partial"], locations),
        "partial_input": _why_input_is_partial(job),
        "excluded_by_inputs": _excluded_by_inputs(job),
        "paragraphs_read": extracted["rows"] + sum(extracted["counts"].get("paragraphs", {}).values()),
        "counts": totals["counts"],
        "examples": without_locations(totals["examples"], locations),
        "documents": report.most_doubtful(extracted["documents"]),
        "unknown_templates": dict(islice(templates.items(), _LISTED_TEMPLATES)),
        "shard_size": planned["shard_size"],
        "shards": list(map(commit.entry_of, shards)),
    }


def _add_up(job: Job, records: Iterable[Commit]) -> dict[str, Any]:
    """Sum the counts and examples of all steps. The outcomes that readers of a manifest rely on are there even at 0."""
    counters = Counters()
    counters.counts["paragraphs"]["kept"] = 0
    if job.generation:
        counters.counts["pairs"]["kept"] = 0
    for record in records:
        counters.merge(record)
    given_answers.count_left_out(counters)
    if job.reused:
        counters.counts["reuse"].update(dict.fromkeys(("new", "reused", "dropped"), 0))
    else:
        counters.counts.pop("reuse", None)
    return counters.to_json()


def _why_input_is_partial(job: Job) -> str | None:
    """Tell why a corpus among the inputs lacks passages. It is recorded here, as that corpus may be deleted."""
    for source in job.inputs:
        reason = why_partial(source.url) if source.kind == "corpus" else None
        if reason:
            return f"was built from {public_name(source.url)}, which {reason}"
    return None


def _excluded_by_inputs(job: Job) -> dict[str, str]:
    """Collect what the corpora among the inputs excluded, so that an export's collection cannot bring it back."""
    manifests = [read_manifest(source.url) for source in job.inputs if source.kind == "corpus"]
    return {digest: name for manifest in manifests for digest, name in excluded_files(manifest).items()}


def _licence(job: Job, from_wikipedia: bool) -> str | None:
    """Name the corpus's licence. Wikipedia's terms hold for its text, whatever the user chooses for the rest."""
    inherited = [read_manifest(source.url)["licence"] for source in job.inputs if source.kind == "corpus"]
    licences = [WIKIPEDIA_LICENCE if from_wikipedia else None, job.extraction.licence, *inherited]
    return " and ".join(dict.fromkeys(filter(None, licences))) or None
