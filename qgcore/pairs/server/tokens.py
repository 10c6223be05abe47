"""Counting the tokens that a job uses, over all of its workers and launches, and keeping it within a budget."""

import json
import math
import threading
import time
import uuid
from collections import Counter
from contextlib import suppress

from qgcore.errors import InputError
from qgcore.storage import files, parallel

FOLDER = "tokens"  # within a corpus's work folder, with one file for each process that has asked a server

_SYNC_SECONDS = 2.0
_SYNC_SHARE = 0.01  # of the budget: a process tells the others as soon as it has used this much more


def read_spent(work_folder: str, *, except_for: str | None = None) -> dict[str, int]:
    """Add up the tokens of an unfinished job, by kind. The result is empty if no server has been asked."""
    folder = f"{work_folder.rstrip('/')}/{FOLDER}"

    def read(name: str) -> dict[str, int]:
        with suppress(FileNotFoundError, ValueError):  # the job has just finished, or a power cut emptied the file
            return json.loads(files.read_bytes(f"{folder}/{name}"))
        return {}

    spent: Counter[str] = Counter()
    for counts in parallel.thread_map(read, (name for name in files.list_names(folder) if name != except_for)):
        spent.update(counts)
    return dict(spent)


def total(tokens: dict[str, int]) -> int:
    """Add the prompts' tokens to the completions', which include any reasoning."""
    return tokens.get("prompt", 0) + tokens.get("completion", 0)


class TokenMeter:
    """One process's count of a job's tokens. Without a work folder, it counts in memory. Threads can share one."""

    def __init__(self, work_folder: str | None, budget: int | None) -> None:
        self._work_folder = work_folder
        self._budget = budget
        self._name = f"{uuid.uuid4().hex}.json"
        self._own: Counter[str] = Counter()
        self._saved: Counter[str] = Counter()
        self._spent_by_others = 0
        self._last_sync = -math.inf
        self._lock = threading.Lock()

    def add(self, usage: Counter[str]) -> None:
        """Count the tokens of one completion."""
        with self._lock:
            self._own.update(usage)
            self._sync_if_due()

    def require_budget(self) -> None:
        """Stop the job if it may not send another request."""
        if self._budget is None:
            return
        with self._lock:
            self._sync_if_due()
            spent = self._spent_by_others + total(self._own)
            if self._own["replies_without_a_count"]:
                raise InputError("the server does not count its tokens, so token_budget cannot hold; leave it out")
        if spent >= self._budget:
            problem = f"the job has used {spent:,} tokens, and token_budget is {self._budget:,}"
            raise InputError(f"{problem}; raise it, and the same command resumes without paying twice")

    def save(self) -> None:
        """Write this process's count now, as when its requests end."""
        with self._lock:
            self._save()

    def _sync_if_due(self) -> None:
        """Save this process's count and, under a budget, read the others'. That is too slow for every reply."""
        is_much = self._budget is not None and total(self._own) - total(self._saved) >= _SYNC_SHARE * self._budget
        if not (is_much or time.monotonic() - self._last_sync >= _SYNC_SECONDS):
            return
        self._save()
        if self._work_folder and self._budget is not None:
            self._spent_by_others = total(read_spent(self._work_folder, except_for=self._name))
        self._last_sync = time.monotonic()

    def _save(self) -> None:
        if self._work_folder and self._own != self._saved:
            files.write_json(f"{self._work_folder}/{FOLDER}/{self._name}", self._own)
            self._saved = self._own.copy()
