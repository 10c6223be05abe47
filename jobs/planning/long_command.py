"""The rules of every long command: a dry run, a check of the disk, a record for `status`, and one time left."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any

from jobs.formatting import format_size
from jobs.planning.disk import free_bytes
from qgcore.errors import InputError
from qgcore.progress import following, log
from qgcore.stages import Stage, peak_bytes

Result = dict[str, Any]


class LongCommand:
    """One call of a long command. Create it before anything else, since a dry run counts the time of preparing."""

    def __init__(self, *, dry_run: bool) -> None:
        self.dry_run = dry_run
        self._started = time.monotonic()

    def carry_out(
        self,
        output: str,
        plan: Callable[[], Sequence[Stage]],
        work: Callable[[], Result],
        figures: Callable[[], Mapping[str, Any]] = dict,
        *,
        is_corpus: bool = False,
    ) -> Result:
        """Do the work if the disk has room for it, or in a dry run return what it would take.

        Args:
            output: The command's folder.
            plan: Lists the stages that the folder lacks. It is called again as the work goes on.
            work: Does all of them.
            figures: Gives what a dry run reports besides the time and the disk.
            is_corpus: Whether the folder is a corpus's, whose own bookkeeping has its progress.
        """
        preparing_seconds = time.monotonic() - self._started
        stages = plan()
        needed = peak_bytes(stages)
        free = free_bytes(output)
        shortage = None
        if free is not None and needed > free:
            sizes = f"needs about {format_size(needed)}, and its disk has {format_size(free)} free"
            shortage = f"{output}: {sizes}; free some, or choose another output"
        if not self.dry_run:
            if shortage:
                raise InputError(shortage)
            from jobs.planning.records import recording  # it loads Arrow, which --help does without

            with nullcontext() if is_corpus else recording(output, announce=bool(stages)), following(plan):
                return work()

        if shortage:
            log.warning("a real run would be refused: %s", shortage)
        rows = [{"stage": "starting", "amount": 0, "unit": None, "hours": preparing_seconds / 3600}, *_rows(stages)]
        hours = (preparing_seconds + sum(stage.seconds for stage in stages)) / 3600
        return {**figures(), "stages": rows, "hours": hours, "disk_bytes": needed, "free_bytes": free}


def _rows(stages: Sequence[Stage]) -> list[Result]:
    """Describe the stages. Those that follow each other under one name, such as a reader's test sets, make one row."""
    rows = []
    for (name, unit), group in groupby(stages, lambda stage: (stage.name, stage.unit)):
        parts = list(group)
        amount = sum(stage.amount for stage in parts)
        hours = sum(stage.seconds for stage in parts) / 3600
        rows.append({"stage": name, "amount": amount, "unit": unit, "hours": hours})
    return rows
