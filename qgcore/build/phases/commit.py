"""The end of phase 4. Judge a shard's candidates, commit its tables, and move them to their places.

A job that replaces another corpus leaves its tables staged, for `finish` to move once they are all there.
"""

import hashlib
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from qgcore.build.commit_log import SHARDS, Commit, CommitLog
from qgcore.build.job import Job
from qgcore.build.phases.generate import ShardContent
from qgcore.build.phases.plan import Shard
from qgcore.corpus import shard_files
from qgcore.corpus.manifest import ShardEntry
from qgcore.counters import Counters
from qgcore.errors import require_balance
from qgcore.metrics.language import is_foreign
from qgcore.pairs.filters.foreign import FOREIGN, checked_by
from qgcore.pairs.filters.selection import Selection
from qgcore.pairs.server import session
from qgcore.pairs.stored import pair_tables
from qgcore.storage import files, parquet

PHASE = SHARDS

_WIKIPEDIA_URL = r"^https?://[\w.-]+\.wikipedia\.org/"


def commit_shard(job: Job, content: ShardContent) -> Commit:
    """Stage a shard's tables and commit them. Return the record that counts, which may be another attempt's."""
    shard = content.shard
    counters = Counters()
    tables = {"paragraphs": content.paragraphs}
    counters.add("paragraphs", "kept", len(content.paragraphs))
    if job.generation:
        tables |= judged_tables(content, job.generation.selection, counters)
        counters.merge(content.spent.to_json())
        counters.add("answers", "asked", sum(map(len, content.answers.values())))
        counters.add("language", "not_english", sum(map(is_foreign, content.paragraphs["text"].to_pylist())))
        counters.add("reuse", "reused" if shard.sources else "new", len(content.paragraphs))
        require_balance(f"{job.output}: {shard.name}", planned=shard.rows, judged=counters.counts["coverage"].total())
    is_from_wikipedia = pc.match_substring_regex(content.paragraphs["url"], _WIKIPEDIA_URL)
    record = {
        "name": shard.name,
        "span": [shard.start, shard.stop],
        "failed": list(content.failed),
        "precision": sorted(content.precisions),
        "from_wikipedia": bool(pc.any(is_from_wikipedia).as_py()),
        # A table without rows gets no file, since some loaders fail on one.
        "files": {
            name: _stage(job.log, f"{name}/{shard.name}.parquet", table) for name, table in tables.items() if len(table)
        },
    }
    commit = job.log.commit(PHASE, shard.name, record | counters.to_json())
    if not job.replaces:
        publish(job.log, commit)
    if "requests" in counters.counts:
        job.log.clear(f"{session.FOLDER}/{shard.name}")
    return commit


def judged_tables(content: ShardContent, selection: Selection, counters: Counters) -> dict[str, pa.Table]:
    """Build a shard's `pairs` and `rejected` tables, and count each candidate and each paragraph by its outcome."""
    judged = []
    for id_, candidates in (content.candidates or {}).items():
        pairs = selection.judge(candidates)
        judged += pairs
        if id_ in content.failed:
            counters.add("coverage", "failed", example=content.failed[id_])
        elif not pairs:
            counters.add("coverage", "no_pivot")
        else:
            counters.add("coverage", "all_rejected" if all(pair.reason for pair in pairs) else "with_pairs")
    for pair in judged:
        outcome = pair.reason or "kept"
        counters.add("pairs", outcome)
        if FOREIGN in pair.scores:
            counters.add("foreign_checked_by", checked_by(pair))
        if not (pair.has_answer or pair.fault):
            counters.add("unanswerable", outcome if pair.is_made_unanswerable else "given")
    return pair_tables(judged)


def publish(log: CommitLog, commit: Commit) -> None:
    """Move a committed shard's files to their places. It may be repeated, and a lost file shows when it is checked."""
    for file in commit["files"].values():
        with suppress(FileNotFoundError):
            files.move_once(log.url(file["staged"]), f"{log.folder}/{file['entry']['path']}")


def is_done(job: Job, shard: Shard) -> bool:
    """Tell whether a shard is committed as planned, with files that match their checksums. If not, withdraw it."""
    log = job.log
    commit = log.read(PHASE, shard.name)
    if commit is None:
        return False
    if not job.replaces:
        publish(log, commit)  # a worker may have died between its commit and this
    published = shard_files.files_of(log.folder, [entry_of(commit)])
    is_as_planned = commit["span"] == [shard.start, shard.stop] and published[0].rows == shard.rows
    if is_as_planned and all(is_table_intact(job, commit, table) for table in commit["files"]):
        return True
    log.require_claim()
    if not job.replaces:
        for file in published:
            files.remove_file(file.url)
    log.withdraw(PHASE, shard.name)
    return False


def is_table_intact(job: Job, commit: Commit, table: str) -> bool:
    """Tell whether one table of a committed shard matches its checksum, either still staged or in its place."""
    if job.replaces and job.log.is_intact(commit["files"][table]["staged"]):
        return True
    return not shard_files.first_damage(shard_files.files_of(job.output, [entry_of(commit)], table))


def entry_of(commit: Commit) -> ShardEntry:
    """Describe a committed shard as the manifest lists it."""
    tables = {table: file["entry"] for table, file in commit["files"].items()}
    notes = {key: commit[key] for key in ("precision", "failed") if commit.get(key)}
    return {"name": commit["name"], **tables, **notes}


def _stage(log: CommitLog, path: str, table: pa.Table) -> Commit:
    data = parquet.to_bytes(table)
    entry = {"path": path, "rows": len(table), "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    return {"staged": log.stage(data), "entry": entry}
