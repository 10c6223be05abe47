"""How many paragraphs a job has, from a sample of its input or from the sizes of its files. Nothing is written."""

import random
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from qgcore.build import given_answers
from qgcore.build.job import Job
from qgcore.build.phases import extract, reuse
from qgcore.build.previous import shards_of
from qgcore.corpus import ids, shard_files
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.finding import PASSED_OVER, Input
from qgcore.paragraph import Paragraph
from qgcore.storage import files, locations, parallel, parquet

_SAMPLED_SPLITS = 6
_BYTES_PER_SPLIT = 4 << 20  # of a dump
_SAMPLE_SIZE = 5000  # paragraphs, which are looked for in the previous corpus
_USUAL_CHARACTERS = 700  # of a paragraph
_TEXT_SHARE = {"dump": 0.2, "document": 0.5, "gold": 0.5, "rows": 0.9, "corpus": 2.5}  # characters for each byte
_COMPRESSION = 4


class InputSize(NamedTuple):
    """The amount of text in a job."""

    bytes: int  # of the input, as it is stored
    available: int  # the paragraphs that are read
    paragraphs: int  # those of them that the corpus takes
    new_paragraphs: int  # those of them that no previous corpus has
    characters: float  # in a mean paragraph


class InputSample(NamedTuple):
    """A uniform sample of the paragraphs in some of the input."""

    paragraphs: dict[str, Paragraph]  # by id
    share: float  # of the input's bytes that was read
    seconds: float  # that this share took, without what a job does only once
    splits: int  # of the whole input
    size: InputSize


def guess_size(job: Job) -> InputSize:
    """Guess the amount of text from the sizes of the files. It may be off by a factor of several."""
    is_copied = [files.exists(source.url) for source in job.inputs] if job.downloads else [True] * len(job.inputs)
    sources = [
        source if is_there else on_mirror
        for source, on_mirror, is_there in zip(job.inputs, read_in_place(job).inputs, is_copied, strict=True)
        if source.kind != PASSED_OVER
    ]
    sizes = parallel.thread_map(_stored_bytes, sources)
    characters = sum(
        size * _TEXT_SHARE[source.kind] * (_COMPRESSION if locations.compression(source.url) else 1)
        for source, size in zip(sources, sizes, strict=True)
    )
    available = round(characters / _USUAL_CHARACTERS)
    paragraphs = min(available, job.extraction.sample or available)
    new_paragraphs = max(0, paragraphs - job.previous.paragraphs) if job.previous else paragraphs
    return InputSize(sum(sizes), available, paragraphs, new_paragraphs, _USUAL_CHARACTERS)


def draw_sample(job: Job) -> InputSample:
    """Read the start of a few evenly spaced splits, and keep a reservoir sample of their paragraphs.

    Duplicates are counted only within the sample.
    """
    job = read_in_place(job)
    splits = job.splits()
    rng = random.Random(0)
    sample: dict[str, Paragraph] = {}
    distinct = 0
    bytes_read = 0
    seconds = 0.0

    def on_bytes(count: int) -> None:
        nonlocal bytes_read
        bytes_read += count

    split_count = min(_SAMPLED_SPLITS, len(splits))
    for split in (splits[step * len(splits) // split_count] for step in range(split_count)):
        bytes_before = bytes_read
        reader = extract.open_split(job, split, Counters(), on_bytes)  # the first one indexes what is excluded
        started = time.perf_counter()
        for paragraph in reader.paragraphs():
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
        seconds += time.perf_counter() - started

    total_bytes = sum(split.size for split in splits)
    share = bytes_read / total_bytes if total_bytes and bytes_read else 1.0
    available = round(distinct / share)
    paragraphs = min(available, job.extraction.sample or available)
    new_paragraphs = round(paragraphs * _new_share(job, sample, paragraphs / max(1, available)))
    characters = sum(len(paragraph.text) for paragraph in sample.values()) / max(1, len(sample))
    size = InputSize(total_bytes, available, paragraphs, new_paragraphs, characters)
    return InputSample(sample, share, seconds, len(splits), size)


def read_in_place(job: Job) -> Job:
    """Return a job that reads its dump from the mirror, in place of one that would first copy it."""
    if not job.downloads:
        return job
    inputs = tuple(replace(source, url=file.url) for source, file in zip(job.inputs, job.downloads, strict=True))
    return replace(job, inputs=inputs, downloads=())


def _stored_bytes(source: Input) -> int:
    if source.kind == "corpus":
        return sum(file.size or 0 for file in shard_files.table_files(source.url, "paragraphs"))
    return files.size(source.url)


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
