"""Phase 1. Each split of the input gives staged parts: a file of paragraphs, and a file of their keys."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from qgcore.build import buckets, given_answers
from qgcore.build.activity import Heartbeat
from qgcore.build.commit_log import Commit, CommitLog
from qgcore.build.job import Job
from qgcore.build.phases import input_checks
from qgcore.corpus import ids, schema
from qgcore.counters import Counters
from qgcore.inputs.choice import load_choice
from qgcore.inputs.exclusion import load_exclusions
from qgcore.inputs.reading import ReadOptions, SplitReader, SplitReport
from qgcore.inputs.splits import Split
from qgcore.paragraph import Paragraph
from qgcore.redaction import redact
from qgcore.storage import formats, parallel, parquet

PHASE = "extract"
SUMMARY = "extracted"  # the record of all the splits together
PART_GROUPS = 10  # a part's row groups: only its keys and its packed text are held in memory

_MAX_DOCUMENT_SUMMARIES = 5000  # in the summary record, which every later step reads
# A part is read once, so it is written for speed.
_PART_OPTIONS = {"compression": "lz4", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}


def extract_split(job: Job, split: Split) -> None:
    """Read a split, stage its paragraphs and commit them, unless that has been done."""
    log = job.log
    key = split_keys(job, [split])[split.name]
    if log.read_intact(PHASE, split.name, _staged_files, key):
        return
    counters = Counters()
    reader = open_split(job, split, counters, Heartbeat(log, PHASE, split.name).advance)
    paragraphs = reader.paragraphs()
    parts = []
    while part := _stage_part(log, paragraphs, job.extraction.seed):
        parts.append(part)
    log.commit(PHASE, split.name, {"parts": parts, "report": asdict(reader.report), **counters.to_json()}, key)


def open_split(job: Job, split: Split, counters: Counters, on_bytes: Callable[[int], None]) -> SplitReader:
    """Make the reader of a split's paragraphs, under the job's settings."""
    settings = job.extraction
    min_words, max_words = settings.word_limits(split.kind)
    options = ReadOptions(
        text_column=settings.text_column,
        encoding=settings.encoding,
        answers_column=settings.answers_column,
        passage_words=settings.passage_target(),
        min_words=min_words,
        max_words=max_words,
        choice=load_choice(job.included, settings.category),
        exclusions=load_exclusions(job.excluded) if job.excluded else None,
        keep_all=job.keeps_input_whole,
    )
    return SplitReader(split, options, counters, on_bytes)


def split_keys(job: Job, splits: Sequence[Split]) -> dict[str, str]:
    """Digest all that decides each split's paragraphs, by its name.

    That way, a split is not read again because another file was repaired, or a URL got a new signature.
    """
    recipe = job.recipe()["extraction"]
    contents = {source.url: [source.checksum or source.stamp, source.reading] for source in job.inputs}
    return {
        split.name: formats.digest([recipe, redact(json.dumps(asdict(split))), list(map(contents.get, split.urls))])
        for split in splits
    }


def summarise(job: Job, keys: dict[str, str]) -> None:
    """Prove that every split is done, check what they read, and leave one record of them all for the later phases.

    Its parts are in input order, and `first` numbers a part's first row among the rows of them all.
    """
    counters = Counters()
    reports = []
    parts = []
    rows = 0
    bucket_rows = [0] * buckets.BUCKETS
    for commit in parallel.thread_map(lambda name: job.log.require(PHASE, name, keys[name]), keys):
        counters.merge(commit)
        reports.append(SplitReport(**commit["report"]))
        for part in commit["parts"]:
            for bucket, count in enumerate(part.pop("bucket_rows")):
                bucket_rows[bucket] += count
            parts.append({**part, "first": rows})
            rows += part["rows"]
    losses = input_checks.check_losses(counters, reports, allow_partial=job.extraction.allow_partial)
    choice = load_choice(job.included, job.extraction.category)
    if choice:
        input_checks.check_choice(choice, reports, counters)
    documents = [document for report in reports for document in report.documents]
    if len(documents) > _MAX_DOCUMENT_SUMMARIES:
        documents = sorted(documents, key=_lost_no_text)[:_MAX_DOCUMENT_SUMMARIES]
    summary = {"parts": parts, "rows": rows, "bucket_rows": bucket_rows, "partial": losses, "documents": documents}
    job.log.replace(SUMMARY, SUMMARY, summary | counters.to_json())


def read_summary(log: CommitLog) -> Commit:
    """Return the record that `summarise` left."""
    return log.require(SUMMARY, SUMMARY)


def _lost_no_text(document: dict[str, Any]) -> bool:
    """Tell whether a document's summary shows no sign of lost text. The others are kept for the report first."""
    return bool(document["passages"]) and not document["pages_without_text"] and "hole" not in document["left_out"]


def _stage_part(log: CommitLog, paragraphs: Iterator[Paragraph], seed: int) -> dict[str, Any] | None:
    """Stage the next paragraphs and their keys, and describe the two files. Return None if there are no more."""
    sink = pa.BufferOutputStream()
    key_groups = []
    with pq.ParquetWriter(sink, schema.PARAGRAPHS, **_PART_OPTIONS) as writer:
        for _ in range(PART_GROUPS):
            group = list(islice(paragraphs, parquet.ROW_GROUP_ROWS))
            if not group:
                break
            paragraph_ids = [ids.paragraph_id(paragraph.text) for paragraph in group]
            columns = dict(zip(Paragraph._fields, zip(*group, strict=True), strict=True))
            table = pa.table({"id": paragraph_ids, **columns}, schema=schema.PARAGRAPHS)
            writer.write_table(table)
            ranks = pa.array([ids.sample_rank(seed, id_) for id_ in paragraph_ids], pa.uint64())
            group_keys = table.select(["id", "document_id", "position"]).append_column("rank", ranks)
            key_groups.append(given_answers.with_answers(group_keys, group))
    if not key_groups:
        return None
    keys = pa.concat_tables(key_groups)
    keys = keys.append_column("row", pa.array(range(len(keys)), pa.int64()))
    return {
        "rows": len(keys),
        "bucket_rows": buckets.sizes(keys),
        "paragraphs": log.stage(sink.getvalue().to_pybytes()),
        "keys": log.stage(buckets.to_bytes(keys)),
    }


def _staged_files(commit: Commit) -> list[str]:
    return [part[kind] for part in commit["parts"] for kind in ("paragraphs", "keys")]
