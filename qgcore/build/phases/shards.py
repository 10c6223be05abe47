"""Phase 4. Read a shard's paragraphs; commit and publish its tables."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qgcore.build import previous
from qgcore.build.commit_log import Commit, Store
from qgcore.build.job import Job
from qgcore.build.phases.planning import Shard
from qgcore.pairs.judging import pair_tables
from qgcore.storage import files, parquet
from qgcore.tally import Tally

PHASE = "shards"

_WIKIPEDIA = r"^https?://[\w.-]+\.wikipedia\.org/"


@dataclass(frozen=True)
class ShardTables:
    """A shard's rows by table. They pass only between fused steps, never through a shuffle."""

    name: str
    tables: dict[str, pa.Table]
    tally: Tally = field(default_factory=Tally)
    failed: tuple[str, ...] = ()  # the ids of the paragraphs on which a model raised


def read_shard(store: Store, shard: Shard) -> pa.Table:
    """Only the row groups that hold a selected row are read."""
    fs, path = files.locate(store.url(shard.bitmap))
    first_byte = shard.start // 8
    bits = np.unpackbits(np.frombuffer(fs.cat_file(path, start=first_byte, end=(shard.stop + 7) // 8), np.uint8))
    rows = np.flatnonzero(bits) + first_byte * 8
    rows = rows[(rows >= shard.start) & (rows < shard.stop)]
    tables = []
    for part in shard.parts:
        with parquet.open_parquet(store.url(part.path)) as file:
            first = part.first
            for group in range(file.num_row_groups):
                stop = first + file.metadata.row_group(group).num_rows
                if len(own := rows[rows.searchsorted(first) : rows.searchsorted(stop)]):
                    tables.append(file.read_row_group(group, use_threads=False).take(own - first))
                first = stop
    return pa.concat_tables(tables)


def with_previous_pairs(job: Job, shard: Shard, read: ShardTables) -> ShardTables:
    """They are judged again, since the thresholds may have changed."""
    assert job.previous
    assert job.generation
    paragraphs, tally = read.tables["paragraphs"].to_pylist(), Tally()
    tables = pair_tables(previous.candidates(job.previous, shard.sources, paragraphs), job.generation.settings, tally)
    tally.add("reuse", "reused", len(paragraphs))
    return replace(read, tables=read.tables | tables, tally=tally)


def commit_shard(store: Store, shard: ShardTables) -> Commit:
    """A table without rows gets no file: some loaders fail on one."""
    name, staged = shard.name, {}
    for kind, table in shard.tables.items():
        if len(table):
            data = parquet.to_bytes(table)
            entry = {"path": f"{kind}/{name}.parquet", "rows": len(table), "sha256": hashlib.sha256(data).hexdigest()}
            staged[kind] = {"staged": store.stage(data), "entry": entry}
    tally = Tally().merge(shard.tally.to_json())
    tally.add("paragraphs", "kept", len(shard.tables["paragraphs"]))
    links = pc.match_substring_regex(shard.tables["paragraphs"]["url"], _WIKIPEDIA)
    about = {"name": name, "failed": shard.failed, "from_wikipedia": bool(pc.any(links).as_py())}
    commit = store.commit(PHASE, name, {**about, "files": staged, **tally.to_json()})
    publish(store, commit)
    return commit


def publish(store: Store, commit: Commit) -> None:
    """Idempotent: the files are those of the one record that won."""
    for file in commit["files"].values():
        files.move_once(store.url(file["staged"]), f"{store.folder}/{file['entry']['path']}")
