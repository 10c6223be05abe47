"""An earlier corpus whose pairs are reused: finding it, indexing its paragraphs, and copying its candidates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from qgcore.build import buckets, given_answers
from qgcore.build.commit_log import Commit, CommitLog
from qgcore.corpus import shard_files
from qgcore.corpus.manifest import ShardEntry, find_corpus, read_manifest
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.pairs import stored
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.generation import WRITER, differ_by_release, fingerprints, writer_part
from qgcore.paragraph import Paragraph
from qgcore.progress import log
from qgcore.storage import files, formats

PHASE = "previous"
NEW = -1  # in place of the index of a previous shard

_PARAGRAPHS_A_GROUP = 200_000


@dataclass(frozen=True)
class Previous:
    url: str
    stamp: str
    paragraphs: int
    pairs: int
    other_recipes: tuple[str, ...]  # generation fingerprints of other writers that its pairs may come from
    dropped_scorers: tuple[str, ...]  # whose scores in it do not hold for this job
    scorers_to_run: tuple[str, ...]  # those of this job that are new, changed, or have more candidates to score
    same_unanswerable: bool = False  # whether its unanswerable questions are those that this job would make


def open_previous(url: str, recipe: dict[str, Any], *, insist: bool) -> Previous:
    """`recipe` is the new job's."""
    folder, new = find_corpus(url), recipe["generation"]
    manifest = read_manifest(folder)
    if not (old := manifest["recipe"].get("generation")):
        raise InputError(f"{folder}: holds no pairs to reuse; give a corpus written by `generate`")
    others = set((manifest.get("previous") or {}).get("other_recipes", ()))
    before, now = fingerprints(old), fingerprints(new)
    if others and "fingerprints" not in manifest:  # its --force-previous kept the scores of any model
        before = {name: found if name == WRITER else "unknown" for name, found in before.items()}
    if before.pop(WRITER) != now.pop(WRITER):
        anew = (f"delete {url}" if files.suffix(url) == ".json" else "leave out --previous") + " to generate anew"
        if differ_by_release(old, new):
            log.warning("%s: another release's generator wrote its questions, which are kept; %s", folder, anew)
        elif not insist:
            found = formats.first_difference(*(formats.without_names(writer_part(part)) for part in (old, new)))
            remedy = f"{anew}, or reuse its pairs all the same with --force-previous"
            raise InputError(f"{folder}: was generated otherwise ({found}); {remedy}")
        others.add(old["fingerprint"])
    has_more_to_score = new["scores_malformed"] and not old["scores_malformed"]
    selection = manifest["recipe"]["selection"]
    if "unanswerable" in selection and "unanswerable" not in recipe["selection"]:
        log.warning("%s: its unanswerable questions are left out; give --unanswerable to have them", folder)
    return Previous(
        url=folder,
        stamp=formats.digest(manifest["shards"]),
        paragraphs=manifest["counts"]["paragraphs"]["kept"],
        pairs=manifest["counts"]["pairs"]["kept"],
        other_recipes=tuple(sorted(others - {new["fingerprint"]})),
        dropped_scorers=tuple(name for name in before if before[name] != now.get(name)),
        scorers_to_run=tuple(name for name in now if now[name] != before.get(name) or has_more_to_score),
        same_unanswerable="unanswerable" in selection and selection == recipe["selection"] and before == now,
    )


@lru_cache(maxsize=1)
def shards_of(previous: Previous) -> list[ShardEntry]:
    shards = read_manifest(previous.url)["shards"]
    if formats.digest(shards) != previous.stamp:
        raise InputError(f"{previous.url}: has changed since this run began; start the run again with --overwrite")
    return shards


