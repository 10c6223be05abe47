"""A corpus job: everything that its workers need, checked and pinned before any work starts."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from qgcore.build.as_begun import EarlierReading, begun_in
from qgcore.build.commit_log import CommitLog
from qgcore.build.previous import Previous, open_previous
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.corpus.manifest import FORMAT_VERSION, find_corpus, read_manifest
from qgcore.datasets.titles import read_articles, read_titles
from qgcore.errors import InputError
from qgcore.inputs.finding import PASSED_OVER, Input, find_inputs
from qgcore.inputs.splits import Split, split_inputs
from qgcore.pairs.generation import Generation, writer_part
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import WriterSpec
from qgcore.pairs.writers.earlier import EarlierWriter
from qgcore.progress import log
from qgcore.storage import files, formats
from qgcore.storage.hub import ModelRef
from qgcore.wiki.dump.mirror import DumpFile
from qgcore.wiki.version import CLEANER_VERSION


@dataclass(frozen=True)
class Job:
    output: str
    inputs: tuple[Input, ...]
    extraction: ExtractSettings
    excluded: tuple[tuple[str, str], ...]  # each file's URL, and a digest of its articles
    generation: Generation | None  # None for `extract`
    checks: RunChecks
    previous: Previous | None = None
    downloads: tuple[DumpFile, ...] = ()  # what the graph first copies to the place of each input
    token: str | None = None  # of its claim on the folder
    later_model: ModelRef | None = None  # the shipped generator that goes on, where the recipe names an earlier one
    earlier: EarlierReading | None = None  # where an earlier release began the run
    included: tuple[tuple[str, str], ...] = ()  # as `excluded`

    @property
    def log(self) -> CommitLog:
        return CommitLog(self.output, self.token)

    @property
    def can_write(self) -> bool:
        return self.generation is not None and not isinstance(self.generation.writer, EarlierWriter)

    @property
    def has_given_pairs(self) -> bool:
        return self.inputs[0].kind == "gold"

    @property
    def format_version(self) -> int:
        """The oldest that can hold its rows, so that as many releases as possible can read them."""
        return FORMAT_VERSION if self.generation and self.generation.selection.unanswerable else 1

    def splits(self) -> list[Split]:
        """It reads a little of each input, so a dump must have been copied."""
        splits = split_inputs(self.inputs, self.extraction.text_column)
        return self.earlier.splits(splits) if self.earlier else splits

    def identity(self) -> dict[str, Any]:
        """What a folder's earlier work must agree with, and the manifest records."""
        later = {"later_model": asdict(self.later_model)} if self.later_model else {}
        return {"recipe": self.recipe(), "inputs": [asdict(source) for source in self.inputs], **later}

    def recipe(self) -> dict[str, Any]:
        names = "min_words", "max_words", "text_column", "sample", "seed"
        limits = {name: getattr(self.extraction, name) for name in names}
        choice: dict[str, Any] = {"include": _recorded(self.included), "category": self.extraction.category}
        choice |= {"answers_column": self.extraction.answers_column}
        limits |= {"exclude": _recorded(self.excluded)} | {name: value for name, value in choice.items() if value}
        version = self.earlier.cleaner_version if self.earlier else CLEANER_VERSION
        parts: dict[str, dict[str, Any]] = {"extraction": {"version": version, **limits}}
        if self.generation:
            parts |= {"generation": self.generation.recipe(), "selection": self.generation.selection.recipe()}
        for part in parts.values():
            part["fingerprint"] = formats.digest(formats.without_names(part))
        return json.loads(json.dumps(parts))


