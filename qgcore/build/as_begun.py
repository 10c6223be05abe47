"""A folder's run goes on as it began.

What a release chooses, and not the command, is taken from the run that the folder holds: default filters, models'
revisions, and how the input was found, split and read. So the same command still resumes that run, or finds it
finished. A folder that is overwritten, or whose run gives way, holds none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from qgcore.build.activity import can_replace_failed_run
from qgcore.build.commit_log import CommitLog
from qgcore.build.settings import PASSAGE_WORDS, ExtractSettings
from qgcore.corpus.manifest import is_finished, read_manifest
from qgcore.inputs.finding import PASSED_OVER, Input
from qgcore.inputs.splits import Split
from qgcore.pairs.filters import table
from qgcore.pairs.generation import Generation, differ_by_release, pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import WriterSpec
from qgcore.pairs.writers.pivot import PivotSpec
from qgcore.pairs.writers.server import ServerSpec
from qgcore.storage import files
from qgcore.storage.hub import ModelRef
from qgcore.wiki.dump.splits import BlockSplit, DumpSplit
from qgcore.wiki.version import CLEANER_VERSION

# Of the first release: its default filters, and all that it took from a folder.
_FIRST_FILTERS = ("malformed", "given_away", "round_trip", "unsure", "duplicate")
_FIRST_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm")


@dataclass(frozen=True)
class EarlierReading:
    """How an earlier release read a run's input. The run's plan numbers those paragraphs, and today's would differ."""

    cleaner_version: int
    unmerged: bool  # each block of a document was a paragraph, and `inputs` recorded no `reading`
    unsplit: bool  # a table was one split, and so was a dump of one bz2 stream

    def inputs(self, found: Sequence[Input], recorded: Sequence[Input]) -> tuple[Input, ...]:
        """Of a folder, only the files that it would have taken."""
        if not self.unmerged:
            return tuple(found)
        places = {source.url: place for place, source in enumerate(recorded)}
        taken = []
        for source in found:
            if source.kind == PASSED_OVER and source.url in places:
                source = replace(source, kind="document", stamp=files.file_version(source.url))
            if not source.folder or (source.kind == "document" and files.suffix(source.url) in _FIRST_SUFFIXES):
                taken.append(source)
        return tuple(sorted(taken, key=lambda source: places.get(source.url, len(places))))

    def splits(self, splits: list[Split]) -> list[Split]:
        if not self.unsplit:
            return splits
        return [replace(split, name=f"{number:06}") for number, split in enumerate(_joined(splits))]


def _joined(splits: list[Split]) -> Iterator[Split]:
    for split in splits:
        part = split.dump if isinstance(split.dump, BlockSplit) else split.rows
        if part is None:
            yield split
        elif part.start == 0:
            (url,) = split.urls
            yield replace(split, size=files.size(url), dump=split.dump and DumpSplit(url), rows=None)


@dataclass(frozen=True)
class Begun:
    record: dict[str, Any] = field(default_factory=dict)  # a manifest or a run record; empty if there is no run

    @property
    def inputs(self) -> list[Input]:
        return [Input(**source) for source in self.record.get("inputs", ())]

    def reading(self, extraction: ExtractSettings) -> EarlierReading | None:
        """None if it read as this release does."""
        if (version := self._part("extraction").get("version", CLEANER_VERSION)) >= CLEANER_VERSION:
            return None
        asks_otherwise = extraction.passage_words not in (0, PASSAGE_WORDS) or extraction.encoding
        unmerged = any(source.kind == "document" and not source.reading for source in self.inputs)
        return EarlierReading(version, unmerged=unmerged and not asks_otherwise, unsplit=not self.record.get("token"))

    def pin_models(self, settings: GenerateSettings, writer: WriterSpec | None = None) -> Generation:
        """At the revisions that it began with, so that a later edit on the hub cannot block it."""
        had_first_filters = tuple(self._part("selection").get("filters", ())) == _FIRST_FILTERS
        is_default = settings.filters == table.default_names() and "min_quality" not in settings.thresholds
        if had_first_filters and is_default and not writer:  # the first release did not rescore
            settings = replace(settings, filters=_FIRST_FILTERS)
        models = (part for part in self._part("generation").values() if isinstance(part, dict) and "revision" in part)
        return pin_models(settings, {model["name"]: model["revision"] for model in models}, writer)

    def with_its_writer(self, generation: Generation) -> tuple[Generation, ModelRef | None]:
        """The recipe stays when a release ships other weights. Those come second, and write whatever it still lacks."""
        writer, begun = generation.writer, self._part("generation")
        if not (isinstance(writer, PivotSpec | ServerSpec) and differ_by_release(begun, generation.recipe())):
            return generation, None
        if isinstance(writer, ServerSpec):
            assert writer.pivots
            pivots = replace(writer.pivots, model=ModelRef(**begun["pivots"]))
            return replace(generation, writer=replace(writer, pivots=pivots)), writer.pivots.model
        decoding = replace(writer.decoding, beams=begun.get("beams", writer.decoding.beams))
        as_begun = replace(writer, model=ModelRef(**begun["model"]), decoding=decoding)
        return replace(generation, writer=as_begun), writer.model

    def _part(self, name: str) -> dict[str, Any]:
        return self.record.get("recipe", {}).get(name, {})


def begun_in(folder: str, *, overwrite: bool = False) -> Begun:
    if overwrite:
        return Begun()
    if is_finished(folder):
        return Begun(read_manifest(folder))
    run = CommitLog(folder).read_run()
    return Begun() if run is None or can_replace_failed_run(CommitLog(folder, run.get("token"))) else Begun(run)
