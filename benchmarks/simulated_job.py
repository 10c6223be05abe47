"""A month's job on a large dump, in which one step of each phase runs, and the files of the others are simulated.

Row r falls in bucket r % 16. Of a bucket's rows, one in 20 is new, one in 100 repeats the row before it, and the
previous corpus has the rest. Only the first bucket has keys, and only the first shards have text.
"""

import bz2
import hashlib
import math
import os
import random
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.extract import read_dump
from benchmarks.slow_store import PROTOCOL, SlowStore
from qgcore.build import activity, buckets
from qgcore.build.buckets import BUCKETS
from qgcore.build.job import Job, prepare
from qgcore.build.phases import commit, extract, plan, reuse, select
from qgcore.build.phases.generate import ShardContent
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.corpus import ids, schema
from qgcore.corpus.manifest import FORMAT_VERSION, MANIFEST
from qgcore.counters import Counters
from qgcore.datasets.squad import read_questions
from qgcore.inputs.splits import Split
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.stored import paragraphs_by_id
from qgcore.paragraph import Paragraph
from qgcore.storage import files, parquet
from qgcore.wiki.dump.splits import SPLIT_BYTES

_SAMPLE = Path(__file__).parent.parent / "jobs" / "sample"
_DUMP = f"{PROTOCOL}://bucket/dump.xml.bz2"
_PREVIOUS = f"{PROTOCOL}://bucket/previous"
_DUMP_BYTES_A_PARAGRAPH = 675
_WORDS_A_PARAGRAPH = 80
_PARAGRAPHS_A_PAGE = 6
_ONE_NEW_IN = 20
_ONE_DUPLICATE_IN = 100


