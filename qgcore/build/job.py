"""A corpus job: everything that its workers need, checked and pinned before any work starts."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from qgcore.build.commit_log import CommitLog
from qgcore.build.previous import Previous, open_previous
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.corpus.manifest import (
    DATA_CARD,
    MANIFEST,
    REPORT,
    TABLES,
    WORK,
    find_corpus,
    is_corpus_folder,
    is_finished,
    read_latest,
    read_manifest,
)
from qgcore.corpus.public_names import public_name
from qgcore.datasets.titles import read_titles
from qgcore.errors import InputError
from qgcore.inputs.documents.formats import VERSION as DOCUMENTS_VERSION
from qgcore.inputs.exclusion import exclusion_digest
from qgcore.inputs.finding import PASSED_OVER, Input, find_inputs
from qgcore.inputs.splits import Split, split_inputs
from qgcore.pairs.generation import Generation, pin_models, pin_rescoring, require_scorer_models
from qgcore.pairs.settings import FilterSettings, GenerateSettings
from qgcore.pairs.writer import StoredWriter
from qgcore.progress import log
from qgcore.redaction import redact
from qgcore.storage import files, formats, outputs
from qgcore.storage.locations import base_name
from qgcore.wiki import CLEANER_VERSION
from qgcore.wiki.dump.mirror import DumpFile

# The settings that apply only to some kinds of input, with those kinds and the words for them.
_SETTINGS_BY_KIND = {
    "text_column": (("rows",), "a table"),
    "encoding": (("rows", "document"), "a table or a document"),
    "passage_words": (("rows", "document"), "a table or a document"),
}


@dataclass(frozen=True)
class Job:
    """One run of `extract`, `generate` or `rescore`. It travels to every worker, and holds no text or loaded model."""

    output: str
    inputs: tuple[Input, ...]
    extraction: ExtractSettings
    generation: Generation | None  # None for `extract`
    checks: RunChecks
    excluded: tuple[tuple[str, str], ...] = ()  # each file's URL, and a digest of what it lists
    included: tuple[tuple[str, str], ...] = ()
    previous: Previous | None = None
    downloads: tuple[DumpFile, ...] = ()  # what the graph first copies to the place of each input
    default_filters: bool = False  # whether the command left all filter settings to this release
    report_gold: str | None = None  # questions for the report to set the pairs beside
    # These three are set when the job claims its folder.
    token: str | None = None
    replaces: bool = False  # whether the folder holds another run's shards, which stay until this run is complete
    salvaged: Previous | None = None  # the committed shards of an earlier release's unfinished run

    @property
    def log(self) -> CommitLog:
        return CommitLog(self.output, self.token)

    @property
    def can_write(self) -> bool:
        """Whether it can write new questions, as `generate` can and `rescore` cannot."""
        return self.generation is not None and not isinstance(self.generation.writer, StoredWriter)

    @property
    def has_given_pairs(self) -> bool:
        """Whether its inputs are gold files, which bring their own pairs."""
        return self.inputs[0].kind == "gold"

    @property
    def keeps_input_whole(self) -> bool:
        """Whether it takes its input's pairs as they are: those of a corpus, or of a gold file that it only labels."""
        if not self.generation or self.can_write:
            return False
        return self.generation.selection.keep_all or not self.has_given_pairs

    @property
    def reused(self) -> tuple[Previous, ...]:
        """The corpora whose pairs it reuses. Where both have a paragraph, the later one's pairs are taken."""
        return tuple(corpus for corpus in (self.salvaged, self.previous) if corpus)

    @property
    def runs_models(self) -> bool:
        """Whether any of its shards may need a model. A rescoring that only changes thresholds needs none."""
        if not self.generation:
            return False
        if self.can_write:
            return True
        return self.rescores(self.previous) if self.previous else bool(self.generation.scorers)

    def rescores(self, corpus: Previous) -> bool:
        """Tell whether a model must run on the pairs that the job takes from a corpus."""
        assert self.generation
        adds_unanswerable = self.generation.selection.unanswerable and not corpus.same_unanswerable
        return bool(corpus.scorers_to_run or adds_unanswerable)

    def splits(self) -> list[Split]:
        """Cut the inputs into splits. This reads a little of each, so a dump must have been copied."""
        return split_inputs(self.inputs, self.extraction.text_column)

    def identity(self) -> dict[str, Any]:
        """Describe what a folder's earlier work must agree with. The run record and the manifest store it."""
        inputs = [
            {
                "url": public_name(source.url, source.folder),
                "kind": source.kind,
                "stamp": source.stamp,
                "checksum": source.checksum,
                "reading": source.reading,
            }
            for source in self.inputs
            if source.kind != PASSED_OVER  # so that a new picture in a folder makes no new job
        ]
        return {"recipe": self.recipe(), "default_filters": self.default_filters, "inputs": inputs}

    def recipe(self) -> dict[str, Any]:
        """Describe the settings that decide the corpus's rows, in parts that each have a fingerprint."""
        settings = self.extraction
        extraction: dict[str, Any] = {"version": CLEANER_VERSION}
        for name in ("min_words", "max_words", "text_column", "sample", "seed"):
            extraction[name] = getattr(settings, name)
        extraction["exclude"] = _describe_files(self.excluded)
        optional = {
            "include": _describe_files(self.included),
            "category": settings.category,
            "answers_column": settings.answers_column,
        }
        parts = {"extraction": extraction | {name: value for name, value in optional.items() if value}}
        if self.generation:
            parts["generation"] = {
                key: value | {"name": redact(value["name"])} if _is_model(value) else value
                for key, value in self.generation.recipe().items()
            }
            parts["selection"] = self.generation.selection.recipe()
        parts = json.loads(json.dumps(parts))  # as it is read back, with lists for tuples
        return {
            name: part | {"fingerprint": formats.digest(formats.without_names(part))} for name, part in parts.items()
        }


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
    """Build the job of `generate`, or of `extract` if there are no settings.

    It refuses what can be refused without reading the inputs through, and writes nothing.
    """
    output = files.absolute(output)
    if downloads:
        sources = [Input(url, "dump", file.stamp) for url, file in zip(inputs, downloads, strict=True)]
    else:
        sources = find_inputs(inputs, output)
    _require_settings_apply(extraction, sources)
    excluded = _expand(extraction.exclude)
    included = _expand(extraction.include)
    _require_outside(output, [*(source.url for source in sources if source.kind != PASSED_OVER), *excluded, *included])
    checks = _resolve_checks(checks, output)

    generation = None
    if settings:
        settings = replace(settings, given_answers=True) if extraction.answers_column else settings
        generation = pin_models(settings, {} if overwrite else _held_revisions(output))
    job = Job(
        output,
        tuple(replace(source, reading=source.reading or _reading(source.kind, extraction)) for source in sources),
        extraction,
        generation,
        checks,
        excluded=tuple((url, exclusion_digest(url)) for url in excluded),
        included=tuple((url, formats.digest(sorted(read_titles(url)))) for url in included),
        downloads=tuple(downloads),
        default_filters=bool(settings and settings.uses_default_filters),
    )
    return replace(job, previous=_find_previous(job, overwrite=overwrite)) if generation else job


