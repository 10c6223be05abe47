"""Running a corpus job to its end, or handing it to a service."""

from contextlib import nullcontext
from typing import Any

import apache_beam as beam

from pipelines import environments, processes
from pipelines.corpus import BuildCorpus, CheckCorpus
from pipelines.failures import explained, is_interrupt
from pipelines.options import Execution, choose_execution
from pipelines.watch import showing_progress
from qgcore.build import activity
from qgcore.build.claim import claim, holds_corpus_of
from qgcore.build.job import Job
from qgcore.build.phases.finish import Describe, restate_licence
from qgcore.build.promotion import promote
from qgcore.build.settings import LaunchSettings
from qgcore.corpus.manifest import Manifest, read_manifest
from qgcore.inputs.splits import Split
from qgcore.metrics.language import foreign_warning
from qgcore.progress import log
from qgcore.storage import hub
from qgcore.storage.retries import best_effort

# What a finished job warns of, by the count's group and reason.
_LOSSES = {
    ("pages", "failed"): "pages on which the cleaner failed were left out",
    ("pages", "unreadable"): "files could not be read, and were left out",
    ("paragraphs", "bad_row"): "bad rows were left out",
    ("unmatched", "titles"): "titles of --include matched no article (a redirect is not followed)",
    ("unmatched", "categories"): "categories matched no article",
    ("questions", "wrong_offset"): "questions whose answer is not at its answer_start were left out",
    ("answers", "not_in_text"): "answers that are not in their row's text were left out",
    ("answers", "ambiguous"): "answers that occur more than once, with no answer_start to say where, were left out",
    ("answers", "too_long"): "answers that are too long were left out",
    ("answers", "unreadable"): "cells of answers could not be read",
    ("requests", "refused"): "requests were refused by the writer's server",
    ("requests", "bad_reply"): "replies of the writer's server had no text",
    ("coverage", "failed"): "paragraphs made a model fail",
    ("reuse", "damaged_shards"): "shards of the previous corpus are damaged, and were generated anew",
}


def build_corpus(job: Job, describe: Describe, launch: LaunchSettings) -> dict[str, Any]:
    """Build, resume or find finished the job's corpus, and return a summary of its manifest."""
    splits = _splits(job)
    execution = choose_execution(job, len(splits), launch)
    if job.generation and execution.is_local:
        for model in job.generation.downloads():
            hub.fetch(model)  # once, and not by every local worker at the same time

    # A scheduled job finds its corpus finished on most days, and should not read all of it each time.
    job, finished = claim(job, len(splits), overwrite=launch.overwrite, read_shards=not job.downloads)
    if finished:
        log.info("%s: is already finished", job.output)
        restate_licence(job, describe)
        promote(job)
        activity.forget_last_launch(job.log)
    else:
        _run(job, splits, execution, describe)
    manifest = read_manifest(job.output)
    if not finished:
        job.log.require_claim()  # or this could be another run's manifest
    _warn(job, manifest)
    return {"corpus": job.output, "shards": len(manifest["shards"]), **manifest["counts"]}


def submit(job: Job, describe: Describe, execution: Execution) -> Any:
    """Start exactly one graph and do not wait, as a template's launcher must, even if there is nothing left to do."""
    pipeline, splits = environments.Pipeline(options=execution.options), _splits(job)
    job, finished = claim(job, len(splits), overwrite=False, read_shards=False)
    if not finished:
        _announce_rescoring(job)
    pipeline | (CheckCorpus(job) if finished else BuildCorpus(job, splits, execution, describe))
    activity.mark_alive(job.log)
    return pipeline.run()


def translate(job: Job, describe: Describe, execution: Execution) -> Any:
    """For a runner's dry run: the graph of `submit`, with no claim on the folder."""
    pipeline = environments.Pipeline(options=execution.options)
    pipeline | BuildCorpus(job, _splits(job), execution, describe)
    return pipeline.run()


def _announce_rescoring(job: Job) -> None:
    """As a warning, since a template's launcher shows no lesser record."""
    if job.previous and job.previous.scorers_to_run:
        scorers = " and the ".join(job.previous.scorers_to_run)
        log.warning("%s: its questions are kept, and scored anew by the %s", job.previous.url, scorers)


def _run(job: Job, splits: list[Split], execution: Execution, describe: Describe) -> None:
    _announce_rescoring(job)
    runner = None
    if execution.own_processes:
        runner = processes.runner(execution.gpu_shares, needs_only_beam=job.generation is None)
    pipeline = beam.Pipeline(runner, execution.options)
    pipeline | BuildCorpus(job, splits, execution, describe)
    try:
        with processes.supervising() if execution.own_processes else nullcontext(), showing_progress(job, splits):
            result = pipeline.run()
            with getattr(result, "client", nullcontext()):  # Dask's runner leaves its client open
                result.wait_until_finish()
    except Exception as error:
        if is_interrupt(error):
            raise KeyboardInterrupt from error
        if not _has_finished(job):
            raise explained(job.log, error) from error
        promote(job)  # a check that failed fails again here
        activity.forget_last_launch(job.log)


def _has_finished(job: Job) -> bool:
    """The graph can fail after the manifest is written, or because an identical launch finished first and tidied up."""
    with best_effort():
        return holds_corpus_of(job)
    return False


def _splits(job: Job) -> list[Split]:
    """None of a dump that the graph has yet to copy."""
    return [] if job.downloads else job.splits()


def _warn(job: Job, manifest: Manifest) -> None:
    counts = manifest["counts"]
    for damage in manifest["partial"]:
        log.warning("the corpus is partial: %s", damage)
    for (group, reason), what in _LOSSES.items():
        if count := counts.get(group, {}).get(reason):
            log.warning("%d %s, such as:", count, what)
            for example in manifest["examples"][f"{group}/{reason}"][:5]:
                log.warning("  %s", example)
    if asked := manifest["recipe"].get("selection", {}).get("unanswerable"):
        share = counts.get("unanswerable", {}).get("kept", 0) / max(1, counts["pairs"]["kept"])
        if share < 0.9 * asked:
            log.warning("%s", f"{share:.0%} of the kept rows are unanswerable, and not {asked:.0%}; no more were found")
    if warning := foreign_warning(counts.get("language", {}).get("not_english", 0), counts["paragraphs"]["kept"]):
        log.warning("%s", warning)
    if not counts["paragraphs"]["kept"]:
        no_articles = job.inputs[0].kind == "dump" and not counts.get("pages", {}).get("article")
        cause = "holds no articles" if no_articles else "gave no paragraph to keep"
        log.warning("%s: %s, so the corpus is empty", ", ".join(source.url for source in job.inputs[:3]), cause)
