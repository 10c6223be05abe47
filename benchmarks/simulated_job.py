"""A month's job on a large dump, in which one step of each phase is real, and this leaves what the others would.

Row r falls in bucket r % 16. Of a bucket's rows, one in 20 is new, one in 100 repeats the row before it, and the
previous corpus has the rest. Only the first bucket has keys, and only the first shards have text.
"""

import bz2
import hashlib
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
from qgcore.build import activity, buckets, previous
from qgcore.build.buckets import BUCKETS
from qgcore.build.job import Job, prepare
from qgcore.build.phases import commit, extract, plan, select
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
_DUMP, _PREVIOUS = f"{PROTOCOL}://bucket/dump.xml.bz2", f"{PROTOCOL}://bucket/previous"
_DUMP_BYTES_A_PARAGRAPH, _WORDS_A_PARAGRAPH, _PARAGRAPHS_A_PAGE = 675, 80, 6
_ONE_NEW_IN, _ONE_DUPLICATE_IN = 20, 100


@dataclass(frozen=True)
class Simulation:
    paragraphs: int  # a multiple of 1,600 and of 100 shards, so that every shard is full
    shard_size: int

    def job(self, *, reusing: bool = True) -> Job:
        settings = GenerateSettings(filters=tuple(one.name for one in table.filters() if not one.scorer))
        checks = RunChecks(previous=_PREVIOUS if reusing else None, latest=f"{PROTOCOL}://bucket/latest.json")
        extraction = ExtractSettings(shard_size=self.shard_size)
        return prepare([_DUMP], f"{PROTOCOL}://bucket/corpus", extraction, settings, checks)

    def write_dump(self) -> None:
        """A sparse file, with pages in its first split."""
        (header, pages), size = read_dump(str(_SAMPLE / "dump.xml")), self.paragraphs * _DUMP_BYTES_A_PARAGRAPH
        stream = bz2.compress(b"\n".join(pages))
        streams = stream * (min(size, 2 * SPLIT_BYTES) // len(stream) + 1)
        files.write_bytes(_DUMP, data := bz2.compress(header) + streams + bz2.compress(b"</mediawiki>"))
        os.truncate(_path(_DUMP), max(size, len(data)))

    def write_previous(self) -> None:
        """Its shards are links to the files of one."""
        job, counters = self.job(reusing=False), Counters()
        assert job.generation
        content = with_candidates(ShardContent(plan.Shard("", 0, 0, 0, (), "", ()), _text(range(self.shard_size))))
        tables = {"paragraphs": content.paragraphs, **commit.judged_tables(content, job.generation.selection, counters)}
        shards: list[dict] = [{"name": f"shard-{at:06}"} for at in range(self.paragraphs // self.shard_size)]
        for kind, rows in tables.items():
            files.write_bytes(original := f"{_PREVIOUS}/{kind}.parquet", data := parquet.to_bytes(rows))
            entry = {"rows": len(rows), "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
            for shard in shards:
                shard[kind] = {"path": f"{kind}/{shard['name']}.parquet", **entry}
                _link(original, f"{_PREVIOUS}/{shard[kind]['path']}")
        counts = {"paragraphs": {"kept": self.paragraphs}, "pairs": {"kept": len(tables["pairs"]) * len(shards)}}
        manifest = {"format_version": FORMAT_VERSION, **job.identity(), "counts": counts, "shards": shards}
        files.write_json(f"{_PREVIOUS}/{MANIFEST}", manifest)

    def extract_the_rest(self, job: Job, splits: list[Split]) -> None:
        """Each split gives one part, and counts what the real split did."""
        keys, split_keys = self._first_bucket(), extract.split_keys(job, splits)
        real = job.log.require(extract.PHASE, splits[0].name, split_keys[splits[0].name])
        edges = pairwise(self.paragraphs * at // len(splits) for at in range(len(splits) + 1))
        for (name, key), (first, stop) in zip(split_keys.items(), edges, strict=True):
            own = keys[-(-first // BUCKETS) : -(-stop // BUCKETS)]
            own = own.drop_columns("row").append_column("row", pc.subtract(own["row"], first))
            has_text = first < (_ONE_NEW_IN + 1) * self.shard_size
            part = {
                "rows": stop - first,
                "bucket_rows": np.bincount(np.arange(first, stop) % BUCKETS).tolist(),
                "paragraphs": job.log.stage(parquet.to_bytes(_text(range(first, stop))) if has_text else b""),
                "keys": _stage_keys(job, own),
            }
            job.log.replace(extract.PHASE, name, real | {"parts": [part]}, key)

        assert job.previous
        old = keys.filter(np.arange(len(keys)) % _ONE_NEW_IN != 0)
        shards = old["row"].to_numpy() // self.shard_size
        for group in previous.groups(job.previous):
            start, stop = shards.searchsorted([group.start, group.stop])
            index = pa.table({"id": old["id"][start:stop], "shard": shards[start:stop].astype(np.int32)})
            record = {"keys": _stage_keys(job, index), **Counters().to_json()}
            job.log.replace(previous.PHASE, f"{group.start:06}", record)

    def _first_bucket(self) -> pa.Table:
        rng, rows = np.random.default_rng(0), np.arange(0, self.paragraphs, BUCKETS)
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


def select_the_rest(job: Job) -> None:
    real = job.log.require(select.PHASE, "000")
    kept = parquet.read_table(job.log.url(real["kept"]))
    for bucket in range(1, BUCKETS):
        own = kept.set_column(0, "row", pc.add(kept["row"], bucket))
        job.log.commit(select.PHASE, f"{bucket:03}", real | {"kept": job.log.stage(parquet.to_bytes(own))})


def commit_the_rest(job: Job, splits: list[Split]) -> None:
    """Each shard is a copy of the first of its kind. Every step has left a heartbeat, as in a first month's job."""
    shards, real = list(plan.planned_shards(job)), dict[bool, dict]()
    for shard in shards:
        if (first := real.get(bool(shard.sources))) is None:
            real[bool(shard.sources)] = job.log.require(commit.PHASE, shard.name)
            continue
        own = {}
        for kind, file in first["files"].items():
            own[kind] = file | {"entry": file["entry"] | {"path": (path := f"{kind}/{shard.name}.parquet")}}
            _link(f"{job.output}/{file['entry']['path']}", f"{job.output}/{path}")
        record = first | {"name": shard.name, "span": [shard.start, shard.stop], "files": own}
        _path(job.log.url(f"{commit.PHASE}/{shard.name}.json")).write_bytes(files.json_bytes(record, indent=None))
    files.write_json(beat := job.log.url(f"{activity.LAUNCH}/beat.json"), {})
    for phase, steps in ((extract.PHASE, splits), (commit.PHASE, shards)):
        for step in steps[1:]:
            _link(beat, job.log.url(f"{activity.LAUNCH}/{phase}/{step.name}.json"))


def with_candidates(content: ShardContent) -> ShardContent:
    """In place of the models: four candidates a paragraph, of which one is cut off."""
    rng = random.Random(0)

    def candidate(paragraph: Paragraph, number: int) -> Candidate:
        answer, *rest = paragraph.text.split()
        question = f"What has {' '.join(rng.sample(rest, 8))}?"
        scores = {name: rng.random() for name in table.score_meanings()}
        return Candidate(paragraph, 0, len(answer), question, bool(number), scores)

    paragraphs = paragraphs_by_id(content.paragraphs)
    return replace(content, candidates={id_: [candidate(own, n) for n in range(4)] for id_, own in paragraphs.items()})


def _text(rows: range) -> pa.Table:
    """Of random words, which pack no better than prose does."""
    words = " ".join({q.context: None for q in read_questions(str(_SAMPLE / "train.json"))}).split()

    def paragraph(row: int) -> dict:
        text = " ".join(random.Random(row).choices(words, k=_WORDS_A_PARAGRAPH))
        page, position = divmod(row, _PARAGRAPHS_A_PAGE)
        return {"id": ids.paragraph_id(text), **Paragraph(f"Page {page}", text, "", position, str(page))._asdict()}

    return pa.Table.from_pylist(list(map(paragraph, rows)), schema.PARAGRAPHS)


def _stage_keys(job: Job, first_bucket: pa.Table) -> str:
    """A hole before the footer stands for the other buckets, so that reading the file takes as many requests."""
    data = buckets.to_bytes(first_bucket)
    footer = 8 + int.from_bytes(data[-8:-4], "little")  # Parquet ends with its footer's length and four letters
    with _path(job.log.url(staged := job.log.stage(data[:-footer]))).open("r+b") as file:
        file.seek(BUCKETS * (len(data) - footer))
        file.write(data[-footer:])
    return staged


def _link(original: str, url: str) -> None:
    os.makedirs(os.path.dirname(path := _path(url)), exist_ok=True)
    os.link(_path(original), path)


def _path(url: str) -> Path:
    return SlowStore.root / url.partition("://")[2]
