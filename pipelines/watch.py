"""The launcher's view of a running job: progress, read from the corpus folder, so that it works on any runner."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from qgcore.build.job import Job
from qgcore.build.phases import extraction, planning, shards
from qgcore.inputs.splits import Split
from qgcore.progress import Progress

_POLL_SECONDS = {"local": 1.0, "remote": 15.0}


class _Phase:
    """The progress of a phase whose steps are each worth a known amount."""

    def __init__(self, job: Job, phase: str, amounts: dict[str, int], task: str, unit: str, scale: float = 1) -> None:
        self._store, self._phase, self._amounts, self._scale = job.store, phase, amounts, scale
        self.progress = Progress(task, unit, round(sum(amounts.values()) / scale), self._done())

    def _done(self) -> int:
        finished = set(self._store.names(self._phase))
        running = self._store.heartbeats(self._phase, finished)
        return round((sum(self._amounts.get(name, 0) for name in finished) + running) / self._scale)

    def update(self) -> None:
        self.progress.advance(self._done() - self.progress.done)


@contextmanager
def showing_progress(job: Job, splits: Sequence[Split]) -> Iterator[None]:
    stop = threading.Event()
    sizes = {split.name: split.size for split in splits}
    unit, scale = ("MB", 1e6) if sum(sizes.values()) > 100e6 else ("kB", 1e3)
    phases = [_Phase(job, extraction.PHASE, sizes, "reading", unit, scale)]

    def poll() -> None:
        phases[-1].update()
        if len(phases) == 1 and (plan := job.store.committed(planning.PHASE, planning.NAME)):
            phases[0].progress.finish()
            rows = {planning.shard_name(index): shard["rows"] for index, shard in enumerate(plan["shards"])}
            phases.append(_Phase(job, shards.PHASE, rows, "generating" if job.generation else "writing", "paragraphs"))

    def watch() -> None:
        while not stop.wait(_POLL_SECONDS["remote" if "://" in job.output else "local"]):
            with suppress(OSError):  # a failed look costs one update; the job's own steps report a failing store
                poll()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
    with suppress(OSError):
        poll()
    phases[-1].progress.finish()
