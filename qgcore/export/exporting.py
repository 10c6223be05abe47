"""Choosing a corpus's pairs and writing them out, a shard at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import Any

from qgcore.corpus import ids
from qgcore.corpus.manifest import MANIFEST, TABLES, Manifest, read_manifest
from qgcore.corpus.shard_files import files_of, first_damage, table_rows
from qgcore.errors import InputError
from qgcore.export import layouts
from qgcore.export.settings import ExportSettings
from qgcore.pairs import stored
from qgcore.pairs.filters import table
from qgcore.pairs.judging import Selection
from qgcore.progress import log
from qgcore.storage import files


@dataclass(frozen=True)
class _Choice:
    folder: str
    manifest: Manifest
    settings: ExportSettings

    def pairs(self, held_out: bool) -> layouts.Rows:
        rows = (row for row in self._kept() if self._is_held_out(row["document_id"]) == held_out)
        if self.settings.sample is None:
            return rows
        return nsmallest(self.settings.sample, rows, key=lambda row: ids.sample_rank(0, row["id"]))

    def _is_held_out(self, document: str) -> bool:
        return ids.sample_rank(0, f"held out:{document}") < self.settings.hold_out * 2**64

    def _kept(self) -> Iterator[dict[str, Any]]:
        if not self.settings.thresholds:
            yield from table_rows(self.folder, "pairs")
            return
        built, scores = Selection.from_recipe(self.manifest["recipe"]["selection"]), list(table.score_meanings())
        selection = replace(built, thresholds={**built.thresholds, **self.settings.thresholds})
        for shard in self.manifest["shards"]:
            (file,) = files_of(self.folder, [shard], "paragraphs")
            paragraphs = stored.paragraphs_by_id(file.read())
            candidates = stored.read_candidates(self.folder, shard, paragraphs)
            judged = (one for id_ in paragraphs for one in selection.judge(candidates[id_]))
            yield from (candidate.to_row(scores) for candidate in judged if not candidate.reason)


def export(folder: str, output: str, settings: ExportSettings) -> dict[str, Any]:
    """Each file written, with its number of pairs."""
    folder, output = files.absolute(folder), files.absolute(output)
    choice = _Choice(folder, read_manifest(folder), settings)
    _check(choice, output)
    counts: dict[str, int] = {}

    def write(url: str, layout: Callable[[layouts.Rows], Iterable[bytes]], *parts: bool) -> None:
        def counted() -> layouts.Rows:
            for row in (row for held_out in parts for row in choice.pairs(held_out)):
                counts[url] += 1
                yield row

        counts[url] = 0
        files.write_chunks(url, layout(counted()))

    parts = (False, True) if settings.hold_out else (False,)
    names, layout = (output, _held_out_name(output)), layouts.SINGLE_FILE.get(settings.format, layouts.beir_qrels)
    if settings.format == "beir":
        names = f"{output}/qrels/train.tsv", f"{output}/qrels/test.tsv"
        files.write_json_lines(f"{output}/corpus.jsonl", map(layouts.beir_passage, table_rows(folder, "paragraphs")))
        write(f"{output}/queries.jsonl", layouts.beir_queries, *parts)
    for held_out in parts:
        write(names[held_out], layout, held_out)
    if not settings.hold_out:
        _set_aside(names[True])
    return {"pairs": counts}


def _check(choice: _Choice, output: str) -> None:
    folder, settings, recipe = choice.folder, choice.settings, choice.manifest["recipe"]
    if "selection" not in recipe:
        raise InputError(f"{folder}: holds only paragraphs; give a corpus written by `generate`")
    for one in table.filters():
        is_off = one.name not in recipe["selection"]["filters"]
        if is_off and one.threshold and one.threshold.setting in settings.thresholds:
            raise InputError(f"{folder}: was built without the {one.name} filter; leave {one.threshold.setting} out")
    if output.startswith(f"{folder}/") and output.split("/")[folder.count("/") + 1] in (*TABLES, MANIFEST):
        raise InputError(f"{output}: is part of the corpus; choose another output")
    if settings.format == "csv" and (taken := list(filter(files.exists, [output, _held_out_name(output)]))):
        raise InputError(f"{taken[0]}: exists, and may hold someone's marks; choose another name")
    # Before anything is written, or a damaged shard could leave new files beside those of an earlier export.
    if damage := first_damage(files_of(folder, choice.manifest["shards"])):
        raise damage


def _held_out_name(url: str) -> str:
    name = os.path.basename(url)
    at = name.lower().rfind(files.suffix(url))  # the end, if there is none
    return f"{url.removesuffix(name)}{name[:at]}-held-out{name[at:]}"


def _set_aside(held_out: str) -> None:
    """An earlier export's test pairs are now among the training pairs, so they must not pass for a test set."""
    if files.exists(held_out):
        files.move_once(held_out, f"{held_out}.old")
        log.warning("%s: is of an earlier export, and this one holds nothing out; renamed it to end in .old", held_out)
