"""What an export reads: a corpus, a shard at a time, or a gold file such as a reviewed sheet."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from qgcore.corpus import ids
from qgcore.corpus.manifest import is_corpus_folder, read_manifest, why_partial
from qgcore.corpus.shard_files import files_of, first_damage, table_rows
from qgcore.counters import Counters
from qgcore.datasets import offsets, review, squad
from qgcore.errors import InputError
from qgcore.export.formats import Row, SourceTraits
from qgcore.pairs import stored
from qgcore.pairs.filters import table
from qgcore.pairs.filters.selection import stored_selection
from qgcore.progress import log
from qgcore.storage import files
from qgcore.storage.locations import base_name


class Passages:
    """The paragraphs of a corpus. Their files, and those of `tables`, are checked when it is opened."""

    def __init__(self, folder: str, *tables: str) -> None:
        self.url = folder
        self.urls = [folder]
        self.manifest = read_manifest(folder)
        self.size: int = self.manifest["counts"]["paragraphs"]["kept"]
        damage = first_damage(files_of(folder, self.manifest["shards"], "paragraphs", *tables))
        if damage:
            raise damage

    def passages(self) -> Iterator[Row]:
        return table_rows(self.url, "paragraphs")

    def why_partial(self) -> str | None:
        """Say why these are only a part of their collection's passages, if they are."""
        reason = why_partial(self.url)
        return f"{base_name(self.url)} {reason}" if reason else None


class CorpusPairs(Passages):
    """The pairs that a corpus kept, or would have kept under other thresholds."""

    def __init__(self, folder: str, thresholds: Mapping[str, float]) -> None:
        super().__init__(folder, "pairs", "rejected")
        if "selection" not in self.manifest["recipe"]:
            raise InputError(f"{folder}: holds only paragraphs; give a corpus written by `generate`")
        self._selection = stored_selection(folder, self.manifest, thresholds) if thresholds else None
        self.traits = SourceTraits(has_unanswerable="unanswerable" in self.manifest["counts"], is_gold=False)
        self._takes_teacher_answers = stored.takes_teacher_answers(self.manifest)
        if self._takes_teacher_answers:
            log.info("%s: was made for training, so its pairs are unverified, and get the teacher's answers", folder)

    def document_passages(self) -> Iterator[Row]:
        """Yield each passage with the id of its document. A corpus holds no text twice."""
        return self.passages()

    def documents_with_pairs(self) -> set[str]:
        """Return the documents that have pairs under the corpus's own thresholds."""
        pair_files = files_of(self.url, self.manifest["shards"], "pairs")
        return {row["document_id"] for file in pair_files for row in file.read_rows(["document_id"])}

    def pairs(self) -> Iterator[Row]:
        """Yield the kept pairs. Nothing has verified a training corpus's own answers, so the teacher's replace them."""
        pairs = self._kept_pairs()
        return map(stored.with_teacher_answer, pairs) if self._takes_teacher_answers else pairs

    def _kept_pairs(self) -> Iterator[Row]:
        """Yield the kept pairs as they are stored. Under other thresholds, each shard is judged again."""
        if not self._selection:
            yield from table_rows(self.url, "pairs")
            return
        scores = list(table.score_meanings())
        for shard in self.manifest["shards"]:
            (file,) = files_of(self.url, [shard], "paragraphs")
            paragraphs = stored.paragraphs_by_id(file.read())
            candidates = stored.read_candidates(self.url, shard, paragraphs)
            for paragraph_id in paragraphs:
                judged = self._selection.judge(candidates[paragraph_id])
                yield from (candidate.to_row(scores) for candidate in judged if not candidate.reason)


class GoldPairs:
    """Gold files' questions, under their own ids. Those whose offset is wrong are left out, and counted."""

    def __init__(self, urls: Sequence[str], thresholds: Mapping[str, float], counters: Counters) -> None:
        self.urls = urls
        self.url = ", ".join(urls)  # for messages
        if thresholds:
            raise InputError(f"{self.url}: holds no scores; leave {min(thresholds)} out, or `rescore` it first")
        self.reviewed = review.read_sheets(list(filter(review.is_sheet, urls)), need_answers=True)
        self.is_all_sheets = all(map(review.is_sheet, urls))
        self._pairs: list[Row] = []
        self._passages: dict[str, Row] = {}
        self._document_passages: dict[tuple[str, str], Row] = {}
        rows = list(squad.read_rows(urls, counters))
        squad.require_unique_ids((row["id"] for row in rows), self.url)
        for reviewed in self.reviewed:
            if not reviewed.is_kept:
                counters.add("left_out", "marked_no" if reviewed.mark else "unmarked")
        for row in rows:
            paragraph_id = ids.paragraph_id(row["context"])
            document_id = row["document_id"] or row["title"] or paragraph_id
            origin = {"document_id": document_id, "url": row["url"] or None, "page": row["page"]}
            passage = {"id": paragraph_id, "title": row["title"], "text": row["context"], **origin}
            self._passages.setdefault(paragraph_id, passage)
            self._document_passages.setdefault((document_id, paragraph_id), passage)
            answers = squad.question_from_row(row).answers
            if answers and not offsets.is_at(row["context"], *answers[0]):
                counters.add("left_out", "wrong_offset")
            else:
                self._pairs.append(
                    {name: row[name] for name in squad.COLUMNS} | {"paragraph_id": paragraph_id, **origin}
                )
        self.size = len(self._passages)
        self.traits = SourceTraits(has_unanswerable=not all(row["answers"]["text"] for row in rows), is_gold=True)

    def pairs(self) -> Iterator[Row]:
        return iter(self._pairs)

    def passages(self) -> Iterator[Row]:
        return iter(self._passages.values())

    def document_passages(self) -> Iterator[Row]:
        """Yield each passage once for each document that holds it."""
        return iter(self._document_passages.values())

    def documents_with_pairs(self) -> set[str]:
        return {pair["document_id"] for pair in self._pairs}

    def why_partial(self) -> str:
        return f"{', '.join(map(base_name, self.urls))} holds only the passages of its questions"


Source: TypeAlias = CorpusPairs | GoldPairs


def open_source(patterns: Sequence[str], thresholds: Mapping[str, float], counters: Counters) -> Source:
    """Open some gold files as one, or else a corpus's folder."""
    expanded = ([files.absolute(name)] if is_corpus_folder(name) else files.expand(name) for name in patterns)
    urls = list(dict.fromkeys(chain.from_iterable(expanded)))
    folders = list(filter(is_corpus_folder, urls))
    if not folders:
        return GoldPairs(urls, thresholds, counters)
    if len(urls) > 1:
        raise InputError(f"{folders[0]}: is a folder, and only sheets and gold files are merged; export it alone")
    return CorpusPairs(folders[0], thresholds)
