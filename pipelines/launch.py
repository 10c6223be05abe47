"""Running a corpus job to its end, or handing it to a service."""

import tempfile
from contextlib import nullcontext
from typing import Any

import apache_beam as beam
from apache_beam.portability import common_urns

from pipelines import processes
from pipelines.corpus import BuildCorpus, CheckCorpus
from pipelines.options import Execution, choose_execution
from pipelines.watch import showing_progress
from qgcore.build import activity
from qgcore.build.claim import claim
from qgcore.build.commit_log import ClaimLost, CommitLog
from qgcore.build.counted_tables import CountedTables
from qgcore.build.identity import with_checksums
from qgcore.build.job import Job
from qgcore.build.phases import finish
from qgcore.build.promotion import promote
from qgcore.build.settings import LaunchSettings
from qgcore.build.summary import summarise_corpus
from qgcore.corpus.manifest import read_manifest
from qgcore.errors import InputError, PivotQAError
from qgcore.inputs.splits import Split
from qgcore.progress import log
from qgcore.storage import files, hub
from qgcore.storage.retries import best_effort


def build_corpus(job: Job, launch: LaunchSettings) -> dict[str, Any]:
    """Build the job's corpus, resume it or find it finished, and return its counts."""
    job = with_checksums(job)
    tables = CountedTables(job)
    splits = tables.splits()
    execution = choose_execution(job, len(splits), launch)
    if job.generation and job.runs_models and execution.is_local:
        for model in job.generation.downloads():
            hub.fetch(model)  # once, and not by every local worker at the same time

    # A scheduled job finds its corpus finished on most days, and should not read all of it each time.
    job, finished = claim(job, len(splits), overwrite=launch.overwrite, read_shards=not job.downloads)
    if finished:
        log.info("%s: is already finished", job.output)
        finish.restate_licence(job)
        promote(job)
        if not job.replaces:  # or the records are those of a run that is replacing it
            activity.forget_last_launch(job.log)
    else:
        tables.save(job)
        _run(job, splits, execution)
    manifest = read_manifest(job.output)
    if not finished:
        job.log.require_claim()  # or this could be another run's manifest
    return summarise_corpus(job, manifest)


def submit(job: Job, execution: Execution) -> Any:
    """Start exactly one graph and do not wait, as a template's launcher must, even if there is nothing left to do."""
    job = with_checksums(job)
    tables = CountedTables(job)
    splits = tables.splits()
    job, finished = claim(job, len(splits), overwrite=False, read_shards=False)
    pipeline = _ServicePipeline(options=execution.options)
    if finished:
        pipeline | CheckCorpus(job)
    else:
        tables.save(job)
        _announce_rescoring(job)
        pipeline | BuildCorpus(job, splits, execution)
    activity.mark_alive(job.log)
    return pipeline.run()


def translate(job: Job, execution: Execution) -> Any:
    """Hand the graph of `submit` to a runner's dry run, with no claim on the folder."""
    pipeline = _ServicePipeline(options=execution.options)
    pipeline | BuildCorpus(job, CountedTables(with_checksums(job)).splits(), execution)
    return pipeline.run()


class _ServicePipeline(beam.Pipeline):
    """A pipeline that gets one process on each worker that has a GPU, and one for each core on the others.

    The `no_use_multiple_sdk_containers` experiment holds for a whole job, and would leave extraction one core of each
    machine. This capability asks the same for one environment, whose threads then share the models on each GPU.
    """

    def to_runner_api(self, return_context: bool = False, **options: Any) -> Any:
        translated = super().to_runner_api(return_context, **options)
        proto = translated[0] if return_context else translated
        for environment in proto.components.environments.values():
            if common_urns.resource_hints.ACCELERATOR.urn in environment.resource_hints:
                environment.capabilities.append(common_urns.protocols.MULTI_CORE_BUNDLE_PROCESSING.urn)
        return translated

    def run(self) -> Any:
        return super().run(test_runner_api=False)  # that self-test would go on with a copy of Beam's own class


def _announce_rescoring(job: Job) -> None:
    for corpus in job.reused:
        if corpus.scorers_to_run:  # as a warning, since a template's launcher shows no lesser record
            scorers = " and the ".join(corpus.scorers_to_run)
            log.warning("%s: its questions are kept, and scored anew by the %s", corpus.url, scorers)


def _run(job: Job, splits: list[Split], execution: Execution) -> None:
    def run_graph(runner: Any = None) -> None:
        pipeline = beam.Pipeline(runner, execution.options)
        pipeline | BuildCorpus(job, splits, execution)
        result = pipeline.run()
        with getattr(result, "client", nullcontext()):  # Dask's runner leaves its client open
            result.wait_until_finish()

    _announce_rescoring(job)
    try:
        with showing_progress(job, splits):
            if execution.own_processes:
                processes.run_with_workers(run_graph, execution.gpu_shares)
            else:
                run_graph()
    except Exception as error:
        if _was_interrupted(error):
            raise KeyboardInterrupt from error
        if not _has_finished(job):
            raise _explain(job.log, error) from error
        promote(job)  # a check that failed fails again here
        activity.forget_last_launch(job.log)


def _was_interrupted(error: BaseException | None) -> bool:
    """Tell whether an error comes from a Ctrl-C, which Beam turns into an error of the step that it strikes."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _has_finished(job: Job) -> bool:
    """Tell whether a failed graph's manifest is written, by this launch or by an identical one that overtook it."""
    with best_effort():
        return finish.has_finished(job.log)
    return False


def _explain(log: CommitLog, error: Exception) -> PivotQAError:
    """Turn a runner's error into one line for the user, from the failure that a worker recorded if there is one."""
    failure = activity.take_spare_failure(log) or activity.describe_failure(error)
    try:
        with best_effort():
            log.require_claim()
            failure = activity.read_failure(log) or failure
    except ClaimLost as lost:
        return lost
    activity.record_failure(log, failure)  # for `status`
    activity.take_spare_failure(log)
    if failure.is_bad_input:
        return InputError(failure.message)
    return PivotQAError(f"{failure.message}. The traceback is in {_save_traceback(log, failure.traceback)}")


def _save_traceback(log: CommitLog, traceback: str) -> str:
    """Write a traceback to the job's folder, or to this machine if that folder's store fails, and say where."""
    data = traceback.encode(errors="backslashreplace")
    url = log.url(f"{activity.LAUNCH}/traceback.txt")
    with best_effort():
        files.write_bytes(url, data)
        return url
    with best_effort(), tempfile.NamedTemporaryFile(prefix="pivotqa-", suffix=".txt", delete=False) as file:
        file.write(data)
        file.flush()
        return file.name
    return "no file, as none could be written; --verbose shows it"
