"""Seeded faults and kills on a job with a tiny model. Every trial must end with the rows of an undisturbed run."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.faults.store import ERROR, KILL_AFTER, KILL_BEFORE, LOST_REPLY, OUTAGE, Request
from benchmarks.faults.trials import Plan, Trials
from benchmarks.tiny_model import save_tiny_t5, train_tiny_generator
from qgcore.errors import PivotQAError, require_at_least
from qgcore.progress import Progress

_PASSING_FAULTS_A_LAUNCH = 6


def run(faults: int = 1000, seed: int = 0) -> dict[str, Any]:
    """Run trials until so many faults have struck, and fail at the first trial that ends wrongly."""
    require_at_least(1, faults=faults)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        save_tiny_t5(f"{folder}/t5")
        train_tiny_generator(f"{folder}/generator", f"{folder}/t5")
        trials = Trials(Path(folder), f"{folder}/generator")
        progress = Progress("testing", "faults", faults)
        for count, (start, plans) in enumerate(_trials(trials.requests, random.Random(seed)), 1):
            failure = trials.run(start, plans)
            if failure:
                raise PivotQAError(f"trial {count} of seed {seed} failed ({failure}); a {start} run with {plans}")
            progress.advance(trials.struck.total() - progress.done)
            if progress.done >= faults:
                break
    progress.finish()
    kinds = {start: len(first_of_each_kind(requests)) for start, requests in trials.requests.items()}
    return {"faults": dict(trials.struck), "trials": count, "launches": trials.launches, "kinds_of_request": kinds}


def first_of_each_kind(requests: list[Request]) -> list[Request]:
    return [request for request in requests if request.number == 0]


def _trials(requests: dict[str, list[Request]], rng: random.Random) -> Iterator[tuple[str, list[Plan]]]:
    """Plan an outage at each kind of request in turn, and then passing faults and kills at random ones, for ever."""
    kinds = [(start, request) for start in requests for request in first_of_each_kind(requests[start])]
    for start, first in rng.sample(kinds, len(kinds)):
        same_kind = [request for request in requests[start] if request.kind == first.kind]
        yield start, [{rng.choice(same_kind): OUTAGE}]
    while True:
        start = rng.choice(list(requests))
        yield start, [_with_a_kill(requests[start], rng), _with_a_kill(requests["resumed"], rng)]


def _with_a_kill(requests: list[Request], rng: random.Random) -> Plan:
    """Plan some passing faults and then a kill. Its kind of request is drawn evenly, since most are of a few kinds."""
    kind = rng.choice(first_of_each_kind(requests)).kind
    last = rng.choice([index for index, request in enumerate(requests) if request.kind == kind])
    passing = rng.sample(requests[:last], min(last, _PASSING_FAULTS_A_LAUNCH))
    plan = {request: rng.choice([ERROR, LOST_REPLY]) for request in passing}
    return plan | {requests[last]: rng.choice([KILL_BEFORE, KILL_AFTER])}
