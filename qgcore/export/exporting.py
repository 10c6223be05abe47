"""Choosing pairs and writing them out, a piece at a time."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import nsmallest
from itertools import chain, count
from typing import Any

from qgcore.corpus import ids
from qgcore.corpus.manifest import DATA_CARD, MANIFEST, REPORT, TABLES, WORK
from qgcore.corpus.shard_files import files_of
from qgcore.counters import Counters
from qgcore.datasets import review
from qgcore.datasets.overlap import PassageIndex
from qgcore.errors import InputError
from qgcore.export import bm25, formats, retrieval
from qgcore.export.formats import FORMATS, Row
from qgcore.export.hold_out import choose_hold_out, shared_passages
from qgcore.export.settings import ExportSettings
from qgcore.export.sources import GoldPairs, Passages, Source, open_source
from qgcore.export.verifier import PassageVerifier
from qgcore.inputs.exclusion import read_exclusions
from qgcore.metrics.copying import overlap
from qgcore.progress import log
from qgcore.storage import files, outputs
from qgcore.storage.input_files import open_unpacked

_BEIR_FILES = ("corpus.jsonl", "queries.jsonl", "collection.json")
_FORMAT_SUFFIXES = (  # a file with one of these endings is taken to have that format
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".arrow"),
    *(".xlsx", ".xls", ".ods", ".xml", ".html", ".yaml", ".yml", ".tar"),
)
_RECOGNISED_BYTES = 1 << 16  # of an earlier held-out file, which hold its first pair
_RECOGNISED_CHARACTERS = 40  # of a context


def export(
    source: str | Sequence[str], output: str, settings: ExportSettings, *, overwrite: bool = False
) -> dict[str, Any]:
    """Write the pairs of a corpus or of gold files, and return each file's number of pairs and the counts left out.

    Nothing is written if any file is refused. A file that already has the same content is left alone.
    """
    job = _Export([source] if isinstance(source, str) else source, files.absolute(output), settings)
    with outputs.output_files(overwrite=overwrite) as staged:
        result = job.stage(staged)
        has_stale_test_file = job.has_stale_test_file()
        if has_stale_test_file and not overwrite:
            raise outputs.already_exists(job.test_url, "an earlier export's test pairs, which this one would train on")
    if has_stale_test_file:
        _set_aside(job.test_url)
    return result


class _Export:
    """One export, with its inputs opened and its outputs checked."""

    def __init__(self, patterns: Sequence[str], output: str, settings: ExportSettings) -> None:
        self._settings = settings
        self._format = FORMATS[settings.format]
        _require_fitting_name(output, settings.format)
        self._output = output
        self._counters = Counters()
        self._source = open_source(patterns, settings.thresholds, self._counters)
        self._collection = Passages(files.absolute(settings.collection)) if settings.collection else None
        self._inputs: list[Source | Passages] = [self._source, *filter(None, [self._collection])]
        self._skipped_urls = [url for pattern in settings.skip for url in files.expand(pattern)]
        excluded_urls = [url for pattern in settings.exclude for url in files.expand(pattern)]
        self._input_urls = [*chain(*(source.urls for source in self._inputs)), *self._skipped_urls, *excluded_urls]
        if self._format.is_beir_folder:
            self.train_url = f"{output}/qrels/train.tsv"
            self.test_url = f"{output}/qrels/test.tsv"
            urls = [output, self.train_url, *(f"{output}/{name}" for name in _BEIR_FILES)]
        else:
            self.train_url = output
            self.test_url = _held_out_name(output)
            urls = [output]
        if settings.hold_out:
            urls.append(self.test_url)
        outputs.require_distinct(self._input_urls, urls)
        _require_outside_corpora(urls, self._inputs)
        retrieval.require_same_exclusions(self._source, self._collection, excluded_urls)
        is_wikipedia = any(isinstance(read, Passages) and read.manifest.get("from_wikipedia") for read in self._inputs)
        self._exclusions = read_exclusions(excluded_urls, single_titles=is_wikipedia) if excluded_urls else None
        self._drawn = review.Drawn(self._skipped_urls) if self._skipped_urls else None
        self._search = self._open_search() if settings.searches else None
        self._hold_out = choose_hold_out(self._source, settings.hold_out) if settings.hold_out else None
        self._held_out = self._hold_out.documents if self._hold_out else frozenset()
        self._written: dict[str, int] = {}
        self._bm25: dict[str, dict[str, float]] = {}  # by BEIR's name of the split

    def stage(self, staged: outputs.OutputFiles) -> dict[str, Any]:
        """Stage every file, and return the export's result."""
        result: dict[str, Any] = {"pairs": self._written}
        is_test_by_url = {self.train_url: False, self.test_url: True} if self._hold_out else {self.train_url: False}
        if self._format.is_beir_folder:
            result["collection"] = self._stage_collection(staged)
            # What is left out is counted once, with the qrels.
            queries = chain.from_iterable(self._pairs(is_test, Counters()) for is_test in is_test_by_url.values())
            url = f"{self._output}/queries.jsonl"
            staged.write(url, files.json_lines(map(formats.beir_query, self._counted(url, queries))))
        for url, is_test in is_test_by_url.items():
            pairs = self._pairs(is_test, self._counters)
            if self._format.mines_negatives:
                pairs = self._with_negatives(pairs, is_test)
            if self._format.is_beir_folder:
                pairs = self._with_relevant(pairs, is_test)
            staged.write(url, self._encode(url, pairs))
            if self._hold_out and not self._written[url]:
                remedy = "change --hold-out, or leave fewer pairs out"
                raise InputError(f"{url}: would be empty, since no pair of its documents is exported; {remedy}")
        if self._hold_out:
            result["held_out"] = {"documents": self._hold_out.with_pairs, "of": self._hold_out.total_with_pairs}
        if self._bm25:
            result["bm25"] = self._bm25
        counts = self._counters.to_json()["counts"]
        if self._drawn and "skipped" not in counts.get("left_out", {}):
            log.warning("%s: holds no pair of %s, so none was skipped", ", ".join(self._skipped_urls), self._source.url)
        if "unchecked" in counts:
            unchecked = counts["unchecked"]["not_english"]
            remedy = "give --reader a multilingual model that was trained on SQuAD 2.0"
            log.warning("%d pairs do not look like English, so no reader checked their passages; %s", unchecked, remedy)
        return result | counts

    def has_stale_test_file(self) -> bool:
        """Tell whether an earlier export's test file would lie beside training pairs that now include its own."""
        if self._hold_out or not files.exists(self.test_url) or files.is_folder(self.test_url):
            return False
        if any(outputs.is_same_file(self.test_url, url) for url in self._input_urls):
            return False
        if self._holds_exported_pair(self.test_url):
            return True
        log.warning("%s: is not a part of this export, which holds nothing out; left it as it is", self.test_url)
        return False

    def _holds_exported_pair(self, url: str) -> bool:
        try:
            with open_unpacked(url) as file:
                head = file.read(_RECOGNISED_BYTES).decode(errors="replace")
        except InputError:
            return False

        def holds(text: str) -> bool:
            spellings = text.replace('"', '""'), json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
            return any(spelling in head for spelling in (text, *spellings))

        if self._format.is_beir_folder:
            return any(f"{pair['id']}\t{pair['paragraph_id']}" in head for pair in self._source.pairs())
        return any(
            holds(pair["question"].strip()) and holds(pair["context"][:_RECOGNISED_CHARACTERS])
            for pair in self._source.pairs()
        )

    def _pairs(self, is_test: bool, counters: Counters) -> Iterable[Row]:
        """Select the pairs of one side of the split, and count those that are left out."""

        def is_wanted(pair: Row) -> bool:
            if (pair["document_id"] in self._held_out) != is_test:
                return False
            if not pair["answers"]["text"] and not self._format.holds_unanswerable:
                counters.add("left_out", "unanswerable")
                return False
            if not self._is_allowed({"title": pair["title"], "text": pair["context"]}):
                counters.add("left_out", "excluded")
                return False
            if self._drawn and pair in self._drawn:
                counters.add("left_out", "skipped")
                return False
            if max_overlap < 1 and overlap(pair["question"], pair["context"]) > max_overlap:
                counters.add("left_out", "overlap")
                return False
            return True

        max_overlap = self._settings.max_overlap
        pairs = filter(is_wanted, self._source.pairs())
        if self._settings.sample is None:
            return pairs
        return nsmallest(self._settings.sample, pairs, key=lambda pair: ids.sample_rank(0, pair["id"]))

    def _is_allowed(self, passage: Row) -> bool:
        return not (self._exclusions and self._exclusions.reason(passage["title"], passage["text"]))

    def _encode(self, url: str, pairs: Iterable[Row]) -> Iterable[bytes]:
        """Encode one file. Sheets that become one sheet, with no pair set apart, keep their rows that are not kept."""
        settings = self._settings
        is_whole = settings == ExportSettings(format=settings.format)
        source = self._source
        if settings.format == "csv" and is_whole and isinstance(source, GoldPairs) and source.is_all_sheets:
            self._written[url] = len(source.reviewed)
            self._counters.counts.pop("left_out", None)
            return review.merged_sheet(source.reviewed)
        return self._format.encode(self._counted(url, pairs), source.traits)

    def _open_search(self) -> retrieval.PassageSearch | None:
        """Index the passages. BEIR's files can be written without an index, if the collection is too large for one."""
        settings = self._settings
        searched = self._inputs[-1]
        if self._format.mines_negatives:
            retrieval.require_minable(searched)
            passages: Iterable[Row] = filter(self._is_allowed, searched.passages())
        elif searched.size > bm25.MAX_PASSAGES:
            problem = f"{searched.url}: has over {bm25.MAX_PASSAGES:,} passages, which are too many to search"
            if settings.runs_reader and (settings.reader or settings.threads or settings.device != "auto"):
                raise InputError(f"{problem}; leave out reader, device and threads")
            log.warning("%s, so BM25 is not scored, and only each question's own passage is marked relevant", problem)
            return None
        else:
            passages = retrieval.collection_passages(self._source, self._collection, self._is_allowed, warn=False)
        verifier = PassageVerifier(settings.reader, settings.device) if settings.runs_reader else None
        return retrieval.PassageSearch(bm25.BM25Index(passages), verifier, self._counters)

    def _with_relevant(self, pairs: Iterable[Row], is_test: bool) -> Iterator[Row]:
        """Add the ids of the relevant passages to the pairs, and score BM25 against them."""
        if not self._search:
            yield from (pair | {"relevant": [pair["paragraph_id"]]} for pair in pairs)
            return
        baseline = bm25.Baseline(self._search.index)
        for pair in self._search.with_relevant(pairs, self._may_use(is_test)):
            baseline.add(pair["question"], pair["relevant"])
            yield pair
        self._bm25["test" if is_test else "train"] = baseline.means()

    def _with_negatives(self, pairs: Iterable[Row], is_test: bool) -> Iterator[Row]:
        """Add negatives to the pairs. Every row has the same columns, so a pair with too few is left out."""
        if not self._search:
            yield from (pair | {"negatives": []} for pair in pairs)
            return
        wanted = self._settings.negative_count
        for pair in self._search.with_negatives(pairs, wanted, self._may_use(is_test)):
            if len(pair["negatives"]) == wanted:
                yield pair
            else:
                self._counters.add("left_out", "too_few_negatives")

    def _may_use(self, is_test: bool) -> retrieval.MayUse:
        """Make the check that no held-out passage is trained on, even as a copy in another document."""
        if is_test or not self._hold_out:
            return lambda *_: True
        passages = self._source.document_passages()
        index = PassageIndex(passage["text"] for passage in passages if passage["document_id"] in self._held_out)

        @lru_cache(maxsize=bm25.MAX_PASSAGES)
        def may_use(document_id: str, text: str) -> bool:
            return document_id not in self._held_out and not shared_passages(index, text)

        return may_use

    def _stage_collection(self, staged: outputs.OutputFiles) -> dict[str, Any]:
        """Stage BEIR's passages, and a file that says if they are only a part, which flatters a retriever's recall."""
        url = f"{self._output}/corpus.jsonl"
        passages = self._counted(url, retrieval.collection_passages(self._source, self._collection, self._is_allowed))
        staged.write(url, files.json_lines(map(formats.beir_passage, passages)))
        reason = self._inputs[-1].why_partial()
        summary = {"passages": self._written.pop(url), "partial": bool(reason), "reason": reason}
        staged.write(f"{self._output}/collection.json", [files.json_bytes(summary)])
        if reason:
            remedy = "give --collection a folder of all the passages, from `extract`"
            log.warning("the collection is partial, which flatters a retriever's recall: %s; %s", reason, remedy)
        return summary

    def _counted(self, url: str, rows: Iterable[Row]) -> Iterator[Row]:
        self._written[url] = 0
        for row in rows:
            self._written[url] += 1
            yield row