@dataclass(frozen=True)
class Simulation:
    """The size of a simulated job, with the methods that write its inputs and its untimed steps' files."""

    paragraphs: int  # a multiple of 1,600 and of 100 shards, so that every shard is full
    shard_size: int

    def job(self, *, reusing: bool = True) -> Job:
        """Prepare the job, with every filter that needs no model."""
        settings = GenerateSettings(filters=tuple(filter_.name for filter_ in table.filters() if not filter_.scorer))
        checks = RunChecks(latest=f"{PROTOCOL}://bucket/latest.json")
        if reusing:  # only some of the reused paragraphs find pairs in the simulated previous corpus
            checks = replace(checks, previous=_PREVIOUS, most_change=1.0)
        extraction = ExtractSettings(shard_size=self.shard_size)
        return prepare([_DUMP], f"{PROTOCOL}://bucket/corpus", extraction, settings, checks)

    def write_dump(self) -> None:
        """Write the dump as a sparse file, which has pages only in its first split."""
        header, pages = read_dump(str(_SAMPLE / "dump.xml"))
        size = self.paragraphs * _DUMP_BYTES_A_PARAGRAPH
        stream = bz2.compress(b"\n".join(pages))
        streams = stream * (min(size, 2 * SPLIT_BYTES) // len(stream) + 1)
        data = bz2.compress(header) + streams + bz2.compress(b"</mediawiki>")
        files.write_bytes(_DUMP, data)
        os.truncate(_path(_DUMP), max(size, len(data)))

    def write_previous(self) -> None:
        """Write the previous corpus, whose shards are all links to the files of one."""
        job = self.job(reusing=False)
        assert job.generation
        paragraphs = _random_paragraphs(range(self.shard_size))
        content = with_candidates(ShardContent(plan.Shard("", 0, 0, 0, (), "", ()), paragraphs))
        tables = {"paragraphs": paragraphs, **commit.judged_tables(content, job.generation.selection, Counters())}
        shards: list[dict] = [{"name": f"shard-{index:06}"} for index in range(self.paragraphs // self.shard_size)]
        for name, rows in tables.items():
            original = f"{_PREVIOUS}/{name}.parquet"
            data = parquet.to_bytes(rows)
            files.write_bytes(original, data)
            entry = {"rows": len(rows), "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
            for shard in shards:
                shard[name] = {"path": f"{name}/{shard['name']}.parquet", **entry}
                _link(original, f"{_PREVIOUS}/{shard[name]['path']}")
        counts = {"paragraphs": {"kept": self.paragraphs}, "pairs": {"kept": len(tables["pairs"]) * len(shards)}}
        manifest = {"format_version": FORMAT_VERSION, **job.identity(), "counts": counts, "shards": shards}
        files.write_json(f"{_PREVIOUS}/{MANIFEST}", manifest)

    def simulate_extraction(self, job: Job, splits: list[Split]) -> None:
        """Commit every split as one part, with the counts of the split that ran, and index the previous corpus."""
        keys = self._first_bucket()
        split_keys = extract.split_keys(job, splits)
        timed_record = job.log.require(extract.PHASE, splits[0].name, split_keys[splits[0].name])
        edges = pairwise(self.paragraphs * index // len(splits) for index in range(len(splits) + 1))
        for (name, key), (start, stop) in zip(split_keys.items(), edges, strict=True):
            part_keys = keys[math.ceil(start / BUCKETS) : math.ceil(stop / BUCKETS)]
            part_keys = part_keys.drop_columns("row").append_column("row", pc.subtract(part_keys["row"], start))
            has_text = start < (_ONE_NEW_IN + 1) * self.shard_size
            text = parquet.to_bytes(_random_paragraphs(range(start, stop))) if has_text else b""
            part = {
                "rows": stop - start,
                "bucket_rows": np.bincount(np.arange(start, stop) % BUCKETS).tolist(),
                "paragraphs": job.log.stage(text),
                "keys": _stage_keys(job, part_keys),
            }
            job.log.replace(extract.PHASE, name, timed_record | {"parts": [part]}, key)

        reused_keys = keys.filter(np.arange(len(keys)) % _ONE_NEW_IN != 0)
        shards = reused_keys["row"].to_numpy() // self.shard_size
        for group in reuse.groups(job):
            start, stop = shards.searchsorted([group.start, group.stop])
            index = pa.table({"id": reused_keys["id"][start:stop], "shard": shards[start:stop].astype(np.int32)})
            record = {"keys": _stage_keys(job, index), **Counters().to_json()}
            job.log.replace(reuse.PHASE, f"{group.start:06}", record)

    def _first_bucket(self) -> pa.Table:
        """Draw the keys of the first bucket's rows."""
        rng = np.random.default_rng(0)
        rows = np.arange(0, self.paragraphs, BUCKETS)
        digits = np.frombuffer(b"0123456789abcdef", np.uint8)[rng.integers(16, size=(len(rows), 32), dtype=np.uint8)]
        digits[:, 0] = ord("0")
        digits[_ONE_DUPLICATE_IN - 1 :: _ONE_DUPLICATE_IN] = digits[_ONE_DUPLICATE_IN - 2 :: _ONE_DUPLICATE_IN]
        return pa.table(
            {
                "id": pa.array(digits.view("S32").ravel()).cast(pa.string()),
                "document_id": pa.array(rows // _PARAGRAPHS_A_PAGE).cast(pa.string()),
                "position": (rows % _PARAGRAPHS_A_PAGE).astype(np.int32),
                "rank": rng.integers(2**64, size=len(rows), dtype=np.uint64),
                "row": rows,
            }
        )


def simulate_selection(job: Job) -> None:
    """Commit the other buckets as shifted copies of the first."""
    timed_record = job.log.require(select.PHASE, "000")
    kept = parquet.read_table(job.log.url(timed_record["kept"]))
    for bucket in range(1, BUCKETS):
        shifted = kept.set_column(0, "row", pc.add(kept["row"], bucket))
        job.log.commit(select.PHASE, f"{bucket:03}", timed_record | {"kept": job.log.stage(parquet.to_bytes(shifted))})


def simulate_shards(job: Job, splits: list[Split]) -> None:
    """Commit each shard as a copy of the first new or reused one, and leave a heartbeat for every step."""
    shards = list(plan.planned_shards(job))
    timed_records: dict[bool, dict] = {}
    for shard in shards:
        is_reused = bool(shard.sources)
        if is_reused not in timed_records:
            timed_records[is_reused] = job.log.require(commit.PHASE, shard.name)
            continue
        copies = {}
        for name, file in timed_records[is_reused]["files"].items():
            path = f"{name}/{shard.name}.parquet"
            copies[name] = file | {"entry": file["entry"] | {"path": path}}
            _link(f"{job.output}/{file['entry']['path']}", f"{job.output}/{path}")
        record = timed_records[is_reused] | {"name": shard.name, "span": [shard.start, shard.stop], "files": copies}
        _path(job.log.url(f"{commit.PHASE}/{shard.name}.json")).write_bytes(files.json_bytes(record, indent=None))

    heartbeat = job.log.url(f"{activity.LAUNCH}/beat.json")
    files.write_json(heartbeat, {})
    for phase, steps in ((extract.PHASE, splits), (commit.PHASE, shards)):
        for step in steps[1:]:
            _link(heartbeat, job.log.url(f"{activity.LAUNCH}/{phase}/{step.name}.json"))


def with_candidates(content: ShardContent) -> ShardContent:
    """Stand in for the models: give each paragraph four candidates, of which one is cut off."""
    rng = random.Random(0)

    def candidate(paragraph: Paragraph, number: int) -> Candidate:
        answer, *rest = paragraph.text.split()
        question = f"What has {' '.join(rng.sample(rest, 8))}?"
        scores = {name: rng.random() for name in table.score_meanings()}
        return Candidate(paragraph, 0, len(answer), question, bool(number), scores)

    candidates = {
        id_: [candidate(paragraph, number) for number in range(4)]
        for id_, paragraph in paragraphs_by_id(content.paragraphs).items()
    }
    return replace(content, candidates=candidates)


def _random_paragraphs(rows: range) -> pa.Table:
    """Make paragraphs of random words, which compress no better than prose does."""
    contexts = dict.fromkeys(question.context for question in read_questions(str(_SAMPLE / "train.json")))
    words = " ".join(contexts).split()

    def paragraph(row: int) -> dict:
        text = " ".join(random.Random(row).choices(words, k=_WORDS_A_PARAGRAPH))
        page, position = divmod(row, _PARAGRAPHS_A_PAGE)
        return {"id": ids.paragraph_id(text), **Paragraph(f"Page {page}", text, "", position, str(page))._asdict()}

    return pa.Table.from_pylist(list(map(paragraph, rows)), schema.PARAGRAPHS)


def _stage_keys(job: Job, first_bucket: pa.Table) -> str:
    """Stage a file of keys. A hole stands for the other buckets, so that reading it takes as many requests."""
    data = buckets.to_bytes(first_bucket)
    footer = 8 + int.from_bytes(data[-8:-4], "little")  # Parquet ends with its footer's length and four letters
    staged = job.log.stage(data[:-footer])
    with _path(job.log.url(staged)).open("r+b") as file:
        file.seek(BUCKETS * (len(data) - footer))
        file.write(data[-footer:])
    return staged


def _link(original: str, url: str) -> None:
    _path(url).parent.mkdir(parents=True, exist_ok=True)
    os.link(_path(original), _path(url))


def _path(url: str) -> Path:
    return SlowStore.root / url.partition("://")[2]