def prepare_rescoring(
    source: str, output: str, extraction: ExtractSettings, settings: FilterSettings, *, overwrite: bool = False
) -> Job:
    """Build the job of `rescore`, which writes no question. `source` is a corpus, or names files in a gold format."""
    output = files.absolute(output)
    revisions = {} if overwrite else _held_revisions(output)
    if not is_corpus_folder(source):
        urls = files.expand(source)
        _require_outside(output, urls)
        generation = pin_rescoring(settings, revisions)
        reading = {"keep_all": True} if generation.selection.keep_all else None
        inputs = tuple(Input(url, "gold", files.file_version(url), reading=reading) for url in urls)
        return Job(output, inputs, extraction, generation, RunChecks(), default_filters=settings.uses_default_filters)

    source = files.absolute(source)
    _require_outside(output, [source])
    manifest = read_manifest(source)
    recipe = manifest["recipe"]
    if "generation" not in recipe:
        raise InputError(f"{source}: holds only paragraphs; give them to `generate`")
    generation = pin_rescoring(settings, revisions, _with_model_folders(recipe, source))
    corpus = Input(source, "corpus", formats.digest(manifest["shards"]))
    job = Job(output, (corpus,), extraction, generation, RunChecks())
    job = replace(job, previous=open_previous(source, job.recipe()))
    return replace(job, generation=require_scorer_models(generation, source)) if job.runs_models else job


def _expand(patterns: Sequence[str]) -> list[str]:
    return sorted({url for pattern in patterns for url in files.expand(pattern)})


