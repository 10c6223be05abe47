"""A corpus's pairs in the formats that other tools read, a shard at a time."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from heapq import nsmallest
from itertools import groupby
from typing import Any

from qgcore.build.settings import ExportSettings, GenerateSettings
from qgcore.corpus import schema
from qgcore.corpus.reading import read_manifest, table_urls
from qgcore.datasets import review
from qgcore.datasets.squad import question_from_row
from qgcore.errors import InputError
from qgcore.pairs.judging import Row, judged, stored_candidates
from qgcore.storage import files
from qgcore.storage.parquet import read_rows

_FILTER_OF = {"min_round_trip": "round_trip", "min_question_score": "unsure", "min_standalone": "standalone"}


@dataclass(frozen=True)
class _Selection:
    folder: str
    manifest: dict[str, Any]
    settings: ExportSettings

    def pairs(self, held_out: bool) -> Iterator[Row]:
        rows = (row for row in self._kept() if self._is_held_out(row) == held_out)
        if self.settings.sample is None:
            return rows
        return iter(nsmallest(self.settings.sample, rows, key=lambda row: schema.sample_rank(0, row["id"])))

    def _is_held_out(self, row: Row) -> bool:
        return schema.sample_rank(0, f"held out:{row['document_id']}") < self.settings.hold_out * 2**64

    def _kept(self) -> Iterator[Row]:
        if not (thresholds := self.settings.thresholds()):
            yield from (row for url in table_urls(self.folder, "pairs") for row in read_rows(url))
            return
        stored = {name: value for name, value in self.manifest["recipe"]["selection"].items() if value is not None}
        del stored["fingerprint"]
        stored.update(thresholds)
        settings = GenerateSettings(**stored)
        for shard in self.manifest["shards"]:
            candidates = stored_candidates(self.folder, shard)
            for paragraph in read_rows(f"{self.folder}/{shard['paragraphs']['path']}", ["id"]):
                yield from (row for row in judged(candidates[paragraph["id"]], settings) if not row.pop("reason"))


def export(folder: str, output: str, settings: ExportSettings) -> dict[str, Any]:
    """Each file written, with its number of pairs."""
    folder, output = files.absolute(folder), files.absolute(output)
    selection = _Selection(folder, read_manifest(folder), settings)
    _check(selection, output)
    counts: dict[str, int] = {}

    def write(url: str, chunks: Callable[[Iterable[Row]], Iterable[bytes]], *parts: bool) -> None:
        def counted() -> Iterator[Row]:
            for row in (row for held_out in parts for row in selection.pairs(held_out)):
                counts[url] += 1
                yield row

        counts[url] = 0
        files.write_chunks(url, chunks(counted()))

    parts = (False, True) if settings.hold_out else (False,)
    if settings.format == "beir":
        paragraphs = (row for url in table_urls(folder, "paragraphs") for row in read_rows(url))
        files.write_json_lines(f"{output}/corpus.jsonl", map(_beir_passage, paragraphs))
        write(f"{output}/queries.jsonl", _beir_queries, *parts)
        for held_out in parts:
            write(f"{output}/qrels/{'test' if held_out else 'train'}.tsv", _beir_qrels, held_out)
    else:
        for held_out in parts:
            write(_held_out_name(output) if held_out else output, _WRITERS[settings.format], held_out)
    return {"pairs": counts}


def _check(selection: _Selection, output: str) -> None:
    folder, settings = selection.folder, selection.settings
    if "selection" not in selection.manifest["recipe"]:
        raise InputError(f"{folder}: holds only paragraphs; give a corpus written by `generate`")
    for name in settings.thresholds():
        if _FILTER_OF[name] not in selection.manifest["recipe"]["selection"]["filters"]:
            raise InputError(f"{folder}: was built without the {_FILTER_OF[name]} filter; leave {name} out")
    if output.startswith(f"{folder}/") and output.split("/")[folder.count("/") + 1] in (
        *schema.TABLES,
        "manifest.json",
    ):
        raise InputError(f"{output}: is part of the corpus; choose another output")
    if settings.format == "csv" and (taken := list(filter(files.exists, [output, _held_out_name(output)]))):
        raise InputError(f"{taken[0]}: exists, and may hold someone's marks; choose another name")


def _held_out_name(url: str) -> str:
    name = os.path.basename(url)
    at = name.lower().rfind(files.suffix(url))  # the end, if there is none
    return f"{url.removesuffix(name)}{name[:at]}-held-out{name[at:]}"


def _squad(rows: Iterable[Row]) -> Iterator[bytes]:
    yield b'{"version": "1.1", "data": ['
    for index, ((_, title), document) in enumerate(groupby(rows, lambda row: (row["document_id"], row["title"]))):
        yield f'{"," if index else ""}\n{{"title": {json.dumps(title)}, "paragraphs": ['.encode()
        for position, (context, own) in enumerate(groupby(document, lambda row: row["context"])):
            qas = [
                {
                    "id": q.id,
                    "question": q.text,
                    "answers": [{"text": a.text, "answer_start": a.start} for a in q.answers],
                }
                for q in map(question_from_row, own)
            ]
            yield f"{', ' if position else ''}{json.dumps({'context': context, 'qas': qas})}".encode()
        yield b"]}"
    yield b"\n]}\n"


def _json_lines(rows: Iterable[Row]) -> Iterator[bytes]:
    return (files.json_bytes(row, indent=None) for row in rows)


def _beir_passage(row: Row) -> Row:
    metadata = {name: row[name] for name in ("document_id", "url")}
    return {"_id": row["id"], "title": row["title"], "text": row["text"], "metadata": metadata}


def _beir_queries(rows: Iterable[Row]) -> Iterator[bytes]:
    return _json_lines(
        {"_id": r["id"], "text": r["question"], "metadata": {"answers": r["answers"]["text"]}} for r in rows
    )


def _beir_qrels(rows: Iterable[Row]) -> Iterator[bytes]:
    yield b"query-id\tcorpus-id\tscore\n"
    yield from (f"{row['id']}\t{row['paragraph_id']}\t1\n".encode() for row in rows)


_WRITERS: dict[str, Callable[[Iterable[Row]], Iterable[bytes]]] = {
    "squad": _squad,
    "jsonl": _json_lines,
    "csv": review.sheet,
}
