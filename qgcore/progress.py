"""Progress, rate and time left of long work, as log records."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from qgcore.redaction import redact
from qgcore.stages import Stage, Timeline


def _without_secrets(record: logging.LogRecord) -> bool:
    record.msg = redact(record.getMessage())
    record.args = ()
    return True


log = logging.getLogger("pivotqa")
log.addFilter(_without_secrets)

_INTERVAL_SECONDS = 1.0
_TRUSTED_SECONDS = 60.0  # a stage's first moments say little about the later stages
_RATE_SECONDS = 300.0  # the rate is a recent one: a run that reuses pairs starts far faster than it goes on


class Report(NamedTuple):
    """How far a task has come, at one moment."""

    stage: str
    done: int
    total: int | None
    unit: str
    seconds: float  # since the task began
    rate: float | None  # in units a second
    seconds_left: float | None  # of the whole command

    def shown(self) -> dict[str, Any]:
        """Give the figures under the names that `status` shows."""
        counts = {"done": self.done, "total": self.total, "unit": self.unit}
        return {"stage": self.stage, **counts, "per_second": self.rate, "seconds_left": self.seconds_left}


Listener = Callable[[Report], None]

_timeline: ContextVar[Timeline | None] = ContextVar("timeline", default=None)
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def following(plan: Callable[[], Sequence[Stage]]) -> Iterator[None]:
    """Have each `Progress` within the block count the plan's later stages in its time left."""
    token = _timeline.set(Timeline(plan))
    try:
        yield
    finally:
        _timeline.reset(token)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tell a listener when each `Progress` within the block begins, reports and ends."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


class Progress:
    """Reports how far a task has come, as log records that a handler can redraw or thin out.

    A record's `progress` is false on the last one. The others also have the `share` that is done, if it is known.
    Within `following`, that share and the time left are those of the whole command.
    """

    def __init__(self, task: str, unit: str, total: int | None = None, done: int = 0) -> None:
        self.task = task
        self.unit = unit
        self.total = total
        self.done = done
        self._done_at_start = done
        self._listeners = _listeners.get()
        self._timeline = _timeline.get()
        if self._timeline:
            self._timeline.begin(task)
        self._started = time.monotonic()
        self._reports = deque([(self._started, done)])
        self._tell(None, self._with_later_stages(self._planned_seconds()))

    def advance(self, count: int, note: str = "", seconds_left: float | None = None) -> None:
        """Count more work as done. `seconds_left` caps the estimate, for work under a time budget."""
        self.done += count
        now = time.monotonic()
        if now - self._reports[-1][0] < _INTERVAL_SECONDS:
            return
        self._reports.append((now, self.done))
        while now - self._reports[1][0] >= _RATE_SECONDS:
            self._reports.popleft()
        then, done_then = self._reports[0]
        rate = (self.done - done_then) / (now - then)

        own_left = self._planned_seconds()
        if rate > 0 and self.total:
            own_left = (self.total - self.done) / rate
            if self._timeline:
                share = (self.done - self._done_at_start) / max(1, self.total - self._done_at_start)
                self._timeline.observe(rate, trust=min(1.0, max(share, (now - self._started) / _TRUSTED_SECONDS)))
        if own_left is not None and seconds_left is not None:
            own_left = min(own_left, seconds_left)
        left = self._with_later_stages(own_left)
        self._tell(rate, left)

        parts = [
            f"{self.done:,}{f' of {self.total:,}' if self.total else ''} {self.unit}",
            f"{rate:,.1f}/s" if rate > 0 else "",
            "" if left is None else f"{duration(left)} left{' in all' if left != own_left else ''}",
            note,
        ]
        extra = {"progress": True, "share": self._share(left)}
        log.info("%s: %s", self.task, ", ".join(filter(None, parts)), extra=extra)

    def finish(self) -> None:
        """Report the total and the time that it took."""
        seconds = time.monotonic() - self._started
        if self._timeline and self.done > self._done_at_start and seconds > 0:
            self._timeline.observe((self.done - self._done_at_start) / seconds, trust=1.0)
        self._tell(None, self._with_later_stages(0.0))
        took = duration(seconds)
        log.info("%s: %s %s in %s", self.task, f"{self.done:,}", self.unit, took, extra={"progress": False})

    def _planned_seconds(self) -> float | None:
        timeline = self._timeline
        return timeline.expected_seconds(timeline.current) if timeline and timeline.current else None

    def _with_later_stages(self, seconds: float | None) -> float | None:
        if seconds is None or not self._timeline:
            return seconds
        return seconds + sum(map(self._timeline.expected_seconds, self._timeline.later))

    def _share(self, left: float | None) -> float | None:
        timeline = self._timeline
        if timeline and left is not None and (timeline.later or timeline.begun > 1):
            elapsed = time.monotonic() - timeline.started
            return elapsed / (elapsed + max(left, 0.0))
        return self.done / self.total if self.total else None

    def _tell(self, rate: float | None, left: float | None) -> None:
        stage = self._timeline.current.name if self._timeline and self._timeline.current else self.task
        report = Report(stage, self.done, self.total, self.unit, time.monotonic() - self._started, rate, left)
        for listener in self._listeners:
            listener(report)


def duration(seconds: float) -> str:
    """Format a length of time in its two largest units."""
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"
