"""Running a corpus job to its end."""

from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from pipelines.corpus import BuildCorpus
from pipelines.options import choose_execution
from pipelines.watch import showing_progress
from qgcore import hub
from qgcore.corpus.folder import claim
from qgcore.corpus.job import Job
from qgcore.corpus.reading import read_manifest
from qgcore.corpus.sources import split_inputs
from qgcore.progress import log


def build_corpus(
    job: Job, *, workers: int | None = None, overwrite: bool = False, beam_args: Sequence[str] = ()
) -> dict[str, Any]:
    """Build, resume or find finished the job's corpus, and return a summary of its manifest."""
    splits = split_inputs(job.inputs)
    execution = choose_execution(job, len(splits), workers, beam_args)
    pipeline = beam.Pipeline(options=execution.options)
    pipeline | BuildCorpus(job, splits, execution.threads)
    if job.generation and execution.threads:
        for model in filter(None, (job.generation.backbone, job.generation.reader)):
            hub.fetch(model)  # once, and not by every local worker at the same time

    if claim(job, len(splits), overwrite=overwrite):
        try:
            with showing_progress(job, splits):
                pipeline.run().wait_until_finish()
        except Exception as error:
            if failure := job.store.failure():
                raise failure from error
            raise
    else:
        log.info("%s: is already finished", job.output)
    manifest = read_manifest(job.output)
    _warn(job, manifest)
    return {"corpus": job.output, "shards": len(manifest["shards"]), **manifest["counts"]}


def _warn(job: Job, manifest: dict[str, Any]) -> None:
    counts = manifest["counts"]
    for damage in manifest["partial"]:
        log.warning("the corpus is partial: %s", damage)
    if bad := counts["paragraphs"].get("bad_row"):
        log.warning("left out %d bad rows, the first of them at:", bad)
        for example in manifest["examples"]["paragraphs/bad_row"][:5]:
            log.warning("  %s", example)
    if not counts["paragraphs"]["kept"]:
        no_articles = job.inputs[0].kind == "dump" and not counts.get("pages", {}).get("article")
        cause = "holds no articles" if no_articles else "gave no paragraph to keep"
        log.warning("%s: %s, so the corpus is empty", ", ".join(source.url for source in job.inputs[:3]), cause)
