"""What a job would take, from a small sample of it. Nothing is written."""

import random
import time
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import torch

from qgcore.build import given_answers, previous
from qgcore.build.job import Job
from qgcore.build.phases.extract import wanted_paragraphs
from qgcore.corpus import ids, schema, shard_files
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.splits import Split
from qgcore.metrics.language import foreign_warning, is_foreign
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.stored import pair_tables
from qgcore.pairs.writers.server import ServerSpec
from qgcore.paragraph import Paragraph
from qgcore.progress import log
from qgcore.storage import parallel, parquet

_SPLITS, _DUMP_BYTES = 6, 4 << 20  # how many splits are read, and how much of a dump's
_COMPARED = 5000  # paragraphs that are looked for in the previous corpus
_TIMED = {"cpu": 48, "cuda": 2000}
_TIMED_ON_A_SERVER = 12  # its requests may be paid for


def estimate(job: Job) -> dict[str, Any]:
    """A worker is one thread of this machine's CPU, or its GPU. Duplicates are counted only within the sample."""
    job = read_in_place(job)
    assert job.generation
    splits, started = job.splits(), time.process_time()
    sample, count, share = _read_some(job, splits)
    reading_seconds = (time.process_time() - started) / share
    paragraphs = min(round(count / share), job.extraction.sample or float("inf"))
    new_paragraphs = round(paragraphs * _new_share(job, sample, paragraphs / max(1, count / share)))
    if warning := foreign_warning(sum(is_foreign(paragraph.text) for paragraph in sample.values()), len(sample)):
        log.warning("%s", warning)

    torch.set_num_threads(1)
    maker = PairMaker(job.generation)
    on_server, spent = isinstance(job.generation.writer, ServerSpec), Counters()
    most = _TIMED_ON_A_SERVER if on_server else _TIMED[maker.hardware.device.type]
    timed_ids = random.Random(0).sample(list(sample), len(sample))[:most]
    timed = [sample[id_] for id_ in timed_ids]
    maker.writer()
    maker.candidates([] if on_server else timed[:2])  # warms up; a server would then have these in its cache
    started = time.perf_counter()
    found = maker.candidates(timed, counters=spent)
    if job.generation.selection.unanswerable:
        maker.add_unanswerable(found)
    judged = [one for own in found for one in job.generation.selection.judge(own)]
    seconds = new_paragraphs * (time.perf_counter() - started)
    if job.previous and job.previous.scorers_to_run:
        started = time.perf_counter()
        maker.score([replace(candidate, scores={}) for candidate in judged])
        seconds += (paragraphs - new_paragraphs) * (time.perf_counter() - started)

    rows = [{"id": id_, **sample[id_]._asdict()} for id_ in timed_ids]
    tables = pair_tables(judged) | {"paragraphs": pa.Table.from_pylist(rows, schema.PARAGRAPHS)}
    content = sum(len(parquet.to_bytes(table)) - len(parquet.to_bytes(table[:1])) for table in tables.values())
    scale = paragraphs / max(1, len(timed))
    costs = {
        group: {name: round(count * new_paragraphs / len(timed)) for name, count in counts.items()}
        for group, counts in spent.to_json()["counts"].items()
    }
    machine = f"{maker.hardware} and the writer's server" if on_server else maker.hardware
    return {
        "paragraphs": paragraphs,
        "new_paragraphs": new_paragraphs,
        "pairs": round(len(tables["pairs"]) * scale),
        "bytes": round(content * scale),
        **costs,
        "worker_hours": {"reading": reading_seconds / 3600, "generating": seconds / max(1, len(timed)) / 3600},
        "basis": f"{share:.1%} of the input read, and {len(timed)} paragraphs timed on {machine}",
    }


def read_in_place(job: Job) -> Job:
    """The job, with a dump that it would first copy read from the mirror."""
    if not job.downloads:
        return job
    inputs = tuple(replace(source, url=file.url) for source, file in zip(job.inputs, job.downloads, strict=True))
    return replace(job, inputs=inputs, downloads=())


def _new_share(job: Job, paragraphs: dict[str, Paragraph], taken: float) -> float:
    """Of the paragraphs that the job takes, which are the share `taken` of all, how many the previous corpus lacks."""
    sample = list(paragraphs)
    if job.extraction.sample:  # it takes the lowest ranks, and so did the previous run's
        sample.sort(key=lambda id_: ids.sample_rank(job.extraction.seed, id_))
        sample = sample[: max(1, round(len(sample) * taken))]
    new = set(sample)
    if job.previous and job.extraction.answers_column:
        new = {given_answers.reuse_key(id_, paragraphs[id_].answers) for id_ in sample}
        for index in range(len(previous.shards_of(job.previous))):
            new.difference_update(previous.answered_keys(job.previous, index, Counters()))
    elif job.previous:
        old = shard_files.files_of(job.previous.url, previous.shards_of(job.previous), "paragraphs")
        new.difference_update(*parallel.thread_map(partial(_ids_among, pa.array(sample, pa.string())), old))
    return len(new) / max(1, len(sample))


def _ids_among(sample: pa.Array, file: shard_files.ShardFile) -> list[str]:
    """Only that column is read: the whole corpus may be tens of gigabytes."""
    try:
        with parquet.open_parquet(file.url) as stored:
            own = stored.read(["id"], use_threads=False)["id"]
    except InputError:  # the job generates a damaged shard anew
        return []
    return own.filter(pc.is_in(own, sample)).to_pylist()


def _read_some(job: Job, splits: list[Split]) -> tuple[dict[str, Paragraph], int, float]:
    """A uniform sample of the paragraphs read, their number, and the share of the input that they stand for."""
    rng, sample, count, read = random.Random(0), dict[str, Paragraph](), 0, [0]

    def on_bytes(more: int) -> None:
        read[0] += more

    for split in dict.fromkeys(splits[at * len(splits) // _SPLITS] for at in range(_SPLITS * bool(splits))):
        before = read[0]
        for paragraph in wanted_paragraphs(job, split, Counters(), on_bytes):
            if read[0] - before > _DUMP_BYTES:
                break
            if (id_ := ids.paragraph_id(paragraph.text)) not in sample:
                count += 1
                if len(sample) == _COMPARED and rng.random() < _COMPARED / count:
                    del sample[rng.choice(list(sample))]
                if len(sample) < _COMPARED:
                    sample[id_] = paragraph
            if paragraph.answers and id_ in sample:
                sample[id_] = sample[id_]._replace(answers=tuple(sorted({*sample[id_].answers, *paragraph.answers})))
        else:
            read[0] = before + split.size
    total = sum(split.size for split in splits)
    return sample, count, read[0] / total if total and read[0] else 1.0