def _describe_files(digests: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": base_name(url), "revision": digest} for url, digest in digests]


def _reading(kind: str, extraction: ExtractSettings) -> dict[str, Any] | None:
    """Describe what decides an input's paragraphs, besides its content and the recipe."""
    reading: dict[str, Any] = {}
    if kind == "document":
        reading = {"version": DOCUMENTS_VERSION, "passage_words": extraction.passage_words}
    elif kind == "rows" and extraction.passage_words != ExtractSettings.passage_words:
        reading = {"passage_words": extraction.passage_words}  # a long row is cut to that size
    if kind in ("document", "rows") and extraction.encoding:
        reading["encoding"] = extraction.encoding
    return reading or None


def _require_settings_apply(extraction: ExtractSettings, sources: Sequence[Input]) -> None:
    """Refuse a setting that would have no effect on these inputs."""
    sources = [source for source in sources if source.kind != PASSED_OVER]
    for source in sources:
        if extraction.category and source.kind != "dump":
            remedy = "give --category where the dump is read, or choose by title with --include"
            raise InputError(f"{source.folder or source.url}: only a dump has categories; {remedy}")
        if extraction.answers_column and source.kind != "rows":
            raise InputError(f"{source.url}: only a table has an answers_column; give the tables alone")
    for name, (kinds, words) in _SETTINGS_BY_KIND.items():
        is_given = getattr(extraction, name) != getattr(ExtractSettings, name)
        if is_given and not any(source.kind in kinds for source in sources):
            raise InputError(f"{name} applies to {words}, and no input is one; leave it out")


def _require_outside(output: str, urls: Iterable[str]) -> None:
    """Refuse an input that is the output folder or one of the corpus's files, under any name."""
    folder = outputs.resolve(output)
    written = [outputs.resolve(f"{folder}/{name}") for name in (*TABLES, WORK, MANIFEST, REPORT, DATA_CARD)]
    for url in urls:
        outputs.require_distinct([url], [output])
        resolved = outputs.resolve(url)
        if any(resolved == path or resolved.startswith(f"{path}/") for path in written):
            raise InputError(f"{url}: is part of the output, which would replace it; choose another output folder")
        if f"{folder}/".startswith(tuple(f"{resolved}/{name}/" for name in (*TABLES, WORK))):
            raise InputError(f"{output}: is part of the corpus {url}; choose another output folder")


def _resolve_checks(checks: RunChecks, output: str) -> RunChecks:
    """Make the checks' paths absolute, and refuse those that could not take effect."""
    if checks.most_change is not None and checks.most_change > 1:  # refused here, so that a stored config still opens
        raise InputError(f"most_change is {checks.most_change:g}; give a share between 0 and 1, such as 0.1 for 10%")
    if not checks.previous:
        for name, is_given in (
            ("force_previous", checks.force_previous),
            ("most_change", checks.most_change is not None),
        ):
            if is_given:
                raise InputError(f"{name} needs a previous corpus; give --previous, or leave it out")
    latest = checks.latest and files.absolute(checks.latest)
    if latest:
        _require_outside(output, [latest])
        if files.suffix(latest) != ".json":
            raise InputError(f"latest is {latest}; give the name of a .json file, such as latest.json")
        if files.exists(latest):
            read_latest(latest)  # refuses, before any work, a file that is no pointer
    return replace(checks, latest=latest, previous=checks.previous and files.absolute(checks.previous))


def _find_previous(job: Job, *, overwrite: bool) -> Previous | None:
    """Open the corpus that the job's checks name as the previous one, if there is one yet."""
    url = job.checks.previous
    if not url:
        return None
    is_own_pointer = bool(job.checks.latest and outputs.is_same_file(url, job.checks.latest))
    if is_own_pointer and not files.exists(url):
        log.warning("%s: is not there yet, so this first run reuses nothing and skips the most_change check", url)
        return None
    folder = find_corpus(url)
    if folder != url and outputs.is_same_file(folder, job.output):
        # The pointer has moved to this very corpus, as it does at the end of the job.
        if is_own_pointer or (is_finished(job.output) and not overwrite):
            return None
        raise InputError(f"{url}: points to the output, {job.output}; choose another output folder")
    _require_outside(job.output, [folder])
    previous = open_previous(url, job.recipe(), force=job.checks.force_previous)
    _warn_of_other_passages(job, previous.url)
    return previous


def _warn_of_other_passages(job: Job, previous: str) -> None:
    """Warn if the previous corpus has passages of another size, since pairs are reused by their paragraph's text."""
    documents = [source for source in read_manifest(previous)["inputs"] if source["kind"] == "document"]
    if not documents or not any(source.kind == "document" for source in job.inputs):
        return
    size = documents[0]["reading"]["passage_words"] or 0
    if size != job.extraction.passage_words:
        log.warning(
            "%s: its documents were cut otherwise, so few pairs are reused without --passage-words %d", previous, size
        )


def _held_revisions(output: str) -> dict[str, str]:
    """Read the revisions of the models that a folder's run began with, so that an edit on the hub cannot block it."""
    record = CommitLog(output).read_run()
    if not record:
        with suppress(InputError):  # there is no corpus yet, or claiming the folder will say what is wrong with it
            record = read_manifest(output)
    return {model["name"]: model["revision"] for model in _models_in(record["recipe"]).values()} if record else {}


def _with_model_folders(recipe: Mapping[str, Any], corpus: str) -> dict[str, Any]:
    """Return a corpus's recipe with the paths of its local models, which only the corpus's run record has."""
    run = CommitLog(corpus).read_run()
    generation = dict(recipe["generation"])
    for key, model in _models_in(run["recipe"] if run else {}).items():
        if generation.get(key) and generation[key]["revision"] == model["revision"]:
            generation[key] = generation[key] | {"name": model["name"]}
    return {**recipe, "generation": generation}


def _models_in(recipe: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {key: value for key, value in recipe.get("generation", {}).items() if _is_model(value)}


def _is_model(recipe_value: Any) -> bool:
    return isinstance(recipe_value, dict) and recipe_value.keys() >= {"name", "revision"}
