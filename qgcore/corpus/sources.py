"""The inputs of a corpus: what kind each is, how it splits, and its paragraphs."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from qgcore import files
from qgcore.corpus import jsonl
from qgcore.corpus.reading import read_manifest, table_urls
from qgcore.corpus.settings import ExtractSettings
from qgcore.errors import InputError
from qgcore.parquet import read_rows
from qgcore.records import Paragraph
from qgcore.tally import Tally
from qgcore.wiki.splits import DumpSplit, is_index, plan_splits

_OTHER_DATA = (".json", ".csv", ".tsv", ".txt", ".md", ".html", ".parquet")


@dataclass(frozen=True)
class Input:
    url: str
    kind: str  # dump, corpus or jsonl
    stamp: str


@dataclass(frozen=True)
class Split:
    """A part of an input that one worker reads."""

    name: str
    kind: str
    url: str
    size: int  # bytes as stored; 0 if a server does not tell
    dump: DumpSplit | None


def find_inputs(patterns: Sequence[str], *, dumps_only: bool) -> list[Input]:
    urls = dict.fromkeys(url for pattern in patterns for url in files.expand(pattern))
    if not urls:
        raise InputError("there is no input; give a dump, a folder written by `extract`, or a .jsonl file")
    inputs = [_identify(url, dumps_only) for url in urls if not is_index(url)]
    if not inputs:
        raise InputError(f"{next(iter(urls))}: is a dump's index; give the dump itself")
    return inputs


def _identify(url: str, dumps_only: bool) -> Input:
    fs, path = files.locate(url)
    if not url.startswith("http") and fs.isdir(path):  # over HTTP, any page passes for a folder
        if dumps_only:
            raise InputError(f"{url}: is a folder; give a dump, or a pattern such as '{url}/*.xml*'")
        shards = json.dumps(read_manifest(url)["shards"])
        return Input(url, "corpus", hashlib.sha256(shards.encode()).hexdigest()[:16])
    if not dumps_only and files.suffix(url) in _OTHER_DATA:
        raise InputError(
            f"{url}: is not a kind of file that `generate` reads; give a dump, an extracted folder or .jsonl"
        )
    is_jsonl = not dumps_only and files.suffix(url) in files.JSON_LINES
    return Input(url, "jsonl" if is_jsonl else "dump", files.stamp(url))


def split_inputs(inputs: Sequence[Input]) -> list[Split]:
    pieces: list[tuple[str, str, int, DumpSplit | None]] = []
    for source in inputs:
        for url in table_urls(source.url, "paragraphs") if source.kind == "corpus" else [source.url]:
            size = files.size(url)
            if source.kind == "dump":
                pieces += [(source.kind, url, (split.end or size) - split.start, split) for split in plan_splits(url)]
            else:
                pieces.append((source.kind, url, size, None))
    return [Split(f"{index:06}", *piece) for index, piece in enumerate(pieces)]


def read_split(
    split: Split, settings: ExtractSettings, tally: Tally, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    """The paragraphs that it does not yield are counted. `on_bytes` hears of each stretch of a dump that is read."""
    if split.kind == "jsonl":
        yield from jsonl.read_paragraphs(split.url, tally)
    elif split.dump is None:
        yield from (Paragraph(**row) for row in read_rows(split.url, list(Paragraph._fields)))
    else:
        from qgcore.wiki.articles import read_paragraphs  # the wikitext parser loads only for dumps

        for paragraph in read_paragraphs(split.dump, tally, on_bytes):
            words = paragraph.text.count(" ") + 1  # the cleaner leaves single spaces
            if settings.min_words <= words <= settings.max_words:
                yield paragraph
            else:
                tally.add("paragraphs", "too_short" if words < settings.min_words else "too_long")
