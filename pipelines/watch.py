"""The launcher's view of a running job: progress, read from the corpus folder, so that it works on any runner."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context

from qgcore.build import activity
from qgcore.build.job import Job
from qgcore.build.phases import commit, extract, plan
from qgcore.build.status import READING, shard_task
from qgcore.inputs.splits import Split
from qgcore.progress import Progress, listening
from qgcore.storage.retries import best_effort

_LAUNCHER = "launcher"  # the name of its heartbeat, which carries the whole command's progress
_POLL_SECONDS = {"local": 1.0, "remote": 15.0}


class _Phase:
    """The progress of a phase whose steps are each worth a known amount."""

    def __init__(self, job: Job, phase: str, amounts: dict[str, int], task: str, unit: str, scale: float = 1) -> None:
        self._log = job.log
        self._phase = phase
        self._amounts = amounts
        self._scale = scale
        self.progress = Progress(task, unit, round(sum(amounts.values()) / scale), self._done())

    def _done(self) -> int:
        finished = set(self._log.names(self._phase))
        running = sum(beat["done"] for beat in activity.heartbeats(self._log, self._phase, finished))
        return round((sum(self._amounts.get(name, 0) for name in finished) + running) / self._scale)

    def update(self) -> None:
        self.progress.advance(self._done() - self.progress.done)


@contextmanager
def showing_progress(job: Job, splits: Sequence[Split]) -> Iterator[None]:
    """Log a job's progress from a thread, and keep the launcher's heartbeat going, while the block runs."""
    stop = threading.Event()
    sizes = {split.name: split.size for split in splits}
    unit, scale = ("MB", 1e6) if sum(sizes.values()) > 100e6 else ("kB", 1e3)
    heartbeat = activity.Heartbeat(job.log, activity.WHOLE_JOB, _LAUNCHER)
    with listening(heartbeat.hear):
        phases = [_Phase(job, extract.PHASE, sizes, READING, unit, scale)]
        context = copy_context()  # for the thread: the command's other stages, and what listens to its progress
    heartbeat.beat()

    def poll() -> None:
        phases[-1].update()
        planned = job.log.read(plan.PHASE, plan.NAME) if len(phases) == 1 else None
        if planned:
            phases[0].progress.finish()
            rows = plan.rows_by_shard(planned)
            phases.append(_Phase(job, commit.PHASE, rows, shard_task(job), "paragraphs"))

    def watch() -> None:
        while not stop.wait(_POLL_SECONDS["remote" if "://" in job.output else "local"]):
            heartbeat.advance(0)
            with best_effort():  # a failed look costs one update; the job's own steps report a failing store
                poll()

    watcher = threading.Thread(target=context.run, args=[watch], name="progress", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
        heartbeat.end()
        activity.Heartbeat(job.log, activity.WHOLE_JOB, activity.WHOLE_JOB).end()  # that of the steps between phases
    with best_effort():
        poll()
    phases[-1].progress.finish()
