"""Phase 1. Each split of the input gives staged parts: a file of paragraphs, and a file of their keys."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from qgcore.build import buckets
from qgcore.build.commit_log import Commit, Heartbeat, Store
from qgcore.build.job import Job
from qgcore.build.settings import MAX_PARAGRAPH_CHARACTERS
from qgcore.corpus import schema
from qgcore.errors import InputError
from qgcore.inputs.exclusion import load_exclusions
from qgcore.inputs.reading import read_split
from qgcore.inputs.splits import Split
from qgcore.paragraph import Paragraph
from qgcore.storage import parquet
from qgcore.tally import Tally
from qgcore.wiki.errors import DamagedDump

PHASE = "extract"
PART_GROUPS = 10  # a part's row groups: only its keys and its packed text are held in memory
_QUICK = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}  # a part is read once


def extract_split(job: Job, split: Split) -> None:
    store = job.store
    if store.committed(PHASE, split.name):
        return
    tally, damage, parts = Tally(), list[str](), []
    paragraphs = _up_to_damage(
        wanted_paragraphs(job, split, tally, Heartbeat(store, PHASE, split.name).advance), damage
    )
    while part := _stage_part(store, paragraphs, job.extraction.seed):
        parts.append(part)
    store.commit(PHASE, split.name, {"parts": parts, "damage": damage, **tally.to_json()})


def wanted_paragraphs(job: Job, split: Split, tally: Tally, on_bytes: Callable[[int], None]) -> Iterator[Paragraph]:
    exclusions = load_exclusions(job.excluded)
    fewest, most = job.extraction.word_limits(split.kind)
    for paragraph in read_split(split, job.extraction.text_column, tally, on_bytes):
        # The wikitext cleaner leaves single spaces, which are quicker to count.
        words = paragraph.text.count(" ") + 1 if split.dump else len(paragraph.text.split())
        if words < fewest:
            tally.add("paragraphs", "too_short")
        elif words > most or len(paragraph.text) > MAX_PARAGRAPH_CHARACTERS:
            tally.add("paragraphs", "too_long")
        elif reason := exclusions.reason(paragraph.title, paragraph.text):
            tally.add("paragraphs", reason)
        else:
            yield paragraph


def _up_to_damage(paragraphs: Iterator[Paragraph], damage: list[str]) -> Iterator[Paragraph]:
    try:
        yield from paragraphs
    except DamagedDump as error:  # what came before it is committed, so that --allow-partial need not read it again
        damage.append(str(error))


def _stage_part(store: Store, paragraphs: Iterator[Paragraph], seed: int) -> dict[str, Any] | None:
    sink, keys = pa.BufferOutputStream(), list[pa.Table]()
    with pq.ParquetWriter(sink, schema.PARAGRAPHS, **_QUICK) as writer:
        while len(keys) < PART_GROUPS and (group := list(islice(paragraphs, parquet.ROW_GROUP_ROWS))):
            ids = [schema.paragraph_id(paragraph.text) for paragraph in group]
            table = pa.table([ids, *zip(*group, strict=True)], schema=schema.PARAGRAPHS)
            writer.write_table(table)
            ranks = pa.array([schema.sample_rank(seed, id_) for id_ in ids], pa.uint64())
            keys.append(table.select(["id", "document_id", "position"]).append_column("rank", ranks))
    if not keys:
        return None
    table = pa.concat_tables(keys)
    table = table.append_column("row", pa.array(range(len(table)), pa.int64()))
    paragraph_file = store.stage(sink.getvalue().to_pybytes())
    return {"rows": len(table), "paragraphs": paragraph_file, "keys": store.stage(buckets.to_bytes(table))}


def staged_parts(store: Store) -> list[Commit]:
    """All parts in input order. `first` numbers a part's first row among the rows of them all."""
    parts, first = [], 0
    for commit in store.commits(PHASE):
        for part in commit["parts"]:
            parts.append({**part, "first": first})
            first += part["rows"]
    return parts


def damage(store: Store) -> list[str]:
    return [message for commit in store.commits(PHASE) for message in commit["damage"]]


def refuse_damage(job: Job) -> None:
    if (found := damage(job.store)) and not job.extraction.allow_partial:
        raise InputError(f"{found[0]}; fetch it again and pass --overwrite, or keep what was read with --allow-partial")
