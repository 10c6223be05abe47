"""The end of phase 4. Judge a shard's candidates, commit its tables, and move them to their places."""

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
from qgcore.pairs.judging import Selection
from qgcore.pairs.stored import pair_tables
from qgcore.storage import files, parquet

PHASE = SHARDS

_WIKIPEDIA = r"^https?://[\w.-]+\.wikipedia\.org/"


def commit_shard(job: Job, content: ShardContent) -> Commit:
    """A table without rows gets no file: some loaders fail on one."""
    log, shard, counters, tables = job.log, content.shard, Counters(), {"paragraphs": content.paragraphs}
    counters.add("paragraphs", "kept", len(content.paragraphs))
    if job.generation:
        counters.merge(content.spent.to_json())
        counters.add("answers", "asked", sum(map(len, content.answers.values())))
        tables |= judged_tables(content, job.generation.selection, counters)
        counters.add("language", "not_english", sum(map(is_foreign, content.paragraphs["text"].to_pylist())))
        counters.add("reuse", "reused" if shard.sources else "new", len(content.paragraphs))
        require_balance(f"{job.output}: {shard.name}", planned=shard.rows, judged=counters.counts["coverage"].total())
    links = pc.match_substring_regex(content.paragraphs["url"], _WIKIPEDIA)
    record = {
        "name": shard.name,
        "span": [shard.start, shard.stop],
        "failed": list(content.failed),
        "precision": sorted(content.precisions),
        "from_wikipedia": bool(pc.any(links).as_py()),
        "files": {
            kind: _stage(log, f"{kind}/{shard.name}.parquet", rows) for kind, rows in tables.items() if len(rows)
        },
    }
    commit = log.commit(PHASE, shard.name, record | counters.to_json())
    publish(log, commit)
    return commit


def judged_tables(content: ShardContent, selection: Selection, counters: Counters) -> dict[str, pa.Table]:
    """The `pairs` and `rejected` tables. Each candidate and each paragraph is counted."""
    judged = []
    for id_, candidates in (content.candidates or {}).items():
        judged += (own := selection.judge(candidates))
        if id_ in content.failed:
            counters.add("coverage", "failed", example=content.failed[id_])
        elif not own:
            counters.add("coverage", "no_pivot")
        else:
            counters.add("coverage", "all_rejected" if all(candidate.reason for candidate in own) else "with_pairs")
    for candidate in judged:
        counters.add("pairs", candidate.reason or "kept")
        if not candidate.has_answer:
            counters.add("unanswerable", candidate.reason or "kept")
    return pair_tables(judged)


def _stage(log: CommitLog, path: str, table: pa.Table) -> Commit:
    data = parquet.to_bytes(table)
    entry = {"path": path, "rows": len(table), "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    return {"staged": log.stage(data), "entry": entry}


def publish(log: CommitLog, commit: Commit) -> None:
    """Idempotent: the files are those of the one record that won. One that is lost shows when the shard is checked."""
    for file in commit["files"].values():
        with suppress(FileNotFoundError):
            files.move_once(log.url(file["staged"]), f"{log.folder}/{file['entry']['path']}")


def is_done(log: CommitLog, shard: Shard) -> bool:
    """Whether the shard is committed as planned, and its files match their checksums. If not, it is withdrawn."""
    if (commit := log.read(PHASE, shard.name)) is None:
        return False
    publish(log, commit)  # a worker may have died between its commit and this
    own, span = shard_files.files_of(log.folder, [entry_of(commit)]), [shard.start, shard.stop]
    if own[0].rows == shard.rows and commit.get("span", span) == span and not shard_files.first_damage(own):
        return True
    log.require_claim()
    for file in own:
        files.remove_file(file.url)
    log.withdraw(PHASE, shard.name)
    return False


def entry_of(commit: Commit) -> ShardEntry:
    """The shard as the manifest lists it."""
    tables = {kind: file["entry"] for kind, file in commit["files"].items()}
    return {
        "name": commit["name"],
        **tables,
        **{key: commit[key] for key in ("precision", "failed") if commit.get(key)},
    }
