"""The stages of a corpus job, less what its folder already holds."""

from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from jobs.planning.disk import free_bytes
from jobs.planning.launcher import import_launcher
from qgcore.build import estimate
from qgcore.build.claim import require_claimable
from qgcore.build.input_sample import InputSize, draw_sample, guess_size
from qgcore.build.job import Job
from qgcore.build.settings import LaunchSettings
from qgcore.build.status import READING, shard_task, status
from qgcore.corpus.manifest import is_finished, read_manifest
from qgcore.errors import InputError
from qgcore.pairs.server import tokens
from qgcore.progress import log
from qgcore.runtime.threads import usable_cores
from qgcore.stages import Stage
from qgcore.storage import files

_GRAPH_SECONDS = 1.5  # in each phase: to start the graph and plan the shards, and to write the report
_GUESS_MARGIN = 10  # a disk with less than this many times the guess is judged by a sample


class Machines(NamedTuple):
    """How a job's work is shared out."""

    readers: int
    generators: int
    threads: int = 1  # of each generator


class CorpusPlan:
    """What a corpus job takes. With `timed`, a sample of it is run; otherwise the figures are guesses.

    `machines` is for a job that runs elsewhere than on this machine.
    """

    def __init__(self, job: Job, launch: LaunchSettings, *, timed: bool, machines: Machines | None = None) -> None:
        self.job = job
        self._launch = launch
        self.timed = timed
        self._starts_afresh = launch.overwrite
        if timed and not launch.overwrite:
            try:
                require_claimable(job)
            except InputError as error:
                log.warning("a real run would be refused: %s", error)
                self._starts_afresh = True
        self.machines = machines or (self._local_machines() if timed else self._guess_machines())

    @cached_property
    def whole(self) -> estimate.Estimate:
        """The estimate for the whole job, whatever is done of it."""
        if self.timed:
            return estimate.measure(self.job, self.machines.threads)
        guessed = self._guess(guess_size(self.job))
        free = free_bytes(self.job.output)
        if free is not None and free < _GUESS_MARGIN * (guessed.bytes + guessed.staged_bytes):
            with suppress(InputError):  # the job itself reports a bad input, and may be allowed to go on
                return self._guess(draw_sample(self.job).size)
        return guessed

    @property
    def is_built(self) -> bool:
        """Whether the folder holds a finished corpus that this job will not replace."""
        return is_finished(self.job.output) and not self._starts_afresh

    @property
    def basis(self) -> str:
        """What the measured figures rest on."""
        workers = self.machines.generators
        if estimate.asks_a_server(self.job) and workers > 1:
            return f"{self.whole.basis}; the time holds only if the server keeps up with {workers} workers"
        return self.whole.basis

    def mark_built(self) -> None:
        """Note that the job has run, so that the finished corpus is its own even if it was told to overwrite."""
        self._starts_afresh = False

    def pairs(self) -> int:
        """Estimate the corpus's kept pairs. Once the job has read its input, the true number of paragraphs counts."""
        if self.is_built:
            return read_manifest(self.job.output)["counts"]["pairs"]["kept"]
        planned = self._progress().get("paragraphs", {}).get("total", self.whole.size.paragraphs)
        return round(self.whole.pairs * planned / max(1, self.whole.size.paragraphs))

    def stages(self) -> list[Stage]:
        """List the stages that are left."""
        if self.is_built:
            return []
        whole = self.whole
        progress = self._progress()
        splits = progress.get("splits", {})
        unread = 1 - min(1, splits["done"] / splits["total"]) if splits.get("total") else 1
        paragraphs = progress.get("paragraphs", {"done": 0, "total": whole.size.paragraphs})
        paragraphs_left = paragraphs["total"] - paragraphs["done"]
        if "paragraphs" in progress:
            unread = 0
        staged_bytes = round(whole.staged_bytes * unread)
        corpus_bytes = round(whole.bytes * paragraphs_left / max(1, whole.size.paragraphs))
        readers = min(self.machines.readers, whole.splits) if self.timed else self.machines.readers
        is_local_model = self.job.runs_models and not estimate.asks_a_server(self.job)
        reading = Stage(
            task=READING,
            name=READING,
            amount=round(whole.size.bytes * unread),
            unit="bytes",
            unit_seconds=whole.reading_seconds / max(1, whole.size.bytes) / max(1, readers),
            setup_seconds=_GRAPH_SECONDS + whole.opening_seconds,
            kept_bytes=staged_bytes + self._download_bytes(),
        )
        making = Stage(
            task=shard_task(self.job),
            name=shard_task(self.job),
            amount=paragraphs_left,
            unit="paragraphs",
            unit_seconds=whole.generating_seconds / max(1, whole.size.paragraphs) / self.machines.generators,
            setup_seconds=_GRAPH_SECONDS + whole.loading_seconds,
            pace="generating" if is_local_model else None,
            kept_bytes=corpus_bytes - staged_bytes,
            working_bytes=min(corpus_bytes, staged_bytes),
        )
        return [reading, making]

    def figures(self) -> dict[str, Any]:
        """Describe the whole corpus for a dry run, with what a server would spend on it and has spent on the sample."""
        whole = self.whole
        if self.is_built:
            log.warning("%s: is already finished, so its building adds nothing to the time and disk", self.job.output)
        figures: dict[str, Any] = {"paragraphs": whole.size.paragraphs}
        if self.job.generation:
            figures |= {"new_paragraphs": whole.size.new_paragraphs, "pairs": whole.pairs}
        figures |= {"bytes": whole.bytes, **whole.spent}
        if whole.sample_spent:
            figures["spent_by_this_dry_run"] = whole.sample_spent
        needed = tokens.total(dict(whole.spent.get("tokens", {})))
        budget = estimate.token_budget(self.job)
        if budget is not None and needed > budget:
            log.warning("%s", f"the job needs about {needed:,} tokens, so it would stop at token_budget ({budget:,})")
        hours = {"reading": whole.reading_seconds / 3600, "generating": whole.generating_seconds / 3600}
        return figures | {"worker_hours": hours, "basis": self.basis}

    def _progress(self) -> dict[str, Any]:
        """Read how far an unfinished run has come. A plan that is to overwrite it counts only its own, live run."""
        with suppress(InputError):  # claiming the folder will say what is wrong with it
            progress = status(self.job.output)
            counted_states = ("running",) if self._starts_afresh else ("running", "stopped", "failed")
            if progress and progress["state"] in counted_states:
                return progress
        return {}

    def _download_bytes(self) -> int:
        is_copied = all(files.exists(source.url) for source in self.job.inputs[: len(self.job.downloads)])
        return 0 if is_copied else self.whole.size.bytes

    def _guess(self, size: InputSize) -> estimate.Estimate:
        job = self.job
        if not (job.generation and job.runs_models) or self._launch.beam_args:  # another runner fetches its own models
            return estimate.guess(job, size, [], "cpu")
        from qgcore.runtime.devices import choose

        return estimate.guess(job, size, job.generation.downloads(), choose(job.generation.device).device.type)

    def _guess_machines(self) -> Machines:
        launch = self._launch
        cores = usable_cores()
        if launch.workers and launch.threads:
            cores = min(cores, launch.workers * launch.threads)
        return Machines(min(cores, launch.workers or cores), cores)

    def _local_machines(self) -> Machines:
        """Ask the launcher's own rule for the workers. Workers that share a core or a GPU are no faster than one."""
        import_launcher(self.job, self._launch)  # a real run spends this time too
        from apache_beam.options.pipeline_options import DirectOptions

        from pipelines.options import choose_execution

        execution = choose_execution(self.job, usable_cores(), self._launch)
        threads = execution.threads or 1
        workers = execution.options.view_as(DirectOptions).direct_num_workers
        generators = min(workers, max(1, usable_cores() // threads))
        if execution.gpu_shares:
            import torch

            generators = min(workers, torch.cuda.device_count())
        return Machines(min(workers, usable_cores()), generators, threads)