def groups(previous: Previous) -> list[range]:
    """Runs of shards, each of which one worker indexes."""
    shards = shards_of(previous)
    step = max(1, _PARAGRAPHS_A_GROUP // max((shard["paragraphs"]["rows"] for shard in shards), default=1))
    return [range(first, min(first + step, len(shards))) for first in range(0, len(shards), step)]


def reusable_ids(previous: Previous, index: int, counters: Counters, *, can_write: bool) -> list[str]:
    """Of a shard's paragraphs, those that gave no pair included.

    A job that can write leaves out those on which a model failed, and all of a damaged shard, and so makes them again.
    """
    shard = shards_of(previous)[index]
    paragraphs, *candidates = shard_files.files_of(previous.url, [shard])
    try:
        ids = paragraphs.read(["id"])["id"].to_pylist()
        for file in candidates:
            file.checked_bytes()
    except shard_files.DamagedShard as damage:
        if not can_write:
            raise
        counters.add("reuse", "damaged_shards", example=damage.fault)
        return []
    return [id_ for id_ in ids if not (can_write and id_ in shard.get("failed", ()))]


def answered_keys(previous: Previous, index: int, counters: Counters) -> list[str]:
    """In place of `reusable_ids`, for a job with given answers: a paragraph is reused only with the very same ones."""
    spans: dict[str, list[tuple[int, int]]] = {
        id_: [] for id_ in reusable_ids(previous, index, counters, can_write=True)
    }
    for file in shard_files.files_of(previous.url, [shards_of(previous)[index]], "pairs", "rejected") if spans else ():
        for row in file.read_rows(["paragraph_id", "answers"]):
            for text, start in zip(row["answers"]["text"], row["answers"]["answer_start"], strict=True):
                spans.get(row["paragraph_id"], []).append((start, start + len(text)))
    return [given_answers.reuse_key(id_, own) for id_, own in spans.items()]


def index_group(log: CommitLog, previous: Previous, group: range, *, can_write: bool, by_answers: bool = False) -> None:
    if log.read_sound(PHASE, _name(group), lambda commit: [commit["keys"]]):
        return
    counters = Counters()
    keys_in = answered_keys if by_answers else partial(reusable_ids, can_write=can_write)
    rows = [(key, index) for index in group for key in keys_in(previous, index, counters)]
    columns = [pa.array([row[0] for row in rows], pa.string()), pa.array([row[1] for row in rows], pa.int32())]
    keys = log.stage(buckets.to_bytes(pa.table(columns, ["id", "shard"])))
    log.commit(PHASE, _name(group), {"keys": keys, **counters.to_json()})


def index_commits(log: CommitLog, previous: Previous | None) -> Iterable[Commit]:
    return (log.require(PHASE, _name(group)) for group in (groups(previous) if previous else ()))


def _name(group: range) -> str:
    return f"{group.start:06}"


def locate(log: CommitLog, previous: Previous | None, bucket: int, ids: pa.ChunkedArray) -> np.ndarray:
    """For each of a bucket's sorted ids, the previous shard that has it, or NEW. One group is in memory at a time."""
    found, own = np.full(len(ids), NEW, np.int32), None
    for commit in index_commits(log, previous):
        own = _as_bytes(ids) if own is None else own
        keys = buckets.read(log.url(commit["keys"]), bucket)
        theirs = _as_bytes(keys["id"])
        places = own.searchsorted(theirs).clip(max=len(own) - 1)
        same = own[places] == theirs
        found[places[same]] = keys["shard"].to_numpy()[same]
    return found


def _as_bytes(ids: pa.ChunkedArray) -> np.ndarray:
    return ids.to_numpy().astype("S32")


def candidates(
    previous: Previous, sources: Iterable[ShardEntry], paragraphs: Mapping[str, Paragraph]
) -> dict[str, list[Candidate]]:
    """Each paragraph's, with its present title, document and URL, and with the scores that still hold."""
    dropped = {score for name in previous.dropped_scorers for score in table.scorers()[name].scores}
    found: dict[str, list[Candidate]] = {id_: [] for id_ in paragraphs}
    for shard in sources:
        found |= stored.read_candidates(previous.url, shard, paragraphs)
    if not previous.same_unanswerable:
        found = {id_: [candidate for candidate in own if candidate.has_answer] for id_, own in found.items()}
    for candidate in (candidate for own in found.values() for candidate in own):
        candidate.scores = {name: score for name, score in candidate.scores.items() if name not in dropped}
    return found
