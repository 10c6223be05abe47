"""Running a corpus job to its end, or handing it to a service."""

import traceback
from contextlib import nullcontext
from typing import Any

import apache_beam as beam

from pipelines import processes
from pipelines.corpus import BuildCorpus, CheckCorpus
from pipelines.options import Execution, choose_execution
from pipelines.watch import showing_progress
from qgcore.build.claim import claim
from qgcore.build.job import Job
from qgcore.build.phases.finish import Describe, restate_licence
from qgcore.build.promotion import promote
from qgcore.build.settings import Launch
from qgcore.corpus.reading import read_manifest
from qgcore.errors import PivotQAError
from qgcore.inputs.splits import Split, split_inputs
from qgcore.progress import log
from qgcore.storage import hub


def build_corpus(job: Job, describe: Describe, launch: Launch) -> dict[str, Any]:
    """Build, resume or find finished the job's corpus, and return a summary of its manifest."""
    splits = _splits(job)
    execution = choose_execution(job, len(splits), launch)
    pipeline = beam.Pipeline(processes.runner() if execution.own_processes else None, execution.options)
    pipeline | BuildCorpus(job, splits, execution, describe)
    if job.generation and execution.threads:
        for model in job.generation.downloads():
            hub.fetch(model)  # once, and not by every local worker at the same time

    if claim(job, len(splits), overwrite=launch.overwrite):
        try:
            with processes.supervising() if execution.own_processes else nullcontext():
                _run(pipeline, job, splits)
        except Exception as error:
            raise job.store.failure() or _unexplained(job, error) from error
    else:
        log.info("%s: is already finished", job.output)
        restate_licence(job, describe)
        promote(job)
    manifest = read_manifest(job.output)
    _warn(job, manifest)
    return {"corpus": job.output, "shards": len(manifest["shards"]), **manifest["counts"]}


def submit(job: Job, describe: Describe, execution: Execution) -> Any:
    """Start exactly one graph and do not wait, as a template's launcher must, even if there is nothing left to do."""
    pipeline, splits = beam.Pipeline(options=execution.options), _splits(job)
    unfinished = claim(job, len(splits), overwrite=False)
    pipeline | (BuildCorpus(job, splits, execution, describe) if unfinished else CheckCorpus(job))
    return pipeline.run()


def _run(pipeline: beam.Pipeline, job: Job, splits: list[Split]) -> None:
    with showing_progress(job, splits):
        result = pipeline.run()
        with getattr(result, "client", nullcontext()):  # Dask's runner leaves its client open
            result.wait_until_finish()


def _splits(job: Job) -> list[Split]:
    """None of a dump that the graph has yet to copy."""
    return [] if job.downloads else split_inputs(job.inputs, job.extraction.text_column)


def _unexplained(job: Job, error: Exception) -> PivotQAError:
    """A worker that could not leave its message, as on a full disk, has it at the end of the runner's."""
    lines = "".join(traceback.format_exception_only(error)).strip().splitlines()
    return PivotQAError(f"{job.output}: the job failed ({lines[-1][:400]}); the same command resumes it")


def _warn(job: Job, manifest: dict[str, Any]) -> None:
    counts = manifest["counts"]
    for damage in manifest["partial"]:
        log.warning("the corpus is partial: %s", damage)
    for group, reason, what in (("paragraphs", "bad_row", "bad rows"), ("coverage", "failed", "failing paragraphs")):
        if count := counts.get(group, {}).get(reason):
            log.warning("left out %d %s, the first of them at:", count, what)
            for example in manifest["examples"][f"{group}/{reason}"][:5]:
                log.warning("  %s", example)
    if not counts["paragraphs"]["kept"]:
        no_articles = job.inputs[0].kind == "dump" and not counts.get("pages", {}).get("article")
        cause = "holds no articles" if no_articles else "gave no paragraph to keep"
        log.warning("%s: %s, so the corpus is empty", ", ".join(source.url for source in job.inputs[:3]), cause)
