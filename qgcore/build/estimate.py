"""What a job would take, from a small sample of it. Nothing is written."""

import random
import time
from typing import Any

import pyarrow as pa

from qgcore.build import previous
from qgcore.build.job import Job
from qgcore.build.phases.extraction import wanted_paragraphs
from qgcore.corpus import schema
from qgcore.inputs.splits import Split, split_inputs
from qgcore.pairs.judging import Row, pair_tables
from qgcore.storage import parquet
from qgcore.tally import Tally

_SPLITS, _DUMP_BYTES = 6, 4 << 20  # how many splits are read, and how much of a dump's
_COMPARED = 5000  # paragraphs that are looked for in the previous corpus
_TIMED = {"cpu": 48, "cuda": 2000}


def estimate(job: Job) -> dict[str, Any]:
    """A worker is one thread of this machine's CPU, or its GPU. Duplicates are counted only within the sample."""
    import torch

    from qgcore.pairs.maker import PairMaker

    assert job.generation
    splits, started = split_inputs(job.inputs, job.extraction.text_column), time.process_time()
    sample, count, share = _read_some(job, splits)
    reading_seconds = (time.process_time() - started) / share
    paragraphs = min(round(count / share), job.extraction.sample or float("inf"))
    typical = random.Random(0).sample(sample, len(sample))
    if job.extraction.sample:  # it takes the lowest ranks, and so did the previous run's
        sample.sort(key=lambda row: schema.sample_rank(job.extraction.seed, row["id"]))
        sample = sample[: max(1, round(len(sample) * paragraphs / max(1, count / share)))]
    new = {row["id"] for row in sample}
    for index in range(len(previous.shards_of(job.previous)) if job.previous else 0):
        new.difference_update(previous.ids_in(job.previous, index))  # type: ignore[arg-type]
    new_paragraphs = round(paragraphs * len(new) / max(1, len(sample)))

    torch.set_num_threads(1)
    maker, tally = PairMaker(job.generation), Tally()
    timed = typical[: _TIMED[maker.model.device.type]]
    maker.candidates(timed[:2])  # warms up
    started = time.perf_counter()
    tables = pair_tables(maker.candidates(timed), maker.settings, tally)
    scale, seconds = paragraphs / max(1, len(timed)), (time.perf_counter() - started) / max(1, len(timed))
    tables["paragraphs"] = pa.Table.from_pylist(timed, schema.PARAGRAPHS)
    content = sum(len(parquet.to_bytes(table)) - len(parquet.to_bytes(table[:1])) for table in tables.values())
    return {
        "paragraphs": paragraphs,
        "new_paragraphs": new_paragraphs,
        "pairs": round(tally.counts["pairs"]["kept"] * scale),
        "bytes": round(content * scale),
        "worker_hours": {"reading": reading_seconds / 3600, "generating": new_paragraphs * seconds / 3600},
        "basis": f"{share:.1%} of the input read, and {len(timed)} paragraphs timed on {maker.hardware}",
    }


def _read_some(job: Job, splits: list[Split]) -> tuple[list[Row], int, float]:
    """A uniform sample of the paragraphs read, their number, and the share of the input that they stand for."""
    rng, sample, count, read = random.Random(0), dict[str, Row](), 0, [0]

    def on_bytes(more: int) -> None:
        read[0] += more

    for split in dict.fromkeys(splits[at * len(splits) // _SPLITS] for at in range(_SPLITS * bool(splits))):
        before = read[0]
        for paragraph in wanted_paragraphs(job, split, Tally(), on_bytes):
            if read[0] - before > _DUMP_BYTES:
                break
            if (id_ := schema.paragraph_id(paragraph.text)) not in sample:
                count += 1
                if len(sample) == _COMPARED and rng.random() < _COMPARED / count:
                    del sample[rng.choice(list(sample))]
                if len(sample) < _COMPARED:
                    sample[id_] = {"id": id_, **paragraph._asdict()}
        else:
            read[0] = before + split.size
    total = sum(split.size for split in splits)
    return list(sample.values()), count, read[0] / total if total and read[0] else 1.0
