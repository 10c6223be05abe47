"""An earlier corpus whose pairs are reused: finding it, indexing its paragraphs, and copying its candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from qgcore.build import buckets
from qgcore.build.commit_log import Store
from qgcore.corpus.reading import find_corpus, read_manifest
from qgcore.errors import InputError
from qgcore.pairs.judging import Row, provenance, stored_candidates
from qgcore.storage import files, formats, parquet

PHASE = "previous"
NEW = -1  # in place of the index of a previous shard

_PARAGRAPHS_A_GROUP = 200_000


@dataclass(frozen=True)
class Previous:
    url: str
    stamp: str
    paragraphs: int
    pairs: int
    other_recipes: tuple[str, ...]  # generation fingerprints, besides this job's, that its pairs may come from


def open_previous(url: str, generation: dict[str, Any], *, insist: bool) -> Previous:
    """`generation` is that part of the new job's recipe."""
    folder = find_corpus(url)
    manifest = read_manifest(folder)
    if not (old := manifest["recipe"].get("generation")):
        raise InputError(f"{folder}: holds no pairs to reuse; give a corpus written by `generate`")
    if old["fingerprint"] != generation["fingerprint"]:
        difference = formats.first_difference(*(formats.without_names(part) for part in (old, generation)))
        anew = f"delete {url} to generate anew" if files.suffix(url) == ".json" else "leave out --previous"
        if any(generation[scorer] and not old.get(scorer) for scorer in ("reader", "gate")):
            raise InputError(f"{folder}: lacks a score that the filters need ({difference}); {anew}")
        if not insist:
            remedy = f"{anew}, or reuse its pairs all the same with --force-previous"
            raise InputError(f"{folder}: was generated otherwise ({difference}); {remedy}")
    others = {old["fingerprint"], *(manifest.get("previous") or {}).get("other_recipes", ())}
    counts = [manifest["counts"][group]["kept"] for group in ("paragraphs", "pairs")]
    stamp = formats.digest(manifest["shards"])
    return Previous(folder, stamp, counts[0], counts[1], tuple(sorted(others - {generation["fingerprint"]})))


@lru_cache(maxsize=1)
def shards_of(previous: Previous) -> list[Row]:
    shards = read_manifest(previous.url)["shards"]
    if formats.digest(shards) != previous.stamp:
        raise InputError(f"{previous.url}: has changed since this run began; start the run again with --overwrite")
    return shards


def groups(previous: Previous) -> list[range]:
    """Runs of shards, each of which one worker indexes."""
    shards = shards_of(previous)
    step = max(1, _PARAGRAPHS_A_GROUP // max((shard["paragraphs"]["rows"] for shard in shards), default=1))
    return [range(first, min(first + step, len(shards))) for first in range(0, len(shards), step)]


def ids_in(previous: Previous, index: int) -> list[str]:
    """Of a shard's paragraphs, those that gave no pair included, but not those on which the model failed."""
    shard = shards_of(previous)[index]
    rows = parquet.read_rows(f"{previous.url}/{shard['paragraphs']['path']}", ["id"])
    return [row["id"] for row in rows if row["id"] not in shard.get("failed", ())]


def index_group(store: Store, previous: Previous, group: range) -> None:
    if not store.committed(PHASE, name := f"{group.start:06}"):
        rows = [(id_, index) for index in group for id_ in ids_in(previous, index)]
        columns = [pa.array([row[0] for row in rows], pa.string()), pa.array([row[1] for row in rows], pa.int32())]
        store.commit(PHASE, name, {"keys": store.stage(buckets.to_bytes(pa.table(columns, ["id", "shard"])))})


def locate(store: Store, bucket: int, ids: pa.ChunkedArray) -> np.ndarray:
    """For each of a bucket's sorted ids, the previous shard that has it, or NEW. One group is in memory at a time."""
    found, own = np.full(len(ids), NEW, np.int32), None
    for commit in store.commits(PHASE):
        own = _as_bytes(ids) if own is None else own
        keys = buckets.read(store.url(commit["keys"]), bucket)
        theirs = _as_bytes(keys["id"])
        places = own.searchsorted(theirs).clip(max=len(own) - 1)
        same = own[places] == theirs
        found[places[same]] = keys["shard"].to_numpy()[same]
    return found


def _as_bytes(ids: pa.ChunkedArray) -> np.ndarray:
    return ids.to_numpy().astype("S32")


def candidates(previous: Previous, sources: tuple[int, ...], paragraphs: list[Row]) -> Iterator[list[Row]]:
    """Each paragraph's, from these previous shards, with its present title, document and URL."""
    wanted: dict[str, list[Row]] = {paragraph["id"]: [] for paragraph in paragraphs}
    for index in sources:
        stored = stored_candidates(previous.url, shards_of(previous)[index])
        wanted |= {id_: stored[id_] for id_ in stored.keys() & wanted.keys()}
    return ([row | provenance(paragraph) for row in wanted[paragraph["id"]]] for paragraph in paragraphs)
