"""Estimating what a job would take, from a small sample of it. Nothing is written."""

import random
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import torch

from qgcore.build import given_answers
from qgcore.build.job import Job
from qgcore.build.phases import extract, reuse
from qgcore.build.previous import shards_of
from qgcore.corpus import ids, schema, shard_files
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.metrics.language import foreign_warning, is_foreign
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.stored import pair_tables
from qgcore.pairs.writers.server import ServerSpec
from qgcore.paragraph import Paragraph
from qgcore.progress import log
from qgcore.storage import parallel, parquet

_SAMPLED_SPLITS = 6
_BYTES_PER_SPLIT = 4 << 20  # of a dump
_SAMPLE_SIZE = 5000  # paragraphs, which are looked for in the previous corpus
_TIMED_PARAGRAPHS = {"cpu": 48, "cuda": 2000}
_TIMED_ON_A_SERVER = 12  # its requests may be paid for


class _Sample(NamedTuple):
    """A uniform sample of the paragraphs in some of the input."""

    paragraphs: dict[str, Paragraph]  # by id
    distinct: int  # how many paragraphs it was drawn from
    share: float  # of the input's bytes that was read


def estimate(job: Job) -> dict[str, Any]:
    """Estimate the size of a job's corpus, and its work in hours of one CPU thread or of one GPU.

    Duplicates are counted only within the sample.
    """
    job = read_in_place(job)
    assert job.generation
    started = time.process_time()
    sample = _draw_sample(job)
    reading_seconds = (time.process_time() - started) / sample.share
    available = sample.distinct / sample.share
    paragraphs = round(min(available, job.extraction.sample or available))
    new_paragraphs = round(paragraphs * _new_share(job, sample.paragraphs, paragraphs / max(1, available)))
    foreign = sum(is_foreign(paragraph.text) for paragraph in sample.paragraphs.values())
    warning = foreign_warning(foreign, len(sample.paragraphs))
    if warning:
        log.warning("%s", warning)

    torch.set_num_threads(1)
    maker = PairMaker(job.generation)
    on_server = isinstance(job.generation.writer, ServerSpec)
    timed_count = _TIMED_ON_A_SERVER if on_server else _TIMED_PARAGRAPHS[maker.hardware.device.type]
    timed_ids = random.Random(0).sample(list(sample.paragraphs), len(sample.paragraphs))[:timed_count]
    timed = [sample.paragraphs[id_] for id_ in timed_ids]
    maker.writer()
    if not on_server:  # a server would then have these paragraphs in its cache
        maker.candidates(timed[:2])  # warms the models up

    spent = Counters()
    started = time.perf_counter()
    judged = _make_pairs(maker, timed, spent)
    seconds = new_paragraphs * (time.perf_counter() - started)
    if job.previous and job.previous.scorers_to_run:
        started = time.perf_counter()
        maker.score([replace(candidate, scores={}) for candidate in judged])
        seconds += (paragraphs - new_paragraphs) * (time.perf_counter() - started)

    rows = [{"id": id_, **paragraph._asdict()} for id_, paragraph in zip(timed_ids, timed, strict=True)]
    tables = pair_tables(judged) | {"paragraphs": pa.Table.from_pylist(rows, schema.PARAGRAPHS)}
    # A file of one row stands for what a file takes whatever its content.
    stored_bytes = sum(len(parquet.to_bytes(table)) - len(parquet.to_bytes(table[:1])) for table in tables.values())
    per_paragraph = 1 / max(1, len(timed))
    costs = {
        group: {name: round(count * new_paragraphs * per_paragraph) for name, count in counts.items()}
        for group, counts in spent.to_json()["counts"].items()
    }
    machine = f"{maker.hardware} and the writer's server" if on_server else maker.hardware
    return {
        "paragraphs": paragraphs,
        "new_paragraphs": new_paragraphs,
        "pairs": round(len(tables["pairs"]) * per_paragraph * paragraphs),
        "bytes": round(stored_bytes * per_paragraph * paragraphs),
        **costs,
        "worker_hours": {"reading": reading_seconds / 3600, "generating": seconds * per_paragraph / 3600},
        "basis": f"{sample.share:.1%} of the input read, and {len(timed)} paragraphs timed on {machine}",
    }


