"""Phase 1, beside extraction. Index the paragraphs of the corpora that a job reuses; later, copy their candidates.

The reused corpora's shards are numbered in one run, and a paragraph's *source* is the number of the shard that has it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from qgcore.build import buckets, given_answers
from qgcore.build.commit_log import Commit
from qgcore.build.job import Job
from qgcore.build.previous import Previous, shards_of
from qgcore.corpus import shard_files
from qgcore.corpus.manifest import ShardEntry
from qgcore.counters import Counters
from qgcore.pairs import stored
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.teacher import TEACHER
from qgcore.paragraph import Paragraph, Span

PHASE = "previous"
NEW = -1  # the source of a paragraph that no reused corpus has

_PARAGRAPHS_PER_GROUP = 200_000


def source_shard(job: Job, source: int) -> tuple[Previous, ShardEntry]:
    """Find the corpus and the shard that a source's number stands for."""
    for corpus in job.reused:
        shards = shards_of(corpus)
        if source < len(shards):
            return corpus, shards[source]
        source -= len(shards)
    raise IndexError(source)


def groups(job: Job) -> list[range]:
    """Divide the sources into runs, each of which one worker indexes."""
    sizes = [shard["paragraphs"]["rows"] for corpus in job.reused for shard in shards_of(corpus)]
    step = max(1, _PARAGRAPHS_PER_GROUP // max(sizes, default=1))
    return [range(first, min(first + step, len(sizes))) for first in range(0, len(sizes), step)]


def index_group(job: Job, group: range) -> None:
    """Commit a file of keys that says which source of the group has each reusable paragraph."""
    if job.log.read_intact(PHASE, _name(group), lambda commit: [commit["keys"]]):
        return
    counters = Counters()
    keys: list[str] = []
    sources: list[int] = []
    for source in group:
        try:
            shard_keys = reusable_keys(job, source)
        except shard_files.DamagedShard as damage:
            if not job.can_write:
                raise
            counters.add("reuse", "damaged_shards", example=damage.fault)  # its paragraphs count as new
            continue
        keys += shard_keys
        sources += [source] * len(shard_keys)
    index = pa.table({"id": pa.array(keys, pa.string()), "shard": pa.array(sources, pa.int32())})
    job.log.commit(PHASE, _name(group), {"keys": job.log.stage(buckets.to_bytes(index)), **counters.to_json()})


def reusable_keys(job: Job, source: int) -> list[str]:
    """Check a source's files, and list the keys of its paragraphs, including those that gave no pair.

    A key is the paragraph's id, but with given answers it stands for those too. A job that can write leaves out the
    paragraphs on which a model failed, and so tries them again.
    """
    corpus, shard = source_shard(job, source)
    paragraph_file, *candidate_files = shard_files.files_of(corpus.url, [shard])
    retried = shard.get("failed", ()) if job.can_write else ()
    ids = [id_ for id_ in paragraph_file.read(["id"])["id"].to_pylist() if id_ not in retried]
    if not job.extraction.answers_column:
        for file in candidate_files:
            file.checked_bytes()
        return ids
    spans: dict[str, list[Span]] = {id_: [] for id_ in ids}
    for file in candidate_files:
        for row in file.read_rows(["paragraph_id", "answers"]):
            for text, start in zip(row["answers"]["text"], row["answers"]["answer_start"], strict=True):
                spans.get(row["paragraph_id"], []).append((start, start + len(text)))
    return [given_answers.reuse_key(id_, answers) for id_, answers in spans.items()]


def index_commits(job: Job) -> Iterator[Commit]:
    """Read the record of each group's index."""
    return (job.log.require(PHASE, _name(group)) for group in groups(job))


def find_sources(job: Job, bucket: int, keys: pa.ChunkedArray) -> np.ndarray:
    """Look up the source of each of a bucket's sorted keys. One group's index is in memory at a time."""
    sources = np.full(len(keys), NEW, np.int32)
    if not job.reused:
        return sources
    wanted = _as_bytes(keys)
    for commit in index_commits(job):
        index = buckets.read(job.log.url(commit["keys"]), bucket)
        indexed = _as_bytes(index["id"])
        positions = wanted.searchsorted(indexed).clip(max=len(wanted) - 1)
        matches = wanted[positions] == indexed
        np.maximum.at(sources, positions[matches], index["shard"].to_numpy()[matches])
    return sources


def read_candidates(
    job: Job, sources: Sequence[int], paragraphs: Mapping[str, Paragraph]
) -> dict[str, list[Candidate]]:
    """Copy each paragraph's candidates, with its present title, document and URL, and the scores that still hold."""
    candidates: dict[str, list[Candidate]] = {id_: [] for id_ in paragraphs}
    for source in sources:
        corpus, shard = source_shard(job, source)
        dropped = {score for name in corpus.dropped_scorers for score in table.scorers()[name].scores}
        for id_, pairs in stored.read_candidates(corpus.url, shard, paragraphs).items():
            candidates[id_] = [
                _without_scores(pair, dropped) if dropped else pair
                for pair in pairs
                if corpus.same_unanswerable or not pair.is_made_unanswerable
            ]
    return candidates


def _without_scores(candidate: Candidate, names: set[str]) -> Candidate:
    scores = {name: score for name, score in candidate.scores.items() if name not in names}
    label = candidate.teacher_spans if names.isdisjoint(TEACHER.scores) else ()
    return replace(candidate, scores=scores, teacher_spans=label)


def _name(group: range) -> str:
    return f"{group.start:06}"


def _as_bytes(keys: pa.ChunkedArray) -> np.ndarray:
    return keys.to_numpy().astype("S32")
