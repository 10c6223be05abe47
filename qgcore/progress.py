"""Progress, rate and time left of long work, as log records."""

import logging
import time
from collections import deque

from qgcore.redaction import redact


def _without_secrets(record: logging.LogRecord) -> bool:
    record.msg = redact(record.getMessage())
    record.args = ()
    return True


log = logging.getLogger("pivotqa")
log.addFilter(_without_secrets)

_INTERVAL_SECONDS = 1.0
_RATE_SECONDS = 300.0  # the rate is a recent one: a run that reuses pairs starts far faster than it goes on


class Progress:
    """Reports how far a task has come, as log records that a handler can redraw or thin out.

    A record's `progress` is false on the last one. The others also have the `share` that is done, if it is known.
    """

    def __init__(self, task: str, unit: str, total: int | None = None, done: int = 0) -> None:
        self.task = task
        self.unit = unit
        self.total = total
        self.done = done
        self._started = time.monotonic()
        self._reports = deque([(self._started, done)])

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
        parts = [f"{self.done:,}{f' of {self.total:,}' if self.total else ''} {self.unit}"]
        if rate:
            parts.append(f"{rate:,.1f}/s")
            if self.total:
                estimate = (self.total - self.done) / rate
                parts.append(f"{duration(estimate if seconds_left is None else min(estimate, seconds_left))} left")
        extra = {"progress": True, "share": self.done / self.total if self.total else None}
        log.info("%s: %s", self.task, ", ".join(filter(None, [*parts, note])), extra=extra)

    def finish(self) -> None:
        """Report the total and the time that it took."""
        took = duration(time.monotonic() - self._started)
        log.info("%s: %s %s in %s", self.task, f"{self.done:,}", self.unit, took, extra={"progress": False})


def duration(seconds: float) -> str:
    """Format a length of time in its two largest units."""
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"