def read_in_place(job: Job) -> Job:
    """Return a job that reads its dump from the mirror, in place of one that would first copy it."""
    if not job.downloads:
        return job
    inputs = tuple(replace(source, url=file.url) for source, file in zip(job.inputs, job.downloads, strict=True))
    return replace(job, inputs=inputs, downloads=())


def _make_pairs(maker: PairMaker, paragraphs: list[Paragraph], spent: Counters) -> list[Candidate]:
    selection = maker.generation.selection
    candidates = maker.candidates(paragraphs, counters=spent)
    if selection.unanswerable:
        candidates = maker.with_unanswerable(candidates)
    return [pair for pairs in candidates for pair in selection.judge(pairs)]


def _draw_sample(job: Job) -> _Sample:
    """Read the start of a few evenly spaced splits, and keep a reservoir sample of their paragraphs."""
    splits = job.splits()
    rng = random.Random(0)
    sample: dict[str, Paragraph] = {}
    distinct = 0
    bytes_read = 0

    def on_bytes(count: int) -> None:
        nonlocal bytes_read
        bytes_read += count

    split_count = min(_SAMPLED_SPLITS, len(splits))
    for split in (splits[step * len(splits) // split_count] for step in range(split_count)):
        bytes_before = bytes_read
        for paragraph in extract.open_split(job, split, Counters(), on_bytes).paragraphs():
            if bytes_read - bytes_before > _BYTES_PER_SPLIT:
                break
            id_ = ids.paragraph_id(paragraph.text)
            if id_ in sample:
                answers = tuple(sorted({*sample[id_].answers, *paragraph.answers}))
                sample[id_] = sample[id_]._replace(answers=answers)
                continue
            distinct += 1
            if len(sample) == _SAMPLE_SIZE and rng.random() < _SAMPLE_SIZE / distinct:
                del sample[rng.choice(list(sample))]
            if len(sample) < _SAMPLE_SIZE:
                sample[id_] = paragraph._replace(answers=tuple(sorted(set(paragraph.answers))))
        else:
            bytes_read = bytes_before + split.size
    total_bytes = sum(split.size for split in splits)
    return _Sample(sample, distinct, bytes_read / total_bytes if total_bytes and bytes_read else 1.0)


def _new_share(job: Job, paragraphs: dict[str, Paragraph], taken_share: float) -> float:
    """Estimate the share of the job's paragraphs that the previous corpus lacks. The job takes `taken_share` of all."""
    taken = list(paragraphs)
    if job.extraction.sample:  # it takes the lowest ranks, and so did the previous run
        taken.sort(key=partial(ids.sample_rank, job.extraction.seed))
        taken = taken[: max(1, round(len(taken) * taken_share))]
    new = set(taken)
    if job.previous and job.extraction.answers_column:
        new = {given_answers.reuse_key(id_, paragraphs[id_].answers) for id_ in taken}
        for source in range(len(shards_of(job.previous))):
            with suppress(shard_files.DamagedShard):  # the job generates a damaged shard anew
                new.difference_update(reuse.reusable_keys(job, source))
    elif job.previous:
        previous_files = shard_files.files_of(job.previous.url, shards_of(job.previous), "paragraphs")
        new.difference_update(*parallel.thread_map(partial(_ids_among, pa.array(taken, pa.string())), previous_files))
    return len(new) / max(1, len(taken))


def _ids_among(wanted: pa.Array, file: shard_files.ShardFile) -> list[str]:
    """Find the wanted ids that a file has. Only that column is read, since a corpus may be tens of gigabytes."""
    try:
        with parquet.open_parquet(file.url) as stored:
            stored_ids = stored.read(["id"], use_threads=False)["id"]
    except InputError:  # the job generates a damaged shard anew
        return []
    return stored_ids.filter(pc.is_in(stored_ids, wanted)).to_pylist()