def prepare(
    inputs: Sequence[str],
    output: str,
    extraction: ExtractSettings,
    settings: GenerateSettings | None,
    checks: RunChecks,
    downloads: Sequence[DumpFile] = (),
    *,
    overwrite: bool = False,
) -> Job:
    """Refuse what can be refused without reading the inputs through. Nothing is written."""
    output = files.absolute(output)
    if downloads:
        found = [Input(url, "dump", file.stamp) for url, file in zip(inputs, downloads, strict=True)]
    else:
        found = find_inputs(inputs, output)
    if extraction.category and (other := next((source for source in found if source.kind != "dump"), None)):
        remedy = "give --category where the dump is read, or choose by title with --include"
        raise InputError(f"{other.folder or other.url}: only a dump has categories; {remedy}")
    if extraction.answers_column:
        if other := next((source for source in found if source.kind not in ("rows", PASSED_OVER)), None):
            raise InputError(f"{other.url}: only a table has an answers_column; give the tables alone")
        settings = settings and replace(settings, given_answers=True)
    excluded = tuple((url, formats.digest(list(map(sorted, read_articles(url))))) for url in _urls(extraction.exclude))
    included = tuple((url, formats.digest(sorted(read_titles(url)))) for url in _urls(extraction.include))
    latest, previous = (url and files.absolute(url) for url in (checks.latest, checks.previous))
    checks = replace(checks, latest=latest, previous=previous)
    job = Job(output, tuple(found), extraction, excluded, None, checks, downloads=tuple(downloads), included=included)
    job = _as_begun(job, settings, overwrite=overwrite)
    if not (job.generation and previous) or (previous == latest and not files.exists(previous)):  # a first run
        return job
    if previous == output:
        raise InputError(f"{output}: is both the previous corpus and the output; choose another output folder")
    if find_corpus(previous) == output:  # the pointer has already moved to this very corpus
        return job
    return replace(job, previous=open_previous(previous, job.recipe(), insist=checks.force_previous))


def prepare_rescoring(
    source: str, output: str, extraction: ExtractSettings, settings: GenerateSettings, *, overwrite: bool = False
) -> Job:
    """A job that writes no question. `source` is a corpus, or names files of pairs in a gold format."""
    output = files.absolute(output)
    if not files.is_folder(source):
        inputs = tuple(Input(url, "gold", files.file_version(url)) for url in files.expand(source))
        if inside := [found.url for found in inputs if found.url.startswith(f"{output}/")]:
            raise InputError(f"{inside[0]}: lies in the output; choose another output folder")
        job = Job(output, inputs, extraction, (), None, RunChecks())
        return _as_begun(job, settings, EarlierWriter(), overwrite=overwrite)
    if not (recipe := read_manifest(source)["recipe"].get("generation")):
        raise InputError(f"{source}: holds only paragraphs; give them to `generate`")
    job = Job(output, tuple(find_inputs([source], output)), extraction, (), None, RunChecks())
    job = _as_begun(job, settings, EarlierWriter(writer_part(recipe)), overwrite=overwrite)
    return replace(job, previous=open_previous(source, job.recipe(), insist=False))


def _urls(patterns: Sequence[str]) -> list[str]:
    return sorted({url for pattern in patterns for url in files.expand(pattern)})


def _recorded(stamped_urls: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": os.path.basename(url), "revision": digest} for url, digest in stamped_urls]


def _as_begun(job: Job, settings: GenerateSettings | None, writer: WriterSpec | None = None, *, overwrite: bool) -> Job:
    """The job with its models pinned, and with all that the run in its folder has already settled."""
    begun = begun_in(job.output, overwrite=overwrite)
    if settings:
        generation, later_model = begun.with_its_writer(begun.pin_models(settings, writer))
        job = replace(job, generation=generation, later_model=later_model)
    if earlier := begun.reading(job.extraction):
        log.info("%s: keeps the paragraphs that an earlier release read; --overwrite reads them anew", job.output)
        extraction = replace(job.extraction, passage_words=0) if earlier.unmerged else job.extraction
        job = replace(job, inputs=earlier.inputs(job.inputs, begun.inputs), extraction=extraction, earlier=earlier)
    return job
