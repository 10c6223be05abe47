"""Choosing pairs and writing them out, a piece at a time."""

import os
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest
from itertools import chain
from typing import Any

from qgcore.corpus import ids
from qgcore.corpus.manifest import MANIFEST, TABLES
from qgcore.counters import Counters
from qgcore.datasets import review
from qgcore.errors import InputError
from qgcore.export import layouts, retrieval
from qgcore.export.settings import ExportSettings
from qgcore.export.sources import CorpusPairs, GoldPairs, Passages
from qgcore.metrics.copying import overlap
from qgcore.progress import log
from qgcore.storage import files

_WITH_UNANSWERABLE = ("squad", "jsonl")  # the formats that can hold a question without an answer


@dataclass(frozen=True)
class _Choice:
    source: CorpusPairs | GoldPairs
    settings: ExportSettings

    def pairs(self, held_out: bool, counters: Counters) -> layouts.Rows:
        rows = (row for row in self.source.pairs() if self.is_held_out(row["document_id"]) == held_out)
        if self.settings.format not in _WITH_UNANSWERABLE:
            rows = (row for row in rows if self._has_answer(row, counters))
        if self.settings.max_overlap < 1:
            rows = (row for row in rows if self._is_reworded(row, counters))
        if self.settings.sample is None:
            return rows
        return nsmallest(self.settings.sample, rows, key=lambda row: ids.sample_rank(0, row["id"]))

    def is_held_out(self, document: str) -> bool:
        return ids.sample_rank(0, f"held out:{document}") < self.settings.hold_out * 2**64

    def _has_answer(self, row: dict[str, Any], counters: Counters) -> bool:
        if not row["answers"]["text"]:
            counters.add("left_out", "unanswerable")
        return bool(row["answers"]["text"])

    def _is_reworded(self, row: dict[str, Any], counters: Counters) -> bool:
        if overlap(row["question"], row["context"]) <= self.settings.max_overlap:
            return True
        counters.add("left_out", "overlap")
        return False


def export(source: str, output: str, settings: ExportSettings) -> dict[str, Any]:
    """Each file written, with its number of pairs, and the counts of those left out."""
    source, output, counters = files.absolute(source), files.absolute(output), Counters()
    _check_output(source, output, settings)
    is_file = files.exists(source) and not files.is_folder(source)
    pairs = GoldPairs(source, settings.thresholds, counters) if is_file else CorpusPairs(source, settings.thresholds)
    collection = Passages(files.absolute(settings.collection)) if settings.collection else None
    choice, parts = _Choice(pairs, settings), (False, True) if settings.hold_out else (False,)
    names, layout = (output, _held_out_name(output)), layouts.BY_FORMAT[settings.format]
    counts: dict[str, int] = {}
    result: dict[str, Any] = {"pairs": counts}
    if settings.format == "beir":
        names = f"{output}/qrels/train.tsv", f"{output}/qrels/test.tsv"
        result["collection"] = retrieval.write_collection(output, pairs, collection)
        queries = chain.from_iterable(choice.pairs(held_out, Counters()) for held_out in parts)  # the qrels count
        counts[f"{output}/queries.jsonl"] = _write(f"{output}/queries.jsonl", layouts.beir_queries, queries)
    elif settings.format == "csv" and is_file:
        layout = partial(review.sheet, mark="yes")  # a gold file's pairs are all kept
    elif settings.format == "squad" and isinstance(pairs, CorpusPairs):
        layout = partial(layouts.squad, version2="unanswerable" in pairs.manifest["recipe"]["selection"])
    training = None
    if settings.format == "sentence-transformers":
        training = retrieval.TrainingRows(collection or pairs, settings.negative_count, counters)
    for held_out in parts:
        rows = choice.pairs(held_out, counters)
        if training:  # no passage of a held-out document is trained on, even as a negative
            rows = training.of(rows, lambda document: held_out or not choice.is_held_out(document))  # noqa: B023
        counts[names[held_out]] = _write(names[held_out], layout, rows)
    if not settings.hold_out and names[True] != source:
        _set_aside(names[True])
    return result | counters.to_json()["counts"]


def _write(url: str, layout: layouts.Layout, rows: layouts.Rows) -> int:
    count = 0

    def counted() -> layouts.Rows:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    files.write_chunks(url, layout(counted()))
    return count


def _check_output(source: str, output: str, settings: ExportSettings) -> None:
    if source == output or (settings.hold_out and source == _held_out_name(output)):
        raise InputError(f"{source}: is both the input and an output; choose another output")
    for folder in [source, *([files.absolute(settings.collection)] if settings.collection else [])]:
        if output.startswith(f"{folder}/") and output.split("/")[folder.count("/") + 1] in (*TABLES, MANIFEST):
            raise InputError(f"{output}: is part of the corpus; choose another output")
    if settings.format == "csv" and (taken := list(filter(files.exists, [output, _held_out_name(output)]))):
        raise InputError(f"{taken[0]}: exists, and may hold someone's marks; choose another name")


def _held_out_name(url: str) -> str:
    name = os.path.basename(url)
    at = name.lower().rfind(files.suffix(url))  # the end, if there is none
    return f"{url.removesuffix(name)}{name[:at]}-held-out{name[at:]}"


def _set_aside(held_out: str) -> None:
    """An earlier export's test pairs are now among the training pairs, so they must not pass for a test set."""
    if files.exists(held_out):
        files.move_once(held_out, f"{held_out}.old")
        log.warning("%s: is of an earlier export, and this one holds nothing out; renamed it to end in .old", held_out)
