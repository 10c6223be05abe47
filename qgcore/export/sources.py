"""What an export reads: a corpus, a shard at a time, or a gold file such as a reviewed sheet."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from qgcore.corpus import ids
from qgcore.corpus.manifest import Manifest, read_manifest
from qgcore.corpus.shard_files import files_of, first_damage, table_rows
from qgcore.counters import Counters
from qgcore.datasets import offsets, squad
from qgcore.errors import InputError, StoreError
from qgcore.pairs import stored
from qgcore.pairs.filters import table
from qgcore.pairs.judging import Selection
from qgcore.storage import formats

Row = dict[str, Any]


class Passages:
    """The paragraphs of a folder written by `extract` or `generate`."""

    def __init__(self, folder: str, *tables: str) -> None:
        self.url, self.manifest = folder, read_manifest(folder)
        self.size: int = self.manifest["counts"]["paragraphs"]["kept"]
        # Before anything is written, or a damaged shard could leave new files beside those of an earlier export.
        if damage := first_damage(files_of(folder, self.manifest["shards"], "paragraphs", *tables)):
            raise damage

    def passages(self) -> Iterator[Row]:
        return table_rows(self.url, "paragraphs")

    def why_partial(self) -> str | None:
        return _why_partial(self.url, self.manifest)


def _why_partial(folder: str, manifest: Manifest) -> str | None:
    """A sample may have been taken at any step from the first input, so the corpora among the inputs are asked too."""
    if left_out := manifest["counts"]["paragraphs"].get("not_sampled"):
        return f"{folder} is a sample, which left out {left_out:,} passages"
    if manifest.get("partial"):
        return f"{folder} was built from a damaged input"
    for source in manifest["inputs"]:
        if source["kind"] != "corpus":
            continue
        try:
            earlier = read_manifest(source["url"])
        except (InputError, StoreError):
            earlier = None
        if not earlier or formats.digest(earlier["shards"]) != source["stamp"]:
            return f"{folder} was built from {source['url']}, which may have been a sample and is no longer there"
        if reason := _why_partial(source["url"], earlier):
            return reason
    return None


class CorpusPairs(Passages):
    def __init__(self, folder: str, thresholds: Mapping[str, float]) -> None:
        recipe = read_manifest(folder)["recipe"]
        if "selection" not in recipe:
            raise InputError(f"{folder}: holds only paragraphs; give a corpus written by `generate`")
        for one in table.filters():
            if one.name not in recipe["selection"]["filters"] and one.threshold and one.threshold.setting in thresholds:
                remedy = f"leave {one.threshold.setting} out"
                raise InputError(f"{folder}: was built without the {one.name} filter; {remedy}")
        super().__init__(folder, "pairs", "rejected")
        self._thresholds = thresholds

    def pairs(self) -> Iterator[Row]:
        if not self._thresholds:
            yield from table_rows(self.url, "pairs")
            return
        built, scores = Selection.from_recipe(self.manifest["recipe"]["selection"]), list(table.score_meanings())
        selection = replace(built, thresholds={**built.thresholds, **self._thresholds})
        for shard in self.manifest["shards"]:
            (file,) = files_of(self.url, [shard], "paragraphs")
            paragraphs = stored.paragraphs_by_id(file.read())
            candidates = stored.read_candidates(self.url, shard, paragraphs)
            judged = (one for id_ in paragraphs for one in selection.judge(candidates[id_]))
            yield from (candidate.to_row(scores) for candidate in judged if not candidate.reason)


class GoldPairs:
    """A file's questions under their own ids. The counters counts those that are left out."""

    def __init__(self, url: str, thresholds: Mapping[str, float], counters: Counters) -> None:
        if thresholds:
            raise InputError(f"{url}: holds no scores; leave {min(thresholds)} out, or `rescore` it first")
        self.url, self._pairs, self._passages = url, list[Row](), dict[str, Row]()
        rows = list(squad.read_rows(url, counters))
        squad.require_unique_ids((row["id"] for row in rows), url)
        for row in rows:
            context, answers = row["context"], row["answers"]
            id_ = ids.paragraph_id(context)
            origin = {"document_id": row["document_id"] or row["title"] or id_, "url": row["url"] or None}
            self._passages.setdefault(id_, {"id": id_, "title": row["title"], "text": context, **origin})
            if not answers["text"]:
                counters.add("left_out", "unanswerable")
            elif not offsets.is_at(context, answers["text"][0], answers["answer_start"][0]):
                counters.add("left_out", "wrong_offset")
            else:
                self._pairs.append({name: row[name] for name in squad.COLUMNS} | {"paragraph_id": id_, **origin})
        self.size = len(self._passages)

    def pairs(self) -> Iterator[Row]:
        return iter(self._pairs)

    def passages(self) -> Iterator[Row]:
        return iter(self._passages.values())

    def why_partial(self) -> str:
        return f"{self.url} holds only the passages of its questions"