def _require_fitting_name(output: str, format_name: str) -> None:
    """Refuse a name whose ending promises another format."""
    suffixes = FORMATS[format_name].suffixes
    suffix = files.suffix(output)
    is_checked = suffixes or FORMATS[format_name].is_beir_folder
    if is_checked and suffix in _FORMAT_SUFFIXES and suffix not in suffixes:
        remedy = f"end the name in {suffixes[0]}, or choose another format" if suffixes else "give a folder's name"
        raise InputError(f"{output}: the {format_name} format is not {suffix}; {remedy}")


def _require_outside_corpora(urls: list[str], inputs: list[Source | Passages]) -> None:
    """Refuse an output that is a part of a corpus among the inputs, through any link."""
    for corpus in inputs:
        if not isinstance(corpus, Passages):
            continue
        parts = [f"{corpus.url}/{name}" for name in (*TABLES, MANIFEST, REPORT, DATA_CARD, WORK)]
        shards = [file.url for file in files_of(corpus.url, corpus.manifest["shards"])]
        for url in urls:
            is_shard = files.exists(url) and any(outputs.is_same_file(url, shard) for shard in shards)
            if is_shard or any(outputs.is_same_file(url, part) or outputs.is_inside(url, part) for part in parts):
                raise InputError(f"{url}: is part of the corpus {corpus.url}; choose another output")


def _held_out_name(url: str) -> str:
    """Put "-held-out" before a file's endings, or at the end if it has none."""
    name = os.path.basename(url)
    stem_length = name.lower().rfind(files.suffix(url))
    return f"{url.removesuffix(name)}{name[:stem_length]}-held-out{name[stem_length:]}"


def _set_aside(test_url: str) -> None:
    """Rename an earlier export's test file, so that it does not pass for this one's."""
    names = chain([f"{test_url}.old"], (f"{test_url}.old{number}" for number in count(2)))
    new_url = next(name for name in names if not files.exists(name))
    files.move_once(test_url, new_url)
    log.warning("%s: is of an earlier export, and this one holds nothing out; renamed it to %s", test_url, new_url)
